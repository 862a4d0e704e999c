"""Feed a game to the kernel in blocks of bounded size."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from hashlib import blake2b
from itertools import pairwise
from math import comb

import numpy as np
from numpy.typing import NDArray

from riskglass.core.errors import InputError
from riskglass.core.records import Floats, Ints
from riskglass.explain.game import Game
from riskglass.explain.kernel.mixing import MOST_TERMS, MixingScratch
from riskglass.explain.kernel.pairs import Pairs, Rows, Workspace, coalitions, solve_pairs
from riskglass.explain.kernel.sieve import Sifted
from riskglass.explain.kernel.simd import LANES
from riskglass.explain.kernel.solvers import LOW_PLAYERS, MOST_SETTLED, QUEUED_TERMS, Scratch
from riskglass.explain.kernel.walk import Trail
from riskglass.explain.patterns import PatternTable

# The most numbers that one block of mixed or predicted rows holds.
BLOCK = 1 << 19
# The most cells that the exact solver may spend to save time; more would leave the cache.
ROOMY_TABLE = 1 << 16
# A table of every coalition of more players would not fit in memory.
MOST_EXACT = 24


@dataclass(frozen=True)
class Accuracy:
    """The options of `shapley_values` that say when and how to sample."""

    seed: int
    orderings: int
    exact_up_to: int | None

    def __post_init__(self) -> None:
        if self.orderings < 1:
            raise InputError(f"orderings must be at least 1, not {self.orderings}.")
        if self.exact_up_to is not None and not 0 <= self.exact_up_to <= MOST_EXACT:
            raise InputError(f"exact_up_to must be from 0 to {MOST_EXACT}, not {self.exact_up_to}.")


@dataclass(frozen=True)
class Solution:
    """Values and their variances: (rows, predictors, outputs). A group's are at its first."""

    values: Floats
    variances: Floats
    exact: bool


def _codes(values: Floats, game: Game) -> Ints:
    """Whole numbers that are equal where a player's values are, with all missing values alike."""
    codes = np.ascontiguousarray(np.where(np.isnan(values), np.nan, values + 0.0)).view(np.int64)
    for leader in set(game.leaders[game.leaders != np.arange(len(game.leaders))].tolist()):
        together = [row.tobytes() for row in codes[:, game.leaders == leader]]
        codes[:, leader] = _keys(together).view(np.int64)
    return np.ascontiguousarray(codes[:, game.players])


def _keys(labels: list[bytes]) -> NDArray[np.uint64]:
    digests = bytearray().join(blake2b(label, digest_size=8).digest() for label in labels)
    return np.frombuffer(digests, dtype="<u8")


@cache
def _shares() -> Floats:
    counts = range(MOST_SETTLED + 1)
    return np.array([[1 / (a * comb(a + b, a)) if a else 0.0 for b in counts] for a in counts])


