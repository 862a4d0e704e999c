"""How well held-out risks did, with 95% intervals whose unit is the patient.

The intervals are analytic (see `stats.uncertainty`), so they need no seed.
"""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from pydantic import Field

from riskglass.core.observations import HeldOut
from riskglass.core.records import Estimate, FloatArray, Floats, Ints, Record
from riskglass.outcomes.kinds import kind_of
from riskglass.outcomes.views import BinaryView
from riskglass.stats import roc
from riskglass.stats.classification import confusion
from riskglass.stats.uncertainty import (
    FEW,
    NO_VARIANCE,
    Clusters,
    Statistic,
    difference,
    mean,
    two_sided_p,
    wald,
)


class Performance(Record):
    """Measures by name. For a multiclass outcome, `by_class` has each level against the rest.

    For an ordered outcome, `by_cut` has each grade or worse against the milder ones.
    `confusion` counts rows by true level (down) and called level (across), averaged over
    repeats, so it adds up to `rows`. With weights it is the population's table, scaled to that sum,
    and `counts` has the rows themselves.
    `threshold` is the mean of the fold models' thresholds.
    `auroc_average` says in words what a multiclass `auroc` is.
    """

    levels: tuple[str, ...]
    rows: int
    patients: int
    measures: dict[str, Estimate]
    confusion: FloatArray
    counts: FloatArray | None = Field(default=None, exclude_if=lambda counts: counts is None)
    threshold: float | None = None
    auroc_average: str = ""
    by_class: dict[str, dict[str, Estimate]]
    by_cut: dict[str, dict[str, Estimate]] = Field(default={}, exclude_if=lambda cuts: not cuts)

    @property
    def people(self) -> Floats:
        """The confusion table in rows, whatever their weights."""
        return self.confusion if self.counts is None else self.counts


class Comparison(Record):
    """First minus second, for `auroc`, `log_loss` and `brier`; `delong_p` tests the first."""

    differences: dict[str, Estimate]
    delong_p: float


def event_view(held_out: HeldOut) -> BinaryView | None:
    """The view of the outcome's event, if it has one."""
    kind = kind_of(held_out.outcome)
    return kind.views(held_out, held_out.risk)[0] if kind.has_event else None


def calls_of(held_out: HeldOut) -> Ints:
    """The level that each entry's own model called."""
    return kind_of(held_out.outcome).calls(held_out.risk, held_out.threshold)


def headline(held_out: HeldOut) -> dict[str, Estimate]:
    """`auroc`, `log_loss` and `brier`, exactly as `measure` gives them."""
    return kind_of(held_out.outcome).headline(held_out)


def point_estimates(held_out: HeldOut) -> dict[str, float]:
    """The headline and the calibration slope, without intervals."""
    found = headline(held_out) | {"calibration_slope": kind_of(held_out.outcome).slope(held_out)}
    return {name: each.estimate for name, each in found.items()}


def _averaged(by_class: dict[str, dict[str, Estimate]]) -> str:
    known = sum(not math.isnan(each["auroc"].estimate) for each in by_class.values())
    which = "each class" if known == len(by_class) else f"the {known} classes that occur, each"
    return f"unweighted (macro) mean of {which} against the rest"


def measure(held_out: HeldOut) -> Performance:
    """Discrimination, calibration and classification. What cannot be determined is NaN."""
    kind = kind_of(held_out.outcome)
    patients, by_class = kind.patients(held_out), kind.view_measures(held_out)
    rows = float((1 / patients.repeats).sum())
    table = confusion(held_out.response, calls_of(held_out), patients, classes=kind.classes)
    counts = None
    if held_out.weight is not None:
        people = Clusters.of(held_out.patient, row=held_out.row)
        counts = confusion(held_out.response, calls_of(held_out), people, classes=kind.classes)
    return Performance(
        counts=counts,
        levels=kind.outcome.levels,
        rows=round(rows),
        patients=int(patients.number.max()) + 1,
        measures=kind.measures(held_out),
        confusion=table * (rows / patients.weight.sum()),
        threshold=mean(held_out.threshold, patients).value if kind.has_event else None,
        auroc_average="" if kind.has_event else _averaged(by_class),
        by_class=by_class,
        by_cut=kind.cut_measures(held_out),
    )


def paired_with(first: HeldOut, second: HeldOut) -> HeldOut:
    """The second's entries in the order of the first's."""
    if np.array_equal(first.row, second.row) and np.array_equal(first.fold, second.fold):
        return second
    one, other = (np.lexsort((each.row, each.fold)) for each in (first, second))
    if not (
        np.array_equal(first.row[one], second.row[other])
        and np.array_equal(first.fold[one], second.fold[other])
    ):
        raise ValueError("a paired comparison needs the same rows in the same folds")
    return second.take(other[np.argsort(one)])


def _rank_disagreement(first: HeldOut, second: HeldOut) -> float:
    """1 minus the concordance of two models' ranks within each fold and outcome, at most 1."""
    ranks = pd.DataFrame(np.hstack([first.risk, second.risk])).groupby(first.fold).rank()
    one, other = np.hsplit(ranks.to_numpy(), 2)
    if np.array_equal(one, other):
        return 0.0
    centred = ranks - ranks.groupby([first.fold, first.response]).transform("mean")
    one, other = np.hsplit(centred.to_numpy(), 2)
    spread = float(np.square(one).sum() + np.square(other).sum())
    return min(float(np.square(one - other).sum()) / spread, 1.0) if spread else 1.0


def compare(first: HeldOut, second: HeldOut) -> Comparison:
    """Paired differences on the same rows and folds.

    DeLong's test is stratified by fold and sums each patient's terms (Obuchowski), so it holds
    when patients repeat. It is widened by the larger instability, like the intervals.
    """
    second = paired_with(first, second)
    kind, instability = kind_of(first.outcome), max(first.instability, second.instability)
    patients = kind.patients(replace(first, instability=instability))
    one, other = kind.area(first), kind.area(second)
    gaps: dict[str, Statistic] = {"auroc": one - other}
    ours, theirs = kind.losses(first, first.risk), kind.losses(first, second.risk)
    gaps |= {name: mean(ours[name] - theirs[name], patients) for name in ours}
    variances = {name: patients.variance(gap.influence) for name, gap in gaps.items()}
    differences = {name: wald(gap.value, variances[name]) for name, gap in gaps.items()}
    gap, varies = gaps["auroc"].value, variances["auroc"] > NO_VARIANCE
    p = 1.0 if abs(gap) < 1e-12 else math.nan
    if varies:
        p = two_sided_p(gap / math.sqrt(variances["auroc"]), patients.design_df)
    errors = min(min(a.value, 1 - a.value) * min(a.events, a.others) for a in (one, other))
    if errors < FEW or not varies:
        # With so few errors DeLong's variance runs low. Like Hanley and McNeil, also take the
        # unpaired interval, narrowed by how closely the two rankings agree.
        apart = difference(*(roc.area_interval(each, patients) for each in (one, other)))
        scale, delong = math.sqrt(_rank_disagreement(first, second)), differences["auroc"]
        differences["auroc"] = Estimate(
            estimate=gap,
            low=min(delong.low, gap + scale * (apart.low - gap)),
            high=max(delong.high, gap + scale * (apart.high - gap)),
        )
    return Comparison(differences=differences, delong_p=p)
