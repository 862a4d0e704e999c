"""New patients' outcomes, as a model's levels."""

import numpy as np

from riskglass.core.errors import InputError, quoted
from riskglass.core.records import Floats
from riskglass.core.schema import Outcome
from riskglass.core.table import Table
from riskglass.read.cells import brief
from riskglass.read.draft import UNREADABLE
from riskglass.read.levels import LevelMatcher, level_key
from riskglass.read.matching import same_name
from riskglass.read.missing import code_text
from riskglass.read.numbers import number_text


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
