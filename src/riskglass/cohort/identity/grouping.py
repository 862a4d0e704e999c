"""Which rows belong together, so that validation never tests a model on a patient it has seen."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from riskglass.cohort.identity.duplicates import duplicate_groups, joined, joint
from riskglass.cohort.identity.identifiers import row_groups
from riskglass.cohort.identity.likeness import Ranks, mean_known, pairs_within
from riskglass.cohort.identity.near_copies import near_copies
from riskglass.cohort.identity.restarts import Conflict, conflict_in, groups_within
from riskglass.core.errors import quoted
from riskglass.core.findings import Finding, column_finding
from riskglass.core.messages import setting
from riskglass.core.records import Ints
from riskglass.core.table import Table
from riskglass.core.wording import counted, listed


@dataclass(frozen=True)
class Grouping:
    """Rows joined by any of `identifiers`, or by being copies on a set of columns.

    An identifier in `within` names a patient only together with that other column. The columns
    in `sets`, and the patients and groups that `near` copies make, join rows as well.
    """

    table: Table
    identifiers: Sequence[str]
    copies: Mapping[tuple[str, ...], Ints] = field(default_factory=dict)
    within: Mapping[str, str] = field(default_factory=dict)
    conflicts: Sequence[Conflict] = ()
    sets: Sequence[str] = ()
    near: tuple[Ints, Ints] | None = None

    @classmethod
    def checked(
        cls,
        table: Table,
        identifiers: Sequence[str],
        *,
        given: str | None,
        site: str | None = None,
        outcomes: Collection[str] = (),
    ) -> Self:
        """With each identifier set against sex. The one that the user has `given` is not parted."""
        repeating = cls(table, identifiers)._repeating
        found = (conflict_in(table, name, site=site, outcomes=outcomes) for name in repeating)
        conflicts = [each for each in found if each is not None]
        within = {c.column: c.within for c in conflicts if c.within and c.column != given}
        return cls(table, identifiers, within=within, conflicts=conflicts)

    def with_copies(self, columns: Iterable[str]) -> Self:
        """The same grouping, with rows that are copies on these columns joined as well."""
        names = tuple(columns)
        if not names or names in self.copies:
            return self
        values = np.column_stack([self.table.coded(name) for name in names])
        return replace(self, copies={**self.copies, names: duplicate_groups(values, self._named)})

    def with_near_copies(self, columns: Collection[str]) -> Self:
        """The same, with rows joined that seem to be one patient's, unless a column says whose."""
        if self._repeating:
            return self
        return replace(self, near=near_copies(Ranks.of(self.table, columns), self.patient))

    def copy_numbers(self, columns: Collection[str], outcome: str) -> list[str]:
        """Those columns that only count copies of each patient, as an imputation's number does."""
        frame, patient = self.table.frame, self._likely
        if 2 * (patient.max(initial=0) + 1) > 1.1 * len(patient):
            return []
        ranks = Ranks.of(self.table, [*columns, *({outcome} & set(frame))])
        same = 1 - mean_known(np.sign(ranks.gaps(*pairs_within(patient))))
        tags = [
            name
            for name, share in zip(ranks.names, same, strict=True)
            if share < 0.05
            and name != outcome
            and frame[name].value_counts().min() > 0.8 * patient.max()
        ]
        others = ranks.measured & ~np.isin(ranks.names, tags)
        # At visits, the outcome or some measurement is new each time.
        steady = outcome not in ranks.names or same[-1] > 0.9
        copies = others.any() and same[others].min() > 0.15 and np.median(same[others]) > 0.5
        return tags if steady and copies else []

    @cached_property
    def patient(self) -> Ints:
        """A number from 0 for each row, shared by the rows that must stay together."""
        sets = (row_groups(self.table.frame[name]) for name in self.sets)
        return joined(self._named, *self.copies.values(), *sets, *(self.near or ()))

    def counted(self, table: Table, *, named: bool) -> Table:
        """With each row's patient. Neither a set nor a copy makes two identified patients one."""
        person = self._named if named or self.sets else self._likely
        return replace(table, person=pd.Series(person, index=table.frame.index))

    @property
    def findings(self) -> tuple[Finding, ...]:
        frame, repeating = self.table.frame, self._repeating
        copied = joined(np.arange(len(frame)), *self.copies.values())
        if repeating:
            # Within one patient only a row repeated in full is a copy; two teeth may well agree.
            whole = np.column_stack([pd.factorize(frame[name])[0] + 1 for name in frame])
            copied = joined(copied, joint(whole))
        return (
            *(each.finding(parted=each.column in self.within) for each in self.conflicts),
            *_repeated([*dict.fromkeys([*repeating, *self.within.values()])], self._named),
            *_matched(self.sets),
            *_duplicated(copied),
            *([] if self.near is None else [_nearly_duplicated(self._likely, self.patient)]),
            *_unnamed(self.table, repeating or self.identifiers),
        )

    @cached_property
    def _likely(self) -> Ints:
        return joined(self._named, *self.copies.values(), *(self.near or ())[:1])

    @cached_property
    def _repeating(self) -> list[str]:
        return [name for name in self.identifiers if not self.table.frame[name].dropna().is_unique]

    @cached_property
    def _named(self) -> Ints:
        groups = (
            groups_within(self.table, name, self.within[name])
            if name in self.within
            else row_groups(self.table.frame[name])
            for name in self._repeating
        )
        return joined(np.arange(len(self.table.frame)), *groups)


def _repeated(columns: Sequence[str], named: Ints) -> list[Finding]:
    if not columns or named.max() + 1 == len(named):
        return []
    by = listed([quoted([name]) for name in columns])
    return [
        Finding(
            code="repeated-patients",
            severity="note",
            domain="participants",
            columns=tuple(columns),
            message=f"By {by}, the {len(named):,} rows belong to "
            f"{counted(int(named.max()) + 1, 'patient')}. Each patient's rows stay together in "
            "validation, and intervals allow for the repeats.",
            remedy="If the numbering starts again at each site or study, that count is too low: "
            "name a column that differs for every patient with " + setting("id") + ".",
        )
    ]


def _matched(sets: Sequence[str]) -> list[Finding]:
    if not sets:
        return []
    return [
        Finding(
            code="matched-sets",
            severity="note",
            domain="participants",
            columns=tuple(sets),
            message=f"{quoted(sets)} groups different patients, as matching does. Each set stays "
            "together in validation, and intervals allow for that.",
            remedy="If it names the patients themselves, name it with " + setting("id") + ".",
        )
    ]


def _nearly_duplicated(person: Ints, group: Ints) -> Finding:
    return Finding(
        code="near-copies",
        severity="warning",
        domain="participants",
        message="Many rows resemble another row more than different patients do, as one patient's "
        f"visits would. The {len(person):,} rows seem to be those of about {person.max() + 1:,} "
        f"patients, and were put in {group.max() + 1:,} groups that stay together in validation. "
        "A patient whose rows were not all found still flatters the model.",
        remedy="Add a column that names the patient, and name it with " + setting("id") + ".",
    )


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
        column_finding(
            "identifier-missing",
            columns,
            f"{quoted(columns)} is empty in {counted(absent, 'row')}. Each such row was "
            "taken to be a different patient.",
            "Fill it in: if those rows repeat a patient, validation flatters the model.",
            domain="participants",
        )
    ]
