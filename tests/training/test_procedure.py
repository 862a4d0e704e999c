"""Each step of the procedure changes the result where it should."""

from dataclasses import replace

import numpy as np
import pytest
from support.samples import built, developed, of_numbers, planted, true_risk

from riskglass.core.errors import InputError
from riskglass.core.schema import DerivedPredictor, Variable
from riskglass.core.transforms import Step
from riskglass.execution.workers import Workers
from riskglass.spec.file import make_plan
from riskglass.training import trainer
from riskglass.training.candidates import Candidate
from riskglass.training.fitting import try_fit
from riskglass.training.procedure import run_procedure
from riskglass.training.resampling import held_out_of
from riskglass.training.schemes import outer_splits
from riskglass.training.settings import resolve

NEW = planted(2000, seed=9).values
SIGNAL = {"waist", "hdl", "smoking"}


def error(result):
    return np.abs(result.model.risk(NEW)[:, 0] - true_risk(NEW)).mean()


def test_the_ensemble_costs_little_when_the_truth_is_a_plain_regression():
    sample = planted(3000)
    assert error(built(sample, None)) < error(built(sample, ["logistic"])) + 0.01


def test_trees_earn_their_place_when_the_truth_has_an_interaction():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(1500, 3))
    sample = of_numbers(values, rng.logistic(size=1500) < 2 * np.sign(values[:, 0] * values[:, 1]))
    model = built(sample, ["ridge", "lightgbm"]).model
    assert model.risk(np.array([[1.0, 1, 0], [-1, 1, 0]]))[:, 0] == pytest.approx(
        [0.88, 0.12], abs=0.12
    )


def test_undersampling_is_undone_even_without_recalibration():
    sample = planted(4000)
    plain, balanced = (
        built(sample, steps={"undersample": on, "calibration": "none"}) for on in (False, True)
    )
    assert balanced.model.members[0].offset == pytest.approx(
        np.log(sample.response.sum() / (1 - sample.response).sum())
    )
    assert 0 < abs(error(balanced) - error(plain)) < error(balanced) < 0.025


def correlated(rows=1500):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, 1)) + rng.normal(0, 0.3, (rows, 2))
    return of_numbers(values, rng.logistic(size=rows) < 2 * values[:, 0])


def test_chained_imputation_uses_the_other_measurements():
    sample, patient = correlated(), np.array([[np.nan, 1.5]])
    median, chained = (
        built(sample, steps={"imputation": way}).model.risk(patient).item()
        for way in ("median", "chained")
    )
    assert median == pytest.approx(0.5, abs=0.15)
    assert chained == pytest.approx(0.94, abs=0.04)


@pytest.mark.parametrize("learner", ["ridge", "lightgbm"])
def test_only_the_indicator_learns_from_being_missing(learner):
    sample = correlated()
    sample.values[:300, 0], sample.response[:300] = np.nan, 1
    indicator, complete = (
        built(sample, [learner], steps={"imputation": way, "calibration": "none"}).model
        for way in ("indicator", "complete")
    )
    patient = np.array([[np.nan, 0.0]])
    assert indicator.risk(patient).item() > 0.9
    assert complete.risk(patient).item() == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("learner", ["lightgbm", "xgboost", "forest"])
def test_a_value_never_missing_in_training_is_taken_as_the_median(learner):
    sample = planted(300)
    light = {"trees": [10]} if learner == "forest" else {"rounds": [20]}
    model = built(sample, [learner], search={"grids": {learner: light}}).model
    missing, median = NEW[:20].copy(), NEW[:20].copy()
    missing[:, 0], median[:, 0] = np.nan, np.median(sample.values[:, 0]).round()
    np.testing.assert_array_equal(model.risk(missing), model.risk(median))


def test_scaling_changes_what_a_fixed_penalty_does():
    search = {"grids": {"ridge": {"penalty": [30]}}}
    standard, minmax = (
        built(planted(), search=search, steps={"scaling": way, "calibration": "none"}).model
        for way in ("standard", "minmax")
    )
    assert minmax.risk(NEW).std() < 0.6 * standard.risk(NEW).std()


