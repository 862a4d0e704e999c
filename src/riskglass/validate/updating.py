"""Recalibrating a model for a new cohort, and cross-validating that step."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from riskglass.core.cohort import Sample
from riskglass.core.errors import InputError
from riskglass.core.heldout import HeldOut
from riskglass.core.patients import count_patients
from riskglass.core.records import FloatArray, Floats, Ints, Record
from riskglass.core.seeds import seed_for
from riskglass.core.settings.procedure import ThresholdRule
from riskglass.model.member import to_risk, to_score
from riskglass.model.riskmodel import Calibrator, RiskModel, Threshold
from riskglass.search.calibration import LEAST_SLOPE, choose_threshold, logistic_map
from riskglass.search.folds import assign_folds
from riskglass.search.metric import Judge
from riskglass.stats.calibration import EDGE
from riskglass.validate.curves import Curves, curves
from riskglass.validate.external import scored
from riskglass.validate.performance import Comparison, Performance, compare, headline, measure

Method = Literal["intercept", "slope"]

FOLDS = 10
# The map must rise, and must stay finite where the risks separate the classes.
_SLOPES = (LEAST_SLOPE, 20.0)


class Update(Record):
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
    update: Update


def _judge(outcome: Ints, patient: Ints, outputs: int) -> Judge:
    return Judge(outcome, np.zeros_like(outcome), outputs, count_patients(patient))


def correction(risk: Floats, judge: Judge, method: Method) -> Calibrator:
    """The maximum-likelihood map from the log-odds of `risk` to the outcomes."""
    slopes = _SLOPES if method == "slope" else (1.0, 1.0)
    found = logistic_map(to_score(risk, floor=EDGE), judge, slopes=slopes)
    reference = found.intercept[0] * (judge.outputs > 1)
    return Calibrator(intercept=found.intercept - reference, slope=found.slope)


def followed_by(first: Calibrator, second: Calibrator) -> Calibrator:
    """One calibrator that does the work of both."""
    if first.isotonic is None:
        intercept = second.intercept + second.slope * first.intercept
        return Calibrator(intercept=intercept, slope=second.slope * first.slope)
    before, after = first.isotonic
    after = to_risk(second.intercept + second.slope * to_score(after[:, None], floor=EDGE))[:, 0]
    return first.model_copy(update={"isotonic": np.array([before, after])})


def _fitted(
    model: RiskModel, scores: Floats, judge: Judge, method: Method, rule: ThresholdRule
) -> tuple[RiskModel, Calibrator]:
    change = correction(model.calibrator.risk(scores), judge, method)
    calibrator, threshold = followed_by(model.calibrator, change), None
    if model.threshold is not None:
        risk = calibrator.risk(scores)[:, 0]
        threshold = choose_threshold(risk, judge, rule, where="after recalibration")
    update = {
        "calibrator": calibrator,
        "threshold": threshold,
        "prevalence": judge.observed.mean(axis=0),
        "background": None,
    }
    return model.model_copy(update=update), change


def recalibrate(
    model: RiskModel, sample: Sample, method: Method, *, rule: ThresholdRule, seed: int
) -> Recalibrated:
    """The threshold is chosen again by the model's own `rule`, within each fold as well."""
    scores, outcome, patient = model.score(sample.values), sample.outcome, sample.patient
    final, change = _fitted(model, scores, _judge(outcome, patient, model.outputs), method, rule)
    if not _SLOPES[0] < change.slope < _SLOPES[1]:
        raise InputError(
            "No calibration slope can be fitted: in this cohort the model's risks either do not "
            "rise with the outcome, or separate it perfectly. Use --update intercept, or fit a "
            "new model."
        )
    fold = assign_folds(outcome, patient, folds=FOLDS, seed=seed_for(seed, "updating"))
    original = scored(model, sample, risk=model.calibrator.risk(scores))
    risk, threshold = np.empty_like(scores), np.full(len(sample), np.nan)
    for test in (fold == each for each in np.unique(fold)):
        judge = _judge(outcome[~test], patient[~test], model.outputs)
        part = _fitted(model, scores[~test], judge, method, rule)[0]
        risk[test] = part.calibrator.risk(scores[test])
        threshold[test] = part.threshold.risk if part.threshold else np.nan
    held_out = replace(original, risk=risk, fold=fold, threshold=threshold)
    performance = measure(held_out, sample.schema.outcome)
    if sample.classes == 2:
        # A rising map changes no rank, so the whole cohort's AUROC is still out of sample.
        measures = performance.measures | {"auroc": headline(original)["auroc"]}
        performance = performance.model_copy(update={"measures": measures})
    update = Update(
        method=method,
        intercept=change.intercept,
        slope=change.slope,
        folds=len(np.unique(fold)),
        threshold=final.threshold,
        performance=performance,
        curves=curves(held_out, sample.schema.outcome, seed=seed),
        against_original=compare(held_out, replace(original, fold=fold)),
    )
    return Recalibrated(final, held_out, update)
