"""New patients as a saved model sees them, for validation, monitoring and retraining."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from riskglass.clinical.definitions import DEFINITIONS
from riskglass.cohort.derivation import add_derived
from riskglass.cohort.design.weights import (
    ZERO_WEIGHT,
    design_of_rows,
    sampling_findings,
    with_design_columns,
    with_sampling,
    zero_weights,
)
from riskglass.cohort.eligibility import apply_criteria
from riskglass.cohort.fingerprint import RowTexts, row_texts_of
from riskglass.cohort.identity.grouping import Grouping
from riskglass.cohort.identity.identifiers import find_identifiers
from riskglass.cohort.levels import as_categorical, find_level
from riskglass.cohort.new import gate
from riskglass.cohort.new.columns import code_outcome, same_name
from riskglass.cohort.new.follow_up import FollowUpColumns, status_findings, statuses
from riskglass.cohort.new.mapping import (
    Translation,
    outcome_variable,
    recorded_outcome,
    translation,
)
from riskglass.cohort.new.patients import scorable
from riskglass.cohort.new.settings import for_columns_of, in_trained_shape, stored_plan
from riskglass.cohort.outcome import missing_outcomes
from riskglass.cohort.plausibility import screen_values
from riskglass.core.cohort import Cohort, Dataset
from riskglass.core.errors import InputError, quoted, suggestion
from riskglass.core.findings import Finding, column_finding
from riskglass.core.messages import joined, setting
from riskglass.core.observations import Observations
from riskglass.core.records import Flags, Floats, Ints
from riskglass.core.schema import Schema
from riskglass.core.table import Table
from riskglass.core.wording import counted
from riskglass.model.saved import SavedModel
from riskglass.outcomes.kinds import kind_of
from riskglass.read.batches import Batches
from riskglass.read.sources import Source, read_raw
from riskglass.spec.data import Reading
from riskglass.spec.plan import Plan
from riskglass.stats.survival import EVENT

AS_A_COHORT = Plan(outcome="")


@dataclass(frozen=True)
class MatchedCohort:
    """Every row of a table. `table` has the model's variables under the model's names.

    `values` is coded as the model takes it. `outcome` is NaN where it is not known. `headings`
    gives the column that each of the model's variables was taken from. `sampling` has the
    settings that say how these patients were sampled. For a time to an event, `ends` has each
    row's time and status, and `outcome` says whether the event was seen by the first horizon.
    """

    schema: Schema
    table: Table
    values: Floats
    outcome: Floats
    patient: Ints
    identifier: str | None
    headings: Mapping[str, str]
    sampling: Plan = AS_A_COHORT
    ends: tuple[Floats, Ints] | None = None

    @property
    def has_outcome(self) -> Flags:
        """The rows whose outcome is known."""
        return ~np.isnan(self.outcome)

    @property
    def observations(self) -> Observations:
        """Whose each row is and how it was sampled, with no response."""
        design = design_of_rows(self.table, self.sampling, self.patient)
        return Observations(response=np.zeros_like(self.patient), patient=self.patient, **design)

    @property
    def misread(self) -> tuple[Finding, ...]:
        return tuple(each for each in self.table.findings if each.code in gate.MISREAD)

    def refuse_if_misread(self) -> None:
        gate.refuse_if_misread(self.table.source, self.table.findings)

    @property
    def with_a_risk(self) -> Self:
        incomplete = any(each.code == "equation-incomplete" for each in self.table.findings)
        reason = "No risk from the equation" if incomplete else "No predictor known"
        return self.only(scorable(self.values), reason=reason)

    def in_model_terms(self) -> pd.DataFrame:
        """The table as if it had been written with the model's names, units and codes."""
        replaced = set(self.headings.values()) - set(self.headings)
        derived = {self.schema.outcome.name} - set(self.headings)
        return self.table.frame.drop(columns=[*replaced, *derived])

    def only(self, rows: Flags, *, reason: str) -> Self:
        """The other rows enter the ledger."""
        return replace(
            self,
            table=self.table.without_rows(~rows, reason=reason),
            values=self.values[rows],
            outcome=self.outcome[rows],
            ends=self.ends and (self.ends[0][rows], self.ends[1][rows]),
            patient=np.unique(self.patient[rows], return_inverse=True)[1],
        )

    @property
    def cohort(self) -> Cohort:
        """The rows with an outcome. The others enter the ledger."""
        known = self.only(self.has_outcome, reason="Outcome missing")
        notes = missing_outcomes(self.schema.outcome.name, len(self.values), len(known.values))
        dataset = Dataset(
            schema=self.schema,
            values=known.values,
            response=known.outcome.astype(np.int64),
            patient=known.patient,
            follow_up=known.ends[0] if known.ends else None,
            status=known.ends[1] if known.ends else None,
        )
        dataset = with_sampling(dataset, known.table, self.sampling)
        if len(dataset):
            dataset = kind_of(self.schema.outcome).with_censoring_model(dataset)
        notes = [*notes, *sampling_findings(dataset, known.table)]
        return Cohort(dataset, known.table.noting(*notes), self.identifier)

    def row_texts(self, model: SavedModel, *, key: bytes) -> RowTexts:
        """Who the rows are, for telling them from patients that a registry has seen."""
        return row_texts_of(self.table, model.predictors, self.identifier, self.patient, key=key)


