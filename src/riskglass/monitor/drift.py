"""Tests of new patients against a model's stored summaries, and their shifts as findings.

Every test is of two samples, since the development cohort was a sample too. Holm's method then
holds the chance of any false alarm in a run to the level asked for, however the tests depend on
one another. A shift must also be large enough to matter: with enough patients, any is detected.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
from scipy.special import ndtr, stdtr
from scipy.stats import hypergeom

from riskglass.core.findings import Domain, Finding
from riskglass.core.records import Estimate, Flags, Floats, Number, Record
from riskglass.core.schema import SMALLEST_GROUP, Schema, Variable
from riskglass.core.summary import Count, VariableSummary
from riskglass.core.wording import counted, number, percent, with_interval
from riskglass.evaluation.performance import Performance
from riskglass.evaluation.small_cells import RARE_LEVELS
from riskglass.explain.explanation import Explanation
from riskglass.model.card import CentileBands, ModelCard, Reference
from riskglass.monitor.reference import worth
from riskglass.stats.proportions import Z
from riskglass.stats.uncertainty import Clusters, holm

Aspect = Literal["values", "missing", "risk", "attribution", "calibration", "discrimination"]

SLOPE = "Calibration slope"
FALSE_ALARM = 0.01
# The least shifts that matter. The first is in standard deviations: 5 points on a share of 50%.
SMALLEST_SHIFT, SMALLEST_INTERCEPT, SMALLEST_SLOPE, SMALLEST_AUROC = 0.1, 0.1, 0.1, 0.02
# A contribution must also move by this share of the mean risk.
SMALLEST_CONTRIBUTION = 0.02


class Shift(Record):
    """One test. `what` names the figure that `then` and `now` give in words.

    `size` is the shift as a multiple of the least that matters. `p` is adjusted for every test of
    the run once `status` is set: `small` is a real shift that is too small to matter.
    """

    aspect: Aspect
    subject: str
    what: str
    then: str
    now: str
    size: Number
    p: float
    status: Literal["drift", "small", "steady"] = "steady"


def judged(shifts: Sequence[Shift], *, false_alarm: float) -> tuple[Shift, ...]:
    """The same tests with Holm's p-values and their status."""
    p = holm([shift.p for shift in shifts])
    found = []
    for shift, adjusted in zip(shifts, p, strict=True):
        real = "drift" if abs(shift.size) >= 1 else "small"
        update = {
            "status": real if adjusted <= false_alarm else "steady",
            # Exact figures could be worked back to a count of fewer than five.
            "p": float(f"{adjusted:.1g}"),
            "size": round(shift.size, 1),
        }
        found.append(shift.model_copy(update=update))
    return tuple(found)


def share_p(then: float, size: float, now: float, new_size: float) -> float:
    """Fisher's exact test of two shares, each of so many independent patients."""
    old, new = max(round(size), 1), max(round(new_size), 1)
    hits = round(now * new)
    total = hits + round(then * old)
    tails = hypergeom.cdf([hits, new - hits], old + new, [total, old + new - total], new)
    return min(1.0, 2 * float(tails.min()))


def _share_words(share: float, rows: float, few: tuple[bool, bool]) -> str:
    if few[0]:
        return f"under {percent(min(SMALLEST_GROUP / rows, 1), 1)}"
    if few[1]:
        return f"over {percent(max(1 - SMALLEST_GROUP / rows, 0), 1)}"
    return percent(share, 1)


def _shares(
    aspect: Aspect,
    subject: str,
    size: float,
    patients: Clusters,
    parts: Sequence[tuple[str, Sequence[float], Flags]],
) -> Iterator[Shift]:
    """One test over several shares, reported by the one that moved most surely (Bonferroni).

    A part gives its words, the ends of its earlier share, which comes first, and who has it now.
    """
    if not parts or patients.count(patients.counted) < SMALLEST_GROUP:
        return
    found = []
    for what, ends, has in parts:
        now, new_size = float(np.average(has, weights=patients.weight)), worth(patients, has)
        then = min(max(now, min(ends)), max(ends))
        cohens_h = 2 * (math.asin(math.sqrt(now)) - math.asin(math.sqrt(then)))
        few = [0 < patients.count(side) < SMALLEST_GROUP for side in (has, ~has)]
        found.append(
            Shift(
                aspect=aspect,
                subject=subject,
                what=what,
                then=percent(ends[0], 1),
                now=_share_words(now, len(has), (few[0], few[1])),
                size=cohens_h / SMALLEST_SHIFT,
                p=min(1.0, len(parts) * share_p(then, size, now, new_size)),
            )
        )
    yield min(found, key=lambda shift: (shift.p, -abs(shift.size)))


def _ends(count: Count, total: float) -> list[float]:
    return [min(each / max(total, 1), 1.0) for each in (count.middle, count.low, count.high)]


