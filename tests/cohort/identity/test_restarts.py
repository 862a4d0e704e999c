import numpy as np
import pandas as pd
import pytest
from support.clinic import clinic, cohort_of, findings, patients

ROWS = np.arange(600)
FRAME = clinic(600)
RNG = np.random.default_rng(4)
# Three studies that each number 200 patients from 0.
POOLED = FRAME.assign(patient_id=ROWS % 200)
STUDY = np.array(["a", "b", "c"])[ROWS // 200]
# 200 patients, each seen three times.
VISITS = POOLED.assign(sex=FRAME.sex.values[ROWS % 200], age=FRAME.age.values[ROWS % 200])


def said(cohort):
    return [f.code for f in cohort.table.findings if f.code.startswith("identifier-")]


def mistyped(frame, rows):
    first, second = frame.sex.unique()
    wrong = frame.index.isin(RNG.choice(len(frame), rows, replace=False))
    return frame.assign(sex=frame.sex.mask(wrong, frame.sex.map({first: second, second: first})))


@pytest.mark.parametrize("name", ["studyID", "Clinic", "herkunft"])
@pytest.mark.parametrize("exclude", [[], ["patient_id"]])
def test_numbers_that_restart_name_a_patient_together_with_their_study(name, exclude):
    cohort = cohort_of(POOLED.assign(**{name: STUDY}), exclude=exclude)
    assert (patients(cohort), said(cohort)) == (600, ["identifier-restarts"])
    assert f"starts again in each '{name}'" in findings(cohort, "identifier-restarts")[0].message


def test_visits_stay_together_within_a_study():
    frame = pd.concat([POOLED.assign(study=STUDY, visit=n, bmi=FRAME.bmi + n) for n in (1, 2)])
    cohort = cohort_of(frame.reset_index(drop=True))
    assert patients(cohort) == 600
    assert (cohort.dataset.patient[:600] == cohort.dataset.patient[600:]).all()


def test_a_few_typing_errors_and_unknown_sexes_are_no_conflict():
    frame = mistyped(VISITS, 6)
    cohort = cohort_of(frame.assign(sex=frame.sex.mask(ROWS % 7 == 0, "other"), visit=STUDY))
    assert (patients(cohort), said(cohort)) == (200, [])


@pytest.mark.parametrize(
    "frame",
    [
        POOLED,
        mistyped(VISITS, 50).assign(visit=STUDY),
        mistyped(VISITS, 50).drop(columns="age").assign(hospital=STUDY),
        VISITS.assign(sex=FRAME.sex, birth=STUDY),
        VISITS.assign(sex=FRAME.sex, hospital=STUDY),
        POOLED.drop(columns="age").assign(visit=STUDY),
    ],
    ids=["no study", "errors", "moved", "the baby's sex", "born elsewhere", "no proof"],
)
def test_rows_that_may_be_one_patients_are_never_parted(frame):
    cohort = cohort_of(frame)
    assert (patients(cohort), said(cohort)) == (200, ["identifier-conflict"])
    assert "number of patients is uncertain" in findings(cohort, "identifier-conflict")[0].message


def test_a_given_identifier_is_honoured_and_its_conflict_told():
    cohort = cohort_of(POOLED.assign(study=STUDY), id="patient_id")
    assert (patients(cohort), said(cohort)) == (200, ["identifier-conflict"])
    assert "starts again in each 'study'" in findings(cohort, "identifier-conflict")[0].remedy
