"""The calibrator and the threshold, from the ensemble's out-of-fold scores."""

import math

import numpy as np
from scipy.optimize import minimize

from riskglass.core.records import Floats
from riskglass.core.settings.procedure import ThresholdRule
from riskglass.core.wording import percent
from riskglass.model.riskmodel import Calibrator, Threshold
from riskglass.search.metric import Judge
from riskglass.stats.calibration import isotonic_points
from riskglass.stats.roc import youden_threshold

# A slope from few patients is mostly noise, so it has a normal prior about 1 with this spread.
_SLOPE_SPREAD = 0.25
# The map must rise, or calibration would turn the ranking over.
_LEAST_SLOPE = 0.01


def learn_calibrator(scores: Floats, judge: Judge, method: str) -> Calibrator:
    unchanged = Calibrator(intercept=np.zeros(judge.outputs))
    if method == "none":
        return unchanged
    if method == "platt":
        return _platt(scores, judge)
    points = isotonic_points(judge.outcome, unchanged.risk(scores)[:, 0])
    # The end steps of an isotonic fit are 0 and 1, which no number of patients can show.
    floor = 1 / (judge.patients + 2)
    points[1] = np.clip(points[1], floor, 1 - floor)
    return Calibrator(intercept=unchanged.intercept, isotonic=points)


def _platt(scores: Floats, judge: Judge) -> Calibrator:
    """An intercept per output and one slope, on the log-odds."""
    centre = scores.mean(axis=0)
    centred = scores - centre
    precision = 1 / (_SLOPE_SPREAD**2 * judge.patients)

    def objective(parameters: Floats) -> tuple[float, Floats]:
        slope, shifted = parameters[0], parameters[1:] + parameters[0] * centred
        gradient = judge.gradient(shifted, "log_loss")
        return (
            judge.loss(shifted, "log_loss") + precision * (slope - 1) ** 2 / 2,
            np.r_[(gradient * centred).sum() + precision * (slope - 1), gradient.sum(axis=0)],
        )

    bounds = [(_LEAST_SLOPE, None), *[(None, None)] * judge.outputs]
    options = {"ftol": 1e-13, "gtol": 1e-9}
    slope, *level = minimize(
        objective, np.r_[1.0, centre], jac=True, bounds=bounds, options=options
    ).x
    return Calibrator(intercept=np.array(level) - slope * centre, slope=slope)


def choose_threshold(risk: Floats, judge: Judge, rule: ThresholdRule) -> Threshold:
    """From calibrated out-of-fold risks. A learned threshold is rounded to be quotable."""
    value = rule.value or math.nan
    where = "in cross-validation" if judge.fold.any() else "in the patients set aside for tuning"
    if rule.rule == "fixed":
        return Threshold(risk=value, rule="set in advance")
    if rule.rule == "cost_ratio":
        words = f"one missed case is worth {value:g} false alarms"
        return Threshold(risk=1 / (1 + value), rule=words)
    if rule.rule == "sensitivity":
        cases = np.sort(risk[judge.outcome == 1])[::-1]
        found = cases[math.ceil(round(value * len(cases), 9)) - 1]
        words = f"the highest that finds {percent(value)} of cases {where}"
    elif rule.rule == "youden":
        found = youden_threshold(judge.outcome, risk)
        words = f"the highest sensitivity plus specificity (Youden) {where}"
    else:
        found = judge.outcome.mean()
        words = "the share of patients with the outcome"
    found = float(np.clip(found, 1e-6, 1 - 1e-3))
    scale = 10 ** max(3, 1 - math.floor(math.log10(found)))
    # Rounding up could lose the last case that a target sensitivity needs.
    rounding = math.floor if rule.rule == "sensitivity" else round
    return Threshold(risk=rounding(found * scale) / scale, rule=words)
