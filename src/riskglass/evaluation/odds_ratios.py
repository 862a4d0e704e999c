"""Adjusted odds ratios from plain, unpenalised logistic regression on all predictors."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from riskglass.core.cohort import Cohort, Dataset
from riskglass.core.observations import count_patients, patients_in
from riskglass.core.records import Estimate, Flags, Floats, Ints, Record
from riskglass.core.schema import SMALLEST_GROUP, Variable
from riskglass.core.summary import Count
from riskglass.core.wording import counted
from riskglass.evaluation.completed import (
    CompletedPredictors,
    completed_predictors,
    reference_level,
)
from riskglass.evaluation.small_cells import masked
from riskglass.outcomes.views import patients_of
from riskglass.spec.procedure import Imputation
from riskglass.stats.logistic import LogisticFit, fit_logistic
from riskglass.stats.proportions import UNDETERMINED
from riskglass.stats.rubin import pool
from riskglass.stats.summaries import mean_and_variance
from riskglass.stats.uncertainty import mapped

# Patients in the smallest class for each term: the least that is fitted, and the usual advice.
LEAST_PER_TERM, ADVISED_PER_TERM = 3, 10
MOST_TERMS = 100
# A standard error of a log odds ratio above this gives an interval that spans five powers of ten.
ABSURD_ERROR = 3.0
# A fit that runs off to infinity leaves the rows that drive it with a risk below this.
CERTAIN = 1e-9

_SPARSE = "Too few patients, or an outcome that never occurs at this level"
_ALIASED = "Constant, or determined by other predictors or by their being missing"
_IMPRECISE = "Cannot be told apart from the other predictors in these data"
_SET_ASIDE = (
    "A few rows were left out because a rare combination of values, or of missing values, "
    "settles their outcome: they say nothing about the odds ratios shown."
)
_SEPARATED = (
    "The predictors separate the outcomes completely, in all or some of the patients, so "
    "unpenalised odds ratios would be infinite."
)


class OddsRatio(Record):
    """One `contrast`, such as "per 10 cm" or "male vs female", for one level of the outcome.

    `reason` says why there is no estimate, if there is none. `variable_p` tests all of the
    variable's terms together.
    """

    name: str
    title: str
    contrast: str
    outcome_level: str
    odds_ratio: Estimate = UNDETERMINED
    p: float = math.nan
    variable_p: float = math.nan
    reason: str = ""


class OddsRatios(Record):
    """Odds of each outcome level against `reference`. With a `reason`, there are no `terms`."""

    reference: str
    rows: Count
    terms: tuple[OddsRatio, ...] = ()
    notes: tuple[str, ...] = ()
    reason: str = ""


@dataclass(frozen=True)
class _Term:
    """A column of each imputation's design; none for a level left out. No contrast, no line."""

    variable: Variable
    contrast: str
    column: Floats | None


def round_step(sd: float) -> float:
    """The largest of ... 0.5, 1, 5, 10, 50 ... that is within a standard deviation."""
    if not sd > 0:
        return 1.0
    power = 10.0 ** math.floor(math.log10(sd))
    return 5 * power if sd >= 5 * power else power


def _groups(variable: Variable, values: Floats) -> Ints:
    """0 for a missing value; else 1, plus the level's position."""
    known = values + 1 if variable.kind == "categorical" else 1
    return np.where(np.isnan(values), 0, known).astype(np.int64)


def _estimable(group: Ints, dataset: Dataset, used: Flags) -> Flags:
    """Rows whose group has five patients and every outcome."""
    groups, classes = int(group.max()) + 1, dataset.classes
    cells = np.bincount((group * classes + dataset.response)[used], minlength=groups * classes)
    patients = patients_in(group[used], dataset.patient[used], cells=groups)
    sound = cells.reshape(groups, classes).all(axis=1) & (patients >= SMALLEST_GROUP)
    return np.asarray(sound[group])


