"""A DataFrame's columns as cells."""

from dataclasses import replace
from datetime import date, datetime, time, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from riskglass.read.cells import Cells, RawColumn, RawTable, trimmed
from riskglass.read.headers import column_names
from riskglass.read.limits import LONGEST_CELL, cell_too_long, check_shape
from riskglass.read.numbers import number_text


def from_frame(frame: pd.DataFrame, *, source: str, first_line: int = 1) -> RawTable:
    """Every row of a frame, numbered in order. The index is not a column."""
    check_shape(source, rows=len(frame), columns=frame.shape[1])
    columns = tuple(
        _column(name, frame.iloc[:, position])
        for position, name in enumerate(names_of(frame, source=source))
    )
    raw = RawTable(source, columns, first_line + np.arange(len(frame)))
    too_long = [
        line
        for column in columns
        if column.textual
        for line in raw.lines_of(
            column, np.array(pc.utf8_length(column.cells.distinct)) > LONGEST_CELL
        )
    ]
    if too_long:
        raise cell_too_long(source, min(too_long))
    return raw


def names_of(frame: pd.DataFrame, *, source: str) -> list[str]:
    headings = [
        " ".join(map(cell_text, name if isinstance(name, tuple) else (name,)))
        for name in frame.columns
    ]
    return column_names(headings, source=source)


def cell_text(value: object) -> str:
    """A stored value as the text that reads back as that value.

    >>> cell_text(2.0), cell_text(None), cell_text(datetime(2024, 1, 31))
    ('2', '', '2024-01-31')
    """
    if isinstance(value, str):
        return value
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else number_text(float(str(value)))
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, datetime) and value.time() == time() and value.tzinfo is None:
        return value.date().isoformat()
    if isinstance(value, datetime):
        return value.isoformat(sep=" ", timespec="microseconds").replace(".000000", "")
    if isinstance(value, timedelta):
        return f"{number_text(round(value.total_seconds() / 3600, 9))} hours"
    if isinstance(value, date):
        return value.isoformat()
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _column(name: str, series: pd.Series) -> RawColumn:
    if isinstance(series.dtype, pd.CategoricalDtype):
        categories = tuple(trimmed(cell_text(level)) for level in series.cat.categories)
        texts = pa.array([*categories, ""]).take(
            series.cat.codes.to_numpy(int) % (len(categories) + 1)
        )
        stored = series.cat.categories.dtype.kind == "f"
        return RawColumn(name, Cells.of(texts), categories=categories, stored_numbers=stored)
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    if series.dtype.kind in "fiu":
        numbers = _array(series)
        numbers = numbers.cast(pa.float32()) if pa.types.is_float16(numbers.type) else numbers
        return RawColumn(name, numbers, stored_numbers=True)
    if isinstance(series.dtype, pd.StringDtype):
        return RawColumn(name, Cells.of(_array(series)))
    if series.dtype.kind in "bM":
        rows, distinct = series.factorize()
        texts = pa.array([*map(cell_text, distinct.tolist()), ""])
        return RawColumn(name, Cells.of(texts.take(rows % len(texts))))
    values = series.tolist()
    column = RawColumn(name, Cells.of(pa.array(map(cell_text, values), pa.string())))
    return replace(column, stored_numbers=any(map(is_fraction, values)))


def _array(series: pd.Series) -> pa.Array:
    values = pa.array(series, from_pandas=True)
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def is_fraction(value: object) -> bool:
    if isinstance(value, timedelta):
        return value.total_seconds() % 3600 > 0
    return isinstance(value, float | np.floating) and float(value) % 1 > 0
