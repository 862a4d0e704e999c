"""Another procedure on the study's own folds, so that the two can be compared pair by pair."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field

from riskglass.core.findings import Finding
from riskglass.core.observations import HeldOut
from riskglass.core.records import Estimate, Ints, Record
from riskglass.evaluation.curves import RiskGroup, calibration_curve
from riskglass.evaluation.performance import (
    Comparison,
    Performance,
    compare,
    event_view,
    headline,
)
from riskglass.training.ensemble import TunedCandidate
from riskglass.training.splits import OuterSplit


def splits_within(outers: Sequence[OuterSplit], rows: Ints) -> list[OuterSplit]:
    """The outer splits cut down to `rows` (rising), which are numbered afresh from 0."""

    def within(outer: OuterSplit) -> OuterSplit:
        kept, held_out = np.isin(outer.rows, rows), outer.held_out
        return OuterSplit(
            np.searchsorted(rows, outer.rows[kept]),
            outer.folds[:, kept],
            np.searchsorted(rows, held_out[np.isin(held_out, rows)]),
        )

    return [within(outer) for outer in outers]


def renumbered(held_out: HeldOut, rows: Ints) -> HeldOut:
    """Risks from `splits_within`, with each row's number in the whole sample."""
    return replace(held_out, row=rows[held_out.row])


def restricted(held_out: HeldOut, rows: Ints) -> HeldOut:
    """The entries of these rows."""
    return held_out.take(np.isin(held_out.row, rows))


def joined(parts: Sequence[HeldOut]) -> HeldOut:
    """Models for separate groups of rows as one: each patient is scored by their group's model."""
    names = [name for name, value in vars(parts[0]).items() if isinstance(value, np.ndarray)]
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts]) for name in names
    }
    return replace(parts[0], **arrays, instability=max(part.instability for part in parts))


class GroupedCalibration(Record):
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
    calibration: GroupedCalibration | None = None
    predictors: tuple[str, ...] = ()
    members: tuple[TunedCandidate, ...] = ()
    candidates: dict[str, dict[str, Estimate]] = {}
    findings: tuple[Finding, ...] = ()
    titles: dict[str, str] = Field(default={}, exclude=True)


def calibration_of(held_out: HeldOut, *, seed: int) -> GroupedCalibration | None:
    if not (view := event_view(held_out)):
        return None
    curve = calibration_curve(view.event, view.risk, view.patients, seed=seed)
    return GroupedCalibration(
        **{name: getattr(curve, name) for name in GroupedCalibration.model_fields}
    )


def set_against(result: VariantResult, own: HeldOut, main: HeldOut) -> VariantResult:
    """The result with its paired comparison. `own` is numbered as the study's sample is."""
    same = restricted(main, own.row)
    return result.model_copy(update={"main": headline(same), "against_main": compare(own, same)})
