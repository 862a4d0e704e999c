import pandas as pd
import pytest
from pydantic import ValidationError
from support.files import cells, codes, ledger, refusal, saved

from riskglass.read.tables import read_table
from riskglass.spec.data import ColumnSettings, Reading


def column(*texts, name="x", **settings):
    return read_table(pd.DataFrame({name: texts}), columns={name: ColumnSettings(**settings)})


def test_none_is_a_level_and_n_a_is_missing():
    table = column("None", "n/a", "Insulin", "", "NA", "none ")
    assert table.variables["x"].levels == ("Insulin", "none")
    assert cells(table, "x") == ["none", None, "Insulin", None, None, "none"]
    assert ledger(table)["'n/a' read as missing"] == (2,)


def test_a_minus_beside_a_plus_is_a_level():
    assert cells(column("-", "+", "++"), "x") == ["-", "+", "++"]
    assert cells(column("-", "1"), "x") == [None, 1]


def test_limits_are_numbers_but_bands_are_levels():
    table = column("<5", "7", "12", "> 90")
    assert (cells(table, "x"), codes(table)) == ([5, 7, 12, 90], ["beyond-limit"])
    assert column(">=65", "<65").variables["x"].levels == ("<65", ">=65")
    assert column("<5", "5", ">5").variables["x"].levels == ("<5", "5", ">5")


def test_stray_words_do_not_make_a_category_and_are_not_quoted():
    table = column("5.1", "Mrs Smith", "6.2", "not done", "7.3")
    assert cells(table, "x") == [5.1, None, 6.2, None, 7.3]
    assert codes(table) == ["unreadable-values"]
    assert ledger(table)["Unreadable value read as missing"] == (2,)
    assert "Smith" not in repr((table.findings, table.ledger))


def test_codes_with_letters_are_levels_and_reported():
    table = column(*["1", "2", "3"] * 20, "3a", "3a")
    assert (table.variables["x"].levels, codes(table)) == (("1", "2", "3", "3a"), ["mixed-column"])


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("x", [f"seen in room {n}" for n in range(30)]),
        ("patient_id", [*map(str, range(30)), "17b"]),
        ("x", ["12345678901234567", "12345678901234568"]),
    ],
)
def test_free_text_and_record_numbers_stay_as_written(name, texts):
    table = column(*texts, name=name)
    assert (table.variables[name].kind, cells(table, name)) == ("text", texts)


def test_number_codes_stay_numeric_unless_declared_or_mixed_with_yes_and_no():
    assert column("0", "1").variables["x"].kind == "numeric"
    assert column(10.0, 2.0, 1.0, kind="categorical").variables["x"].levels == ("1", "2", "10")
    assert cells(column("1.0", "1", "2.0", kind="categorical"), "x") == ["1", "1", "2"]
    assert cells(column("1", "no", "0", "Yes"), "x") == ["Yes", "no", "no", "Yes"]
    assert cells(column("no", "Yes", kind="numeric"), "x") == [0, 1]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x;y\n1,234;1\n2,5;2\n", [1.234, 2.5]),
        ("x;y\n1.234;1,5\n950;2\n", [1234, 950]),
        ('x,y\n"1,234",1.5\n950,2\n', [1234, 950]),
        ("x,y\n1.015,1\n1.020,2\n", [1.015, 1.02]),
        ('x,y\n1.015,"1,5"\n1.020,2\n', [1.015, 1.02]),
        ('x,y\n5.4,1\n"6,1",2\n', [5.4, 6.1]),
        ("x,y\n5.397605346934028e-79,1\n3,2\n", [0, 3]),
    ],
)
def test_the_decimal_mark_follows_the_evidence(tmp_path, content, expected):
    assert cells(read_table(saved(tmp_path, content)), "x") == expected


@pytest.mark.parametrize(
    "content", ["x;y\n1.234;1\n950;2\n", 'x,y\n"1,234",1\n', 'x,y\n1.015,2.5\n"1,02",3.5\n']
)
def test_an_ambiguous_number_is_refused(tmp_path, content):
    message = refusal(saved(tmp_path, content))
    assert message.startswith("clinic.csv, column 'x', line 2: '1")
    assert 'reading={"decimal": ","}' in message


