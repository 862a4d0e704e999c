import pytest
from support.clinic import clinic
from support.reports import binary, multiclass, noise, quickly, text_of

from riskglass.core.wording import number
from riskglass.evaluation.development import LeaderboardRow
from riskglass.report.manuscript import results_text
from riskglass.report.methods import methods
from riskglass.spec.procedure import Search, Steps, ValidationSettings


def written(rows=(), **sections):
    results = binary().evaluation
    plan = results.development.plan.model_copy(update=sections)
    changed = {"plan": plan, "leaderboard": (*results.development.leaderboard, *rows)}
    development = results.development.model_copy(update=changed)
    return text_of(methods(results.model_copy(update={"development": development}), development))


RIVAL = LeaderboardRow(name="Random forest", status="candidate")


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"steps": Steps(imputation="chained")}, "chained regression"),
        ({"steps": Steps(imputation="complete")}, "trained on complete cases"),
        ({"steps": Steps(undersample=True)}, "corrected for the sampling fraction"),
        ({"steps": Steps(calibration="none")}, "not recalibrated"),
        ({"steps": Steps(calibration="isotonic")}, "isotonic regression"),
        ({"steps": Steps(max_predictors=3)}, "keeping at most 3"),
        ({"steps": Steps(selection="three_round", selector="own")}, "each learner itself"),
        ({"steps": Steps(monotone={"sex": "increasing"})}, "increasing in sex"),
        (
            {"search": Search(ensemble="greedy", metric="auroc")},
            "selection on cross-validated AUROC",
        ),
        ({"search": Search(ensemble="simplest")}, "within 0.01 of the best"),
        ({"search": Search(grids={"ridge": {"penalty": (1, 5)}})}, "penalty (1, 5)"),
        (
            {"validation": ValidationSettings(folds=4, repeats=3)},
            "4-fold cross-validation, repeated 3",
        ),
        (
            {"validation": ValidationSettings(scheme="holdout", holdout=0.25)},
            "a random 25% of patients",
        ),
        ({"validation": ValidationSettings(scheme="bootstrap", repeats=50)}, "Harrell"),
        ({"validation": ValidationSettings(scheme="site"), "site": "ward"}, "sites (ward) in turn"),
        (
            {"validation": ValidationSettings(scheme="time", holdout=0.3), "time": "day"},
            "30% of rows by day",
        ),
    ],
)
def test_an_option_is_described_only_when_it_was_used(sections, words):
    assert words in written([RIVAL], **sections)
    assert words not in written([RIVAL])


def test_candidates_that_did_not_run_are_not_said_to_have():
    rows = [
        LeaderboardRow(name="Neural network", status="failed"),
        LeaderboardRow(name="Extra trees", status="unfinished"),
    ]
    text = written(rows, search=Search(time_budget=30))
    assert "We fitted 1 candidate model: ridge logistic regression." in text
    assert "Fitting failed for neural network." in text
    assert "of 30 seconds ended the search before extra trees" in text
    assert not any(word in text for word in ("stacked", "XGBoost", "Optuna"))


def test_methods_give_the_version_seed_and_fingerprint():
    card, text = binary().card, written(seed=17)
    assert f"riskglass {card.versions['riskglass']}" in text
    assert "seed 17" in text
    assert card.fingerprint[:16] in text


def test_results_quote_the_run():
    text, auroc = text_of(results_text(binary().evaluation)), binary().validated["auroc"]
    assert "Of 400 rows, we excluded 8 (Outcome missing: 8), leaving 392 patients." in text
    assert f"validated AUROC was {number(auroc.estimate)} (95% CI {number(auroc.low)} to" in text
    assert "averaged over the levels" in text_of(results_text(multiclass().evaluation))
    assert "not shown to be better than chance" in text_of(results_text(noise().evaluation))
    assert "sensitivity" not in text_of(results_text(noise().evaluation))


def test_a_holdout_says_how_many_it_tested():
    run = quickly(clinic(300), validation={"scheme": "holdout"})
    assert "Validation used 90 rows" in text_of(results_text(run.evaluation))
    assert "judged on 90 held-out patients" in str(run.verdict)
