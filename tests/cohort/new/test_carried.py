"""Results name their patients."""

import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from support.planted import ward, ward_run

from riskglass.cohort.new import carried
from riskglass.explain import listing
from riskglass.explain.file import Request
from riskglass.read import batches, layout
from riskglass.spec.data import AS_FOUND
from riskglass.study.explain import write_explanations
from riskglass.study.predict import write_predictions

pytestmark = pytest.mark.filterwarnings("ignore::riskglass.RiskglassWarning")
PATIENTS = ward(40, seed=2).drop(columns="code")
NUMBERS = np.random.default_rng(0).choice(900, 40, replace=False)


def copied(frame, **options):
    columns = list(ward_run().predict(frame, **options).table)
    return columns[: columns.index("risk")]


@pytest.mark.parametrize("rows", [1, 10, 40])
@pytest.mark.parametrize(
    ("heading", "pattern"),
    [("MRN", "{}"), ("patient_id", "{:04}"), ("x", "{:04}"), ("x", "AB-{}"), ("x", "58{:04}1")],
)
def test_an_identifier_is_found_by_its_heading_or_its_values(heading, pattern, rows):
    frame = PATIENTS.assign(**{heading: [pattern.format(each) for each in NUMBERS]})
    frame = frame.assign(hdl=np.linspace(0.8, 2, 40).round(2), seen="2024-01-05").head(rows)
    assert copied(frame) == [heading]
    assert ward_run().predict(frame).table[heading].tolist() == frame[heading].tolist()


def test_measurements_are_not_copied_nor_personal_details_beside_an_identifier():
    frame = PATIENTS.assign(sbp=100 + NUMBERS % 70, platelets=1000 * (100 + NUMBERS))
    assert copied(frame) == []
    frame["email"] = [f"a{each}@example.org" for each in NUMBERS]
    assert copied(frame) == ["email"]
    assert copied(frame.assign(MRN=NUMBERS % 3, visit_id=NUMBERS)) == ["MRN", "visit_id"]


def test_kept_columns_keep_their_type_and_never_replace_a_result():
    frame = PATIENTS.assign(risk="low").set_axis(range(80, 0, -2))
    table = ward_run().predict(frame, keep=["pulse", "risk"]).table
    pd.testing.assert_series_equal(table["pulse"], frame["pulse"])
    pd.testing.assert_series_equal(table["risk"], ward_run().risk(frame))
    assert set(table["risk (input)"]) == {"low"}


def test_every_batch_has_the_same_columns_as_they_were_written(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_CELLS", 50)
    monkeypatch.setattr(layout, "LINES_EXAMINED", 8)
    monkeypatch.setattr(carried, "ROWS_EXAMINED", 12)
    names = [f"{each:03}" for each in range(7, 37)] + [""] * 9 + ["=1+1"]
    PATIENTS.assign(x=names, dose="1.50").to_csv(tmp_path / "new.csv", index=False)
    options = {"overwrite": False, "reading": AS_FOUND, "keep": ["Dose"]}
    for name in ("out.csv", "out.parquet"):
        write_predictions(ward_run(), tmp_path / "new.csv", tmp_path / name, **options)
    table = pd.read_csv(tmp_path / "out.csv", dtype=str, keep_default_na=False)
    assert (table.x.tolist(), set(table.dose)) == ([*names[:-1], "'=1+1"], {"1.50"})
    assert pd.read_parquet(tmp_path / "out.parquet").x.tolist() == names


def table_on(page, name):
    body = re.search(rf'id="table-{name}".*?<tbody>(.*?)</tbody>', page, re.DOTALL)[1]
    rows = (re.findall(r"<td.*?>(.*?)</td>", row) for row in body.split("</tr>")[:-1])
    return [[unescape(re.sub("<.*?>", "", cell)) for cell in row] for row in rows]


@pytest.mark.parametrize(("outcome", "most"), [("ill", 5000), ("ill", 6), ("stage", 5000)])
def test_the_page_lists_the_patients_and_names_the_flagged(tmp_path, monkeypatch, outcome, most):
    monkeypatch.setattr(listing, "MOST_LISTED", most)
    frame = PATIENTS.assign(MRN=[f"<i>{each:03}" for each in NUMBERS])
    model, out = ward_run(outcome), tmp_path / "out"
    request = Request(frame, ids=[frame.MRN[3]], keep=["waist"], figures=False)
    write_explanations(model, request, out, overwrite=False)
    page, found = (out / "explanations.html").read_text("utf-8"), model.predict(frame).table
    risk = found.filter(regex="^risk").iloc[:, 0]
    shown = risk.nlargest(most).sort_index()
    assert [(row[1], row[3]) for row in table_on(page, "patients")] == [
        (frame.MRN[at], f"{own:.1%}") for at, own in shown.items()
    ]
    flagged = found[found["flags"] != ""].head(most)
    assert len(flagged)
    assert [[row[1], row[-1]] for row in table_on(page, "flagged")] == flagged[
        ["MRN", "flags"]
    ].to_numpy().tolist()
    assert ("too many for one page" in page) == (most < len(frame))
    values = pd.read_csv(out / "shap.csv")
    assert list(values)[:2] == ["MRN", "waist (input)"]
    np.testing.assert_allclose(values.groupby("MRN", sort=False).risk.first(), risk)
