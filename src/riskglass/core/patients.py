"""Counting patients, where several rows may have one patient's number."""

import numpy as np

from riskglass.core.records import Floats, Ints
from riskglass.core.schema import SMALLEST_GROUP

# Tukey's "far out" is three spans beyond the quartiles. The span here is wider, so fewer are.
_FAR = 3


def distinct(numbers: Ints) -> Ints:
    """As np.unique, which hashes integers and is far slower when most of them differ."""
    ordered = np.sort(numbers)
    found: Ints = ordered[np.diff(ordered, prepend=ordered[:1] - 1) != 0]
    return found


def count_patients(patient: Ints) -> int:
    """How many different patients these rows belong to.

    >>> count_patients(np.array([7, 2, 7])), count_patients(np.arange(0))
    (2, 0)
    """
    return len(distinct(patient))


def patients_in(cell: Ints, patient: Ints, *, cells: int) -> Ints:
    """How many different patients each cell holds."""
    return np.bincount(distinct(patient * cells + cell) % cells, minlength=cells)


def reached_by(values: Floats, patient: Ints, count: int) -> tuple[float, float]:
    """The lowest and the highest value that `count` patients reach or pass.

    >>> reached_by(np.array([1.0, 2, 3, 4, 9, 9]), np.array([0, 0, 1, 2, 3, 3]), 2)
    (3.0, 4.0)
    """
    return _reached(values, patient, count), -_reached(-values, patient, count)


def _reached(values: Floats, patient: Ints, count: int) -> float:
    """Sorts only as many of the lowest rows as it takes. Infinite if there are too few patients."""
    rows = count
    while rows < 8 * len(values):
        lowest = np.argpartition(values, min(rows, len(values)) - 1)[:rows]
        lowest = lowest[np.argsort(values[lowest])]
        firsts = np.sort(np.unique(patient[lowest], return_index=True)[1])
        if len(firsts) >= count:
            return float(values[lowest[firsts[count - 1]]])
        rows *= 8
    return np.inf


def winsorised(values: Floats, patient: Ints) -> Floats:
    """Far outliers take the fifth patient's value, so that no mean can give them away.

    Among fewer than 17 patients, the quartile serves. Among fewer than five, nothing is kept.

    >>> winsorised(np.r_[np.arange(19.0), 900], np.arange(20))[-3:]
    array([17., 18., 15.])
    """
    known = ~np.isnan(values)
    patients = count_patients(patient[known])
    if patients < SMALLEST_GROUP:
        return np.full(len(values), np.nan)
    rank = min(SMALLEST_GROUP, (patients + 3) // 4)
    low, high = sorted(reached_by(values[known], patient[known], rank))
    reach = _FAR * (high - low)
    far = (values < low - reach) | (values > high + reach)
    return np.where(far, values.clip(low, high), values)
