"""What acting on a risk would do: decision curves, and thresholds in patients per 1,000."""

import numpy as np
from pydantic import Field

from riskglass.core.records import Estimate, Flags, FloatArray, Floats, Record
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.outcomes.views import is_positive
from riskglass.stats.survival import CensoredClusters, vickers_net_benefit
from riskglass.stats.uncertainty import Clusters, mean, share

ROUND_THRESHOLDS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
RARE = 0.05


class DecisionCurve(Record):
    """Net benefit, in true positives per patient, of acting at risk >= each threshold.

    It is NaN where a model calls only one to four patients positive.
    """

    thresholds: FloatArray
    model: FloatArray
    baseline: FloatArray | None
    treat_all: FloatArray
    treat_none: FloatArray
    prevalence: float


class ThresholdRow(Record):
    """What happens to 1,000 patients at one threshold. Counts and net benefit are per 1,000.

    In the `chosen` row each fold model uses the threshold that it chose; `threshold` is their mean.
    A time to an event also has `vickers_net_benefit`, which needs no weights for censoring.
    """

    threshold: float
    chosen: bool
    called_positive: float
    true_positives: float
    false_positives: float
    false_negatives: float
    true_negatives: float
    net_benefit: float
    sensitivity: Estimate
    specificity: Estimate
    ppv: Estimate
    npv: Estimate
    vickers_net_benefit: float | None = Field(default=None, exclude_if=lambda gain: gain is None)


def net_benefit(event: Flags, risk: Floats, patients: Clusters, thresholds: Floats) -> Floats:
    """At each of the rising thresholds t: TP/n - FP/n * t/(1 - t)."""
    passed = np.searchsorted(thresholds, risk, side="right")
    true, false = (
        np.bincount(passed, patients.weight * side, len(thresholds) + 1)[::-1].cumsum()[::-1][1:]
        for side in (event, ~event)
    )
    return np.asarray((true - false * thresholds / (1 - thresholds)) / patients.weight.sum())


def _shareable(event: Flags, risk: Floats, patients: Clusters, thresholds: Floats) -> Floats:
    highest = np.zeros(patients.number.max() + 1)
    np.maximum.at(highest, patients.number, risk * patients.counted)
    positive = len(highest) - np.searchsorted(np.sort(highest), thresholds)
    few = (positive > 0) & (positive < SMALLEST_GROUP)
    return np.where(few, np.nan, net_benefit(event, risk, patients, thresholds))


def decision_curve(
    event: Flags, risk: Floats, patients: Clusters, *, baseline: Floats | None
) -> DecisionCurve:
    prevalence = mean(event, patients).value
    thresholds = np.arange(1, 100) / 100
    if prevalence < RARE:
        thresholds = np.union1d(np.arange(1, 50) / 1000, thresholds)
    return DecisionCurve(
        thresholds=thresholds,
        model=_shareable(event, risk, patients, thresholds),
        baseline=None if baseline is None else _shareable(event, baseline, patients, thresholds),
        treat_all=prevalence - (1 - prevalence) * thresholds / (1 - thresholds),
        treat_none=np.zeros(len(thresholds)),
        prevalence=prevalence,
    )


def _row(
    event: Flags, positive: Flags, patients: Clusters, *, threshold: float, chosen: bool
) -> ThresholdRow:
    def per_1000(among: Flags) -> float:
        return 1000 * float(patients.weight @ among / patients.weight.sum())

    true, false = per_1000(positive & event), per_1000(positive & ~event)
    followed = patients if isinstance(patients, CensoredClusters) else None
    return ThresholdRow(
        threshold=threshold,
        chosen=chosen,
        called_positive=true + false,
        true_positives=true,
        false_positives=false,
        false_negatives=per_1000(~positive & event),
        true_negatives=per_1000(~positive & ~event),
        net_benefit=true - false * threshold / (1 - threshold),
        sensitivity=share(positive, event, patients),
        specificity=share(~positive, ~event, patients),
        ppv=share(event, positive, patients),
        npv=share(~event, ~positive, patients),
        vickers_net_benefit=followed and 1000 * vickers_net_benefit(positive, threshold, followed),
    )


def threshold_table(
    event: Flags, risk: Floats, patients: Clusters, *, chosen: Floats
) -> tuple[ThresholdRow, ...]:
    """The model's own threshold, if any, and the round ones with five patients on each side."""
    rows = []
    own = round(mean(chosen, patients).value, 12)
    if 0 < own < 1:
        rows.append(_row(event, is_positive(risk, chosen), patients, threshold=own, chosen=True))
    common = mean(event, patients).value >= RARE
    for threshold in ROUND_THRESHOLDS:
        positive = is_positive(risk, threshold)
        parted = min(patients.count(positive), patients.count(~positive)) >= SMALLEST_GROUP
        if parted and threshold != own and not (common and threshold < RARE):
            rows.append(_row(event, positive, patients, threshold=threshold, chosen=False))
    return tuple(sorted(rows, key=lambda row: row.threshold))
