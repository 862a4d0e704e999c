"""Who was studied: Table 1, a stored summary, and two cohorts compared."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from riskglass.core.cohort import Cohort, Dataset
from riskglass.core.observations import patients_in
from riskglass.core.records import Flags, Floats, Ints
from riskglass.core.schema import SMALLEST_GROUP, Outcome, Schema, Variable
from riskglass.core.summary import CohortSummary, Count, VariableSummary
from riskglass.core.transforms import compute_columns
from riskglass.evaluation.characteristics import (
    Characteristic,
    Characteristics,
    shareable_numbers,
    summaries,
)
from riskglass.evaluation.flow import outcome_counts
from riskglass.evaluation.small_cells import RARE_LEVELS, masked
from riskglass.outcomes.kinds import kind_of
from riskglass.outcomes.views import patients_of
from riskglass.stats import differences
from riskglass.stats.differences import Difference
from riskglass.stats.summaries import mean_and_sd

SMALL_CELL = "Withheld: small cell"
NOT_TESTABLE = "None: too few values"
REPEATS = "Withheld: patients repeat"
WEIGHTED = "Withheld: weighted rows"

_DENOMINATORS = "Percentages are of the rows with a known value; those for Missing are of all rows."
_WEIGHTS = (
    "Counts are of rows. Percentages, means, medians and differences are weighted, and the tests "
    "allow for the weights."
)
_EXACT = "The exact table is private/table1_exact.csv, which is not for sharing."
_ALL_STATUSES = (
    "The tests compare all the groups, so a small P value need not mean that a predictor is "
    "associated with the event."
)
_RANGES = (
    "Cells of fewer than five patients are not shown. A count that would reveal them is given as "
    "a range, whose middle is used in the comparison, or is left out where there are two levels."
)


def _row(
    variable: Variable,
    columns: Sequence[VariableSummary],
    test: Difference | str | None,
    difference: float = math.nan,
    *,
    skewed: bool = False,
) -> Characteristic:
    return Characteristic(
        name=variable.name,
        title=variable.title_with_unit,
        columns=tuple(columns),
        skewed=skewed,
        standardised_difference=round(difference, 3),
        test=test.name if isinstance(test, Difference) else test or NOT_TESTABLE,
        p=float(f"{test.p:.3g}") if isinstance(test, Difference) else math.nan,
    )


def _hides_a_level(columns: Sequence[VariableSummary]) -> bool:
    """If so, a reader could work the cell out from a p-value, by trying its four values."""
    counts = (count for each in columns for count in (each.levels or {}).values())
    return any(count.low <= 1 and not count.exact for count in counts)


def _share_difference(table: Floats | Ints) -> float:
    shares = [row / row.sum() for row in table[:, table.any(axis=0)] if row.any()]
    pairs = differences.pairs(len(shares))
    return differences.largest(
        [differences.share_difference(shares[a], shares[b]) for a, b in pairs]
    )


def _categorical(
    variable: Variable, values: Floats, dataset: Dataset, tested: Flags, smallest: int
) -> Characteristic:
    columns = summaries(variable, values, dataset, smallest=smallest)
    if _hides_a_level(columns[1:]):
        return _row(variable, columns, SMALL_CELL)

    def table(rows: Flags) -> Floats | Ints:
        levels = len(variable.levels)
        cell = dataset.response[rows] * levels + values[rows].astype(np.int64)
        totals = np.bincount(cell, dataset.weight_of(rows), dataset.classes * levels)
        return totals.reshape(dataset.classes, levels)

    known = ~np.isnan(values)
    totals, counts = table(known), table(known & tested)
    if not all(each.missing.exact for each in columns):
        # The true counts would give away how many are missing, so those shown stand in.
        totals = np.array([[*each.level_shares.values()] for each in columns[1:]])
        if tested.all():
            shown = ((each.levels or {}).values() for each in columns[1:])
            counts = np.array([[round(count.middle) for count in each] for each in shown])
    if dataset.weight is None:
        test = differences.count_test(counts.astype(np.int64))
    else:
        level, patients = values[known].astype(np.int64), patients_of(dataset).take(known)
        test = differences.design_count_test(level, dataset.response[known], patients)
    return _row(variable, columns, test, _share_difference(totals))


def _numeric(
    variable: Variable, values: Floats, dataset: Dataset, tested: Flags, smallest: int
) -> Characteristic:
    columns = summaries(variable, values, dataset, smallest=smallest)
    shown = [level for level, each in enumerate(columns[1:]) if each.mean is not None]
    members = [~np.isnan(values) & (dataset.response == level) for level in shown]
    shared = shareable_numbers(values, dataset, smallest=smallest)
    # The median of winsorised values is the true one, and their mean is not.
    pulled_in = not np.array_equal(shared, values, equal_nan=True)
    skewed = pulled_in or any(differences.is_skewed(values[rows]) for rows in members)
    moments = [
        (*mean_and_sd(shared[rows], weight=dataset.weight_of(rows)), rows.sum()) for rows in members
    ]
    if any(np.ptp(values[rows]) and not np.ptp(shared[rows]) for rows in members):
        # Under five patients differ from the rest, and a test would tell their outcome.
        return _row(variable, columns, SMALL_CELL, skewed=True)
    pairs = differences.pairs(len(moments))
    size = differences.largest(
        [differences.mean_difference(moments[a], moments[b]) for a, b in pairs]
    )
    groups = [values[rows & tested] for rows in members]
    test = None
    whole = len(shown) == sum(each.known.high > 0 for each in columns[1:])
    if whole and len(groups) > 1 and min(map(len, groups)) > 1 and np.ptp(np.concatenate(groups)):
        by_rank = skewed or not all(np.ptp(group) for group in groups)
        if dataset.weight is None:
            test = (differences.rank_test if by_rank else differences.mean_test)(groups)
        else:
            rows = ~np.isnan(values)
            by_design = differences.design_rank_test if by_rank else differences.design_mean_test
            test = by_design(values[rows], dataset.response[rows], patients_of(dataset).take(rows))
    return _row(variable, columns, test, size, skewed=skewed)


def _first_rows(dataset: Dataset) -> Flags:
    order = (
        np.arange(len(dataset)) if dataset.time is None else np.argsort(dataset.time, kind="stable")
    )
    first = np.zeros(len(dataset), dtype=bool)
    first[order[np.unique(dataset.patient[order], return_index=True)[1]]] = True
    return first


def _range_note(variables: Sequence[Characteristic]) -> list[str]:
    columns = [each for variable in variables for each in variable.columns]
    counts = [count for each in columns for count in (each.missing, *(each.levels or {}).values())]
    return [] if all(count.exact for count in counts) else [_RANGES]


def table_one(cohort: Cohort, *, smallest: int = SMALLEST_GROUP) -> Characteristics:
    """Every raw and derived predictor, overall and by outcome.

    `smallest=1` suppresses nothing, for a copy that stays private.
    """
    dataset = kind_of(cohort.schema.outcome).by_status(cohort.dataset)
    schema = dataset.schema
    values = compute_columns(cohort.dataset.recorded, schema.steps)
    tested = _first_rows(dataset)
    described = [*enumerate(schema.predictors), *((d.column, d.variable) for d in schema.derived)]
    variables = [
        (_categorical if variable.kind == "categorical" else _numeric)(
            variable, values[:, column], dataset, tested, smallest
        )
        for column, variable in described
    ]
    levels = schema.outcome.levels
    between = "the largest between any two groups"
    if kind_of(schema.outcome).has_event:
        between = f"'{levels[1]}' minus '{levels[0]}'"
    notes = [_DENOMINATORS, f"The standardised difference is {between}.", *_range_note(variables)]
    if _RANGES in notes:
        notes.append(_EXACT)
    if cohort.schema.outcome.follow_up and not kind_of(schema.outcome).has_event:
        notes.append(_ALL_STATUSES)
    if dataset.weight is not None:
        notes.append(_WEIGHTS)
    elif not tested.all():
        notes.append(
            f"The {len(dataset):,} rows come from {tested.sum():,} patients. Counts and summaries "
            "are of rows; tests use each patient's first row."
        )
    return Characteristics(
        columns=("All", *(f"{schema.outcome.title}: {level}" for level in levels)),
        sizes=(len(dataset), *np.bincount(dataset.response, minlength=len(levels)).tolist()),
        variables=tuple(variables),
        notes=tuple(notes),
    )


def summarise(cohort: Cohort) -> CohortSummary:
    """What the model file keeps of its cohort: Table 1's first column."""
    dataset, levels, weighted = cohort.dataset, cohort.schema.outcome.levels, None
    if dataset.weight is not None:
        shares = np.bincount(dataset.response, dataset.weight, len(levels)) / dataset.total_weight
        weighted = dict(zip(levels, shares.round(6).tolist(), strict=True))
    # The same cells are hidden as in Table 1.
    grouped = kind_of(cohort.schema.outcome).by_status(dataset)
    return CohortSummary(
        rows=len(dataset),
        patients=cohort.table.count_patients(dataset.patient),
        outcome=outcome_counts(dataset),
        weighted_outcome=weighted,
        predictors=tuple(
            summaries(variable, values, grouped, smallest=SMALLEST_GROUP)[0]
            for variable, values in zip(cohort.schema.predictors, dataset.values.T, strict=True)
        ),
    )


