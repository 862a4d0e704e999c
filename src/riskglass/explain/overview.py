"""The data beside the model: distributions and correlations, in cells of five patients or more."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from riskglass.core.cohort import Dataset
from riskglass.core.observations import Observations, count_patients, patients_in
from riskglass.core.records import Estimate, Floats, Ints
from riskglass.core.schema import SMALLEST_GROUP, Variable
from riskglass.explain.grid import central_range, grid_of, round_step
from riskglass.outcomes.kinds import kind_of
from riskglass.stats.uncertainty import share

# A correlation of fewer patients says more about them than about the cohort.
_FEWEST_PAIRS = 20
_COARSE_VALUES = 11


@dataclass(frozen=True)
class Bins:
    """Bins of equal `width` around `middles`, or levels. Values in none of them are left out."""

    variable: Variable
    middles: Floats
    width: float

    @property
    def edges(self) -> Floats:
        return np.append(self.middles, self.middles[-1] + self.width) - self.width / 2

    def of(self, column: Floats) -> Ints:
        """Each value's bin, or -1."""
        if self.variable.kind == "categorical":
            return np.where(
                np.isin(column, self.middles), np.searchsorted(self.middles, column), -1
            )
        found = np.searchsorted(self.edges, column + 1e-9 * self.width) - 1
        return np.where(found < len(self.middles), found, -1)


@dataclass(frozen=True)
class Histogram:
    """Rows, by their weight, in each bin; NaN where they are fewer than five patients'."""

    bins: Bins
    counts: Floats


@dataclass(frozen=True)
class Joint:
    """Two numeric predictors: rows in each cell (NaN if small), and the least-squares line."""

    across: Histogram
    up: Histogram
    counts: Floats
    slope: float
    intercept: float
    correlation: float


@dataclass(frozen=True)
class OutcomeBands:
    """The outcome along one numeric predictor.

    Each band between `edges` has five patients or more of every level. `counts` is (bands,
    levels); `observed` and `predicted` are by band, then by binary view. A `coarse` scale has too
    few values to have a density.
    """

    variable: Variable
    edges: Floats
    counts: Floats
    observed: tuple[tuple[Estimate, ...], ...]
    predicted: Floats
    coarse: bool

    def densities(self, points: int = 120) -> tuple[Floats, Floats]:
        """Values along the predictor, and each level's smoothed density there: (points, levels)."""
        cuts = np.linspace(self.edges[0], self.edges[-1], points + 1)
        below = np.cumsum(np.insert(self.counts / self.counts.sum(axis=0), 0, 0, axis=0), axis=0)
        shares = np.diff([np.interp(cuts, self.edges, own) for own in below.T]).T
        step = cuts[1] - cuts[0]
        bandwidth = np.median(np.diff(self.edges)) / 2
        return cuts[1:] - step / 2, gaussian_filter1d(shares / step, bandwidth / step, axis=0)


@dataclass(frozen=True)
class Correlations:
    """Spearman's coefficients, pair by pair on the rows that have both; NaN if too few do."""

    titles: tuple[str, ...]
    coefficients: Floats


