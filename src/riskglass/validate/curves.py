"""The numbers behind every performance figure, aggregated so that they may be shared."""

from riskglass.core.heldout import HeldOut
from riskglass.core.records import Record
from riskglass.core.schema import Outcome
from riskglass.validate.calibrationcurve import (
    CalibrationCurve,
    RiskDistribution,
    calibration_curve,
    risk_distribution,
)
from riskglass.validate.decisions import (
    DecisionCurve,
    ThresholdRow,
    decision_curve,
    threshold_table,
)
from riskglass.validate.performance import against_the_rest, headline, paired_with, patients_of
from riskglass.validate.roccurve import RocCurve, macro_curve, micro_curve, roc_curve


class ClassCurves(Record):
    """One level of the outcome against the rest."""

    level: str
    roc: RocCurve
    baseline_roc: RocCurve | None
    calibration: CalibrationCurve
    distribution: RiskDistribution
    decision: DecisionCurve
    thresholds: tuple[ThresholdRow, ...]


class Curves(Record):
    """`classes` holds the event of a binary outcome, or each level of a multiclass one."""

    classes: tuple[ClassCurves, ...]
    micro_roc: RocCurve | None = None
    macro_roc: RocCurve | None = None


def curves(
    held_out: HeldOut, outcome: Outcome, *, baseline: HeldOut | None = None, seed: int
) -> Curves:
    """All curves. `baseline` holds another model's risks for the same rows and folds."""
    patients = patients_of(held_out)
    baseline = None if baseline is None else paired_with(held_out, baseline)
    classes = []
    for column, (event, risk) in enumerate(against_the_rest(held_out)):
        other, other_roc = None, None
        if baseline is not None:
            other = baseline.risk[:, column]
            other_roc = roc_curve(event, other, baseline.fold, patients_of(baseline))
        classes.append(
            ClassCurves(
                level=outcome.risk_levels[column],
                roc=roc_curve(event, risk, held_out.fold, patients),
                baseline_roc=other_roc,
                calibration=calibration_curve(event, risk, patients, seed=seed),
                distribution=risk_distribution(event, risk, patients),
                decision=decision_curve(event, risk, patients, baseline=other),
                thresholds=threshold_table(event, risk, patients, chosen=held_out.threshold),
            )
        )
    if outcome.binary:
        return Curves(classes=tuple(classes))
    return Curves(
        classes=tuple(classes),
        micro_roc=micro_curve(held_out, patients),
        macro_roc=macro_curve([each.roc for each in classes], headline(held_out)["auroc"]),
    )
