"""Rows that are the same record, as opposed to different patients who happen to agree.

Each distinct record is given the number of twins that it would have by chance, under whichever of
two models gives more: every column depends on one other (Chow and Liu's tree), or all depend on
one severity. There are duplicates when records that should have no twin have far more than that.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csgraph
from scipy.special import ndtri, pdtrc, xlogy
from scipy.stats import rankdata

from riskglass.cohort.identity.likeness import FEWEST_VALUES, is_curved, residuals
from riskglass.core.records import Flags, Floats, Ints

# Columns depend on each other more than the models say, so chance is allowed a multiple of itself.
_ALLOWANCE = 3.0
_SIGNIFICANCE = 1e-4
_BINS = 8
# Bounds on the work: the rows that the tree's shape is learned from, and the columns in it.
_SAMPLE = 4000
_MOST_COLUMNS = 40


def duplicate_groups(values: Floats, patient: Ints) -> Ints:
    """A number for each row, shared only by copies of one record.

    Rows that `patient` already joins are no evidence of copying.
    """
    alone = np.arange(len(values))
    if values.size == 0 or not _may_repeat(values, patient):
        return alone
    codes = np.column_stack([np.unique(column, return_inverse=True)[1] for column in values.T])
    record = joint(codes)
    first = np.unique(record, return_index=True)[1]
    holders = np.bincount(record[np.unique(joint(np.c_[record, patient]), return_index=True)[1]])
    if holders.max() == 1:
        return alone
    twins = (holders.sum() - 1) * _probability(codes[first], holders, ~np.isnan(values[first]))
    copied = _beyond_chance(twins, holders > 1)
    return np.where(copied[record], first[record], alone)


def _may_repeat(values: Floats, patient: Ints) -> bool:
    """Whether two patients have rows with one hash. Hashing is far quicker than sorting columns."""
    key = np.zeros(len(values), dtype=np.uint64)
    for column in values.T:
        # Equal values need equal bits: one NaN, and adding 0 turns -0 into 0.
        bits = np.where(np.isnan(column), np.nan, column + 0.0).astype(float).view(np.uint64)
        key = pd.util.hash_array(key ^ bits)
    order = np.argsort(key)
    return bool(((np.diff(key[order]) == 0) & (np.diff(patient[order]) != 0)).any())


def joined(*groupings: Ints) -> Ints:
    """The finest groups that part no group of any grouping, numbered from 0.

    >>> joined(np.array([0, 0, 1, 2]), np.array([0, 1, 1, 2])).tolist()
    [0, 0, 0, 1]
    """
    rows = len(groupings[0])
    leaders = []
    for groups in groupings:
        _, first, member = np.unique(groups, return_index=True, return_inverse=True)
        leaders.append(first[member])
    ends = (np.tile(np.arange(rows), len(leaders)), np.concatenate(leaders))
    links = coo_array((np.ones(len(ends[0])), ends), shape=(rows, rows))
    return np.asarray(csgraph.connected_components(links, directed=False)[1], dtype=np.int64)


def joint(codes: Ints) -> Ints:
    """One number, from 0, for each distinct row of non-negative codes."""
    key = np.zeros(len(codes), dtype=np.int64)
    for column in codes.T:
        key = pd.factorize(key * (column.max(initial=0) + 1) + column)[0]
    return key


def _beyond_chance(twins: Floats, repeated: Flags) -> Flags:
    chance = -np.expm1(-twins)
    rate = 0.0
    for most in (1e-8, 1e-6, 1e-4, 1e-3, 1e-2, 0.1, 0.3):
        rare = twins <= most
        seen, expected = repeated[rare].sum(), chance[rare].sum()
        if seen and pdtrc(seen - 1, _ALLOWANCE * expected) < _SIGNIFICANCE:
            rate = (seen - expected) / rare.sum()
    if rate == 0:
        return np.zeros_like(repeated)
    # Parting copies flatters the model and joining strangers does not, so once there are copies
    # a repeat is joined unless chance is far the likelier cause.
    return repeated & (twins <= max(0.01, 20 * rate))


def _probability(records: Ints, holders: Ints, known: Flags) -> Floats:
    """How likely a new patient is to have each distinct record's known values."""
    sample = np.random.default_rng(0).permutation(len(records))[:_SAMPLE]
    places = _informative(records[sample])
    columns, counts = [records[:, place] for place in places], known.T[places]
    bins = [_binned(column) for column in columns]

    def log_share(values: Ints, given: Ints) -> Floats:
        pair = given * (values.max() + 1) + values
        share = np.bincount(pair, holders)[pair] / np.bincount(given, holders)[given]
        return np.asarray(np.log(share))

    nothing = np.zeros_like(holders)
    tree = _tree([binned[sample] for binned in bins], holders[sample])
    by_tree = sum(
        counts[c] * log_share(bins[c], nothing if p is None else bins[p]) for c, p in tree
    )
    severity = _severity(bins, sample)
    by_severity = log_share(severity, nothing) + sum(
        counted * log_share(binned, severity) for binned, counted in zip(bins, counts, strict=True)
    )
    # Within a bin each record counts once, so that copies do not make themselves likely.
    within = sum(
        counted * np.log(np.bincount(column)[column] / np.bincount(binned)[binned])
        for column, binned, counted in zip(columns, bins, counts, strict=True)
    )
    return np.asarray(np.exp(np.maximum(by_tree, by_severity) + within))


