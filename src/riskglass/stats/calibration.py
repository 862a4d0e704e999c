"""Do risks match what happened? Intercept, slope, O/E and Spiegelhalter's test; isotonic repair."""

import math

import numpy as np
from scipy.special import logit, logsumexp

from riskglass.core.estimate import Estimate
from riskglass.core.records import Flags, Floats, Ints
from riskglass.stats.logistic import LogisticFit, fit_logistic
from riskglass.stats.newton import maximise
from riskglass.stats.proportions import UNDETERMINED, Z
from riskglass.stats.uncertainty import (
    FEW,
    NO_VARIANCE,
    Patients,
    mapped,
    mean,
    on_log_scale,
    ratio,
    share,
    wald,
)

# Risks of exactly 0 or 1 are moved in by this much before a logarithm is taken.
EDGE = 1e-15


def log_odds(risk: Floats) -> Floats:
    return np.asarray(logit(np.clip(risk, EDGE, 1 - EDGE)))


def recalibration(
    event: Flags, risk: Floats, *, slope: bool = True, weight: Floats | None = None
) -> LogisticFit:
    """Regress the outcome on logit(risk); without `slope`, fit only an intercept beside it."""
    score, outcome = log_odds(risk)[:, None], event.astype(np.int64)
    if slope:
        return fit_logistic(score, outcome, weight=weight)
    return fit_logistic(score[:, :0], outcome, weight=weight, offset=score)


def _cautious(value: float, model: float, influence: Floats, patients: Patients) -> Estimate:
    """The robust variance runs small with few events, and the model's if patients repeat."""
    return wald(value, max(model * patients.inflation, patients.variance(influence)))


def calibration_intercept(event: Flags, risk: Floats, patients: Patients) -> Estimate:
    """Calibration in the large, with the slope fixed at 1. Below 0, risks are too high."""
    if event.all() or not event.any():
        return UNDETERMINED
    fit = recalibration(event, risk, slope=False, weight=patients.weight)
    if not fit.converged:
        return UNDETERMINED
    value, variance = float(fit.coefficients[0, 0]), float(fit.covariance[0, 0])
    fitted = 1 / (1 + np.exp(-value - log_odds(risk)))
    return _cautious(value, variance, patients.weight * (event - fitted) * variance, patients)


def calibration_slope(event: Flags, risk: Floats, patients: Patients) -> Estimate:
    """The slope on logit(risk). Below 1, risks are too extreme."""
    if event.all() or not event.any():
        return UNDETERMINED
    fit = recalibration(event, risk, weight=patients.weight)
    if not fit.converged or fit.aliased.any():
        return UNDETERMINED
    score = log_odds(risk)
    residual = patients.weight * (event - fit.risk(score[:, None])[:, 0])
    influence = residual * (fit.covariance[1, 0] + fit.covariance[1, 1] * score)
    return _cautious(fit.coefficients[1, 0], fit.covariance[1, 1], influence, patients)


def common_slope(outcome: Ints, risk: Floats, patients: Patients) -> Estimate:
    """b in softmax(a + b log risk), over the classes that occur. For two, the usual slope."""
    present = np.unique(outcome)
    if len(present) < 2:
        return UNDETERMINED
    observed = outcome[:, None] == present
    logs = np.log(np.clip(risk[:, present], EDGE, 1))
    logs -= logs.mean(axis=0)
    weight = patients.weight

    def parts(parameters: Floats) -> tuple[Floats, Floats, Floats]:
        score = np.r_[0.0, parameters[1:]] + parameters[0] * logs
        fitted_logs = score - logsumexp(score, axis=1, keepdims=True)
        fitted = np.exp(fitted_logs)
        centred = logs - (fitted * logs).sum(axis=1, keepdims=True)
        return (
            fitted_logs,
            centred,
            np.column_stack([centred[observed], (observed - fitted)[:, 1:]]),
        )

    def likelihood(parameters: Floats) -> tuple[float, Floats, Floats]:
        fitted_logs, centred, scores = parts(parameters)
        fitted = np.exp(fitted_logs)
        information = np.diag(weight @ fitted) - (fitted.T * weight) @ fitted
        # Class 0 has no intercept, so the slope takes its place.
        information[0] = information[:, 0] = weight @ (fitted * centred)
        information[0, 0] = (weight @ (fitted * centred**2)).sum()
        return float(weight @ fitted_logs[observed]), weight @ scores, information

    best = maximise(likelihood, np.zeros(len(present)))
    if not best.converged:
        return UNDETERMINED
    influence = weight * (parts(best.parameters)[2] @ best.covariance[0])
    return _cautious(best.parameters[0], best.covariance[0, 0], influence, patients)


def observed_over_expected(event: Flags, risk: Floats, patients: Patients) -> Estimate:
    """Events observed per event predicted."""
    found = ratio(event, risk, patients)
    if math.isnan(found.value):
        return UNDETERMINED
    expected = mean(risk, patients).value
    if min(patients.count(event), patients.count(~event)) < FEW:
        return mapped(share(event, np.ones_like(event), patients), lambda rate: rate / expected)
    # Risks that were all but certain, and right, leave no spread to be seen.
    least = (patients.unseen / expected / Z) ** 2
    return on_log_scale(found.value, max(patients.variance(found.influence), least))


def spiegelhalter(event: Flags, risk: Floats, patients: Patients) -> float:
    """Spiegelhalter's z: is the Brier score what these risks, if right, would give?"""
    terms = patients.weight * (event - risk) * (1 - 2 * risk)
    variance = patients.inflation * float(
        patients.weight @ ((1 - 2 * risk) ** 2 * risk * (1 - risk))
    )
    if variance <= NO_VARIANCE:
        return math.nan
    if patients.totals(patients.weight).max() > 1 + 1e-9:
        variance = max(
            variance,
            patients.variance(terms - patients.weight * terms.sum() / patients.weight.sum()),
        )
    return float(terms.sum()) / math.sqrt(variance)


def isotonic_points(outcome: Ints | Flags, risk: Floats, *, weight: Floats | None = None) -> Floats:
    """The best rising map from risk to outcome, as (2, points) for `np.interp`.

    Only the ends of each flat stretch are returned.
    """
    from scipy.optimize import isotonic_regression

    weight = np.ones(len(risk)) if weight is None else weight
    counted = weight > 0
    values, position = np.unique(risk[counted], return_inverse=True)
    totals = np.bincount(position, weight[counted])
    rates = np.bincount(position, (weight * outcome)[counted]) / totals
    fit = isotonic_regression(rates, weights=totals)
    ends = np.union1d(fit.blocks[:-1], fit.blocks[1:] - 1)
    return np.array([values[ends], np.clip(fit.x[ends], 0, 1)])
