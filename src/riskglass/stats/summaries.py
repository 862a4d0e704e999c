"""Quantiles and spreads of the rows that weights stand for."""

from collections.abc import Sequence

import numpy as np

from riskglass.core.observations import count_patients, reached_by
from riskglass.core.records import Floats, Ints
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.stats.uncertainty import as_counts


def quantile(values: Floats, shares: Sequence[float] | Floats, *, weight: Floats | None) -> Floats:
    """Quantiles as R and NumPy interpolate them by default, of the rows that the weights stand for.

    >>> quantile(np.array([1.0, 2.0, 9.0]), [0.5], weight=np.array([2.0, 1.0, 1.0])).tolist()
    [1.5]
    """
    if weight is None:
        return np.asarray(np.quantile(values, shares))
    order = np.argsort(values)
    order = order[weight[order] > 0]
    counts = as_counts(weight[order])
    last = counts.cumsum()
    ranks = np.column_stack([last - counts + 1, last]).ravel()
    return np.asarray(
        np.interp(1 + np.array(shares) * (last[-1] - 1), ranks, values[order].repeat(2))
    )


def shared_quantiles(
    values: Floats, patient: Ints, shares: Sequence[float] | Floats, *, weight: Floats | None = None
) -> Floats:
    """Quantiles of rows, none further out than five patients reach.

    >>> shared_quantiles(np.arange(21.0), np.arange(21), [0.01, 0.5])
    array([ 4., 10.])
    """
    low, high = sorted(reached_by(values, patient, min(SMALLEST_GROUP, count_patients(patient))))
    return quantile(values, shares, weight=weight).clip(low, high)


def mean_and_sd(values: Floats, *, weight: Floats | None) -> tuple[float, float]:
    """The mean and the sample standard deviation of the rows that the weights stand for."""
    if weight is None:
        return float(values.mean()), float(values.std(ddof=1))
    (mean, variance), rows = mean_and_variance(values, weight=weight), as_counts(weight).sum()
    return float(mean), float(np.sqrt(variance * rows / (rows - 1)))


def mean_and_variance(values: Floats, *, weight: Floats | None) -> tuple[Floats, Floats]:
    """Of each column, dividing by the whole weight."""
    mean = np.average(values, axis=0, weights=weight)
    return mean, np.average(np.square(values - mean), axis=0, weights=weight)