def match_cohort(
    model: SavedModel,
    data: Source,
    *,
    reading: Reading,
    map: Mapping[str, str] | None = None,
    outcome: str | None = None,
    event: str | int | bool | None = None,
    id: str | None = None,
    outcome_required: bool = True,
    sampling: Plan = AS_A_COHORT,
) -> MatchedCohort:
    """Match, convert and code a table. Unless `outcome_required`, outcomes may lack.

    Only rows with a sampling weight of zero are dropped.
    """
    mapped = dict(map or {})
    if outcome is not None and mapped.setdefault(model.schema.outcome.name, outcome) != outcome:
        raise InputError(
            "Both "
            + setting("outcome")
            + " and "
            + setting("map")
            + " name the outcome's column. Keep one."
        )
    data = in_trained_shape(model, data, reading, mapped, "validate")
    raw, name = read_raw(data, reading), model.schema.outcome.name
    checked = gate.CheckedPatients(
        Batches.of(raw), model.risk_model, model.card, reading, map=mapped, stop=False
    )
    patients, target = checked.whole(), outcome_variable(model.schema)
    how = translation(target, *checked.mapped.get(name, (name, "")))
    level = None if event is None else str(event)
    classes, notes = _outcome(model, patients.table, how, level, required=outcome_required)
    notes += [*_eligibility(model, patients.table), *patients.findings]
    table, headings = replace(patients.table, findings=()), dict(checked.headings)
    if column := _column(table, how):
        headings[name] = column
    if sampling.weight in (*headings, *headings.values()):
        raise InputError(
            f"The model reads '{sampling.weight}', so it cannot be the sampling weight too. Give "
            "the weights a heading of their own."
        )
    table = with_design_columns(table, sampling)
    for variable, coded in zip(model.schema.predictors, patients.values.T, strict=True):
        if variable.name in headings:
            table = table.with_coded(variable, coded)
    table = table.with_coded(target, classes)
    timed = _timed(model, table, how, classes, mapped)
    table, classes, headings = timed.table, timed.outcome, headings | timed.headings
    grouping, identifier = _grouping(
        model, table, id, {how.column, name}, [*sampling.design_columns.values(), *timed.columns]
    )
    table = grouping.counted(table.noting(*notes, *grouping.findings), named=identifier is not None)
    matched = MatchedCohort(
        model.schema,
        table,
        patients.values,
        classes,
        grouping.patient,
        identifier,
        headings,
        sampling,
        timed.ends,
    )
    return matched.only(~zero_weights(table), reason=ZERO_WEIGHT) if sampling.weight else matched


@dataclass(frozen=True)
class _Timed:
    """What follow-up adds to a `MatchedCohort`. `columns` are all those that hold it."""

    table: Table
    outcome: Floats
    ends: tuple[Floats, Ints] | None = None
    headings: dict[str, str] = field(default_factory=dict)
    columns: tuple[str, ...] = ()


def _timed(
    model: SavedModel, table: Table, how: Translation, recorded: Floats, mapped: Mapping[str, str]
) -> _Timed:
    """Every row with a status needs a time, unless the model's criteria would have left it out."""
    follow_up, known = model.schema.outcome.follow_up, ~np.isnan(recorded)
    if follow_up is None or not known.any():
        return _Timed(table, recorded)
    found, time = FollowUpColumns.find(table, follow_up, mapped), np.zeros(len(known))
    usable = table.frame[list(found.columns)].notna().all(axis=1).to_numpy()
    with suppress(InputError):
        eligible = apply_criteria(table, stored_plan(model, Reading()).eligibility).frame.index
        known &= usable | table.frame.index.isin(eligible)
    time[known] = found.times(table.without_rows(~known, reason="Outcome missing"))
    status = statuses(model.schema.outcome, recorded)
    table, headings = found.in_model_terms(table, np.where(known, time, np.nan))
    notes = (*found.findings(time[known]), *status_findings(follow_up, how, status[known]))
    outcome = np.where(known, (status == EVENT) & (time <= follow_up.horizons[0]), np.nan)
    columns = (*found.columns, *follow_up.columns)
    return _Timed(table.noting(*notes), outcome, (time, status), headings, columns)


def _column(table: Table, how: Translation) -> str | None:
    if how.column in table.variables:
        return how.column
    return same_name(how.column, how.variable.unit, list(table.variables))


