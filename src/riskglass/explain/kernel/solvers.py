"""Three ways from the terms of one walk to the Shapley values of one patient against one entry.

`solve_linear` has a formula for each term. `solve_exact` tabulates every coalition.
`solve_sampled` follows random orderings of the players, each with its reverse. Only the players
on which the two rows differ take part: `order` lists them, and `place` is the inverse.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from riskglass.core.records import Floats, Ints
from riskglass.explain.kernel.link import KernelLink, apply_link
from riskglass.explain.kernel.sieve import Sifted
from riskglass.explain.kernel.simd import LANES, add_lanes, at, inlined, inner_kernel, max_lanes
from riskglass.explain.kernel.walk import LOW

# No path through a tree settles more players than a mask has bits.
MOST_SETTLED = 64
# Ternary digits pay while the exact solver's table has no more cells than this for each term.
_CELLS_PER_TERM = 6
# Terms added at a time, so that their queue stays in the nearest cache.
_BATCH = 256
QUEUED_TERMS = 32 * _BATCH
# A table of the masks of so many players stays in the nearest cache.
LOW_PLAYERS = 10


class Terms(NamedTuple):
    """The margins of one pair of rows, as a function of the coalition.

    They are `base` (channels), plus `gains` (players, channels) for each player in the coalition,
    plus the leaves in `reached` whose regions hold it, plus the next rows of `outside`, if it has
    any: what was predicted for each coalition outside the kernel.
    """

    order: Ints
    base: Floats
    gains: Floats
    reached: Ints
    forks: Ints
    leaf_value: Floats
    leaf_channel: NDArray[np.int32]
    outside: Floats


class Scratch(NamedTuple):
    """One thread's working memory, and the tables that the solvers look up.

    `sizes[s]` counts the players in coalition s. `shares[a, b]` is (a - 1)! b! / (a + b)!, the
    Shapley value to each of a players that a region needs when it excludes b others.
    """

    table: Floats
    spare: Floats
    cursor: Ints
    steps: Ints
    sums: Ints
    codes: Ints
    amounts: Floats
    credit: Floats
    spans: NDArray[np.int16]
    bounds: NDArray[np.int16]
    turns: Ints
    moments: Floats
    sizes: NDArray[np.uint8]
    shares: Floats


@inner_kernel
def solve_linear(terms: Terms, scratch: Scratch, weight: float, values: Floats) -> None:
    """For one channel with no link: each term is shared among the forks that led to it."""
    counts, credit, forks = scratch.cursor, scratch.credit, terms.forks
    for player in terms.order:
        values[player, 0] += weight * terms.gains[player, 0]
    counts[0] = 0
    for fork in range(1, len(forks)):
        parent = counts[at(forks[fork] & LOW)]
        counts[2 * fork], counts[2 * fork + 1] = parent + (1 << 32), parent + 1
    for cell in range(4 * len(forks)):
        credit[cell] = 0.0
    for term in terms.reached:
        region, value = term >> 32, terms.leaf_value[at((term & LOW) >> 1)]
        held, lacked = at(counts[at(region)] >> 32), at(counts[at(region)] & LOW)
        credit[at(2 * region)] = value * scratch.shares[held, lacked]
        credit[at(2 * region + 1)] = value * scratch.shares[lacked, held]
    for fork in range(len(forks) - 1, 0, -1):
        cell, parent = 4 * fork, 2 * (forks[at(fork)] & LOW)
        gain = credit[at(cell)] - credit[at(cell + 3)]
        values[at(forks[at(fork)] >> 32), 0] += weight * gain
        credit[at(parent)] = credit[at(cell)] + credit[at(cell + 2)]
        credit[at(parent + 1)] = credit[at(cell + 1)] + credit[at(cell + 3)]


@inner_kernel
def _scatter(terms: Terms, scratch: Scratch, binary: int, stride: int) -> None:
    """Write each term into a table that `_gather` turns into the margin of every coalition.

    Each of the first `binary` players has a bit in a cell's number, set if the term needs it. To
    exclude such a player takes two cells: "regardless" less "with". Each later player has a
    ternary digit (without, with, regardless), so the table is larger but one cell does.
    """
    table, index, steps, channels = scratch.table, scratch.cursor, scratch.steps, len(terms.base)
    for cell in range(channels * stride):
        table[cell] = 0.0
    everyone, unit = stride - (1 << binary), 1
    for channel in range(channels):
        table[channel * stride + everyone] = terms.base[channel]
    for place, player in enumerate(terms.order):
        steps[2 * player] = unit if place < binary else -unit
        steps[2 * player + 1] = unit << 32 if place < binary else -2 * unit
        unit *= 2 if place < binary else 3
        for channel in range(channels):
            table[channel * stride + everyone + steps[2 * player]] = terms.gains[player, channel]
    index[0] = everyone
    for fork in range(1, len(terms.forks)):
        parent, step = index[at(terms.forks[fork] & LOW)], 2 * (terms.forks[fork] >> 32)
        index[2 * fork], index[2 * fork + 1] = (
            parent + steps[at(step)],
            parent + steps[at(step + 1)],
        )
    for first in range(0, len(terms.reached), _BATCH):
        queued = 0
        for term in terms.reached[first : first + _BATCH]:
            leaf = at((term & LOW) >> 1)
            code = index[at(term >> 32)] + terms.leaf_channel[leaf] * stride
            queued = _add_term(scratch, code, terms.leaf_value[leaf], queued)
        _add_queued(scratch, queued)


@inner_kernel
def _scatter_sifted(sifted: Sifted, scratch: Scratch, players: int, stride: int) -> None:
    """Go on from `_scatter`. The steps of a mask's players are summed ahead, in two parts."""
    low, everyone, sums = min(players, LOW_PLAYERS), scratch.cursor[0], scratch.sums
    for part in range(4):
        first, own = low * (part >> 1), sums[part << LOW_PLAYERS :]
        own[0] = everyone * (part == 0)
        for bit in range(players - low if first else low):
            step, later = scratch.steps[2 * (first + bit) + (part & 1)], own[1 << bit :]
            for mask in range(1 << bit):
                later[mask] = own[mask] + step
    span = 1 << LOW_PLAYERS
    for first in range(0, len(sifted.reached), _BATCH):
        queued = 0
        for leaf in sifted.reached[first : first + _BATCH]:
            held, lacked = np.int64(sifted.entry[leaf]), np.int64(sifted.patient[leaf])
            code = sifted.channel[leaf] * stride
            if players > LOW_PLAYERS:
                code += sums[at(2 * span + (held >> LOW_PLAYERS))]
                code += sums[at(3 * span + (lacked >> LOW_PLAYERS))]
                held, lacked = held & (span - 1), lacked & (span - 1)
            code += sums[at(held)] + sums[at(span + lacked)]
            queued = _add_term(scratch, code, sifted.value[leaf], queued)
        _add_queued(scratch, queued)


