"""The compiled walk through decision trees, and along curves.

A block of rows descends each tree together, one level at a time and with no branch to guess, so
the processor works on many rows at once. Leaves are added in the order of the trees however the
rows are walked, so a batch changes no bit of a row's result.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from riskglass.core.records import Flags, Floats, Ints

BLOCK = 128
# For fewer rows, repacking the trees costs more than it saves.
FEW_ROWS = 24
# Deeper than this, most rows have reached a leaf, and the rest go on one by one.
LEVELS_TOGETHER = 14

# An unsigned index spares numba's test for a negative one.
_at = np.uint64

Steps = NDArray[np.uint32]
Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function, **options: Any) -> Function:
    """Compile with numba, and keep the result for the next run if there is a folder for it."""
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, **options)(function))
    except RuntimeError:
        # Neither the installation nor the home folder can be written. The folder for temporary
        # files will not do, since other users could put code there.
        return cast(Function, numba.njit(nogil=True, **options)(function))


def _kernel(function: Function) -> Function:
    """Kernels that allocate nothing need no reference counts, and compile faster without them."""
    return compiled(function, no_cfunc_wrapper=True, _nrt=False)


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
    # One layout for every caller, so that each kernel is compiled once.
    by_column = np.require(columns.T, np.float64, ["C", "W"])
    starts = np.ascontiguousarray(starts)
    width, rows = by_column.shape
    total = np.zeros((rows, value.shape[1]))
    nodes = (column, threshold, left, right, missing_left, value)
    if rows < FEW_ROWS:
        fits = _row_by_row(by_column, starts, *nodes, total)
    else:
        steps = np.empty((len(column), 4), dtype=np.uint32)
        depths, slots = np.zeros(len(starts), dtype=np.int64), np.full(2 * width, -1)
        used = _pack(starts, column, left, right, missing_left, steps.ravel(), depths, slots)
        if fits := used >= 0:
            block, places = np.zeros((used + 1) * BLOCK), np.empty(BLOCK, dtype=np.uint32)
            packed = (starts, depths, steps.ravel(), threshold, value)
            _block_by_block(by_column, slots, *packed, block, places, total)
    if not fits:
        raise ValueError(f"the trees read more than the {width} columns given")
    return total


def add_curve(
    x: Floats, breaks: Floats, origins: Floats, coefficients: Floats, total: Floats
) -> None:
    """Add a piecewise polynomial's height at each x to that row of `total`."""
    plain = x.dtype == np.float64 and x.flags.c_contiguous and x.flags.writeable
    _add_curve(x if plain else np.array(x, dtype=float), breaks, origins, coefficients, total)


@_kernel
def _add_curve(
    x: Floats, breaks: Floats, origins: Floats, coefficients: Floats, total: Floats
) -> None:
    degree = coefficients.shape[1] - 1
    for row in range(len(x)):
        # Halving without a branch to guess. A missing value ends in the last piece.
        piece, left = 0, len(origins)
        while left > 1:
            half = left >> 1
            piece += half * (not x[row] <= breaks[_at(piece + half - 1)])
            left -= half
        distance = x[row] - origins[_at(piece)]
        for output in range(total.shape[1]):
            height = coefficients[_at(piece), _at(degree), output]
            for power in range(degree):
                height = (
                    height * distance + coefficients[_at(piece), _at(degree - 1 - power), output]
                )
            total[row, output] += height


@_kernel
def _row_by_row(
    by_column: Floats,
    starts: Ints,
    column: Ints,
    threshold: Floats,
    left: Ints,
    right: Ints,
    missing_left: Flags,
    value: Floats,
    total: Floats,
) -> bool:
    for start in starts:
        for row in range(len(total)):
            node = start
            while column[node] >= 0:
                if column[node] >= len(by_column):
                    return False
                x = by_column[column[node], row]
                goes_left = x <= threshold[node] or (missing_left[node] and x != x)
                node = left[node] if goes_left else right[node]
            for output in range(value.shape[1]):
                total[row, output] += value[node, output]
    return True


@_kernel
def _pack(
    starts: Ints,
    column: Ints,
    left: Ints,
    right: Ints,
    missing_left: Flags,
    steps: Steps,
    depths: Ints,
    slots: Ints,
) -> int:
    """Give each node four `steps`: its slot's start in a block, its children, and its depth.

    A slot is a column with its missing values put on one side. A leaf reads the first, which is
    blank, and leads to itself. Returns the number of other slots, or -1 for an unknown column.
    """
    used = 0
    for tree, start in enumerate(starts):
        node = last = start
        steps[4 * start + 3] = 0
        while node <= last:
            steps[4 * node], steps[4 * node + 1], steps[4 * node + 2] = 0, node, node
            if column[node] >= 0:
                slot = 2 * column[node] + missing_left[node]
                if slot >= len(slots):
                    return -1
                if slots[slot] < 0:
                    used += 1
                    slots[slot] = used
                steps[4 * node] = slots[slot] * BLOCK
                steps[4 * node + 1], steps[4 * node + 2] = left[node], right[node]
                depth = steps[4 * node + 3] + 1
                while last < left[node] or last < right[node]:
                    last += 1
                    steps[4 * last + 3] = 0
                for child in (left[node], right[node]):
                    if depth > steps[4 * child + 3]:
                        steps[4 * child + 3] = depth
                if depth > depths[tree]:
                    depths[tree] = depth
            node += 1
    return used


@_kernel
def _block_by_block(
    by_column: Floats,
    slots: Ints,
    starts: Ints,
    depths: Ints,
    steps: Steps,
    threshold: Floats,
    value: Floats,
    block: Floats,
    places: Steps,
    total: Floats,
) -> None:
    for first in range(0, len(total), BLOCK):
        rows = min(BLOCK, len(total) - first)
        for key, slot in enumerate(slots):
            missing = -np.inf if key & 1 else np.inf
            for row in range(rows if slot >= 0 else 0):
                x = by_column[key >> 1, _at(first + row)]
                block[_at(slot * BLOCK + row)] = x if x == x else missing
        for tree, root in enumerate(starts):
            slot, low, high = steps[4 * root], steps[4 * root + 1], steps[4 * root + 2]
            cut = threshold[root]
            for row in range(rows):
                places[row] = high if block[_at(slot + row)] > cut else low
            for _ in range(1, min(depths[tree], LEVELS_TOGETHER)):
                for row in range(rows):
                    node = np.int64(places[row])
                    beyond = block[_at(steps[4 * node] + row)] > threshold[node]
                    places[row] = steps[_at(4 * node + 1 + beyond)]
            for row in range(rows if depths[tree] > LEVELS_TOGETHER else 0):
                node = np.int64(places[row])
                while steps[_at(4 * node)]:
                    beyond = block[_at(steps[_at(4 * node)] + row)] > threshold[_at(node)]
                    node = np.int64(steps[_at(4 * node + 1 + beyond)])
                places[row] = node
            for output in range(value.shape[1]):
                for row in range(rows):
                    total[_at(first + row), output] += value[places[row], output]
