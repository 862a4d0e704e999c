"""Adjusted hazard ratios from plain, unpenalised regression on all predictors and all follow-up."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.observations import count_patients
from riskglass.core.records import Estimate, Flags, Floats, Ints, Record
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
from riskglass.outcomes.time_to_event import ends
from riskglass.outcomes.views import patients_of
from riskglass.spec.procedure import Imputation
from riskglass.stats.cox import fit_cox, proportional_hazards
from riskglass.stats.rubin import pool
from riskglass.stats.survival import CENSORED, COMPETING, EVENT
from riskglass.stats.uncertainty import holm

Hazard = Literal["ordinary", "cause-specific", "subdistribution"]

_RATIO, _WHO = "hazard ratio", "with the event"
# A log hazard this far from the usual one is on its way to infinity.
_RUNAWAY = 15.0
_SET_ASIDE = (
    "A few rows were left out because a rare combination of values, or of missing values, "
    "settles their outcome: they say nothing about the hazard ratios shown."
)
_SEPARATED = (
    "The predictors put the events in order completely, in all or some of the patients, so "
    "unpenalised hazard ratios would be infinite."
)


class HazardRatio(Record):
    """One `contrast`, as for an odds ratio.

    `proportional_p` tests that the hazard ratios of the whole variable stay the same over time.
    """

    name: str
    title: str
    contrast: str
    hazard_ratio: Estimate
    p: float = math.nan
    variable_p: float = math.nan
    proportional_p: float = math.nan
    reason: str = ""


class HazardRatios(Record):
    """One regression. With a `reason`, there are no `terms`.

    The `hazard` is "ordinary" where there are no competing events. `proportional_p` tests
    all the predictors together.
    """

    hazard: Hazard
    rows: Count
    terms: tuple[HazardRatio, ...] = ()
    proportional_p: float = math.nan
    notes: tuple[str, ...] = ()
    reason: str = ""

    @property
    def not_proportional(self) -> list[str]:
        """The titles of the predictors that fail the test, allowing for their number (Holm)."""
        tested = {t.title: t.proportional_p for t in self.terms if not math.isnan(t.proportional_p)}
        return [
            title for title, p in zip(tested, holm([*tested.values()]), strict=True) if p < 0.05
        ]


def _columns_of(terms: list[RegressionTerm]) -> dict[str, list[int]]:
    """Each predictor's columns in the design, without the one for being missing."""
    columns: dict[str, list[int]] = {}
    for place, term in enumerate(term for term in terms if term.column is not None):
        if term.contrast:
            columns.setdefault(term.variable.name, []).append(place)
    return columns


def _fitted(
    blank: HazardRatios, completed: CompletedPredictors, dataset: Dataset, used: Flags
) -> HazardRatios:
    terms, rows = terms_of(completed, dataset, used), dataset.take(used)
    (time, status), patients, columns = ends(rows), patients_of(rows), _columns_of(terms)
    if blank.hazard == "cause-specific":
        status = np.where(status == COMPETING, CENSORED, status)
    fits, tests, groups = [], [], [*columns.values()]
    for design in designs(terms, completed, used):
        fits.append(fit_cox(design, time, status, patients))
        if not fits[-1].converged:
            return _without_outliers(
                blank, completed, dataset, used, design @ fits[-1].coefficients
            )
        each = proportional_hazards(design, time, status, groups, patients=patients)
        tests.append([test.p for test in each])
    width = len(fits[0].coefficients)
    pooled = pool(
        [fit.coefficients for fit in fits],
        [fit.covariance for fit in fits],
        complete_df=max(_with_the_event(rows) - width, 1),
        design_df=patients.design_df,
    )
    *own, overall = np.median(tests, axis=0).tolist()
    steady, aliased = dict(zip(columns, own, strict=True)), np.any([f.aliased for f in fits], 0)
    lines = [
        HazardRatio(hazard_ratio=ratio, proportional_p=steady.get(rest["name"], math.nan), **rest)
        for ratio, rest in ratios(terms, pooled, aliased, np.arange(width)[:, None])
    ]
    return blank.model_copy(update={"terms": tuple(lines), "proportional_p": overall})


def _without_outliers(
    blank: HazardRatios,
    completed: CompletedPredictors,
    dataset: Dataset,
    used: Flags,
    score: Floats,
) -> HazardRatios:
    """Fit again without the few rows whose `score` ran off to infinity, or else say why not."""
    kept = used.copy()
    kept[used] = np.abs(score - np.median(score)) < _RUNAWAY
    if _SET_ASIDE in blank.notes or not 0 < (used & ~kept).sum() < _with_the_event(dataset) / 10:
        return blank.model_copy(update={"reason": _SEPARATED, "notes": ()})
    fewer = blank.model_copy(update={"rows": rows_among(kept), "notes": (*blank.notes, _SET_ASIDE)})
    return _fitted(fewer, completed, dataset, kept)


def _with_the_event(rows: Dataset) -> int:
    return count_patients(rows.patient[ends(rows)[1] == EVENT])


def hazard_ratios(
    dataset: Dataset, imputation: Imputation = "indicator", *, seed: int = 0
) -> tuple[HazardRatios, ...]:
    """Cox's regression and, with competing events, Fine and Gray's. Empty with no follow-up."""
    if dataset.status is None:
        return ()
    hazards: tuple[Hazard, ...] = ("ordinary",)
    if (dataset.status == COMPETING).any():
        hazards = ("cause-specific", "subdistribution")
    completed = completed_predictors(dataset, imputation, seed=seed)
    ever: Ints = (dataset.status == EVENT).astype(np.int64)
    used, notes = usable_rows(completed, replace(dataset, response=ever), ratio=_RATIO)
    rows, count = dataset.take(used), rows_among(used)
    size = count_terms(completed, dataset, used), _with_the_event(rows)
    if reason := too_many(*size, _WHO, ratio=_RATIO):
        return (HazardRatios(hazard=hazards[0], rows=count, reason=reason),)
    notes += cautions(rows, *size, _WHO, ratio=_RATIO)
    if len(completed.tables) > 1:
        notes.append("Each P value for proportional hazards is the median over the imputations.")
    notes.insert(
        0, "Each hazard ratio is adjusted for the others. It shows association, not cause."
    )
    blanks = (HazardRatios(hazard=hazard, rows=count, notes=tuple(notes)) for hazard in hazards)
    return tuple(_fitted(blank, completed, dataset, used) for blank in blanks)