@inlined
def _add_term(scratch: Scratch, code: int, amount: float, queued: int) -> int:
    """A `code` is a cell, and above it the bits that the term excludes. If any, it is queued."""
    scratch.table[at(code & LOW)] += amount
    scratch.codes[at(queued)], scratch.amounts[at(queued)] = code, amount
    return queued + (code > LOW)


@inner_kernel
def _add_queued(scratch: Scratch, tail: int) -> None:
    """A term that excludes a player is queued again as two that do not.

    A loop over its subsets would do less, but the processor could not guess that loop's length.
    """
    table, codes, amounts = scratch.table, scratch.codes, scratch.amounts
    head = 0
    while head < tail and tail + 2 <= len(codes):
        code, amount = codes[at(head)], amounts[at(head)]
        head += 1
        bit = (code >> 32) & -(code >> 32)
        code -= bit << 32
        table[(code + bit) & LOW] -= amount
        codes[at(tail)], amounts[at(tail)] = code, amount
        codes[at(tail + 1)], amounts[at(tail + 1)] = code + bit, -amount
        tail += 2 * (code > LOW)
    # Only terms that exclude very many players can fill the queue.
    for number in range(head, tail):
        subset = excluded = codes[number] >> 32
        while subset:
            sign = 1 - 2 * (scratch.sizes[subset] & 1)
            table[(codes[number] & LOW) + subset] += sign * amounts[number]
            subset = (subset - 1) & excluded


