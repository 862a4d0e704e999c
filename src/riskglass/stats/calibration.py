"""Do risks match what happened? Intercept, slope, O/E and Spiegelhalter's test; isotonic repair."""

import math

import numpy as np
from scipy.special import expit, logit, logsumexp

from riskglass.core.records import Estimate, Flags, Floats, Ints
from riskglass.stats.cox import RiskSets, fit_cox
from riskglass.stats.logistic import LogisticFit, fit_logistic, maximise
from riskglass.stats.proportions import UNDETERMINED, Z
from riskglass.stats.splines import restricted_cubic
from riskglass.stats.survival import CENSORED, EVENT, CensoredClusters
from riskglass.stats.uncertainty import (
    FEW,
    NO_VARIANCE,
    Clusters,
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
    event: Flags, risk: Floats, patients: Clusters, *, slope: bool = True
) -> LogisticFit:
    """Regress the outcome on logit(risk); without `slope`, fit only an intercept beside it."""
    score, outcome = log_odds(risk)[:, None], event.astype(np.int64)
    if slope:
        return fit_logistic(score, outcome, patients)
    return fit_logistic(score[:, :0], outcome, patients, offset=score)


def _cautious(
    value: float, observed: Flags, fitted: Floats, effects: Floats, patients: Clusters
) -> Estimate:
    """A Wald interval, from the `effects` on `value` of each entry's having each class.

    The robust variance runs small with few events, and the model's if patients repeat.
    """
    effects = effects - (fitted * effects).sum(axis=1, keepdims=True)
    model = float(patients.weight @ (fitted * effects**2).sum(axis=1))
    model *= patients.design_effect(effects[observed])
    return wald(value, max(model, patients.variance(patients.weight * effects[observed])))


def _binary(
    value: float, event: Flags, score: Floats, effect: Floats, patients: Clusters
) -> Estimate:
    """`_cautious`, from the fitted log odds and the effect of an event."""
    fitted, effects = expit(np.c_[-score, score]), np.c_[np.zeros(len(event)), effect]
    return _cautious(value, np.c_[~event, event], fitted, effects, patients)


def calibration_intercept(event: Flags, risk: Floats, patients: Clusters) -> Estimate:
    """Calibration in the large, with the slope fixed at 1. Below 0, risks are too high."""
    if not (patients.count(event) and patients.count(~event)):
        return UNDETERMINED
    fit = recalibration(event, risk, patients, slope=False)
    if not fit.converged:
        return UNDETERMINED
    value, effect = fit.coefficients[0, 0], np.full(len(event), fit.inverse_information[0, 0])
    return _binary(value, event, value + log_odds(risk), effect, patients)


def calibration_slope(event: Flags, risk: Floats, patients: Clusters) -> Estimate:
    """The slope on logit(risk). Below 1, risks are too extreme."""
    if not (patients.count(event) and patients.count(~event)):
        return UNDETERMINED
    fit = recalibration(event, risk, patients)
    if not fit.converged or fit.aliased.any():
        return UNDETERMINED
    terms, line = np.c_[np.ones(len(risk)), log_odds(risk)], fit.coefficients[:, 0]
    return _binary(line[1], event, terms @ line, terms @ fit.inverse_information[1], patients)


def _log_hazard(risk: Floats) -> Floats:
    """The complementary log-log, which is a Cox model's linear predictor up to a constant."""
    return np.asarray(np.log(-np.log1p(-np.clip(risk, EDGE, 1 - EDGE))))


def _to_horizon(patients: CensoredClusters) -> tuple[Floats, Ints]:
    later = patients.time > patients.horizon
    return patients.time.clip(max=patients.horizon), np.where(later, CENSORED, patients.status)


def cox_slope(risk: Floats, patients: CensoredClusters) -> Estimate:
    """The slope in a Cox model, or Fine and Gray's, of the follow-up to the horizon (McLernon)."""
    time, status = _to_horizon(patients)
    if not patients.count(status == EVENT) or not np.ptp(risk):
        return UNDETERMINED
    fit = fit_cox(_log_hazard(risk)[:, None], time, status, patients.sampled)
    if not fit.converged or fit.aliased.any():
        return UNDETERMINED
    return wald(float(fit.coefficients[0]), float(fit.covariance[0, 0]))


