"""From a file to a cohort: read, check, derive, select the patients and choose the predictors."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from riskglass.clinical.recognition import columns_of
from riskglass.cohort.day_counts import numeric_dates
from riskglass.cohort.derivation import Derivation, add_derived
from riskglass.cohort.design.questions import study_design
from riskglass.cohort.design.weights import (
    LEFT_OUT,
    ZERO_WEIGHT,
    sampling_findings,
    with_design_columns,
    with_sampling,
    zero_weights,
)
from riskglass.cohort.eligibility import apply_criteria, refuse_listed_patients
from riskglass.cohort.extremes import rounded_range, shareable_values
from riskglass.cohort.identity.identifiers import codes_in_text
from riskglass.cohort.levels import (
    as_categorical,
    shareable_groups,
    two_values_as_levels,
    whole_numbers_as_levels,
    without_unused_levels,
)
from riskglass.cohort.missing_codes import CodesFound
from riskglass.cohort.outcome import CodedOutcome, require_enough_patients, settle_outcome
from riskglass.cohort.plausibility import screen_values
from riskglass.cohort.predictors import DATE, EMPTY, TEXT, ScreenedColumns, guard_columns, to_leak
from riskglass.cohort.shape.patients import shaped
from riskglass.cohort.shape.questions import about_long_table
from riskglass.cohort.time_to_event import (
    Ends,
    refuse_incomplete_settings,
    refuse_late_entry,
    restating_time,
)
from riskglass.core.cohort import Cohort, Dataset
from riskglass.core.errors import InputError, quoted, suggestion
from riskglass.core.findings import Finding
from riskglass.core.messages import setting
from riskglass.core.questions import Question, QuestionError
from riskglass.core.records import Floats, Ints
from riskglass.core.table import Table
from riskglass.core.wording import counted
from riskglass.model.formula import Formula
from riskglass.outcomes.kinds import kind_of
from riskglass.read.cells import RawTable
from riskglass.read.dates import calendar_dates
from riskglass.read.sources import Source
from riskglass.read.tables import read_table
from riskglass.spec.plan import Plan


def unused_columns(derivation: Derivation, columns: ScreenedColumns, plan: Plan) -> frozenset[str]:
    """Those that are no predictor, source, identifier or subgroup, and that no setting names."""
    variables = columns.table.variables
    used = {
        *columns.predictors,
        *derivation.sources,
        *_texts(plan.model_dump(exclude={"exclude", "columns", "reading"})),
        columns.identifier,
        next(columns_of("sex", variables.values()), None),
        next(columns_of("age", variables.values()), None),
    }
    return frozenset(variables.keys() - used)


def quietened(table: Table, about_values: Collection[Finding], unused: frozenset[str]) -> Table:
    """The table with notes in place of warnings about values that reach no result."""
    # A fault in these may be the very reason that a wanted predictor was lost.
    lost = (TEXT.reason, EMPTY.reason)
    idle = unused - {entry.column for entry in table.ledger if entry.reason in lost}

    def told(found: Finding) -> Finding:
        if not (found.columns and idle.issuperset(found.columns)):
            return found
        which = "this column" if len(found.columns) == 1 else "these columns"
        message = f"{found.message} The study does not use {which}."
        return found.model_copy(update={"severity": "note", "message": message})

    findings: list[Finding] = []
    for found in table.findings:
        parts = found.parted(idle) if isinstance(found, CodesFound) else [found]
        findings += map(told, parts) if found in about_values else parts
    return replace(table, findings=tuple(findings))


def _texts(setting: object) -> Iterator[str]:
    if isinstance(setting, str):
        yield setting
    elif isinstance(setting, dict | list | tuple):
        for part in setting.values() if isinstance(setting, dict) else setting:
            yield from _texts(part)


_NUMERIC_DATE = replace(
    DATE,
    says="holds dates written as numbers",
    remedy=DATE.remedy + " If it is a measurement, use " + setting("columns.kind", "numeric") + ".",
)


@dataclass(frozen=True)
class ScreenedTable:
    """The eligible patients once the guards have seen them. An inspection may have no outcome."""

    derivation: Derivation
    coded: CodedOutcome | None
    columns: ScreenedColumns
    unused: frozenset[str]
    question: Question | None = None


def prepare_cohort(source: Source, plan: Plan) -> Cohort:
    """The patients and predictors that `plan` asks for, with every exclusion in the ledger."""
    if not plan.outcome:
        raise InputError(
            "No outcome is named. Name the column to predict with " + setting("outcome") + "."
        )
    table, plan = shaped(source, plan)
    return build_cohort(guard(admit(table, plan), plan), plan)


def admit(source: Source, plan: Plan) -> Derivation:
    """A shaped table's eligible rows, less impossible values and with derived columns."""
    refuse_incomplete_settings(plan)
    named = [plan.outcome, plan.id, plan.site, *plan.subgroups, *plan.follow_up]
    design = plan.surveyed.design_columns
    named += [*design.values(), *plan.time_columns]
    named += [criterion.column for criterion in plan.eligibility]
    table = read_table(
        source,
        reading=plan.reading,
        columns=plan.columns,
        unused=plan.exclude.__contains__,
        whole=[name for name in named if name],
    )
    plan = _naming_parts(plan, table)
    derivation = _derived(with_design_columns(table, plan.surveyed), plan.surveyed)
    check_names(derivation.table, plan.surveyed)
    columns = source.columns if isinstance(source, RawTable) else ()
    left_out = {column.name: column.left_out for column in columns if column.left_out}
    left_out |= dict.fromkeys(plan.follow_up, "Gives the follow-up time")
    left_out |= {name: LEFT_OUT[key] for key, name in design.items()}
    left_out |= dict.fromkeys(plan.time_columns, "Orders the rows in time")
    eligible = apply_criteria(derivation.table, plan.eligibility)
    if plan.weight:
        eligible = eligible.without_rows(zero_weights(eligible), reason=ZERO_WEIGHT)
    return replace(derivation, table=eligible, left_out={**derivation.left_out, **left_out})


