from datetime import datetime

import pytest
from openpyxl import load_workbook
from support.files import cells, codes, ledger, refusal, saved, workbook

from riskglass.read.tables import read_cells, read_table
from riskglass.spec.data import Reading

PATIENTS = [["id", "age"], *([n, 40 + n] for n in range(1, 20))]


def edited(path, edit):
    book = load_workbook(path)
    edit(book.active)
    book.save(path)
    return path


def test_cells_keep_their_values_and_row_numbers(tmp_path):
    day = datetime(2024, 1, 31)
    rows = [
        [],
        [None, "Ward audit"],
        [None, "id", "gravity ", "seen", "smoker", "crp"],
        [None, 1, 1.015, day, True, 5.5],
        [None, "002", 1.025, "2024-01-31", "no", "<0,5"],
    ]
    path = workbook(tmp_path, ward=rows)
    table = read_table(path)
    assert table.frame.index.tolist() == [4, 5]
    assert cells(table, "gravity") == [1.015, 1.025]
    assert cells(table, "seen") == [day, day]
    assert table.coded("smoker").tolist() == [1, 0]
    assert cells(table, "crp") == [5.5, 0.5]
    assert read_cells(path)["id"].tolist() == ["1", "002"]


def test_error_cells_are_reported_by_address(tmp_path):
    rows = [[None, "id", "bmi"], [None, 1, 22.5], [None, 2, "#REF!"], [None, 3, "#DIV/0!"]]
    table = read_table(workbook(tmp_path, ward=rows))
    assert (cells(table, "bmi"), codes(table)) == ([22.5, None, None], ["error-cells"])
    assert "'C3', 'C4'" in table.findings[0].message


def test_formulas_without_a_result_are_reported(tmp_path):
    table = read_table(workbook(tmp_path, ward=[["kg", "double"], [70, "=A2*2"]]))
    assert codes(table) == ["uncalculated-formulas"]


def test_a_merged_id_belongs_to_each_of_its_rows(tmp_path):
    path = workbook(tmp_path, ward=[["id", "tooth"], [7, 11], [None, 12], [8, 11]])
    table = read_table(edited(path, lambda sheet: sheet.merge_cells("A2:A3")))
    assert cells(table, "id") == [7, 7, 8]
    assert ledger(table) == {"Merged cell given to each of its rows": (3,)}


def test_the_one_sheet_of_patients_is_chosen_and_named(tmp_path):
    codebook = [["name", "meaning"]] * 30
    table = read_table(workbook(tmp_path, Codebook=codebook, empty=[], x=[["a"]], ward=PATIENTS))
    assert (table.form["sheet"], codes(table)) == ("ward", ["sheet-chosen"])
    assert "'ward'" in table.findings[0].message


@pytest.mark.parametrize("other", [PATIENTS[:2], [["a", "b"]] * 10])
def test_two_likely_sheets_need_a_choice(tmp_path, other):
    path = workbook(tmp_path, north=PATIENTS, south=other)
    assert "could hold the patients: 'north', 'south'" in refusal(path)
    assert len(read_table(path, reading=Reading(sheet="north")).frame) == 19
    assert "Did you mean 'south'?" in refusal(path, reading=Reading(sheet="suoth"))


def test_a_far_off_cell_is_refused_before_the_sheet_is_loaded(tmp_path):
    path = edited(workbook(tmp_path, ward=PATIENTS), lambda sheet: sheet.cell(20_000, 16_000, "x"))
    assert "more than 200,000,000 cells" in refusal(path)


def test_a_cut_workbook_and_text_under_an_excel_name(tmp_path):
    content = workbook(tmp_path, ward=PATIENTS).read_bytes()
    assert "could not be read as a workbook" in refusal(saved(tmp_path, content[:900]))
    assert cells(read_table(saved(tmp_path, "id\tage\n1\t50\n", name="lab.xls")), "age") == [50]


def test_a_real_workbook(shared):
    table = read_table(shared / "data/formats/peptic_ulcer.xlsx")
    assert (table.frame.shape, table.form["sheet"]) == ((121, 34), "full data")
    assert cells(table, "platelet")[:2] == [415, 292]
    assert table.variables["outcome"].levels == ("alive", "dead")
