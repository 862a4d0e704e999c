"""The sieve, for trees that split on a column of several players, such as a BMI.

No single row decides such a split, so the sieve lets it pass both ways. The few players behind
these columns have at most eight mixtures, which are the bits of a byte. For each pair of rows, the
splits then say which mixtures can reach each leaf that passed.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from riskglass.core.records import Floats, Ints
from riskglass.explain.kernel.sieve import Sifted
from riskglass.explain.kernel.simd import at, inner_kernel

Mixtures = NDArray[np.uint8]
MOST_MIXING = 3
# No set of mixtures needs more terms.
MOST_TERMS = 1 << MOST_MIXING - 1


class Mixing(NamedTuple):
    """The splits on such columns. Branch 0 is every root; split s leads to 2s + 1 and 2s + 2.

    Column c has the splits from `starts[c]`, and its value for mixture m is at `cells[c, m]`.
    `order` lists the splits, parents first, each beside the branch that it lies on.
    `agreeing[0, mask]` are the mixtures that hold all of a mask's players, and `agreeing[1, mask]`
    those that lack them. For each set of mixtures, `terms` has the players that its first term
    holds and lacks, and the mixtures that are then left.
    """

    starts: Ints
    cells: Ints
    threshold: Floats
    order: NDArray[np.uint32]
    leaf_branch: NDArray[np.uint32]
    agreeing: Mixtures
    terms: NDArray[np.uint16]


class MixingScratch(NamedTuple):
    """The mixtures `beyond` each split, `on` each branch and `left` at each leaf; the result."""

    beyond: Mixtures
    on: Mixtures
    left: Mixtures
    found: Sifted


@inner_kernel
def _mark_branches(mixing: Mixing, values: Floats, scratch: MixingScratch) -> None:
    beyond, on = scratch.beyond, scratch.on
    for column in range(len(mixing.cells)):
        splits = slice(mixing.starts[column], mixing.starts[column + 1])
        own, threshold = beyond[splits], mixing.threshold[splits]
        for split in range(len(own)):
            own[split] = 0
        for mixture in range(mixing.cells.shape[1]):
            value, bit = values[mixing.cells[column, mixture]], np.uint8(1 << mixture)
            for split in range(len(own)):
                own[split] |= bit if value > threshold[split] else np.uint8(0)
    on[0] = mixing.agreeing[0, 0]
    for turn in range(len(mixing.order)):
        split, reaching = mixing.order[turn, 0], on[mixing.order[turn, 1]]
        on[at(2 * split + 1)], on[at(2 * split + 2)] = (
            reaching & ~beyond[split],
            reaching & beyond[split],
        )


@inner_kernel
def refine(mixing: Mixing, values: Floats, passed: Sifted, scratch: MixingScratch) -> int:
    """Write the terms of the leaves that `passed` into `scratch.found`, and count them.

    `values` are the pair's `mixtures`. A leaf is always written, and kept only by counting it.
    """
    _mark_branches(mixing, values, scratch)
    leaves, left, found = passed.reached, scratch.left, scratch.found
    waiting = count = 0
    for leaf in leaves:
        reaching = scratch.on[mixing.leaf_branch[leaf]]
        reaching &= mixing.agreeing[0, passed.entry[leaf]]
        reaching &= mixing.agreeing[1, passed.patient[leaf]]
        leaves[at(waiting)], left[at(waiting)] = leaf, reaching
        waiting += reaching != 0
    while waiting:
        kept = 0
        for place in range(waiting):
            leaf, reaching, to = leaves[at(place)], left[at(place)], at(count + place)
            found.entry[to] = passed.entry[leaf] | mixing.terms[reaching, 0]
            found.patient[to] = passed.patient[leaf] | mixing.terms[reaching, 1]
            found.value[to], found.channel[to] = passed.value[leaf], passed.channel[leaf]
            leaves[at(kept)], left[at(kept)] = leaf, mixing.terms[reaching, 2]
            kept += mixing.terms[reaching, 2] != 0
        count, waiting = count + waiting, kept
    return count
