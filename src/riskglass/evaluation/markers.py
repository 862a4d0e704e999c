"""Whether markers are associated with the outcome beyond the other predictors, by regression.

A marker can stand in for a bend in another predictor, and so seem to add to it. The other
predictors are therefore given splines, with as many knots as the events allow.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.observations import patients_in
from riskglass.core.records import Estimate, Flags, Floats, Ints, Number, Record
from riskglass.core.summary import Count
from riskglass.evaluation.completed import (
    MOST_TERMS,
    CompletedPredictors,
    RegressionTerm,
    cautions,
    completed_predictors,
    count_terms,
    ratios,
    rows_among,
    terms_of,
    too_many,
    usable_rows,
)
from riskglass.outcomes.time_to_event import ends
from riskglass.outcomes.views import patients_of
from riskglass.stats.cox import fit_cox
from riskglass.stats.likelihood_ratio import LikelihoodRatio, likelihood_ratio
from riskglass.stats.logistic import fit_logistic
from riskglass.stats.rubin import pool
from riskglass.stats.splines import restricted_cubic
from riskglass.stats.survival import COMPETING, EVENT

RatioName = Literal["odds ratio", "hazard ratio", "subdistribution hazard ratio"]

MARKER_KNOTS = 3
# Knots, and the patients with the rarer outcome that each term must then have. With fewer, the
# test's P values run too small.
_KNOTS = ((5, 15), (4, 10), (3, 5))
_SEPARATED = "The predictors separate the outcomes completely, in all or some of the patients."
_DETERMINED = "Among these patients, the other predictors determine the markers."


class MarkerRatio(Record):
    """One `contrast`, with a Wald interval and P. `reason` says why there is none."""

    name: str
    title: str
    contrast: str
    ratio: Estimate
    p: Number = math.nan
    reason: str = ""


class MarkerTest(Record):
    """Regressions on the `rows` that have every marker. With a `reason`, nothing was tested.

    `likelihood_ratio` is the answer: it gives each numeric marker a spline. `straight` tests
    them as straight lines, as the `ratios` take them, and `bend` what the splines add to that.
    The other numeric predictors have so many `knots`, or are straight lines if that is 0.
    `corrected` says whether Rao and Scott's correction was made.
    """

    ratio_name: RatioName
    rows: Count
    knots: int = 0
    corrected: bool = False
    likelihood_ratio: LikelihoodRatio | None = None
    straight: LikelihoodRatio | None = None
    bend: LikelihoodRatio | None = None
    ratios: tuple[MarkerRatio, ...] = ()
    notes: tuple[str, ...] = ()
    reason: str = ""

    @property
    def p(self) -> float:
        return self.likelihood_ratio.p if self.likelihood_ratio else math.nan


@dataclass(frozen=True)
class _Fit:
    """`places` is (columns, outputs): where each coefficient is, among all of them."""

    deviance: float
    coefficients: Floats
    covariance: Floats
    inverse_information: Floats
    places: Ints
    aliased: Flags
    converged: bool
    design_df: float

    @classmethod
    def of(cls, columns: Floats, rows: Dataset) -> "_Fit":
        patients = patients_of(rows)
        if rows.status is not None:
            cox = fit_cox(columns, *ends(rows), patients)
            places = np.arange(columns.shape[1])[:, None]
            return cls(
                -cox.chi_squared, cox.coefficients, cox.covariance, cox.inverse_information,
                places, cox.aliased, cox.converged, patients.design_df,
            )  # fmt: skip
        fit = fit_logistic(columns, rows.response, patients)
        places = np.arange(fit.coefficients.size).reshape(fit.coefficients.shape)[1:]
        return cls(
            -2 * fit.log_likelihood, fit.coefficients.ravel(), fit.covariance,
            fit.inverse_information, places, fit.aliased, fit.converged, patients.design_df,
        )  # fmt: skip

    def against(self, smaller: "_Fit") -> LikelihoodRatio | None:
        """The smaller fit's columns are the first of this one's. None if no other adds anything."""
        shared = len(smaller.places)
        added = self.places[shared:][~self.aliased[shared:]].ravel()
        if not len(added):
            return None
        own = np.ix_(added, added)
        return likelihood_ratio(
            smaller.deviance - self.deviance,
            self.inverse_information[own],
            self.covariance[own],
            design_df=self.design_df,
        )


def _columns(terms: Sequence[RegressionTerm], rows: int) -> Floats:
    known = [term.column[0] for term in terms if term.column is not None]
    return np.array(known).reshape(-1, rows).T


def _bends(terms: Sequence[RegressionTerm], knots: int, rows: Dataset) -> Floats:
    """What splines add to the straight lines of the numeric terms."""
    bends = [
        restricted_cubic(term.column[0], knots, weight=rows.weight)
        for term in terms
        if knots and term.column is not None and term.contrast and term.variable.kind == "numeric"
    ]
    return np.hstack([np.empty((len(rows), 0)), *bends])


def _fits(
    others: Sequence[RegressionTerm], own: Sequence[RegressionTerm], rows: Dataset, rarer: int
) -> tuple[int, list[_Fit]] | None:
    """The knots, and the fits without the markers, with their lines, and with their splines."""
    lines, bends = _columns(own, len(rows)), _bends(own, MARKER_KNOTS, rows)
    for knots, per_term in (*_KNOTS, (0, 0)):
        base = np.hstack([_columns(others, len(rows)), _bends(others, knots, rows)])
        designs = base, np.hstack([base, lines]), np.hstack([base, lines, bends])
        if knots and designs[-1].shape[1] > min(rarer / per_term, 2 * MOST_TERMS):
            continue
        fits = [_Fit.of(design, rows) for design in designs]
        if all(fit.converged for fit in fits):
            return knots, fits
    return None


def _ratios(own: list[RegressionTerm], without: _Fit, fit: _Fit) -> tuple[MarkerRatio, ...]:
    if fit.places.shape[1] > 1:
        return ()
    first = len(without.places)
    pooled = pool([fit.coefficients], [fit.covariance], design_df=fit.design_df)
    return tuple(
        MarkerRatio(ratio=ratio, **{key: line[key] for key in line.keys() - {"variable_p"}})
        for ratio, line in ratios(own, pooled, fit.aliased[first:], fit.places[first:])
    )


def _with_markers(dataset: Dataset, markers: Collection[str]) -> CompletedPredictors:
    completed = completed_predictors(dataset, "indicator", seed=0)
    own = [variable.name in markers for _, variable in dataset.schema.modelled]
    measured = np.asarray(~np.isnan(completed.observed[:, own]).any(axis=1))
    notes = []
    if not measured.all():
        notes.append(
            "Rows that lack a marker were left out of the regressions, so these test its values "
            "and not whether it was measured."
        )
    if np.isnan(completed.observed[measured]).any():
        notes.append(
            "Where another predictor is missing, it has a term for that (or, if rarely, its usual "
            "value). A marker may then add by standing in for it."
        )
    return replace(completed, used=measured, notes=tuple(notes))


def marker_test(dataset: Dataset, markers: Collection[str]) -> MarkerTest:
    """By logistic regression, or by Cox's over all follow-up (Fine and Gray's, if events compete).

    `markers` name modelled predictors.
    """
    name: RatioName = "odds ratio"
    counted, who = dataset, "in the smallest outcome group"
    if dataset.status is not None:
        competing = (dataset.status == COMPETING).any()
        name = "subdistribution hazard ratio" if competing else "hazard ratio"
        counted = replace(dataset, response=(dataset.status == EVENT).astype(np.int64))
        who = "with the event"
    completed = _with_markers(dataset, markers)
    used, notes = usable_rows(completed, counted, ratio=name)
    # Table 1 counts the rows with a marker, so an exact count would give away any few set aside.
    count = rows_among(used if used[completed.used].all() else used[completed.used])
    rows, blank = counted.take(used), MarkerTest(ratio_name=name, rows=count)
    sizes = patients_in(rows.response, rows.patient, cells=rows.classes)
    rarer = int(sizes.min() if rows.status is None else sizes[1])
    if reason := too_many(count_terms(completed, dataset, used), rarer, who, ratio=name):
        return blank.model_copy(update={"reason": reason})
    terms = terms_of(completed, dataset, used)
    own = [term for term in terms if term.variable.name in markers]
    others = [term for term in terms if term.variable.name not in markers]
    if not (found := _fits(others, own, rows, rarer)):
        return blank.model_copy(update={"reason": _SEPARATED})
    knots, (without, straight, curved) = found
    if not (test := curved.against(without)):
        return blank.model_copy(update={"reason": _DETERMINED})
    notes += cautions(rows, len(curved.places), rarer, who, ratio=name)
    return MarkerTest(
        ratio_name=name,
        rows=blank.rows,
        knots=knots,
        corrected=patients_of(rows).clustered or name.startswith("sub"),
        likelihood_ratio=test,
        straight=straight.against(without),
        bend=curved.against(straight),
        ratios=_ratios(own, without, straight),
        notes=tuple(notes),
    )
