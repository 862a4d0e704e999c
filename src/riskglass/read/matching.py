"""Finding a model's predictors among a table's headings."""

import re
from collections.abc import Mapping, Sequence

from riskglass.core.errors import InputError, quoted, suggestion
from riskglass.core.schema import Schema
from riskglass.core.wording import counted
from riskglass.read.levels import level_key
from riskglass.read.units import split_unit, units_conflict


def find_columns(
    schema: Schema, headings: Sequence[str], rename: Mapping[str, str], source: str
) -> list[str]:
    """Each predictor's heading. `rename` maps a name in the model to the table's."""
    known = (*schema.names, schema.outcome.name)
    for name in rename:
        if name not in known:
            raise InputError(f"The model has no predictor '{name}'. {suggestion(name, known)}")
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
            f"{source} lacks {counted(len(absent), 'column')} that the model needs: "
            f"{quoted(absent, most=len(absent))}. Add or rename "
            f"{'it' if len(absent) == 1 else 'them'}; cells may be empty."
            + (f" For '{absent[0]}': {hint}" if hint.startswith("Did") else "")
        )
    return [name for name in found if name is not None]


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