def _outcome(
    model: SavedModel, table: Table, how: Translation, event: str | None, *, required: bool
) -> tuple[Floats, list[Finding]]:
    outcome, column = recorded_outcome(model.schema.outcome), _column(table, how)
    derived: list[Finding] = []
    if column is None and outcome.name.casefold() in DEFINITIONS:
        try:
            table, derived = _with_derived_outcome(model, table)
            column = outcome.name
        except InputError:
            if required:
                raise
    if column is None:
        if required or event is not None:
            raise InputError(
                f"{table.source} has no column '{outcome.name}', the model's outcome. Name the "
                "column with "
                + setting("map", "COLUMN", of=outcome.name)
                + f". {suggestion(outcome.name, table.variables)}"
            )
        return np.full(len(table.frame), np.nan), []
    if event is None and not how.coding and outcome.levels[0] == f"not {outcome.event}":
        # A published equation names its event, and not the outcome's other value.
        event = outcome.event if model.card.published else None
    if event is not None:
        how = _for_event(table, replace(how, column=column), event)
    if how.coding:
        written = how.as_written.model_dump(include={"levels", "spellings", "missing_codes"})
        outcome = outcome.model_copy(update=written)
    try:
        coded = how.apply(code_outcome(table, outcome, column=column))
    except InputError as error:
        advice = "Or use " + setting("map", f"{column}:VALUE=LEVEL,...", of=outcome.name) + "."
        raise InputError(joined([str(error), advice])) from error
    return coded, [*derived, *(f.model_copy(update={"domain": "outcome"}) for f in how.findings)]


def _with_derived_outcome(model: SavedModel, table: Table) -> tuple[Table, list[Finding]]:
    plan = for_columns_of(table, stored_plan(model, Reading()))
    derive = plan.derive.model_copy(update={"add": (plan.outcome,)})
    plan = plan.model_copy(update={"derive": derive, "predictors": None, "exclude": ()})
    screened = replace(screen_values(table, plan), findings=())
    table = add_derived(screened, plan).table
    return table, list(table.findings)


def _for_event(table: Table, how: Translation, event: str) -> Translation:
    if len(how.variable.levels) > 2 or how.coding:
        raise InputError(
            setting("event")
            + " is for a yes/no outcome that "
            + setting("map")
            + " does not recode. Give each value its level with "
            + setting("map", f"{how.column}:VALUE=LEVEL,...", of=how.variable.name)
            + " alone."
        )
    variable = as_categorical(table, how.column).variable(how.column)
    level = find_level(variable, event)
    if level is None:
        raise InputError(
            f"The event '{event}' is not a value of '{how.column}' in {table.source}. "
            f"{suggestion(event, variable.levels)}"
        )
    if len(variable.levels) > 2:
        raise InputError(
            f"'{how.column}' has the values {quoted(variable.levels)}, and some may mean 'not "
            "known'. Say what each means with "
            + setting(
                "map", f"{how.column}:{level}=LEVEL,VALUE=LEVEL,VALUE=missing", of=how.variable.name
            )
            + "."
        )
    return replace(how, coding={each: float(each == level) for each in variable.levels})


def _eligibility(model: SavedModel, table: Table) -> Iterator[Finding]:
    """The development cohort's criteria exclude nobody here, but a reader must know of them."""
    for criterion in stored_plan(model, Reading()).eligibility:
        try:
            failing = len(table.frame) - len(apply_criteria(table, [criterion]).frame)
        except InputError:
            said = "This table cannot be shown to meet it"
        else:
            rows = counted(failing, "row")
            said = f"Here {rows} would not meet it, and all were kept" if failing else ""
        if said:
            yield column_finding(
                "outside-eligibility",
                [criterion.column],
                f"The model's patients were chosen by a criterion on '{criterion.column}'. {said}.",
                "To judge the model on those whom it is meant for, remove the others.",
                domain="participants",
            )


def _grouping(
    model: SavedModel, table: Table, id: str | None, outcomes: set[str], design: Collection[str]
) -> tuple[Grouping, str | None]:
    named = [table.variable(id).name] if id is not None else []
    named += [name for name in table.variables if name == model.card.identifier and not named]
    others = [
        name for name in table.variables if name not in (*outcomes, *design, *model.predictors)
    ]
    found = find_identifiers(
        table, [name for name in others if name not in named], given=next(iter(named), None)
    )
    named += [
        each.column
        for each in sorted(found, key=lambda each: each.names != "patient")
        if each.groups_rows and each.names != "set"
    ]
    sets = [each.column for each in found if each.names == "set"]
    record = [
        name
        for name in (*model.predictors, *others)
        if table.variable(name).kind in ("numeric", "categorical")
        and name not in (*named, *(each.column for each in found))
        and table.frame[name].nunique() > 1
    ]
    grouping = Grouping.checked(table, named, given=id, outcomes=outcomes)
    grouping = replace(grouping, sets=sets).with_copies(record)
    return grouping if id else grouping.with_near_copies(record), next(iter(named), None)
