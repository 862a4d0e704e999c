"""A category's levels: the one that the user means, codes that are labels, and rare levels."""

import re
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from riskglass.clinical.answers import QUESTIONS, meanings
from riskglass.cohort.identity.identifiers import MOST_CATEGORIES
from riskglass.cohort.names import names_a_code, names_a_quantity, names_a_site
from riskglass.core.errors import quoted
from riskglass.core.findings import column_finding
from riskglass.core.messages import setting
from riskglass.core.records import Ints
from riskglass.core.schema import SMALLEST_GROUP, Variable
from riskglass.core.table import LedgerEntry, Table
from riskglass.core.wording import counted
from riskglass.read.levels import LevelMatcher, yes_or_no
from riskglass.read.numbers import number_text
from riskglass.spec.plan import Plan

# More different whole numbers than this are a count or a measurement.
_MOST_CODES = 9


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


def two_values_as_levels(table: Table, plan: Plan) -> Table:
    """Every column of two different numbers, such as 0 and 1, as a category."""
    for name in _free_numbers(table, plan):
        if table.frame[name].nunique() == 2:
            table = as_categorical(table, name)
    return table


def whole_numbers_as_levels(table: Table, plan: Plan, names: Collection[str]) -> Table:
    """Those of these columns that hold a few whole numbers, as ethnicity 1 to 5 does."""
    coded = [
        name
        for name in _free_numbers(table, plan)
        if name in names
        and not (table.variable(name).unit or names_a_quantity(name))
        and _are_codes(table.frame[name].value_counts().sort_index())
    ]
    if not coded:
        return table
    for name in coded:
        table = as_categorical(table, name)
    message = (
        f"The few whole numbers in {quoted(coded)} were taken as categories, so risk need not "
        "follow them in a straight line. The model can still use their order."
    )
    remedy = (
        "If a column is a quantity, use " + setting("columns.kind", "numeric", of=coded[0]) + "."
    )
    return table.noting(column_finding("coded-category", coded, message, remedy, severity="note"))


def _free_numbers(table: Table, plan: Plan) -> list[str]:
    """The numeric columns that no setting needs as numbers."""
    points = (name for curve in plan.steps.curves.values() for name in curve)
    declared = (name for name, settings in plan.columns.items() if settings.kind)
    parts = (plan.outcome, plan.id, plan.site, *plan.time_columns)
    needed = {*parts, *declared, *plan.derive.add, *plan.steps.monotone, *points}
    if plan.factors is not None:
        confirmed = (name for factor in plan.factors.confirm.values() for name in factor)
        explored = (plan.factors.columns or table.variables) if plan.factors.explore else ()
        needed |= {*confirmed, *explored}
    return [n for n, each in table.variables.items() if each.kind == "numeric" and n not in needed]


def _are_codes(counts: pd.Series) -> bool:
    """Whether these are a few whole numbers, and not a count that tails off."""
    values, rows = counts.index.to_numpy(), counts.to_numpy()
    if not 2 < len(values) <= _MOST_CODES or (values % 1 != 0).any():
        return False
    if values[0] > 1 and np.median(np.diff(values)) == 1:
        return False  # A stretch of a scale, such as ages 12 to 17 or a few calendar years.
    common = rows >= max(SMALLEST_GROUP, 0.01 * rows.sum())
    falls = (np.diff(np.maximum(rows[rows.argmax() :], SMALLEST_GROUP)) <= 0).all()
    thin = not common[-1] or (values[0] == 0 and rows[-1] < 0.02 * rows.sum())
    # The next patient's count may be higher still, and would be no level.
    return bool(common.mean() > 0.5 and not (falls and thin))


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


# Grades and scores, such as 3, IV, 2+, B or T4a, cannot be anyone's name or number.
_GRADE = re.compile(
    r"(stage |grade |class )?([<>≤≥]?\d{1,2}\+?|[a-z]\d?[a-c]?|[iv]{1,4}[a-c]?|\++)"
)


def codes_as_levels(table: Table, plan: Plan, predictors: Iterable[str]) -> Table:
    """Treat the few numbers in a column such as clinic_id as labels, not as a quantity."""
    for name in predictors:
        column, declared = table.frame[name], name in plan.columns and plan.columns[name].kind
        if table.variable(name).kind != "numeric" or declared:
            continue
        coded = names_a_code(name) or names_a_site(name)
        if coded and 2 < column.nunique() <= MOST_CATEGORIES and (column.dropna() % 1 == 0).all():
            table = as_categorical(table, name).noting(
                column_finding(
                    "coded-category",
                    [name],
                    f"The {column.nunique()} numbers in '{name}' were taken as categories.",
                    "If they are a quantity, use "
                    + setting("columns.kind", "numeric", of=name)
                    + ".",
                    severity="note",
                )
            )
    return table


def shareable_levels(
    table: Table, plan: Plan, predictors: Iterable[str], patient: Ints
) -> tuple[Table, list[str]]:
    """The table without its rare levels, and the columns that would have nothing left to say."""
    too_rare = []
    for name in predictors:
        rare = _rare_levels(table, plan, name, patient)
        if rare and table.frame[name].nunique() - len(rare) < 2:
            too_rare.append(name)
        else:
            table = _without_rare_levels(table, name, rare)
    return table, too_rare


def shareable_groups(table: Table, plan: Plan, patient: Ints) -> Table:
    """The same for columns that are not modelled, but whose levels the report prints."""
    sexes = [name for name, variable in table.variables.items() if variable.role == "sex"]
    described = (*plan.describe.columns, plan.describe.by or "") if plan.describe else ()
    for name in dict.fromkeys([*sexes, *plan.subgroups, *described]):
        if name in table.variables and name != plan.outcome:
            table = _without_rare_levels(table, name, _rare_levels(table, plan, name, patient))
    return table


def _rare_levels(table: Table, plan: Plan, name: str, patient: Ints) -> list[str]:
    """Levels whose names must stay out of a shared model: few patients have them, and they
    could be anything that someone typed."""
    variable = table.variable(name)
    declared = name in plan.derive.add or (name in plan.columns and plan.columns[name].levels)
    if variable.kind != "categorical" or declared or name == plan.site:
        return []
    holders = pd.Series(patient).groupby(table.frame[name].to_numpy()).nunique()
    labelled = {level for text, level in variable.spellings.items() if text.isdigit()}
    if question := QUESTIONS.get(variable.role):
        labelled |= set(meanings(question, name, variable.levels, yes_or_no))
    return [
        level
        for level in holders.index[holders < SMALLEST_GROUP]
        if level not in labelled
        and yes_or_no(level) is None
        and not _GRADE.fullmatch(level.casefold())
    ]


def _without_rare_levels(table: Table, name: str, rare: Collection[str]) -> Table:
    """Make those levels missing, which is also what prediction does with a level it never saw."""
    if not rare:
        return table
    lines = table.frame.index[np.asarray(table.frame[name].isin(rare))].tolist()
    finding = column_finding(
        "rare-levels",
        [name],
        f"'{name}' has {counted(len(rare), 'level')} held by fewer than {SMALLEST_GROUP} "
        "patients. That is too few to estimate a risk from, and a level's name could identify "
        f"someone in a shared model, so {counted(len(lines), 'cell')} became missing.",
        "Merge such levels with others, or list them with " + setting("columns.levels") + ".",
        severity="note",
    )
    entry = LedgerEntry("cells-changed", "Rare level made missing", name, tuple(lines))
    return with_levels(table, name, set(table.variable(name).levels) - set(rare)).noting(
        entry, finding
    )
