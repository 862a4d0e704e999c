"""A table that is joined to the patients, and may have millions of rows."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from riskglass.read.batches import BATCH_ROWS, ReadMode
from riskglass.read.cells import Cells, RawTable
from riskglass.read.sources import OneTable, open_table
from riskglass.spec.data import Reading


def read_long_table(source: OneTable, reading: Reading, *, date: str | None) -> RawTable:
    """The cells of a table. A long, tidy text file is split by pyarrow, five times as fast.

    Its totals and notes need not be looked for, since they match no patient's ID.
    """
    table = open_table(source, reading, ReadMode(streamed=True))
    start = next(table.read(table.names))
    tidy = start.form.get("header_line") == "1" and not start.skipped.keys() - {"Empty line"}
    if tidy and "separator" in start.form and len(start.lines) >= BATCH_ROWS // 4:
        return _by_pyarrow(str(source), start, date) or table.whole()
    return table.whole()


def _by_pyarrow(path: str, start: RawTable, date: str | None) -> RawTable | None:
    """None unless each line is one row, and each `date` is written as 2024-01-31 or is empty."""
    types = {name: pa.timestamp("us") if name == date else pa.string() for name in start.names}
    try:
        read = csv.read_csv(
            path,
            csv.ReadOptions(
                skip_rows=1,
                column_names=start.names,
                encoding=start.form["encoding"],
                use_threads=False,
            ),
            csv.ParseOptions(delimiter=start.form["separator"], ignore_empty_lines=False),
            csv.ConvertOptions(column_types=types),
        )
    except (pa.ArrowException, OSError, UnicodeError):
        return None
    columns = []
    for column in start.columns:
        values = read[column.name].combine_chunks()
        content = values if column.name == date else Cells.of(values)
        if column.name != date and pc.any(pc.match_substring(content.distinct, "\n")).as_py():
            return None
        columns.append(replace(column, content=content))
    return replace(start, columns=tuple(columns), lines=np.arange(read.num_rows) + 2)