class Engine:
    """Solves a game against some background entries. Threads may share it.

    A patient's orderings are drawn from the seed and that patient's own values, and the entries
    are added in order, so the result does not depend on who else is in the batch.
    """

    def __init__(self, game: Game, entries: Floats, weights: Floats, accuracy: Accuracy) -> None:
        self.game, self.entries, self.weights = game, entries, np.array(weights)
        self.rounds = np.maximum(np.rint(accuracy.orderings * weights / LANES), 1).astype(np.int64)
        self._seed = accuracy.seed
        self.branches, self._leaf_value, self._leaf_channel = game.layout.branches()
        self.sieve, self.mixing = game.layout.sieve()
        # A patient's failures are kept while the entries pass by.
        self._patients_at_once = min(max(16 * BLOCK // (len(self.sieve.blank) + 1), 1), 64)
        self._rows = self._describe(entries, numbered=True)
        self._base = game.layout.constant + self._rows.effects.sum(axis=1)
        self._local = threading.local()

    def differences(self, patients: Floats) -> Ints:
        """On how many players each patient differs from each entry."""
        codes = _codes(patients, self.game)
        return np.array([(row != self._rows.codes).sum(axis=1) for row in codes])

    def coalition_counts(self, differences: Ints) -> Ints:
        """How many coalitions the solver visits for each pair."""
        exact = (differences > 0) << np.minimum(differences, self.game.exact_up_to)
        sampled = self.rounds * (differences + 1) * LANES
        return np.where(differences <= self.game.exact_up_to, exact, sampled)

    def solve(self, patients: Floats) -> Solution:
        game, rows = self.game, self._describe(patients, numbered=False)
        found = np.zeros((len(patients), 2, len(game.players), game.link.outputs))
        if self._patterns is None:
            exact = self._solve_pairs(patients, rows, found)
        else:
            exact, curves = True, rows.effects[:, None] - self._rows.effects
            found[:, 0] = (curves * self.weights[:, None, None]).sum(axis=1)
            found[:, 0, :, 0] += self._patterns.values(rows.slots)
        placed = np.zeros((2, *patients.shape, game.link.outputs))
        placed[:, :, game.players] = found.swapaxes(0, 1)
        return Solution(placed[0], placed[1], exact)

    @cached_property
    def _patterns(self) -> PatternTable | None:
        if not self.game.linear:
            return None
        background = self._rows.slots, self.weights
        return PatternTable.if_small(
            self.branches, self._leaf_value, len(self.game.players), *background
        )

    def _solve_pairs(self, patients: Floats, rows: Rows, found: Floats) -> bool:
        """Fill `found` pair by pair, and say whether all were solved exactly."""
        game, differences = self.game, self.differences(patients)
        for some, entries in self._blocks(differences):
            pairs = self._pairs(patients[some], Rows._make(a[some] for a in rows), entries)
            if game.outside is not None:
                predicted = self._predict(patients[some][0], pairs.patients, entries)
                pairs = pairs._replace(outside=np.concatenate([pairs.outside, *predicted]))
            self._run(pairs, found[some])
        return game.linear or bool((differences <= game.exact_up_to).all())

    def leaves_reached(self, patient: Floats, entries: Ints) -> tuple[int, int]:
        """How many leaves are walked to and sifted for one patient; the cheapest solver is run."""
        pairs = self._pairs(patient[None], self._describe(patient[None], numbered=False), entries)
        unused = np.zeros((1, 2, len(self.game.players), self.game.link.outputs))
        return self._run(pairs._replace(linear=True), unused)

    def _describe(self, values: Floats, *, numbered: bool) -> Rows:
        codes = _codes(values, self.game)
        labels = [
            f"{self._seed} {row if numbered else ''} ".encode() + code.tobytes()
            for row, code in enumerate(codes)
        ]
        return Rows(codes, *self.game.describe(values), _keys(labels))

    @cached_property
    def mixed_cells(self) -> int:
        """The numbers that `Game.mix` gives for each pair."""
        return sum(part.size for part in self.game.mix(self.entries[:1], self.entries[:1]))

    def _blocks(self, differences: Ints) -> Iterator[tuple[slice, slice]]:
        """Patients and entries to take together. An outside function sees one patient at a time."""
        patients, entries = differences.shape
        if self.game.outside is None:
            pairs = max(BLOCK // max(4 * self.mixed_cells, 1), 1)
            step = min(max(pairs // entries, 1), self._patients_at_once)
            for row in range(0, patients, step):
                for entry in range(0, entries, pairs):
                    yield slice(row, row + step), slice(entry, entry + pairs)
            return
        for row, counts in enumerate(self.coalition_counts(differences)):
            block = np.cumsum(counts * self.entries.shape[1] + self.mixed_cells) // BLOCK
            edges = [0, *(np.flatnonzero(np.diff(block)) + 1), entries]
            for start, end in pairwise(edges):
                yield slice(row, row + 1), slice(start, end)

    def _pairs(self, patients: Floats, rows: Rows, entries: slice | Ints) -> Pairs:
        return Pairs(
            rows,
            Rows._make(array[entries] for array in self._rows),
            self.weights[entries],
            self.rounds[entries],
            self._base[entries],
            *self.game.mix(patients, self.entries[entries]),
            np.empty((0, self.game.channels)),
            self.game.linear,
            self.game.exact_up_to,
        )

    def _predict(self, patient: Floats, rows: Rows, entries: slice) -> Iterator[Floats]:
        """The outside function at every coalition that the solver will visit."""
        assert self.game.outside is not None
        numbers = np.arange(len(self.entries))[entries]
        differs, keys = (
            rows.codes != self._rows.codes[entries],
            rows.keys ^ self._rows.keys[entries],
        )
        members = [
            coalitions(*pair, self.game.exact_up_to)
            for pair in zip(differs, keys, self.rounds[entries], strict=True)
        ]
        entry = np.repeat(numbers, [len(block) for block in members])
        held = np.zeros((len(entry), len(patient)), dtype=bool)
        held[:, self.game.players] = np.concatenate(members)
        step = max(2 * BLOCK // len(patient), 1)
        for start in range(0, len(entry), step):
            some = slice(start, start + step)
            mixtures = np.where(
                held[some][:, self.game.leaders], patient, self.entries[entry[some]]
            )
            yield np.ascontiguousarray(self.game.outside(mixtures))

    def _run(self, pairs: Pairs, found: Floats) -> tuple[int, int]:
        """Run the kernel, again with a longer trail if columns of several players fill it."""
        if not hasattr(self._local, "work"):
            self._local.work = self._workspace(3 * len(self.branches.threshold) + 8)
        before = found.copy()
        while True:
            if len((work := self._local.work).failures) <= len(found):
                failures = np.tile(self.sieve.blank, (len(found) + 1, 1))
                work = self._local.work = work._replace(failures=failures)
            trees = self.branches, self.sieve, self.mixing
            leaves = solve_pairs(*trees, self.game.link, pairs, work, found)
            if leaves[0] >= 0:
                return leaves
            found[:] = before
            self._local.work = self._workspace(4 * len(work.trail.queue))

    def _workspace(self, length: int) -> Workspace:
        """Memory for a walk of `length` steps. Pages that no walk touches cost nothing."""
        players, channels = len(self.game.players), self.game.channels
        tabulated = 0 if self.game.linear else self.game.exact_up_to
        stride = max(1 << tabulated, (players + 2) * LANES)
        trail = Trail(*(np.zeros(size * length, dtype=np.int64) for size in (1, 1, 4)))
        scratch = Scratch(
            table=np.empty(max(channels * stride, ROOMY_TABLE)),
            spare=np.empty(stride),
            cursor=np.empty(2 * length, dtype=np.int64),
            steps=np.zeros(2 * players + 2, dtype=np.int64),
            sums=np.empty(4 << LOW_PLAYERS, dtype=np.int64),
            codes=np.empty(QUEUED_TERMS, dtype=np.int64),
            amounts=np.empty(QUEUED_TERMS),
            credit=np.empty(4 * length),
            spans=np.empty(4 * LANES * length, dtype=np.int16),
            bounds=np.empty(4 * LANES * players, dtype=np.int16),
            turns=np.zeros((players, LANES), dtype=np.int64),
            moments=np.empty(2 * players * channels),
            sizes=np.bitwise_count(np.arange(1 << tabulated, dtype=np.uint32)),
            shares=_shares(),
        )
        order, place = np.empty((2, players), dtype=np.int64)
        gains = np.empty((players, channels))
        leaves = self._leaf_value.copy(), self._leaf_channel
        sifted = np.empty(len(self.sieve.leaf_value), dtype=np.uint32)
        failures, mixing = self.sieve.blank[None], self._mixing_scratch()
        return Workspace(trail, scratch, order, place, gains, *leaves, failures, sifted, mixing)

    def _mixing_scratch(self) -> MixingScratch:
        splits = len(self.mixing.order)
        leaves = len(self.sieve.leaf_value) if splits else 0
        most = MOST_TERMS * leaves
        found = Sifted(
            np.arange(most, dtype=np.uint32),
            np.empty(most),
            np.empty(most, dtype=np.int32),
            np.empty(most, dtype=np.uint16),
            np.empty(most, dtype=np.uint16),
        )
        beyond, on, left = (np.empty(n, dtype=np.uint8) for n in (splits, 2 * splits + 1, leaves))
        return MixingScratch(beyond, on, left, found)
