"""Averaging over the levels of a category that is not known."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, product
from typing import Self

import numpy as np
from pydantic import NonNegativeInt, model_validator

from riskglass.core.records import FloatArray, Floats, Ints, Record

# Beyond so many combinations of levels, the points of a Korobov lattice stand in for them all.
MOST_COMBINATIONS, _LATTICE_GENERATOR = 127, 12
_ROWS_AT_A_TIME = 1024


class LevelShares(Record):
    """The training share of each coded value, from 0, of the predictor at `place`."""

    place: NonNegativeInt
    shares: FloatArray

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not (self.shares.ndim == 1 and (self.shares >= 0).all()):
            raise ValueError("a category's shares are misshapen")
        if not math.isclose(self.shares.sum(), 1):
            raise ValueError("a category's shares must add up to 1")
        return self


@dataclass(frozen=True)
class Completions:
    """Rows with a level in place of each unknown category. Those of one `row` share its weight."""

    row: Ints
    values: Floats
    weights: Floats

    def mean(self, results: Floats) -> Floats:
        """From a result for each completion, one for each row."""
        weighted = (results.T * self.weights).T
        return np.add.reduceat(weighted, np.flatnonzero(np.diff(self.row, prepend=-1)))


def _combinations(unknown: Sequence[LevelShares]) -> tuple[Floats, Floats]:
    """Levels, as (combinations, categories), and each combination's weight."""
    seen = [np.flatnonzero(each.shares).tolist() for each in unknown]
    if math.prod(map(len, seen)) <= MOST_COMBINATIONS:
        levels = np.array(list(product(*seen)))
        shares = [each.shares[own] for each, own in zip(unknown, levels.T, strict=True)]
        return levels.astype(float), np.prod(shares, axis=0)
    points, columns = np.arange(MOST_COMBINATIONS), []
    for each in unknown:
        columns.append(np.searchsorted(each.shares.cumsum(), (points + 0.5) / MOST_COMBINATIONS))
        points = points * _LATTICE_GENERATOR % MOST_COMBINATIONS
    return np.array(columns, dtype=float).T, np.full(MOST_COMBINATIONS, 1 / MOST_COMBINATIONS)


def completions(values: Floats, marginal: Sequence[LevelShares]) -> Completions:
    """Each row once for each combination of the levels that it may have.

    >>> sex = LevelShares(place=1, shares=[0.25, 0.75])
    >>> found = completions(np.array([[50, 0], [60, np.nan]]), [sex])
    >>> found.values.tolist(), found.weights.tolist()
    ([[50.0, 0.0], [60.0, 0.0], [60.0, 1.0]], [1.0, 0.25, 0.75])
    """
    gaps = np.isnan(values[:, [each.place for each in marginal]])
    incomplete, counts = np.flatnonzero(gaps.any(axis=1)), np.ones(len(values), dtype=np.int64)
    if not len(incomplete):
        return Completions(np.arange(len(values)), values, np.ones(len(values)))
    patterns, pattern_of = np.unique(gaps[incomplete], axis=0, return_inverse=True)
    unknown = [list(compress(marginal, pattern)) for pattern in patterns]
    combined = [_combinations(each) for each in unknown]
    counts[incomplete] = np.array([len(shares) for _, shares in combined])[pattern_of]
    row, starts = np.repeat(np.arange(len(values)), counts), counts.cumsum() - counts
    filled, weights = values[row], np.ones(len(row))
    for number, (levels, shares) in enumerate(combined):
        own = starts[incomplete[pattern_of == number], None] + np.arange(len(shares))
        filled[own[:, :, None], [each.place for each in unknown[number]]] = levels
        weights[own] = shares
    return Completions(row, filled, weights)


def incomplete_rows(
    values: Floats, marginal: Sequence[LevelShares]
) -> Iterator[tuple[Ints, Completions]]:
    """The rows with an unknown category and their completions, in blocks that bound memory."""
    incomplete = np.flatnonzero(np.isnan(values[:, [each.place for each in marginal]]).any(axis=1))
    for start in range(0, len(incomplete), _ROWS_AT_A_TIME):
        rows = incomplete[start : start + _ROWS_AT_A_TIME]
        yield rows, completions(values[rows], marginal)


def averaged(
    predict: Callable[[Floats], Floats], values: Floats, marginal: Sequence[LevelShares]
) -> Floats:
    """`predict(values)`, but a row with an unknown category gets the mean over its levels."""
    results = predict(values)
    for rows, completed in incomplete_rows(values, marginal):
        results[rows] = completed.mean(predict(completed.values))
    return results