def _level_table(old: VariableSummary, new: VariableSummary) -> Floats:
    """Counts, or weighted shares, by cohort and level. A level that only one names is rare."""
    first, second = (
        each.weighted_levels or {level: n.middle for level, n in (each.levels or {}).items()}
        for each in (old, new)
    )
    common = [level for level in first if level in second and level != RARE_LEVELS]
    named = np.array([[each[level] for level in common] for each in (first, second)])
    rest = [sum(each[level] for level in each if level not in common) for each in (first, second)]
    return np.column_stack([named, rest])


def _compared(
    variable: Variable, old: VariableSummary, new: VariableSummary, *, withheld: str
) -> Characteristic:
    """Only what is shown is used, so neither test nor difference can reveal more."""
    test: Difference | None = None
    size = math.nan
    if old.levels is not None and new.levels is not None:
        table = _level_table(old, new)
        size = _share_difference(table)
        if _hides_a_level([old, new]):
            return _row(variable, [old, new], SMALL_CELL, size)
        test = differences.count_test(table.round().astype(np.int64))
    elif old.mean is not None and new.mean is not None and (old.sd or new.sd):
        before = (old.mean, old.sd or 0.0, old.known.middle)
        after = (new.mean, new.sd or 0.0, new.known.middle)
        size, test = differences.mean_difference(after, before), differences.t_test(after, before)
    return _row(variable, [old, new], withheld or test, size)