def _level_parts(
    variable: Variable, stored: VariableSummary, values: Floats
) -> list[tuple[str, list[float], Flags]]:
    counts = stored.levels or {}
    parts = []
    for level, count in counts.items():
        members = [
            at
            for at, name in enumerate(variable.levels)
            if name == level or (level == RARE_LEVELS and name not in counts)
        ]
        ends = _ends(count, stored.denominator(level))
        parts.append((f"Share with '{level}'", ends, np.isin(values, members)))
    # Two levels are one test.
    return parts[-1:] if len(parts) == 2 else parts


def _band_parts(
    values: Floats, words: Sequence[str], *bands: CentileBands
) -> list[tuple[str, list[float], Flags]]:
    return [
        (f"Share below {words[at]}", [each.below[at] for each in bands], values < cut)
        for at, cut in enumerate(bands[0].cuts)
    ]


def input_shifts(
    schema: Schema, card: ModelCard, names: Sequence[str], values: Floats, patients: Clusters
) -> Iterator[Shift]:
    """For each named predictor: how often it is missing or unusable, and its known values."""
    assert card.reference is not None
    assert card.cohort is not None
    rows = card.cohort.rows
    for variable, stored, column in zip(
        schema.predictors, card.cohort.predictors, values.T, strict=True
    ):
        if variable.name not in names:
            continue
        known, size = (
            ~np.isnan(column),
            card.reference.sizes.get(variable.name, card.reference.size),
        )
        if variable.kind == "categorical":
            parts = _level_parts(variable, stored, column[known])
        else:
            bands = card.reference.values[variable.name]
            words = [f"{cut:,.10g} {variable.unit}".strip() for cut in bands.cuts]
            parts = _band_parts(column[known], words, bands)
        of_known = size * stored.known.middle / rows
        yield from _shares("values", variable.name, of_known, patients.take(known), parts)
        absent = [
            (
                "Share missing or unusable",
                _ends(
                    stored.missing,
                    rows if stored.weighted_missing is None else stored.denominator(),
                ),
                ~known,
            )
        ]
        yield from _shares("missing", variable.name, size, patients, absent)


def risk_shifts(reference: Reference, risk: Floats, patients: Clusters) -> Iterator[Shift]:
    """A shift must be beyond both the model's own risks and the held-out ones."""
    for (level, then), now in zip(reference.risks.items(), risk.T, strict=True):
        words = [f"a risk of {100 * cut:.3g}%" for cut in then.own.cuts]
        parts = _band_parts(now, words, then.own, then.held_out)
        yield from _shares("risk", f"Risk of '{level}'", reference.size, patients, parts)


def attribution_shifts(
    reference: Reference, explanation: Explanation, patients: Clusters
) -> Iterator[Shift]:
    """Whether a predictor now adds more or less to the risk, on average."""
    schema, weight = explanation.schema, patients.weight
    if patients.effective(patients.counted) < SMALLEST_GROUP:
        return
    levels = schema.outcome.risk_levels
    for name, then in reference.attributions.items():
        part = explanation.contributions[:, schema.names.index(name)]
        # A rare contribution may be absent from one sample, so the larger spread stands for both.
        sd = np.maximum(np.maximum(then.sd, part.std(axis=0)), 1e-6)
        now = np.average(part, axis=0, weights=weight)
        shift = (now - then.mean) / sd
        at = int(np.abs(shift).argmax())
        size = worth(patients, part[:, at])
        t = abs(shift[at]) / math.sqrt(1 / size + 1 / reference.explained)
        least = SMALLEST_CONTRIBUTION * reference.risks[levels[at]].mean
        which = "" if explanation.kind.has_event else f" of '{levels[at]}'"
        yield Shift(
            aspect="attribution",
            subject=name,
            what=f"Mean contribution to the risk{which} (percentage points)",
            then=number(100 * then.mean[at], 1),
            now=number(100 * now[at], 1),
            size=shift[at] * sd[at] / max(SMALLEST_SHIFT * sd[at], least),
            p=min(1.0, 2 * len(levels) * float(stdtr(min(size, reference.explained) - 1, -t))),
        )


def _error_toward(estimate: Estimate, other: float) -> float:
    """The standard error on the side of an interval that faces another value."""
    end = estimate.high if other > estimate.estimate else estimate.low
    return abs(end - estimate.estimate) / Z


