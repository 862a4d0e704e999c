import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support.oracles import bounds, held, oracle, oracle_input

from riskglass.stats.roc import area, area_interval, youden_threshold
from riskglass.stats.uncertainty import Patients, wald
from riskglass.validate.performance import compare

SOURCES = [("asah_roc", "asah", "markers"), ("binary_metrics", "binary_predictions", "models")]


@pytest.mark.parametrize(("results", "table", "key"), SOURCES)
def test_area_variance_and_threshold_match_proc(shared, results, table, key):
    data = oracle_input(shared, table)
    event, patients = data.y.to_numpy() == 1, Patients.independent(len(data))
    for name, expected in oracle(shared, results)[key].items():
        score = data[name].to_numpy(float)
        found = area(event, score, patients)
        variance = patients.variance(found.influence)
        assert found.value == pytest.approx(expected["auc"], abs=1e-9)
        assert variance == pytest.approx(expected["delong_variance"], abs=1e-9)
        delong = expected["delong_ci95"]
        assert bounds(wald(found.value, variance)) == pytest.approx(delong, abs=1e-9)
        assert bounds(area_interval(found, patients)) == pytest.approx(delong, abs=0.015)
        best, threshold = expected["youden"][0], youden_threshold(event, score)
        assert threshold == pytest.approx(best["threshold"], abs=1e-9)
        assert [(score[side] >= threshold).sum() for side in (event, ~event)] == [
            best["tp"],
            best["fp"],
        ]


@pytest.mark.parametrize(
    ("results", "table", "prefix"), [(*SOURCES[0][:2], ""), (*SOURCES[1][:2], "p_")]
)
def test_paired_test_matches_proc(shared, results, table, prefix):
    data = oracle_input(shared, table)
    for pair, expected in oracle(shared, results)["paired_delong"].items():
        first, second = (data[prefix + name].to_numpy() / 500 for name in pair.split("_vs_"))
        found = compare(held(data.y, first), held(data.y, second))
        gap = found.differences["auroc"]
        assert gap.estimate == pytest.approx(expected["auc_difference"], abs=1e-9)
        assert bounds(gap) == pytest.approx(expected["difference_ci95"], abs=1e-9)
        assert found.delong_p == pytest.approx(expected["p"], abs=1e-9)
        patients = Patients.independent(len(data))
        one, other = (area(data.y.to_numpy() == 1, each, patients) for each in (first, second))
        assert one.influence @ other.influence == pytest.approx(expected["covariance"], abs=1e-9)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 4), st.integers(0, 3)), min_size=4))
def test_area_counts_only_pairs_within_a_fold(entries):
    event, score, fold = map(np.array, zip(*entries, strict=True))
    pairs = (event[:, None] & ~event) * (fold[:, None] == fold) / np.bincount(fold)[fold]
    assume(pairs.any())
    wins = (np.sign(score[:, None] - score) + 1) / 2
    found = area(event, score * 1.0, Patients.independent(len(event)), fold=fold)
    assert found.value == pytest.approx((pairs * wins).sum() / pairs.sum())


def test_youden_threshold_takes_weights_and_survives_one_risk():
    outcome, risk = np.array([0, 1, 0, 1]), np.array([0.1, 0.3, 0.5, 0.7])
    assert youden_threshold(outcome, risk) == pytest.approx(0.2)
    assert youden_threshold(outcome, risk, weight=np.array([1, 1, 5, 1.0])) == pytest.approx(0.6)
    assert youden_threshold(outcome, np.full(4, 0.25)) == 0.25
