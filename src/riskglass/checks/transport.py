"""What a new cohort says of a saved model: lost discrimination, a rival score, a recalibration."""

from collections.abc import Iterator, Mapping

from riskglass.core.estimate import Estimate
from riskglass.core.findings import Finding
from riskglass.core.wording import counted, with_interval
from riskglass.stats.uncertainty import difference
from riskglass.validate.external import ScoreComparison
from riskglass.validate.updating import Update


def transport_findings(
    then: Mapping[str, Estimate], now: Mapping[str, Estimate]
) -> Iterator[Finding]:
    if difference(now["auroc"], then["auroc"]).high < 0:
        yield Finding(
            code="discrimination-lower",
            severity="warning",
            domain="analysis",
            message=f"The AUROC is {with_interval(now['auroc'])} here, against "
            f"{with_interval(then['auroc'])} in development.",
            remedy="Patients who are more alike are harder to rank, so compare the cohorts. "
            "Recalibration cannot raise an AUROC.",
        )


def score_finding(score: ScoreComparison, rows: int) -> Finding:
    """How a rival score was read."""
    how = "a probability"
    remedy = f"If it is not one, give --compare {score.column}:points."
    if score.kind == "points":
        how = f"points, with {'fewer' if score.reversed else 'more'} meaning a higher risk"
        remedy = f"If it is a risk in percent, give --compare {score.column}:%."
    message = f"'{score.column}' was taken as {how}."
    if score.rows < rows:
        lacking = counted(rows - score.rows, "row")
        message += f" It is missing in {lacking}, so both are judged on the other {score.rows:,}."
    return Finding(
        code="score-compared",
        severity="note",
        domain="analysis",
        columns=(score.column,),
        message=message,
        remedy=remedy,
    )


def update_finding(update: Update, developed_on: int) -> Finding:
    """For the card of the recalibrated model."""
    return Finding(
        code="model-updated",
        severity="note",
        domain="analysis",
        message=f"This model was developed on {counted(developed_on, 'patient')}, and its "
        f"{update.refitted} then recalibrated on {update.performance.patients:,} others. Its "
        "figures are cross-validated in the second cohort, where calibration is close by "
        "construction.",
        remedy="Validate it on further patients from the place where it will be used.",
    )
