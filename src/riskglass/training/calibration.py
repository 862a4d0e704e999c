"""The calibrator, the threshold and the curve of risk over time, from out-of-fold scores."""

import math
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import logit

from riskglass.cohort.time_to_event import followed_to
from riskglass.core.cohort import Dataset
from riskglass.core.observations import count_patients
from riskglass.core.records import Floats
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.core.wording import percent
from riskglass.model.incidence import RISK_FLOOR, IncidenceCurve
from riskglass.model.riskmodel import Calibrator, Threshold
from riskglass.outcomes.time_to_event import TimeToEvent, ends
from riskglass.outcomes.views import BinaryView
from riskglass.spec.procedure import ThresholdRule
from riskglass.stats.calibration import isotonic_points
from riskglass.stats.roc import youden_threshold
from riskglass.training.scorer import Scorer

# A slope from few patients is mostly noise, so it has a normal prior about 1 with this spread.
# The same holds for how the risks' scale at another time differs.
_SLOPE_SPREAD = 0.25
# The map must rise, or calibration would turn the ranking over.
LEAST_SLOPE = 0.01
# Akaike's price for one more parameter.
_NOISE = 2.0


def learn_calibrator(
    scores: Floats, scorer: Scorer, method: str, *, one_split: bool = False
) -> Calibrator:
    unchanged = Calibrator(link=scorer.kind.link, intercept=np.zeros(scorer.kind.outputs))
    if method == "none":
        return unchanged
    if method == "platt":
        return _platt(scores, scorer, one_split=one_split)
    view = scorer.kind.views(scorer, unchanged.risk(scores))[0]
    points = isotonic_points(view.event, view.risk, weight=view.weight)
    # The end steps of an isotonic fit are 0 and 1, which no number of patients can show.
    floor = 1 / (scorer.patients + 2)
    points[1] = np.clip(points[1], floor, 1 - floor)
    return Calibrator(link=unchanged.link, intercept=unchanged.intercept, isotonic=points)


def _platt(scores: Floats, scorer: Scorer, *, one_split: bool) -> Calibrator:
    free = logistic_map(scores, scorer, slopes=(LEAST_SLOPE, math.inf), spread=_SLOPE_SPREAD)
    if not one_split:
        return free
    # The model learned its scale from far more patients than the split has, so a slope is
    # believed only as far as it stands out from the split's noise (Breiman's garrote).
    level = logistic_map(scores, scorer, slopes=(1, 1))
    without, with_it = (
        scorer.loss(m.intercept + m.slope * scores, "log_loss") for m in (level, free)
    )
    chi_squared = 2 * scorer.patients * (without - with_it)
    slope = 1 + (free.slope - 1) * (1 - _NOISE / max(chi_squared, _NOISE))
    return logistic_map(scores, scorer, slopes=(slope, slope))


def logistic_map(
    scores: Floats, scorer: Scorer, *, slopes: tuple[float, float], spread: float = math.inf
) -> Calibrator:
    """An intercept per output, and one slope within `slopes` whose prior is normal about 1."""
    centre = scorer.mean(scores)
    centred = scores - centre
    precision = 1 / (spread**2 * scorer.patients)

    def objective(parameters: Floats) -> tuple[float, Floats]:
        slope, shifted = parameters[0], parameters[1:] + parameters[0] * centred
        gradient = scorer.gradient(shifted, "log_loss")
        return (
            scorer.loss(shifted, "log_loss") + precision * (slope - 1) ** 2 / 2,
            np.r_[(gradient * centred).sum() + precision * (slope - 1), gradient.sum(axis=0)],
        )

    bounds = [slopes, *[(None, None)] * scorer.kind.outputs]
    options = {"ftol": 1e-15, "gtol": 1e-10}
    slope, *level = minimize(
        objective, np.r_[1.0, centre], jac=True, bounds=bounds, options=options
    ).x
    return Calibrator(
        link=scorer.kind.link, intercept=np.array(level) - slope * centre, slope=slope
    )


