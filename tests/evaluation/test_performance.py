import json
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, ndtr
from support.oracles import (
    BINARY,
    STAGES,
    bounds,
    calibrated,
    from_r,
    held,
    reference_patients,
    repeated,
)

from riskglass.evaluation.performance import compare, headline, measure
from riskglass.stats.optimism import patient_resamples


def width(estimate):
    return estimate.high - estimate.low


def flat(measures):
    return np.array([[each.estimate, each.low, each.high] for each in measures.values()])


@pytest.mark.parametrize("model", ["fair", "stepped", "bold"])
def test_binary_measures_match_r(model):
    data, expected = reference_patients(), from_r("binary")[model]
    for at in expected["thresholds"]:
        found = measure(held(data.y, data[model], threshold=at["threshold"]))
        assert found.confusion.tolist() == at["confusion"]
        for key in ("sensitivity", "specificity", "ppv", "npv"):
            assert bounds(found.measures[key]) == pytest.approx(at[key], abs=1e-6)
    assert found.measures["brier"].estimate == pytest.approx(expected["val_prob"]["Brier"])
    for key in ("log_loss", "observed_over_expected"):
        assert found.measures[key].estimate == pytest.approx(expected[key])
    for key in ("calibration_slope", "calibration_intercept"):
        value, error = expected[key]
        assert found.measures[key].estimate == pytest.approx(value, abs=1e-6)
        assert 0.9999 < width(found.measures[key]) / (2 * 1.96 * error) < 1.4


@pytest.mark.parametrize("rows", ["plain", "copied"])
def test_multiclass_measures_match_r(rows):
    data, expected = reference_patients(), from_r("multiclass")[rows]
    weight = data.copies.to_numpy(float) if rows == "copied" else None
    sample = replace(held(data.stage - 1, data[["p1", "p2", "p3", "p4"]]), weight=weight)
    found, wanted = measure(sample), expected["measures"]
    assert {key: found.measures[key].estimate for key in wanted} == pytest.approx(wanted, abs=1e-9)
    each = [level["auroc"].estimate for level in found.by_class.values()]
    assert each == pytest.approx(expected["by_class"], abs=1e-9)
    table = np.array(expected["confusion"])
    assert found.confusion == pytest.approx(300 * table / table.sum())


@pytest.mark.parametrize("outcome", [BINARY, STAGES])
def test_calls_match_scikit_learn(outcome):
    from sklearn import metrics

    sample = calibrated(300, seed=0, classes=len(outcome.levels))
    called = sample.risk[:, 0] >= 0.3 if outcome.binary else sample.risk.argmax(axis=1)
    pair = (sample.response, called * 1)
    wanted = {
        "accuracy": metrics.accuracy_score(*pair),
        "balanced_accuracy": metrics.balanced_accuracy_score(*pair),
        "f1": metrics.f1_score(*pair, average="binary" if outcome.binary else "macro"),
        "mcc": metrics.matthews_corrcoef(*pair),
    }
    found = measure(sample).measures
    assert {key: found[key].estimate for key in wanted} == pytest.approx(wanted)


@pytest.mark.parametrize("outcome", [BINARY, STAGES])
def test_repeats_are_not_new_patients(outcome):
    once = calibrated(200, seed=1, folds=5, classes=len(outcome.levels))
    first, again = measure(once), measure(repeated(once, 6))
    assert flat(again.measures) == pytest.approx(flat(first.measures), abs=1e-6)
    assert again.confusion == pytest.approx(first.confusion)
    assert (again.rows, again.patients) == (200, 200)
    assert headline(once) == {key: first.measures[key] for key in ("auroc", "log_loss", "brier")}


