"""Nothing that is read depends on where a batch ends."""

import gzip
import os
import threading
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.files import cells, ledger, refusal, saved
from support.messy import SCHEMA, messy_file

from riskglass.cohort.new.patients import NewPatients, match_patients
from riskglass.core.errors import InputError
from riskglass.core.schema import Schema
from riskglass.read import batches, delimited, layout, limits
from riskglass.read.batches import ReadMode
from riskglass.read.sources import open_table, read_raw
from riskglass.read.tables import read_table
from riskglass.spec.data import Reading

SCORING = ReadMode(streamed=True, empty_rows=True)


def streamed(source, schema=SCHEMA):
    return NewPatients(open_table(source, Reading(), SCORING), schema, Reading(), identifier="id")


def scored(source, schema=SCHEMA):
    patients = streamed(source, schema)
    rows = [
        (int(line), str(values.tolist()), flag, name)
        for batch in patients
        for line, values, flag, name in zip(
            batch.lines,
            batch.values,
            batch.flags,
            batch.lines if batch.carried.empty else batch.carried.iloc[:, 0],
            strict=True,
        )
    ]
    return rows, patients.findings, patients.survey.gaps


def whole(path):
    raw = read_raw(path, Reading())
    columns = {column.name: column.cells.written().tolist() for column in raw.columns}
    return columns, raw.lines.tolist(), raw.notes, raw.form


def outcomes(path):
    found = []
    for read in (scored, whole):
        try:
            found.append(read(path))
        except InputError as error:
            found.append(str(error))
    return found


@pytest.mark.parametrize(
    "seeds", [range(10), pytest.param(range(10, 50), marks=pytest.mark.slow)], ids=str
)
def test_any_batch_size_gives_the_same_rows_and_messages(tmp_path, monkeypatch, seeds):
    # So that these short files have a middle, between the lines of the header and the footer.
    monkeypatch.setattr(layout, "LINES_EXAMINED", 8)
    refused = 0
    for seed in seeds:
        path = saved(tmp_path, messy_file(seed))
        with monkeypatch.context() as patch:
            patch.setattr(delimited._Splitter, "_in_bulk", lambda self, block: None)
            by_the_csv_module = outcomes(path)
        for most_cells, most_rows in ((1, 99), (5 + seed % 40, 99), (9999, 4 + seed % 30)):
            with monkeypatch.context() as patch:
                patch.setattr(batches, "BATCH_CELLS", most_cells)
                patch.setattr(batches, "BATCH_ROWS", most_rows)
                assert outcomes(path) == by_the_csv_module, (seed, most_cells, most_rows)
        refused += isinstance(by_the_csv_module[0], str)
    assert 0 < refused < len(seeds) / 2


@pytest.mark.parametrize(
    ("last", "first_row"),
    [
        ("Z;2.5;50;pos", [1.234, 50, np.nan]),
        ("Z;2,5;50;pos", [1234, 50, np.nan]),
        ("Z;2;50,5;+", [1234, 50, 0]),
        ("Z;2;50;pos", [np.nan, 50, np.nan]),
    ],
)
def test_the_last_line_settles_the_first(tmp_path, monkeypatch, last, first_row):
    monkeypatch.setattr(batches, "BATCH_CELLS", 200)
    path = saved(tmp_path, "id;crp;age;test\n" + "A;1.234;50;-\n" * 500 + last)
    first, *later = streamed(path)
    assert len(later) > 3
    np.testing.assert_array_equal(first.values[0], first_row)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_an_accent_on_the_last_line_settles_the_encoding(tmp_path, encoding):
    text = "id,note\n" + f"1,{'x' * 1000}\n" * 3000 + "2,café\n"
    table = read_table(saved(tmp_path, text, encoding=encoding))
    assert (table.form["encoding"], cells(table, "note")[-1]) == (encoding, "café")


@pytest.mark.parametrize("index", [pd.RangeIndex(5, 45, 2), pd.Index(list(range(20, 0, -1)))])
@pytest.mark.parametrize("size", [18])
def test_parquet_in_batches_is_the_frame(tmp_path, monkeypatch, index, size):
    frame = pd.DataFrame(
        {
            "crp": ["1,234"] * 19 + ["2,5"],
            "age": pd.array([50] * 17 + [None, 150, 110], dtype="Int64"),
            "test": pd.Categorical(["-"] * 19 + ["+"], categories=["-", "?", "+"]),
            "seen": [True] * 19 + [None],
            "day": pd.date_range("2024-01-01", periods=20).date,
        },
        index.rename("id"),
    )
    frame.to_parquet(path := tmp_path / "a.parquet", row_group_size=7)
    monkeypatch.setattr(batches, "BATCH_CELLS", size)
    assert scored(path) == scored(frame.reset_index())
    assert scored(saved(tmp_path, gzip.compress(path.read_bytes()))) == scored(path)
    pd.testing.assert_frame_equal(read_table(path).frame, read_table(frame.reset_index()).frame)


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"a.b": [1.5, 2], "a": [{"b": 1}, {"b": 2}]}, index=["x", "y"]),
        pd.DataFrame({"id": [1, 2], "age": [50, 60]}).set_index("id", drop=False),
        pd.DataFrame([[1, 2]], columns=pd.MultiIndex.from_tuples([("BP", "high"), ("BP", "low")])),
        pd.DataFrame({3: [Decimal("1.25"), None], 7: np.float32([5.1, np.nan])}),
    ],
    ids=["nested", "index and column", "two-line header", "numbered"],
)
def test_any_parquet_column_can_be_read_by_itself(tmp_path, frame):
    frame.to_parquet(tmp_path / "a.parquet")
    table = open_table(tmp_path / "a.parquet", Reading(), SCORING)
    for expected in read_raw(frame, Reading()).columns:
        ((column,),) = (batch.columns for batch in table.read({expected.name}))
        assert column.cells.written().tolist() == expected.cells.written().tolist()


