"""Finding a model's predictors and outcome among a new table's columns."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from riskglass.core.errors import InputError, quoted, suggestion
from riskglass.core.findings import Finding
from riskglass.core.messages import setting
from riskglass.core.records import Floats
from riskglass.core.schema import Outcome, Schema, Variable
from riskglass.core.table import Table
from riskglass.core.wording import counted
from riskglass.read.batches import Batches
from riskglass.read.cells import RawColumn, RawTable, brief
from riskglass.read.frames import cell_text
from riskglass.read.kinds import UNREADABLE
from riskglass.read.levels import LevelMatcher, level_key
from riskglass.read.missing import code_text
from riskglass.read.numbers import number_text
from riskglass.read.parts import part_of
from riskglass.read.units import split_unit, units_conflict


def find_columns(schema: Schema, table: Batches, rename: Mapping[str, str]) -> list[str]:
    """Each predictor's heading. `rename` maps a name in the model to the table's."""
    headings = table.names
    wanted = [rename.get(name, name) for name in schema.names]
    spare = [name for name in headings if name not in wanted]
    found = [
        name if name in headings else same_name(name, variable.unit, spare)
        for name, variable in zip(wanted, schema.predictors, strict=True)
    ]
    absent = [
        name
        for name, match in zip(wanted, found, strict=True)
        if match is None or (match != name and found.count(match) > 1)
    ]
    if absent:
        hint = suggestion(absent[0], spare) if spare else ""
        raise InputError(
            f"{table.source} lacks {counted(len(absent), 'column')} that the model needs: "
            f"{quoted(absent, most=len(absent))}. Add or rename "
            f"{'it' if len(absent) == 1 else 'them'}; cells may be empty."
            + (f" For '{absent[0]}': {hint}" if hint.startswith("Did") else "")
            + ("" if "".join(absent).isascii() else _encoding_doubt(table))
            + " Or name the column with "
            + setting("map", "COLUMN", of=absent[0])
            + "."
        )
    columns = [*found, rename.get(schema.outcome.name)]
    if twice := sorted({name for name in found if name and columns.count(name) > 1}):
        raise InputError(f"{quoted(twice)} would stand for two of the model's variables.")
    return [name for name in found if name is not None]


def _encoding_doubt(table: Batches) -> str:
    notes = (note for note in table.notes if isinstance(note, Finding))
    return next((" " + note.text for note in notes if note.code == "encoding-assumed"), "")


def find_identifier(name: str | None, spare: Sequence[str]) -> str | None:
    """The ID column's heading, found as a predictor's is, if the table has one."""
    return name if name is None or name in spare else same_name(name, "", spare)


def same_name(name: str, unit: str, candidates: Sequence[str]) -> str | None:
    """The one heading that differs only in case, spacing, or a unit that does not conflict."""

    def stem(heading: str) -> str:
        return re.sub(r"[\s_]+", "", level_key(split_unit(heading)[0]))

    unit = split_unit(name)[1] or unit
    alike = [
        heading
        for heading in candidates
        if stem(heading) == stem(name) and not units_conflict(unit, split_unit(heading)[1])
    ]
    return alike[0] if len(alike) == 1 else None


def with_parts(
    table: Batches,
    predictors: Sequence[Variable],
    mapped: Mapping[str, str],
    kept: Collection[str] = (),
) -> Batches:
    """The table with the parts that the model needs, in place of the columns that hold them.

    `mapped` is --map, and may name such a column. A part that has a column of its own is left.
    A column that is `kept` stays beside its parts.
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
        parts = [each.name for each in held.get(heading, ())]
        return [*parts, heading] if heading in kept or not parts else parts

    def split(column: RawColumn, wanted: Collection[str]) -> list[RawColumn]:
        if column.name not in held:
            return [column]
        parts = (each for each in held[column.name] if each.name in wanted)
        made = [part_of(column, each.part, each.name) for each in parts if each.part]
        return [*made, column] if column.name in kept else made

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


def code_outcome(table: Table, outcome: Outcome, *, column: str | None = None) -> Floats:
    """Each row's position in a model's outcome levels; NaN if missing.

    `column` names the outcome in this table, if it is called something else.
    """
    name = column or outcome.name
    if name not in table.variables:
        name = same_name(name, "", list(table.variables)) or name
    variable = table.variable(name)
    known = f"is not a level of the model's outcome ({quoted(outcome.levels)})"
    for entry in table.ledger:
        if (entry.column, entry.reason) == (name, UNREADABLE):
            raise InputError(
                f"{table.source}, column '{name}', line {entry.lines[0]}: the value {known}. "
                "Correct it, or leave it empty."
            )
    matcher = LevelMatcher(outcome.levels, outcome.spellings)
    missing = {level_key(code_text(code)) for code in outcome.missing_codes}
    codes = {level: code for code, level in variable.spellings.items()}
    rows, distinct = table.frame[name].factorize()
    coded = np.full(len(distinct) + 1, np.nan)
    for at, value in enumerate(distinct):
        text = number_text(value) if variable.kind == "numeric" else str(value)
        code = codes.get(text, text)
        if {level_key(text), level_key(code)} & missing:
            continue
        position = matcher.labelled(code, text)
        if position is None:
            line = table.frame.index[np.argmax(rows == at)]
            raise InputError(
                f"{table.source}, column '{name}', line {line}: '{brief(text)}' {known}. "
                "Recode it, or leave it empty."
            )
        coded[at] = position
    positions: Floats = coded[rows]
    return positions
