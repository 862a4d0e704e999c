"""Proper scoring rules. Risks are (entries, 1) for a binary outcome, else (entries, classes)."""

import math

import numpy as np

from riskglass.core.records import Estimate, Floats, Ints
from riskglass.stats.calibration import EDGE
from riskglass.stats.uncertainty import Clusters, mapped, mean, on_log_scale, on_logit_scale


def log_losses(outcome: Ints, risk: Floats) -> Floats:
    """Minus the log of the risk given to what happened."""
    if risk.shape[1] == 1:
        given = np.where(outcome == 1, risk[:, 0], 1 - risk[:, 0])
    else:
        given = risk[np.arange(len(outcome)), outcome]
    return np.asarray(-np.log(np.clip(given, EDGE, 1)))


def squared_errors(outcome: Ints, risk: Floats) -> Floats:
    """Brier's terms: from 0 to 1 for a binary outcome, and to 2 when summed over classes."""
    levels = np.arange(risk.shape[1]) if risk.shape[1] > 1 else 1
    return np.asarray(np.square((outcome[:, None] == levels) - risk).sum(axis=1))


def _allowing_for_unseen(found: Estimate, guess: float, patients: Clusters) -> Estimate:
    """Reach at least as high as if patients too rare to have been seen got a blind guess."""
    high = max(found.high, found.estimate + patients.unseen * guess)
    return found.model_copy(update={"high": high})


def log_loss(outcome: Ints, risk: Floats, patients: Clusters) -> Estimate:
    loss = mean(log_losses(outcome, risk), patients)
    found = on_log_scale(loss.value, patients.variance(loss.influence))
    return _allowing_for_unseen(found, math.log(max(risk.shape[1], 2)), patients)


def brier(outcome: Ints, risk: Floats, patients: Clusters) -> Estimate:
    most, guess = (1, 0.25) if risk.shape[1] == 1 else (2, (1 - 1 / risk.shape[1]) / 2)
    loss = mean(squared_errors(outcome, risk) / most, patients)
    found = on_logit_scale(loss.value, patients.variance(loss.influence))
    return mapped(_allowing_for_unseen(found, guess, patients), lambda part: most * min(part, 1))
