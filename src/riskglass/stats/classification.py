"""Measures of calls: what was called against what happened."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from riskglass.core.records import Estimate, Flags, Floats, Ints
from riskglass.stats.proportions import UNDETERMINED, wilson
from riskglass.stats.uncertainty import FEW, NO_VARIANCE, Clusters, average, mapped, share


def confusion(outcome: Ints, called: Ints, patients: Clusters, *, classes: int) -> Floats:
    """The total weight by true class (down) and called class (across)."""
    cells = np.bincount(outcome * classes + called, patients.weight, minlength=classes**2)
    return cells.reshape(classes, classes).astype(float)


def matthews(table: Floats) -> float:
    """Matthews' correlation, in Gorodkin's form for any number of classes."""
    shares = table / table.sum()
    true, called = shares.sum(axis=1), shares.sum(axis=0)
    spread = (1 - true @ true) * (1 - called @ called)
    if min(np.count_nonzero(true), np.count_nonzero(called)) < 2 or spread <= 0:
        return math.nan
    return float((np.trace(shares) - true @ called) / math.sqrt(spread))


def kappa(table: Floats, *, quadratic: bool = False) -> float:
    """Cohen's kappa; with `quadratic`, a miss counts by the square of its distance."""
    shares = table / table.sum()
    distance = np.subtract.outer(np.arange(len(table)), np.arange(len(table)))
    cost = distance**2 if quadratic else distance != 0
    by_chance = float(shares.sum(axis=1) @ cost @ shares.sum(axis=0))
    return 1 - float((cost * shares).sum()) / by_chance if by_chance > 0 else math.nan


def macro_f1(table: Floats) -> float:
    """The mean F1 of the classes that occur or are called."""
    sizes = table.sum(axis=0) + table.sum(axis=1)
    return float(np.mean(2 * np.diag(table)[sizes > 0] / sizes[sizes > 0]))


def _gradient(measure: Callable[[Floats], float], table: Floats) -> Floats:
    gradient = np.zeros_like(table)
    for cell in zip(*np.nonzero(table), strict=True):
        nudge = np.zeros_like(table)
        nudge[cell] = 1e-4 * table[cell]
        gradient[cell] = (measure(table + nudge) - measure(table - nudge)) / (2 * nudge[cell])
    return gradient


def _padded_variance(
    measure: Callable[[Floats], float],
    table: Floats,
    outcome: Ints,
    called: Ints,
    patients: Clusters,
) -> float:
    """A cell that happens to be empty adds no variance, so four rows are spread over all cells.

    They weigh what the rows of their true class do.
    """
    classes = [patients.counted & (outcome == level) for level in range(len(table))]
    usual = np.c_[
        [patients.row_weight[rows if rows.any() else patients.counted].mean() for rows in classes]
    ]
    gradient = _gradient(measure, table + 4 / table.size * usual)
    seen = float((table * gradient**2).sum()) * patients.design_effect(gradient[outcome, called])
    return seen + patients.inflation * 4 / table.size * float(np.square(usual * gradient).sum())


def _of_table(
    measure: Callable[[Floats], float],
    outcome: Ints,
    called: Ints,
    patients: Clusters,
    *,
    classes: int,
    least: float = -1.0,
) -> Estimate:
    """A score interval, between `least` and 1, for any smooth function of the confusion table."""
    table = confusion(outcome, called, patients, classes=classes)
    value = measure(table)
    if math.isnan(value):
        return UNDETERMINED
    span = 1 - least
    part = (value - least) / span
    variance = patients.variance(patients.weight * _gradient(measure, table)[outcome, called])
    rows = np.bincount(outcome * classes + called, patients.counted / patients.repeats, classes**2)
    if rows.min() < FEW:
        variance = max(variance, _padded_variance(measure, table, outcome, called, patients))
    variance /= span**2
    size = part * (1 - part) / variance if variance > NO_VARIANCE else 0.0
    if size * min(part, 1 - part) < FEW:
        present = np.flatnonzero(table.sum(axis=1))
        cautious = len(present) * min(patients.effective(outcome == level) for level in present)
        size = min(size, cautious) if size > 1e-6 else cautious
    return mapped(wilson(part, size), lambda bound: least + span * bound)


def one_class(event: Flags, positive: Flags, patients: Clusters) -> dict[str, Estimate]:
    """The measures of calling one class against the rest."""
    found = {
        "sensitivity": share(positive, event, patients),
        "specificity": share(~positive, ~event, patients),
        "ppv": share(event, positive, patients),
        "npv": share(~event, ~positive, patients),
        "accuracy": share(event == positive, np.ones_like(event), patients),
    }
    balanced = average([found["sensitivity"], found["specificity"]])
    # F1 rises with the share of true positives among all but the true negatives.
    overlap = share(event & positive, event | positive, patients)
    outcome, called = event.astype(np.int64), positive.astype(np.int64)
    return found | {
        "balanced_accuracy": balanced,
        "f1": mapped(overlap, lambda part: 2 * part / (1 + part)),
        "mcc": _of_table(matthews, outcome, called, patients, classes=2),
        "youden": mapped(balanced, lambda part: 2 * part - 1),
    }


def all_classes(
    outcome: Ints, called: Ints, patients: Clusters, *, classes: int
) -> dict[str, Estimate]:
    """The measures of calling one of several classes."""
    right = outcome == called
    of_table = partial(
        _of_table, outcome=outcome, called=called, patients=patients, classes=classes
    )
    present = np.unique(outcome[patients.counted])
    recalls = [share(right, outcome == level, patients) for level in present]
    return {
        "accuracy": share(right, np.ones_like(right), patients),
        "balanced_accuracy": average(recalls),
        "f1": of_table(macro_f1, least=0.0),
        "mcc": of_table(matthews),
        "kappa": of_table(kappa),
    }


def weighted_kappa(outcome: Ints, called: Ints, patients: Clusters, *, classes: int) -> Estimate:
    """Agreement between grades, where a miss counts by the square of its distance."""
    return _of_table(partial(kappa, quadratic=True), outcome, called, patients, classes=classes)
