"""A quicker way than the walk to find a pair's terms, for models of few players.

A row fails a leaf on the players whose splits, on the way there, send it elsewhere. A mixture of
two rows reaches the leaf only if no player fails it in both. It must then take from the patient
those that the entry fails, and from the entry those that the patient fails. So once each row has
a mask of failures for every leaf, one AND tests a leaf, and many are tested at once.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from riskglass.core.records import Floats
from riskglass.explain.kernel.simd import WORD, append_bits, at, disjoint, inner_kernel

Failures = NDArray[np.uint16]
MOST_SIFTED = 16
# For each byte, the places of its set bits, and then of the others.
_PLACES = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype(np.uint32)


class Sieve(NamedTuple):
    """Trees, parents first. A row's failures list the leaves, in whole words, and then the nodes.

    `nodes` holds four numbers for each: its slot, its player's mask, and its children's places.
    `blank` is where a row's failures start from; the leaves that fill the last word always fail.
    """

    nodes: NDArray[np.uint32]
    threshold: Floats
    leaf_value: Floats
    leaf_channel: NDArray[np.int32]
    blank: Failures


class Sifted(NamedTuple):
    """Terms for the exact solver: the leaves that a pair has `reached`, among those described."""

    reached: NDArray[np.uint32]
    value: Floats
    channel: NDArray[np.int32]
    patient: Failures
    entry: Failures


@inner_kernel
def mark_failures(sieve: Sieve, slots: Floats, failures: Failures) -> None:
    """`failures` must have started as a copy of `sieve.blank`."""
    nodes, leaves = sieve.nodes, len(sieve.leaf_value)
    for node in range(len(sieve.threshold)):
        side = np.int64(slots[nodes[4 * node]] > sieve.threshold[node])
        failed = failures[at(leaves + node)]
        failures[nodes[at(4 * node + 2 + side)]] = failed
        failures[nodes[at(4 * node + 3 - side)]] = failed | nodes[4 * node + 1]


@inner_kernel
def sift(leaves: int, patient: Failures, entry: Failures, reached: NDArray[np.uint32]) -> int:
    """List the leaves that some mixture reaches, and return how many there are."""
    count = 0
    for first in range(0, leaves, WORD):
        word = disjoint(patient, entry, first)
        for shift in range(0, WORD, 8):
            count += append_bits(reached, count, _PLACES, word >> shift & 255, first + shift)
    return count
