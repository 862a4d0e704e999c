"""Recalibrating a model for a new cohort, and cross-validating that step."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
from pydantic import Field
from scipy.optimize import minimize

from riskglass.core.cohort import Dataset
from riskglass.core.errors import InputError
from riskglass.core.messages import setting
from riskglass.core.observations import HeldOut
from riskglass.core.records import Flags, FloatArray, Floats, Ints, Record
from riskglass.core.seeds import seed_for
from riskglass.evaluation.curves import Curves, curves
from riskglass.evaluation.external import at_each_horizon, scored
from riskglass.evaluation.follow_up import FollowUpResults
from riskglass.evaluation.performance import Comparison, Performance, compare, measure
from riskglass.model.marginal import completions
from riskglass.model.riskmodel import Calibrator, RiskModel, Threshold
from riskglass.outcomes.links import Link
from riskglass.outcomes.time_to_event import TimeToEvent
from riskglass.spec.procedure import ThresholdRule
from riskglass.stats.calibration import EDGE
from riskglass.training.calibration import (
    LEAST_SLOPE,
    choose_threshold,
    logistic_map,
    recalibrate_incidence,
)
from riskglass.training.scorer import Scorer
from riskglass.training.splits import assign_folds

Method = Literal["intercept", "slope"]

FOLDS = 10
# The map must rise, and must stay finite where the risks separate the classes.
_SLOPES = (LEAST_SLOPE, 20.0)
_OF_RANKS = ("auroc", "c_index", "uno_c")


class Recalibration(Record):
    """New log-odds = `intercept` + `slope` * old, with an intercept for each column of risks.

    For a published Cox model, the `link` puts the log cumulative hazard in place of log-odds.
    `performance`, `curves` and `follow_up` are cross-validated. `against_original` is updated
    minus original.
    """

    method: Method
    intercept: FloatArray
    slope: float
    folds: int
    threshold: Threshold | None
    performance: Performance
    curves: Curves
    against_original: Comparison
    link: Link = Field(default=Link.LOGIT, exclude_if=lambda link: link is not Link.CLOGLOG)
    follow_up: FollowUpResults | None = Field(default=None, exclude_if=lambda found: found is None)

    @property
    def refitted(self) -> str:
        return "intercept" if self.method == "intercept" else "intercept and slope"


@dataclass(frozen=True)
class Recalibrated:
    """`model` is fitted to every row, and has no background yet."""

    model: RiskModel
    held_out: HeldOut
    update: Recalibration


def correction(risk: Floats, scorer: Scorer, method: Method, link: Link) -> Calibrator:
    """The maximum-likelihood map from `risk`, on the scale of the `link`, to the outcomes."""
    slopes = _SLOPES if method == "slope" else (1.0, 1.0)
    fit = _cloglog_map if link is Link.CLOGLOG else logistic_map
    found = fit(link.score(risk, floor=EDGE), scorer, slopes=slopes)
    return Calibrator(link=link, intercept=link.from_first(found.intercept), slope=found.slope)


def _cloglog_map(scores: Floats, scorer: Scorer, *, slopes: tuple[float, float]) -> Calibrator:
    """A new baseline survival and slope, so that a Cox model stays one."""

    def loss(line: Floats) -> float:
        hazard = np.exp(np.clip(line[0] + line[1] * scores, -30, 30))
        losses = np.where(scorer.events == 1, -np.log(-np.expm1(-hazard)), hazard)
        return float(scorer.mean(losses[:, 0]))

    bounds = [(None, None), slopes]
    line = minimize(loss, np.array([0.0, 1.0]), jac="3-point", bounds=bounds, tol=1e-12).x
    return Calibrator(link=Link.CLOGLOG, intercept=line[:1], slope=line[1])


def followed_by(first: Calibrator, second: Calibrator) -> Calibrator:
    """One calibrator that does the work of both."""
    if first.isotonic is None:
        intercept = second.intercept + second.slope * first.intercept
        return Calibrator(link=first.link, intercept=intercept, slope=second.slope * first.slope)
    before, after = first.isotonic
    after = second.risk(second.link.score(after[:, None], floor=EDGE))[:, 0]
    return first.model_copy(update={"isotonic": np.array([before, after])})


def _fitted(
    model: RiskModel,
    risks: Callable[[Calibrator], Floats],
    rows: Dataset,
    method: Method,
    rule: ThresholdRule,
) -> tuple[RiskModel, Calibrator]:
    kind, fold = model.kind, np.zeros(len(rows), dtype=np.int64)
    rows = kind.with_censoring_model(rows)
    scorer = kind.uncensored(Scorer(**rows.observed(), kind=kind, fold=fold))
    change = correction(risks(model.calibrator), scorer, method, model.calibrator.link)
    calibrator, threshold = followed_by(model.calibrator, change), None
    if model.threshold is not None:
        view = scorer.kind.views(scorer, risks(calibrator))[0]
        threshold = choose_threshold(view, rule, where="after recalibration")
    incidence = model.incidence
    if incidence is not None and isinstance(kind, TimeToEvent):
        slopes = method == "slope"
        incidence = recalibrate_incidence(incidence, kind, rows, risks(calibrator), slopes=slopes)
    update = {
        "calibrator": calibrator,
        "incidence": incidence,
        "threshold": threshold,
        "prevalence": scorer.kind.prevalence(scorer),
        "background": None,
        # The standard errors were those of another cohort's risks.
        "regression": model.regression and model.regression.model_copy(update={"covariance": None}),
    }
    return model.model_copy(update=update), change


def recalibrate(
    model: RiskModel, dataset: Dataset, method: Method, *, rule: ThresholdRule, seed: int
) -> Recalibrated:
    """The threshold is chosen again by the model's own `rule`, within each fold as well."""
    completed = completions(dataset.values, model.marginal)
    scores = model.score(completed.values)

    def risks(calibrator: Calibrator, rows: Flags | slice = slice(None)) -> Floats:
        return completed.mean(calibrator.risk(scores))[rows]

    final, change = _fitted(model, risks, dataset, method, rule)
    if not _SLOPES[0] < change.slope < _SLOPES[1]:
        raise InputError(
            "No calibration slope can be fitted: in this cohort the model's risks either do not "
            "rise with the outcome, or separate it perfectly. Use "
            + setting("update", "intercept")
            + ", or fit a new model."
        )
    fold = assign_folds(
        model.kind.strata(dataset), dataset.groups, folds=FOLDS, seed=seed_for(seed, "updating")
    )
    original = scored(model, dataset, risk=risks(model.calibrator))
    risk, threshold = np.empty_like(original.risk), np.full(len(dataset), np.nan)
    folds: list[tuple[RiskModel, Ints]] = []
    for test in (fold == each for each in np.unique(fold)):
        part = _fitted(model, partial(risks, rows=~test), dataset.take(~test), method, rule)[0]
        folds.append((part, np.flatnonzero(test)))
        risk[test] = risks(part.calibrator, test)
        threshold[test] = part.threshold_risk
    held_out = replace(original, risk=risk, fold=fold, threshold=threshold)
    performance = measure(held_out)
    if model.kind.has_event:
        # A rising map changes no rank, so the whole cohort's AUROC is still out of sample.
        ranks = model.kind.measures(original)
        measures = performance.measures | {k: ranks[k] for k in _OF_RANKS if k in ranks}
        performance = performance.model_copy(update={"measures": measures})
    update = Recalibration(
        method=method,
        intercept=change.intercept,
        slope=change.slope,
        folds=len(np.unique(fold)),
        threshold=final.threshold,
        performance=performance,
        curves=curves(held_out, seed=seed),
        against_original=compare(held_out, replace(original, fold=fold)),
        link=change.link,
        follow_up=at_each_horizon(dataset, held_out, folds),
    )
    return Recalibrated(final, held_out, update)
