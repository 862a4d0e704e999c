"""The compiled loop over patients and background entries."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from riskglass.core.records import Flags, Floats, Ints
from riskglass.explain.link import Link
from riskglass.explain.simd import LANES, inner_kernel, kernel
from riskglass.explain.solvers import (
    Scratch,
    Terms,
    draw_turns,
    solve_exact,
    solve_linear,
    solve_sampled,
)
from riskglass.explain.walk import Branches, Trail, walk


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
    each mixture of those players. `outside` is as in `Terms`, pair after pair. A pair is solved
    by formula if `linear`, else exactly if it differs in at most `exact_up_to` players.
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
    """One thread's memory. The first leaves of `leaf_value` are curves', and change by pair."""

    trail: Trail
    scratch: Scratch
    order: Ints
    place: Ints
    gains: Floats
    leaf_value: Floats
    leaf_channel: NDArray[np.int32]


@inner_kernel
def _differing(patient: Ints, entry: Ints, order: Ints, place: Ints) -> int:
    count = 0
    for player in range(len(patient)):
        differs = patient[player] != entry[player]
        order[count], place[player] = player, count if differs else -1
        count += differs
    return count


@kernel
def solve_pairs(
    branches: Branches, link: Link, pairs: Pairs, work: Workspace, values: Floats, variances: Floats
) -> int:
    """Add each pair's weighted values and variances to its patient's (players, outputs).

    Returns the number of leaves reached, or -1 if the trail was too short.
    """
    patients, entries, trail, scratch = pairs.patients, pairs.entries, work.trail, work.scratch
    used = reached = 0
    for row in range(len(values)):
        for entry in range(len(pairs.weights)):
            count = _differing(patients.codes[row], entries.codes[entry], work.order, work.place)
            if count == 0:
                continue
            for player in work.order[:count]:
                for channel in range(work.gains.shape[1]):
                    own = patients.effects[row, player, channel]
                    work.gains[player, channel] = own - entries.effects[entry, player, channel]
            for leaf in range(pairs.heights.shape[2]):
                work.leaf_value[leaf] = pairs.heights[row, entry, leaf]
            slots, mixtures = patients.slots[row], pairs.mixtures[row, entry]
            start, forks = walk(branches, slots, entries.slots[entry], mixtures, work.place, trail)
            if start < 0:
                return -1
            reached += len(trail.queue) - start
            terms = Terms(
                work.order[:count], pairs.base[entry], work.gains, trail.queue[start:],
                trail.forks[:forks], work.leaf_value, work.leaf_channel, pairs.outside[used:],
            )  # fmt: skip
            weight, rounds, own_values = pairs.weights[entry], pairs.rounds[entry], values[row]
            if pairs.linear:
                solve_linear(terms, scratch, weight, own_values)
            elif count <= pairs.exact_up_to:
                solve_exact(terms, link, scratch, weight, own_values)
                used += 1 << count
            else:
                key = patients.keys[row] ^ entries.keys[entry]
                solve_sampled(terms, link, scratch, key, rounds, weight, own_values, variances[row])
                used += rounds * (count + 1) * LANES
    return reached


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
