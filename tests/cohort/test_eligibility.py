from datetime import date

import numpy as np
import pandas as pd
import pytest
from support.clinic import clinic, cohort_of, findings, flow

from riskglass.core.errors import InputError

FRAME = clinic(300).assign(seen=pd.date_range("2020-01-01 09:00", periods=300))
FRAME["marker"] = FRAME.marker.mask(FRAME.index < 7)


def test_each_row_is_counted_under_the_first_criterion_that_it_fails():
    criteria = [
        {"column": "marker", "at_least": 8, "below": 13},
        {"column": "smoking", "exclude": ["Current"], "reason": "Smokes"},
    ]
    cohort = cohort_of(FRAME, eligibility=criteria)
    within = (FRAME.marker >= 8) & (FRAME.marker < 13)
    assert flow(cohort) == [
        ("Marker missing", 7),
        ("Marker below 8", (FRAME.marker < 8).sum()),
        ("Marker 13 or above", (FRAME.marker >= 13).sum()),
        ("Smokes", (within & (FRAME.smoking == "current")).sum()),
    ]
    assert cohort.table.rows_read == 300
    assert cohort.table.variable("smoking").levels == ("never", "former")


@pytest.mark.parametrize(
    ("criterion", "eligible"),
    [
        ({"column": "age", "at_least": 50}, FRAME.age >= 50),
        ({"column": "age", "above": 50}, FRAME.age > 50),
        ({"column": "age", "at_most": 60}, FRAME.age <= 60),
        ({"column": "age", "exclude": [50, 200]}, FRAME.age != 50),
        ({"column": "sex", "keep": ["F"]}, FRAME.sex == "female"),
        ({"column": "marker"}, FRAME.marker.notna()),
        ({"column": "marker", "above": 9, "if_missing": "keep"}, ~(FRAME.marker <= 9)),
        ({"column": "seen", "at_most": date(2020, 7, 1)}, FRAME.seen < "2020-07-02"),
    ],
)
def test_the_eligible_rows_remain(criterion, eligible):
    lines = cohort_of(FRAME, eligibility=[criterion]).table.frame.index
    assert lines.tolist() == (np.flatnonzero(eligible) + 1).tolist()


def test_a_value_that_an_earlier_criterion_removed_is_still_known():
    criteria = [{"column": "smoking", "exclude": ["current"]}] * 2
    assert len(flow(cohort_of(FRAME, eligibility=criteria))) == 1


@pytest.mark.parametrize(
    ("criterion", "message"),
    [
        ({"column": "agee", "at_least": 18}, r"given as eligibility\)\. Did you mean 'age'"),
        ({"column": "smoking", "exclude": ["curent"]}, "Did you mean 'current'"),
        ({"column": "sex", "at_least": 1}, "holds categories"),
        ({"column": "seen", "at_least": 2020}, "holds dates. Give a date"),
        ({"column": "age", "at_least": 500}, "No patient .* is left after .* 'age'"),
        ({"column": "age", "at_least": 1, "above": 2}, "give at_least or above, not both"),
        ({"column": "age", "at_least": 60, "at_most": 40}, "no value lies between"),
    ],
)
def test_a_criterion_that_cannot_be_meant_is_refused(criterion, message):
    with pytest.raises(InputError, match=message):
        cohort_of(FRAME, eligibility=[criterion])


def test_a_condition_that_nobody_has_excludes_nobody_and_its_blanks_are_questioned():
    frame = FRAME.assign(pregnant=np.where(FRAME.sex == "female", "no", None))
    cohort = cohort_of(frame, eligibility=[{"column": "pregnant", "exclude": ["yes"]}])
    assert flow(cohort) == [("Pregnant missing", (FRAME.sex == "male").sum())]
    assert [found.severity for found in findings(cohort, "eligibility-unknown")] == ["warning"]


def test_a_criterion_may_not_list_patients():
    patients = clinic().assign(patient_id=[f"P{n:04}" for n in range(300)])
    with pytest.raises(InputError, match="'patient_id' lists identifiers"):
        cohort_of(patients, eligibility=[{"column": "patient_id", "exclude": ["P0123"]}])


@pytest.mark.parametrize(("setting", "excluded"), [("above", 200), ("at_most", 100)])
def test_a_value_beyond_a_limit_is_on_its_own_side_of_that_limit(setting, excluded):
    patients = clinic(300).assign(egfr=[*np.linspace(20, 60, 200).round(1), *[">60"] * 100])
    cohort = cohort_of(patients, eligibility=[{"column": "egfr", setting: 60}])
    assert [count for _, count in flow(cohort)] == [excluded]
