"""Random-effects meta-analysis, as Debray and others advise for validating a prediction model.

"A guide to systematic review and meta-analysis of prediction model performance", BMJ 2017.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import stdtrit

from riskglass.core.records import Estimate, Floats

# A prediction interval has two degrees of freedom fewer than there are estimates.
FEWEST_ESTIMATES = 3


@dataclass(frozen=True)
class RandomEffects:
    """The `mean` with its confidence interval, and again with the `prediction` interval.

    `tau` is the standard deviation of the true values, and `i_squared` its share of the variance.
    """

    mean: Estimate
    prediction: Estimate
    tau: float
    i_squared: float


def _between_variance(values: Floats, variances: Floats) -> float:
    """By restricted maximum likelihood (REML)."""

    def deviance(between: float) -> float:
        weight = 1 / (variances + between)
        residuals = values - np.average(values, weights=weight)
        return float(weight @ residuals**2 - np.log(weight).sum() + np.log(weight.sum()))

    # There may be more than one minimum, so a grid picks the valley.
    reach = 2 * float(np.ptp(values)) ** 2 + float(variances.min())
    grid = np.r_[0, reach * np.geomspace(1e-8, 1, 80)]
    best = int(np.argmin([deviance(each) for each in grid]))
    if not best:
        return 0.0
    bounds = grid[best - 1], grid[min(best + 1, len(grid) - 1)]
    options = {"xatol": 1e-10 * grid[best]}
    return float(minimize_scalar(deviance, bounds=bounds, method="bounded", options=options).x)


def random_effects(values: Floats, errors: Floats) -> RandomEffects:
    """Pool three or more estimates, given their standard errors.

    The confidence interval is Hartung and Knapp's. Estimates that agree more than chance allows
    would shrink it to nothing, so their variance is never taken below the usual one.
    """
    count, variances = len(values), errors**2
    between = _between_variance(values, variances)
    weight, within = 1 / (variances + between), 1 / variances
    centre = float(np.average(values, weights=weight))
    variance = max(float(weight @ (values - centre) ** 2) / (count - 1), 1) / float(weight.sum())
    typical = (count - 1) * within.sum() / (within.sum() ** 2 - within @ within)

    def around(spread: float, df: int) -> Estimate:
        reach = stdtrit(df, 0.975) * math.sqrt(spread)
        return Estimate(estimate=centre, low=centre - reach, high=centre + reach)

    return RandomEffects(
        mean=around(variance, count - 1),
        prediction=around(variance + between, count - 2),
        tau=math.sqrt(between),
        i_squared=float(between / (between + typical)),
    )
