"""Round numbers for knots and cut-offs, and whole numbers for coefficients."""

import math

import numpy as np

from riskglass.core.records import Floats, Ints

_DIGITS = 6


def roundest(low: Floats, high: Floats) -> Floats:
    """In each range, the number with the fewest digits, counting a final 5 as half of one.

    >>> roundest(np.array([96, 126.7, 0.31, -3]), np.array([104, 134, 0.38, 2])).tolist()
    [100.0, 130.0, 0.35, 0.0]
    """
    largest = np.maximum(np.maximum(np.abs(low), np.abs(high)), 1e-300)
    powers = np.ceil(np.log10(largest))[:, None] - np.arange(2 * _DIGITS)
    steps = (10.0 ** powers[:, :, None] * [1, 0.5]).reshape(len(low), -1)
    nearest = np.round((low + high)[:, None] / 2 / steps) * steps
    inside = np.abs(nearest - (low + high)[:, None] / 2) <= (high - low)[:, None] / 2 + 1e-9 * steps
    inside[:, -1] = True
    found = nearest[np.arange(len(low)), inside.argmax(axis=1)]
    return significant(found, 2 * _DIGITS)


def significant(values: Floats, digits: int) -> Floats:
    """Each value to so many significant digits, exactly as it would be typed."""
    return np.array([float(f"{value:.{digits}g}") + 0.0 for value in values.tolist()])


def whole_multiples(values: Floats, precision: Floats, unit: float) -> Ints:
    """Whole numbers that, times `unit`, are near `values` by a `precision` matrix.

    They are rounded one by one, and those that remain make up for each error (Babai).
    """
    root, error = np.linalg.cholesky(precision), np.zeros(len(values))
    whole = np.zeros(len(values), dtype=np.int64)
    for at in reversed(range(len(values))):
        wanted = (values[at] - error @ root[:, at] / root[at, at]) / unit
        # Making up for the others never turns a sign.
        whole[at] = math.floor(wanted + 0.5) if wanted * values[at] > 0 else 0
        error[at] = whole[at] * unit - values[at]
    return whole