def _usable(
    variables: list[Variable], completed: CompletedPredictors, dataset: Dataset
) -> tuple[Flags, list[str]]:
    """The rows to fit, and what was done about the others."""
    groups = [
        _groups(variable, values)
        for table in completed.tables
        for variable, values in zip(variables, table.T, strict=True)
    ]
    used, notes = completed.used, list(completed.notes)
    before = used
    while used.any():
        sound = used & np.all([_estimable(group, dataset, used) for group in groups], axis=0)
        if sound.sum() == used.sum():
            break
        used = sound
    if used.sum() < before.sum():
        notes.append(
            "Rows were left out where their level of a predictor (or its being missing) has "
            "fewer than five patients or lacks an outcome: its odds ratio would be 0 or infinite."
        )
    return used, notes


def _terms(
    variable: Variable, observed: Floats, tables: Floats, used: Flags, counts: Floats
) -> Iterator[_Term]:
    """The reference level and the step come from what was observed, so imputations share them."""
    kept, seen = tables[:, used], used & ~np.isnan(observed)
    missing, known, weight = np.isnan(kept), observed[seen], counts[seen]
    if not len(known):
        yield _Term(variable, "any value", None)
    elif variable.kind == "categorical":
        sizes = np.bincount(known.astype(np.int64), weight, len(variable.levels))
        reference = reference_level(variable, sizes)
        others = [int(each) for each in np.unique(tables[tables >= 0]) if each != reference]
        for level in others:
            contrast = f"{variable.levels[level]} vs {variable.levels[reference]}"
            yield _Term(variable, contrast, (kept == level) * 1.0 if sizes[level] else None)
        if not others:
            yield _Term(variable, variable.levels[reference], np.zeros(kept.shape))
    else:
        mean, variance = mean_and_variance(known, weight=weight)
        step = round_step(math.sqrt(variance) if np.ptp(known) else 0.0)
        step = max(step, 1.0) if (known % 1 == 0).all() else step
        contrast = f"per {step:,.10g} {variable.unit or ('unit' if step == 1 else 'units')}"
        yield _Term(variable, contrast, np.where(missing, mean, kept) / step)
    if len(known) and missing.any():
        yield _Term(variable, "", missing * 1.0)


def _lines(
    terms: list[_Term], fits: list[LogisticFit], levels: tuple[str, ...], patients: int
) -> Iterator[OddsRatio]:
    places = np.cumsum([term.column is not None for term in terms]) - 1
    shown = [(term, int(place)) for term, place in zip(terms, places, strict=True) if term.contrast]
    aliased = np.any([fit.aliased for fit in fits], axis=0)
    flat = np.arange(fits[0].coefficients.size).reshape(fits[0].coefficients.shape)[1:]
    pooled = pool(
        [fit.coefficients.ravel() for fit in fits],
        [fit.covariance for fit in fits],
        complete_df=patients - fits[0].coefficients.size,
        design_df=fits[0].design_df,
    )
    estimated = [(t, at) for t, at in shown if t.column is not None and not aliased[at]]
    for odds, level in enumerate(levels[1:]):
        for term, place in shown:
            name, title = term.variable.name, term.variable.title
            line = OddsRatio(name=name, title=title, contrast=term.contrast, outcome_level=level)
            if term.column is None or aliased[place]:
                reason = _SPARSE if term.column is None else _ALIASED
                yield line.model_copy(update={"reason": reason})
            elif not 0 < pooled.variances[flat[place, odds]] < ABSURD_ERROR**2:
                yield line.model_copy(update={"reason": _IMPRECISE})
            else:
                own = [at for t, at in estimated if t.variable.name == name]
                found = {
                    "odds_ratio": mapped(pooled.interval(flat[place, odds]), math.exp),
                    "p": pooled.p([flat[place, odds]]),
                    "variable_p": pooled.p(flat[own].ravel().tolist()),
                }
                yield line.model_copy(update=found)


def _parameters(variables: list[Variable], table: Floats) -> int:
    return sum(
        max(len(np.unique(_groups(variable, values))) - (variable.kind == "categorical"), 0)
        for variable, values in zip(variables, table.T, strict=True)
    )


