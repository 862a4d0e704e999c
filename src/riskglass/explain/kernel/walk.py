"""One walk through the trees that serves every mixture of a patient and a background entry.

A coalition is the set of variables (players) taken from the patient; the rest come from the
entry. Where the two part at a split, the walk forks into two regions: the coalitions that hold
that player, and those that lack it. Every leaf reached is a term: a value over one region.

Region 0 is all coalitions. Fork f, counted from 1, divides its parent into region 2f, with the
player, and 2f + 1, without. The walk is breadth first and steers by arithmetic, since a processor
cannot guess which way a split goes and a wrong guess costs more than a step.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from riskglass.core.records import Floats, Ints
from riskglass.explain.kernel.simd import at, inlined, inner_kernel

# Two numbers share a word: a region above a reference, or a player above a parent region.
LOW = 0xFFFFFFFF
# In place of a right child: the node is a curve, with one leaf for each mixture of its sources.
CURVE = -1


class Branches(NamedTuple):
    """Every tree of a model, laid out for the walk.

    A reference is twice a node's number, or twice a leaf's plus one. `nodes` holds four numbers
    for each: the slot of the row that it reads, 64 * player + bit, and references to its
    children. The bit tells the player from the others on the node's path.

    A column of several players has a negative slot, and ~slot is its row in `mixed`: where its
    values start, how many players it has, and 64 * player + bit for each.
    """

    roots: Ints
    nodes: NDArray[np.int32]
    threshold: Floats
    mixed: Ints


class Trail(NamedTuple):
    """What a walk leaves behind. Terms fill `queue` from its end.

    `decided` has two masks for each region: the bits settled, and those settled for the entry.
    """

    queue: Ints
    forks: Ints
    decided: Ints


@inlined
def _mixed_step(
    branches: Branches, node: int, settled: int, lacking: int, mixtures: Floats, place: Ints
) -> tuple[Any, Any]:
    """At a column of several players: (child, -1), or (the node again, the player to fork on)."""
    nodes, mixed = branches.nodes, branches.mixed[at(~branches.nodes[at(4 * node)])]
    state, free, tag = 0, 0, 0
    for source in range(mixed[1]):
        candidate = mixed[at(2 + source)]
        known = settled >> (candidate & 63) & 1
        state |= (known & ~(lacking >> (candidate & 63))) << source
        undecided = (1 - known) & (place[at(candidate >> 6)] >= 0)
        free |= undecided << source
        tag += undecided * (candidate - tag)
    if nodes[at(4 * node + 3)] == CURVE:
        return (2 * node, tag) if free else (nodes[at(4 * node + 2)] + 2 * state, -1)
    beyond, cells = 0, 1 << mixed[1]
    for cell in range(cells):
        beyond += mixtures[at(mixed[0] + state + (cell & free))] > branches.threshold[at(node)]
    # All ones if every mixture that is still open goes the same way, else zero.
    agreed = -np.int64((beyond & (cells - 1)) == 0)
    child = np.int64(nodes[at(4 * node + 2 + (beyond > 0))])
    return (child & agreed) | (2 * node & ~agreed), tag | agreed


@inner_kernel
def walk(
    branches: Branches, patient: Floats, entry: Floats, mixtures: Floats, place: Ints, trail: Trail
) -> tuple[Any, Any]:
    """Fill the trail; return where its terms start, and the number of forks plus one.

    `mixtures` are the values of columns of several players, and `place` is negative for a player
    on which the two rows agree. The start is negative if the queue is too short.
    """
    nodes, queue, decided = branches.nodes, trail.queue, trail.decided
    head, tail, top, forks = 0, len(branches.roots), len(queue) - 1, 1
    for root in range(tail):
        queue[root] = branches.roots[root]
    while head < tail:
        if tail + 2 > top:
            return -1, 0
        region, node = queue[at(head)] >> 32, (queue[at(head)] & LOW) >> 1
        head += 1
        settled, lacking = decided[at(2 * region)], decided[at(2 * region + 1)]
        slot = nodes[at(4 * node)]
        if slot >= 0:
            tag, threshold = np.int64(nodes[at(4 * node + 1)]), branches.threshold[at(node)]
            side = np.int64(patient[at(slot)] > threshold)
            parts = side ^ np.int64(entry[at(slot)] > threshold)
            fork = parts & ~(settled >> (tag & 63))
            side ^= parts & (lacking >> (tag & 63))
            first = np.int64(nodes[at(4 * node + 2 + side)])
            second = np.int64(nodes[at(4 * node + 3 - side)])
        else:
            first, tag = _mixed_step(branches, node, settled, lacking, mixtures, place)
            second, fork = first, np.int64(tag >= 0)
        # The fork and its second child are always written, and kept only by counting them.
        bit = 1 << (tag & 63)
        trail.forks[at(forks)] = (tag >> 6) << 32 | region
        decided[at(4 * forks)] = decided[at(4 * forks + 2)] = settled | bit
        decided[at(4 * forks + 1)], decided[at(4 * forks + 3)] = lacking, lacking | bit
        leaf = first & 1
        queue[at(top if leaf else tail)] = (2 * forks if fork else region) << 32 | first
        top, tail = top - leaf, tail + 1 - leaf  # type: ignore[assignment]
        leaf = second & 1
        queue[at(top if leaf else tail)] = (2 * forks + 1) << 32 | second
        top, tail, forks = top - (leaf & fork), tail + (fork & ~leaf), forks + fork
    return top + 1, forks
