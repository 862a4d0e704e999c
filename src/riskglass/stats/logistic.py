"""Unpenalised logistic regression, binary or multinomial, with Wald tests and selection."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from riskglass.core.records import Flags, Floats, Ints
from riskglass.stats.uncertainty import ChiSquared, Clusters

# Under separation each step adds about 1 to a logit, and rounding hides the drift beyond 35.
STEPS = 30

Likelihood = Callable[[Floats], tuple[float, Floats, Floats]]


@dataclass(frozen=True)
class Maximum:
    """`converged` is false if the likelihood has no single, finite maximum."""

    parameters: Floats
    log_likelihood: float
    covariance: Floats
    converged: bool


def maximise(likelihood: Likelihood, start: Floats, *, tolerance: float = 1e-9) -> Maximum:
    """Climb a function that returns the log likelihood, its gradient and the information."""
    at = start
    height, gradient, information = likelihood(at)
    converged = False
    for _ in range(STEPS):
        step, _, rank, _ = np.linalg.lstsq(information, gradient, rcond=1e-13)
        if np.abs(step).max(initial=0) < tolerance * (1 + np.abs(at).max(initial=0)):
            converged = bool(rank == len(at))
            break
        for _ in range(40):
            tried = likelihood(at + step)
            if tried[0] >= height - 1e-12 * abs(height):
                at, (height, gradient, information) = at + step, tried
                break
            step = step / 2
        else:
            break
    covariance = np.linalg.inv(information) if converged else np.full_like(information, np.nan)
    return Maximum(at, height, np.asarray(covariance, dtype=float), converged)


@dataclass(frozen=True)
class LogisticFit:
    """Log odds of each class against class 0.

    `coefficients` is (1 + columns, classes - 1) with the intercepts first, and `covariance`
    and `inverse_information` follow `coefficients.ravel()`. An `aliased` column is constant or a
    combination of earlier ones: its coefficients are 0. If the fit has not `converged`, the columns
    separate the classes: coefficients are large and arbitrary, and the covariance is NaN.
    """

    coefficients: Floats
    covariance: Floats
    inverse_information: Floats
    aliased: Flags
    converged: bool
    log_likelihood: float
    null_log_likelihood: float
    design_df: float = math.inf

    @property
    def standard_errors(self) -> Floats:
        return np.sqrt(np.diag(self.covariance)).reshape(self.coefficients.shape)

    def class_risks(self, columns: Floats) -> Floats:
        """(rows, classes), whatever their number."""
        return np.exp(log_shares(self.coefficients[0] + columns @ self.coefficients[1:]))

    def wald(self, columns: Sequence[int] | Ints) -> ChiSquared:
        """Test that these columns (counted from 0, without the intercept) have no effect."""
        places = np.arange(self.coefficients.size).reshape(self.coefficients.shape)
        tested = places[[1 + column for column in columns if not self.aliased[column]]].ravel()
        if not len(tested):
            return ChiSquared(0.0, 0, 1.0)
        if not self.converged:
            return ChiSquared(math.nan, len(tested), math.nan)
        covariance = self.covariance[np.ix_(tested, tested)]
        errors = np.sqrt(np.diag(covariance))
        z = self.coefficients.ravel()[tested] / errors
        chi_squared = float(z @ np.linalg.pinv(covariance / np.outer(errors, errors)) @ z)
        return ChiSquared.of(chi_squared, len(tested), self.design_df)


def log_shares(log_odds: Floats) -> Floats:
    """The log risk of every class, from the log odds against class 0."""
    total = np.zeros(len(log_odds))
    for column in log_odds.T:
        total = np.logaddexp(total, column)
    return np.column_stack([-total, log_odds - total[:, None]])


def _likelihood(design: Floats, observed: Flags, weight: Floats, offset: Floats) -> Likelihood:
    terms, odds = design.shape[1], observed.shape[1] - 1

    def likelihood(parameters: Floats) -> tuple[float, Floats, Floats]:
        logs = log_shares(design @ parameters.reshape(terms, odds) + offset)
        risk = np.exp(logs[:, 1:])
        gradient = design.T @ (weight[:, None] * (observed[:, 1:] - risk))
        information = np.empty((terms, odds, terms, odds))
        for first, second in zip(*np.triu_indices(odds), strict=True):
            spread = weight * risk[:, first] * ((first == second) - risk[:, second])
            block = (design.T * spread) @ design
            information[:, first, :, second] = information[:, second, :, first] = block
        height = float(weight @ logs[observed])
        return height, gradient.ravel(), information.reshape(terms * odds, -1)

    return likelihood


def repeats_earlier(products: Floats) -> Flags:
    """Which standardised columns add nothing to those before them, by Gaussian elimination."""
    left = products.copy()
    aliased = np.zeros(len(left), dtype=bool)
    for column in range(len(left)):
        aliased[column] = left[column, column] < 1e-9
        if not aliased[column]:
            left -= np.outer(left[column], left[column]) / left[column, column]
    return aliased


def _sandwich(bread: Floats, design: Floats, residuals: Floats, patients: Clusters) -> Floats:
    """The robust covariance, with the usual correction for the number of patients."""
    scores = design[:, :, None] * (patients.weight[:, None] * residuals)[:, None]
    covariance = patients.covariance(scores.reshape(len(design), -1), linear_map=bread)
    return covariance * patients.bessel


def fit_logistic(
    columns: Floats,
    outcome: Ints,
    patients: Clusters | None = None,
    *,
    offset: Floats | None = None,
) -> LogisticFit:
    """Maximum likelihood for complete `columns` (rows, columns); the intercept is added here.

    If rows have weights or share a patient, the covariance is the robust (sandwich) one.

    >>> fit = fit_logistic(np.c_[[0.0, 0, 0, 1, 1, 1]], np.array([0, 0, 1, 0, 1, 1]))
    >>> round(math.exp(fit.coefficients[1, 0]), 6)
    4.0
    """
    patients = patients or Clusters.independent(len(outcome))
    weight = patients.weight
    observed = outcome[:, None] == np.arange(max(int(outcome.max()) + 1, 2))
    odds = observed.shape[1] - 1
    shift = np.zeros((1, 1)) if offset is None else offset.reshape(len(outcome), -1)
    centre = weight @ columns / weight.sum()
    scale = np.sqrt(weight @ (columns - centre) ** 2 / weight.sum())
    scale[scale <= 1e-12 * np.abs(centre)] = np.inf
    standard = (columns - centre) / scale
    aliased = repeats_earlier((standard.T * weight) @ standard / weight.sum())
    design = np.column_stack([np.ones(len(outcome)), standard[:, ~aliased]])

    counts = weight @ observed
    start = np.zeros((design.shape[1], odds))
    start[0] = np.log((counts[1:] + 0.5) / (counts[0] + 0.5)) - shift.mean(axis=0)
    best = maximise(_likelihood(design, observed, weight, shift), start.ravel())
    found = best.parameters.reshape(-1, odds)

    back = np.diag(np.r_[1.0, 1 / scale])
    back[0, 1:] = -centre / scale
    back = back[:, np.r_[True, ~aliased]]
    each = np.kron(back, np.eye(odds))
    covariance = inverse = each @ best.covariance @ each.T
    if patients.clustered:
        residuals = observed[:, 1:] - np.exp(log_shares(design @ found + shift)[:, 1:])
        covariance = _sandwich(each @ best.covariance, design, residuals, patients)
    null = float(xlogy(counts, counts / counts.sum()).sum())
    return LogisticFit(
        back @ found,
        covariance,
        inverse,
        aliased,
        best.converged,
        best.log_likelihood,
        null,
        patients.design_df,
    )


@dataclass(frozen=True)
class Elimination:
    """`kept` and `removed` hold positions in `groups`; each removal has its p-value.

    `fit` is the model of `columns`, which are those of the kept groups in order.
    """

    kept: tuple[int, ...]
    removed: tuple[tuple[int, float], ...]
    columns: Ints
    fit: LogisticFit


def backward_wald(
    columns: Floats,
    outcome: Ints,
    groups: Sequence[Sequence[int] | Ints],
    patients: Clusters | None = None,
    *,
    alpha: float = 0.05,
) -> Elimination:
    """Drop the group of columns with the largest Wald p and refit, while that p exceeds `alpha`.

    Under separation a Wald test would drop the strongest predictor, so such a step uses
    likelihood-ratio tests, scaled to the effective number of patients.
    """
    patients = patients or Clusters.independent(len(outcome))
    scale = patients.effective(patients.counted) / float(patients.weight.sum())

    def fitted(chosen: Sequence[int]) -> tuple[Ints, LogisticFit]:
        used = np.array([column for group in chosen for column in groups[group]], dtype=np.int64)
        return used, fit_logistic(columns[:, used], outcome, patients)

    def p_value(group: int) -> float:
        test = fit.wald(np.flatnonzero(np.isin(used, groups[group])))
        if not math.isnan(test.p):
            return test.p
        without = fitted([other for other in kept if other != group])[1]
        return ChiSquared.of(2 * scale * (fit.log_likelihood - without.log_likelihood), test.df).p

    kept = list(range(len(groups)))
    removed: list[tuple[int, float]] = []
    while True:
        used, fit = fitted(kept)
        p, weakest = max(((p_value(group), group) for group in kept), default=(0.0, 0))
        if p <= alpha:
            return Elimination(tuple(kept), tuple(removed), used, fit)
        kept.remove(weakest)
        removed.append((weakest, p))