def _derived(table: Table, plan: Plan) -> Derivation:
    """Screened and derived without the sampling weight, which may be headed like a body weight."""
    if plan.weight is None:
        return add_derived(screen_values(table, plan), plan)
    others = {name: each for name, each in table.variables.items() if name != plan.weight}
    bare = replace(table, frame=table.frame[list(others)], variables=others)
    derivation = add_derived(screen_values(bare, plan), plan)
    whole = derivation.table.with_column(table.variable(plan.weight), table.frame[plan.weight])
    return replace(derivation, table=whole)


def _naming_parts(plan: Plan, table: Table) -> Plan:
    """A predictor that was split, such as "120/80", stands for each of its parts.

    Unless others are named, the predictors of a regression fixed in advance are its terms'.
    """
    if plan.terms and plan.predictors is None:
        names = dict.fromkeys((*Formula(plan.terms).names, *plan.added))
        kept = tuple(name for name in names if name not in plan.exclude)
        plan = plan.model_copy(update={"predictors": kept})
    if not plan.predictors:
        return plan
    parts = [(each.part.column, each.name) for each in table.variables.values() if each.part]
    named = (
        name
        for given in plan.predictors
        for name in [part for column, part in parts if column == given] or [given]
    )
    return plan.model_copy(update={"predictors": tuple(named)})


def guard(derivation: Derivation, plan: Plan, *, with_outcome: bool = True) -> ScreenedTable:
    """Settle the outcome, choose the predictors and group the rows."""
    plan = _naming_parts(plan, derivation.table)
    coded = settle_outcome(derivation.table, plan) if with_outcome else None
    table = coded.table if coded else derivation.table
    if coded and coded.ends:
        derivation, table = _without_copies_of_time(derivation, table, coded.ends, plan)
    columns = _screen_columns(two_values_as_levels(table, plan), derivation, coded, plan)
    question = None
    if coded is not None:
        columns, question = _with_design(columns, derivation, coded, plan)
    question = about_long_table(derivation.table, columns.identifier, plan) or question
    refuse_listed_patients(columns.table, plan.eligibility, columns.identifiers)
    unused = unused_columns(derivation, columns, plan)
    # After the guards, to which a grade that defines the outcome is still a measurement.
    table = whole_numbers_as_levels(columns.table, plan, {*columns.predictors} - derivation.sources)
    table = quietened(table, derivation.table.findings, unused)
    return ScreenedTable(derivation, coded, replace(columns, table=table), unused, question)


