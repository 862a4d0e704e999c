from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from support.oracles import PREDICTORS, from_r, reference_patients
from support.samples import developed, of_numbers, plan_for, planted, shuffled

from riskglass.core.errors import InputError
from riskglass.core.schema import FollowUp
from riskglass.execution.workers import Workers
from riskglass.outcomes.kinds import kind_of
from riskglass.outcomes.links import Link
from riskglass.training.procedure import run_procedure
from riskglass.training.resampling import instability
from riskglass.training.schemes import outer_splits

TREES = {"grids": {"lightgbm": {"rounds": [30], "learning_rate": [0.1, 0.3], "min_leaf": [5]}}}
OPTIONS = {
    "default": {},
    "median, minmax": {"steps": {"imputation": "median", "scaling": "minmax"}},
    "chained": {"steps": {"imputation": "chained"}},
    "multiple": {"steps": {"imputation": "multiple"}},
    "multiple, selected": {"steps": {"imputation": "multiple", "max_predictors": 3}},
    "complete": {"steps": {"imputation": "complete"}},
    "rfe": {"steps": {"selection": "rfe"}},
    "three rounds": {"steps": {"selection": "three_round", "max_predictors": 3}},
    "cap": {"steps": {"max_predictors": 2}},
    "monotone": {"steps": {"monotone": {"waist": "increasing"}}},
    "undersample, isotonic": {"steps": {"undersample": True, "calibration": "isotonic"}},
    "components": {"steps": {"components": 0.8, "scaling": "minmax"}},
    "curves": {"steps": {"curves": {"visits": {"waist": 0, "hdl": 1, "noise": 3}}}},
    "variance filter": {"steps": {"variance_filter": 0.1}},
    "k-means filter": {"steps": {"components": 3, "kmeans_filter": 0.8}},
    "youden": {"threshold": {"rule": "youden"}},
    "greedy": {"learners": ["ridge", "cart"], "search": {"metric": "auroc"}},
    "simplest": {"learners": ["lasso", "cart"], "search": {"ensemble": "simplest"}},
    "grid": {"learners": ["ridge", "lightgbm"], "search": TREES},
    "optuna": {"learners": ["spline"], "search": {"trials": 2}},
    "holdout": {"validation": {"scheme": "holdout", "repeats": 3}},
    "bootstrap": {"validation": {"scheme": "bootstrap", "repeats": 8}},
    "one split": {"validation": {"scheme": "holdout", "tuning": "split"}},
    "site": {"validation": {"scheme": "site"}},
    "time": {"validation": {"scheme": "time"}},
}


def placed(rows, seed=0):
    sample = planted(rows, missing=0.05, seed=seed)
    return replace(sample, site=np.arange(rows) % 3, time=np.arange(rows) * 1.0)


def with_three_folds(options):
    return {**options, "validation": {"folds": 3, **options.get("validation", {})}}


@pytest.mark.parametrize("name", OPTIONS)
def test_no_learned_step_sees_a_held_out_row(name):
    """Replacing the held-out rows, outcomes and all, leaves that fold's model exactly as it was."""
    sample = placed(200)
    plan = plan_for(sample, **with_three_folds(OPTIONS[name]))
    outers = outer_splits(sample, plan.validation, seed=0)[:2]
    rows, other = outers[0].held_out, planted(200, missing=0.5, seed=1)
    changed = replace(sample, values=sample.values.copy(), response=sample.response.copy())
    changed.values[rows], changed.response[rows] = other.values[rows], other.response[rows]
    before, after = (
        [each.model.model_dump_json() for each in run_procedure(s, plan, outers, Workers()).fitted]
        for s in (sample, changed)
    )
    assert before[0] == after[0]
    assert before[1] != after[1]


def followed(rows, seed):
    """Censoring depends on the waist, so that a model of it is learned too."""
    sample, rng = placed(rows, seed), np.random.default_rng(seed)
    waist = (sample.values[:, 0] - 95) / 12
    times = rng.exponential(8 / np.exp([waist, 0.7 * waist, 0 * waist - 1]))
    time, status = times.min(axis=0), times.argmin(axis=0)
    follow_up = FollowUp(columns=("years",), horizons=(5, 2), competing=("died",))
    outcome = sample.schema.outcome.model_copy(update={"follow_up": follow_up})
    sample = replace(
        sample,
        schema=sample.schema.model_copy(update={"outcome": outcome}),
        response=((status == 1) & (time <= 5)).astype(int),
        follow_up=time,
        status=status,
    )
    return kind_of(outcome).with_censoring_model(sample)


