import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support.oracles import bounds, from_r, held, reference_patients

from riskglass.evaluation.performance import compare
from riskglass.stats.roc import area, area_interval, youden_threshold
from riskglass.stats.uncertainty import Clusters, wald


@pytest.mark.parametrize("model", ["fair", "stepped", "bold"])
def test_area_variance_and_threshold_match_proc(model):
    data, expected = reference_patients(), from_r("binary")[model]
    event, score, patients = (
        data.y.to_numpy() == 1,
        data[model].to_numpy(),
        Clusters.independent(300),
    )
    found = area(event, score, patients)
    variance = patients.variance(found.influence)
    assert found.value == pytest.approx(expected["auroc"], abs=1e-9)
    assert variance == pytest.approx(expected["delong_variance"], abs=1e-9)
    assert bounds(wald(found.value, variance)) == pytest.approx(expected["delong"], abs=1e-9)
    assert bounds(area_interval(found, patients)) == pytest.approx(expected["delong"], abs=0.015)
    assert youden_threshold(event, score) == pytest.approx(expected["youden"], abs=1e-9)


@pytest.mark.parametrize("model", ["stepped", "bold"])
def test_paired_test_matches_proc(model):
    data, expected = reference_patients(), from_r("paired")[model]
    found = compare(held(data.y, data.fair), held(data.y, data[model]))
    gap = found.differences["auroc"]
    assert gap.estimate == pytest.approx(expected["difference"], abs=1e-9)
    assert bounds(gap) == pytest.approx(expected["interval"], abs=1e-9)
    assert found.delong_p == pytest.approx(expected["p"], abs=1e-9)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 4), st.integers(0, 3)), min_size=4))
def test_area_counts_only_pairs_within_a_fold(entries):
    event, score, fold = map(np.array, zip(*entries, strict=True))
    pairs = (event[:, None] & ~event) * (fold[:, None] == fold) / np.bincount(fold)[fold]
    assume(pairs.any())
    wins = (np.sign(score[:, None] - score) + 1) / 2
    found = area(event, score * 1.0, Clusters.independent(len(event)), fold=fold)
    assert found.value == pytest.approx((pairs * wins).sum() / pairs.sum())


def test_youden_threshold_takes_weights_and_survives_one_risk():
    outcome, risk = np.array([0, 1, 0, 1]), np.array([0.1, 0.3, 0.5, 0.7])
    assert youden_threshold(outcome, risk) == pytest.approx(0.2)
    assert youden_threshold(outcome, risk, weight=np.array([1, 1, 5, 1.0])) == pytest.approx(0.6)
    assert youden_threshold(outcome, np.full(4, 0.25)) == 0.25
