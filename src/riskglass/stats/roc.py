"""Discrimination: the area under the ROC curve, its variance, and Youden's threshold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskglass.core.records import Estimate, Flags, Floats, Ints
from riskglass.stats.proportions import UNDETERMINED, Z
from riskglass.stats.uncertainty import FEW, NO_VARIANCE, Clusters, Statistic, on_logit_scale


@dataclass(frozen=True)
class Area(Statistic):
    """An AUROC, with the effective numbers of patients with and without the event behind it."""

    events: float
    others: float


def _fold_weights(events: Floats, others: Floats) -> Floats:
    """Each fold's share of an average: its pairs per row (van Elteren), 0 with one class."""
    weights = events * others / np.where(events > 0, events + others, 1)
    return weights / weights.sum() if weights.any() else weights


def _placements(event: Flags, score: Floats, fold: Ints, weight: Floats) -> Floats:
    """For each entry, the share of its fold's other class that it is rightly ranked against."""
    order = np.argsort(score)
    order = order[np.argsort(fold[order], kind="stable")]
    event, score, fold, weight = event[order], score[order], fold[order], weight[order]
    starts = np.r_[True, (score[1:] != score[:-1]) | (fold[1:] != fold[:-1])]
    tie = np.cumsum(starts) - 1

    def share_below(members: Flags) -> Floats:
        in_tie, in_fold = np.bincount(tie, weight * members), np.bincount(fold, weight * members)
        below = (np.cumsum(in_tie) - in_tie / 2)[tie] - (np.cumsum(in_fold) - in_fold)[fold]
        return np.asarray(below / np.maximum(in_fold, 1)[fold])

    placements = np.empty(len(order))
    placements[order] = np.where(event, share_below(~event), 1 - share_below(event))
    return placements


def area(event: Flags, score: Floats, patients: Clusters, *, fold: Ints | None = None) -> Area:
    """The AUROC over pairs within each fold. For one fold, its variance is DeLong's.

    >>> area(np.array([0, 1, 0, 1]) == 1, np.arange(4.0), Clusters.independent(4)).value
    0.75
    """
    fold = np.zeros(len(event), dtype=np.int64) if fold is None else fold
    # A row comes once in a fold, so there it has its whole weight.
    rows = patients.row_weight
    events, others = (np.bincount(fold, rows * side).astype(float) for side in (event, ~event))
    weights = _fold_weights(events, others)
    if not weights.any():
        return Area(math.nan, np.zeros(len(event)), 0.0, 0.0)
    placements = _placements(event, score, fold, rows)
    weight = weights[fold] * rows / np.maximum(np.where(event, events[fold], others[fold]), 1)
    value = float(weight[event] @ placements[event]) / float(weight[event].sum())
    sides = (event & (weight > 0), ~event & (weight > 0))
    unbiased = [math.sqrt(n / max(n - 1, 1)) for n in map(patients.count, sides)]
    # Centred on the overall value, so that a fold with a single event still adds variance.
    influence = weight * (placements - value) * np.where(event, *unbiased)
    return Area(min(max(value, 0.0), 1.0), influence, *map(patients.effective, sides))


def sensitivities(
    event: Flags, score: Floats, false_positive_rates: Floats, *, fold: Ints, weight: Floats
) -> Floats:
    """The ROC curve at these rates. Folds count as in `area`, which is the area under it."""
    events, others = (np.bincount(fold, weight * side).astype(float) for side in (event, ~event))
    folds = np.split(np.argsort(fold, kind="stable"), np.bincount(fold).cumsum()[:-1])
    total = np.zeros(len(false_positive_rates))
    for share, rows in zip(_fold_weights(events, others), folds, strict=True):
        if share:
            tie = np.unique(-score[rows], return_inverse=True)[1]
            found, false = (
                np.r_[0, np.bincount(tie, weight[rows] * side).cumsum()]
                for side in (event[rows], ~event[rows])
            )
            total += share * np.interp(false_positive_rates, false / false[-1], found / found[-1])
    return total.clip(0, 1)


