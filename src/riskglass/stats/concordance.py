"""Harrell's and Uno's C: how often the patient who had the event first had the higher risk."""

import math

import numpy as np

from riskglass.core.records import Floats, Ints
from riskglass.stats.roc import Area
from riskglass.stats.survival import COMPETING, EVENT, reverse_kaplan_meier
from riskglass.stats.uncertainty import Clusters


def _later_and_lower(turn: Ints, rank: Ints, mass: Floats) -> Floats:
    """For each row, the mass of rows with a later turn and a lower rank, in n log n.

    Two ranks first differ at one bit. From the top bit down, rows that agree so far lie together.
    """
    order = np.lexsort((-rank, -turn))
    found, places = np.zeros(len(rank)), np.arange(len(rank))
    for bit in reversed(range(int(rank.max()).bit_length())):
        shifted = rank[order] >> bit
        high = (shifted & 1).astype(bool)
        start = np.maximum.accumulate(places * (np.diff(shifted >> 1, prepend=-1) != 0))
        lower = np.r_[0.0, np.cumsum(mass[order] * ~high)]
        found[order] += high * (lower[:-1] - lower[start])
        order = np.r_[order[~high], order[high]]
    return found


def _against_later(turn: Ints, rank: Ints, mass: Floats) -> Floats:
    """For each row: the mass of later rows that it outranks, with ties as half, and of them all."""
    by_turn = np.bincount(turn, mass)
    later = (by_turn.sum() - by_turn.cumsum())[turn]
    lead = _later_and_lower(turn, rank, mass) - _later_and_lower(turn, rank.max() - rank, mass)
    return np.array([(later + lead) / 2, later])


def _pairs(turn: Ints, rank: Ints, case: Floats, control: Floats) -> Floats:
    """The concordant pairs and all pairs that each row is in, of a case and a later control."""
    as_case = case * _against_later(turn, rank, control)
    return as_case + control * _against_later(turn.max() - turn, rank.max() - rank, case)


def concordance(
    time: Floats,
    status: Ints,
    risk: Floats,
    patients: Clusters,
    *,
    horizon: float,
    uno: bool = False,
    fold: Ints | None = None,
) -> Area:
    """Over the events up to the horizon, and pairs within each fold.

    Uno's weights undo the censoring, and count as known in the variance. A patient with a
    competing event is a control for every case (Wolbers).

    >>> time, status = np.array([1.0, 2, 3]), np.array([1, 1, 0])
    >>> concordance(time, status, np.array([3.0, 1, 2]), Clusters.independent(3), horizon=5).value
    0.6666666666666666
    """
    fold = np.zeros(len(time), dtype=np.int64) if fold is None else fold
    case, weight = (status == EVENT) & (time <= horizon), patients.row_weight
    inverse = np.ones(len(time))
    if uno:
        followed = reverse_kaplan_meier(time, status, weight=patients.weight)
        inverse = 1 / followed.before(time.clip(max=horizon)).clip(1e-12)
    counts = np.zeros((2, len(time)))
    for rows in (np.flatnonzero(fold == number) for number in np.unique(fold)):
        turn = 2 * np.unique(time[rows], return_inverse=True)[1] + ~case[rows]
        rank = np.unique(risk[rows], return_inverse=True)[1]
        cases = (weight * case * inverse)[rows]
        counts[:, rows] = _pairs(turn, rank, cases * inverse[rows], weight[rows])
        if (gone := (weight * (status == COMPETING) * inverse)[rows]).any():
            counts[:, rows] += _pairs(turn.max() - turn, rank, cases, gone)
    right, pairs = counts.sum(axis=1)
    if not pairs > 1e-9:
        return Area(math.nan, np.zeros(len(time)), 0.0, 0.0)
    value = min(max(float(right / pairs), 0.0), 1.0)
    # Each pair was counted at both of its rows.
    influence = 2 * (counts[0] - value * counts[1]) / pairs
    return Area(value, influence, patients.effective(case), patients.effective(~case))
