"""Categorical predictors: numbers that are really labels, and levels too rare to share."""

import re
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from riskglass.checks.identifiers import MOST_CATEGORIES
from riskglass.checks.levels import as_categorical, with_levels
from riskglass.checks.names import names_a_code, names_a_site
from riskglass.clinical.answers import QUESTIONS, meanings
from riskglass.core.findings import Finding
from riskglass.core.ledger import LedgerEntry
from riskglass.core.plan import Plan
from riskglass.core.records import Ints
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.core.table import Table
from riskglass.core.wording import counted
from riskglass.read.levels import yes_or_no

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
                Finding(
                    code="coded-category",
                    severity="note",
                    domain="predictors",
                    columns=(name,),
                    message=f"The {column.nunique()} numbers in '{name}' were taken as categories.",
                    remedy='If they are a quantity, give the column kind = "numeric".',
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
    finding = Finding(
        code="rare-levels",
        severity="note",
        domain="predictors",
        columns=(name,),
        message=f"'{name}' has {counted(len(rare), 'level')} held by fewer than {SMALLEST_GROUP} "
        "patients. That is too few to estimate a risk from, and a level's name could identify "
        f"someone in a shared model, so {counted(len(lines), 'cell')} became missing.",
        remedy="Merge such levels with others, or list the column's levels in study.toml.",
    )
    entry = LedgerEntry("cells-changed", "Rare level made missing", name, tuple(lines))
    return with_levels(table, name, set(table.variable(name).levels) - set(rare)).noting(
        entry, finding
    )