def choose_threshold(
    view: BinaryView, rule: ThresholdRule, *, where: str = "in cross-validation"
) -> Threshold:
    """From calibrated out-of-fold risks. A learned threshold is rounded to be quotable."""
    value = rule.value or math.nan
    if rule.rule == "fixed":
        return Threshold(risk=value, rule="set in advance")
    if rule.rule == "cost_ratio":
        words = f"one missed case is worth {value:g} false alarms"
        return Threshold(risk=1 / (1 + value), rule=words)
    if rule.rule == "sensitivity":
        found = _finding(view, value)
        words = f"the highest that finds {percent(value)} of cases {where}"
    elif rule.rule == "youden":
        found = youden_threshold(view.event, view.risk, weight=view.weight)
        words = f"the highest sensitivity plus specificity (Youden) {where}"
    else:
        found = np.average(view.event, weights=view.weight)
        words = "the share of patients with the outcome"
    found = float(np.clip(found, 1e-6, 1 - 1e-3))
    scale = 10 ** max(3, 1 - math.floor(math.log10(found)))
    # Rounding up could lose the last case that a target sensitivity needs.
    rounding = math.floor if rule.rule == "sensitivity" else round
    return Threshold(risk=rounding(found * scale) / scale, rule=words)


def _finding(view: BinaryView, share: float) -> float:
    """The highest risk that this share of the cases reach."""
    cases = np.flatnonzero(view.event)
    cases = cases[np.argsort(-view.risk[cases])]
    reached = np.cumsum(view.weight[cases])
    return float(view.risk[cases[np.searchsorted(reached, share * reached[-1] - 1e-9)]])


_STEPS = 10


def learn_incidence(kind: TimeToEvent, rows: Dataset, risk: Floats) -> IncidenceCurve:
    """Recalibrate the rows' (rows, 1) risks to their status at each horizon, and at even steps.

    A step before the first few events is left out, since it would show when they came.
    """
    horizons, rows = kind.follow_up.horizons, kind.with_censoring_model(rows)
    steps = [float(f"{max(horizons) * step / _STEPS:.6g}") for step in range(1, _STEPS)]
    score, fold = kind.link.score(risk, floor=RISK_FLOOR), np.zeros(len(rows), dtype=np.int64)
    scorer = Scorer(**rows.observed(), kind=kind, fold=fold)
    lines = {kind.horizon: (0.0, 1.0)}
    for time in {*steps, *horizons} - {kind.horizon}:
        then = kind.at(time)
        status = then.uncensored(then.recoded(replace(scorer, kind=then)))
        events = count_patients(status.patient[status.response == 1])
        if events >= SMALLEST_GROUP:
            line = logistic_map(score, status, slopes=(LEAST_SLOPE, math.inf), spread=_SLOPE_SPREAD)
            lines[time] = (float(line.intercept[0]), line.slope)
        elif time in horizons:
            lines[time] = (float(logit((events + 0.5) / (scorer.patients + 1))), 0.0)
    times = sorted(lines)
    intercepts, slopes = np.array([lines[time] for time in times]).T
    return IncidenceCurve(
        times=np.array(times),
        intercepts=intercepts,
        slopes=slopes,
        anchor=times.index(kind.horizon),
    )


def recalibrate_incidence(
    curve: IncidenceCurve, kind: TimeToEvent, rows: Dataset, risk: Floats, *, slopes: bool
) -> IncidenceCurve:
    """Correct the intercept at each time, and if asked the slope, given recalibrated `risk`s.

    A time that the rows cannot show is corrected as its neighbour toward the first horizon is.
    A published equation has no curve, so one is learned.
    """
    if len(curve.times) == 1:
        return learn_incidence(kind, rows, risk)
    score, fold = kind.link.score(risk, floor=RISK_FLOOR), np.zeros(len(rows), dtype=np.int64)
    scorer = Scorer(**rows.observed(), kind=kind, fold=fold)
    bounds = (LEAST_SLOPE, math.inf) if slopes else (1.0, 1.0)
    lines = np.array([curve.intercepts, curve.slopes])
    for outward in (range(curve.anchor + 1, len(curve.times)), reversed(range(curve.anchor))):
        shift, scale = 0.0, 1.0
        for place in outward:
            then, (intercept, slope) = kind.at(float(curve.times[place])), lines[:, place]
            status = then.uncensored(then.recoded(replace(scorer, kind=then)))
            events = count_patients(status.patient[status.response == 1])
            if events >= SMALLEST_GROUP and followed_to(then.horizon, *ends(rows), rows.patient):
                old = intercept + slope * score
                line = logistic_map(old, status, slopes=bounds, spread=_SLOPE_SPREAD)
                shift, scale = float(line.intercept[0]), line.slope
            lines[:, place] = shift + scale * intercept, scale * slope
    return curve.model_copy(update={"intercepts": lines[0], "slopes": lines[1]})
