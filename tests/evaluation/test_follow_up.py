"""What is counted, and what is shared, when patients are censored."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from riskglass.cohort.build import prepare_cohort
from riskglass.core.observations import HeldOut
from riskglass.evaluation.describe import summarise, table_one
from riskglass.evaluation.flow import participant_flow
from riskglass.evaluation.follow_up import incidence_by_risk
from riskglass.evaluation.sample_size import validation_size
from riskglass.evaluation.subgroups import subgroups
from riskglass.explain.overview import correlations, outcome_bands
from riskglass.outcomes.kinds import kind_of
from riskglass.report.private import misclassified
from riskglass.spec.file import make_plan
from riskglass.stats.survival import aalen_johansen

TICKS = (0, 1, 2, 3, 4, 5)


def simulated(rows, seed=0):
    """Nearly half are censored before five years. `risk` and `by_five` are the truth."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows).round(2)
    rates = np.array([np.full(rows, 0.17), 0.08 * np.exp(x), np.full(rows, 0.04)])
    times, both = rng.exponential(1 / rates), rates[1] + rates[2]
    return pd.DataFrame(
        {
            "x": x,
            "sex": rng.choice(["female", "male"], rows),
            "years": times.min(axis=0).round(3),
            "status": np.array(["alive", "ill", "died"])[times.argmin(axis=0)],
            "risk": rates[1] / both * -np.expm1(-5 * both),
            "by_five": times[1] <= np.minimum(times[2], 5),
        }
    )


def judged(frame):
    timing = {"follow_up": "years", "horizon": 5, "event": "ill", "competing": "died"}
    cohort = prepare_cohort(frame.iloc[:, :4], make_plan(outcome="status", **timing))
    rows = np.arange(len(frame))
    return cohort, HeldOut(
        **cohort.dataset.observed(),
        outcome=cohort.schema.outcome,
        row=rows,
        risk=frame[["risk"]].to_numpy(),
        fold=0 * rows,
        threshold=np.full(len(rows), 0.3),
    )


FRAME = simulated(4000)
COHORT, HELD_OUT = judged(FRAME)
KIND = kind_of(HELD_OUT.outcome)
LOST = (FRAME.status == "alive") & (FRAME.years < 5)


def test_table_one_and_the_flow_keep_the_censored_apart():
    ended = FRAME.status[FRAME.years <= 5].value_counts()
    expected = {
        "event-free": (FRAME.years > 5).sum() + ended.alive - LOST.sum(),
        "event": ended.ill,
        "competing event": ended.died,
        "censored": LOST.sum(),
    }
    table = table_one(COHORT)
    assert participant_flow(COHORT).status == expected
    assert table.sizes[1:] == tuple(expected.values())
    assert table.columns[-1] == "By 5 years: censored"
    assert table.variables[0].columns[-1].mean == pytest.approx(FRAME.x[LOST].mean(), abs=0.01)


def test_a_rare_status_is_named_but_never_counted():
    died = FRAME.index[(FRAME.status == "died") & (FRAME.years < 5)]
    status = participant_flow(judged(FRAME.drop(died[3:]))[0]).status
    assert list(status) == ["event-free or competing event", "event", "censored"]


def test_no_other_output_gives_away_a_cell_that_table_one_hides():
    died = FRAME.index[(FRAME.status == "died") & (FRAME.years < 5) & (FRAME.sex == "male")]
    cohort, held_out = judged(FRAME.drop(died[2:]))
    shown = table_one(cohort).variables[1].columns[0].levels
    assert not shown["male"].exact
    assert summarise(cohort).predictors[1].levels == shown
    assert {group.label: group.rows for group in subgroups(held_out, cohort)[0].groups} == shown


def test_each_groups_curve_is_aalen_and_johansens_and_meets_its_true_risk():
    groups = incidence_by_risk(KIND, HELD_OUT, HELD_OUT.risk, TICKS)
    assert len(groups) == 4
    for group in groups:
        rows = HELD_OUT.take(FRAME.risk.between(group.low, group.high, "left").to_numpy())
        expected = aalen_johansen(rows.follow_up, rows.status).at(np.array(group.times))
        assert [each.estimate for each in group.observed] == pytest.approx(expected)
        assert group.observed[-1].estimate == pytest.approx(group.predicted[0], abs=0.05)
        left = [(rows.follow_up >= tick).sum() for tick in TICKS]
        assert group.at_risk == pytest.approx(left, abs=2)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 3500), st.integers(30, 500), st.integers(1, 3))
def test_no_step_of_a_curve_is_fewer_than_five_patients(start, size, repeats):
    once = HELD_OUT.take(np.arange(start, start + size))
    held_out = once.take(np.tile(np.arange(size), repeats))
    for group in incidence_by_risk(KIND, held_out, held_out.risk, TICKS):
        rows = once.take((once.risk[:, 0] >= group.low) & (once.risk[:, 0] < group.high))
        events = rows.follow_up[rows.status == 1]
        for before, time in pairwise([-1, *group.times]):
            assert ((events > before) & (events <= time)).sum() >= 5
            assert (rows.follow_up >= time).sum() >= 5
            assert time % 0.5 == 0
        assert all(count % 5 == 0 for count in group.at_risk)
        assert abs(group.at_risk[0] - len(rows)) <= 2


def test_the_overview_is_that_of_patients_who_are_never_censored():
    bands = outcome_bands(COHORT.dataset, 0, HELD_OUT.risk)
    assert bands.counts[:, 1].sum() == pytest.approx(FRAME.by_five.sum(), rel=0.06)
    found = correlations(COHORT.dataset, [0], most=1).coefficients[0, 1]
    assert found == pytest.approx(FRAME.x.corr(FRAME.by_five, "spearman"), abs=0.025)


def test_a_censored_patient_is_never_called_misclassified():
    wrong = ((FRAME.risk >= 0.3) != FRAME.by_five) & ~LOST
    assert len(misclassified(COHORT, HELD_OUT)) == wrong.sum()


def test_censored_patients_do_not_make_a_validation_large_enough():
    size = validation_size(COHORT.dataset)
    assert size.shares[1] == pytest.approx(FRAME.by_five.mean(), abs=0.02)
    assert 0.85 * (~LOST).sum() < size.patients < (~LOST).sum()
