"""The numbers behind every performance figure, aggregated so that they may be shared."""

import math
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
from pydantic import Field

from riskglass.core.observations import HeldOut
from riskglass.core.records import Estimate, Flags, FloatArray, Floats, Ints, Record
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.evaluation.decisions import (
    DecisionCurve,
    ThresholdRow,
    decision_curve,
    threshold_table,
)
from riskglass.evaluation.performance import paired_with
from riskglass.outcomes.kinds import kind_of
from riskglass.outcomes.views import BinaryView
from riskglass.stats import calibration, roc, smoothing
from riskglass.stats.proportions import clopper_pearson, wilson
from riskglass.stats.survival import CensoredClusters
from riskglass.stats.uncertainty import Clusters, ratio, share, two_sided_p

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


def _curve(sensitivity: Floats, area: roc.Area, patients: Clusters) -> RocCurve:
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


def roc_curve(event: Flags, risk: Floats, fold: Ints, patients: Clusters) -> RocCurve:
    """Folds are weighted as in the AUROC, so that is the area under this curve."""
    area = roc.area(event, risk, patients, fold=fold)
    sensitivity = roc.sensitivities(event, risk, GRID, fold=fold, weight=patients.row_weight)
    return _curve(sensitivity, area, patients)


def micro_curve(held_out: HeldOut, patients: Clusters) -> RocCurve:
    """Every class's risks taken together."""
    classes = held_out.risk.shape[1]
    event = (held_out.response[:, None] == np.arange(classes)).ravel()
    fold, weight = held_out.fold.repeat(classes), patients.row_weight.repeat(classes)
    sensitivity = roc.sensitivities(event, held_out.risk.ravel(), GRID, fold=fold, weight=weight)
    area = roc.micro_area(held_out.response, held_out.risk, patients, fold=held_out.fold)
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


MOST_GROUPS, SMALLEST_RISK_GROUP = 10, 20
BINS = 20


class RiskGroup(Record):
    """Rows of similar risk: their mean risk, and the share with the event."""

    rows: int
    risk: float
    observed: Estimate


class CalibrationCurve(Record):
    """The observed rate at each `risk`, with a pointwise 95% band.

    The curve stops short of the few lowest and highest risks, and is empty if no range is left.
    `ici`, `e50`, `e90` and `emax` summarise its distance from the diagonal, in risk.
    A time to an event also has the `cox_slope` and `spline_ici`, which assume proportional hazards.
    """

    risk: FloatArray
    observed: FloatArray
    low: FloatArray
    high: FloatArray
    groups: tuple[RiskGroup, ...]
    ici: Estimate
    e50: float
    e90: float
    emax: float
    spiegelhalter_z: float
    spiegelhalter_p: float
    cox_slope: Estimate | None = Field(default=None, exclude_if=lambda slope: slope is None)
    spline_ici: float | None = Field(default=None, exclude_if=lambda ici: ici is None)


class RiskDistribution(Record):
    """The share of the `events`, and of the `others`, between each two `edges`.

    Patients are placed in fives at their mean risk, so no bar is one person. A side with fewer
    than five patients is all zeros.
    """

    edges: FloatArray
    events: FloatArray
    others: FloatArray


def _patient_shares(number: Ints) -> Floats:
    """Weights that add up to 1 for each patient, so that a total of 5 takes five patients."""
    return np.asarray(1 / np.bincount(number)[number])