def test_copies_of_a_patients_row_are_not_new_patients():
    once = calibrated(300, seed=2)
    copied = replace(once.take(np.arange(1500) // 5), row=np.arange(1500))
    first, again = measure(once).measures, measure(copied).measures
    assert flat(again) == pytest.approx(flat(first), abs=0.03)


def test_instability_widens_every_interval():
    sample = calibrated(3000, seed=3, folds=5)
    assert replace(sample, instability=0.5).inflation == 1.75
    fixed, shaky = (measure(replace(sample, instability=i)).measures for i in (0, 1))
    for key, estimate in fixed.items():
        assert shaky[key].estimate == estimate.estimate
        assert width(shaky[key]) / width(estimate) == pytest.approx(math.sqrt(2), rel=0.02)


def test_risks_of_different_models_are_never_ranked_together():
    fold = np.arange(40) // 20
    outcome = np.r_[np.arange(20) < 4, np.arange(20) < 16]
    found = measure(held(outcome, 0.2 + 0.6 * fold, fold=fold)).measures
    assert found["auroc"].low < found["auroc"].estimate == pytest.approx(0.5)
    assert math.isnan(found["calibration_slope"].estimate)


def test_a_perfect_small_sample_is_not_certain():
    outcome = np.arange(40) % 2
    sample = held(outcome, 0.01 + 0.98 * outcome)
    found = measure(sample).measures
    for key in ("auroc", "sensitivity", "ppv", "accuracy", "f1", "mcc", "youden"):
        assert 0.6 < found[key].low < 0.93
        assert found[key].estimate == found[key].high == pytest.approx(1)
    assert found["brier"].high > 0.02
    assert width(found["observed_over_expected"]) > 0.3
    assert math.isnan(found["calibration_slope"].estimate)
    shuffled = np.random.default_rng(0).random((2, 40)) / 10
    first, second = (held(outcome, 0.8 * outcome + each) for each in shuffled)
    assert width(compare(first, second).differences["auroc"]) > 0.1


@pytest.mark.parametrize(("classes", "folds", "visits"), [(2, 1, 1), (2, 5, 3), (3, 5, 1)])
def test_identical_rankings_differ_by_exactly_nothing(classes, folds, visits):
    sample = calibrated(200, seed=0, classes=classes, folds=folds, visits=visits)
    same_order = replace(sample, risk=sample.risk / 2 + 0.5 / classes)
    found = compare(sample, same_order)
    assert bounds(found.differences["auroc"]) == [0, 0]
    assert found.delong_p == 1


def test_swapping_two_neighbours_with_one_outcome_gives_a_narrow_interval():
    sample = calibrated(200, seed=0)
    order = np.argsort(sample.risk[:, 0])
    at = np.flatnonzero(np.diff(sample.response[order]) == 0)[0]
    risk = sample.risk.copy()
    risk[order[[at, at + 1]]] = risk[order[[at + 1, at]]]
    assert 0 < width(compare(sample, replace(sample, risk=risk)).differences["auroc"]) < 0.001


@pytest.mark.slow
@pytest.mark.parametrize("apart", [1, 3])
@pytest.mark.parametrize("noise", [0.03, 0.3, 1])
def test_the_paired_interval_covers_the_true_difference(apart, noise):
    truth = ndtr(apart / math.sqrt(2)) - ndtr(apart / math.sqrt(2 + 2 * noise**2))
    outcome, covered = np.arange(60) % 3 == 0, []
    for score, error in np.random.default_rng(0).normal(size=(200, 2, 60)):
        first, second = (
            held(outcome, expit(apart * outcome + score + k * error)) for k in (0, noise)
        )
        found = compare(first, second).differences["auroc"]
        covered.append(found.low <= truth <= found.high)
    assert np.mean(covered) >= 0.92


def test_what_cannot_be_determined_is_null_in_json():
    found = measure(held([0, 1, 0, 1], [0.1, 0.2, 0.3, 0.4], threshold=0.9))
    assert json.loads(found.model_dump_json())["measures"]["ppv"]["estimate"] is None


@given(st.data(), st.sampled_from([BINARY, STAGES]), st.integers(1, 12))
def test_any_sample_gives_ordered_limits_in_range(data, outcome, rows):
    def drawn(values, size=rows):
        return np.array(data.draw(st.lists(st.sampled_from(values), min_size=size, max_size=size)))

    risk = drawn([0, 1e-9, 0.2, 0.5, 0.9, 1], rows * len(outcome.risk_levels)).reshape(rows, -1)
    if not outcome.binary:
        risk = (risk + 1e-300) / (risk + 1e-300).sum(axis=1, keepdims=True)
    levels = range(len(outcome.levels))
    sample = held(drawn(levels), risk, fold=drawn([0, 2]), patient=drawn(range(8)))
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        found = measure(sample).measures
    for key, each in found.items():
        if not math.isnan(each.estimate):
            assert each.low <= each.estimate + 1e-12 <= each.high + 2e-12, key
            assert each.low < each.high, key
            if key in ("auroc", "f1", "mcc", "youden", "balanced_accuracy", "kappa"):
                assert -1 - 1e-12 <= each.low < each.high <= 1 + 1e-12, key


def test_comparison_pairs_entries_in_any_order_and_refuses_other_folds():
    first = calibrated(200, seed=4, folds=4)
    second = replace(first, risk=calibrated(200, seed=5).risk)
    shuffled = second.take(np.random.default_rng(0).permutation(200))
    found = compare(first, second)
    assert compare(first, shuffled) == found
    assert found.differences["auroc"].low > 0 > found.differences["log_loss"].high
    assert compare(repeated(first, 3), repeated(second, 3)).delong_p == pytest.approx(
        found.delong_p
    )
    with pytest.raises(ValueError, match="same rows in the same folds"):
        compare(first, replace(second, fold=second.fold[::-1]))


@pytest.mark.slow
def test_intervals_are_as_wide_as_a_bootstrap_of_patients():
    sample = calibrated(400, seed=6, visits=3, folds=5)
    drawn = [
        flat(measure(replace(sample.take(rows), row=np.arange(len(rows)))).measures)
        for rows in patient_resamples(sample.patient, resamples=400, seed=0)
    ]
    _, low, high = flat(measure(sample).measures).T
    assert (high - low) / 3.92 == pytest.approx(np.std(drawn, axis=0)[:, 0], rel=0.15)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("patients", "design"),
    [
        (200, {}),
        (200, {"centre": -3}),
        (100, {"visits": 4}),
        (80, {"spread": 4}),
        (200, {"classes": 4}),
    ],
    ids=["plain", "rare", "clustered", "strong", "multiclass"],
)
def test_intervals_cover_the_truth(patients, design):
    runs = 150 if "classes" in design else 300
    truth = flat(measure(calibrated(60_000, seed=999, **design | {"visits": 1})).measures)
    samples = (calibrated(patients, seed=seed, folds=5, **design) for seed in range(runs))
    found = np.array([flat(measure(sample).measures) for sample in samples])
    missed = (found[..., 1] > truth[:, 0]) | (found[..., 2] < truth[:, 0])
    coverage = 1 - missed.sum(axis=0) / np.isfinite(found[..., 0]).sum(axis=0)
    print(f"coverage: mean {coverage.mean():.1%}, lowest {coverage.min():.1%}")
    assert coverage.min() > 0.9
    assert 0.93 < coverage.mean() < 0.975


@pytest.mark.slow
def test_paired_test_keeps_its_level_when_patients_repeat():
    rejected = 0
    for seed in range(600):
        sample = calibrated(100, seed=seed, visits=4, folds=5)
        noise = np.random.default_rng([seed, 1]).random((2, 100, 1))[:, sample.patient]
        first, second = (replace(sample, risk=(sample.risk + each) / 2) for each in noise)
        rejected += compare(first, second).delong_p < 0.05
    assert 0.025 < rejected / 600 < 0.08
