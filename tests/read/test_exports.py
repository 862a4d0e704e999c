"""Cells and layouts as laboratories, survey tools and statistical packages write them."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from openpyxl import load_workbook
from support.files import cells, codes, ledger, refusal, saved, workbook

from riskglass.read.levels import LevelMatcher
from riskglass.read.tables import read_table

PATIENTS = [[f"P{n}", 40 + n, "mf"[n % 2], 120 + n, 20 + n / 2] for n in range(2, 30)]
NAMES = ["id", "age", "sex", "sbp", "bmi"]


def column(values, name="x"):
    return read_table(pd.DataFrame({name: values}))


def text_of(*rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    "form",
    [
        *("{} ({})", "{}({})", "{} [{}]", "{} {}", "{}{}", "{1} {0}", "({1}) {0}", "{} {}*"),
        *(
            "{0} {1}{1}",
            "{0}*",
            "{0} ↑",
            "{0} High",
            "{0} (critical low)",
            "{0} --",
            "{0} (erhöht)",
        ),
    ],
)
@pytest.mark.parametrize("name", ["K", "K (mmol/L)"])
def test_a_flagged_result_is_its_number(form, name):
    table = column(["4.1", "4.4", form.format(5.6, "H"), "3.9", form.format(3.1, "L")], name)
    assert cells(table, name) == [4.1, 4.4, 5.6, 3.9, 3.1]
    assert list(ledger(table).values()) == [(3, 5)]
    assert table.variables[name].unit == name[3:-1]


def test_flags_beside_limits_units_and_decimal_commas():
    table = column(["4,1 mmol/L", "5,6 mmol/L H", "<2,5 mmol/L (L)", "3,1 L"])
    assert (cells(table, "x"), table.variables["x"].unit) == ([4.1, 5.6, 2.5, 3.1], "mmol/L")


def test_litres_and_worded_answers_are_not_flags():
    assert column(["2.5 L", "3.1 L"]).variables["x"].unit == "L"
    assert "has a unit" in refusal(pd.DataFrame({"x": ["2500", "3100", "2900", "2.5 L"]}))
    assert column(["0 (low)", "1 (high)"] * 9).variables["x"].levels == ("0 (low)", "1 (high)")


@pytest.mark.parametrize("code", ["NASK", "NI", "ASKU", "MSK", "NAV", "Not asked (NASK)"])
def test_redcap_codes_are_gaps_however_many(code):
    values = [n / 10 for n in range(20)]
    assert cells(column([*map(str, values), *[code] * 80]), "x") == [*values, *[None] * 80]


def test_a_short_code_among_words_is_a_level():
    assert column(["MSK", "cardiac", "NASK"] * 5).variables["x"].levels == ("cardiac", "MSK")


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("x", ["0042", "0389", "042", "41401", "486"]),
        ("x", ["038.9", "042", "250.0", "250.00", "428.0", "486"]),
        ("x", ["01", "010", "0100", "1"]),
        ("x", ["02139", "10027", "60637", "94305"]),
        ("x", [*(str(4019 + 7 * n**2) for n in range(20)), "V4581"]),
        ("icd9", ["4280", "431", "486", "5849"]),
    ],
)
def test_codes_are_categories_as_written(name, written):
    table = column(written * 6, name)
    assert table.variables[name].levels == tuple(written)
    assert cells(table, name) == written * 6


def test_codes_that_differ_in_zeros_are_not_matched():
    assert [*map(LevelMatcher(("042", "486")).position, ("042", "42", "0042"))] == [0, 0, None]


@pytest.mark.parametrize(
    "written",
    [
        [*(f"{n:03}" for n in range(70, 130)), "85"],
        [f"{n:03}" for n in range(80, 190, 10)],
        [f"{n / 10:05.1f}" for n in range(700, 1300, 7)],
        [f"{n:02}" for n in range(1, 13)],
        ["05", "5", "12", "130"],
    ],
)
def test_a_quantity_padded_with_zeros_stays_one(written):
    assert cells(column(written * 6), "x") == [*map(float, written)] * 6


@pytest.mark.parametrize(
    "first", [["X", *["DNA"] * 4], ["P1", "absent", "", "declined", "moved"], ["?", *["exclu"] * 4]]
)
def test_a_first_patient_without_numbers_is_a_patient(tmp_path, first):
    table = read_table(saved(tmp_path, text_of(NAMES, first, *PATIENTS)))
    assert (len(table.frame), table.variables["age"].label) == (len(PATIENTS) + 1, "")


@pytest.mark.parametrize("with_import_ids", [True, False])
def test_qualtrics_columns_are_labelled_by_their_questions(tmp_path, with_import_ids):
    questions = ["Start Date", "How old are you?", "Did you fall?"]
    own = [f'"{{""ImportId"":""QID{n}"",""timeZone"":""UTC""}}"' for n in range(3)]
    rows = [[f"2023-03-0{n} 10:00:00", 50 + n, "Yes" if n % 2 else "No"] for n in range(1, 9)]
    top = [["StartDate", "Q1", "Q2"], questions, *([own] if with_import_ids else [])]
    table = read_table(saved(tmp_path, text_of(*top, *rows)))
    assert [variable.label for variable in table.variables.values()] == questions
    assert cells(table, "Q1") == [*range(51, 59)]


def test_redcap_labels_that_repeat_are_numbered(tmp_path):
    names = ["Record ID", "Weight", "Complete?", "Weight", "Complete?"]
    table = read_table(saved(tmp_path, text_of(names, [1, 70, "Complete", 72, "Incomplete"])))
    assert list(table.variables)[1:3] == ["Weight (1)", "Complete? (1)"]
    assert (cells(table, "Weight (2)"), codes(table)) == ([72], ["repeated-heading"])


@pytest.mark.parametrize(
    "notes",
    [
        [[], [None, "Collected in spring"], [None, "Checked twice"]],
        [[None, None, None, "Measured when seated"]],
        [
            [],
            [None, "Notes:"],
            [None, "*", "estimated by the nurse"],
            [],
            [None, None, "Jo Bloggs"],
        ],
    ],
)
def test_notes_under_the_table_may_begin_in_any_column(tmp_path, notes):
    table = read_table(workbook(tmp_path, ward=[NAMES, *PATIENTS, *notes]))
    assert (len(table.frame), codes(table)) == (len(PATIENTS), ["lines-skipped"])


@pytest.mark.parametrize("last", [["P30"], ["P30", None, "f"], [None, 55], [None, None, "f"]])
def test_a_sparse_patient_after_an_empty_row_is_no_note(tmp_path, last):
    table = read_table(workbook(tmp_path, ward=[NAMES, *PATIENTS, [], last]))
    assert len(table.frame) == len(PATIENTS) + 1


@pytest.mark.parametrize(
    ("shown", "expected"),
    [("0%", [7, 12.345]), ("0.0 %;[Red]-0.0 %", [7, 12.345]), ('0.0"%"', [0.07, 0.12345])],
)
def test_a_percentage_is_read_as_excel_shows_it(tmp_path, shown, expected):
    path = workbook(tmp_path, notes=[["x"]], ward=[[], ["id", "risk"], [1, 0.07], [2, 0.12345]])
    book = load_workbook(path)
    for cell in book["ward"]["B"]:
        cell.number_format = shown
    book.save(path)
    assert cells(read_table(path), "risk") == expected


def test_hidden_rows_are_used_and_counted(tmp_path):
    path = workbook(tmp_path, ward=[NAMES, *PATIENTS])
    book = load_workbook(path)
    for line in (3, 4, 9, 500):
        book.active.row_dimensions[line].hidden = True
    book.save(path)
    table = read_table(path)
    assert (len(table.frame), codes(table)) == (len(PATIENTS), ["hidden-rows"])
    assert "hides 3 rows" in table.findings[0].message


def formatted(folder, suffix, shown, values):
    write = {
        "sav": pyreadstat.write_sav,
        "dta": pyreadstat.write_dta,
        "xpt": pyreadstat.write_xport,
    }
    frame = pd.DataFrame({"x": np.array(values, dtype=float), "n": 1})
    write[suffix](frame, folder / f"a.{suffix}", variable_format={"x": shown})
    return folder / f"a.{suffix}"


JULY = datetime(2020, 7, 1)
DAYS = (JULY - datetime(1960, 1, 1)).days
SPSS_SECONDS = (JULY - datetime(1582, 10, 14)).total_seconds()


@pytest.mark.parametrize(
    ("suffix", "formats", "stored"),
    [
        ("dta", "%td %tdnn/dd/CCYY %dM_d,_CY %-tdDD.NN.YY", DAYS),
        ("dta", "%tc %tcCCYY-NN-DD_HH:MM %tcHH:MM", DAYS * 86_400_000),
        ("dta", "%tm %tmMon_CCYY", 60 * 12 + 6),
        ("dta", "%tq", 60 * 4 + 2),
        ("dta", "%th", 60 * 2 + 1),
        ("dta", "%tw", 60 * 52 + 26),
        ("sav", "MOYR8 QYR8 WKYR10 EDATE10 DATETIME20", SPSS_SECONDS),
        ("xpt", "WORDDATE18. MONYY7. YYMMDDN8. DDMMYYP10. E8601DA10. YYQ6.", DAYS),
        ("xpt", "DATETIME22.3 DTDATE9. E8601DN10. TOD8.", DAYS * 86_400),
    ],
)
def test_dates_are_known_by_the_family_of_their_format(tmp_path, suffix, formats, stored):
    for shown in formats.split():
        table = read_table(formatted(tmp_path, suffix, shown, [stored, np.nan]))
        assert cells(table, "x") == [JULY, None], shown


@pytest.mark.parametrize(
    ("suffix", "shown"), [("dta", "%ty"), ("dta", "%9.0g"), ("sav", "F8.2"), ("xpt", "DAYSFMT8.")]
)
def test_other_formats_are_numbers(tmp_path, suffix, shown):
    assert cells(read_table(formatted(tmp_path, suffix, shown, [2020])), "x") == [2020]


HOURS = [2, 26, 50.125, 74]


@pytest.mark.parametrize(
    ("suffix", "shown", "hour"),
    [
        *(("sav", shown, 3600) for shown in ("DTIME11", "TIME8")),
        ("xpt", "HHMM8.", 3600),
        ("dta", "%tcHH:MM:SS", 3_600_000),
    ],
)
def test_durations_are_hours(tmp_path, suffix, shown, hour):
    table = read_table(formatted(tmp_path, suffix, shown, np.multiply(HOURS, hour)))
    assert (cells(table, "x"), table.variables["x"].unit) == (HOURS, "hours")


def test_durations_in_a_frame_or_a_sheet_are_hours(tmp_path):
    spans = [timedelta(hours=hours) for hours in HOURS]
    sheet = workbook(tmp_path, ward=[["n", "x"], *enumerate(spans)])
    assert cells(column(spans), "x") == cells(read_table(sheet), "x") == HOURS


def test_a_missing_code_among_durations_stays_missing(tmp_path):
    frame, path = pd.DataFrame({"x": [7200.0, -9]}), tmp_path / "a.sav"
    pyreadstat.write_sav(frame, path, variable_format={"x": "TIME8"}, missing_ranges={"x": [-9]})
    assert cells(read_table(path), "x") == [2, None]


def test_far_dates_in_old_parquet_files_are_as_stored(tmp_path):
    days = [datetime(9999, 12, 31), datetime(1500, 1, 1), JULY]
    pq.write_table(pa.table({"x": days}), tmp_path / "a.pq", use_deprecated_int96_timestamps=True)
    assert cells(read_table(tmp_path / "a.pq"), "x") == days
