"""Which rows belong together, so that validation never tests a model on a patient it has seen."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from riskglass.checks.duplicates import duplicate_groups, joined, joint
from riskglass.checks.identifiers import row_groups
from riskglass.core.errors import quoted
from riskglass.core.findings import Finding
from riskglass.core.records import Ints
from riskglass.core.table import Table
from riskglass.core.wording import counted


@dataclass(frozen=True)
class Patients:
    """`number` is shared by the rows of one patient and by the copies of one record."""

    number: Ints
    findings: tuple[Finding, ...]


def group_patients(
    table: Table, *, identifiers: Sequence[str], records: Iterable[Sequence[str]]
) -> Patients:
    """Join rows that share an identifier, or that are copies on any set of columns in `records`."""
    rows = np.arange(len(table.frame))
    repeating = [name for name in identifiers if table.frame[name].dropna().duplicated().any()]
    named = joined(rows, *(row_groups(table.frame[name]) for name in repeating))
    copies = [
        duplicate_groups(np.column_stack([table.coded(name) for name in columns]), named)
        for columns in dict.fromkeys(map(tuple, records))
        if columns
    ]
    if repeating:
        whole = table.frame.groupby(list(table.frame), dropna=False, observed=True, sort=False)
        copies.append(joint(np.c_[whole.ngroup().to_numpy(), named]))
    copied = joined(rows, *copies)
    findings = (*_repeated(repeating, named), *_duplicated(copied), *_unnamed(table, repeating))
    return Patients(joined(named, copied), findings)


def _repeated(columns: Sequence[str], named: Ints) -> list[Finding]:
    if not columns:
        return []
    return [
        Finding(
            code="repeated-patients",
            severity="note",
            domain="participants",
            columns=tuple(columns),
            message=f"By {quoted(columns)}, the {len(named):,} rows belong to "
            f"{counted(int(named.max()) + 1, 'patient')}. Each patient's rows stay together in "
            "validation, and intervals resample patients.",
        )
    ]


def _duplicated(copied: Ints) -> list[Finding]:
    repeats = len(copied) - int(copied.max(initial=-1)) - 1
    if not repeats:
        return []
    return [
        Finding(
            code="duplicate-rows",
            severity="warning",
            domain="participants",
            message=f"{counted(repeats, 'row')} of {len(copied):,} "
            f"{'repeats' if repeats == 1 else 'repeat'} the values of an earlier row, more than "
            "chance explains. Copies were kept, and stay together in validation.",
            remedy="If they were entered or merged twice by mistake, remove them from the file.",
        )
    ]


def _unnamed(table: Table, columns: Sequence[str]) -> list[Finding]:
    absent = int(table.frame[list(columns)].isna().all(axis=1).sum()) if columns else 0
    if not absent:
        return []
    return [
        Finding(
            code="identifier-missing",
            severity="warning",
            domain="participants",
            columns=tuple(columns),
            message=f"{quoted(columns)} is empty in {counted(absent, 'row')}. Each such row was "
            "taken to be a different patient.",
            remedy="Fill it in: if those rows repeat a patient, validation flatters the model.",
        )
    ]
