"""Factor analysis of complete columns, as R computes it."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from riskglass.core.records import Flags, Floats
from riskglass.stats.uncertainty import ChiSquared, Patients

LEAST_UNIQUENESS = 0.005


@dataclass(frozen=True)
class Factors:
    """Loadings are (columns, factors), the largest factor first and each with a positive sum.

    `heywood` marks columns whose uniqueness fell to its lower bound: the solution is then
    doubtful. `fit` tests that this many factors are enough.
    """

    loadings: Floats
    unrotated: Floats
    uniquenesses: Floats
    heywood: Flags
    fit: ChiSquared


def correlation_matrix(columns: Floats, patients: Patients | None = None) -> tuple[Floats, float]:
    """Pearson's correlations, and the effective number of patients behind them."""
    patients = patients or Patients.independent(len(columns))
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


def kmo(columns: Floats, patients: Patients | None = None) -> float:
    """Kaiser, Meyer and Olkin's sampling adequacy. Below 0.5, factors are not worth seeking."""
    correlations = correlation_matrix(columns, patients)[0]
    inverse = np.linalg.inv(correlations)
    partial = inverse / np.sqrt(np.outer(np.diag(inverse), np.diag(inverse)))
    plain, adjusted = (np.square(np.triu(each, 1)).sum() for each in (correlations, partial))
    return float(plain / (plain + adjusted)) if plain else math.nan


def bartlett(columns: Floats, patients: Patients | None = None) -> ChiSquared:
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


def factor_analysis(columns: Floats, patients: Patients | None = None, *, factors: int) -> Factors:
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
    return Factors(
        loadings=_in_order(varimax(unrotated)),
        unrotated=unrotated,
        uniquenesses=best.x,
        heywood=best.x < LEAST_UNIQUENESS + 1e-4,
        fit=ChiSquared.of(chi_squared, ((count - factors) ** 2 - count - factors) // 2),
    )
