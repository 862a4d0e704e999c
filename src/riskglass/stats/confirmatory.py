"""Confirmatory factor analysis by maximum likelihood, with correlated factors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from riskglass.core.records import Flags, Floats
from riskglass.stats.factors import LEAST_UNIQUENESS, correlation_matrix
from riskglass.stats.uncertainty import ChiSquared, Patients


@dataclass(frozen=True)
class Confirmed:
    """Standardised `loadings` (columns, factors), and the `correlations` between factors.

    `heywood` marks columns whose uniqueness fell to its lower bound. The chi-squared uses
    N rather than N - 1, as lavaan does.
    """

    loadings: Floats
    correlations: Floats
    uniquenesses: Floats
    heywood: Flags
    fit: ChiSquared
    cfi: float
    rmsea: float
    srmr: float


def _pattern(members: Sequence[Sequence[int]], count: int) -> tuple[Flags, int]:
    """Which loadings are free, and the degrees of freedom left."""
    free = np.array([np.isin(np.arange(count), own) for own in members]).T
    df = math.comb(count, 2) - int(free.sum()) - math.comb(len(members), 2)
    if df < 0 or (free[free.sum(axis=1) == 1].sum(axis=0) < 2).any():
        raise ValueError("each factor needs two columns of its own, and a single factor three")
    return free, df


def _start(seen: Floats, free: Flags) -> Floats:
    """Uniquenesses, loadings signed as each factor's first component, and unrelated factors."""
    loadings = np.zeros(free.shape)
    for factor, own in enumerate(free.T):
        loadings[own, factor] = 0.7 * np.sign(np.linalg.eigh(seen[np.ix_(own, own)])[1][:, -1])
    between = np.zeros(math.comb(free.shape[1], 2))
    return np.concatenate([np.full(len(free), 0.5), loadings[free], between])


def confirm(
    columns: Floats, members: Sequence[Sequence[int]], patients: Patients | None = None
) -> Confirmed:
    """`members` lists each factor's columns; it rises with the first. Other loadings are zero."""
    count, factors = columns.shape[1], len(members)
    free, df = _pattern(members, count)
    seen, rows = correlation_matrix(columns, patients)
    null_df, below = math.comb(count, 2), np.tril_indices(factors, -1)
    log_seen = float(np.linalg.slogdet(seen)[1])

    def model(parameters: Floats) -> tuple[Floats, Floats, Floats]:
        loadings, root = np.zeros(free.shape), np.eye(factors)
        unique, loadings[free], root[below] = np.split(parameters, [count, count + free.sum()])
        # Rows of unit length make a valid correlation matrix of any parameters.
        root /= np.linalg.norm(root, axis=1, keepdims=True)
        between = root @ root.T
        return loadings, between, loadings @ between @ loadings.T + np.diag(unique)

    def misfit(parameters: Floats) -> float:
        implied = model(parameters)[2]
        trace = np.trace(np.linalg.solve(implied, seen))
        return float(np.linalg.slogdet(implied)[1] + trace - log_seen - count)

    start = _start(seen, free)
    bounds = [(LEAST_UNIQUENESS, None)] * count + [(None, None)] * (len(start) - count)
    limits = {"ftol": 1e-13, "gtol": 1e-7, "maxfun": 200_000}
    best = minimize(misfit, start, method="L-BFGS-B", bounds=bounds, options=limits)
    if best.status == 1:
        raise ValueError("the fit did not converge")
    loadings, between, implied = model(best.x)
    leading = loadings[[own[0] for own in members], np.arange(factors)]
    sign, scale = np.where(leading < 0, -1, 1), np.sqrt(np.diag(implied))
    chi_squared = max(rows * float(best.fun), 0.0)
    excess = max(chi_squared - df, 0.0)
    return Confirmed(
        loadings=loadings * sign / scale[:, None],
        correlations=between * np.outer(sign, sign),
        uniquenesses=best.x[:count] / scale**2,
        heywood=best.x[:count] < LEAST_UNIQUENESS + 1e-4,
        fit=ChiSquared.of(chi_squared, df),
        cfi=1 - excess / max(-rows * log_seen - null_df, excess, 1e-12),
        rmsea=math.sqrt(excess / (df * rows)) if df else math.nan,
        srmr=float(np.sqrt(np.square((seen - implied)[np.tril_indices(count)]).mean())),
    )