def test_recursive_elimination_finds_the_signal_and_gives_its_curve():
    result = built(planted(2000), steps={"selection": "rfe"})
    selection = result.contenders[0].choice.selection
    assert set(selection.kept) >= SIGNAL
    assert set(selection.kept) == set(result.model.used_predictors)
    assert sorted(selection.curve) == [1, 2, 3, 4, 5, 6]
    assert min(selection.curve, key=selection.curve.get) == len(selection.kept)
    assert selection.curve[1] > selection.curve[2] > selection.curve[3]


def test_elimination_by_accuracy_gives_the_share_that_the_true_rule_gets_right():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2000, 3))
    sample = of_numbers(values, (values[:, 1] > 0) ^ (rng.random(2000) < 0.2))
    steps = {"selection": "rfe", "selection_metric": "accuracy"}
    selection = built(sample, steps=steps).contenders[0].choice.selection
    assert selection.curve[1] == pytest.approx(0.8, abs=0.025)
    assert max(sorted(selection.curve), key=selection.curve.get) == len(selection.kept)


def test_nested_subsets_are_ranked_by_standardised_coefficients():
    rng = np.random.default_rng(0)
    scales, effects = np.array([100, 1, 0.01, 1, 1, 1]), np.array([1.5, 1, 0.5, 0, 0, 0])
    values = rng.normal(size=(4000, 6))
    sample = of_numbers(values * scales, rng.logistic(size=4000) < values @ effects)
    steps = {"selection": "three_round", "subsets": "nested", "ranking": "built_in"}
    found = built(sample, steps=steps | {"max_predictors": 3}).contenders[0].choice.selection
    assert found.importance == pytest.approx({"x0": 1 / 2, "x1": 1 / 3, "x2": 1 / 6}, abs=0.03)


@pytest.mark.parametrize(
    ("selector", "ranking"),
    [*((name, "permutation") for name in ("ridge", "lightgbm", "own")), ("xgboost", "built_in")],
)
def test_a_cap_keeps_the_strongest_predictors(selector, ranking):
    steps = {"max_predictors": 2, "selector": selector, "ranking": ranking}
    model = built(planted(1500), steps=steps, search={"ensemble": "best"}).model
    assert model.used_predictors == ("waist", "hdl")
    assert model.dropped == ("smoking", "sex", "noise", "change")


def test_three_rounds_end_with_the_derived_predictor_that_holds_the_signal():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(1000, 8))
    sample = of_numbers(
        values, rng.logistic(size=1000) < 2 * values[:, 0] * values[:, 1] + values[:, 5]
    )
    product = DerivedPredictor(variable=Variable(name="product", kind="numeric"), column=8)
    update = {"steps": (Step(operation="multiply", inputs=(0, 1)),), "derived": (product,)}
    sample = replace(sample, schema=sample.schema.model_copy(update=update))
    steps = {
        "selection": "three_round",
        "blocks": {"body": ["x0", "x1", "x2", "x3"]},
        "max_predictors": 3,
    }
    body, other, together, last = built(sample, steps=steps).contenders[0].choice.selection.rounds
    assert other.offered == ("x4", "x5", "x6", "x7")
    assert set(together.offered) == {*body.kept, *other.kept}
    assert set(last.offered) == {*together.kept, "product"}
    assert len(last.kept) == 3
    assert {"product", "x5"} < set(last.kept)


def test_the_simplest_adequate_model_needs_fewer_measurements():
    def used(margin):
        search = {"ensemble": "simplest", "metric": "auroc", "margin": margin}
        return built(planted(1500), ["ridge", "lasso", "cart"], search=search).model.used_predictors

    assert set(used(0.005)) == SIGNAL
    assert used(0.15) == ("waist",)


def test_a_grid_is_searched_and_its_best_point_is_used():
    search = {"grids": {"ridge": {"penalty": [1e6, 2, 1e5]}}}
    assert built(planted(), search=search).contenders[0].choice.settings == {"penalty": 2}