def _refusal(parameters: int, smallest: int) -> str:
    if not smallest:
        return "No patients are left once levels that are rare or lack an outcome are set aside."
    if parameters > MOST_TERMS:
        return f"The model would have {parameters:,} terms; the table is limited to {MOST_TERMS}."
    if smallest < LEAST_PER_TERM * parameters:
        return (
            f"{counted(parameters, 'term')} are too many for {counted(smallest, 'patient')} in the "
            "smallest outcome group: unpenalised odds ratios would be much exaggerated. Name "
            "fewer predictors to get them."
        )
    return ""


def _fitted(
    variables: list[Variable], completed: CompletedPredictors, dataset: Dataset, used: Flags
) -> tuple[list[_Term], list[LogisticFit], Flags]:
    """The terms, their fit to each imputation, and the rows of which no fit is certain."""
    columns = zip(variables, completed.observed.T, np.moveaxis(completed.tables, 2, 0), strict=True)
    terms = [term for column in columns for term in _terms(*column, used, dataset.counts)]
    # Terms for being missing go first: a predictor that they determine then gets a reason.
    terms.sort(key=lambda term: bool(term.contrast))
    fits, uncertain, patients = [], used.copy(), patients_of(dataset.take(used))
    for table in range(len(completed.tables)):
        design = np.array([term.column[table] for term in terms if term.column is not None])
        design = design.reshape(-1, used.sum()).T
        fits.append(fit_logistic(design, dataset.response[used], patients))
        risk = fits[-1].risk(design)
        uncertain[used] &= np.minimum(risk, 1 - risk).min(axis=1) > CERTAIN
    return terms, fits, uncertain


def _repeats(dataset: Dataset, used: Flags) -> bool:
    return bool(count_patients(dataset.patient[used]) < used.sum())


def _count(used: Flags) -> Count:
    split = np.array([used.sum(), (~used).sum()])
    return masked(split, split)[0]


def odds_ratios(
    cohort: Cohort, imputation: Imputation = "indicator", *, seed: int = 0
) -> OddsRatios:
    """Each predictor's odds ratio, adjusted for all the others, with a Wald interval."""
    if cohort.schema.outcome.follow_up:
        reason = "Odds ratios would count censored patients as free of the event."
        everyone = _count(np.ones(len(cohort.dataset), dtype=bool))
        return OddsRatios(reference=cohort.schema.outcome.levels[0], rows=everyone, reason=reason)
    dataset, levels = cohort.dataset, cohort.schema.outcome.levels
    variables = [variable for _, variable in cohort.schema.modelled]
    completed = completed_predictors(dataset, imputation, seed=seed)
    used, notes = _usable(variables, completed, dataset)
    sizes = patients_in(dataset.response[used], dataset.patient[used], cells=dataset.classes)
    smallest, parameters = int(sizes.min()), _parameters(variables, completed.tables[0, used])
    if reason := _refusal(parameters, smallest):
        return OddsRatios(reference=levels[0], rows=_count(used), reason=reason)
    terms, fits, uncertain = _fitted(variables, completed, dataset, used)
    if not all(fit.converged for fit in fits) and (used & ~uncertain).sum() < smallest / 10:
        used = uncertain
        terms, fits, _ = _fitted(variables, completed, dataset, used)
        notes.append(_SET_ASIDE)
    if not all(fit.converged for fit in fits):
        return OddsRatios(reference=levels[0], rows=_count(used), reason=_SEPARATED)
    if dataset.weight is not None:
        notes.append("The regression is weighted, and its intervals allow for the sampling design.")
    elif _repeats(dataset, used):
        notes.append("Intervals are cluster-robust, since some patients have several rows.")
    if smallest < ADVISED_PER_TERM * parameters:
        notes.append(
            f"There are fewer than {ADVISED_PER_TERM} patients per term in the smallest outcome "
            "group, so the odds ratios are likely to be somewhat too far from 1."
        )
    adjusted = "Each odds ratio is adjusted for the others. It shows association, not cause."
    return OddsRatios(
        reference=levels[0],
        rows=_count(used),
        terms=tuple(_lines(terms, fits, levels, count_patients(dataset.patient[used]))),
        notes=(adjusted, *notes),
    )
