"""Restricted cubic splines for plain regressions."""

import numpy as np

from riskglass.core.records import Floats
from riskglass.stats.summaries import quantile


def restricted_cubic(values: Floats, knots: int, *, weight: Floats | None = None) -> Floats:
    """The columns that bend a straight line of `values`: (rows, knots - 2), or fewer with ties.

    The knots are at Harrell's quantiles. The curve is straight beyond the outer ones.
    """
    outer = 0.1 if knots == 3 else 0.05
    places = np.unique(quantile(values, np.linspace(outer, 1 - outer, knots), weight=weight))
    cubes = (values[:, None] - places).clip(0) ** 3
    return np.asarray(np.diff(np.diff(cubes) / np.diff(places)))