def spline_ici(risk: Floats, patients: CensoredClusters) -> float:
    """The mean gap to the risks of such a model with a restricted cubic spline (Austin)."""
    score, weight, ends = _log_hazard(risk), patients.sampled.weight, _to_horizon(patients)
    bend = restricted_cubic(score, 3, weight=patients.sampled.row_weight)
    if not patients.count(ends[1] == EVENT) or not bend.size:
        return math.nan
    terms = np.c_[score, bend]
    fit = fit_cox(terms, *ends, patients.sampled)
    if not fit.converged:
        return math.nan
    fitted = (terms - terms.mean(axis=0)) @ fit.coefficients
    baseline = RiskSets(*ends, weight, ties="efron").baseline_hazard(fitted).values[-1]
    return float(np.average(np.abs(-np.expm1(-baseline * np.exp(fitted)) - risk), weights=weight))


def common_slope(outcome: Ints, risk: Floats, patients: Clusters) -> Estimate:
    """b in softmax(a + b log risk), over the classes that occur. For two, the usual slope."""
    present = np.unique(outcome[patients.counted])
    if len(present) < 2:
        return UNDETERMINED
    # A row of no weight may be of any other class; it is given the first.
    observed = np.where(patients.counted, outcome, present[0])[:, None] == present
    logs = np.log(np.clip(risk[:, present], EDGE, 1))
    logs -= logs.mean(axis=0)
    weight = patients.weight

    def parts(parameters: Floats) -> tuple[Floats, Floats, Floats]:
        score = np.r_[0.0, parameters[1:]] + parameters[0] * logs
        fitted_logs = score - logsumexp(score, axis=1, keepdims=True)
        fitted = np.exp(fitted_logs)
        return fitted_logs, fitted, logs - (fitted * logs).sum(axis=1, keepdims=True)

    def likelihood(parameters: Floats) -> tuple[float, Floats, Floats]:
        fitted_logs, fitted, centred = parts(parameters)
        scores = np.column_stack([centred[observed], (observed - fitted)[:, 1:]])
        information = np.diag(weight @ fitted) - (fitted.T * weight) @ fitted
        # Class 0 has no intercept, so the slope takes its place.
        information[0] = information[:, 0] = weight @ (fitted * centred)
        information[0, 0] = (weight @ (fitted * centred**2)).sum()
        return float(weight @ fitted_logs[observed]), weight @ scores, information

    best = maximise(likelihood, np.zeros(len(present)))
    if not best.converged:
        return UNDETERMINED
    effects = best.covariance[0, 0] * logs + np.r_[0.0, best.covariance[0, 1:]]
    return _cautious(best.parameters[0], observed, parts(best.parameters)[1], effects, patients)


def observed_over_expected(event: Flags, risk: Floats, patients: Clusters) -> Estimate:
    """Events observed per event predicted. A censored patient's risk counts as any other."""
    found = ratio(event, risk, patients)
    if math.isnan(found.value):
        return UNDETERMINED
    value, variance = found.value, patients.variance(found.influence)
    expected = mean(risk, patients).value
    if isinstance(patients, CensoredClusters):
        above, below = mean(event, patients), mean(risk, patients.sampled)
        expected, value = below.value, above.value / below.value
        whole = patients.censoring.with_estimation(above.influence[:, None])[:, 0]
        variance = patients.sampled.variance((whole - value * below.influence) / expected)
    if min(patients.count(event), patients.count(~event)) < FEW:
        return mapped(share(event, np.ones_like(event), patients), lambda rate: rate / expected)
    # Risks that were all but certain, and right, leave no spread to be seen.
    least = (patients.unseen / expected / Z) ** 2
    return on_log_scale(value, max(variance, least))


def spiegelhalter(event: Flags, risk: Floats, patients: Clusters) -> float:
    """Spiegelhalter's z: is the Brier score what these risks, if right, would give?"""
    deviations = (event - risk) * (1 - 2 * risk)
    terms = patients.weight * deviations
    variance = float(patients.weight @ ((1 - 2 * risk) ** 2 * risk * (1 - risk)))
    variance *= patients.design_effect(deviations)
    if variance <= NO_VARIANCE:
        return math.nan
    if patients.clustered:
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
