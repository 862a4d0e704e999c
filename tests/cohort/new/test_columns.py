"""New patients come in the raw shape of the training table, however few or many they are."""

from datetime import date

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from openpyxl import load_workbook
from support.files import workbook

import riskglass
from riskglass.cohort.new.patients import NewPatients, match_patients
from riskglass.core.schema import Outcome, Schema, Variable
from riskglass.read import batches
from riskglass.read.batches import ReadMode
from riskglass.read.sources import open_table
from riskglass.read.tables import read_table
from riskglass.spec.data import Reading

DIED = Outcome(name="died", levels=("no", "yes"))


def cohort(rows=200):
    """A raw table, and the values that it stands for."""
    random = np.random.default_rng(0)
    high, low = random.integers(110, 180, rows), random.integers(60, 100, rows)
    potassium = random.normal(4.3, 0.7, rows).round(1)
    ticked = np.zeros((rows, 4))
    for row in ticked:
        row[random.choice(4, random.integers(1, 3), replace=False)] = 1
    flags = np.select([potassium > 5, potassium < 3.5], [" H", " L"], "")
    raw = {
        "bp": [f"{systolic}/{diastolic}" for systolic, diastolic in zip(high, low, strict=True)],
        "history": [",".join(map(str, 1 + np.flatnonzero(row))) for row in ticked],
        "K (mmol/L)": np.char.add(potassium.astype(str), flags),
    }
    return pd.DataFrame(raw), np.column_stack([high, low, ticked, potassium])


RAW, VALUES = cohort()


@pytest.fixture(scope="module")
def schema():
    return Schema(predictors=tuple(read_table(RAW).variables.values()), outcome=DIED)


def test_a_streamed_file_gives_the_training_values(tmp_path, monkeypatch, schema):
    RAW.rename(columns=str.upper).to_csv(tmp_path / "new.csv", index=False)
    monkeypatch.setattr(batches, "BATCH_ROWS", 37)
    table = open_table(tmp_path / "new.csv", Reading(), ReadMode(streamed=True))
    np.testing.assert_array_equal(NewPatients(table, schema, Reading()).values(), VALUES)


def test_one_patient_needs_no_others(schema):
    for row in {*range(5), VALUES[:, -1].argmin(), VALUES[:, -1].argmax()}:
        patient = match_patients(RAW.iloc[[row]], schema)
        assert (patient.values.tolist(), patient.flags) == (VALUES[[row]].tolist(), ("",))


def test_the_parts_or_another_heading_will_do(schema):
    np.testing.assert_array_equal(match_patients(read_table(RAW).frame, schema).values, VALUES)
    renamed = match_patients(RAW.rename(columns={"bp": "RR"}), schema, map={"bp": "RR"})
    np.testing.assert_array_equal(renamed.values, VALUES)


def test_an_unknown_answer_is_not_taken_for_no(schema):
    patient = match_patients(RAW[:1].assign(history="1,7", bp="130"), schema)
    np.testing.assert_array_equal(patient.values[0, :6], [np.nan, np.nan, 1, *[np.nan] * 3])
    assert "history_2: '1,7" in patient.flags[0]
    assert "bp_systolic: '130" in patient.flags[0]


def coded(path, **known):
    schema = Schema(predictors=(Variable(name="x", **known),), outcome=DIED)
    return match_patients(path, schema).values[:, 0].tolist()


def test_a_percentage_in_a_sheet_is_on_the_scale_that_the_model_learned(tmp_path):
    path = workbook(tmp_path, ward=[["id", "x"], [1, 0.125]])
    book = load_workbook(path)
    book.active["B2"].number_format = "0%"
    book.save(path)
    assert coded(path, kind="numeric", unit="%", observed=(2, 40)) == [12.5]
    assert coded(path, kind="numeric", observed=(2, 40)) == [12.5]
    assert coded(path, kind="numeric", observed=(0.02, 0.4), decimals=2) == [0.125]


def test_a_model_that_took_dates_as_numbers_or_times_as_levels_still_can(tmp_path):
    frame, day = pd.DataFrame({"x": [7200.0]}), (date(1979, 9, 18) - date(1960, 1, 1)).days
    pyreadstat.write_dta(frame, tmp_path / "a.dta", variable_format={"x": "%tdnn/dd/CCYY"})
    pyreadstat.write_sav(frame, tmp_path / "a.sav", variable_format={"x": "TIME8"})
    assert coded(tmp_path / "a.dta", kind="numeric") == [day]
    assert coded(tmp_path / "a.sav", kind="categorical", levels=("01:00:00", "02:00:00")) == [1]


@pytest.mark.slow
def test_a_fitted_model_predicts_explains_and_validates_the_raw_table(tmp_path):
    risk = 1 / (1 + np.exp(-(VALUES[:, 0] - 145) / 20 - VALUES[:, 2]))
    raw = RAW.assign(died=(np.random.default_rng(1).random(len(RAW)) < risk).astype(int))
    riskglass.fit(
        raw, outcome="died", out=tmp_path / "run", learners=["ridge"], effort="quick", jobs=1
    )
    model = riskglass.load(tmp_path / "run")
    expected = np.ravel(model.risk_model.risk(VALUES))
    np.testing.assert_allclose(model.risk(raw), expected)
    np.testing.assert_allclose(model.risk(raw[:1]), expected[:1])
    assert "history_1" in model.explain(raw[:2]).values
    model.validate(
        raw.assign(died=raw["died"].to_numpy()[::-1], bp=raw["bp"].to_numpy()[::-1])[:150],
        out=tmp_path / "checked",
    )
    assert "bp_systolic" in (tmp_path / "checked" / "results.json").read_text(encoding="utf-8")
