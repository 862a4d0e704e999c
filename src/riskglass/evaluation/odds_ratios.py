"""Adjusted odds ratios from plain, unpenalised logistic regression on all predictors."""

import math
from collections.abc import Iterator

import numpy as np

from riskglass.core.cohort import Cohort, Dataset
from riskglass.core.observations import count_patients, patients_in
from riskglass.core.records import Estimate, Flags, Record
from riskglass.core.summary import Count
from riskglass.evaluation.completed import (
    CompletedPredictors,
    RegressionTerm,
    cautions,
    completed_predictors,
    count_terms,
    designs,
    ratios,
    rows_among,
    terms_of,
    too_many,
    usable_rows,
)
from riskglass.outcomes.views import patients_of
from riskglass.spec.procedure import Imputation
from riskglass.stats.logistic import LogisticFit, fit_logistic
from riskglass.stats.proportions import UNDETERMINED
from riskglass.stats.rubin import pool

# A fit that runs off to infinity leaves the rows that drive it with a risk below this.
CERTAIN = 1e-9

_SMALLEST = "in the smallest outcome group"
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


def _lines(
    terms: list[RegressionTerm], fits: list[LogisticFit], levels: tuple[str, ...], patients: int
) -> Iterator[OddsRatio]:
    aliased = np.any([fit.aliased for fit in fits], axis=0)
    flat = np.arange(fits[0].coefficients.size).reshape(fits[0].coefficients.shape)[1:]
    pooled = pool(
        [fit.coefficients.ravel() for fit in fits],
        [fit.covariance for fit in fits],
        complete_df=patients - fits[0].coefficients.size,
        design_df=fits[0].design_df,
    )
    for odds, level in enumerate(levels[1:]):
        for ratio, rest in ratios(terms, pooled, aliased, flat, odds):
            yield OddsRatio(outcome_level=level, odds_ratio=ratio, **rest)


def _fitted(
    completed: CompletedPredictors, dataset: Dataset, used: Flags
) -> tuple[list[RegressionTerm], list[LogisticFit], Flags]:
    """The terms, their fit to each imputation, and the rows of which no fit is certain."""
    terms = terms_of(completed, dataset, used)
    fits, uncertain, patients = [], used.copy(), patients_of(dataset.take(used))
    for design in designs(terms, completed, used):
        fits.append(fit_logistic(design, dataset.response[used], patients))
        risk = fits[-1].class_risks(design)
        uncertain[used] &= np.minimum(risk, 1 - risk).min(axis=1) > CERTAIN
    return terms, fits, uncertain


def odds_ratios(
    cohort: Cohort, imputation: Imputation = "indicator", *, seed: int = 0
) -> OddsRatios:
    """Each predictor's odds ratio, adjusted for all the others, with a Wald interval."""
    if cohort.schema.outcome.follow_up:
        reason = "Odds ratios would count censored patients as free of the event."
        everyone = rows_among(np.ones(len(cohort.dataset), dtype=bool))
        return OddsRatios(reference=cohort.schema.outcome.levels[0], rows=everyone, reason=reason)
    dataset, levels = cohort.dataset, cohort.schema.outcome.levels
    completed = completed_predictors(dataset, imputation, seed=seed)
    used, notes = usable_rows(completed, dataset, ratio="odds ratio")
    sizes = patients_in(dataset.response[used], dataset.patient[used], cells=dataset.classes)
    smallest, parameters = int(sizes.min()), count_terms(completed, dataset, used)
    if reason := too_many(parameters, smallest, _SMALLEST, ratio="odds ratio"):
        return OddsRatios(reference=levels[0], rows=rows_among(used), reason=reason)
    terms, fits, uncertain = _fitted(completed, dataset, used)
    if not all(fit.converged for fit in fits) and (used & ~uncertain).sum() < smallest / 10:
        used = uncertain
        terms, fits, _ = _fitted(completed, dataset, used)
        notes.append(_SET_ASIDE)
    if not all(fit.converged for fit in fits):
        return OddsRatios(reference=levels[0], rows=rows_among(used), reason=_SEPARATED)
    notes += cautions(dataset.take(used), parameters, smallest, _SMALLEST, ratio="odds ratio")
    adjusted = "Each odds ratio is adjusted for the others. It shows association, not cause."
    return OddsRatios(
        reference=levels[0],
        rows=rows_among(used),
        terms=tuple(_lines(terms, fits, levels, count_patients(dataset.patient[used]))),
        notes=(adjusted, *notes),
    )
