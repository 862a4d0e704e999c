import numpy as np
import pandas as pd
import pytest
from support.clinic import GENUINE, clinic, cohort_of, findings, flagged, left_out, patients

from riskglass.core.errors import InputError

FRAME = clinic(200)
ROWS = np.arange(200)
UNUSABLE = {
    "comment": ([f"feels unwell since day {row}" for row in ROWS], "free-text"),
    "seen": (pd.date_range("2021-01-01", periods=200), "date-column"),
    "country": ("Peru", "constant-column"),
    "spare": (np.nan, "empty-column"),
}


@pytest.mark.parametrize("name", UNUSABLE)
def test_what_cannot_be_modelled_is_left_out_or_refused_if_named(name):
    values, code = UNUSABLE[name]
    frame = FRAME.assign(**{name: values})
    cohort = cohort_of(frame)
    assert cohort.schema.names == GENUINE
    assert flagged(cohort, code) == set(left_out(cohort)) == {name}
    with pytest.raises(InputError, match=f"'{name}' in .* cannot be a predictor"):
        cohort_of(frame, predictors=["age", name])


def test_a_rare_levels_name_never_reaches_the_schema_or_a_finding():
    smoking = FRAME.smoking.mask(ROWS < 2, "ask Mrs Okafor")
    cohort = cohort_of(FRAME.assign(smoking=smoking))
    assert "Okafor" not in cohort.schema.model_dump_json() + repr(cohort.table.findings)
    assert np.isnan(cohort.dataset.values[:, 4]).nonzero()[0].tolist() == [0, 1]
    assert [e.lines for e in cohort.table.ledger if e.action == "cells-changed"] == [(1, 2)]


def test_rare_levels_are_counted_in_patients():
    frame = FRAME.assign(id=ROWS // 5, smoking=FRAME.smoking.mask(ROWS < 10, "ask Mrs Okafor"))
    assert "Okafor" not in cohort_of(frame).schema.model_dump_json()


def test_rare_levels_that_name_nobody_stay():
    frame = FRAME.assign(
        stage=np.where(ROWS < 2, "IV", np.where(ROWS % 2, "I", "II")),
        dialysis=np.where(ROWS < 3, "yes", "no"),
        smoking=FRAME.smoking.mask(ROWS < 2, "pipe"),
    )
    declared = {"smoking": {"levels": ["never", "former", "current", "pipe"]}}
    cohort = cohort_of(frame, columns=declared)
    assert not np.isnan(cohort.dataset.values).any()
    assert {"stage", "dialysis"} < set(cohort.schema.names)


def test_numbered_clinics_are_categories():
    cohort = cohort_of(FRAME.assign(clinic=ROWS % 4 + 1))
    assert cohort.schema.predictors[-1].levels == ("1", "2", "3", "4")
    assert flagged(cohort, "site-predictor") == flagged(cohort, "coded-category") == {"clinic"}


def noise(rng):
    rows, columns = rng.choice([60, 300, 1500]), rng.choice([2, 5, 12, 50])
    makers = (
        lambda: rng.normal(size=rows),
        lambda: rng.normal(100, 15, rows).round(),
        lambda: rng.integers(0, 2, rows),
        lambda: rng.poisson(0.7, rows),
        lambda: rng.choice(list("abcd"), rows),
        lambda: np.where(rng.random(rows) < 0.6, np.nan, rng.normal(size=rows).round(1)),
    )
    frame = pd.DataFrame({f"x{n}": makers[rng.integers(6)]() for n in range(columns)})
    return frame.assign(ill=rng.permutation(rows) < max(10, rows * rng.choice([0.05, 0.2, 0.5])))


@pytest.mark.parametrize("seeds", [range(5), pytest.param(range(5, 65), marks=pytest.mark.slow)])
def test_no_guard_fires_on_noise(seeds):
    for seed in seeds:
        frame = noise(np.random.default_rng(seed))
        cohort = cohort_of(frame)
        assert not left_out(cohort), seed
        assert not findings(cohort, "strong-predictor"), seed
        assert patients(cohort) == len(frame), seed


def test_a_number_known_for_a_few_patients_is_not_stored():
    patients = clinic()
    patients.loc[:2, "troponin"] = [0.137, 4.25, 19.6]
    assert left_out(cohort_of(patients)) == {"troponin": "Almost empty"}


def test_a_stray_cell_is_never_a_level_that_the_report_prints():
    patients = clinic().assign(ward=["north", "south"] * 150)
    patients.loc[0, ["sex", "ward"]] = ["F (see notes)", "bed 4, by the window"]
    table = cohort_of(patients, exclude=["ward"], subgroups=["ward"]).table
    assert table.variable("sex").levels == ("female", "male")
    assert table.variable("ward").levels == ("north", "south")


@pytest.mark.parametrize(("name", "visits"), [("Hosp No", 3), ("UHID", 3), ("stay_id", 40)])
def test_a_code_with_one_sex_and_age_each_names_patients(name, visits):
    rng = np.random.default_rng(0)
    people = clinic(60).assign(**{name: rng.choice(np.arange(10**5, 10**6), 60, replace=False)})
    rows = people.loc[people.index.repeat(visits)]
    cohort = cohort_of(rows.assign(marker=rng.normal(10, 2, len(rows)).round(2)))
    assert (patients(cohort), left_out(cohort)) == (60, {name: "Patient identifier"})


def test_a_diagnosis_beside_its_description_is_no_patient():
    code = np.arange(600) % 60
    frame = clinic(600).assign(
        icd10=[f"K{n + 10}" for n in code],
        description=[f"disorder {n}" for n in code],
        chapter=[f"chapter {n // 6}" for n in code],
    )
    assert patients(cohort_of(frame)) == 600


def test_an_id_typed_only_on_each_patients_first_row_is_reported():
    frame = FRAME.assign(patient_id=[f"P{row:03}" if row % 2 == 0 else None for row in ROWS])
    assert flagged(cohort_of(frame, id="patient_id"), "identifier-missing") == {"patient_id"}


def test_none_against_a_different_word_for_each_case_is_a_leak():
    words = [f"kind {row % 45}" for row in ROWS]
    frame = FRAME.assign(complication=np.where(FRAME.ill == "yes", words, "None"))
    assert flagged(cohort_of(frame), "outcome-leak") == {"complication"}
