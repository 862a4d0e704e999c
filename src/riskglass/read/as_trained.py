"""New patients' columns, in the shape that a model's training table had when it was read."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import pandas as pd
import pyarrow as pa

from riskglass.core.schema import Variable
from riskglass.read.batches import Batches
from riskglass.read.cells import RawColumn, RawTable
from riskglass.read.frames import cell_text
from riskglass.read.matching import same_name
from riskglass.read.parts import part_of


def with_parts(
    table: Batches, predictors: Sequence[Variable], mapped: Mapping[str, str]
) -> Batches:
    """The table with the parts that the model needs, in place of the columns that hold them.

    `mapped` is --map, and may name such a column. A part that has a column of its own is left.
    """
    held: dict[str, list[Variable]] = {}
    for each in predictors:
        if each.part and not same_name(each.name, "", table.names):
            name = mapped.get(each.part.column, each.part.column)
            if heading := name if name in table.names else same_name(name, each.unit, table.names):
                held.setdefault(heading, []).append(each)
    if not held:
        return table

    def names_of(heading: str) -> list[str]:
        return [each.name for each in held[heading]] if heading in held else [heading]

    def split(column: RawColumn, wanted: Collection[str]) -> list[RawColumn]:
        if column.name not in held:
            return [column]
        parts = (each for each in held[column.name] if each.name in wanted)
        return [part_of(column, each.part, each.name) for each in parts if each.part]

    def read(wanted: Collection[str]) -> Iterator[RawTable]:
        headings = {name for name in table.names if not set(wanted).isdisjoint(names_of(name))}
        for raw in table.read(headings):
            columns = (part for column in raw.columns for part in split(column, wanted))
            yield replace(raw, columns=tuple(columns))

    return replace(table, names=[n for name in table.names for n in names_of(name)], read=read)


def unformatted(column: RawColumn, variable: Variable, raw: RawTable) -> RawColumn:
    """A column without its display format, where the model learned from what lies behind it."""
    if variable.kind == "numeric" and column.day_counts:
        return replace(column, content=column.day_counts)
    if not column.textual:
        return column
    fractions = variable.unit != "%" and variable.observed and variable.observed[1] <= 2
    if fractions and raw.form.get("format") == "workbook":
        shown = column.cells.picked(column.cells.saying(r"-?\d+\.?\d*%")).values()
        texts = {text: f"{float(text[:-1]) / 100:.15g}" for text in shown}
    else:
        clock = (level for level in variable.levels if level.count(":") == 2)
        texts = {cell_text(pd.to_timedelta(level, errors="coerce")): level for level in clock}
        texts.pop("", None)
    if not texts:
        return column
    rewritten = pa.array([texts.get(text, text) for text in column.cells.texts], pa.string())
    stored = column.stored_numbers or bool(fractions)
    return replace(column, content=column.cells.rewritten(rewritten), stored_numbers=stored)
