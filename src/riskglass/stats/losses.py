"""Proper scoring rules, from each entry's loss. The defaults are those of a yes/no outcome."""

import math

import numpy as np

from riskglass.core.records import Estimate, Flags, Floats
from riskglass.stats.calibration import EDGE
from riskglass.stats.proportions import UNDETERMINED
from riskglass.stats.uncertainty import Clusters, mapped, mean, on_log_scale, on_logit_scale, ratio


def log_losses(given: Floats) -> Floats:
    """Minus the log of the risk given to what happened."""
    return np.asarray(-np.log(np.clip(given, EDGE, 1)))


def _allowing_for_unseen(found: Estimate, guess: float, patients: Clusters) -> Estimate:
    """Reach at least as high as if patients too rare to have been seen got a blind guess."""
    high = max(found.high, found.estimate + patients.unseen * guess)
    return found.model_copy(update={"high": high})


def log_loss(losses: Floats, patients: Clusters, *, classes: int = 2) -> Estimate:
    loss = mean(losses, patients)
    found = on_log_scale(loss.value, patients.variance(loss.influence))
    return _allowing_for_unseen(found, math.log(classes), patients)


def brier(errors: Floats, patients: Clusters, *, most: int = 1, guess: float = 0.25) -> Estimate:
    """The mean of squared errors from 0 to `most`. A blind guess costs the share `guess` of it."""
    loss = mean(errors / most, patients)
    found = on_logit_scale(loss.value, patients.variance(loss.influence))
    return mapped(_allowing_for_unseen(found, guess, patients), lambda part: most * min(part, 1))


def scaled_brier(event: Flags, risk: Floats, patients: Clusters) -> Estimate:
    """1 less the Brier score's ratio to that of giving everyone the overall risk."""
    found = ratio((event - risk) ** 2, (event - mean(event, patients).value) ** 2, patients)
    if math.isnan(found.value):
        return UNDETERMINED
    left = on_log_scale(found.value, patients.variance(found.influence))
    return Estimate(estimate=1 - left.estimate, low=1 - left.high, high=1 - left.low)
