"""Another procedure on the study's own folds, so that the two can be compared pair by pair."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import Field

from riskglass.core.estimate import Estimate
from riskglass.core.findings import Finding
from riskglass.core.heldout import HeldOut
from riskglass.core.records import Ints, Record
from riskglass.search.assembly import Choice
from riskglass.search.course import Course
from riskglass.validate.calibrationcurve import RiskGroup, calibration_curve
from riskglass.validate.performance import (
    Comparison,
    Performance,
    against_the_rest,
    compare,
    headline,
    patients_of,
)


def courses_within(courses: Sequence[Course], rows: Ints) -> list[Course]:
    """The courses cut down to `rows` (rising), which are numbered afresh from 0."""

    def within(course: Course) -> Course:
        kept, held_out = np.isin(course.rows, rows), course.held_out
        return Course(
            np.searchsorted(rows, course.rows[kept]),
            course.folds[:, kept],
            np.searchsorted(rows, held_out[np.isin(held_out, rows)]),
        )

    return [within(course) for course in courses]


def renumbered(held_out: HeldOut, rows: Ints) -> HeldOut:
    """Risks from `courses_within`, with each row's number in the whole sample."""
    return replace(held_out, row=rows[held_out.row])


def restricted(held_out: HeldOut, rows: Ints) -> HeldOut:
    """The entries of these rows."""
    return held_out.take(np.isin(held_out.row, rows))


def joined(parts: Sequence[HeldOut]) -> HeldOut:
    """Models for separate groups of rows as one: each patient is scored by their group's model."""
    names = [name for name, value in vars(parts[0]).items() if isinstance(value, np.ndarray)]
    arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
    return replace(parts[0], **arrays, instability=max(part.instability for part in parts))


class Calibration(Record):
    """Groups of like risk, and Spiegelhalter's test."""

    groups: tuple[RiskGroup, ...]
    spiegelhalter_z: float
    spiegelhalter_p: float


class VariantResult(Record):
    """One procedure on held-out patients. One level of a variant with `by` has that `level`.

    Where it has the study's folds and outcome, `main` is the main model on the same patients
    and `against_main` is this one minus that. `members` are the final model's candidates.
    """

    name: str
    group: str
    level: str | None = None
    outcome: str
    performance: Performance
    main: dict[str, Estimate] | None = None
    against_main: Comparison | None = None
    calibration: Calibration | None = None
    predictors: tuple[str, ...] = ()
    members: tuple[Choice, ...] = ()
    candidates: dict[str, dict[str, Estimate]] = {}
    findings: tuple[Finding, ...] = ()
    titles: dict[str, str] = Field(default={}, exclude=True)


def calibration_of(held_out: HeldOut, *, seed: int) -> Calibration | None:
    if held_out.risk.shape[1] > 1:
        return None
    event, risk = next(against_the_rest(held_out))
    curve = calibration_curve(event, risk, patients_of(held_out), seed=seed)
    return Calibration(**{name: getattr(curve, name) for name in Calibration.model_fields})


def set_against(result: VariantResult, own: HeldOut, main: HeldOut) -> VariantResult:
    """The result with its paired comparison. `own` is numbered as the study's sample is."""
    same = restricted(main, own.row)
    return result.model_copy(update={"main": headline(same), "against_main": compare(own, same)})