def test_optuna_tunes_and_the_same_seed_repeats_it():
    first, second = (built(planted(200), ["spline"], search={"trials": 3}) for _ in range(2))
    usual, tuned = (contender.choice for contender in first.contenders)
    assert tuned.name == "Spline logistic regression, tuned"
    assert tuned.settings != usual.settings
    assert first.model.model_dump_json() == second.model.model_dump_json()


def test_a_failed_candidate_is_shown_as_failed_with_its_reason():
    search = {"grids": {"cart": {"min_leaf": [2]}}}
    leaderboard = developed(planted(150), ["ridge", "cart"], search=search).leaderboard
    assert (leaderboard[-1].status, leaderboard[-1].measures) == ("failed", {})
    assert "min_leaf must be at least 5" in leaderboard[-1].reason
    with pytest.raises(InputError, match=r"No model could be fitted.*min_leaf must be at least 5"):
        built(planted(150), ["cart"], search=search)


def test_the_seed_changes_the_model():
    one, other = (built(planted(200), ["forest"], seed=seed).model for seed in (0, 1))
    assert not np.array_equal(one.risk(NEW), other.risk(NEW))


def test_chained_imputation_asks_only_for_what_selection_kept():
    steps = {"imputation": "chained", "max_predictors": 2}
    assert built(planted(1500, missing=0.1), steps=steps).model.used_predictors == ("waist", "hdl")


def test_a_constraint_holds_when_another_value_is_imputed():
    sample = correlated()
    sample = replace(sample, response=1 - sample.response)
    steps = {"imputation": "chained", "monotone": {"x1": "increasing"}}
    patients = np.column_stack([np.full(9, np.nan), np.linspace(-2, 2, 9)])
    assert np.diff(built(sample, steps=steps).model.risk(patients)[:, 0]).min() >= 0


def screened_to_three(sample):
    plan = resolve(make_plan(outcome="ill", validation={"folds": 3, "repeats": 1}), sample)
    only = [Candidate("screened", "logistic", {"screened_to": 3})]
    with Workers(jobs=1) as workers:
        outers = outer_splits(sample, plan.validation, seed=0)
        return run_procedure(sample, plan, outers, workers, only=only).fitted


def test_screening_finds_the_predictors_that_matter():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(600, 30))
    sample = of_numbers(values, rng.logistic(size=600) < values[:, [4, 17, 28]].sum(axis=1))
    used = screened_to_three(sample)[-1].model.used_predictors
    assert used == tuple(sample.schema.names[place] for place in (4, 17, 28))


def test_screening_sees_no_held_out_outcome():
    rng = np.random.default_rng(0)
    sample = of_numbers(rng.normal(size=(150, 30)), rng.random(150) < 0.5)
    *folds, _ = screened_to_three(sample)
    assert len({fold.model.used_predictors for fold in folds}) == 3
    held_out = held_out_of(sample, folds)
    assert abs(np.corrcoef(held_out.risk[:, 0], held_out.response)[0, 1]) < 0.16


def test_stopping_early_changes_no_validated_model(monkeypatch):
    """In noise, the first rounds and the firmest penalties are the best."""
    rng = np.random.default_rng(0)
    sample = of_numbers(rng.normal(size=(300, 30)), rng.random(300) < 0.4)
    learners = ["ridge", "lasso", "lightgbm", "xgboost", "gradient_boosting"]
    search = {"learners": learners, "effort": "quick"}
    search["grids"] = {"gradient_boosting": {"rounds": [40]}}
    plan = resolve(make_plan(outcome="y", search=search, validation={"folds": 3}), sample)
    outers, stopped = outer_splits(sample, plan.validation, seed=0), set()

    def noted(dataset, task):
        stopped.update([task.candidate.learner] if task.stages else [])
        return try_fit(dataset, task)

    def held_out():
        *tested, _ = run_procedure(sample, plan, outers, Workers()).fitted
        scores = [each.scores for fold in tested for each in fold.contenders]
        return np.concatenate([held_out_of(sample, tested).risk, *scores])

    monkeypatch.setattr(trainer, "try_fit", noted)
    early = held_out()
    assert stopped == set(learners)
    monkeypatch.setattr(trainer, "_SPARE_STAGES", 99)
    assert np.array_equal(early, held_out())
