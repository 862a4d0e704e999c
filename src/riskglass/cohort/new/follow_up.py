"""A new cohort's follow-up, in the model's unit and status codes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from riskglass.cohort.new.columns import same_name
from riskglass.cohort.new.mapping import Translation, factor_in, recorded_outcome, split_column
from riskglass.cohort.time_to_event import follow_up_times, followed_to
from riskglass.core.cohort import Dataset
from riskglass.core.errors import InputError, quoted, suggestion
from riskglass.core.findings import Finding, column_finding
from riskglass.core.messages import setting
from riskglass.core.observations import count_patients, patients_in
from riskglass.core.records import Floats, Ints
from riskglass.core.schema import DAYS_IN, FollowUp, Outcome, Variable, time_unit_in
from riskglass.core.table import Table
from riskglass.outcomes.time_to_event import ends
from riskglass.stats.survival import CENSORED, COMPETING, EVENT

# The two closest units, weeks and months, differ by more than this.
_OTHER_UNIT = 4
# Without a cohort to compare with, the follow-up that a horizon suggests is this many times it.
_USUAL_REACH = 2
# Fewer rows may lack a status by chance.
_EVERY_STATUS = 50


@dataclass(frozen=True)
class FollowUpColumns:
    """Where a table has the follow-up: one column of numbers, or the first date and the last.

    A number times `factor` is in the model's unit. `stated` means that the unit is beyond doubt.
    """

    follow_up: FollowUp
    columns: tuple[str, ...]
    factor: float = 1.0
    stated: bool = False

    @classmethod
    def find(cls, table: Table, follow_up: FollowUp, mapped: Mapping[str, str]) -> Self:
        """The model's last column may be mapped to COLUMN, COLUMN:UNIT, COLUMN:*2 or START,END."""
        *start, last = follow_up.columns
        headings = list(table.variables)
        text, detail = split_column(mapped.get(last, last), headings)
        names = [text] if text in headings else [each.strip() for each in text.split(",")]
        columns = [_heading(table, name, last) for name in names]
        if start and len(columns) == 1 and table.variable(columns[0]).kind != "numeric":
            columns.insert(0, _heading(table, mapped.get(start[0], start[0]), start[0]))
        found = cls(follow_up, tuple(columns))
        if len(columns) > 1:
            if detail:
                raise InputError(f"{quoted(columns)} are dates, so they have no unit '{detail}'.")
            return replace(found, factor=_converting(follow_up, columns, "years"), stated=True)
        if detail.startswith("*"):
            return replace(found, factor=factor_in(detail), stated=True)
        variable = table.variable(columns[0])
        unit = time_unit_in(detail or f"{variable.unit} {variable.name} {variable.label}")
        if detail or (unit and follow_up.unit in DAYS_IN and unit != follow_up.unit):
            factor = _converting(follow_up, columns, unit or detail)
            return replace(found, factor=factor, stated=True)
        return found

    def times(self, table: Table) -> Floats:
        if len(self.columns) == 1:
            return follow_up_times(table, self.columns, None)[0] * self.factor
        return follow_up_times(table, self.columns, self.follow_up.unit)[0]

    def in_model_terms(self, table: Table, time: Floats) -> tuple[Table, dict[str, str]]:
        """The table with the model's own columns, where it can give them, and their sources."""
        names = self.follow_up.columns
        if len(names) == 1:
            variable = Variable(name=names[0], kind="numeric", unit=self.follow_up.unit)
            return table.with_column(variable, time), {names[0]: self.columns[-1]}
        sources = dict(zip(names, self.columns, strict=True)) if len(self.columns) == 2 else {}
        dates = table.frame
        for name, source in sources.items():
            table = table.with_column(Variable(name=name, kind="date"), dates[source])
        return table, sources

    def findings(self, time: Floats) -> Iterator[Finding]:
        """From the known times, in the model's unit."""
        follow_up, name = self.follow_up, self.follow_up.columns[-1]
        if self.columns != follow_up.columns or (len(self.columns) == 1 and self.factor != 1):
            how = f", in {follow_up.unit}" if follow_up.unit else ""
            if len(self.columns) == 1 and self.factor != 1:
                how = f", multiplied by {self.factor:.4g} to give {follow_up.unit or 'its unit'}"
            message = f"The model's follow-up was taken from {quoted(self.columns)}{how}."
            yield column_finding("column-mapped", [name], message, severity="note")
        now = float(np.quantile(time, 0.75))
        then = follow_up.upper_quartile or _USUAL_REACH * follow_up.horizons[0]
        # Short follow-up is usual in new patients. It matters only if it reaches the horizon.
        shorter = now < then / _OTHER_UNIT and now >= follow_up.horizons[0]
        if not self.stated and (now > then * _OTHER_UNIT or shorter):
            column = self.columns[0]
            yield column_finding(
                "unit-differs",
                [name],
                f"A quarter of the follow-up times in '{column}' reach {now:.2g}, and the model's "
                f"horizon is {follow_up.duration(follow_up.horizons[0])}. They look as if they "
                "are in another unit.",
                "To convert them, use " + setting("map", f"{column}:UNIT", of=name) + ", with days,"
                " weeks, months or years. If follow-up really differs, use "
                + setting("map", f"{column}:*1", of=name) + ".",
                severity="serious",
            )  # fmt: skip


