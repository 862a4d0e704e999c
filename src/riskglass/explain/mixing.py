"""Lay out the sieve's splits on columns of several players."""

from collections.abc import Sequence
from functools import cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from riskglass.core.records import Floats, Ints
from riskglass.explain.kernel.mixing import Mixing, Mixtures


def mixing_of(
    players: Sequence[int],
    everyone: int,
    columns: Sequence[Sequence[int]],
    trees: tuple[Ints, Ints, Floats],
    leaves: int,
) -> Mixing:
    """`trees` are roots, nodes and thresholds, and `columns` the rows of `mixed`, as in `Branches`.

    Bit i of a mixture's number is set if it holds `players[i]`, who are some of `everyone`.
    """
    roots, nodes, threshold = trees
    splits = np.flatnonzero(nodes[:, 0] < 0)
    splits = splits[np.argsort(~nodes[splits, 0], kind="stable")]
    read, starts = np.unique(~nodes[splits, 0], return_index=True)
    number = np.full(len(nodes), -1)
    number[splits] = np.arange(len(splits))
    # By reference: twice a node's number, or twice a leaf's plus one.
    branch = np.zeros(2 * max(len(nodes), leaves), dtype=np.uint32)
    level = roots[: len(roots) if len(splits) else 0]
    while len(level := level[level % 2 == 0]):
        own, children = number[level // 2, None], nodes[level // 2, 2:]
        branch[children] = np.where(own < 0, branch[level, None], 2 * own + [1, 2])
        level = children.ravel()
    ordered = np.sort(splits)
    mixtures = np.arange(1 << len(players))
    cells = np.zeros((len(read), len(mixtures)), dtype=np.int64)
    for row, column in zip(cells, read.tolist(), strict=True):
        start, _, *tags = columns[column]
        held = [(mixtures >> players.index(tag >> 6) & 1) << bit for bit, tag in enumerate(tags)]
        row[:] = start + np.sum(held, axis=0)
    return Mixing(
        np.append(starts, len(splits)),
        cells,
        threshold[splits],
        np.column_stack([number[ordered], branch[2 * ordered]]).astype(np.uint32),
        branch[1 : 2 * leaves : 2].copy(),
        *_tables(tuple(players), everyone if players else 0),
    )


@cache
def _tables(players: tuple[int, ...], everyone: int) -> tuple[Mixtures, NDArray[np.uint16]]:
    """`agreeing` and `terms`."""
    mixtures, masks = range(1 << len(players)), np.arange(1 << everyone)
    agreeing = np.zeros((2, len(masks)), dtype=np.uint8)
    for mixture, side in product(mixtures, (0, 1)):
        others = sum(1 << p for bit, p in enumerate(players) if mixture >> bit & 1 == side)
        agreeing[side] |= (masks & others == 0).astype(np.uint8) << mixture
    terms = np.zeros((1 << len(mixtures), 3), dtype=np.uint16)
    # Widest first, so that no term names a player who makes no difference.
    for sides in sorted(product((None, 0, 1), repeat=len(players)), key=lambda s: -s.count(None)):
        held, lacked = (
            sum(1 << p for p, own in zip(players, sides, strict=True) if own == side)
            for side in (0, 1)
        )
        covered, sets = int(agreeing[0, held] & agreeing[1, lacked]), np.arange(len(terms))
        fits = (sets & covered == covered) & ~terms.any(axis=1) & (sets != len(terms) - 1)
        terms[fits, :2], terms[fits, 2] = (held, lacked), sets[fits] & ~covered
    return agreeing, terms