def histogram(dataset: Dataset, place: int, *, most: int = 20) -> Histogram | None:
    """The central range of one predictor, or None if there is too little of it to show."""
    variable, column = dataset.schema.predictors[place], dataset.values[:, place]
    if variable.kind == "categorical":
        bins = Bins(variable, grid_of(variable, column, dataset.patient), 1.0)
    elif (ends := central_range(column, dataset.patient)) and ends[0] < ends[1]:
        unit = 10.0**-variable.decimals
        count = min(most, max(math.isqrt(len(dataset)) // 2, 4))
        width = max(round_step((ends[1] - ends[0]) / count), unit)
        steps = np.arange(
            math.floor(ends[0] / width + 1e-9), math.floor(ends[1] / width + 1e-9) + 1
        )
        bins = Bins(variable, (steps + (0 if width == unit else 0.5)) * width, width)
    else:
        return None
    counts = _counts(bins.of(column), dataset, len(bins.middles))
    return Histogram(bins, counts) if np.nansum(counts) else None


def joint(dataset: Dataset, first: int, second: int) -> Joint | None:
    across, up = histogram(dataset, first, most=14), histogram(dataset, second, most=14)
    x, y = dataset.values[:, first], dataset.values[:, second]
    both = ~np.isnan(x + y)
    if not across or not up or count_patients(dataset.patient[both]) < _FEWEST_PAIRS:
        return None
    column, row, rows = across.bins.of(x), up.bins.of(y), len(up.counts)
    cell = np.where((column < 0) | (row < 0), -1, column * rows + row)
    counts = _counts(cell, dataset, len(across.counts) * rows).reshape(-1, rows)
    pairs, weight = np.array([x[both], y[both]]), dataset.weight_of(both)
    (xx, xy), (_, yy) = np.cov(pairs, aweights=weight)
    if not np.nansum(counts) or xx * yy == 0:
        return None
    mean_x, mean_y = np.average(pairs, axis=1, weights=weight)
    intercept = mean_y - xy / xx * mean_x
    return Joint(across, up, counts, xy / xx, intercept, xy / math.sqrt(xx * yy))


def outcome_bands(dataset: Dataset, place: int, risk: Floats) -> OutcomeBands | None:
    """Up to ten bands; the outer two also take the values beyond them. `risk` is each row's."""
    variable, column = dataset.schema.predictors[place], dataset.values[:, place]
    grid = grid_of(variable, column, dataset.patient, points=11)
    if variable.kind == "categorical" or len(grid) < 3:
        return None

    kind = kind_of(dataset.schema.outcome)
    counts = kind.uncensored(dataset).counts

    def enough(low: float, high: float) -> bool:
        rows = (column > low) & (column <= high) & (counts > 0)
        sizes = (dataset.patient[rows & (dataset.response == k)] for k in range(dataset.classes))
        return min(map(count_patients, sizes)) >= SMALLEST_GROUP

    cuts = [-math.inf]
    for cut in grid[1:-1].tolist():
        if enough(cuts[-1], cut) and enough(cut, math.inf):
            cuts.append(cut)
    if len(cuts) < 2:
        return None
    bands = [np.digitize(column, [*cuts, math.inf], right=True) == b + 1 for b in range(len(cuts))]
    views = kind.views(dataset, risk)
    return OutcomeBands(
        variable,
        np.array([grid[0], *cuts[1:], grid[-1]]),
        np.array([np.bincount(dataset.response, counts * rows, dataset.classes) for rows in bands]),
        tuple(tuple(share(v.event, rows, v.patients) for v in views) for rows in bands),
        np.array(
            [
                [np.average(v.risk[rows], weights=dataset.weight_of(rows)) for v in views]
                for rows in bands
            ]
        ),
        coarse=len(np.unique(column[~np.isnan(column)])) <= _COARSE_VALUES,
    )


def correlations(dataset: Dataset, places: Sequence[int], *, most: int) -> Correlations | None:
    """The first `most` of these predictors that have an order, and the outcome if it has one."""
    kind, named = kind_of(dataset.schema.outcome), []
    for place in places:
        variable, column = dataset.schema.predictors[place], dataset.values[:, place]
        if variable.kind != "categorical":
            named.append((variable.title, column))
        elif len(variable.levels) == 2 and len(grid_of(variable, column, dataset.patient)) == 2:
            named.append((f"{variable.title} = {variable.levels[1]}", column))
    named = named[:most]
    if kind.ranked:
        named.append((f"Outcome: {kind.title}", dataset.response.astype(float)))
    if len(named) < 2:
        return None
    titles, columns = zip(*named, strict=True)
    orders = [pd.factorize(column, sort=True)[0] for column in columns]
    found = np.empty((len(orders), len(orders)))
    weights = [dataset.counts] * len(orders)
    if kind.ranked:
        weights[-1] = kind.uncensored(dataset).counts
    for a, b in combinations_with_replacement(range(len(orders)), 2):
        found[a, b] = found[b, a] = _spearman(orders[a], orders[b], weights[b])
    return Correlations(titles, found)


def _spearman(first: Ints, second: Ints, weight: Floats) -> float:
    """From places among the distinct values, or -1. pandas would sort again for every pair."""
    both = (first >= 0) & (second >= 0)
    ranks, weight = [], weight[both]
    for places in (first[both], second[both]):
        counts = np.bincount(places, weight)
        ranks.append((np.cumsum(counts) - counts / 2 - weight.sum() / 2)[places])
    x, y = ranks
    spread = math.sqrt((weight @ x**2) * (weight @ y**2))
    return float(weight @ (x * y) / spread) if spread and len(x) >= _FEWEST_PAIRS else math.nan


def _counts(cell: Ints, observed: Observations, cells: int) -> Floats:
    """An empty cell is hidden too, or a small one could be told from it."""
    rows = cell >= 0
    shown = patients_in(cell[rows], observed.patient[rows], cells=cells) >= SMALLEST_GROUP
    return np.where(shown, np.bincount(cell[rows], observed.weight_of(rows), cells), np.nan)
