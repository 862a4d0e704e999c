import math

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2
from support.oracles import REFERENCE, from_r, reference_patients

from riskglass.cohort.build import prepare_cohort
from riskglass.evaluation.hazard_ratios import hazard_ratios
from riskglass.spec.file import make_plan

WAYS = ("multiple", "median")


def dataset_of(frame, **settings):
    plan = make_plan(outcome="status", follow_up="years", event="1", **{"horizon": 1} | settings)
    return prepare_cohort(frame, plan).dataset


def simulated(rows, *, seed=0, fading=False):
    """Log hazard ratios of 0.7 for `a` and 0 for `b`. Only the competing event depends on `b`."""
    rng = np.random.default_rng(seed)
    a, b = rng.integers(0, 2, (2, rows))
    c = (a + rng.normal(0, 1.2, rows)).round(2)
    event = rng.exponential(2 * np.exp(-0.7 * a - 0.4 * c))
    if fading:
        event = np.where(a, event**3, event)
    times = np.array([rng.exponential(4, rows), event, rng.exponential(4 * np.exp(-1.5 * b))])
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "c": c,
            "years": times.min(axis=0).round(3),
            "status": times.argmin(axis=0),
        }
    )


def by_name(found):
    return {term.name: term for term in found.terms}


def covers(term, log_ratio):
    return term.hazard_ratio.low < math.exp(log_ratio) < term.hazard_ratio.high


def test_cause_specific_ratios_and_their_test_are_those_of_r():
    frame = reference_patients()[["age", "bmi", "smoker"]].join(
        pd.read_csv(REFERENCE / "followup.csv")
    )
    found, _ = hazard_ratios(dataset_of(frame, horizon=5, competing="2"))
    r = from_r("survival")
    each = zip(found.terms, r["efron"]["coefficients"], r["efron"]["errors"], strict=True)
    for term, slope, error in each:
        step = float(term.contrast.split()[1]) if term.contrast.startswith("per") else 1
        assert term.hazard_ratio.estimate == pytest.approx(math.exp(step * slope), rel=1e-5)
        high = math.exp(step * (slope + 1.959964 * error))
        assert term.hazard_ratio.high == pytest.approx(high, rel=1e-5)
    expected = chi2.sf(r["proportional_hazards"], [1, 1, 1, 3])
    tests = [*(term.proportional_p for term in found.terms), found.proportional_p]
    assert tests == pytest.approx(expected, rel=1e-4)


def test_a_cause_of_the_competing_event_lowers_only_the_subdistribution_hazard():
    own, sub = hazard_ratios(dataset_of(simulated(2000), competing="2"))
    assert (own.hazard, sub.hazard) == ("cause-specific", "subdistribution")
    assert covers(by_name(own)["a"], 0.7)
    assert covers(by_name(own)["b"], 0)
    assert by_name(sub)["b"].hazard_ratio.high < 0.8


@pytest.mark.parametrize(("fading", "fewest", "most"), [(True, 6, 6), (False, 0, 1)])
def test_crossing_hazards_are_named_and_proportional_ones_seldom(fading, fewest, most):
    frames = (simulated(400, seed=n, fading=fading).replace({"status": {2: 0}}) for n in range(6))
    named = sum("a" in hazard_ratios(dataset_of(frame))[0].not_proportional for frame in frames)
    assert fewest <= named <= most


def test_rubins_rules_undo_the_confounding_that_a_filled_median_leaves():
    frame = simulated(2500).replace({"status": {2: 0}})
    whole = by_name(hazard_ratios(dataset_of(frame))[0])
    frame.loc[::2, "c"] = np.nan
    pooled, filled = (by_name(hazard_ratios(dataset_of(frame), way)[0]) for way in WAYS)
    truth = math.log(whole["a"].hazard_ratio.estimate)
    errors = [abs(math.log(each["a"].hazard_ratio.estimate) - truth) for each in (pooled, filled)]
    assert errors[0] < 0.06 < errors[1]
    widths = [each["c"].hazard_ratio.high / each["c"].hazard_ratio.low for each in (pooled, whole)]
    assert widths[0] > widths[1]


def test_a_level_without_events_gets_a_reason_and_spoils_nothing():
    frame = simulated(400).replace({"status": {2: 0}}).assign(ward="x")
    frame.loc[frame.index[frame.status == 0][:8], "ward"] = "y"
    terms = by_name(hazard_ratios(dataset_of(frame))[0])
    assert "never occurs" in terms["ward"].reason
    assert covers(terms["a"], 0.7)


def test_two_tests_that_are_missing_together_but_for_one_patient_spoil_nothing():
    frame = simulated(400).replace({"status": {2: 0}})
    frame["d"] = np.random.default_rng(1).normal(size=400)
    frame.loc[:39, ["c", "d"]] = np.nan
    odd = frame.index[(frame.status == 0) & (frame.years > 1)][-1]
    frame.loc[odd, "d"] = np.nan
    found, without = (hazard_ratios(dataset_of(each))[0] for each in (frame, frame.drop(odd)))
    assert found.terms[0].hazard_ratio.low == pytest.approx(without.terms[0].hazard_ratio.low)
    assert "left out" in found.notes[-1]