def mean_area(areas: Sequence[Area]) -> Area:
    """The plain mean of those areas that are determined."""
    known = [each for each in areas if not math.isnan(each.value)]
    if not known:
        return areas[0]
    return Area(
        sum(each.value for each in known) / len(known),
        np.mean([each.influence for each in known], axis=0),
        sum(each.events for each in known) / len(known),
        sum(each.others for each in known) / len(known),
    )


def hand_till(outcome: Ints, risk: Floats, patients: Clusters, *, fold: Ints) -> Area:
    """The mean AUROC over all pairs of classes."""
    total, influence, sizes = 0.0, np.zeros(len(outcome)), []
    for first, second in np.argwhere(~np.eye(risk.shape[1], dtype=bool)):
        rows = np.flatnonzero((outcome == first) | (outcome == second))
        pair = area(outcome[rows] == first, risk[rows, first], patients.take(rows), fold=fold[rows])
        if not math.isnan(pair.value):
            total += pair.value
            influence[rows] += pair.influence
            sizes.append(pair.events)
    if not sizes:
        return Area(math.nan, influence, 0.0, 0.0)
    size = float(np.mean(sizes))
    return Area(total / len(sizes), influence / len(sizes), size, size)


def micro_area(outcome: Ints, risk: Floats, patients: Clusters, *, fold: Ints) -> Area:
    """The AUROC of all classes' risks taken together. Unequal classes alone lift it above 0.5."""
    classes = risk.shape[1]
    spread = patients.take(np.arange(len(outcome)).repeat(classes))
    event = (outcome[:, None] == np.arange(classes)).ravel()
    flat = area(event, risk.ravel(), spread, fold=fold.repeat(classes))
    return Area(flat.value, flat.influence.reshape(-1, classes).sum(1), flat.events, flat.others)


def expected_variance(auroc: float, events: float, others: float) -> float:
    """The variance that an AUROC of this size implies (Hanley and McNeil, made symmetric)."""
    rest = max((events + others) / 2 - 1, 0)
    shape = (1 - auroc) / (2 - auroc) + auroc / (1 + auroc)
    return auroc * (1 - auroc) * (1 + rest * shape) / (events * others)


def _score_bound(found: Area, limit: float) -> float:
    """The furthest AUROC toward `limit` that the observed one is compatible with (Newcombe)."""
    inside, outside = found.value, limit
    for _ in range(50):
        middle = (inside + outside) / 2
        variance = expected_variance(middle, found.events, found.others)
        if (middle - found.value) ** 2 <= Z**2 * variance:
            inside = middle
        else:
            outside = middle
    return inside


def area_interval(found: Area, patients: Clusters) -> Estimate:
    """DeLong's interval on the logit scale, stretched to a score interval if errors are few."""
    if math.isnan(found.value):
        return UNDETERMINED
    variance = patients.variance(found.influence)
    delong = on_logit_scale(found.value, variance)
    errors = min(found.value, 1 - found.value) * min(found.events, found.others)
    if errors >= FEW and variance > NO_VARIANCE:
        return delong
    return Estimate(
        estimate=found.value,
        low=min(delong.low, _score_bound(found, 0.0)),
        high=max(delong.high, _score_bound(found, 1.0)),
    )


def youden_threshold(outcome: Ints | Flags, risk: Floats, *, weight: Floats | None = None) -> float:
    """The threshold with the highest sensitivity + specificity, midway between two risks.

    Of equally good thresholds the lowest is taken. With one class or one risk it is the mean risk.

    >>> youden_threshold(np.array([0, 0, 1, 1]), np.array([0.1, 0.25, 0.75, 0.9]))
    0.5
    """
    weight = np.ones(len(risk)) if weight is None else weight
    outcome, risk, weight = outcome[weight > 0], risk[weight > 0], weight[weight > 0]
    values, position = np.unique(risk, return_inverse=True)
    events = np.cumsum(np.bincount(position, weight * (outcome == 1)))
    others = np.cumsum(np.bincount(position, weight * (outcome != 1)))
    if len(values) < 2 or not (events[-1] and others[-1]):
        return float(np.average(risk, weights=weight))
    youden = others[:-1] / others[-1] - events[:-1] / events[-1]
    best = int(np.argmax(youden >= youden.max() - 1e-12))
    middle = (values[best] + values[best + 1]) / 2
    return float(middle if middle > values[best] else values[best + 1])
