"""Counting patients, where several rows may have one patient's number."""

import numpy as np

from riskglass.core.records import Floats, Ints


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
    ends = []
    for sign in (1, -1):
        lowest = np.full(patient.max() + 1, np.inf)
        np.minimum.at(lowest, patient, sign * values)
        ends.append(sign * float(np.sort(lowest)[count - 1]))
    return ends[0], ends[1]
