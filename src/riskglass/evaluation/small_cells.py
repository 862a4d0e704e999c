"""Counts that may be shared: none under five patients, and none that gives one away."""

from collections.abc import Sequence

import numpy as np

from riskglass.core.observations import patients_in
from riskglass.core.records import Floats, Ints
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.core.summary import Count

RARE_LEVELS = "Rare levels together"


def masked(
    rows: Ints, patients: Ints, *, smallest: int = SMALLEST_GROUP, rare: Ints | None = None
) -> list[Count]:
    """Cells whose total is public. Zero is shown.

    A small cell becomes a range. So does the largest other cell: the range that subtraction
    would give, so that the two together say nothing more.

    `rare` has the rows, at all outcomes together, of each group of under five patients, and 0 for
    other groups. Such a cell is hidden even if empty: a zero would tell those patients' outcome.

    >>> [count.text for count in masked(np.array([3, 40, 57]), np.array([3, 40, 57]))]
    ['<5', '40', '56–59']
    """
    counts = [Count(low=count, high=count) for count in rows.tolist()]
    rare = np.zeros_like(rows) if rare is None else rare
    small = ((patients > 0) & (patients < smallest)) | (rare > 0)
    if not small.any():
        return counts
    most = int(np.maximum(rows, rare)[small].max())
    # A few patients may have many rows.
    most = smallest - 1 if most < smallest else 10 * (most // 10 + 1)
    partner = int(np.where(small, -1, rows).argmax())
    if patients[partner] < smallest or small[partner]:
        return [Count(low=0, high=int(rows.sum()))] * len(rows)
    for cell in np.flatnonzero(small):
        counts[cell] = Count(low=0 if rare[cell] else 1, high=most)
    together = int(rows[partner] + rows[small].sum())
    least = sum(counts[cell].low for cell in np.flatnonzero(small))
    counts[partner] = Count(low=max(together - most * int(small.sum()), 0), high=together - least)
    return counts


def masked_table(
    group: Ints, outcome: Ints, patient: Ints, *, shape: tuple[int, int], smallest: int
) -> list[list[Count]]:
    """Rows by outcome level, then by group. Totals must be sums of these ranges, never exact."""
    groups, classes = shape
    cell = outcome * groups + group
    rows = np.bincount(cell, minlength=groups * classes).reshape(classes, groups)
    patients = patients_in(cell, patient, cells=groups * classes).reshape(classes, groups)
    rare = np.where(patients_in(group, patient, cells=groups) < smallest, rows.sum(axis=0), 0)
    return [
        masked(*level, smallest=smallest, rare=rare) for level in zip(rows, patients, strict=True)
    ]


def total(counts: Sequence[Count]) -> Count:
    return sum(counts, Count(low=0, high=0))


def grouped(
    coded: Floats, levels: Sequence[str], patient: Ints, *, smallest: int
) -> tuple[Ints, list[str]]:
    """Each row's group and the groups' names. Missing values come after the last name.

    If several levels are rare, they are put together: the name alone may point to a person.
    """
    group = np.where(np.isnan(coded), len(levels), coded).astype(np.int64)
    patients = patients_in(group, patient, cells=len(levels) + 1)[:-1]
    rare = (patients > 0) & (patients < smallest)
    if rare.sum() < 2:
        return group, list(levels)
    names = [level for level, pooled in zip(levels, rare, strict=True) if not pooled]
    place = np.r_[np.where(rare, len(names), np.cumsum(~rare) - 1), len(names) + 1]
    return place[group], [*names, RARE_LEVELS]
