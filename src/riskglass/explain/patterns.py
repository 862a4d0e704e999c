"""Exact values of a plain sum of shallow trees, in time that does not grow with the background.

A row's pattern at a leaf says which of the players on the way there send it elsewhere. What the
leaf gives each player depends only on the patient's pattern and the entry's. So the entries'
patterns are counted once, and a patient then takes one row of a table for each leaf.
"""

from dataclasses import dataclass
from functools import cache
from math import comb
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from riskglass.core.records import Floats, Ints
from riskglass.explain.kernel.walk import Branches

# A pattern is one byte, and the table doubles with each player on a path.
MOST_ON_A_PATH = 8
MOST_CELLS = 1 << 23
_CELLS_AT_A_TIME = 1 << 19


@dataclass(frozen=True)
class Paths:
    """`levels` has the nodes at each depth, with the bit of each one's player on its path.

    `players` is (leaves, MOST_ON_A_PATH): the player of each bit, and then -1.
    """

    branches: Branches
    levels: list[tuple[Ints, NDArray[np.uint8]]]
    players: Ints

    @classmethod
    def of(cls, branches: Branches, leaves: int) -> Self | None:
        """None if a column has several players, or a path too many."""
        nodes = branches.nodes.reshape(-1, 4).astype(np.int64)
        if (nodes[:, 0] < 0).any():
            return None
        found, levels = np.full((leaves, MOST_ON_A_PATH), -1), []
        level, met = branches.roots >> 1, np.full((len(branches.roots), MOST_ON_A_PATH), -1)
        while len(level):
            player = nodes[level, 1] >> 6
            free = (met == player[:, None]) | (met < 0)
            if not free.any(axis=1).all():
                return None
            met[np.arange(len(level)), free.argmax(axis=1)] = player
            levels.append((level, (1 << free.argmax(axis=1)).astype(np.uint8)))
            children, met = nodes[level, 2:].ravel(), met.repeat(2, axis=0)
            is_leaf = children & 1 == 1
            found[children[is_leaf] >> 1] = met[is_leaf]
            level, met = children[~is_leaf] >> 1, met[~is_leaf]
        return cls(branches, levels, found)

    def patterns(self, slots: Floats) -> NDArray[np.uint8]:
        """(leaves, rows), from each row's slots."""
        nodes, by_slot = self.branches.nodes.reshape(-1, 4), np.ascontiguousarray(slots.T)
        # By reference: nodes at even places and leaves at odd ones.
        failed = np.zeros((2 * max(len(nodes), len(self.players)), len(slots)), dtype=np.uint8)
        for level, bits in self.levels:
            right = by_slot[nodes[level, 0]] > self.branches.threshold[level, None]
            before = failed[2 * level]
            failed[nodes[level, 2]] = before | right * bits[:, None]
            failed[nodes[level, 3]] = before | ~right * bits[:, None]
        return failed[1 : 2 * len(self.players) : 2]


@cache
def _leaf_shares(players: int) -> Floats:
    """A leaf of 1's value to each player: (the entry's pattern, the patient's, players)."""
    bits = np.arange(1 << players)[:, None] >> np.arange(players) & 1
    counts = range(players + 1)
    share = np.array([[1 / (a * comb(a + b, a)) if a else 0.0 for b in counts] for a in counts])
    # The coalition must hold the players that the entry fails, and lack those the patient fails.
    held, lacked = bits[:, None], bits[None]
    a, b = held.sum(axis=2, keepdims=True), lacked.sum(axis=2, keepdims=True)
    reached = ~(held & lacked).any(axis=2, keepdims=True)
    return np.asarray(reached * (held * share[a, b] - lacked * share[b, a]))


class PatternTable:
    """What each leaf gives each player, for every pattern that a patient may have."""

    def __init__(
        self, paths: Paths, leaf_value: Floats, players: int, entries: Floats, weights: Floats
    ) -> None:
        self._paths, sizes = paths, (paths.players >= 0).sum(axis=1)
        self._starts, cells = np.cumsum(1 << sizes) - (1 << sizes), int((1 << sizes).sum())
        self._step = max(_CELLS_AT_A_TIME // max(len(sizes), 1), 1)
        met = np.zeros(cells)
        for start in range(0, len(entries), self._step):
            some = slice(start, start + self._step)
            met += weights[some] @ self._chosen(entries[some], cells)
        self._table = np.zeros((cells, players))
        for size in np.unique(sizes).tolist():
            leaves = np.flatnonzero(sizes == size)
            rows = self._starts[leaves, None] + np.arange(1 << size)
            values = np.tensordot(met[rows] * leaf_value[leaves, None], _leaf_shares(size), 1)
            self._table[rows[:, :, None], paths.players[leaves, None, :size]] = values

    @classmethod
    def if_small(
        cls, branches: Branches, leaf_value: Floats, players: int, entries: Floats, weights: Floats
    ) -> Self | None:
        """`entries` are the background's slots."""
        paths = Paths.of(branches, len(leaf_value))
        if paths is None or players * (1 << (paths.players >= 0).sum(axis=1)).sum() > MOST_CELLS:
            return None
        return cls(paths, leaf_value, players, entries, weights)

    def values(self, slots: Floats) -> Floats:
        """The trees' Shapley values: (patients, players)."""
        parts = (slots[start : start + self._step] for start in range(0, len(slots), self._step))
        return np.concatenate(
            [self._chosen(part, len(self._table)) @ self._table for part in parts]
        )

    def _chosen(self, slots: Floats, cells: int) -> Any:
        """A sparse matrix: for each of these rows, a 1 at its pattern of every leaf."""
        from scipy.sparse import csr_array

        places = (self._paths.patterns(slots).T + self._starts).ravel()
        ends = np.arange(len(slots) + 1) * len(self._starts)
        return csr_array((np.ones(len(places)), places, ends), shape=(len(slots), cells))
