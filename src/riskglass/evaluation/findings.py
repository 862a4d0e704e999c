"""What the validated figures say: chance, calibration, and any loss in a new cohort."""

import math
from collections.abc import Iterator, Mapping, Sequence

from riskglass.core.errors import quoted
from riskglass.core.findings import Finding
from riskglass.core.messages import setting
from riskglass.core.records import Estimate
from riskglass.core.wording import counted, with_interval
from riskglass.evaluation.development import Development, LeaderboardRow
from riskglass.evaluation.external import ScoreComparison
from riskglass.evaluation.performance import Performance
from riskglass.evaluation.recalibration import Recalibration
from riskglass.model.card import ModelCard
from riskglass.model.saved import beats_chance
from riskglass.spec.procedure import ValidationSettings
from riskglass.stats.uncertainty import difference

SUSPICIOUS_AUROC = 0.98
# A calibration ratio (slope, or observed over expected) is off by this factor before it matters,
# and is called good only when its whole interval is within the second.
_MATTERS, _CLOSE = 1.1, 1.25


def _is_off(ratio: Estimate | None) -> bool:
    if ratio is None:
        return False
    too_high = ratio.low > 1 and ratio.estimate > _MATTERS
    return too_high or (ratio.high < 1 and ratio.estimate < 1 / _MATTERS)


def _level_faults(measures: Mapping[str, Estimate], whose: str) -> Iterator[str]:
    ratio = measures.get("observed_over_expected")
    if ratio and _is_off(ratio):
        how = "low" if ratio.estimate > 1 else "high"
        yield f"{whose} are too {how} on average: observed/expected is {with_interval(ratio)}."


def calibration_faults(performance: Performance) -> tuple[str, ...]:
    """A sentence for each way in which the risks are clearly, and materially, off."""
    faults = list(_level_faults(performance.measures, "Risks"))
    for level, measures in performance.by_class.items():
        faults += _level_faults(measures, f"Risks of '{level}'")
    slope = performance.measures["calibration_slope"]
    # Without discrimination a slope near 0 only says so again.
    if beats_chance(performance.measures) and _is_off(slope):
        how = "too cautious, high ones too low" if slope.estimate > 1 else "too extreme"
        how += " and low ones too high" if slope.estimate > 1 else ""
        faults.append(f"Risks are {how}: the calibration slope is {with_interval(slope)}.")
    return tuple(faults)


def ratios_are_off(measures: Mapping[str, Estimate]) -> bool:
    """Whether the level or the spread of one event's risks is clearly, and materially, off."""
    return any(_is_off(measures.get(n)) for n in ("observed_over_expected", "calibration_slope"))


def calibration_is_shown(performance: Performance) -> bool:
    """Whether the intervals rule out any large fault in the level or the spread of risks."""
    sides = list(performance.by_class.values()) or [performance.measures]
    ratios = [measures["observed_over_expected"] for measures in sides]
    ratios.append(performance.measures["calibration_slope"])
    return all(ratio.low >= 1 / _CLOSE and ratio.high <= _CLOSE for ratio in ratios)


def _chance(auroc: Estimate) -> Finding:
    found = f"its AUROC is {with_interval(auroc)}, and guessing scores 0.5"
    if math.isnan(auroc.estimate):
        found = "its AUROC could not be determined from the patients it was tested on"
    return Finding(
        code="no-better-than-chance",
        severity="serious",
        domain="analysis",
        message=f"On this evidence the model is no better than chance: {found}.",
        remedy="Do not use or interpret it. More patients or other predictors may show a signal.",
    )