def _without_copies_of_time(
    derivation: Derivation, table: Table, ends: Ends, plan: Plan
) -> tuple[Derivation, Table]:
    """Leave out what restates the follow-up, once no column shows that it began late."""
    refuse_late_entry(table, ends, plan)
    copies = restating_time(table, ends.time, plan.predictors or _offered(table, derivation, plan))
    leak = to_leak("gives the follow-up time away")
    if plan.predictors or not copies:
        return derivation, table.noting(*map(leak.overruled, copies))
    left_out = {**derivation.left_out, **dict.fromkeys(copies, leak.reason)}
    return replace(derivation, left_out=left_out), table.noting(leak.upheld(copies))


def _screen_columns(
    table: Table, derivation: Derivation, coded: CodedOutcome | None, plan: Plan
) -> ScreenedColumns:
    """The guards' verdicts, with dates that are written as numbers left out as other dates are."""
    run = partial(
        guard_columns,
        table,
        plan,
        outcome_codings=_outcome_codings(coded) if coded else (),
        components=derivation.components,
    )
    columns = run(left_out=derivation.left_out)
    # Identifiers are found first: a chart number can look like a count of days.
    declared = {name for name, settings in plan.columns.items() if settings.kind}
    names = plan.predictors or _offered(table, derivation, plan)
    dates = numeric_dates(table, [n for n in names if n not in {*columns.identifiers, *declared}])
    if not dates:
        return columns
    if plan.predictors:
        return replace(columns, table=columns.table.noting(*map(_NUMERIC_DATE.overruled, dates)))
    columns = run(left_out={**derivation.left_out, **dict.fromkeys(dates, _NUMERIC_DATE.reason)})
    return replace(columns, table=columns.table.noting(_NUMERIC_DATE.upheld(dates)))


def _offered(table: Table, derivation: Derivation, plan: Plan) -> list[str]:
    """The columns that would be predictors for want of any setting that says otherwise."""
    settled = {plan.outcome, plan.id, plan.site, plan.time, *plan.exclude, *derivation.left_out}
    return [] if plan.predictors else [name for name in table.variables if name not in settled]


def _with_design(
    columns: ScreenedColumns, derivation: Derivation, coded: CodedOutcome, plan: Plan
) -> tuple[ScreenedColumns, Question | None]:
    table = columns.table
    dates = [entry.column for entry in table.ledger if entry.reason == _NUMERIC_DATE.reason]
    design = study_design(
        table,
        coded.outcome,
        _outcome_codings(coded),
        columns.patient,
        ignored={*dates, *derivation.components, *plan.derive.add},
        identifiers=columns.identifiers,
        declared=plan.design_columns,
    )
    question = design.question(plan, _offered(table, derivation, plan))
    findings = () if question else design.findings(plan, columns.predictors)
    return replace(columns, table=table.noting(*findings)), question


def build_cohort(screened: ScreenedTable, plan: Plan) -> Cohort:
    """The arrays to learn from, or the reason that there is too little to learn from."""
    coded, columns = screened.coded, screened.columns
    assert coded is not None
    require_enough_patients(coded, columns.patient)
    if screened.question is not None:
        raise QuestionError(screened.question)
    _require_predictors(columns)
    table = _described(
        shareable_groups(columns.table, plan, columns.patient), plan, columns.patient
    )
    schema = replace(screened.derivation, table=table).schema(columns.predictors, coded.outcome)
    table, values, outlying = shareable_values(table, schema.names, columns.patient)
    identifiers = columns.identifiers | table.identifiers | codes_in_text(table)
    dataset = Dataset(
        schema=schema,
        values=values,
        outlying=outlying,
        response=coded.classes,
        patient=columns.patient,
        follow_up=coded.ends.time if coded.ends else None,
        status=coded.ends.status if coded.ends else None,
        site=None if plan.site is None else _sites(table, plan.site),
        time=None if plan.time is None else times_of(table, plan.time),
    )
    dataset = kind_of(schema.outcome).with_censoring_model(with_sampling(dataset, table, plan))
    table = table.noting(*sampling_findings(dataset, table))
    return Cohort(dataset, table, columns.identifier, screened.unused, identifiers)


