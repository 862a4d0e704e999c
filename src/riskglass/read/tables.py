"""A file or DataFrame in, a typed table out."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from riskglass.core.errors import InputError, suggestion
from riskglass.core.table import Table
from riskglass.read.cells import RawColumn
from riskglass.read.columns import TypedColumn, type_column
from riskglass.read.conventions import Conventions
from riskglass.read.parts import split_columns
from riskglass.read.sources import Source, read_raw
from riskglass.spec.data import ColumnSettings, Reading

_AS_FOUND = Reading()


def read_table(
    source: Source,
    *,
    reading: Reading = _AS_FOUND,
    columns: Mapping[str, ColumnSettings] = {},
    unused: Callable[[str], bool] = lambda name: False,
    whole: Collection[str] = (),
) -> Table:
    """Read a patient table and work out what each column holds.

    `reading` and `columns` say what should not be left to be worked out. Whatever was skipped or
    changed is in the table's ledger. A DataFrame is typed as a file is, and is left unchanged.
    An `unused` column that cannot be typed is kept as text, and stops nothing. A column such as
    "120/80" becomes one for each of its parts, unless it is unused or is to stay `whole`.
    """
    raw = read_raw(source, reading)
    names = [column.name for column in raw.columns]
    raw = split_columns(raw, reading, columns, {*whole, *filter(unused, names)})
    names += [column.name for column in raw.columns if column.part]
    for name in columns:
        if name not in names:
            raise InputError(
                f"There are settings for a column '{name}', but {raw.source} has no such column. "
                f"{suggestion(name, names)}"
            )
    file = Conventions(raw, reading)

    def typed(column: RawColumn) -> TypedColumn:
        read = type_or_keep_as_text if unused(column.name) else type_column
        return read(column, file, columns.get(column.name, ColumnSettings()))

    return assemble(file, map(typed, raw.columns))


def type_or_keep_as_text(
    column: RawColumn, file: Conventions, settings: ColumnSettings
) -> TypedColumn:
    try:
        return type_column(column, file, settings)
    except InputError:
        return type_column(
            column, file, ColumnSettings(kind="text", missing_codes=settings.missing_codes)
        )


def read_cells(source: Source, *, reading: Reading = _AS_FOUND) -> pd.DataFrame:
    """The rows and columns of `read_table`, each cell as the text that was written, trimmed.

    An empty cell is "". What SPSS, Stata or SAS declares cannot be kept beside plain text, so it
    is applied: a category's code is given as its label, and a missing code as "".
    """
    raw = read_raw(source, reading)
    file = Conventions(raw, reading)
    cells = {column.name: as_written(column, file) for column in raw.columns}
    return pd.DataFrame(cells, index=pd.Index(raw.lines, name="line"), dtype=object)


def as_written(column: RawColumn, file: Conventions) -> NDArray[Any]:
    """One column of `read_cells`."""
    written = column.cells.written()
    if not (column.value_labels or column.missing_codes):
        return written
    typed = type_column(column, file, ColumnSettings())
    shown = typed.values if typed.variable.kind == "categorical" else written
    return np.where(pd.isna(typed.values), "", np.asarray(shown, dtype=object))


def assemble(file: Conventions, typed: Iterable[TypedColumn]) -> Table:
    """Put typed columns together."""
    raw = file.raw
    columns = {column.variable.name: column for column in typed}
    frame = pd.DataFrame(
        {name: column.values for name, column in columns.items()},
        index=pd.Index(raw.lines, name="line"),
    )
    form = dict(raw.form)
    if "separator" in form:
        form["decimal"] = file.reading.decimal or (
            "," if file.marks[","] > file.marks["."] else "."
        )
    variables = {name: column.variable for name, column in columns.items()}
    notes = (note for column in columns.values() for note in column.notes)
    declared = frozenset(column.name for column in raw.columns if column.identifies)
    return Table(frame, variables, raw.source, form, identifiers=declared).noting(
        *raw.notes, *notes
    )
