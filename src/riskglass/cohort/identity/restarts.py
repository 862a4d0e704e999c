"""Whether an identifier's rows can be one person's, and where its numbering starts again if not."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from riskglass.clinical.recognition import columns_of
from riskglass.cohort.identity.duplicates import joint
from riskglass.cohort.identity.identifiers import MOST_CATEGORIES, row_groups
from riskglass.cohort.names import names_a_source
from riskglass.core.errors import quoted
from riskglass.core.findings import Finding, column_finding
from riskglass.core.messages import setting
from riskglass.core.records import Floats, Ints
from riskglass.core.table import Table
from riskglass.core.wording import counted

# Typing errors: so many identifiers, or this share of the repeated rows.
_FEW, _MISTYPED = 2, 0.05
# Ages with a lower correlation are those of strangers, and with a higher one are not.
_UNRELATED, _RELATED = 0.2, 0.5


@dataclass(frozen=True)
class Conflict:
    """So many `values` of an identifier have both sexes.

    Its numbering starts again in each level of `within`, if one column shows that. So many
    pairs of the two columns are then `left` with both sexes.
    """

    column: str
    sex: str
    values: int
    within: str | None
    left: int

    def finding(self, *, parted: bool) -> Finding:
        named = (self.column, self.sex, *filter(None, [self.within]))
        seen = (
            f"{counted(self.values, 'value')} of '{self.column}' have two sexes in "
            f"'{self.sex}', so they cannot each be one patient's."
        )
        if parted:
            message = (
                f"{seen} The numbering starts again in each '{self.within}', so a patient was "
                "taken to be one value of both columns."
            )
            if self.left:
                message += (
                    f" Two sexes remain in {counted(self.left, 'such pair')}, whose rows stay "
                    "together, so the count may be slightly low."
                )
            remedy = (
                f"If '{self.column}' alone names patients, use " + setting("id", self.column) + "."
            )
            return column_finding(
                "identifier-restarts", named, message, remedy, severity="note",
                domain="participants",
            )  # fmt: skip
        message = (
            f"{seen} The number of patients is uncertain, and probably too low. Rows with one "
            "value still stay together in validation."
        )
        where = quoted([self.within]) if self.within else "site or study"
        remedy = (
            f"Check '{self.sex}'. If the numbering starts again in each {where}, name a column "
            "that differs for every patient with " + setting("id") + "."
        )
        return column_finding("identifier-conflict", named, message, remedy, domain="participants")


def groups_within(table: Table, column: str, within: str) -> Ints:
    """A number for each pair of values. An identifier with a blank in `within` is not parted."""
    groups, level = row_groups(table.frame[column]), pd.factorize(table.frame[within])[0] + 1
    return joint(np.c_[groups, np.where(np.isin(groups, groups[level == 0]), 0, level)])


def conflict_in(
    table: Table, column: str, *, site: str | None = None, outcomes: Collection[str] = ()
) -> Conflict | None:
    """What speaks against `column` naming patients, beyond a few typing errors."""
    variables = [v for v in table.variables.values() if v.name not in (column, *outcomes)]
    sex = next(columns_of("sex", table.variables.values()), None)
    if sex is None:
        return None
    # A third value, such as "unknown", contradicts nothing.
    usual = pd.Index(table.frame[sex].value_counts().index[:2].tolist())
    sexes = usual.get_indexer(pd.Index(table.frame[sex].astype(object))).astype(np.int64)
    groups = row_groups(table.frame[column])
    counts = _by_sex(groups, sexes)
    if not _conflicting(counts):
        return None
    age = next((n for n in columns_of("age", variables) if not table.variable(n).levels), None)
    people = _People(groups, sexes, None if age is None else table.coded(age))
    sources: dict[str, Ints] = {}
    others: dict[str, Ints] = {}
    for name in (v.name for v in variables if v.name not in (sex, age)):
        source = name == site or names_a_source(name)
        if source or table.frame[name].nunique() <= MOST_CATEGORIES:
            pairs = groups_within(table, column, name)
            if people.are_told_apart_by(pairs, source=source):
                (sources if source else others)[name] = pairs
    within = min(sources, key=lambda name: sources[name].max(), default=None)
    if within is None and len({pairs.tobytes() for pairs in others.values()}) == 1:
        within = next(iter(others))
    finer = counts if within is None else _by_sex((sources | others)[within], sexes)
    values, left = (int(np.count_nonzero(each.min(axis=1))) for each in (counts, finer))
    return Conflict(column, sex, values, within, left)


@dataclass(frozen=True)
class _People:
    """Each row's identifier, sex (0, 1, or -1 if unknown) and age."""

    groups: Ints
    sexes: Ints
    ages: Floats | None

    def are_told_apart_by(self, pairs: Ints, *, source: bool) -> bool:
        """Whether finer groups have one sex each, and what they part are strangers.

        A visit or a tooth also leaves one sex in each group, by leaving one row in it. So a
        column that is not named as a site or a study needs the ages, or its own repeats, as proof.
        """
        whole, parts = _by_sex(self.groups, self.sexes), _by_sex(pairs, self.sexes)
        left = parts.min(axis=1).sum()
        if left > whole.min(axis=1).sum() / 10 or not _alike_by_chance(whole, parts):
            return False
        correlation = self._age_correlation(pairs)
        if source or correlation > _RELATED:
            return not correlation > _RELATED
        repeats = parts.sum() - np.count_nonzero(parts.sum(axis=1))
        return bool(correlation < _UNRELATED or (repeats >= 20 and not _conflicting(parts)))

    def _age_correlation(self, pairs: Ints) -> float:
        """Between rows that share an identifier and would be parted; NaN if there are few."""
        if self.ages is None:
            return math.nan
        rows = np.flatnonzero(~np.isnan(self.ages))
        rows = rows[np.lexsort((pairs[rows], self.groups[rows]))]
        parted = (np.diff(self.groups[rows]) == 0) & (np.diff(pairs[rows]) != 0)
        first, second = self.ages[rows[:-1][parted]], self.ages[rows[1:][parted]]
        if len(first) < 30 or not (np.ptp(first) and np.ptp(second)):
            return math.nan
        return float(np.corrcoef(first, second)[0, 1])


def _by_sex(groups: Ints, sexes: Ints) -> Ints:
    """Each group's rows of either sex: (groups, 2)."""
    cells = (2 * groups + sexes)[sexes >= 0]
    return np.bincount(cells, minlength=2 * (groups.max(initial=0) + 1)).reshape(-1, 2)


def _conflicting(counts: Ints) -> bool:
    odd = counts.min(axis=1)
    repeats = counts.sum() - np.count_nonzero(counts.sum(axis=1))
    return bool(np.count_nonzero(odd) > _FEW and odd.sum() > _MISTYPED * repeats)


def _alike_by_chance(whole: Ints, parts: Ints) -> bool:
    """Whether the rows that would be parted share their sex no more often than strangers do."""
    parted = ((whole.sum(axis=1) ** 2).sum() - (parts.sum(axis=1) ** 2).sum()) / 2
    alike = ((whole**2).sum() - (parts**2).sum()) / 2
    chance = ((whole.sum(axis=0) / whole.sum()) ** 2).sum()
    # One patient's repeats are no further evidence, so the error is by patients.
    compared = np.count_nonzero(parts.sum(axis=1)) - np.count_nonzero(whole.sum(axis=1))
    error = math.sqrt(chance * (1 - chance) / compared)
    return bool(alike / parted <= chance + min(3 * error + 0.02, (1 - chance) / 3))
