"""The likelihood-ratio test between nested regressions, for independent or clustered rows."""

import math

import numpy as np
from scipy.special import chdtrc, fdtrc

from riskglass.core.records import Floats, Number, Record
from riskglass.stats.uncertainty import t_widening


class LikelihoodRatio(Record):
    """With Rao and Scott's correction, `chi_squared` is the scaled one and `df` is fractional."""

    chi_squared: Number
    df: Number
    p: Number


def likelihood_ratio(
    deviance: float, model_based: Floats, robust: Floats, *, design_df: float = math.inf
) -> LikelihoodRatio:
    """From the fall in deviance, and two covariances of the coefficients that were added.

    Where the two differ, the statistic is scaled by the design effects (Rao and Scott's
    second-order correction), and a survey's is referred to an F distribution. `robust` is as
    `Clusters` gives it. Where they are equal, this is the usual test.

    >>> round(likelihood_ratio(3.8415, np.eye(1), np.eye(1)).p, 4)
    0.05
    """
    errors = np.sqrt(np.diag(model_based))
    scale = np.outer(errors, errors)
    effects = np.linalg.solve(model_based / scale, robust / scale) / t_widening(design_df)
    total, squares = float(np.trace(effects)), float(np.trace(effects @ effects))
    chi_squared, df = max(deviance, 0.0) * total / squares, round(total**2 / squares, 6)
    if math.isinf(design_df):
        return LikelihoodRatio(chi_squared=chi_squared, df=df, p=chdtrc(df, chi_squared))
    return LikelihoodRatio(chi_squared=chi_squared, df=df, p=fdtrc(df, design_df, chi_squared / df))
