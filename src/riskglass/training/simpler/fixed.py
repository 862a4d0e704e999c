"""A regression fixed in advance, in place of the search: no selection and no shrinkage."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.errors import InputError, quoted
from riskglass.core.messages import setting
from riskglass.core.records import Floats, Ints
from riskglass.execution.workers import Workers
from riskglass.model.building import regression_model
from riskglass.model.formula import Formula
from riskglass.model.printed import Regression
from riskglass.model.riskmodel import RiskModel
from riskglass.model.terms import Term
from riskglass.outcomes.links import Link
from riskglass.spec.plan import Plan
from riskglass.training.ensemble import CandidateScores, FittedProcedure, TunedCandidate, contender
from riskglass.training.simpler.predictors import predictors_in
from riskglass.training.simpler.sample import likelihood_of, robust_for, with_intercept
from riskglass.training.simpler.terms import FixedTerms
from riskglass.training.simpler.validation import over_time, prevalence_in, with_threshold
from riskglass.training.splits import OuterSplit
from riskglass.training.trainer import CandidateFits

FIXED = "Regression fixed in advance"
# A part of the cohort may separate the outcome where the whole does not. This keeps it finite.
_SLIGHT_PENALTY = 1e-2
_FLOOR = 1e-12


@dataclass(frozen=True)
class _Task:
    """The `final` fit must estimate every term."""

    rows: Ints
    terms: str
    complete_cases: bool
    final: bool


def fit_terms(dataset: Dataset, terms: str, *, final: bool = True) -> RiskModel:
    """Maximum likelihood: logistic, or else Cox's or Fine and Gray's on all follow-up."""
    found = FixedTerms(Formula(terms), dataset)
    if final and found.lost:
        raise Term(found.lost[0].replace(":", " * ")).fault(
            "it repeats the other terms, or differs in under five patients. Remove it."
        )
    design, back = with_intercept(list(found.values.T), len(dataset), found.values.std(axis=0))
    precision, robust = np.zeros(len(back)), robust_for(dataset)
    likelihood = likelihood_of(dataset, robust.weight if robust else dataset.counts)
    best = likelihood.fit(design, precision)
    if final and not best.converged:
        names = Term(found.texts[np.abs(best.parameters[1:]).argmax()]).names
        raise InputError(
            f"The regression cannot be fitted: a coefficient of {quoted(names)} would be infinite, "
            "because all patients at some level or range have the same outcome. Merge rare "
            "levels, use a trend such as I(grade), or use fewer " + setting("terms") + "."
        )
    if not best.converged:
        precision[1:] = _SLIGHT_PENALTY
        best = likelihood.fit(design, precision)
    covariance = likelihood.covariance(design, design @ best.parameters, precision, robust)
    regression = Regression(
        inputs=found.inputs,
        terms=found.texts,
        covariance=back @ covariance @ back.T,
        selected=False,
    )
    slopes = (back @ best.parameters)[1:]
    total = found.values @ slopes
    coefficients = np.r_[likelihood.intercept(total), slopes]
    mean = float(dataset.mean(total))
    return regression_model(dataset.schema, regression, coefficients, mean_sum=mean)


def _fit(dataset: Dataset, task: _Task) -> RiskModel:
    rows = dataset.take(task.rows)
    if task.complete_cases:
        rows = rows.take(~np.any([each.missing for each in predictors_in(rows)], axis=0))
        if len(np.unique(rows.response)) < 2:
            raise InputError(
                "Too few rows are complete to fit these terms. Use "
                + setting("steps.imputation", "median") + ", or fewer predictors."
            )  # fmt: skip
    return fit_terms(rows, task.terms, final=task.final)


def fixed_models(
    dataset: Dataset, plan: Plan, outers: Sequence[OuterSplit], workers: Workers
) -> dict[str, RiskModel]:
    """The regression on each set of training rows, by its key."""
    assert plan.terms is not None
    complete, everyone = plan.steps.imputation == "complete", np.arange(len(dataset))
    # The fit to every row goes first, since its faults are the ones to report.
    splits = {s.key: s.train for outer in outers[::-1] for s in (outer.whole, *outer.inner)}
    tasks = [_Task(r, plan.terms, complete, np.array_equal(r, everyone)) for r in splits.values()]
    fits = [*workers.map(_fit, dataset, tasks[:1]), *workers.map(_fit, dataset, tasks[1:])]
    return dict(zip(splits, fits, strict=True))


def fixed_procedures(
    dataset: Dataset,
    plan: Plan,
    outers: Sequence[OuterSplit],
    models: Mapping[str, RiskModel],
    baselines: Sequence[CandidateFits],
) -> list[FittedProcedure]:
    """The threshold, and the risks at other times, are learned from out-of-fold risks."""
    values = dataset.recorded
    learner = "cox" if dataset.schema.outcome.follow_up else "logistic"
    choice = TunedCandidate(name=FIXED, learner=learner, settings={}, stage="no penalty", weight=1)

    def scores(key: str, rows: Ints) -> Floats:
        return Link.LOGIT.score(models[key].risk(values[rows]), floor=_FLOOR)

    procedures = []
    for outer, baseline in zip(outers, baselines, strict=True):
        scored = dataset.take(np.concatenate([split.test for split in outer.inner]))
        risk = np.concatenate([models[split.key].risk(values[split.test]) for split in outer.inner])
        where = "in the tuning set" if len(outer.inner) == 1 else "in cross-validation"
        model = with_threshold(models[outer.whole.key], scored, risk, plan.threshold, where=where)
        prevalence = prevalence_in(dataset.take(outer.rows))
        model = model.model_copy(update={"prevalence": prevalence})
        refits = np.stack([scores(split.key, outer.held_out) for split in outer.first_repeat])
        own = CandidateScores(choice, scores(outer.whole.key, outer.held_out), refits)
        rival = contender(baseline, outer, 0, 0.0)
        procedures.append(FittedProcedure(outer, over_time(model, scored, risk), (own,), rival))
    return procedures
