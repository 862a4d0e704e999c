"""The compiled loop over patients and background entries."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from riskglass.core.records import Flags, Floats, Ints
from riskglass.explain.kernel.link import KernelLink
from riskglass.explain.kernel.mixing import Mixing, MixingScratch, refine
from riskglass.explain.kernel.sieve import Failures, Sieve, Sifted, mark_failures, sift
from riskglass.explain.kernel.simd import LANES, inner_kernel, kernel
from riskglass.explain.kernel.solvers import (
    Scratch,
    Terms,
    draw_turns,
    solve_exact,
    solve_linear,
    solve_sampled,
)
from riskglass.explain.kernel.walk import Branches, Trail, walk


class Rows(NamedTuple):
    """Patients or background entries, as the kernel reads them.

    `codes` (rows, players) are equal where values are. `slots` are the values that trees compare.
    `effects` (rows, players, channels) are the curves of one player. `keys` seed the orderings.
    """

    codes: Ints
    slots: Floats
    effects: Floats
    keys: NDArray[np.uint64]


class Pairs(NamedTuple):
    """A block of work: each of `patients` against each of `entries`.

    `weights`, `rounds` and `base` (the margins that need no walk) go with the entries. `mixtures`
    and `heights` are (patients, entries, ...): the columns and curves of several players, for
    each mixture of those players. `outside` is as in `Terms`, entry after entry, for one patient.
    A pair is solved by formula if `linear`, else exactly if it differs in at most `exact_up_to`
    players.
    """

    patients: Rows
    entries: Rows
    weights: Floats
    rounds: Ints
    base: Floats
    mixtures: Floats
    heights: Floats
    outside: Floats
    linear: bool
    exact_up_to: int


class Workspace(NamedTuple):
    """One thread's memory. The first leaves of `leaf_value` are curves', and change by pair.

    `failures` has a row for each patient of a block, and a last one for the entry in hand.
    """

    trail: Trail
    scratch: Scratch
    order: Ints
    place: Ints
    gains: Floats
    leaf_value: Floats
    leaf_channel: NDArray[np.int32]
    failures: Failures
    sifted: NDArray[np.uint32]
    mixing: MixingScratch


@inner_kernel
def _differing(patient: Ints, entry: Ints, order: Ints, place: Ints) -> int:
    count = 0
    for player in range(len(patient)):
        differs = patient[player] != entry[player]
        order[count], place[player] = player, count if differs else -1
        count += differs
    return count


@inner_kernel
def _load_curves(pairs: Pairs, work: Workspace, row: int, entry: int) -> None:
    own, other = pairs.patients.effects, pairs.entries.effects
    for player in range(len(work.gains)):
        for channel in range(work.gains.shape[1]):
            work.gains[player, channel] = own[row, player, channel] - other[entry, player, channel]
    for leaf in range(pairs.heights.shape[2]):
        work.leaf_value[leaf] = pairs.heights[row, entry, leaf]


@kernel
def solve_pairs(
    branches: Branches,
    sieve: Sieve,
    mixing: Mixing,
    link: KernelLink,
    pairs: Pairs,
    work: Workspace,
    found: Floats,
) -> tuple[int, int]:
    """Add each pair's weighted values and variances to `found`: (patients, 2, players, outputs).

    Returns the numbers of leaves walked to and sifted; the first is -1 if the trail was too short.
    """
    patients, entries, trail, scratch = pairs.patients, pairs.entries, work.trail, work.scratch
    used = walked = sifted = 0
    for row in range(len(found)):
        mark_failures(sieve, patients.slots[row], work.failures[row])
    for entry in range(len(pairs.weights)):
        weight, rounds, failures = pairs.weights[entry], pairs.rounds[entry], work.failures[-1]
        mark_failures(sieve, entries.slots[entry], failures)
        for row in range(len(found)):
            count = _differing(patients.codes[row], entries.codes[entry], work.order, work.place)
            if count == 0:
                continue
            _load_curves(pairs, work, row, entry)
            slots, mixtures = patients.slots[row], pairs.mixtures[row, entry]
            start, forks = walk(branches, slots, entries.slots[entry], mixtures, work.place, trail)
            if start < 0:
                return -1, 0
            passed = sift(len(sieve.leaf_value), work.failures[row], failures, work.sifted)
            more = Sifted(
                work.sifted[:passed], sieve.leaf_value, sieve.leaf_channel, work.failures[row],
                failures,
            )  # fmt: skip
            if len(mixing.order):
                passed, own = refine(mixing, mixtures, more, work.mixing), work.mixing.found
                more = Sifted(own.reached[:passed], own.value, own.channel, own.patient, own.entry)
            walked, sifted = walked + len(trail.queue) - start, sifted + passed
            terms = Terms(
                work.order[:count], pairs.base[entry], work.gains, trail.queue[start:],
                trail.forks[:forks], work.leaf_value, work.leaf_channel, pairs.outside[used:],
            )  # fmt: skip
            if pairs.linear:
                solve_linear(terms, scratch, weight, found[row, 0])
            elif count <= pairs.exact_up_to:
                solve_exact(terms, more, link, scratch, weight, found[row, 0])
                used += 1 << count
            else:
                key = patients.keys[row] ^ entries.keys[entry]
                solve_sampled(terms, link, scratch, key, rounds, weight, found[row])
                used += rounds * (count + 1) * LANES
    return walked, sifted


@kernel
def fill_turns(key: np.uint64, turns: Ints) -> None:
    """The orderings that `solve_sampled` will follow from this key: (rounds, players, LANES)."""
    for done in range(len(turns)):
        key = draw_turns(key, turns.shape[1], turns[done])


def coalitions(differs: Flags, key: np.uint64, rounds: int, exact_up_to: int) -> Flags:
    """The coalitions of one pair, in the order that `solve_pairs` reads `outside`."""
    count = int(differs.sum())
    if count <= exact_up_to:
        cells = np.arange(1 << count if count else 0, dtype="<u4").view(np.uint8).reshape(-1, 4)
        held = np.unpackbits(cells, axis=1, count=count, bitorder="little").view(bool)
    else:
        turns = np.zeros((rounds, count, LANES), dtype=np.int64)
        fill_turns(key, turns)
        held = turns.transpose(0, 2, 1)[:, None] <= np.arange(count + 1)[:, None, None]
        held = held.reshape(-1, count)
    members = np.zeros((len(held), len(differs)), dtype=bool)
    members[:, differs] = held
    return members