def performance_findings(performance: Performance) -> tuple[Finding, ...]:
    """For any out-of-sample performance, whether from resampling or another cohort."""
    auroc, found = performance.measures["auroc"], []
    if not beats_chance(performance.measures):
        found.append(_chance(auroc))
    elif auroc.estimate >= SUSPICIOUS_AUROC:
        found.append(
            Finding(
                code="suspiciously-perfect",
                severity="warning",
                domain="predictors",
                message=(
                    f"An AUROC of {with_interval(auroc, 3)} is rare in medicine. Usually a "
                    "predictor is part of the outcome's definition, or was recorded after it."
                ),
                remedy="Check that each predictor is known before the outcome; leave out the rest "
                "with " + setting("exclude") + ".",
            )
        )
    if faults := calibration_faults(performance):
        found.append(
            Finding(
                code="miscalibrated",
                severity="warning",
                domain="analysis",
                message=" ".join(faults),
                remedy="Do not quote these risks to patients until the model is recalibrated.",
            )
        )
    return tuple(found)


def search_findings(leaderboard: Sequence[LeaderboardRow]) -> tuple[Finding, ...]:
    found = [
        Finding(
            code="candidate-failed",
            severity="warning",
            domain="analysis",
            message=f"{row.name} could not be fitted: {row.reason.rstrip('.')}.",
            remedy="The model was built, and validated, without it.",
        )
        for row in leaderboard
        if row.status == "failed"
    ]
    if unfinished := [row.name for row in leaderboard if row.status == "unfinished"]:
        found.append(
            Finding(
                code="search-cut-short",
                severity="warning",
                domain="analysis",
                message=(
                    f"The time budget stopped the search before "
                    f"{counted(len(unfinished), 'candidate')} finished: {quoted(unfinished)}. "
                    "The figures hold for the model that was built."
                ),
                remedy="Allow more time to try them. study.toml replays just those that finished.",
            )
        )
    return tuple(found)


def _held_out_once(development: Development, scheme: str) -> Finding:
    rows = counted(development.performance.rows, "row")
    message = (
        f"To save time, the model was tuned on one split and judged on one hold-out of {rows}."
    )
    if beaten := sum(row.status == "beaten" for row in development.leaderboard):
        message += f" {counted(beaten, 'candidate')} lost a race on subsamples and went no further."
    return Finding(
        code="large-table",
        severity="note",
        domain="analysis",
        message=f"{message} The final model was fitted to every row.",
        remedy="For inner folds and every candidate, use "
        + setting("validation.tuning", "folds")
        + "."
        if scheme == "time"
        else "For nested folds and every candidate, use "
        + setting("validation.scheme", "nested")
        + ", and no other setting of the validation.",
    )


def development_findings(
    development: Development, validation: ValidationSettings
) -> tuple[Finding, ...]:
    found = performance_findings(development.performance) + search_findings(development.leaderboard)
    return (*found, _held_out_once(development, validation.scheme)) if validation.splits else found


def could_not_rebuild(reason: str) -> Finding:
    return Finding(
        code="stability-unknown",
        severity="warning",
        domain="analysis",
        message=f"The model could not be rebuilt on every resample of the patients. {reason}",
        remedy="There are no instability plots. A model this hard to refit needs more patients.",
    )


def transport_findings(
    then: Mapping[str, Estimate], now: Mapping[str, Estimate]
) -> Iterator[Finding]:
    if then and difference(now["auroc"], then["auroc"]).high < 0:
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
    remedy = "If it is not one, use " + setting("compare", f"{score.column}:points") + "."
    if score.kind == "points":
        how = f"points, with {'fewer' if score.reversed else 'more'} meaning a higher risk"
        remedy = "If it is a risk in percent, use " + setting("compare", f"{score.column}:%") + "."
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


def update_finding(update: Recalibration, card: ModelCard) -> Finding:
    """For the card of the recalibrated model. `card` is the earlier one."""
    if card.published:
        origin, whom = f"typed in from {card.published.cited}", "patients"
    else:
        origin = f"developed on {counted(card.origins[0].cohort.patients, 'patient')}"
        whom = "others"
    return Finding(
        code="model-updated",
        severity="note",
        domain="analysis",
        message=f"This model was {origin}, and its "
        f"{update.refitted} then recalibrated on {update.performance.patients:,} {whom}. Its "
        "figures are cross-validated in the second cohort, where calibration is close by "
        "construction.",
        remedy="Validate it on further patients from the place where it will be used.",
    )
