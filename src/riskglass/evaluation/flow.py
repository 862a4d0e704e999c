"""The participant flow: from the rows of the file to the patients analysed."""

from collections import Counter, defaultdict

import numpy as np
from pydantic import Field

from riskglass.core.cohort import Cohort, Dataset
from riskglass.core.records import Record
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.core.summary import Count
from riskglass.outcomes.kinds import kind_of


class Exclusion(Record):
    """Rows left out for one reason, and how many remained."""

    reason: str
    rows: int
    remaining: int


class Flow(Record):
    """From the file to the analysis. Skipped lines held no patient, and are not in `rows_read`.

    `incomplete` counts the rows used that lack a predictor. It is a range, since the exact number
    could give away a cell that Table 1 hides. `joined` counts the rows that were merged,
    unmatched or doubled when several rows or tables became one, by what happened to them.
    With follow-up, `status` parts the rows in which no event was seen by what became of them.
    """

    lines_skipped: dict[str, int]
    rows_read: int
    exclusions: tuple[Exclusion, ...]
    rows_used: int
    weighted: bool = Field(default=False, exclude_if=lambda weighted: not weighted)
    patients: int
    outcome: dict[str, int]
    status: dict[str, int] = Field(default={}, exclude_if=lambda status: not status)
    incomplete: Count
    joined: dict[str, int] = {}


def outcome_counts(dataset: Dataset) -> dict[str, int]:
    counts = np.bincount(dataset.response, minlength=dataset.classes).tolist()
    return dict(zip(dataset.schema.outcome.levels, counts, strict=True))


def _incomplete(dataset: Dataset) -> Count:
    gaps = np.isnan(dataset.values)
    # A saved model does not read the predictors that selection dropped, so those are empty.
    rows = int(gaps[:, ~gaps.all(axis=0)].any(axis=1).sum())
    start = rows - rows % SMALLEST_GROUP
    return (
        Count(low=max(start, 1), high=start + SMALLEST_GROUP - 1) if rows else Count(low=0, high=0)
    )


def participant_flow(cohort: Cohort) -> Flow:
    """Exclusions in the order in which they were made."""
    counts = defaultdict[str, Counter[str]](Counter)
    for entry in cohort.table.ledger:
        if entry.lines:
            counts[entry.action][entry.reason] += len(entry.lines)
    excluded = counts["row-excluded"]
    remaining = cohort.table.rows_read - np.cumsum(list(excluded.values()))
    grouped = kind_of(cohort.schema.outcome).by_status(cohort.dataset)
    return Flow(
        lines_skipped=dict(counts["line-skipped"]),
        joined=dict(counts["rows-joined"]),
        rows_read=cohort.table.rows_read,
        exclusions=tuple(
            Exclusion(reason=reason, rows=rows, remaining=left)
            for (reason, rows), left in zip(excluded.items(), remaining.tolist(), strict=True)
        ),
        rows_used=len(cohort.dataset),
        weighted=cohort.dataset.weight is not None,
        patients=cohort.table.count_patients(cohort.dataset.patient),
        outcome=outcome_counts(cohort.dataset),
        status=outcome_counts(grouped) if cohort.schema.outcome.follow_up else {},
        incomplete=_incomplete(cohort.dataset),
    )
