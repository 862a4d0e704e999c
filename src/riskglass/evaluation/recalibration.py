"""Recalibrating a model for a new cohort, and cross-validating that step."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.errors import InputError
from riskglass.core.messages import setting
from riskglass.core.observations import HeldOut
from riskglass.core.records import Flags, FloatArray, Floats, Record
from riskglass.core.seeds import seed_for
from riskglass.evaluation.curves import Curves, curves
from riskglass.evaluation.external import scored
from riskglass.evaluation.performance import Comparison, Performance, compare, headline, measure
from riskglass.model.marginal import completions
from riskglass.model.riskmodel import Calibrator, RiskModel, Threshold
from riskglass.spec.procedure import ThresholdRule
from riskglass.stats.calibration import EDGE
from riskglass.training.calibration import LEAST_SLOPE, choose_threshold, logistic_map
from riskglass.training.scorer import Scorer
from riskglass.training.splits import assign_folds

Method = Literal["intercept", "slope"]

FOLDS = 10
# The map must rise, and must stay finite where the risks separate the classes.
_SLOPES = (LEAST_SLOPE, 20.0)


class Recalibration(Record):
    """New log-odds = `intercept` + `slope` * old, with an intercept for each column of risks.

    `performance` and `curves` are cross-validated. `against_original` is updated minus original.
    """

    method: Method
    intercept: FloatArray
    slope: float
    folds: int
    threshold: Threshold | None
    performance: Performance
    curves: Curves
    against_original: Comparison

    @property
    def refitted(self) -> str:
        return "intercept" if self.method == "intercept" else "intercept and slope"


@dataclass(frozen=True)
class Recalibrated:
    """`model` is fitted to every row, and has no background yet."""

    model: RiskModel
    held_out: HeldOut
    update: Recalibration


def correction(risk: Floats, scorer: Scorer, method: Method) -> Calibrator:
    """The maximum-likelihood map from the log-odds of `risk` to the outcomes."""
    slopes = _SLOPES if method == "slope" else (1.0, 1.0)
    link = scorer.kind.link
    found = logistic_map(link.score(risk, floor=EDGE), scorer, slopes=slopes)
    return Calibrator(link=link, intercept=link.from_first(found.intercept), slope=found.slope)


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
    scorer: Scorer,
    method: Method,
    rule: ThresholdRule,
) -> tuple[RiskModel, Calibrator]:
    change = correction(risks(model.calibrator), scorer, method)
    calibrator, threshold = followed_by(model.calibrator, change), None
    if model.threshold is not None:
        view = scorer.kind.views(scorer, risks(calibrator))[0]
        threshold = choose_threshold(view, rule, where="after recalibration")
    update = {
        "calibrator": calibrator,
        "threshold": threshold,
        "prevalence": scorer.kind.prevalence(scorer),
        "background": None,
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

    scorer = Scorer(
        **dataset.observed(), kind=model.kind, fold=np.zeros(len(dataset), dtype=np.int64)
    )
    final, change = _fitted(model, risks, scorer, method, rule)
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
    for test in (fold == each for each in np.unique(fold)):
        part = _fitted(model, partial(risks, rows=~test), scorer.take(~test), method, rule)[0]
        risk[test] = risks(part.calibrator, test)
        threshold[test] = part.threshold_risk
    held_out = replace(original, risk=risk, fold=fold, threshold=threshold)
    performance = measure(held_out)
    if model.kind.has_event:
        # A rising map changes no rank, so the whole cohort's AUROC is still out of sample.
        measures = performance.measures | {"auroc": headline(original)["auroc"]}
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
    )
    return Recalibrated(final, held_out, update)
