"""How well held-out risks did, with 95% intervals whose unit is the patient.

The intervals are analytic (see `stats.uncertainty`), so they need no seed.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from riskglass.core.observations import HeldOut
from riskglass.core.records import Estimate, Flags, FloatArray, Floats, Ints, Record
from riskglass.core.schema import Outcome
from riskglass.stats import calibration, classification, losses, roc
from riskglass.stats.proportions import UNDETERMINED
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

    `confusion` counts rows by true level (down) and called level (across), averaged over
    repeats, so it adds up to `rows`. With weights it is the population's table, scaled to that sum.
    `threshold` is the mean of the fold models' thresholds.
    `auroc_average` says in words what a multiclass `auroc` is.
    """

    levels: tuple[str, ...]
    rows: int
    patients: int
    measures: dict[str, Estimate]
    confusion: FloatArray
    threshold: float | None = None
    auroc_average: str = ""
    by_class: dict[str, dict[str, Estimate]]


class Comparison(Record):
    """First minus second, for `auroc`, `log_loss` and `brier`; `delong_p` tests the first."""

    differences: dict[str, Estimate]
    delong_p: float


def patients_of(held_out: HeldOut) -> Clusters:
    return Clusters.of(
        held_out.patient, row=held_out.row, weight=held_out.weight, inflation=held_out.inflation
    )


def against_the_rest(held_out: HeldOut) -> Iterator[tuple[Flags, Floats]]:
    """For each column of risks, who has that level, and its risk."""
    binary = held_out.risk.shape[1] == 1
    for level, risk in enumerate(held_out.risk.T, start=binary):
        yield held_out.response == level, np.ascontiguousarray(risk)


def _areas(held_out: HeldOut, patients: Clusters) -> list[roc.Area]:
    return [
        roc.area(event, risk, patients, fold=held_out.fold)
        for event, risk in against_the_rest(held_out)
    ]


def _headline(held_out: HeldOut, areas: list[roc.Area], patients: Clusters) -> dict[str, Estimate]:
    return {
        "auroc": roc.area_interval(roc.mean_area(areas), patients),
        "log_loss": losses.log_loss(held_out.response, held_out.risk, patients),
        "brier": losses.brier(held_out.response, held_out.risk, patients),
    }


def headline(held_out: HeldOut) -> dict[str, Estimate]:
    """`auroc`, `log_loss` and `brier`, exactly as `measure` gives them."""
    patients = patients_of(held_out)
    return _headline(held_out, _areas(held_out, patients), patients)


def varies_within_folds(risk: Floats, fold: Ints) -> bool:
    """Whether any one model gave two different risks. If not, there is no slope to speak of."""
    one_of_each = np.zeros((fold.max() + 1, *risk.shape[1:]))
    one_of_each[fold] = risk
    return bool(np.abs(risk - one_of_each[fold]).max() > 1e-12)


def _one_class(
    event: Flags, risk: Floats, positive: Flags, fold: Ints, patients: Clusters
) -> dict[str, Estimate]:
    sloped = varies_within_folds(risk, fold)
    slope = calibration.calibration_slope(event, risk, patients) if sloped else UNDETERMINED
    return {
        "calibration_intercept": calibration.calibration_intercept(event, risk, patients),
        "calibration_slope": slope,
        "observed_over_expected": calibration.observed_over_expected(event, risk, patients),
        **classification.one_class(event, positive, patients),
    }


def _multiclass(
    held_out: HeldOut, outcome: Outcome, called: Ints, patients: Clusters
) -> dict[str, Estimate]:
    true, risk, fold = held_out.response, held_out.risk, held_out.fold
    sloped = varies_within_folds(risk, fold)
    pairwise = roc.hand_till(true, risk, patients, fold=fold)
    micro = roc.micro_area(true, risk, patients, fold=fold)
    return {
        "auroc_hand_till": roc.area_interval(pairwise, patients),
        "auroc_micro": roc.area_interval(micro, patients),
        "calibration_slope": (
            calibration.common_slope(true, risk, patients) if sloped else UNDETERMINED
        ),
        **classification.all_classes(
            true, called, patients, classes=len(outcome.levels), ordered=outcome.ordered
        ),
    }


def _by_class(
    held_out: HeldOut, called: Ints, areas: list[roc.Area], patients: Clusters
) -> Iterator[dict[str, Estimate]]:
    for level, (event, risk) in enumerate(against_the_rest(held_out)):
        alone = replace(held_out, response=event.astype(np.int64), risk=risk[:, None])
        yield _headline(alone, [areas[level]], patients) | _one_class(
            event, risk, called == level, held_out.fold, patients
        )


def measure(held_out: HeldOut, outcome: Outcome) -> Performance:
    """Discrimination, calibration and classification. What cannot be determined is NaN.

    A binary entry is called positive at risk >= its own threshold; a multiclass one is called
    its most probable level.
    """
    patients = patients_of(held_out)
    areas = _areas(held_out, patients)
    measures = _headline(held_out, areas, patients)
    threshold, averaged, by_class = None, "", {}
    if outcome.binary:
        event, risk = next(against_the_rest(held_out))
        positive = risk >= held_out.threshold
        called = positive.astype(np.int64)
        threshold = mean(held_out.threshold, patients).value
        measures |= _one_class(event, risk, positive, held_out.fold, patients)
    else:
        called = held_out.risk.argmax(axis=1)
        measures |= _multiclass(held_out, outcome, called, patients)
        each = _by_class(held_out, called, areas, patients)
        by_class = dict(zip(outcome.levels, each, strict=True))
        known = sum(not math.isnan(area.value) for area in areas)
        which = "each class" if known == len(areas) else f"the {known} classes that occur, each"
        averaged = f"unweighted (macro) mean of {which} against the rest"
    rows = float((1 / patients.repeats).sum())
    table = classification.confusion(
        held_out.response, called, patients, classes=len(outcome.levels)
    )
    return Performance(
        levels=outcome.levels,
        rows=round(rows),
        patients=int(patients.number.max()) + 1,
        measures=measures,
        confusion=table * (rows / patients.weight.sum()),
        threshold=threshold,
        auroc_average=averaged,
        by_class=by_class,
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
    patients = patients_of(replace(first, instability=max(first.instability, second.instability)))
    one, other = (roc.mean_area(_areas(each, patients)) for each in (first, second))
    gaps: dict[str, Statistic] = {"auroc": one - other}
    for name, loss in (("log_loss", losses.log_losses), ("brier", losses.squared_errors)):
        by_entry = loss(first.response, first.risk) - loss(first.response, second.risk)
        gaps[name] = mean(by_entry, patients)
    variances = {name: patients.variance(gap.influence) for name, gap in gaps.items()}
    differences = {name: wald(gap.value, variances[name]) for name, gap in gaps.items()}
    gap, varies = gaps["auroc"].value, variances["auroc"] > NO_VARIANCE
    p = 1.0 if abs(gap) < 1e-12 else math.nan
    if varies:
        p = two_sided_p(gap / math.sqrt(variances["auroc"]))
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
