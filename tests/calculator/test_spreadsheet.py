"""The spreadsheet, recalculated by LibreOffice, against the model."""

import os
import shutil
import subprocess
from io import BytesIO

import numpy as np
import openpyxl
import pytest
from support.paper import FORMULA, every_risk, model_called, patients_for

from riskglass.calculator.files import clinic_files

MODELS = ("equation", "cox", "hill", "published", "blend", "spline", "chained", "derived")
PATIENTS = 4
TYPED = {
    "empty": ({"age": None}, "Answer every question"),
    "words": ({"age": "old"}, "Correct an answer"),
    "impossible": ({"age": 400}, "Correct an answer"),
    "level": ({"sex": "MALE"}, "Correct an answer"),
    "swapped": ({"sbp": 80, "dbp": 110}, "Correct an answer"),
    "wildcard": ({"job": "*"}, "Correct an answer"),
}


def book_of(name):
    return openpyxl.load_workbook(BytesIO(clinic_files(model_called(name))["calculator.xlsx"]))


def rows_of(sheet):
    return {row[0].value: row for row in sheet.iter_rows(max_col=3)}


def filled(name, values, typed=()):
    book = book_of(name)
    unknown = book["Risk"]["A2"].value.split("Give ")[1].split()[0]
    rows = rows_of(book["Risk"])
    for each, x in zip(model_called(name).schema.predictors, values.tolist(), strict=True):
        if row := rows.get(each.title_with_unit):
            answer = unknown if np.isnan(x) else each.levels[int(x)] if each.levels else x
            row[1].value = dict(typed).get(each.name, answer)
            row[1].data_type = "s" if isinstance(row[1].value, str) else "n"
    return book


def patients(name):
    model = model_called(name).risk_model
    complete = patients_for(model, 1)
    return np.vstack([complete, patients_for(model, PATIENTS - 1, missing=0.3, seed=1)])


@pytest.fixture(scope="module")
def recalculated(tmp_path_factory):
    """Each filled form's rows by their first cell. LibreOffice is started only once."""
    if not (program := shutil.which("soffice")):
        absent = pytest.fail if os.environ.get("RISKGLASS_REQUIRE_LIBREOFFICE") else pytest.skip
        absent("needs LibreOffice's soffice on PATH")
    folder = tmp_path_factory.mktemp("sheets")
    books = {f"{n}{at}": filled(n, x) for n in MODELS for at, x in enumerate(patients(n))}
    first = patients("blend")[0]
    books |= {name: filled("blend", first, typed) for name, (typed, _) in TYPED.items()}
    books["outside"] = filled("blend", first, {"age": 95, "job": FORMULA})
    books["unknown"] = filled("blend", first * np.nan)
    for name, book in books.items():
        book.save(folder / f"{name}.xlsx")
    command = [program, f"-env:UserInstallation={(folder / 'profile').as_uri()}", "--headless"]
    command += ["--convert-to", "xlsx", "--outdir", folder / "out", *folder.glob("*.xlsx")]
    subprocess.run(command, check=True, capture_output=True, timeout=600)
    opened = {n: openpyxl.load_workbook(folder / f"out/{n}.xlsx", data_only=True) for n in books}
    return {name: rows_of(book["Risk"]) for name, book in opened.items()}


def risks_in(rows):
    return [row[1].value for title, row in rows.items() if str(title).split(" by ")[0] == "Risk"]


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_its_formulas_give_the_models_risk(recalculated, name):
    wanted = every_risk(model_called(name).risk_model, patients(name))
    for at, risks in enumerate(wanted):
        found = risks_in(recalculated[f"{name}{at}"])
        if np.isnan(risks).all():
            assert found == ["No risk for these answers"]
        else:
            assert found == pytest.approx(risks, abs=1e-9)
    assert np.isfinite(wanted[0]).all()


@pytest.mark.slow
def test_a_wrong_or_empty_answer_gives_no_risk_and_an_unusual_one_a_warning(recalculated):
    for name, (_, said) in TYPED.items():
        assert risks_in(recalculated[name]) == [said]
    assert risks_in(recalculated["unknown"]) == ["Nothing is known"]
    assert 0 < risks_in(recalculated["outside"])[0] < 1
    checks = [str(row[2].value) for row in recalculated["outside"].values()]
    assert sum(each.startswith("Outside the study’s range") for each in checks) == 1


def test_users_text_is_never_a_formula_and_every_answer_is_checked():
    book = book_of("blend")
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row if cell.value]
    formulas = [cell.value for cell in cells if cell.data_type == "f"]
    assert any(cell.value == FORMULA for cell in cells)
    assert not [each for each in formulas if "cmd" in each or "script" in each]
    assert max(map(len, formulas)) < 8192
    checked = {str(rule.sqref): rule.type for rule in book["Risk"].data_validations.dataValidation}
    boxes = [cell for row in book["Risk"].iter_rows() for cell in row if not cell.protection.locked]
    kinds = [
        "list" if each.levels else "custom" for each in model_called("blend").schema.predictors
    ]
    assert [checked[box.coordinate] for box in boxes] == kinds


@pytest.mark.parametrize("name", ["classes", "isotonic", "score"])
def test_only_an_equation_with_one_smooth_risk_has_one(name):
    assert "calculator.xlsx" not in clinic_files(model_called(name))
