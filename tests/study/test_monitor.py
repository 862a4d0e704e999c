import numpy as np
import pandas as pd
import pytest
from support.arrivals import QUICK, codes, fitted, fitted_to_grades, graded, training, visits

import riskglass
from riskglass import InputError
from riskglass.cohort.new.matching import match_cohort
from riskglass.spec.data import AS_FOUND
from riskglass.study.monitor import check_drift


def alarms(found):
    return {(shift.aspect, shift.subject) for shift in found.results.alarms}


def test_more_of_the_same_patients_raise_no_alarm():
    found = fitted().monitor(visits(3000))
    assert not found.drifted
    assert {shift.aspect for shift in found.results.shifts} == {
        "values", "missing", "risk", "attribution", "calibration", "discrimination",
    }  # fmt: skip


def test_a_shift_is_traced_to_its_column_before_outcomes_are_known():
    new = visits().drop(columns="ill")
    found = fitted().monitor(new.assign(waist=new.waist + 9))
    assert alarms(found) == {
        ("values", "waist"),
        ("risk", "Risk of 'yes'"),
        ("attribution", "waist"),
    }
    assert "outcomes-awaited" in codes(found)


@pytest.mark.parametrize(
    ("change", "alarm"),
    [
        (lambda t: t.assign(marker=t.marker.mask(t.index < 60)), ("missing", "marker")),
        (lambda t: t.assign(marker=10 + (t.marker - 10) * 2), ("values", "marker")),
        (lambda t: t.assign(sex=t.sex.mask(t.index < 200, "male")), ("values", "sex")),
        (lambda t: t.assign(sex=t.sex.mask(t.index < 40, "divers")), ("missing", "sex")),
        (lambda _: visits(intercept=1.2), ("calibration", "Overall risk of 'yes'")),
        (lambda _: visits(slope=0.2), ("calibration", "Spread of risks")),
        (lambda _: visits(slope=0.2), ("discrimination", "Ranking of patients")),
    ],
)
def test_each_kind_of_drift_is_found(change, alarm):
    assert alarm in alarms(fitted().monitor(change(visits())))


def test_a_better_auroc_is_no_alarm():
    assert "discrimination-drift" not in codes(fitted().monitor(visits(slope=3)))


def test_a_change_of_unit_is_named_even_in_a_small_batch():
    new = visits(12).drop(columns="ill")
    found = fitted().monitor(new.assign(waist=new.waist / 2.54))
    assert found.drifted
    assert "unit-differs" in codes(found)
    assert (
        not fitted().monitor(new.assign(waist=new.waist / 2.54), map={"waist": "waist:in"}).drifted
    )


def test_many_visits_of_a_few_patients_are_not_many_patients():
    few = pd.concat([visits(15)] * 60, ignore_index=True).drop(columns="ill")
    noise = np.random.default_rng(0).normal(size=(2, len(few)))
    few = few.assign(waist=few.waist + noise[0], marker=few.marker + noise[1] / 10)
    assert not fitted().monitor(few).drifted
    assert fitted().monitor(few.drop(columns="patient_id")).drifted


def test_a_multiclass_model_is_monitored():
    assert not fitted_to_grades().monitor(graded(400, 1)).drifted
    found = fitted_to_grades().monitor(graded(400, 1, shift=1.5))
    assert ("calibration", "Overall risk of 'severe'") in alarms(found)


def test_the_model_is_not_scored_on_its_own_patients():
    found = fitted().monitor(training())
    assert "training-table" in codes(found)
    assert not found.results.measures


def test_a_share_of_fewer_than_five_patients_is_not_shown():
    new = visits(100)
    shifts = fitted().monitor(new.assign(marker=new.marker.mask(new.index < 2))).results.shifts
    assert [s.now for s in shifts if (s.aspect, s.subject) == ("missing", "marker")] == [
        "under 5.0%"
    ]


def test_what_cannot_be_monitored_is_refused():
    with pytest.raises(InputError, match="has 9 new patients, and monitoring needs 10"):
        fitted().monitor(visits(9))
    with pytest.raises(InputError, match="between 0 and 1, not 5"):
        fitted().monitor(visits(20), false_alarm=5)


def adults(shared, years):
    table = pd.read_csv(shared / "data" / "nhanes" / f"person_{years}.csv.gz")
    table = table[(table.RIDAGEYR >= 20) & table.LBXGH.notna()]
    columns = ["SEQN", "RIDAGEYR", "RIAGENDR", "BMXWAIST", "LBXRDW", "LBDHDD"]
    return table[columns].assign(raised=(table.LBXGH >= 6.5).astype(int))


@pytest.mark.slow
def test_the_real_shift_in_rdw_and_a_change_of_unit_are_found(shared):
    model = riskglass.fit(adults(shared, "2011_2012"), "raised", **QUICK)
    later = adults(shared, "2013_2014")
    largest = max(model.monitor(later).results.alarms, key=lambda shift: abs(shift.size))
    assert largest.subject == "LBXRDW"
    assert ("values", "LBXRDW") in alarms(model.monitor(later.sample(60, random_state=0)))
    found = model.monitor(later.assign(LBDHDD=later.LBDHDD * 0.02586))
    assert [f.columns for f in found.findings if f.code == "unit-differs"] == [("LBDHDD",)]


@pytest.mark.slow
def test_random_halves_of_one_cohort_are_quiet(shared):
    cohort, loud = adults(shared, "2011_2012").sample(1200, random_state=0), 0
    for seed in range(20):
        shuffled = cohort.sample(frac=1, random_state=seed)
        model = riskglass.fit(shuffled[:600], "raised", **QUICK)
        loud += check_drift(model, match_cohort(model, shuffled[600:], reading=AS_FOUND)).drifted
    assert loud <= 1
