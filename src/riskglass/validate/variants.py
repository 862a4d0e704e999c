"""Another procedure on the study's own folds, so that the two can be compared pair by pair."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from riskglass.core.heldout import HeldOut
from riskglass.core.records import Ints
from riskglass.search.course import Course
from riskglass.validate.performance import entries_of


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
    return entries_of(held_out, np.isin(held_out.row, rows))


def joined(parts: Sequence[HeldOut]) -> HeldOut:
    """Models for separate groups of rows as one: each patient is scored by their group's model."""
    fields = ("row", "outcome", "patient", "risk", "fold", "threshold")
    arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in fields}
    return HeldOut(**arrays, instability=max(part.instability for part in parts))