def _severity(bins: Sequence[Ints], sample: Ints) -> Ints:
    """Bands of the first principal component, which all the items of a questionnaire follow."""
    scores = np.column_stack(bins).astype(float)
    scores = (scores - scores.mean(axis=0)) / np.maximum(scores.std(axis=0), 1e-9)
    leading = np.linalg.eigh(scores[sample].T @ scores[sample])[1][:, -1]
    bands = min(30, 1 + len(scores) // 100)
    component = scores @ leading
    return _bands(component, bands)


def _informative(records: Ints) -> list[int]:
    """The columns to model, without those computed from others, as BMI is."""
    rows = len(records)
    pairs = max(1, rows * (rows - 1))
    tied = np.array([(c * (c - 1)).sum() / pairs for c in map(np.bincount, records.T)])
    kept: list[int] = np.argsort(tied, kind="stable")[:_MOST_COLUMNS][::-1].tolist()
    for size in (1, 2) if len(kept) <= 12 else (1,):
        for sources in combinations(tuple(kept), size):
            # Where few rows could agree on the sources, any column would seem to follow from them.
            if set(sources) <= set(kept) and pairs / 2 * tied[list(sources)].prod() >= 7:
                key = joint(records[:, sources])
                leader = np.unique(key, return_index=True)[1][key]
                follows = (records[:, kept] == records[:, kept][leader]).all(axis=0)
                kept = [c for c, f in zip(kept, follows, strict=True) if c in sources or not f]
    # Rows that agree on three sources are seldom seen, so a longer formula is found by regression.
    scores = ndtri(rankdata(records, axis=0) / (rows + 1))
    for place in kept[::-1] if 3 < len(kept) <= 12 and rows >= 100 else ():
        own, others = scores[:, place], scores[:, [c for c in kept if c != place]]
        if records[:, place].max() > FEWEST_VALUES and (
            residuals(others, own).var() < 0.05 * own.var() or is_curved(own, others, others)
        ):
            kept.remove(place)
    return kept


def _binned(column: Ints) -> Ints:
    return column if column.max() <= _BINS else _bands(column, _BINS)


def _bands(values: Floats | Ints, bands: int) -> Ints:
    edges = np.quantile(values, np.arange(1, bands) / bands)
    return np.asarray(np.searchsorted(edges, values), dtype=np.int64)


def _tree(bins: Sequence[Ints], weights: Ints) -> list[tuple[int, int | None]]:
    """Each column with the column that it depends on."""
    cost = np.zeros((len(bins), len(bins)))
    for a, b in combinations(range(len(bins)), 2):
        pair = bins[a] * (_BINS + 1) + bins[b]
        shared = _entropy(bins[a], weights) + _entropy(bins[b], weights) - _entropy(pair, weights)
        cost[a, b] = -1 - shared
    order, parents = csgraph.breadth_first_order(
        csgraph.minimum_spanning_tree(cost), 0, directed=False
    )
    return [(child, None if child == 0 else parents[child]) for child in order]


def _entropy(codes: Ints, weights: Ints) -> float:
    shares = np.bincount(codes, weights) / weights.sum()
    return float(-xlogy(shares, shares).sum())
