"""Who is studied: each criterion in turn takes its rows out, through the ledger."""

import operator
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import date

import pandas as pd

from riskglass.cohort.identity.identifiers import MOST_CATEGORIES
from riskglass.cohort.levels import (
    as_categorical,
    find_level,
)
from riskglass.core.errors import InputError, suggestion
from riskglass.core.findings import Finding
from riskglass.core.records import Flags
from riskglass.core.schema import Variable
from riskglass.core.table import Table
from riskglass.read.levels import yes_or_no
from riskglass.spec.data import Criterion

# Setting -> the test that a row fails by, and the words for that with a number and with a date.
_BOUNDS = {
    "at_least": (operator.lt, "below {}", "before {}"),
    "above": (operator.le, "{} or below", "{} or earlier"),
    "at_most": (operator.gt, "above {}", "after {}"),
    "below": (operator.ge, "{} or above", "{} or later"),
}


def apply_criteria(table: Table, criteria: Iterable[Criterion]) -> Table:
    """The eligible rows. A row is counted under the first criterion that it fails."""
    for criterion in criteria:
        variable = table.variable(criterion.column)
        title = _capitalised(variable.title)
        unknown = table.frame[variable.name].isna().to_numpy()
        table = table.noting(*_undecided(criterion, unknown))
        if criterion.if_missing == "exclude":
            table = table.without_rows(unknown, reason=f"{title} missing")
        failures: dict[str, list[int]] = defaultdict(list)
        for failed, words in _failures(table, criterion):
            failures[criterion.reason or f"{title} {words}"] += table.frame.index[failed].tolist()
        for reason, lines in failures.items():
            table = table.without_rows(table.frame.index.isin(lines), reason=reason)
        if table.frame.empty:
            raise InputError(
                f"No patient in {table.source} is left after the eligibility criterion on "
                f"'{variable.name}'. Check its values and their unit."
            )
    return table


def _undecided(criterion: Criterion, unknown: Flags) -> list[Finding]:
    if not unknown.any():
        return []
    excluded = criterion.if_missing == "exclude"
    return [
        Finding(
            code="eligibility-unknown",
            severity="warning" if excluded and unknown.mean() > 0.05 else "note",
            domain="participants",
            columns=(criterion.column,),
            message=f"Eligibility by '{criterion.column}' is unknown in {unknown.sum():,} of "
            f"{len(unknown):,} rows, where it is empty. They were "
            f"{'excluded' if excluded else 'kept'}.",
            remedy='If empty means eligible, give the criterion if_missing = "keep".'
            if excluded
            else "",
        )
    ]


def _failures(table: Table, criterion: Criterion) -> Iterator[tuple[Flags, str]]:
    variable, column = table.variable(criterion.column), table.frame[criterion.column]
    for setting, (fails, with_number, with_date) in _BOUNDS.items():
        bound = getattr(criterion, setting)
        if bound is None:
            continue
        _require_comparable(variable, setting, bound)
        if isinstance(bound, date):
            failed = fails(column.dt.normalize(), pd.Timestamp(bound, tz=column.dt.tz))
            yield failed.to_numpy(), with_date.format(bound)
        else:
            shown = f"{bound:.10g} {variable.unit}".strip()
            yield fails(table.for_cutoffs(variable.name), bound), with_number.format(shown)
    listed = criterion.keep or criterion.exclude
    if listed is not None:
        among, levels = _among(table, variable, listed)
        if criterion.keep:
            yield ~among & column.notna().to_numpy(), f"is not {' or '.join(levels)}"
        else:
            yield among, f"is {' or '.join(levels)}"


def _among(table: Table, variable: Variable, listed: Iterable[str]) -> tuple[Flags, list[str]]:
    """The rows with any of the listed values, and those values as the table spells them."""
    if variable.kind == "date":
        raise InputError(
            f"'{variable.name}' holds dates, so its eligibility criterion needs bounds, such as "
            "at_least = 2020-01-31."
        )
    table = as_categorical(table, variable.name)
    known = table.variable(variable.name)
    levels = []
    for text in listed:
        level = find_level(known, text)
        if level is None and not _could_occur(variable, text):
            raise InputError(
                f"The eligibility criterion on '{variable.name}' lists '{text}', which is not one "
                f"of its values in {table.source}. {suggestion(text, known.levels)}"
            )
        levels.append(level or text)
    return table.frame[variable.name].isin(levels).to_numpy(), levels


def _could_occur(variable: Variable, text: str) -> bool:
    """A number or a "yes" that nobody has is a fair criterion; any other word is a likely slip."""
    if variable.kind == "numeric":
        return bool(pd.notna(pd.to_numeric(text, errors="coerce")))
    return all(yes_or_no(answer) is not None for answer in (text, *variable.levels))


def _require_comparable(variable: Variable, setting: str, bound: float | date) -> None:
    if variable.kind == ("date" if isinstance(bound, date) else "numeric"):
        return
    holds, fix = {
        "numeric": ("numbers", "Give a number."),
        "date": ("dates", "Give a date, such as 2020-01-31."),
    }.get(variable.kind, ("categories", "List its values in keep or exclude."))
    raise InputError(
        f"The eligibility criterion on '{variable.name}' has {setting} = {bound}, but the column "
        f"holds {holds}. {fix}"
    )


def _capitalised(title: str) -> str:
    """A title fit to begin a line of the participant flow; eGFR keeps its case."""
    return title.capitalize() if title.islower() else title


def refuse_listed_patients(
    table: Table, criteria: Iterable[Criterion], identifiers: Collection[str]
) -> None:
    """Criteria are printed in the report and stored in the model, so none may name a patient."""
    for criterion in criteria:
        name = criterion.column
        listed = criterion.keep or criterion.exclude
        if listed and name in identifiers:
            rows = table.frame[name]
            if len(listed) > MOST_CATEGORIES or rows.nunique() > MOST_CATEGORIES:
                raise InputError(
                    f"The eligibility criterion on '{name}' lists identifiers, which would appear "
                    "in the report and the model file. Mark those rows in a yes/no column, such as "
                    "withdrew, and put the criterion on that."
                )
