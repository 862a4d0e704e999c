"""The compiled walk through decision trees."""

import numba
import numpy as np

from riskglass.core.records import Flags, Floats, Ints


@numba.njit(cache=True, nogil=True)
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
    """Sum the leaves that each row reaches, tree by tree, so a batch changes no row's result."""
    total = np.zeros((columns.shape[0], value.shape[1]))
    for start in starts:
        for row in range(columns.shape[0]):
            node = start
            while column[node] >= 0:
                x = columns[row, column[node]]
                goes_left = x <= threshold[node] or (missing_left[node] and np.isnan(x))
                node = left[node] if goes_left else right[node]
            for output in range(value.shape[1]):
                total[row, output] += value[node, output]
    return total
