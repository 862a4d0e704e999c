"""The curve of risk over time, from out-of-fold risks by the first horizon."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import logit

from riskglass.cohort.time_to_event import followed_to
from riskglass.core.cohort import Dataset
from riskglass.core.observations import count_patients
from riskglass.core.records import Floats
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.model.incidence import RISK_FLOOR, IncidenceCurve
from riskglass.outcomes.time_to_event import TimeToEvent, ends
from riskglass.training.calibration import LEAST_SLOPE, logistic_map
from riskglass.training.scorer import Scorer

_STEPS = 10
# The spread of the prior, about 1, on how the risks' scale at another time differs.
_SLOPE_SPREAD = 0.25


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