def _outcome_summary(name: str, cohort: CohortSummary, patients: Ints) -> VariableSummary:
    rows = np.array(list(cohort.outcome.values()))
    return VariableSummary(
        name=name,
        known=Count(low=rows.sum(), high=rows.sum()),
        missing=Count(low=0, high=0),
        levels=dict(zip(cohort.outcome, masked(rows, patients), strict=True)),
        weighted_levels=cohort.weighted_outcome,
    )


def compare_cohorts(development: CohortSummary, cohort: Cohort) -> Characteristics:
    """A new cohort beside the one that the model was made on: the outcome, then each predictor."""
    validation, dataset, outcome = summarise(cohort), cohort.dataset, cohort.schema.outcome
    withheld = (
        REPEATS if any(each.rows != each.patients for each in (development, validation)) else ""
    )
    if development.weighted_outcome or validation.weighted_outcome:
        withheld = WEIGHTED
    sizes = np.array(list(development.outcome.values()))
    patients = patients_in(dataset.response, dataset.patient, cells=dataset.classes)
    variables = [
        _compared(
            Variable(name=outcome.name, label=outcome.label, kind="categorical"),
            _outcome_summary(outcome.name, development, sizes),
            _outcome_summary(outcome.name, validation, patients),
            withheld=withheld,
        )
    ]
    if outcome.follow_up:
        # The share with an event depends on how long each cohort was followed.
        variables = []
    stored = {summary.name: summary for summary in development.predictors}
    variables += [
        _compared(variable, stored[variable.name], new, withheld=withheld)
        for variable, new in zip(cohort.schema.predictors, validation.predictors, strict=True)
    ]
    method = (
        "The standardised difference is validation minus development. Differences and tests use "
        "the rounded summaries, since the model file holds no patient's values."
    )
    return Characteristics(
        columns=("Development", "Validation"),
        sizes=(development.rows, validation.rows),
        variables=tuple(variables),
        notes=(_DENOMINATORS, method, *_range_note(variables)),
    )


def with_columns(cohort: Cohort, names: Sequence[str]) -> Cohort:
    """The cohort as if these columns of its table were the predictors."""
    variables = tuple(map(cohort.table.variable, names))
    schema = Schema(predictors=variables, outcome=cohort.schema.outcome)
    values = np.column_stack([cohort.table.coded(name) for name in names])
    return replace(cohort, dataset=replace(cohort.dataset, schema=schema, values=values))


def with_outcome(cohort: Cohort, outcome: Outcome, classes: Ints) -> Cohort:
    schema = cohort.schema.model_copy(update={"outcome": outcome})
    return replace(cohort, dataset=replace(cohort.dataset, schema=schema, response=classes))


def compared(cohort: Cohort, rows: Ints) -> Characteristics | None:
    """Table 1 of these rows, or None if one of its groups would be too small to show."""
    dataset = cohort.dataset.take(rows)
    if patients_in(dataset.response, dataset.patient, cells=dataset.classes).min() < SMALLEST_GROUP:
        return None
    return table_one(replace(cohort, dataset=dataset))