@pytest.mark.parametrize("name", ["default", "multiple", "cap", "youden", "one split", "site"])
def test_no_learned_step_sees_a_held_out_rows_follow_up(name):
    """Nor the whole cohort's model of censoring, which is only for judging."""
    sample, other = followed(300, seed=0), followed(300, seed=1)
    plan = plan_for(sample, ["ridge_cox", "ridge"], **with_three_folds(OPTIONS[name]))
    outers = outer_splits(sample, plan.validation, seed=0)[:2]
    arrays = {
        key: getattr(sample, key).copy() for key in ("values", "response", "follow_up", "status")
    }
    for key, array in arrays.items():
        array[outers[0].held_out] = getattr(other, key)[outers[0].held_out]
    changed = replace(sample, **arrays, censoring=other.censoring)
    before, after = (
        [each.model.model_dump_json() for each in run_procedure(s, plan, outers, Workers()).fitted]
        for s in (sample, changed)
    )
    assert sample.censoring is not None
    assert before[0] == after[0]
    assert before[1] != after[1]


@pytest.mark.slow
@pytest.mark.parametrize("name", OPTIONS)
def test_shuffled_labels_score_a_half(name):
    found = [
        developed(shuffled(placed(600, seed), seed), **with_three_folds(OPTIONS[name]))
        for seed in range(5)
    ]
    auroc = np.mean([each.performance.measures["auroc"].estimate for each in found])
    assert auroc == pytest.approx(0.5, abs=0.045)


def test_the_validated_auroc_is_close_to_the_final_models_true_one():
    development, new = developed(planted(2000)), planted(50_000, seed=1)
    truth = roc_auc_score(new.response, development.model.risk(new.values)[:, 0])
    auroc = development.performance.measures["auroc"]
    assert auroc.low < truth < auroc.high < auroc.low + 0.05


def test_a_forest_that_memorises_noise_is_not_believed():
    development = developed(shuffled(planted(300)), ["forest"], validation={"folds": 3})
    assert development.apparent["auroc"] > 0.75
    assert development.performance.measures["auroc"].low < 0.5
    assert development.held_out.instability > 0.6


def test_repeated_patients_cannot_be_recognised_across_folds():
    once = shuffled(planted(150))
    thrice = once.take(np.arange(150).repeat(3))
    kept, parted = (
        developed(sample, ["lightgbm"], search=TREES, validation={"folds": 3}).performance
        for sample in (thrice, replace(thrice, patient=np.arange(450)))
    )
    assert kept.measures["auroc"].low < 0.5 < 0.75 < parted.measures["auroc"].estimate


def test_the_model_does_not_depend_on_the_number_of_jobs():
    sample, search = planted(200, missing=0.1), {"grids": {"xgboost": {"rounds": [20]}}}
    one, two = (
        developed(
            sample,
            ["spline", "lightgbm", "xgboost"],
            search=search,
            jobs=jobs,
            validation={"folds": 3},
        )
        for jobs in (1, 2)
    )
    assert one.model.model_dump_json() == two.model.model_dump_json()
    assert one.performance.model_dump_json() == two.performance.model_dump_json()


def test_the_leaderboard_compares_each_candidate_with_the_final_model():
    development = developed(planted(600, classes=3), ["ridge", "cart"], validation={"folds": 3})
    final, *others = development.leaderboard
    assert final.measures["auroc"] == development.performance.measures["auroc"]
    assert [row.status for row in others].count("baseline") == 1
    assert sum(row.choice.weight for row in others) == pytest.approx(1)
    tree = others[-1]
    assert tree.name == "Decision tree"
    assert tree.against_final.differences["auroc"].high < 0
    assert tree.against_final.delong_p < 0.05


@pytest.mark.parametrize("share", [0.0, 0.2, 1.0])
def test_instability_is_the_share_of_spread_that_comes_from_training(share):
    rng = np.random.default_rng(0)
    # Each of four folds adds its own noise to a score; a refit averages the other three.
    noise = rng.normal(0, np.sqrt(4 * share), (4, 20_000, 1))
    refits = (noise.sum(axis=0) - noise) / 3 + rng.normal(0, np.sqrt(1 - share), (20_000, 1))
    outcome = rng.integers(2, size=20_000)
    expected = (4 / 3 * share) / (4 / 3 * share + 1 - share)
    found = instability([refits + 5.0 * outcome[:, None]], [outcome], Link.LOGIT)
    assert found == pytest.approx(expected, abs=0.02)


@pytest.mark.slow
def test_bootstrap_correction_agrees_with_rms_validate():
    data, expected = reference_patients(), from_r("logistic")
    sample = of_numbers(data[PREDICTORS].to_numpy(float), data.y)
    validation = {"scheme": "bootstrap", "folds": 3}
    found = developed(sample, ["logistic"], steps={"calibration": "none"}, validation=validation)
    assert found.apparent["auroc"] == pytest.approx(expected["apparent_auroc"], abs=1e-4)
    for name, reference in expected["bootstrap"]["full"].items():
        measured = found.performance.measures[name].estimate
        assert measured == pytest.approx(reference["mean"], abs=4 * reference["sd"])


def test_bootstrap_correction_is_refused_where_it_would_flatter_noise():
    rng = np.random.default_rng(0)
    sample = of_numbers(rng.normal(size=(100, 40)), rng.integers(2, size=100))
    with pytest.raises(InputError, match="Bootstrap correction fails on this table"):
        developed(
            sample, ["logistic"], validation={"scheme": "bootstrap", "repeats": 5, "folds": 3}
        )
