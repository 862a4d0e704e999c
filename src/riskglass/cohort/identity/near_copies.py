"""Rows that are one patient's although no column says so: visits, or imputed copies.

Rows are paired by some columns, or by their place in the file. If the pairs then agree on several
other measurements, more than slightly looser pairs do, patients repeat. Which rows are whose is
record linkage: Fellegi and Sunter's model, fitted by expectation-maximisation.
"""

from collections.abc import Callable, Iterator
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.spatial import KDTree
from scipy.special import expit, ndtri

from riskglass.cohort.identity.duplicates import joint
from riskglass.cohort.identity.likeness import Ranks, is_curved, mean_known, pairs_within, residuals
from riskglass.core.records import Flags, Floats, Ints

_FEWEST_ROWS, _FEWEST_GROUPS = 60, 50
# A row's neighbours of these ranks are too far down to be the same patient's.
_LOOSE = np.arange(24, 32)
# Bounds on the work of looking. Linking, which few tables need, takes every row.
_MOST_COLUMNS, _MOST_ROWS, _MOST_PAIRS, _MOST_DISTANCES = 24, 20_000, 1500, 10**7
# Differences in rank that part the levels of agreement. The first level is a tie.
_STEPS = np.array([0, 0.01, 0.02, 0.04, 0.07, 0.12, 0.2, 0.3, 0.5])
_CANDIDATES = 20

# Pairs of rows, and for each first row some looser partners: (pairs,), (pairs,), (pairs, some).
Pairs = tuple[Ints, Ints, Ints]
# Pairs, each time with the columns to test them on.
Trials = Iterator[tuple[Ints, Pairs]]


def near_copies(ranks: Ranks, patient: Ints) -> tuple[Ints, Ints] | None:
    """Each row's likeliest patient, and the wider group to keep it with. None if none repeat.

    Rows that `patient` already joins count once, so exact copies are no evidence of near ones.
    """
    rows = np.sort(np.unique(patient, return_index=True)[1])
    if len(rows) < _FEWEST_ROWS:
        return None
    chosen = _distinct_columns(ranks, rows)
    names = [ranks.names[place] for place in chosen]
    ranks = Ranks(names, ranks.values[:, chosen][rows], ranks.measured[chosen])
    seeds = _repeats(ranks) if ranks.measured.sum() >= 3 else None
    if seeds is None:
        return None
    person, group = _linked(ranks, *seeds)
    place = np.argsort(patient[rows])[patient]
    return person[place], group[place]


def _scores(values: Floats) -> Floats:
    """Standardised columns, with 0 for missing."""
    centred = np.nan_to_num(values - mean_known(values))
    return np.asarray(centred / np.maximum(centred.std(axis=0), 1e-9))


def _normal_scores(ranks: Ranks, rows: Ints) -> Floats:
    values = ranks.values[rows].astype(float)
    values[:, ranks.measured] = ndtri(values[:, ranks.measured])
    return _scores(values)


def _distinct_columns(ranks: Ranks, rows: Ints) -> list[int]:
    """Well-filled columns, measurements first, less those that follow from others as BMI does."""
    sample = np.random.default_rng(0).permutation(rows)[:4000]
    values, scores = ranks.values[sample], _normal_scores(ranks, sample)
    known = ~np.isnan(values)
    commonest = [max(pd.Series(each).value_counts(normalize=True), default=1) for each in values.T]
    kept: list[int] = []
    seen: list[int] = []
    for place in np.lexsort((np.array(commonest), ~ranks.measured)).tolist():
        if known[:, place].mean() < 0.5 or commonest[place] > (
            0.3 if ranks.measured[place] else 0.9
        ):
            continue
        seen.append(place)
        complete = known[:, [*kept, place]].all(axis=1)
        own = scores[complete if complete.sum() >= _FEWEST_ROWS else known[:, place]]
        if residuals(own[:, kept], own[:, place]).var() > 0.15 * own[:, place].var():
            kept.append(place)
        if len(kept) == _MOST_COLUMNS:
            break
    for place in [each for each in kept if ranks.measured[each]]:
        own = scores[known[:, place]][:_MOST_PAIRS]
        lines, curves = ([each for each in some if each != place] for some in (kept, seen))
        if is_curved(own[:, place], own[:, lines], own[:, curves[: 2 * _MOST_COLUMNS]]):
            kept, seen = lines, curves
    return kept