def performance_shifts(card: ModelCard, now: Performance) -> Iterator[Shift]:
    """Calibration in the large and its slope, and a fall in the AUROC.

    A model's calibration is as uncertain as its development cohort left it, and that is allowed.
    """
    assert card.reference is not None
    widened = math.sqrt(1 + now.rows / card.reference.size)
    for level, measures in (now.by_class or {now.levels[1]: now.measures}).items():
        found = measures["calibration_intercept"]
        if error := _error_toward(found, 0) * widened:
            gap = found.estimate
            yield from _measured(
                "calibration", f"Overall risk of '{level}'", "Calibration intercept",
                "0 (ideal)", found, gap / SMALLEST_INTERCEPT, 2 * ndtr(-abs(gap) / error),
            )  # fmt: skip
    then, found = card.validated["calibration_slope"], now.measures["calibration_slope"]
    # A slope between the validated one and the ideal is no cause for alarm.
    nearest = float(np.clip(found.estimate, min(then.estimate, 1), max(then.estimate, 1)))
    gap = found.estimate - nearest
    if error := math.hypot(_error_toward(found, nearest), _error_toward(then, found.estimate)):
        yield from _measured(
            "calibration", "Spread of risks", SLOPE, with_interval(then),
            found, gap / SMALLEST_SLOPE, 2 * ndtr(-abs(gap) / error),
        )  # fmt: skip
    then, found = card.validated["auroc"], now.measures["auroc"]
    gap = found.estimate - then.estimate
    if error := math.hypot(_error_toward(found, 2), _error_toward(then, -1)):
        yield from _measured(
            "discrimination", "Ranking of patients", "AUROC", with_interval(then), found,
            min(gap, 0) / SMALLEST_AUROC, ndtr(gap / error),
        )  # fmt: skip


def _measured(
    aspect: Aspect, subject: str, what: str, then: str, now: Estimate, size: float, p: float
) -> Iterator[Shift]:
    if math.isfinite(p):
        shown = with_interval(now)
        yield Shift(aspect=aspect, subject=subject, what=what, then=then, now=shown, size=size, p=p)


_RISKS = "Other patients get other risks, so this matters most if calibration has drifted too."
# Aspect -> code, domain, what happened, and what to do.
_SAID: dict[Aspect, tuple[str, Domain, str, str]] = {
    "values": (
        "input-drift",
        "predictors",
        "The values of '{}' have shifted",
        "Look for a new assay, unit or coding before concluding that the patients have changed.",
    ),
    "missing": (
        "missingness-drift",
        "predictors",
        "How often '{}' is missing has changed",
        "Check the export, and whether the measurement is still taken as it was.",
    ),
    "risk": ("risk-drift", "participants", "The risks given have shifted", _RISKS),
    "attribution": (
        "attribution-drift",
        "predictors",
        "What '{}' adds to the risk has shifted",
        _RISKS,
    ),
    "calibration": (
        "calibration-drift",
        "analysis",
        "Risks are off",
        "If the inputs are sound, recalibrate (`riskglass validate --update`) or retrain.",
    ),
    "discrimination": (
        "discrimination-drift",
        "analysis",
        "The model ranks patients less well than it did",
        "If the inputs are sound, retrain.",
    ),
}


class DriftResults(Record):
    """New patients against a model's stored summaries.

    `measures` is empty until enough outcomes are known. `misread` counts the columns that seem to
    be in another unit or coding; any of them is an alarm.
    """

    rows: int
    patients: int
    with_outcome: int
    false_alarm: float
    shifts: tuple[Shift, ...]
    misread: int
    measures: dict[str, Estimate]
    findings: tuple[Finding, ...]

    @property
    def alarms(self) -> tuple[Shift, ...]:
        return tuple(shift for shift in self.shifts if shift.status == "drift")

    @property
    def drifted(self) -> bool:
        return bool(self.alarms or self.misread)

    @property
    def headline(self) -> str:
        patients = counted(self.patients, "patient")
        if self.misread:
            return f"The unit or coding of {counted(self.misread, 'column')} seems to have changed."
        if self.alarms:
            return (
                f"Drift was found by {len(self.alarms)} of {len(self.shifts)} tests on {patients}."
            )
        return f"No drift was found by {counted(len(self.shifts), 'test')} on {patients}."


def drift_findings(shifts: Sequence[Shift]) -> Iterator[Finding]:
    for shift in shifts:
        if shift.status != "drift":
            continue
        code, domain, said, remedy = _SAID[shift.aspect]
        about = "" if "{}" in said else f" ({shift.subject[0].lower()}{shift.subject[1:]})"
        if shift.aspect == "calibration":
            ways = ("extreme", "cautious") if shift.what == SLOPE else ("high", "low")
            said = f"Risks are now too {ways[shift.size > 0]}"
        yield Finding(
            code=code,
            severity="serious" if domain == "analysis" else "warning",
            domain=domain,
            columns=() if about else (shift.subject,),
            message=f"{said.format(shift.subject)}{about}. {shift.what}: was {shift.then}, now "
            f"{shift.now}.",
            remedy=remedy,
        )


def limit(code: str, message: str, remedy: str = "") -> Finding:
    """What a run could not look at."""
    return Finding(code=code, severity="note", domain="analysis", message=message, remedy=remedy)