def _heading(table: Table, name: str, stands_for: str) -> str:
    headings = list(table.variables)
    if found := name if name in headings else same_name(name, "", headings):
        return found
    raise InputError(
        f"{table.source} has no column '{name}' for the follow-up. Name the column of times with "
        + setting("map", "COLUMN:UNIT", of=stands_for) + ", or the first date and the last with "
        + setting("map", "START,END", of=stands_for) + f". {suggestion(name, headings)}"
    )  # fmt: skip


def _converting(follow_up: FollowUp, columns: list[str], unit: str) -> float:
    if unit not in DAYS_IN:
        raise InputError(f"'{unit}' is not a unit of follow-up. Use one of {quoted([*DAYS_IN])}.")
    if follow_up.unit not in DAYS_IN:
        raise InputError(
            f"The model does not record the unit of its follow-up, so {quoted(columns)} cannot be "
            "converted to it. Give one column of times, and the factor, with "
            + setting("map", "COLUMN:*FACTOR", of=follow_up.columns[-1]) + "."
        )  # fmt: skip
    return DAYS_IN[unit] / DAYS_IN[follow_up.unit]


def statuses(outcome: Outcome, recorded: Floats) -> Ints:
    """From positions among the levels of `recorded_outcome`. A missing one is given as censored."""
    assert outcome.follow_up is not None
    codes = {outcome.levels[1]: EVENT, **dict.fromkeys(outcome.follow_up.competing, COMPETING)}
    by_level = np.array([codes.get(level, CENSORED) for level in recorded_outcome(outcome).levels])
    return np.asarray(by_level[np.nan_to_num(recorded).astype(np.int64)])


def status_findings(follow_up: FollowUp, how: Translation, status: Ints) -> Iterator[Finding]:
    """A kind of ending that the model knows and this cohort lacks may be coded as another."""
    if len(status) < _EVERY_STATUS:
        return
    name = how.variable.name
    remedy = (
        "Say what each value means with "
        + setting("map", f"{how.column}:VALUE=event,VALUE=competing,VALUE=censored", of=name) + "."
    )  # fmt: skip
    numbered = any(level.isdigit() for level in follow_up.censored)
    if numbered and not how.coding and CENSORED not in status:
        message = (
            f"No patient has {quoted(follow_up.censored)} as '{how.column}', which the model takes "
            "for censoring. The codes may mean something else here."
        )
        yield column_finding("coding-differs", [name], message, remedy, severity="serious")
    elif follow_up.competing and COMPETING not in status:
        message = (
            f"No patient has the competing event {quoted(follow_up.competing)}. If such patients "
            "are recorded as censored, the observed risks are too high."
        )
        yield column_finding("competing-event-absent", [name], message, remedy, domain="outcome")


def patients_by_outcome(dataset: Dataset) -> Ints:
    """How many patients have each outcome. With follow-up, being free of the event takes being
    followed to the horizon, and nobody counts if too few were."""
    counts = patients_in(dataset.response, dataset.patient, cells=dataset.classes)
    if (follow_up := dataset.schema.outcome.follow_up) and len(dataset):
        (time, status), horizon = ends(dataset), follow_up.horizons[0]
        enough = followed_to(horizon, time, status, dataset.patient)
        counts[0] = enough * count_patients(dataset.patient[time >= horizon])
    return counts
