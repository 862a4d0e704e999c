"""ROC curves, averaged over fold models on a grid of false-positive rates."""

import math
from collections.abc import Sequence

import numpy as np

from riskglass.core.estimate import Estimate
from riskglass.core.heldout import HeldOut
from riskglass.core.records import Flags, FloatArray, Floats, Ints, Record
from riskglass.stats import roc
from riskglass.stats.proportions import wilson
from riskglass.stats.uncertainty import Patients

GRID = np.linspace(0, 1, 101)


class RocCurve(Record):
    """Sensitivity with a pointwise 95% band, from the corner (0, 0). Empty if undetermined."""

    false_positive_rate: FloatArray
    sensitivity: FloatArray
    low: FloatArray
    high: FloatArray
    auroc: Estimate


def _limits(shares: Floats, size: float) -> Floats:
    intervals = [wilson(share, size) for share in shares]
    return np.array([[each.low, each.high] for each in intervals]).T


def _curve(sensitivity: Floats, area: roc.Area, patients: Patients) -> RocCurve:
    """The band joins the doubt about the sensitivity with that about where the threshold lies."""
    auroc = roc.area_interval(area, patients)
    if math.isnan(area.value):
        none = np.empty(0)
        return RocCurve(
            false_positive_rate=none, sensitivity=none, low=none, high=none, auroc=auroc
        )
    upright = _limits(sensitivity, area.events) - sensitivity
    sideways = np.interp(_limits(GRID, area.others), GRID, sensitivity) - sensitivity
    below, above = np.hypot(upright, sideways)
    below[-1] = 0
    return RocCurve(
        false_positive_rate=np.r_[0, GRID],
        sensitivity=np.r_[0, sensitivity],
        low=np.r_[0, np.maximum.accumulate((sensitivity - below).clip(0, 1))],
        high=np.r_[0, np.minimum.accumulate((sensitivity + above).clip(0, 1)[::-1])[::-1]],
        auroc=auroc,
    )


def roc_curve(event: Flags, risk: Floats, fold: Ints, patients: Patients) -> RocCurve:
    """Folds are weighted as in the AUROC, so that is the area under this curve."""
    area = roc.area(event, risk, patients, fold=fold)
    sensitivity = roc.sensitivities(event, risk, GRID, fold=fold, weight=patients.row_weight)
    return _curve(sensitivity, area, patients)


def micro_curve(held_out: HeldOut, patients: Patients) -> RocCurve:
    """Every class's risks taken together."""
    classes = held_out.risk.shape[1]
    event = (held_out.outcome[:, None] == np.arange(classes)).ravel()
    fold, weight = held_out.fold.repeat(classes), patients.row_weight.repeat(classes)
    sensitivity = roc.sensitivities(event, held_out.risk.ravel(), GRID, fold=fold, weight=weight)
    area = roc.micro_area(held_out.outcome, held_out.risk, patients, fold=held_out.fold)
    return _curve(sensitivity, area, patients)


def macro_curve(curves: Sequence[RocCurve], auroc: Estimate) -> RocCurve:
    """The mean of the classes' curves and of their limits, which errs on the wide side."""
    known = [curve for curve in curves if len(curve.sensitivity)] or curves
    return RocCurve(
        false_positive_rate=known[0].false_positive_rate,
        sensitivity=np.mean([curve.sensitivity for curve in known], axis=0),
        low=np.mean([curve.low for curve in known], axis=0),
        high=np.mean([curve.high for curve in known], axis=0),
        auroc=auroc,
    )
