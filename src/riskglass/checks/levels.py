"""A category's levels: finding the one that the user means, and keeping those that are used."""

from collections.abc import Collection

import pandas as pd

from riskglass.core.schema import Variable
from riskglass.core.table import Table
from riskglass.read.levels import LevelMatcher
from riskglass.read.numbers import number_text


def find_level(variable: Variable, text: str) -> str | None:
    """The level that `text` means, whatever its case, as a code or label, or as 1 for 1.0.

    >>> smoker = Variable(name="s", kind="categorical", levels=("No", "Yes"), spellings={"2": "No"})
    >>> [find_level(smoker, text) for text in (" YES", "2.0", "true", "maybe")]
    ['Yes', 'No', 'Yes', None]
    """
    position = LevelMatcher(variable.levels, variable.spellings).position(text)
    return None if position is None else variable.levels[position]


def as_categorical(table: Table, name: str) -> Table:
    """The same table with each value of one column as a level."""
    variable = table.variable(name)
    if variable.kind == "categorical":
        return table
    codes, values = pd.factorize(table.frame[name], sort=True)
    if variable.kind == "numeric":
        levels = tuple(map(number_text, values))
    else:
        levels = tuple(map(str, values))
    update = {"kind": "categorical", "levels": levels, "plausible": None, "observed": None}
    column = pd.Categorical.from_codes(codes, levels)
    return table.with_column(variable.model_copy(update=update), column)


def with_levels(table: Table, name: str, kept: Collection[str]) -> Table:
    """The same table with every other level of one column forgotten, and its cells missing."""
    variable, kept = table.variable(name), set(kept)
    levels = tuple(level for level in variable.levels if level in kept)
    spellings = {text: level for text, level in variable.spellings.items() if level in kept}
    if (levels, spellings) == (variable.levels, variable.spellings):
        return table
    changed = variable.model_copy(update={"levels": levels, "spellings": spellings})
    return table.with_column(changed, table.frame[name].cat.set_categories(levels))


def without_unused_levels(table: Table, name: str) -> Table:
    return with_levels(table, name, table.frame[name].dropna().unique())
