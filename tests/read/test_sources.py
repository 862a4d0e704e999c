import gzip

import pandas as pd
import pytest
from support.files import cells, refusal, saved

from riskglass.read import limits
from riskglass.read.tables import read_table
from riskglass.spec.data import Reading

TEXT = "a,b,c\n" + "1,2,3\n" * 50


@pytest.mark.parametrize(
    ("limit", "most", "message"),
    [
        ("MOST_ROWS", 49, "more than 49 rows"),
        ("MOST_COLUMNS", 2, "more than 2 columns"),
        ("MOST_CELLS", 149, "more than 149 cells"),
        ("MOST_BYTES", len(TEXT) - 1, "bytes (unpacked)"),
    ],
)
def test_each_limit_is_exact(tmp_path, monkeypatch, limit, most, message):
    path = saved(tmp_path, gzip.compress(TEXT.encode()))
    monkeypatch.setattr(limits, limit, most)
    assert message in refusal(path)
    monkeypatch.setattr(limits, limit, most + 1)
    assert len(read_table(path).frame) == 50


@pytest.mark.parametrize("length", [100_001, 200_000])
def test_an_overlong_cell(tmp_path, length):
    message = refusal(saved(tmp_path, TEXT + f"1,2,{'x' * length}\n"))
    assert "line 52: a cell is longer than 100,000 characters" in message


def test_what_cannot_be_opened(tmp_path):
    assert "There is no file" in refusal(tmp_path / "absent.csv")
    assert "is a folder" in refusal(tmp_path)
    assert "cut short" in refusal(saved(tmp_path, gzip.compress(TEXT.encode())[:-9]))
    assert "not a table" in refusal(saved(tmp_path, b"%PDF-1.7"))
    assert "could not be read as Parquet" in refusal(saved(tmp_path, TEXT, name="x.parquet"))
    assert "not list" in refusal([[1, 2]])


def test_a_setting_for_another_format_is_refused(tmp_path):
    assert "'sheet' does not apply" in refusal(saved(tmp_path, TEXT), reading=Reading(sheet="a"))


def test_parquet_keeps_a_named_index_and_the_order_of_categories(tmp_path):
    grade = pd.Categorical(["b", "a"], categories=["b", "a"], ordered=True)
    frame = pd.DataFrame({"grade": grade, "crp": [1.015, None]}, pd.Index([7, 9], name="id"))
    frame.to_parquet(tmp_path / "clinic.parquet")
    table = read_table(tmp_path / "clinic.parquet")
    assert (cells(table, "id"), cells(table, "crp")) == ([7, 9], [1.015, None])
    assert table.variables["grade"].levels == ("b", "a")


@pytest.mark.slow
def test_real_cohorts_agree_with_pandas(shared):
    paths = sorted((shared / "data/cohorts").iterdir())
    assert paths
    for path in paths:
        table, theirs = read_table(path), pd.read_csv(path)
        numbers = theirs.select_dtypes("number").astype(float)
        pd.testing.assert_frame_equal(
            table.frame[numbers.columns], numbers.set_axis(table.frame.index), rtol=1e-14, atol=0
        )
        assert not table.findings