def _groups(event: Flags, risk: Floats, patients: Clusters) -> tuple[RiskGroup, ...]:
    """Up to ten groups of as many patients, whatever they weigh. Equal risks stay together."""
    position, counted = np.unique(risk, return_inverse=True)[1], patients.counted
    reached = np.bincount(position[counted], _patient_shares(patients.number[counted])).cumsum()
    total = reached[-1]
    if total < SMALLEST_GROUP - 1e-6:
        return ()
    count = int(np.clip((total + 1e-6) // SMALLEST_RISK_GROUP, 1, MOST_GROUPS))
    ends, start = [], 0.0
    for end in np.searchsorted(reached, total * np.arange(1, count) / count - 1e-6):
        if min(reached[end] - start, total - reached[end]) >= SMALLEST_RISK_GROUP / 2:
            ends.append(end)
            start = reached[end]
    group = np.searchsorted(ends, position)
    return tuple(
        RiskGroup(
            rows=round((patients.counted / patients.repeats) @ among),
            risk=ratio(risk * among, among, patients).value,
            observed=share(event, among, patients, interval=clopper_pearson),
        )
        for among in (group == each for each in range(len(ends) + 1))
    )


def _composites(risk: Floats, among: Flags, patients: Clusters) -> tuple[Floats, Floats]:
    """The mean risks and weights of runs of five or more patients, in order of risk."""
    order = np.flatnonzero(among & patients.counted)
    order = order[np.argsort(risk[order])]
    shares, weight = _patient_shares(patients.number[order]), patients.weight
    count = round(shares.sum()) // SMALLEST_GROUP
    if not count:
        return np.empty(0), np.empty(0)
    run = ((shares.cumsum() - shares / 2) * count / shares.sum()).astype(np.int64)
    totals = np.bincount(run, weight[order]).astype(float)
    return np.bincount(run, (weight * risk)[order]) / totals, totals


def _shown_risks(risk: Floats, patients: Clusters) -> Floats:
    means = _composites(risk, patients.counted, patients)[0]
    ends = [float(f"{mean:.3g}") for mean in (*means[:1], *means[-1:])]
    if not ends or ends[0] == ends[1]:
        return np.empty(0)
    return np.linspace(ends[0], ends[1], 60)


def calibration_curve(
    event: Flags, risk: Floats, patients: Clusters, *, seed: int
) -> CalibrationCurve:
    curve = smoothing.smooth(event, risk, patients)
    gaps = smoothing.gaps(curve, risk, patients, seed=seed)
    shown = _shown_risks(risk, patients)
    low, high = curve.band(shown)
    z = calibration.spiegelhalter(event, risk, patients)
    followed = patients if isinstance(patients, CensoredClusters) else None
    return CalibrationCurve(
        risk=shown,
        observed=curve.at(shown).clip(0, 1),
        low=low,
        high=high,
        groups=_groups(event, risk, patients),
        ici=gaps.ici,
        e50=gaps.e50,
        e90=gaps.e90,
        emax=gaps.emax,
        spiegelhalter_z=z,
        spiegelhalter_p=two_sided_p(z, patients.design_df),
        cox_slope=calibration.cox_slope(risk, followed) if followed else None,
        spline_ici=calibration.spline_ici(risk, followed) if followed else None,
    )


def risk_distribution(event: Flags, risk: Floats, patients: Clusters) -> RiskDistribution:
    """Twenty even bins from 0 to 1, or to a lower round figure if all risks are small."""
    sides = [_composites(risk, side, patients) for side in (event, ~event)]
    highest = max(means.max(initial=0) for means, _ in sides)
    top = next((top for top in (0.02, 0.05, 0.1, 0.2, 0.5) if 0 < highest <= top), 1.0)
    edges = np.linspace(0, top, BINS + 1)
    events, others = (
        np.histogram(means.clip(0, top), edges, weights=totals)[0] / max(totals.sum(), 1e-300)
        for means, totals in sides
    )
    return RiskDistribution(edges=edges, events=events, others=others)


class ClassCurves(Record):
    """The curves of one binary view."""

    level: str
    roc: RocCurve
    baseline_roc: RocCurve | None
    calibration: CalibrationCurve
    distribution: RiskDistribution
    decision: DecisionCurve
    thresholds: tuple[ThresholdRow, ...]


class Curves(Record):
    """`classes` has an entry for each of the outcome's binary views, and `cuts` for each grade
    or worse.
    """

    classes: tuple[ClassCurves, ...]
    cuts: tuple[ClassCurves, ...] = Field(default=(), exclude_if=lambda cuts: not cuts)
    micro_roc: RocCurve | None = None
    macro_roc: RocCurve | None = None


def _of_views(
    views: Sequence[BinaryView], rivals: Sequence[BinaryView], held_out: HeldOut, seed: int
) -> tuple[ClassCurves, ...]:
    """`rivals` are the same views of another model, or empty."""
    fold = held_out.fold
    return tuple(
        ClassCurves(
            level=view.level,
            roc=roc_curve(view.event, view.risk, fold, view.patients),
            baseline_roc=other and roc_curve(other.event, other.risk, fold, other.patients),
            calibration=calibration_curve(view.event, view.risk, view.patients, seed=seed),
            distribution=risk_distribution(view.event, view.risk, view.patients),
            decision=decision_curve(
                view.event, view.risk, view.patients, baseline=other.risk if other else None
            ),
            thresholds=threshold_table(
                view.event, view.risk, view.patients, chosen=held_out.threshold
            ),
        )
        for view, other in zip_longest(views, rivals)
    )


def curves(held_out: HeldOut, *, baseline: HeldOut | None = None, seed: int) -> Curves:
    """All curves. `baseline` holds another model's risks for the same rows and folds."""
    kind = kind_of(held_out.outcome)
    rival = None if baseline is None else paired_with(held_out, baseline)
    classes, cuts = (
        _of_views(
            views(held_out, held_out.risk),
            [] if rival is None else views(rival, rival.risk),
            held_out,
            seed,
        )
        for views in (kind.views, kind.cut_views)
    )
    if kind.has_event:
        return Curves(classes=classes)
    return Curves(
        classes=classes,
        cuts=cuts,
        micro_roc=micro_curve(held_out, kind.patients(held_out)),
        macro_roc=macro_curve([each.roc for each in classes], kind.headline(held_out)["auroc"]),
    )