@inner_kernel
def _gather(table: Floats, channels: int, binary: int, stride: int) -> None:
    """Sum into each coalition the cells that apply to it, one player at a time, in place."""
    blocks, run = channels, stride
    while run > 1 << binary:
        run //= 3
        for block in range(blocks):
            source, target = 3 * run * block, 2 * run * block
            for cell in range(0, run, LANES):
                regardless = source + 2 * run + cell
                add_lanes(table, target + cell, source + cell, table, regardless)
                add_lanes(table, target + run + cell, source + run + cell, table, regardless)
        blocks *= 2
    size = blocks * run
    while run > LANES:
        run >>= 1
        for start in range(0, size, 2 * run):
            for cell in range(start, start + run, LANES):
                add_lanes(table, cell + run, cell + run, table, cell)
    for cell in range(0, size, LANES):
        for run in (1, 2, 4):
            for lane in range(LANES):
                if lane & run:
                    table[at(cell + lane)] += table[at(cell + lane - run)]


@inner_kernel
def _add_outside(table: Floats, stride: int, outside: Floats) -> None:
    for cell in range(len(outside)):
        for channel in range(outside.shape[1]):
            table[channel * stride + cell] += outside[cell, channel]


@inner_kernel
def solve_exact(
    terms: Terms, sifted: Sifted, link: KernelLink, scratch: Scratch, weight: float, values: Floats
) -> None:
    """Add `weight` times the exact values to `values` (players, outputs)."""
    players, channels, table = len(terms.order), len(terms.base), scratch.table
    binary = max(players, 3)
    coalitions = stride = 1 << binary
    room = min(_CELLS_PER_TERM * (len(terms.reached) + len(sifted.reached)), len(table))
    while binary > 3 and channels * stride * 3 // 2 <= room:
        binary, stride = binary - 1, stride * 3 // 2
    _scatter(terms, scratch, binary, stride)
    if len(sifted.reached):
        _scatter_sifted(sifted, scratch, len(terms.gains), stride)
    _gather(table, channels, binary, stride)
    _add_outside(table, coalitions, terms.outside[: 1 << players])
    apply_link(link, table, coalitions, scratch.spare)
    # A player's value is a weighted sum over the coalitions that hold it, less a constant that
    # is the same for all; halving the table gives each sum in turn.
    by_size, sums = scratch.spare, scratch.moments
    for size in range(players + 1):
        by_size[size] = scratch.shares[size, players - size] + scratch.shares[players - size, size]
    for output in range(link.outputs):
        worth = table[output * coalitions : (output + 1) * coalitions]
        nobody = worth[0]
        excess = nobody - worth[(1 << players) - 1]
        for cell in range(1 << players):
            worth[cell] = (worth[cell] - nobody) * by_size[scratch.sizes[cell]]
        for place in range(players - 1, -1, -1):
            sums[place] = _halve(worth, 1 << place)
            excess += sums[place]
        for place, player in enumerate(terms.order):
            values[player, output] += weight * (sums[place] - excess / players)


@inner_kernel
def _halve(worth: Floats, half: int) -> float:
    """Add the second `half` cells to the first, and return their sum."""
    for cell in range(half):
        worth[at(cell)] += worth[at(half + cell)]
    for cell in range(LANES, half, LANES):
        add_lanes(worth, half, half, worth, half + cell)
    total = 0.0
    for cell in range(min(half, LANES)):
        total += worth[at(half + cell)]
    return total


@inner_kernel
def draw_turns(state: np.uint64, players: int, turns: Ints) -> np.uint64:
    """Fill turns[place, lane], from 1, with random orderings: an odd lane reverses the one before.

    The generator is SplitMix64; its new state is returned.
    """
    for lane in range(0, LANES, 2):
        for place in range(players):
            state += np.uint64(0x9E3779B97F4A7C15)
            bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            other = at(np.int64(bits >> np.uint64(32)) * (place + 1) >> 32)
            turns[place, lane] = turns[other, lane]
            turns[other, lane] = place + 1
        for place in range(players):
            turns[place, lane + 1] = players + 1 - turns[place, lane]
    return state


