"""Two runs on the same rows, which need not have been split into the same folds."""

from dataclasses import replace

import numpy as np

from riskglass.core.observations import HeldOut, count_patients
from riskglass.core.records import Estimate, Floats
from riskglass.evaluation.performance import compare
from riskglass.outcomes.kinds import kind_of
from riskglass.stats import roc
from riskglass.stats.uncertainty import FEW, Statistic, difference, mean, wald


def each_row_once(held_out: HeldOut) -> HeldOut:
    """In the order of the rows."""
    return held_out.take(np.unique(held_out.row, return_index=True)[1])


def paired_differences(first: HeldOut, second: HeldOut) -> dict[str, Estimate]:
    """First minus second, for `auroc`, `log_loss` and `brier`, with 95% intervals.

    If the runs group rows into patients differently, the coarser grouping serves both.
    """
    coarser = each_row_once(min(first, second, key=lambda each: count_patients(each.patient)))
    first, second = (
        replace(each, patient=coarser.patient[np.searchsorted(coarser.row, each.row)])
        for each in (first, second)
    )
    ours, theirs = (np.unique([each.row, each.fold], axis=1) for each in (first, second))
    if np.array_equal(ours, theirs):
        return compare(first, second).differences
    return _across_folds(first, second)


def _across_folds(first: HeldOut, second: HeldOut) -> dict[str, Estimate]:
    """Each measure stays within its own run's folds. The pairing is in each row's influence."""
    kind, instability = kind_of(first.outcome), max(first.instability, second.instability)
    rows = replace(each_row_once(first), instability=instability)

    def by_row(held_out: HeldOut, measure: Statistic) -> Floats:
        return np.asarray(np.bincount(held_out.row, measure.influence)[rows.row], dtype=float)

    areas = [kind_of(each.outcome).area(each) for each in (first, second)]
    ours, theirs = {"auroc": areas[0]} | _losses(first), {"auroc": areas[1]} | _losses(second)
    patients, found = kind.patients(rows), {}
    for name in ours:
        influence = by_row(first, ours[name]) - by_row(second, theirs[name])
        found[name] = wald(ours[name].value - theirs[name].value, patients.variance(influence))
    if min(min(a.value, 1 - a.value) * min(a.events, a.others) for a in areas) < FEW:
        # With so few errors the paired variance runs low, and the unpaired interval is safe.
        clusters = (kind.patients(each) for each in (first, second))
        found["auroc"] = difference(*map(roc.area_interval, areas, clusters))
    return found


def _losses(held_out: HeldOut) -> dict[str, Statistic]:
    kind = kind_of(held_out.outcome)
    losses, patients = kind.losses(held_out, held_out.risk), kind.patients(held_out)
    return {name: mean(values, patients) for name, values in losses.items()}
