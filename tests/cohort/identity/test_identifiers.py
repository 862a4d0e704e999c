import numpy as np
import pandas as pd
import pytest
from support.clinic import GENUINE, clinic, cohort_of, findings, flagged, left_out, patients

FRAME = clinic(240)
ROWS = np.arange(240)
RNG = np.random.default_rng(2)
SHUFFLED = RNG.permutation(240)

IDENTIFIERS = {
    "ID": SHUFFLED * 37 + 5,
    "MRN": SHUFFLED * 7919 + 100_000,
    "Patient No.": [f"P-{row:03d}" for row in SHUFFLED],
    "Unnamed: 0": ROWS % 130,
    "v1": ROWS + 1,
    "v2": SHUFFLED + 5000,
    "v3": np.sort(RNG.choice(100_000, 240, replace=False)),
    "v4": RNG.integers(4 * 10**9, 5 * 10**9, 240),
    "hospital_id": SHUFFLED % 40,
}
MEASUREMENTS = {
    "birthweight": RNG.normal(3400, 500, 240).round(),
    "cost": RNG.lognormal(10, 1, 240).round(),
    "no_of_visits": RNG.integers(0, 60, 240),
    "tooth_number": RNG.integers(1, 33, 240),
    "lipid": RNG.integers(100, 300, 240),
    "uric acid": RNG.integers(200, 500, 240),
    "PT": RNG.integers(9, 45, 240),
    "resp": RNG.integers(8, 45, 240),
    "pid": RNG.choice(["yes", "no"], 240),
    "index": RNG.normal(size=240),
    "body mass index": RNG.integers(17, 45, 240),
}


@pytest.fixture(scope="module")
def cohort():
    return cohort_of(FRAME.assign(**IDENTIFIERS, **MEASUREMENTS))


@pytest.mark.parametrize("name", IDENTIFIERS)
def test_an_identifier_is_left_out(cohort, name):
    assert name in flagged(cohort, "identifier")
    assert name in left_out(cohort)


def test_measurements_are_not_identifiers_whatever_their_names(cohort):
    assert cohort.schema.names == (*GENUINE, *MEASUREMENTS)
    assert patients(cohort) == 240


def test_an_exported_index_is_left_out(tmp_path):
    FRAME.sample(200, random_state=0).to_csv(tmp_path / "export.csv")
    assert cohort_of(tmp_path / "export.csv").schema.names == GENUINE


@pytest.mark.parametrize("name", ["id", "patient_id", "SubjectID", "study_id", "subject", "MRN"])
def test_a_repeating_patient_identifier_groups_rows(name):
    cohort = cohort_of(FRAME.assign(**{name: SHUFFLED // 3}))
    assert cohort.identifier == name
    assert (pd.factorize(cohort.dataset.patient)[0] == pd.factorize(SHUFFLED // 3)[0]).all()
    assert "240 rows belong to 80 patients" in findings(cohort, "repeated-patients")[0].message


@pytest.mark.parametrize(
    ("name", "groups"),
    [("site_id", 4), ("clinic_id", 80), ("id", 3), ("diagnosis_id", 60), ("study_id", 5)],
)
def test_a_site_or_category_code_is_never_the_patient(name, groups):
    cohort = cohort_of(FRAME.assign(**{name: SHUFFLED % groups}))
    assert cohort.identifier is None
    assert patients(cohort) == 240


def test_a_code_with_an_unknown_name_is_a_patient_when_age_and_sex_follow_it():
    visits = FRAME.iloc[ROWS // 3].assign(
        kod=[f"K{row // 3:03d}" for row in ROWS], bmi=FRAME.bmi.values, marker=FRAME.marker.values
    )
    cohort = cohort_of(visits)
    assert (cohort.identifier, patients(cohort)) == ("kod", 80)


def test_a_given_identifier_needs_no_recognising_and_blanks_are_not_one_patient():
    cohort = cohort_of(FRAME.assign(who=np.where(ROWS < 20, np.nan, ROWS // 2)), id="who")
    assert patients(cohort) == 20 + 110
    assert "empty in 20 rows" in findings(cohort, "identifier-missing")[0].message


def test_naming_an_identifier_keeps_it_and_it_still_groups_rows():
    cohort = cohort_of(FRAME.assign(id=ROWS // 2), predictors=["id", "age"])
    assert cohort.schema.names == ("id", "age")
    assert "was kept" in findings(cohort, "identifier")[0].message
    assert patients(cohort) == 120


def test_an_excluded_identifier_still_groups_rows():
    assert patients(cohort_of(FRAME.assign(id=ROWS // 2), exclude=["id"])) == 120