@inner_kernel
def _follow(terms: Terms, scratch: Scratch, stride: int) -> None:
    """Tabulate the margins after each turn of each lane's ordering: [channel, turn, lane].

    Along an ordering, a region holds from the turn of the last player that it needs until the
    turn of the first that it excludes. A span is those starts, then those ends negated, so that
    one maximum narrows them all. A term is added at its start and taken away at its end.
    """
    table, spans, bounds, channels = scratch.table, scratch.spans, scratch.bounds, len(terms.base)
    never, width = len(terms.order) + 1, 2 * LANES
    for cell in range(channels * stride):
        table[cell] = 0.0
    for lane in range(LANES):
        spans[lane], spans[LANES + lane] = 0, -never
        for channel in range(channels):
            table[channel * stride + lane] = terms.base[channel]
    for place, player in enumerate(terms.order):
        for lane in range(LANES):
            turn, cell = scratch.turns[place, lane], 2 * width * player + lane
            bounds[at(cell)], bounds[at(cell + LANES)] = turn, -never
            bounds[at(cell + width)], bounds[at(cell + width + LANES)] = 0, -turn
            for channel in range(channels):
                table[at(channel * stride + turn * LANES + lane)] = terms.gains[player, channel]
    for fork in range(1, len(terms.forks)):
        parent, bound = width * (terms.forks[fork] & LOW), 2 * width * (terms.forks[fork] >> 32)
        max_lanes(spans, 2 * width * fork, parent, bounds, bound)
        max_lanes(spans, 2 * width * fork + width, parent, bounds, bound + width)
    for term in terms.reached:
        leaf, span = at((term & LOW) >> 1), width * (term >> 32)
        cell, value = terms.leaf_channel[leaf] * stride, terms.leaf_value[leaf]
        for lane in range(LANES):
            start = np.int64(spans[at(span + lane)])
            end = max(start, -np.int64(spans[at(span + LANES + lane)]))
            table[at(cell + start * LANES + lane)] += value
            table[at(cell + end * LANES + lane)] -= value
    for channel in range(channels):
        for cell in range(channel * stride + LANES, (channel + 1) * stride, LANES):
            add_lanes(table, cell, cell, table, cell - LANES)


@inner_kernel
def solve_sampled(
    terms: Terms,
    link: KernelLink,
    scratch: Scratch,
    state: np.uint64,
    rounds: int,
    weight: float,
    found: Floats,
) -> None:
    """Add `weight` times the estimated values to found[0], and their variances to found[1].

    An ordering and its reverse make one sample, and a round has LANES orderings.
    """
    players, table, moments = len(terms.order), scratch.table, scratch.moments
    stride, visited = (players + 2) * LANES, (players + 1) * LANES
    for cell in range(2 * players * link.outputs):
        moments[cell] = 0.0
    for done in range(rounds):
        state = draw_turns(state, players, scratch.turns)
        _follow(terms, scratch, stride)
        _add_outside(table, stride, terms.outside[done * visited : (done + 1) * visited])
        apply_link(link, table, stride, scratch.spare)
        for output in range(link.outputs):
            for place in range(players):
                total = squares = 0.0
                for lane in range(0, LANES, 2):
                    forth = output * stride + scratch.turns[place, lane] * LANES + lane
                    back = output * stride + scratch.turns[place, lane + 1] * LANES + lane + 1
                    gain = table[at(forth)] - table[at(forth - LANES)]
                    gain = (gain + table[at(back)] - table[at(back - LANES)]) / 2
                    total, squares = total + gain, squares + gain * gain
                moments[at(2 * (output * players + place))] += total
                moments[at(2 * (output * players + place) + 1)] += squares
    samples = rounds * LANES // 2
    for output in range(link.outputs):
        for place, player in enumerate(terms.order):
            mean = moments[2 * (output * players + place)] / samples
            spread = max(moments[2 * (output * players + place) + 1] / samples - mean * mean, 0.0)
            found[0, player, output] += weight * mean
            found[1, player, output] += weight * weight * spread / (samples - 1)
