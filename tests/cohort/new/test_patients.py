import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.files import codes, saved

from riskglass.cohort.new.columns import code_outcome
from riskglass.cohort.new.patients import match_patients
from riskglass.core.errors import InputError
from riskglass.core.schema import Outcome, Schema, Variable
from riskglass.read.tables import read_table

NAN = np.nan
DIED = Outcome(name="died", levels=("no", "yes"), missing_codes=(9, "lost"))
WAIST = Variable(
    name="waist",
    kind="numeric",
    unit="cm",
    missing_codes=(999,),
    plausible=(30, 250),
    observed=(60, 140),
)
SEX = Variable(
    name="sex",
    kind="categorical",
    levels=("male", "female"),
    spellings={"1": "male", "2": "female"},
)
SMOKER = Variable(name="smoker", kind="numeric", observed=(0, 1))
SCHEMA = Schema(predictors=(WAIST, SEX, SMOKER), outcome=DIED)
USUAL = {"waist": "90", "sex": "male", "smoker": "0"}
CELLS = [
    ("waist", " 90,5 ", 90.5, ""),
    ("waist", "90.125", 90.125, ""),
    ("waist", "90,125", 90.125, ""),
    ("waist", "95 cm", 95, ""),
    ("waist", ">130", 130, ""),
    ("waist", "36 in", NAN, "waist: '36 in' is not in cm, imputed"),
    ("waist", "wide", NAN, "waist: 'wide' is not a number, imputed"),
    ("waist", "999.0", NAN, "waist: missing, imputed"),
    ("waist", "", NAN, "waist: missing, imputed"),
    ("waist", "9", NAN, "waist: '9' is impossible (expected 30 to 250), imputed"),
    ("waist", "200", 200, "waist: '200' is far outside the training range"),
    ("waist", "59", 59, "waist: '59' is outside the training range (expected 60 to 140)"),
    ("sex", "F", 1, ""),
    ("sex", "MALE ", 0, ""),
    ("sex", "2.0", 1, ""),
    ("sex", "other", NAN, "sex: 'other' is a level unseen in training, imputed"),
    ("smoker", "True", 1, ""),
]


@pytest.mark.parametrize(("name", "text", "value", "flag"), CELLS)
def test_a_cell_is_read_by_the_schema(name, text, value, flag):
    patients = match_patients(pd.DataFrame([{**USUAL, name: text}]), SCHEMA)
    np.testing.assert_equal(patients.values[0, SCHEMA.names.index(name)], value)
    assert patients.flags[0].startswith(flag)
    assert bool(patients.flags[0]) == bool(flag) == bool(patients.findings)
    assert not text or all(f"'{text}'" not in found.message for found in patients.findings)


@settings(max_examples=25)
@given(st.lists(st.sampled_from(CELLS), min_size=2, max_size=6))
def test_a_row_reads_the_same_in_any_batch(chosen):
    frame = pd.DataFrame([{**USUAL, name: text} for name, text, _, _ in chosen])
    batch = match_patients(frame, SCHEMA)
    for row, (name, _, value, flag) in enumerate(chosen):
        np.testing.assert_equal(batch.values[row, SCHEMA.names.index(name)], value)
        assert bool(batch.flags[row]) == bool(flag)


def test_columns_are_matched_by_name():
    frame = pd.DataFrame({"cigs": [1], "extra": ["1,234"], "SEX": ["f"], "Waist (cm)": [80]})
    patients = match_patients(frame, SCHEMA, map={"smoker": "cigs"})
    assert patients.values.tolist() == [[80, 1, 1]]
    assert codes(patients) == ["column-matched"] * 2 + ["column-mapped"]
    assert list(patients.table.variables) == list(frame)


def test_all_missing_columns_are_named_and_another_unit_is_not_matched():
    frame = pd.DataFrame({"waist (in)": [36], "sex": ["f"]})
    with pytest.raises(InputError, match="lacks 2 columns that the model needs: 'waist', 'smoker'"):
        match_patients(frame, SCHEMA)
    with pytest.raises(InputError, match="does not use 'wiast'"):
        match_patients(frame, SCHEMA, map={"wiast": "waist (in)"})


def test_labels_outrank_codes_that_another_file_numbers_otherwise(tmp_path):
    frame = pd.DataFrame({"waist": [80, 90, 777], "sex": [1, 2, 1], "smoker": 0, "died": [1, 2, 1]})
    labels = {"sex": {1: "Female", 2: "Lelaki"}, "died": {1: "No", 2: "Yes"}}
    path = tmp_path / "new.sav"
    pyreadstat.write_sav(frame, path, variable_value_labels=labels, missing_ranges={"waist": [777]})
    patients = match_patients(path, SCHEMA)
    np.testing.assert_equal(patients.values[:, :2], [[80, 1], [90, NAN], [NAN, 1]])
    assert code_outcome(patients.table, DIED).tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    "values", [["YES", "n", None, "Lost"], [1.0, 0.0, NAN, 9], [True, False, None, None]]
)
def test_an_outcome_in_another_cohort(values):
    table = read_table(pd.DataFrame({"dead": values}))
    np.testing.assert_equal(code_outcome(table, DIED, column="dead"), [1, 0, NAN, NAN])


@pytest.mark.parametrize("values", [["yes", "no", "maybe"], [1, 0, 2], ["1", "0", "maybe"]])
def test_an_unknown_outcome_level_is_refused(values):
    with pytest.raises(InputError, match=r"column 'died', line 3: .* is not a level"):
        code_outcome(read_table(pd.DataFrame({"died": values})), DIED)


def test_a_messy_copy_of_a_real_table_is_the_same_table(shared, tmp_path):
    path = shared / "data/bench/teen_insulin_train.csv"
    frame, random = pd.read_csv(path), np.random.default_rng(0)
    for name in frame.select_dtypes(exclude="number"):
        styles = random.choice([str.upper, str.title, "{} ".format], len(frame))
        frame[name] = [
            style(cell) if isinstance(cell, str) else cell
            for style, cell in zip(styles, frame[name], strict=True)
        ]
    text = "Étude des adolescents – données\n\n" + frame.to_csv(
        sep=";", decimal=",", index=False, na_rep="n/a"
    )
    copy = saved(tmp_path, text, encoding="cp1252")
    clean, messy = read_table(path), read_table(copy)
    expected = np.column_stack([clean.coded(name) for name in clean.variables])
    np.testing.assert_equal(np.column_stack([messy.coded(n) for n in clean.variables]), expected)
    for trained, scored in ((clean, copy), (messy, path)):
        *predictors, last = trained.variables.values()
        schema = Schema(predictors=predictors, outcome=Outcome(name=last.name, levels=last.levels))
        patients = match_patients(scored, schema)
        np.testing.assert_equal(patients.values, expected[:, :-1])
        np.testing.assert_equal(code_outcome(patients.table, schema.outcome), expected[:, -1])