def check_names(table: Table, plan: Plan) -> None:
    """Refuse a setting that names no column, or that gives one column two parts."""
    parts = {"outcome": plan.outcome or None, "id": plan.id, "site": plan.site, "time": plan.time}
    single = [(setting, name) for setting, name in parts.items() if name is not None]
    single += [("follow_up", name) for name in plan.follow_up]
    weight = [("weight", plan.weight)] if plan.weight else []
    single += weight
    terms = Formula(plan.terms).names if plan.terms else ()
    named = [("terms" if name in terms else "predictors", name) for name in plan.predictors or ()]
    excluded = [("exclude", name) for name in plan.exclude]
    ordinary = [("ordinary", name) for name in plan.ordinary]
    criteria = [("eligibility", criterion.column) for criterion in plan.eligibility]
    for key, name in (*single, *named, *excluded, *ordinary, *criteria):
        if name not in table.variables:
            raise InputError(
                f"{table.source} has no column '{name}' (given as {key}). "
                f"{suggestion(name, table.variables)}"
            )
    outcome = [("outcome", plan.outcome)]
    for exclusive in (
        single,
        [*outcome, *named, *dict.fromkeys(excluded)],
        [*outcome, *plan.design_columns.items()],
        [*weight, *named],
    ):
        for name, times in Counter(name for _, name in exclusive).items():
            if times > 1:
                first, second, *_ = (setting for setting, other in exclusive if other == name)
                where = f"twice in {first}" if first == second else f"as both {first} and {second}"
                raise InputError(f"'{name}' is given {where}. Remove one of the two.")
    if plan.predictors == ():
        raise InputError("predictors is empty. Name some columns, or leave it out to use them all.")


def _outcome_codings(coded: CodedOutcome) -> list[Ints]:
    merged = coded.ends or coded.recorded.max() >= len(coded.outcome.levels)
    return [coded.classes, coded.recorded] if merged else [coded.classes]


def _require_predictors(columns: ScreenedColumns) -> None:
    if columns.predictors:
        return
    table = columns.table
    left_out = [f"{e.column}: {e.reason}" for e in table.ledger if e.action == "column-excluded"]
    why = f"Left out: {quoted(left_out)}." if left_out else "It holds only the outcome."
    raise InputError(f"{table.source} has no column to predict from.  {why}")


def _described(table: Table, plan: Plan, patient: Ints) -> Table:
    """The table with each variable's levels and range as they are among the patients studied."""
    if plan.site is not None:
        table = as_categorical(table, plan.site)
    for name, variable in table.variables.items():
        # A formula's levels are those of its definition, whoever has them.
        if variable.kind == "categorical" and name not in plan.derive.add:
            table = without_unused_levels(table, name)
        elif variable.kind == "numeric":
            observed = rounded_range(table.coded(name), patient)
            ranged = variable.model_copy(update={"observed": observed})
            table = replace(table, variables={**table.variables, name: ranged})
    return table


def _sites(table: Table, name: str) -> Ints:
    _require_complete(table, name, "site")
    if len(table.variable(name).levels) < 2:
        raise InputError(f"The site column '{name}' names one site only. Leave site out.")
    return table.coded(name).astype(np.int64)


def times_of(table: Table, name: str) -> Floats:
    """A number for each row that grows with time: days since 1970 for dates."""
    kind, column = table.variable(name).kind, table.frame[name]
    if kind not in ("numeric", "date"):
        raise InputError(
            f"The time column '{name}' in {table.source} must hold dates or numbers, such as "
            f"years, so that its order is known. It holds {quoted(column.unique(), most=3)}."
        )
    _require_complete(table, name, "time")
    if column.nunique() < 2:
        raise InputError(f"The time column '{name}' has one value only. Leave time out.")
    if kind == "numeric":
        # Written with the day first, a later date can be a smaller number.
        if (dates := calendar_dates(table.coded(name))) is None or np.isnat(dates).any():
            return table.coded(name)
        column = pd.Series(dates)
    since = column - pd.Timestamp(0, tz=column.dt.tz)
    return np.asarray(since / pd.Timedelta(days=1), dtype=float)


def _require_complete(table: Table, name: str, key: str) -> None:
    lines = table.frame.index[table.frame[name].isna()]
    if len(lines):
        raise InputError(
            f"The {key} column '{name}' is empty in {counted(len(lines), 'row')} of "
            f"{table.source}, first on line {lines[0]}. Fill it in, or exclude those rows with an "
            f'[[eligibility]] entry that has column = "{name}".'
        )
