"""Lay a model's trees out for the walk and the sieve."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from riskglass.core.records import Floats, Ints
from riskglass.explain.kernel.mixing import MOST_MIXING, Mixing
from riskglass.explain.kernel.sieve import Sieve
from riskglass.explain.kernel.simd import WORD
from riskglass.explain.kernel.solvers import MOST_SETTLED
from riskglass.explain.kernel.walk import CURVE, Branches
from riskglass.explain.mixing import mixing_of
from riskglass.model.parts import LEAF, Trees

Players = tuple[int, ...]


class _NodeTable:
    """Nodes and leaves, as in `Branches`, while they are collected."""

    def __init__(self) -> None:
        self.nodes = self.leaves = 0
        whole = np.empty(0, dtype=np.int64)
        self._parts = [(whole, whole.reshape(0, 4), np.empty(0), np.empty(0), whole)]

    def add(self, roots: Ints, nodes: Ints, threshold: Floats, value: Floats, channel: int) -> None:
        self._parts.append((roots, nodes, threshold, value, np.full(len(value), channel)))
        self.nodes, self.leaves = self.nodes + len(nodes), self.leaves + len(value)

    def joined(self) -> list[NDArray[Any]]:
        return [np.concatenate(part) for part in zip(*self._parts, strict=True)]


class Layout:
    """Collects trees and curves. Every leaf adds one number to one channel.

    `sources` gives each column's players. `reserved` players keep one bit on every path, as
    those in a column of several must; the others take the depth at which a path first meets them.
    If `sifting`, trees go to the sieve and not the walk. Those that split on a column of several
    players do so only if the players `mixing` in all such columns are few.
    """

    def __init__(
        self,
        sources: Sequence[Players],
        reserved: Sequence[int],
        channels: int,
        *,
        sifting: bool,
        mixing: Sequence[int],
    ) -> None:
        self.sources, self._sifting = sources, sifting
        self._mixing = mixing if sifting and len(mixing) <= MOST_MIXING else ()
        self.constant = np.zeros(channels)
        # 2 * column + missing_left, for each slot of a row and for each block of mixtures.
        # The sieve reads slot 0 at a split on a mixture, so there must be one.
        self.slots: dict[int, int] = {0: 0} if self._mixing else {}
        self.mixtures: dict[int, int] = {}
        self._bits = {player: bit for bit, player in enumerate(reserved)}
        self._mixed: list[list[int]] = []
        self._mixture_cells = 0
        self._walked, self._sifted = _NodeTable(), _NodeTable()

    def branches(self) -> tuple[Branches, Floats, NDArray[np.int32]]:
        """What the walk reads, then each of its leaves' value and channel."""
        roots, nodes, threshold, value, channel = self._walked.joined()
        mixed = np.zeros((len(self._mixed), max(map(len, self._mixed), default=2)), dtype=np.int64)
        for row, numbers in zip(mixed, self._mixed, strict=True):
            row[: len(numbers)] = numbers
        branches = Branches(roots, nodes.astype(np.int32).ravel(), threshold, mixed)
        return branches, value, channel.astype(np.int32)

    @property
    def walks_mixtures(self) -> bool:
        return bool(self.mixtures) and not self._mixing

    def sieve(self) -> tuple[Sieve, Mixing]:
        roots, nodes, threshold, value, channel = self._sifted.joined()
        filler = -len(value) % WORD
        leaves, children = len(value) + filler, nodes[:, 2:]
        places = (children >> 1) + np.where(children & 1, 0, leaves)
        # No row fails a split on a column of several players.
        masks = np.where(nodes[:, 0] < 0, 0, 1 << (nodes[:, 1] >> 6))
        packed = np.column_stack([nodes[:, 0].clip(0), masks, places]).astype(np.uint32)
        blank = np.repeat(np.array([0, 1, 0], dtype=np.uint16), [len(value), filler, len(nodes)])
        value, channel = np.pad(value, (0, filler)), np.pad(channel, (0, filler))
        trees = roots, nodes, threshold
        return (
            Sieve(packed.ravel(), threshold, value, channel.astype(np.int32), blank),
            mixing_of(self._mixing, len(self._bits), self._mixed, trees, leaves),
        )

    def add_curve(self, players: Players, channel: int) -> None:
        """A node with a leaf for each mixture of `players`. Add these before any trees."""
        table = self._walked
        node = np.array([[self._mix(players, 0), 0, 2 * table.leaves + 1, CURVE]])
        heights = np.zeros(1 << len(players))
        table.add(np.array([2 * table.nodes]), node, np.zeros(1), heights, channel)

    def add_trees(self, trees: Trees, weight: float, channel: int) -> bool:
        """Add the trees' outputs to the channels from `channel`, unless the walk cannot do it."""
        levels = self._levels(trees)
        if levels is None:
            return False
        node, tree, tag = (np.concatenate(part) for part in zip(*levels, strict=True))
        count, split = len(trees.starts), trees.column[node] != LEAF
        slot = np.zeros(len(node), dtype=np.int64)
        keys = 2 * trees.column[node[split]] + trees.missing_left[node[split]]
        slot_of = np.zeros(2 * len(self.sources), dtype=np.int64)
        for key in np.flatnonzero(np.bincount(keys)).tolist():
            slot_of[key] = self._slot(key)
        slot[split] = slot_of[keys]
        plain = np.bincount(tree, slot < 0, minlength=count) == 0
        sifted = self._sifting & (plain | bool(self._mixing))
        for output in range(trees.outputs):
            value = weight * trees.value[node, output] * ~split
            self.constant[channel + output] += value[:count].sum()
            # A multiclass booster's tree speaks for one class only.
            speaks = split[:count] & (np.bincount(tree, value != 0, minlength=count) > 0)
            for table, own in ((self._sifted, speaks & sifted), (self._walked, speaks & ~sifted)):
                inner, outer = own[tree] & split, own[tree] & ~split
                reference = np.zeros(len(trees.column), dtype=np.int64)
                reference[node[inner]] = 2 * (table.nodes + np.arange(inner.sum()))
                reference[node[outer]] = 2 * (table.leaves + np.arange(outer.sum())) + 1
                children = reference[trees.left[node[inner]]], reference[trees.right[node[inner]]]
                rows = np.column_stack([slot[inner], tag[inner], *children])
                roots, threshold = reference[trees.starts[own]], trees.threshold[node[inner]]
                table.add(roots, rows, threshold, value[outer], channel + output)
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
