"""Cells that hold several values become several columns, in a fit and for new patients."""

import numpy as np
import pandas as pd
import pytest
from support.files import cells, codes, refusal

from riskglass.cohort.build import admit, prepare_cohort
from riskglass.read.tables import read_table
from riskglass.spec.data import ColumnSettings, Reading
from riskglass.spec.plan import Plan

CONDITIONS = ["Asthma", "Cancer (lung, skin)", "Diabetes", "Heart failure", "Stroke"]


def ticks(seed=0, rows=120):
    """Who ticked which of five answers. Everyone ticked one or two."""
    random = np.random.default_rng(seed)
    ticked = np.zeros((rows, 5), dtype=bool)
    for row in ticked:
        row[random.choice(5, random.integers(1, 3), replace=False)] = True
    return ticked


def listed(ticked, answers="12345", separator=","):
    return [separator.join(np.array([*answers])[row]) for row in ticked]


def table_of(values, **options):
    return read_table(pd.DataFrame({"x": values}), **options)


@pytest.mark.parametrize(
    ("answers", "separator"),
    [
        *(("12345", each) for each in (",", ", ", ";", "|", " ")),
        *((CONDITIONS, each) for each in (",", "; ", "|", "\u3001")),
        (["Ache, dull", "Ache, sharp", "Cough", "Fever", "Rash"], ";"),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_each_answer_becomes_a_yes_no_column(answers, separator, seed):
    table = table_of([*listed(ticks(seed), answers, separator), "n/a"])
    assert list(table.variables) == [f"x_{answer}" for answer in answers]
    coded = np.column_stack([table.coded(name) for name in table.variables])
    np.testing.assert_array_equal(coded, [*ticks(seed), [np.nan] * 5])
    assert codes(table) == ["column-split"]


def test_lists_of_codes_are_no_evidence_of_a_decimal_comma():
    table = read_table(pd.DataFrame({"x": listed(ticks()), "gravity": "1.015"}))
    assert set(table.frame["gravity"]) == {1.015}


def test_a_rare_answer_names_no_column():
    table = table_of([*listed(ticks(), CONDITIONS), "Asthma,Jo Bloggs", "Jo Bloggs"])
    assert "bloggs" not in repr((table.variables, table.findings)).lower()
    assert cells(table, "x_Stroke")[-2:] == ["no", None]


@pytest.mark.parametrize("seed", range(20))
def test_decimal_commas_are_never_lists(seed):
    random = np.random.default_rng(seed)
    values = random.normal(random.uniform(0.8, 6), random.uniform(0.1, 2), 60).clip(0.1)
    values = values.round(1) if seed % 4 else (2 * values).round() / 2
    assert cells(table_of([f"{value:g}".replace(".", ",") for value in values]), "x") == [*values]


@pytest.mark.parametrize(
    "values",
    [
        ["Left, upper", "Left, lower", "Right, upper", "Right, lower"],
        ["No", "Yes, daily", "Yes, weekly", "Yes, monthly"],
        ["A|A", "A|G", "G|A", "G|G"],
        ["20/20", "20/40", "20/200", "6/12"],
        ["60-69", "70-79", "80-89"],
        ["12/25", "01/24", "11/23"],
    ],
)
def test_categories_with_a_separator_stay_whole(values):
    assert cells(table_of(values * 10), "x") == values * 10


def test_where_both_are_possible_the_user_is_asked():
    values = ["1", "2", "3", "1,2", "1,3", "2,3"] * 5
    assert '{"tick_all": True}' in refusal(pd.DataFrame({"x": values}))
    ticked = table_of(values, columns={"x": ColumnSettings(tick_all=True)})
    assert cells(ticked, "x_2")[:4] == ["no", "yes", "no", "yes"]
    assert cells(table_of(values, columns={"x": ColumnSettings(tick_all=False)}), "x")[3] == 1.2
    assert cells(table_of(values, reading=Reading(decimal=",")), "x")[3] == 1.2
    assert "x_3" in read_table(pd.DataFrame({"x": values, "bmi": "27.5"})).variables


def test_two_answers_are_too_few_to_tell_from_a_decimal():
    frame = pd.DataFrame({"x": ["1", "2", "1,2"] * 9, "bmi": "27.5"})
    assert "is '1,2' a number with a decimal comma" in refusal(frame)


def test_a_pressure_becomes_two_numbers():
    written = ["120/80", "135 / 85 mmHg", "98\\60", "150/95 (H)"] * 3 + ["", "not done", "130"]
    table = read_table(pd.DataFrame({"RR (mmHg)": written}))
    assert cells(table, "RR_systolic") == [120, 135, 98, 150] * 3 + [None] * 3
    assert cells(table, "RR_diastolic") == [80, 85, 60, 95] * 3 + [None] * 3
    assert table.variables["RR_diastolic"].unit == "mmHg"
    assert codes(table) == ["column-split", "unreadable-values", "unreadable-values"]


@pytest.mark.parametrize(
    "options",
    [
        {"whole": ["x"]},
        {"unused": "x".__eq__},
        {"columns": {"x": ColumnSettings(kind="categorical")}},
    ],
)
def test_a_column_can_be_kept_whole(options):
    assert list(table_of(["120/80", "130/85"], **options).variables) == ["x"]


def test_settings_may_name_the_column_that_was_split():
    frame = pd.DataFrame({"x": listed(ticks()), "age": np.arange(120) % 47 + 30})
    frame["died"] = np.random.default_rng(1).integers(2, size=120)
    cohort = prepare_cohort(frame, Plan(outcome="died", predictors=("x",)))
    assert cohort.dataset.schema.names == ("x_1", "x_2", "x_3", "x_4", "x_5")
    assert prepare_cohort(frame, Plan(outcome="died", exclude=("x",))).dataset.schema.names == (
        "age",
    )
    assert "x" in admit(frame, Plan(outcome="x")).table.variables


@pytest.mark.parametrize("form", ["{}x{}", "{} over {}", "{}.0/{}.0", "{}/{} (93) mmHg"])
def test_other_ways_to_write_a_pressure(form):
    frame = table_of([form.format(120, 80), form.format(95, 60)]).frame
    assert frame.to_dict("list") == {"x_systolic": [120, 95], "x_diastolic": [80, 60]}