def _repeats(ranks: Ranks) -> tuple[Ints, Ints] | None:
    """Pairs of rows of which many are one patient's, if there is evidence of any."""
    rows = np.arange(len(ranks.values))
    measurements = int(ranks.measured.sum())
    many = max(3, measurements // 3)
    found = _shown_by(ranks, rows[:_MOST_ROWS], _in_file_order, [(many, 0.25)])
    if len(rows) > _MOST_ROWS:
        # A slice of the patients keeps their rows together, as a random sample would not.
        level = np.nan_to_num(ranks.values[:, ranks.measured], nan=0.5).sum(axis=1)
        rows = np.argsort(level)[(len(rows) - _MOST_ROWS) // 2 :][:_MOST_ROWS]
    # Curved relations give nearest neighbours a lead on some measurements, but not on all.
    return (
        found
        or _shown_by(ranks, rows, _tied, [(3, 0.3)])
        or _shown_by(ranks, rows, _nearest, [(many, 0.2), (max(4, measurements), 0.09)])
    )


def _shown_by(
    ranks: Ranks,
    rows: Ints,
    pairing: Callable[[Floats, Flags, Flags], Trials],
    proofs: list[tuple[int, float]],
) -> tuple[Ints, Ints] | None:
    """The pairs, if they agree on measurements that played no part in pairing them.

    A measurement's lead is how much more often a pair is closer on it than looser partners are
    than it is further. Each of `proofs` is a number of measurements and the lead that they need.
    """
    scores, known = _normal_scores(ranks, rows), ~np.isnan(ranks.values[rows])
    leads, seeds = np.zeros(scores.shape[1]), []
    for tested, (first, second, loose) in pairing(scores, ranks.measured, known):
        given = np.setdiff1d(np.arange(scores.shape[1]), tested)
        left = np.where(known[:, tested], residuals(scores[:, given], scores[:, tested]), np.nan)
        lead, pairs = _lead(left[first], left[second], left[loose])
        # What is computed from other columns brings even loose partners closer than strangers.
        strangers = np.random.default_rng(0).integers(len(rows), size=loose.shape)
        smooth = _lead(left[first], left[loose[:, 0]], left[strangers])[0]
        lead -= (smooth - 1 / np.sqrt(pairs)).clip(0)
        # Three and a half standard errors, where two rows may be each other's partner.
        sure = lead > 3.3 / np.sqrt(pairs)
        leads[tested] = np.maximum(leads[tested], np.where(sure, lead, 0))
        if (sure & (lead > proofs[-1][1])).any():
            seeds.append(np.c_[rows[first], rows[second]])
    if not any((leads > least).sum() >= count for count, least in proofs):
        return None
    first, second = np.concatenate(seeds).T
    return first, second


def _lead(own: Floats, partner: Floats, others: Floats) -> tuple[Floats, Ints]:
    """For each column, how much more often the partner is the closer, and among how many pairs."""
    closer = np.sign(np.abs(own[:, None] - others) - np.abs(own - partner)[:, None])
    wins = mean_known(closer.swapaxes(0, 1))
    return mean_known(wins), np.maximum(1, (~np.isnan(wins)).sum(axis=0))


def _in_file_order(scores: Floats, measured: Flags, known: Flags) -> Trials:
    """Each row with the next. A column that the file is sorted by proves nothing."""
    steps = np.sign(np.diff(scores, axis=0))
    unsorted = np.abs(steps.sum(axis=0)) <= 0.25 * np.abs(steps).sum(axis=0)
    first = np.arange(min(len(scores) - 1, 2 * _MOST_PAIRS))
    loose = (first[:, None] + _LOOSE) % len(scores)
    yield np.flatnonzero(measured & unsorted), (first, first + 1, loose)


def _tied(scores: Floats, measured: Flags, known: Flags) -> Trials:
    """Rows that tie on two measurements, against rows that come close on them."""
    places = np.flatnonzero(measured)
    codes = [np.unique(scores[:, place], return_inverse=True)[1] for place in places]
    for a, b in combinations(range(len(codes)), 2):
        both = known[:, places[[a, b]]].all(axis=1)
        key = joint(np.c_[codes[a], codes[b]])
        sizes = np.bincount(key)
        ties = (sizes * (sizes - 1))[np.unique(key[both])].sum()
        shares = [((np.bincount(codes[c][both]) / max(1, both.sum())) ** 2).sum() for c in (a, b)]
        if ties < max(40, 1.5 * both.sum() ** 2 * shares[0] * shares[1]):
            continue
        first, second = pairs_within(np.where(both, key, -1))
        plane = scores[:, places[[a, b]]]
        loose = KDTree(plane).query(plane[first], k=_LOOSE + 1)[1]
        yield np.delete(places, [a, b]), (first, second, loose)


def _nearest(scores: Floats, measured: Flags, known: Flags) -> Trials:
    """Each row with its nearest neighbour, by all but the measurements that are tested."""
    queries = min(_MOST_PAIRS, _MOST_DISTANCES // len(scores))
    first = np.random.default_rng(0).permutation(len(scores))[:queries]
    places = np.flatnonzero(measured)
    far = np.linspace(_LOOSE[0], np.clip(len(scores) // 20, _LOOSE[-1], 150), 8, dtype=int)
    for tested in np.array_split(places, min(len(places), 6)):
        given = np.delete(scores, tested, axis=1).astype(np.float32)
        distance = (given**2).sum(axis=1) - 2 * given[first] @ given.T
        distance[np.arange(len(first)), first] = np.inf
        near = np.argpartition(distance, far[-1], axis=1)[:, : far[-1] + 1]
        near = np.take_along_axis(near, np.take_along_axis(distance, near, 1).argsort(axis=1), 1)
        yield tested, (first, near[:, 0], near[:, far])


def _levels(ranks: Ranks, first: Ints, second: Ints) -> Ints:
    """(pairs, columns + 1): how closely each column agrees, and the rows' places in the file."""
    gaps = np.c_[ranks.gaps(first, second), np.abs(first - second) / 100 - 0.005]
    # NaN sorts last, and so has a level of its own.
    return np.asarray(np.searchsorted(np.append(_STEPS, np.inf), gaps))


def _shares(levels: Ints, weights: Floats | None = None) -> Floats:
    """(columns, levels): how often each level occurs where both values are known."""
    counts = np.array([np.bincount(each, weights, len(_STEPS) + 2)[:-1] for each in levels.T]) + 0.1
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def _linked(ranks: Ranks, first: Ints, second: Ints) -> tuple[Ints, Ints]:
    rows = len(ranks.values)
    strangers = _shares(_levels(ranks, *np.random.default_rng(0).integers(rows, size=(2, 100_000))))
    levels, matched = _levels(ranks, first, second), np.ones(len(first))
    matches = float(rows)
    for _ in range(2):
        same = _shares(levels, matched)
        first, second = _candidates(ranks, (same * np.log(same / strangers)).sum(axis=1)[:-1])
        levels = _levels(ranks, first, second)
        for _ in range(6):
            # A missing value is no evidence either way.
            weights = np.c_[np.log(same / strangers), np.zeros(len(same))]
            odds = sum(weight[level] for weight, level in zip(weights, levels.T, strict=True))
            odds += np.log(matches / (rows * (rows - 1) / 2))
            matched = expit(odds)
            same, matches = _shares(levels, matched), max(1.0, matched.sum())
    possible = matched > 0.005
    first, second, matched = first[possible], second[possible], matched[possible]
    person = _merged(
        np.arange(rows),
        first,
        second,
        matched,
        lambda a, b: 0.4 * np.minimum(a * b, 4 * np.minimum(a, b)),
    )
    # Parting a patient flatters the model and joining strangers does not, so folds need less proof.
    return person, _merged(
        person, first, second, matched, lambda a, b: 0.1 * np.minimum(a, b), fewest=_FEWEST_GROUPS
    )


def _candidates(ranks: Ranks, information: Floats) -> tuple[Ints, Ints]:
    """Each row with the next in the file, and with its neighbours on the most telling columns."""
    rows, best = np.arange(len(ranks.values)), np.argsort(-information)[:8]
    points = _scores(ranks.values[:, best].astype(float)) * np.exp(np.minimum(information[best], 2))
    near = np.c_[KDTree(points).query(points, k=_CANDIDATES + 1, eps=0.5)[1], np.roll(rows, 1)]
    for columns in combinations(best[:3], 2):
        # Copies tie on some columns, and may be far apart on the rest.
        order = np.lexsort(ranks.values[:, [*best[::-1], *columns]].T)
        near = np.c_[near, order[(np.argsort(order)[:, None] + np.arange(1, 5)) % len(rows)]]
    low, high = np.minimum(rows[:, None], near), np.maximum(rows[:, None], near)
    first, second = np.divmod(pd.unique((low * len(rows) + high)[low < high]), len(rows))
    return first, second


def _merged(
    group: Ints,
    first: Ints,
    second: Ints,
    matched: Floats,
    needed: Callable[[Ints, Ints], Floats],
    *,
    fewest: int = 1,
) -> Ints:
    """Average linkage of groups with more expected matches than are `needed` for their sizes.

    It stops at about `fewest` groups, and no group grows too large for a fold.
    """
    largest, rng = max(25, min(len(group) // 12, 200)), np.random.default_rng(0)
    while len(sizes := np.bincount(group)) > fewest:
        ends = np.sort(np.c_[group[first], group[second]], axis=1)
        links = coo_array((matched, ends.T), shape=(len(sizes), len(sizes))).tocsr().tocoo()
        a, b = sizes[links.row], sizes[links.col]
        allowed = (links.row != links.col) & (links.data > needed(a, b))
        allowed &= a + b <= largest
        if not allowed.any():
            break
        # Groups that are each other's best join. Ties are broken at random, so that many do.
        strength = (links.data / (a * b) * rng.uniform(0.99, 1, len(a)))[allowed]
        pairs, best = np.c_[links.row, links.col][allowed], np.zeros(len(sizes))
        np.maximum.at(best, pairs.ravel(), strength.repeat(2))
        mutual = pairs[(best[pairs] == strength[:, None]).all(axis=1)]
        renamed = np.arange(len(sizes))
        renamed[mutual[:, 1]] = mutual[:, 0]
        group = pd.factorize(renamed[group])[0]
    return group
