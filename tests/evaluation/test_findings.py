import math

import pytest
from support.reports import binary, noise, with_measures

from riskglass.evaluation.development import LeaderboardRow
from riskglass.evaluation.findings import (
    calibration_is_shown,
    performance_findings,
    search_findings,
)

SOUND = {
    "auroc": (0.75, 0.7, 0.8),
    "calibration_slope": (1, 0.9, 1.1),
    "observed_over_expected": (1, 0.9, 1.1),
}


def performance(**measures):
    return with_measures(binary().development.performance, **SOUND | measures)


def found(**measures):
    return {each.code: each.message for each in performance_findings(performance(**measures))}


def test_a_sound_model_raises_nothing():
    assert found() == {}
    assert calibration_is_shown(performance())


@pytest.mark.parametrize("auroc", [(0.7, 0.5, 0.85), (0.4, 0.31, 0.49), (math.nan,) * 3])
def test_an_interval_that_is_not_above_a_half_is_no_better_than_chance(auroc):
    assert list(found(auroc=auroc, calibration_slope=(0, -0.3, 0.3))) == ["no-better-than-chance"]
    assert "no better than chance" in found(auroc=auroc)["no-better-than-chance"]


@pytest.mark.parametrize(
    ("measures", "words"),
    [
        ({"calibration_slope": (0.6, 0.4, 0.8)}, "too extreme"),
        ({"calibration_slope": (1.6, 1.2, 2.0)}, "too cautious"),
        ({"observed_over_expected": (1.5, 1.2, 1.8)}, "too low on average"),
        ({"observed_over_expected": (0.5, 0.4, 0.6)}, "too high on average"),
    ],
)
def test_miscalibration_is_named_with_its_direction(measures, words):
    assert words in found(**measures)["miscalibrated"]


def test_a_fault_must_be_both_clear_and_material():
    assert found(calibration_slope=(0.97, 0.95, 0.99)) == {}
    assert found(calibration_slope=(0.6, 0.1, 1.1)) == {}
    assert not calibration_is_shown(performance(calibration_slope=(0.6, 0.1, 1.1)))


def test_a_near_perfect_score_is_suspicious():
    assert "0.995" in found(auroc=(0.995, 0.98, 1))["suspiciously-perfect"]


def test_failed_and_unfinished_candidates_are_named():
    failed, cut = search_findings(
        [
            LeaderboardRow(name="Forest", status="failed", reason="out of memory"),
            LeaderboardRow(name="XGBoost", status="unfinished"),
        ]
    )
    assert failed.message == "Forest could not be fitted: out of memory."
    assert (cut.code, "'XGBoost'" in cut.message) == ("search-cut-short", True)


def test_the_finding_reaches_the_model_card():
    assert noise().card.findings[0].code == "no-better-than-chance"
