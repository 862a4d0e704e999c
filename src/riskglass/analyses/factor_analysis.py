"""Exploratory and confirmatory factor analysis of complete columns, as R computes them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from riskglass.core.records import Flags, Floats
from riskglass.stats.uncertainty import ChiSquared, Clusters

LEAST_UNIQUENESS = 0.005


@dataclass(frozen=True)
class FactorSolution:
    """Loadings are (columns, factors), the largest factor first and each with a positive sum.

    `heywood` marks columns whose uniqueness fell to its lower bound: the solution is then
    doubtful. `fit` tests that this many factors are enough.
    """

    loadings: Floats
    unrotated: Floats
    uniquenesses: Floats
    heywood: Flags
    fit: ChiSquared


def correlation_matrix(columns: Floats, patients: Clusters | None = None) -> tuple[Floats, float]:
    """Pearson's correlations, and the effective number of patients behind them."""
    patients = patients or Clusters.independent(len(columns))
    columns, weight = columns[patients.counted], patients.weight[patients.counted]
    if columns.shape[1] < 2 or len(columns) < 3:
        raise ValueError("at least two columns and three rows are needed")
    if not np.isfinite(columns).all() or not np.ptp(columns, axis=0).all():
        raise ValueError("every column must be complete and must vary")
    covariance = np.cov(columns, rowvar=False, aweights=weight)
    spread = np.sqrt(np.diag(covariance))
    correlations = covariance / spread[:, None] / spread
    if np.linalg.eigvalsh(correlations)[0] < 1e-10:
        raise ValueError("a column is determined by the others")
    return correlations, patients.effective(patients.counted)


def kmo(columns: Floats, patients: Clusters | None = None) -> float:
    """Kaiser, Meyer and Olkin's sampling adequacy. Below 0.5, factors are not worth seeking."""
    correlations = correlation_matrix(columns, patients)[0]
    inverse = np.linalg.inv(correlations)
    partial = inverse / np.sqrt(np.outer(np.diag(inverse), np.diag(inverse)))
    plain, adjusted = (np.square(np.triu(each, 1)).sum() for each in (correlations, partial))
    return float(plain / (plain + adjusted)) if plain else math.nan


def bartlett(columns: Floats, patients: Clusters | None = None) -> ChiSquared:
    """Bartlett's test that the columns are uncorrelated."""
    correlations, rows = correlation_matrix(columns, patients)
    count, log_determinant = len(correlations), float(np.linalg.slogdet(correlations)[1])
    return ChiSquared.of(
        -(rows - 1 - (2 * count + 5) / 6) * log_determinant, count * (count - 1) // 2
    )


def varimax(loadings: Floats) -> Floats:
    """Rotate so that each column loads on few factors, with Kaiser's normalisation."""
    lengths = np.linalg.norm(loadings, axis=1, keepdims=True)
    unit = loadings / np.maximum(lengths, 1e-12)
    rotation, reached = np.eye(loadings.shape[1]), 0.0
    for _ in range(1000):
        turned = unit @ rotation
        left, sizes, right = np.linalg.svd(unit.T @ (turned**3 - turned * (turned**2).mean(axis=0)))
        rotation = left @ right
        # R stops here, a little short of the optimum; so do we, for loadings that match its own.
        if sizes.sum() <= reached * (1 + 1e-5):
            break
        reached = sizes.sum()
    return np.asarray(loadings @ rotation)


def _in_order(loadings: Floats) -> Floats:
    ordered = loadings[:, np.argsort(-np.square(loadings).sum(axis=0))]
    return ordered * np.where(ordered.sum(axis=0) < 0, -1, 1)


def most_factors(columns: int) -> int:
    """The most factors that this many columns can determine."""
    return max(k for k in range(columns + 1) if (columns - k) ** 2 >= columns + k)


def factor_analysis(
    columns: Floats, patients: Clusters | None = None, *, factors: int
) -> FactorSolution:
    """Maximum likelihood on the correlations, then varimax."""
    count = columns.shape[1]
    if not 1 <= factors <= most_factors(count):
        raise ValueError(f"{count} columns can determine at most {most_factors(count)} factors")
    correlations, rows = correlation_matrix(columns, patients)

    def solved(unique: Floats) -> tuple[Floats, float]:
        root = np.sqrt(unique)
        values, vectors = np.linalg.eigh(correlations / np.outer(root, root))
        common = np.maximum(values[-factors:] - 1, 0)
        left = np.r_[values[:-factors], values[-factors:] - common]
        misfit = float((left - np.log(left) - 1).sum())
        return root[:, None] * vectors[:, -factors:] * np.sqrt(common), misfit

    def objective(unique: Floats) -> tuple[float, Floats]:
        loadings, misfit = solved(unique)
        return misfit, (np.square(loadings).sum(axis=1) + unique - 1) / unique**2

    start = (1 - 0.5 * factors / count) / np.diag(np.linalg.inv(correlations))
    best = minimize(
        objective,
        start.clip(LEAST_UNIQUENESS, 1),
        jac=True,
        method="L-BFGS-B",
        bounds=[(LEAST_UNIQUENESS, 1)] * count,
        options={"ftol": 1e-14, "gtol": 1e-9},
    )
    unrotated = _in_order(solved(best.x)[0])
    chi_squared = (rows - 1 - (2 * count + 5) / 6 - 2 * factors / 3) * float(best.fun)
    return FactorSolution(
        loadings=_in_order(varimax(unrotated)),
        unrotated=unrotated,
        uniquenesses=best.x,
        heywood=best.x < LEAST_UNIQUENESS + 1e-4,
        fit=ChiSquared.of(chi_squared, ((count - factors) ** 2 - count - factors) // 2),
    )


@dataclass(frozen=True)
class ConfirmatoryFit:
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
    columns: Floats, members: Sequence[Sequence[int]], patients: Clusters | None = None
) -> ConfirmatoryFit:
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
    return ConfirmatoryFit(
        loadings=loadings * sign / scale[:, None],
        correlations=between * np.outer(sign, sign),
        uniquenesses=best.x[:count] / scale**2,
        heywood=best.x[:count] < LEAST_UNIQUENESS + 1e-4,
        fit=ChiSquared.of(chi_squared, df),
        cfi=1 - excess / max(-rows * log_seen - null_df, excess, 1e-12),
        rmsea=math.sqrt(excess / (df * rows)) if df else math.nan,
        srmr=float(np.sqrt(np.square((seen - implied)[np.tril_indices(count)]).mean())),
    )