def test_parquet_without_rows_is_refused(tmp_path):
    pd.DataFrame(columns=SCHEMA.names, dtype=float).to_parquet(tmp_path / "a.parquet")
    assert "has no rows of patients" in refusal(tmp_path / "a.parquet")
    with pytest.raises(InputError, match="has no rows of patients"):
        streamed(tmp_path / "a.parquet")


def test_stored_numbers_are_coded_as_their_texts_are():
    numbers = [0.1 + 0.2, -0.0, 99, 5.397605346934028e-79, 1e300, np.inf, np.nan, 110, 150, 50]
    frame = pd.DataFrame({"crp": numbers, "age": numbers, "test": "pos"})
    assert scored(frame) == scored(frame.astype(object))
    assert match_patients(frame, SCHEMA).values[:4, 0].tolist()[::3] == [0.1 + 0.2, 0]


@pytest.mark.parametrize(
    ("body", "lines", "gaps"),
    [
        (",,\n1,50,+\n, ,\n-,-,-\n2,50,+\n,,\n", [2, 3, 4, 5, 6, 7], 0),
        ("\n1,50,+\n\n---,---,---\n2,50,+\n\n\n", [3, 6], 2),
        ("1,50,+\n,,\n2,50,+\n,,\nTotal,100,\n,,\n", [2, 3, 4], 0),
    ],
)
def test_a_line_of_empty_cells_is_scored_and_an_empty_line_is_not(tmp_path, body, lines, gaps):
    rows, _, found = scored(saved(tmp_path, f"crp,age,test\n{body}"))
    assert ([row[0] for row in rows], found) == (lines, gaps)


def test_with_one_column_an_empty_line_is_a_missing_value(tmp_path):
    schema = Schema(predictors=SCHEMA.predictors[2:], outcome=SCHEMA.outcome)
    path = saved(tmp_path, 'test\n+\n\n-\n""\n\n')
    assert [row[1] for row in scored(path, schema)[0]] == ["[1.0]", "[nan]", "[0.0]", "[nan]"]
    assert ledger(read_table(path)) == {"Empty line": (3, 5, 6)}


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
@pytest.mark.parametrize("limit", ["MOST_ROWS", "MOST_CELLS", "MOST_BYTES"])
def test_a_streamed_file_may_be_a_hundred_times_larger(tmp_path, monkeypatch, name, limit):
    frame = pd.DataFrame({"crp": np.arange(200.0), "age": 50, "test": "pos"})
    (frame.to_csv if name == "a.csv" else frame.to_parquet)(tmp_path / name, index=False)
    monkeypatch.setattr(batches, "BATCH_CELLS", 90)
    monkeypatch.setattr(limits, limit, 100)
    assert "more than 100 " in refusal(tmp_path / name)
    assert len(streamed(tmp_path / name)) == 200
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match="more than 100 "):
        streamed(tmp_path / name)


def test_an_endless_line_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LONGEST_LINE", 200_000)
    assert "line 3 is longer than 200,000" in refusal(
        saved(tmp_path, "a,b\n1,2\n" + "1," * 100_001)
    )


def test_a_file_that_changes_between_the_passes_is_refused(tmp_path):
    patients = streamed(saved(tmp_path, "crp,age,test\n1,50,+\n"))
    saved(tmp_path, "crp,age,test\n1,50,+\n2,60,-\n")
    with pytest.raises(InputError, match="changed while it was being read"):
        patients.values()


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_like_a_file(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    text = "crp,age,test\n1,50,+\n"
    threading.Thread(target=pipe.write_text, args=(text,), daemon=True).start()
    assert scored(pipe) == scored(saved(tmp_path, text))


def test_too_many_cells_are_refused_before_the_rows_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_CELLS", 1000)
    path = saved(tmp_path, "a,b,c\n" + "1,2,3\n" * 400)
    with pytest.raises(InputError, match="more than 1,000 cells"):
        open_table(path, Reading(), ReadMode())


@pytest.mark.parametrize("damage", [b'"kind"? ', b'"kind": \xff', b'"mind": '])
def test_damaged_parquet_is_refused(tmp_path, damage):
    content = pd.DataFrame({"age": [50, 60]}).to_parquet()
    table = pa.Table.from_pandas(pd.DataFrame({"age": [50, 60]}))
    notes = table.schema.metadata[b"pandas"].replace(b'"kind": ', damage)
    pq.write_table(table.replace_schema_metadata({b"pandas": notes}), tmp_path / "a.parquet")
    for path in (tmp_path / "a.parquet", saved(tmp_path, content[:-9], name="b.parquet")):
        assert "could not be read as Parquet" in refusal(path)


def test_headings_may_differ_in_case_and_in_the_width_of_brackets(tmp_path):
    rows, _, _ = scored(saved(tmp_path, "ID,CRP\uff08mg/L\uff09,Age,Test\n007,1,50,+\n"))
    assert rows == [(2, "[1.0, 50.0, 1.0]", "", "007")]


def test_a_column_that_is_garbled_is_missed_with_the_cause(tmp_path):
    age = SCHEMA.predictors[1].model_copy(update={"name": "성"})
    schema = Schema(predictors=(age,), outcome=SCHEMA.outcome)
    with pytest.raises(InputError, match=r"lacks 1 column .* read as Windows-1252.*cp949"):
        streamed(saved(tmp_path, "id,성\n1,50\n", encoding="cp949"), schema)
