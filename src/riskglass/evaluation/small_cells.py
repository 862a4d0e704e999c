"""Counts that may be shared: none under five patients, and none that gives one away."""

from collections.abc import Sequence

import numpy as np

from riskglass.core.observations import patients_in
from riskglass.core.records import Floats, Ints
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.core.summary import Count

RARE_LEVELS = "Rare levels together"


def masked(
    rows: Ints,
    patients: Ints,
    *,
    smallest: int = SMALLEST_GROUP,
    rare: Ints | None = None,
    order: Sequence[int] = (),
) -> list[Count]:
    """Cells whose total is public. Zero is shown.

    A small cell becomes a range. So does the first other cell, in `order`, that has room for it:
    the range that subtraction would give, so that the two together say nothing more. Were the
    largest cell taken, a near tie would give the small one away.

    `rare` has the rows, at all outcomes together, of each group of under five patients, and 0 for
    other groups. Such a cell is hidden even if empty: a zero would tell those patients' outcome.

    >>> [count.text for count in masked(np.array([3, 57, 40]), np.array([3, 57, 40]))]
    ['<5', '56–59', '40']
    """
    rare = np.zeros_like(rows) if rare is None else rare
    small = ((patients > 0) & (patients < smallest)) | (rare > 0)
    if not small.any():
        return _ranges(rows, rows)
    most = int(np.maximum(rows, rare)[small].max())
    # A few patients may have many rows.
    most = smallest - 1 if most < smallest else 10 * (most // 10 + 1)
    lows, highs = np.where(small, rare == 0, rows), np.where(small, most, rows)
    for cell in order or range(len(rows)):
        if small[cell] or not rows[cell]:
            continue
        low, high = rows[cell] - (highs - rows).sum(), rows[cell] + (rows - lows).sum()
        if low >= smallest:
            lows[cell], highs[cell] = low, high
            return _ranges(lows, highs)
        # Shown exactly, a cell that was passed over would tell how full the small ones are.
        lows[cell], highs[cell] = smallest, smallest - 1 + high - low
    return [Count(low=0, high=int(rows.sum()))] * len(rows)


def _ranges(lows: Ints, highs: Ints) -> list[Count]:
    return [Count(low=a, high=b) for a, b in zip(lows.tolist(), highs.tolist(), strict=True)]


def masked_table(
    group: Ints, outcome: Ints, patient: Ints, *, shape: tuple[int, int], smallest: int
) -> list[list[Count]]:
    """Rows by outcome level, then by group. Totals must follow from these ranges alone.

    One large group covers for the small cells of every level. It is the largest in a random half
    of the rows, which a reader cannot reproduce.
    """
    groups, classes = shape
    cell = outcome * groups + group
    rows = np.bincount(cell, minlength=groups * classes).reshape(classes, groups)
    patients = patients_in(cell, patient, cells=groups * classes).reshape(classes, groups)
    rare = np.where(patients_in(group, patient, cells=groups) < smallest, rows.sum(axis=0), 0)
    half = group[np.random.default_rng(0).random(len(group)) < 0.5]
    order = np.argsort(-np.bincount(half, minlength=groups), kind="stable").tolist()
    return [
        masked(*level, smallest=smallest, rare=rare, order=order)
        for level in zip(rows, patients, strict=True)
    ]


def total(counts: Sequence[Count]) -> Count:
    return sum(counts, Count(low=0, high=0))


def within_total(counts: Sequence[Count], rows: int) -> list[Count]:
    """Ranges that add up to `rows`, each as narrow as subtracting the others makes it."""
    whole = total(counts)
    return [
        Count(
            low=max(each.low, rows - whole.high + each.high),
            high=min(each.high, rows - whole.low + each.low),
        )
        for each in counts
    ]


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
