"""`predict` and `explain` on files that take many batches."""

import json
import tracemalloc
from functools import partial

import pandas as pd
import pyarrow as pa
import pytest
from support.planted import ward, ward_run

from riskglass.core.errors import InputError
from riskglass.explain import file, listing
from riskglass.explain.file import Request
from riskglass.read import batches, layout
from riskglass.report.document import Section
from riskglass.spec.data import AS_FOUND
from riskglass.study.explain import write_explanations
from riskglass.study.model import Model
from riskglass.study.predict import write_predictions

pytestmark = pytest.mark.filterwarnings("ignore::riskglass.RiskglassWarning")


@pytest.fixture
def data(tmp_path):
    """Only the last rows have an accent, a formula, an unseen level or a gap before them."""
    patients = ward(40, seed=2).astype({"site": object})
    patients.loc[38:, ["code", "site"]] = [["Zoë", "moon"], ["=1+1", "moon"]]
    *lines, last = patients.to_csv(index=False).splitlines()
    (tmp_path / "new.csv").write_text("\n".join([*lines, "", last]), encoding="utf-8")
    return tmp_path / "new.csv"


def in_small_batches(monkeypatch):
    monkeypatch.setattr(batches, "BATCH_CELLS", 100)
    monkeypatch.setattr(layout, "LINES_EXAMINED", 8)
    monkeypatch.setattr(file, "ROWS_AT_A_TIME", 7)


def predict(data, out):
    return write_predictions(ward_run(), data, out, overwrite=True, reading=AS_FOUND)


def test_batches_change_no_byte_of_the_predictions(data, tmp_path, monkeypatch):
    whole, table = predict(data, tmp_path / "whole.csv"), ward_run().predict(data).table
    in_small_batches(monkeypatch)
    parts = predict(data, tmp_path / "parts.csv")
    written = (tmp_path / "parts.csv").read_bytes()
    assert written == (tmp_path / "whole.csv").read_bytes()
    assert written.startswith(b"\xef\xbb\xbfcode,line,risk,")
    assert b"\r\n'=1+1,42," in written
    assert parts.findings == whole.findings
    positive = (table.at_or_above_threshold == "yes").sum()
    assert (parts.rows, parts.flagged, parts.positive) == (40, sum(table["flags"] != ""), positive)
    pd.testing.assert_frame_equal(parts.first_rows, table)
    predict(data, tmp_path / "parts.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "parts.parquet"), table)


def test_a_fault_on_the_last_line_leaves_the_earlier_result(data, tmp_path, monkeypatch):
    in_small_batches(monkeypatch)
    (out := tmp_path / "risks.csv").write_text("earlier")
    data.write_bytes(data.read_bytes() + b"\nP41,90")
    with pytest.raises(InputError, match=r"new.csv, line 43 \(which starts 'P41'\) has 2 cells"):
        predict(data, out)
    assert (sorted(tmp_path.iterdir()), out.read_text()) == ([data, out], "earlier")


def test_another_format_is_refused(data, tmp_path):
    with pytest.raises(InputError, match=r"a name like risks\.csv or risks\.parquet"):
        predict(data, tmp_path / "risks.xlsx")


@pytest.mark.parametrize("options", [{}, {"ids": ["Zoë", "P0003"], "scale": "log-odds"}], ids=str)
def test_batches_change_no_byte_of_the_explanations(data, tmp_path, monkeypatch, options):
    def explained(name):
        request = Request(data, figures=False, **options)
        found = write_explanations(ward_run(), request, tmp_path / name, overwrite=False)
        files = {path.name: path.read_bytes() for path in (tmp_path / name).iterdir()}
        return files, found.chosen.places.tolist(), found.sample.contributions.tolist()

    monkeypatch.setattr(file, "MOST_IN_A_GROUP", 10)
    monkeypatch.setattr(listing, "MOST_LISTED", 12)
    files, chosen, sample = explained("whole")
    in_small_batches(monkeypatch)
    assert explained("parts") == (files, chosen, sample)
    method, risk = json.loads(files["method.json"]), ward_run().risk(data)
    assert (method["rows"], method["rows_in_group_figures"]) == (40, 10)
    assert [chosen[0], chosen[-1]] == ([38, 3] if options else [risk.argmin(), risk.argmax()])


def test_the_page_says_when_its_figures_show_a_sample(data, tmp_path, monkeypatch):
    monkeypatch.setattr(file, "MOST_IN_A_GROUP", 10)
    monkeypatch.setattr("riskglass.report.explanations.MOST_IN_A_GROUP", 10)
    monkeypatch.setattr("riskglass.report.explanations._patient", lambda *_: Section("a", "A", []))
    write_explanations(ward_run(), Request(data, rows=[1]), tmp_path / "out", overwrite=False)
    page = (tmp_path / "out/explanations.html").read_text(encoding="utf-8")
    assert "a random sample of 10 of the 40 rows" in page


def peak_bytes(work, data):
    """The most that Python and NumPy held, and that Arrow held when progress was told."""
    before, held = pa.total_allocated_bytes(), []
    tracemalloc.start()
    try:
        work(data, lambda *_: held.append(pa.total_allocated_bytes() - before))
        return tracemalloc.get_traced_memory()[1] + max(held)
    finally:
        tracemalloc.stop()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "suffix", "rows"),
    [("predict", ".csv", 2000), ("predict", ".parquet", 2000), ("explain", ".csv", 300)],
)
def test_peak_memory_does_not_grow_with_the_rows(tmp_path, monkeypatch, command, suffix, rows):
    monkeypatch.setattr(batches, "BATCH_CELLS", 2 * rows)
    monkeypatch.setattr(file, "MOST_IN_A_GROUP", 50)
    monkeypatch.setattr(listing, "MOST_LISTED", 50)
    monkeypatch.setattr(file, "lime", partial(file.lime, draws=200))
    # With nothing to change there is no what-if, which is slow while memory is traced.
    monkeypatch.setattr(Model, "modifiable", ())
    model = ward_run()

    def work(data, progress):
        options = {"overwrite": True, "progress": progress}
        if command == "predict":
            write_predictions(model, data, tmp_path / f"out{suffix}", reading=AS_FOUND, **options)
        else:
            write_explanations(model, Request(data, figures=False), tmp_path / "out", **options)

    peaks = []
    for count in (rows, rows, 6 * rows):
        patients, data = ward(count, seed=1), tmp_path / f"new{suffix}"
        patients.to_csv(data.with_suffix(".csv"), index=False)
        # A page is read whole, so pages are made small here, as batches are.
        patients.to_parquet(data.with_suffix(".parquet"), use_dictionary=False, data_page_size=999)
        peaks.append(peak_bytes(work, data))
    assert peaks[2] < 1.5 * peaks[1]
