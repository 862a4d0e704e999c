import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from support.clinic import clinic
from support.kinds import scorer_of
from support.samples import developed, of_numbers, plan_for, planted, shuffled

import riskglass
from riskglass.core.errors import InputError
from riskglass.execution.workers import Workers
from riskglass.training import procedure
from riskglass.training.procedure import run_procedure
from riskglass.training.schemes import outer_splits

FIELD = ["ridge", "lasso", "spline", "cart", "logistic"]
RACE = {"scheme": "holdout", "holdout": 0.2, "tuning": "race"}


@pytest.fixture
def small_heats(monkeypatch):
    monkeypatch.setattr(procedure, "_FEWEST_ROWS", 100)
    monkeypatch.setattr(procedure, "_FEWEST_OF_A_LEVEL", 10)


def names(development, status):
    return {row.name for row in development.leaderboard if row.status == status}


@pytest.mark.usefixtures("small_heats")
@pytest.mark.parametrize("scheme", ["holdout", "time"])
def test_the_race_sees_no_held_out_row(scheme):
    sample = replace(planted(1500, missing=0.05), time=np.arange(1500.0))
    plan = plan_for(sample, FIELD, validation=RACE | {"scheme": scheme})
    outers = outer_splits(sample, plan.validation, seed=0)
    rows, other = outers[0].held_out, planted(1500, missing=0.5, seed=1)
    changed = replace(sample, values=sample.values.copy(), response=sample.response.copy())
    changed.values[rows], changed.response[rows] = other.values[rows], 1 - other.response[rows]
    before, after = (run_procedure(each, plan, outers, Workers()) for each in (sample, changed))
    assert len(before.eliminated) == 2
    assert before.eliminated == after.eliminated
    assert before.fitted[0].model.model_dump_json() == after.fitted[0].model.model_dump_json()
    assert before.fitted[1].model.model_dump_json() != after.fitted[1].model.model_dump_json()


@pytest.mark.usefixtures("small_heats")
def test_the_only_candidate_that_can_see_the_signal_goes_on():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 3))
    sample = of_numbers(x, rng.logistic(size=3000) < 4 * (x[:, 0] ** 2 - 1))
    found = developed(sample, [*FIELD[:3], "logistic", "backward"], validation=RACE)
    assert "Spline logistic regression" in names(found, "candidate")
    assert (len(names(found, "candidate")), len(names(found, "beaten"))) == (3, 2)
    assert found.performance.measures["auroc"].estimate > 0.9


def test_a_flexible_learner_keeps_a_place_though_regressions_lead():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(2000, 1))
    scorer = scorer_of(rng.logistic(size=2000) < truth[:, 0])
    scores = {"a": truth, "b": truth * 0.9, "c": truth * 1.1, "tree": truth * 0, "worse": -truth}
    team = procedure._best_blend(scores, {"a", "b", "c"}, 3, scorer, "log_loss")
    assert team[2] == "tree"


def test_a_table_too_small_for_a_fair_heat_is_not_raced():
    found = developed(planted(600), FIELD, validation=RACE)
    assert (len(names(found, "candidate")), names(found, "beaten")) == (5, set())


def test_a_race_is_refused_where_it_would_see_held_out_rows_or_be_stopped():
    with pytest.raises(InputError, match='needs the scheme "holdout" or "time", without repeats'):
        plan_for(planted(), validation={"scheme": "nested", "tuning": "race"})
    with pytest.raises(InputError, match='A race drops candidates that ensemble = "simplest"'):
        plan_for(planted(), search={"ensemble": "simplest"}, validation=RACE)
    with pytest.raises(InputError, match="A race that a time budget stops leaves no model"):
        plan_for(planted(), search={"time_budget": 60}, validation=RACE)


@pytest.mark.slow
@pytest.mark.usefixtures("small_heats")
def test_shuffled_labels_score_a_half_and_true_ones_what_new_patients_do():
    noise, gaps = [], []
    new = planted(50_000, seed=99)
    for seed in range(12):
        sample = planted(5000, seed=seed)
        found = developed(shuffled(sample, seed), FIELD, validation=RACE)
        noise.append(found.performance.measures["auroc"].estimate)
        found = developed(sample, FIELD, validation=RACE)
        truth = roc_auc_score(new.response, found.model.risk(new.values)[:, 0])
        gaps.append(found.performance.measures["auroc"].estimate - truth)
    assert np.mean(noise) == pytest.approx(0.5, abs=0.015)
    assert np.mean(gaps) == pytest.approx(0, abs=0.01)


@pytest.mark.slow
def test_a_large_table_adapts_says_so_and_replays(tmp_path):
    clinic(26_000)[["age", "bmi", "ill"]].to_csv(tmp_path / "registry.csv", index=False)
    run = riskglass.fit(tmp_path / "registry.csv", "ill", out=tmp_path / "run", jobs=1)
    assert (run.plan.validation.scheme, run.plan.validation.tuning) == ("holdout", "race")
    results = json.loads((tmp_path / "run/results.json").read_text())
    (said,) = (each["message"] for each in results["findings"] if each["code"] == "large-table")
    assert "6 candidates lost a race" in said
    report = (tmp_path / "run/report.html").read_text()
    assert "first raced on subsamples" in report
    assert "cross-validat" not in report
    again = riskglass.fit(tmp_path / "run/study.toml", jobs=1)
    assert again.risk_model.model_dump_json() == run.risk_model.model_dump_json()


@pytest.mark.slow
def test_a_small_site_of_a_large_study_is_validated_in_folds():
    table = clinic(26_000)[["age", "bmi", "ill"]]
    table["ward"] = np.where(np.arange(len(table)) < 150, "small", "large")
    variants = [{"name": "By ward", "by": "ward"}]
    run = riskglass.fit(table, "ill", learners=["ridge"], effort="quick", variants=variants, jobs=1)
    schemes = {arm.level: arm.plan.validation.scheme for arm in run.variants}
    assert schemes == {"large": "holdout", "small": "nested"}
    assert run.report.sections