@pytest.mark.parametrize(("decimal", "value"), [(".", 1.234), (",", 1234)])
def test_the_decimal_setting_settles_it(tmp_path, decimal, value):
    table = read_table(saved(tmp_path, "x;y\n1.234;1\n"), reading=Reading(decimal=decimal))
    assert cells(table, "x") == [value]


@pytest.mark.parametrize(
    ("name", "unit"),
    [("waist(cm)", "cm"), ("BMI [kg/m²]", "kg/m²"), ("eyesight(left)", ""), ("smoker (y/n)", "")],
)
def test_a_unit_in_the_header(name, unit):
    assert column("1", name=name).variables[name].unit == unit


def test_units_in_cells_must_agree():
    table = column("70 kg", "81KG", "64 kg", "90")
    assert (cells(table, "x"), table.variables["x"].unit) == ([70, 81, 64, 90], "kg")
    mixed = refusal(pd.DataFrame({"x": ["70 kg", "160 lb", "64 kg"]}))
    assert "line 2: '160 lb' is not in the unit of the rest of the column (kg)" in mixed
    assert "'45%' is not in the unit" in refusal(pd.DataFrame({"x": ["0.3", "45%"]}))


def test_every_setting_is_applied():
    declared = {"label": "Waist", "unit": "cm", "role": "waist", "plausible": (40, 200)}
    table = column(
        "80.5", "999.0", "lost", missing_codes=(999, "Lost"), modifiable=True, **declared
    )
    variable = table.variables["x"]
    assert variable.model_dump(include=set(declared)) == declared
    assert (variable.modifiable, variable.missing_codes) == (True, (999, "Lost"))
    assert (cells(table, "x"), codes(table)) == ([80.5, None, None], [])
    assert ledger(table) == {"Missing code 999": (2,), "Missing code Lost": (3,)}


def test_declared_levels_set_the_order_and_outrank_n_a():
    table = column("eu", "NA", "", levels=("NA", "EU", "Asia", ""))
    assert cells(table, "x") == ["EU", "NA", ""]
    assert table.coded("x").tolist() == [1, 0, 3]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"Sexx": ColumnSettings()}, "no such column. Did you mean 'sex'?"),
        ({"sex": ColumnSettings(levels=("male",))}, "line 2: 'female' is not one of the declared"),
        ({"sex": ColumnSettings(kind="numeric")}, "line 1: 'male' is not a number"),
        ({"sex": ColumnSettings(kind="date")}, "line 1: 'male' is not a date"),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused(columns, message):
    assert message in refusal(pd.DataFrame({"sex": ["male", "female"]}), columns=columns)


@pytest.mark.parametrize(
    ("section", "settings", "message"),
    [
        (Reading, {"encoding": "klingon"}, "not an encoding"),
        (Reading, {"separator": ";;"}, "one character"),
        (ColumnSettings, {"kind": "numeric", "levels": ["a"]}, "has no levels"),
        (ColumnSettings, {"levels": ["a", "a"]}, "each level once"),
        (ColumnSettings, {"plausible": [9, 1]}, "lowest, highest"),
    ],
)
def test_settings_that_make_no_sense(section, settings, message):
    with pytest.raises(ValidationError, match=message):
        section(**settings)


def test_missing_is_a_level_beside_not_missing():
    table = column("Missing", "Not Missing", "Not Missing", "n/a")
    assert table.variable("x").levels == ("Missing", "Not Missing")
    assert table.frame.x.isna().tolist() == [False, False, False, True]


@pytest.mark.parametrize(
    "cells_", [("3", "12", "7", "15", "9 months"), ("61", "84.5", "70", "93", "154 lb")]
)
def test_a_unit_in_a_few_cells_does_not_become_the_columns(cells_):
    assert "most of the column has none" in refusal(pd.DataFrame({"x": cells_}))
