"""Finding a model's predictors among a table's headings."""

import re
from collections.abc import Mapping, Sequence

from riskglass.core.errors import InputError, quoted, suggestion
from riskglass.core.findings import Finding
from riskglass.core.schema import Schema
from riskglass.core.wording import counted
from riskglass.read.batches import Batches
from riskglass.read.levels import level_key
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
            + " Or name the column with --map NAME=COLUMN."
        )
    columns = [*found, rename.get(schema.outcome.name)]
    if twice := sorted({name for name in found if name and columns.count(name) > 1}):
        raise InputError(f"{quoted(twice)} would stand for two of the model's variables.")
    return [name for name in found if name is not None]


def _encoding_doubt(table: Batches) -> str:
    return "".join(
        f" {note.message} {note.remedy}"
        for note in table.notes
        if isinstance(note, Finding) and note.code == "encoding-assumed"
    )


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
