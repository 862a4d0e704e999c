"""Sums of trees and curves: in NumPy for a few patients, and compiled for many.

Loading the compiled kernels takes longer than scoring a few patients without them. Both ways do
the same arithmetic in the same order, so they agree to the last bit.
"""

import sys

import numpy as np

from riskglass.core.records import Flags, Floats, Ints

MOST_UNCOMPILED = 200


def _worth_compiling(rows: int) -> bool:
    return rows > MOST_UNCOMPILED or "riskglass.model.kernel" in sys.modules


def sum_trees(
    columns: Floats,
    starts: Ints,
    column: Ints,
    threshold: Floats,
    left: Ints,
    right: Ints,
    missing_left: Flags,
    value: Floats,
) -> Floats:
    """Sum the leaves that each row reaches in the trees that begin at `starts`."""
    if _worth_compiling(len(columns)):
        from riskglass.model.kernel import sum_trees as compiled

        return compiled(columns, starts, column, threshold, left, right, missing_left, value)
    columns = np.asarray(columns, dtype=np.float64)
    rows, width = columns.shape
    reached = np.repeat(starts, rows)
    walking = np.flatnonzero(column[reached] >= 0)
    while len(walking):
        node = reached[walking]
        if column[node].max() >= width:
            raise ValueError(f"the trees read more than the {width} columns given")
        x = columns[walking % rows, column[node]]
        goes_left = (x <= threshold[node]) | (missing_left[node] & np.isnan(x))
        reached[walking] = np.where(goes_left, left[node], right[node])
        walking = walking[column[reached[walking]] >= 0]
    total = np.zeros((rows, value.shape[1]))
    # NumPy's own sum would add the trees in another order.
    for leaves in reached.reshape(len(starts), rows):
        total += value[leaves]
    return total


def add_curve(
    x: Floats, breaks: Floats, origins: Floats, coefficients: Floats, total: Floats
) -> None:
    """Add a piecewise polynomial's height at each x to that row of `total`."""
    if _worth_compiling(len(x)):
        from riskglass.model.kernel import add_curve as compiled

        compiled(x, breaks, origins, coefficients, total)
        return
    piece = np.searchsorted(breaks, x)
    distance, height = (x - origins[piece])[:, None], coefficients[piece, -1]
    with np.errstate(over="ignore", invalid="ignore"):
        for power in reversed(range(coefficients.shape[1] - 1)):
            height = height * distance + coefficients[piece, power]
        total += height
