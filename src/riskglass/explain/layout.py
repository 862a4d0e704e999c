"""Lay a model's trees out for the walk."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from riskglass.core.records import Floats, Ints
from riskglass.explain.solvers import MOST_SETTLED
from riskglass.explain.walk import CURVE, Branches
from riskglass.model.parts import LEAF, Trees

Players = tuple[int, ...]


class Layout:
    """Collects nodes and leaves. Every leaf adds one number to one channel.

    `sources` gives each column's players. `reserved` players keep one bit on every path, as
    those in a column of several must; the others take the depth at which a path first meets them.
    """

    def __init__(self, sources: Sequence[Players], reserved: Sequence[int], channels: int) -> None:
        self.sources = sources
        self.constant = np.zeros(channels)
        # 2 * column + missing_left, for each slot of a row and for each block of mixtures.
        self.slots: dict[int, int] = {}
        self.mixtures: dict[int, int] = {}
        self._bits = {player: bit for bit, player in enumerate(reserved)}
        self._mixed: list[list[int]] = []
        self._mixture_cells = 0
        self._roots = [np.empty(0, dtype=np.int64)]
        self._nodes = [np.empty((0, 4), dtype=np.int64)]
        self._thresholds = [np.empty(0)]
        self._values = [np.empty(0)]
        self._channels = [np.empty(0, dtype=np.int64)]

    @property
    def branches(self) -> Branches:
        mixed = np.zeros((len(self._mixed), max(map(len, self._mixed), default=2)), dtype=np.int64)
        for row, numbers in zip(mixed, self._mixed, strict=True):
            row[: len(numbers)] = numbers
        nodes = np.concatenate(self._nodes).astype(np.int32).ravel()
        return Branches(np.concatenate(self._roots), nodes, np.concatenate(self._thresholds), mixed)

    @property
    def leaves(self) -> tuple[Floats, NDArray[np.int32]]:
        """Each leaf's value and channel."""
        return np.concatenate(self._values), np.concatenate(self._channels).astype(np.int32)

    def add_curve(self, players: Players, channel: int) -> None:
        """A node with a leaf for each mixture of `players`. Add these before any trees."""
        leaf, node = sum(map(len, self._values)), sum(map(len, self._nodes))
        self._roots.append(np.array([2 * node]))
        self._nodes.append(np.array([[self._mix(players, 0), 0, 2 * leaf + 1, CURVE]]))
        self._thresholds.append(np.zeros(1))
        self._values.append(np.zeros(1 << len(players)))
        self._channels.append(np.full(1 << len(players), channel))

    def add_trees(self, trees: Trees, weight: float, channel: int) -> bool:
        """Add the trees' outputs to the channels from `channel`, unless the walk cannot do it."""
        levels = self._levels(trees)
        if levels is None:
            return False
        node, tree, tag = (np.concatenate(part) for part in zip(*levels, strict=True))
        split = trees.column[node] != LEAF
        slot = np.zeros(len(node), dtype=np.int64)
        keys = 2 * trees.column[node[split]] + trees.missing_left[node[split]]
        distinct, inverse = np.unique(keys, return_inverse=True)
        slot[split] = np.array([self._slot(int(key)) for key in distinct], dtype=np.int64)[inverse]
        for output in range(trees.outputs):
            value = weight * trees.value[node, output] * ~split
            # A multiclass booster's tree speaks for one class only.
            speaks = np.bincount(tree, value != 0, minlength=len(trees.starts)) > 0
            stump = ~split[: len(trees.starts)]
            self.constant[channel + output] += value[: len(trees.starts)][stump].sum()
            speaks &= ~stump
            inner, outer = speaks[tree] & split, speaks[tree] & ~split
            reference = np.zeros(len(trees.column), dtype=np.int64)
            reference[node[inner]] = 2 * (sum(map(len, self._nodes)) + np.arange(inner.sum()))
            reference[node[outer]] = 2 * (sum(map(len, self._values)) + np.arange(outer.sum())) + 1
            children = reference[trees.left[node[inner]]], reference[trees.right[node[inner]]]
            self._roots.append(reference[trees.starts[speaks]])
            self._nodes.append(np.column_stack([slot[inner], tag[inner], *children]))
            self._thresholds.append(trees.threshold[node[inner]])
            self._values.append(value[outer])
            self._channels.append(np.full(outer.sum(), channel + output))
        return True

    def _levels(self, trees: Trees) -> list[tuple[Ints, Ints, Ints]] | None:
        """Each level's nodes, their trees and their tags; None if too deep or not truly trees."""
        player_of = np.array([players[0] if players else 0 for players in self.sources] + [0])
        bit_of = np.array([self._bits.get(player, -1) for player in player_of.tolist()])
        levels, seen = [], np.zeros(len(trees.column), dtype=np.int64)
        for level in _descend(trees, player_of, track=bool((bit_of < 0).any())):
            column = trees.column[level.node]
            bit = np.where(bit_of[column] < 0, len(self._bits) + level.first_met, bit_of[column])
            np.add.at(seen, level.node, 1)
            if (bit[column != LEAF] >= MOST_SETTLED).any() or (seen[level.node] > 1).any():
                return None
            levels.append((level.node, level.tree, 64 * player_of[column] + bit))
        return levels

    def _slot(self, key: int) -> int:
        players = self.sources[key // 2]
        if len(players) <= 1:
            return self.slots.setdefault(key, len(self.slots))
        if key not in self.mixtures:
            self.mixtures[key] = self._mix(players, self._mixture_cells)
            self._mixture_cells += 1 << len(players)
        return self.mixtures[key]

    def _mix(self, players: Players, start: int) -> int:
        tags = [64 * player + self._bits[player] for player in players]
        self._mixed.append([start, len(players), *tags])
        return -len(self._mixed)


class _Level(NamedTuple):
    node: Ints
    tree: Ints
    first_met: Ints


def _descend(trees: Trees, player_of: Ints, *, track: bool) -> Iterator[_Level]:
    """The nodes level by level and, if tracked, the depth at which each path met their player."""
    node, tree = trees.starts, np.arange(len(trees.starts))
    path = np.empty((len(node), 0), dtype=np.int32)
    while len(node):
        first_met = np.zeros(len(node), dtype=np.int64)
        if track:
            path = np.column_stack([path, player_of[trees.column[node]].astype(np.int32)])
            first_met = (path == path[:, -1:]).argmax(axis=1)
        yield _Level(node, tree, first_met)
        split = trees.column[node] != LEAF
        node = np.column_stack([trees.left[node[split]], trees.right[node[split]]]).ravel()
        tree, path = np.repeat(tree[split], 2), np.repeat(path[split], 2, axis=0)
