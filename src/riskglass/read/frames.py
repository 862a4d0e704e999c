"""A DataFrame's columns as cells."""

from dataclasses import replace
from datetime import date, datetime, time

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from riskglass.read.cells import Cells, RawColumn, RawTable, trimmed
from riskglass.read.headers import column_names
from riskglass.read.limits import check_shape
from riskglass.read.numbers import number_text


def from_frame(frame: pd.DataFrame, *, source: str) -> RawTable:
    """Every row of a frame, numbered from 1. The index is not a column."""
    check_shape(source, rows=len(frame), columns=frame.shape[1])
    headings = [
        " ".join(map(cell_text, name if isinstance(name, tuple) else (name,)))
        for name in frame.columns
    ]
    columns = (
        _column(name, frame.iloc[:, position])
        for position, name in enumerate(column_names(headings, source=source))
    )
    return RawTable(source, tuple(columns), np.arange(1, len(frame) + 1))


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
        return RawColumn(name, _numbers(pa.array(series, from_pandas=True)), stored_numbers=True)
    if isinstance(series.dtype, pd.StringDtype):
        return RawColumn(name, Cells.of(pa.array(series, from_pandas=True)))
    values = series.tolist()
    column = RawColumn(name, Cells.of(pa.array(map(cell_text, values), pa.string())))
    return replace(column, stored_numbers=any(map(is_fraction, values)))


def is_fraction(value: object) -> bool:
    return isinstance(value, float | np.floating) and float(value) % 1 > 0


def _numbers(values: pa.Array | pa.ChunkedArray) -> Cells:
    """Numbers as their shortest texts, so that single-precision 5.1 is 5.1 and not 5.0999999."""
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    if pa.types.is_float16(values.type):
        values = values.cast(pa.float32())
    encoded = values.dictionary_encode(null_encoding="encode")
    distinct = encoded.dictionary
    texts = distinct.cast(pa.string())
    if pa.types.is_floating(distinct.type):
        whole = pc.and_(pc.equal(pc.floor(distinct), distinct), pc.less(pc.abs(distinct), 1e18))
        texts = pc.if_else(whole, distinct.cast(pa.int64(), safe=False).cast(pa.string()), texts)
    return Cells(texts.fill_null(""), encoded.indices.to_numpy())
