"""Filters that choose which training rows to learn from. No held-out row ever meets them."""

import math
from dataclasses import replace
from itertools import chain

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from riskglass.core.records import Flags, Floats, Ints
from riskglass.learners.training import Training
from riskglass.spec.procedure import Steps
from riskglass.stats.summaries import mean_and_sd
from riskglass.stats.uncertainty import as_counts


def outlying(training: Training, deviations: float) -> Flags:
    """(rows, features): where a number is more than so many standard deviations from its mean.

    The outcome plays no part. A 0/1 column has no outliers, however rare its 1s are.
    """
    far = np.zeros((len(training), len(training.features)), dtype=bool)
    for place, feature in enumerate(training.features):
        values = training.columns[:, feature.raw]
        known = ~np.isnan(values)
        if feature.numeric and len(np.unique(values[known])) > 2:
            mean, spread = mean_and_sd(values[known], weight=training.weight_of(known))
            far[:, place] = np.abs(values - mean) > deviations * spread
    return far


def without_outliers(training: Training, deviations: float | None) -> Training:
    if deviations is None:
        return training
    return training.take(np.flatnonzero(~outlying(training, deviations).any(axis=1)))


def with_sampled_controls(training: Training, per_event: int, seed: int) -> Training:
    """A random sample of the outcome's commonest level, weighted to stand for all of it."""
    control = training.response == np.bincount(training.response).argmax()
    controls, size = np.flatnonzero(control), per_event * int((~control).sum())
    if size >= len(controls):
        return training
    drawn = np.random.default_rng(seed).choice(controls, size, replace=False)
    weight = np.where(control, 0.0, training.counts)
    weight[drawn] = training.counts[drawn]
    weight[drawn] *= training.counts[controls].sum() / weight[drawn].sum()
    return replace(training, weight=weight).take(weight > 0)


STARTS = 10
_ROUNDS = 30


def scaled_points(training: Training) -> Floats:
    return training.inputs().scaled(training.columns)


def least_variable(training: Training, share: float) -> Ints:
    """All but the `share` of rows whose mean squared deviation from the centre is greatest.

    Shares are of the weight, here and below. A row that the limit would split is kept.
    """
    points = scaled_points(training)
    variance = np.square(points - training.mean(points)).mean(axis=1)
    order, counts = np.argsort(variance, kind="stable")[::-1], as_counts(training.counts)
    return np.sort(order[counts[order].cumsum() > math.floor(share * counts.sum())])


def _centres(points: Floats, member: Flags, weight: Floats, otherwise: Floats) -> Floats:
    """The mean of each cluster's members, which are (clusters, rows)."""
    totals = (member @ weight)[:, None]
    return np.where(
        totals > 0, (member * weight) @ points / np.where(totals > 0, totals, 1), otherwise
    )


def _clustered_from(centres: Floats, points: Floats, training: Training) -> Floats:
    """Lloyd's algorithm, since SciPy's takes no weights. Each class is then given a cluster."""
    classes, outcome = len(centres), training.response
    for _ in range(_ROUNDS):
        member = cdist(points, centres).argmin(axis=1) == np.c_[:classes]
        before, centres = centres, _centres(points, member, training.counts, centres)
        if np.array_equal(before, centres):
            break
    distance = cdist(points, centres)
    pairs = np.bincount(outcome * classes + distance.argmin(axis=1), training.weight, classes**2)
    own = linear_sum_assignment(pairs.reshape(classes, classes), maximize=True)[1]
    return np.asarray(distance[:, own])


def _depth(distance: Floats, outcome: Ints) -> Floats:
    return np.asarray(distance[np.arange(len(outcome)), outcome] - distance.min(axis=1))


def cluster_distances(training: Training, retain: float, seed: int) -> Floats:
    """(rows, classes): how far each row is from the centre of each class's cluster.

    k-means starts from the classes' means, and then at random until the share `retain` of rows
    are in their own class's cluster. Failing that, the first start stands: it gives much the same
    clusters in every fold, which recalibration depends on.
    """
    points, outcome = scaled_points(training), training.response
    if not np.bincount(outcome, minlength=training.classes).all():
        raise ValueError("a level of the outcome has no rows left for k-means")
    means = _centres(points, outcome == np.c_[: training.classes], training.counts, points[0])
    first, generator = _clustered_from(means, points, training), np.random.default_rng(seed)
    starts = (generator.choice(points, len(means), replace=False) for _ in range(STARTS - 1))
    tried = chain([first], (_clustered_from(start, points, training) for start in starts))
    return next((d for d in tried if training.mean(_depth(d, outcome) == 0) >= retain), first)


def misplacement(training: Training, retain: float, seed: int) -> Floats:
    """How much nearer each row is to another class's cluster than to its own; 0 if it is not."""
    return _depth(cluster_distances(training, retain, seed), training.response)


def well_clustered(training: Training, retain: float, seed: int) -> Ints:
    """All but the misplaced rows, worst first, and never under the share `retain` of any class.

    Without the limit, a rare class could lose every row.
    """
    depth, kept = misplacement(training, retain, seed), np.ones(len(training), dtype=bool)
    counts = as_counts(training.counts)
    for level in range(training.classes):
        rows = np.flatnonzero(training.response == level)
        spare = counts[rows].sum() - max(1, math.ceil(retain * counts[rows].sum() - 1e-9))
        worst = rows[np.argsort(-depth[rows], kind="stable")]
        worst = worst[counts[worst].cumsum() <= spare]
        kept[worst[depth[worst] > 0]] = False
    return np.flatnonzero(kept)


def filtered(training: Training, steps: Steps, seed: int) -> Training:
    if steps.variance_filter is not None:
        training = training.take(least_variable(training, steps.variance_filter))
    if steps.kmeans_filter is not None:
        training = training.take(well_clustered(training, steps.kmeans_filter, seed))
    return training
