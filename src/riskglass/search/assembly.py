"""From one course's fits to its risk model. Nothing here reads a held-out row's outcome."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskglass.core.cohort import Sample
from riskglass.core.observations import Observations
from riskglass.core.plan import Plan
from riskglass.core.records import Floats, Record
from riskglass.core.settings.procedure import Setting
from riskglass.learners.catalogue import LEARNERS
from riskglass.model.riskmodel import RiskModel
from riskglass.search.calibration import choose_threshold, learn_calibrator
from riskglass.search.course import Course
from riskglass.search.ensemble import Trial, combine
from riskglass.search.metric import Judge
from riskglass.search.selection import Selection
from riskglass.search.trials import CourseFits


class Choice(Record):
    """What the procedure settled on for one candidate. `stage` is its penalty, depth or rounds."""

    name: str
    learner: str
    settings: dict[str, Setting]
    stage: str
    weight: float
    selection: Selection | None = None


@dataclass(frozen=True)
class Contender:
    """A candidate at its chosen stage, scoring the course's held-out rows.

    `scores` is (rows, outputs); `without_a_fold` has the same from each inner fit.
    """

    choice: Choice
    scores: Floats
    without_a_fold: Floats


@dataclass(frozen=True)
class Built:
    """The procedure's result for one course."""

    course: Course
    model: RiskModel
    contenders: tuple[Contender, ...]
    baseline: Contender


def assemble(
    sample: Sample, plan: Plan, course: Course, fits: Sequence[CourseFits], baseline: CourseFits
) -> Built:
    judge = Judge.of(sample, course.inner)
    trials = [_trial(each, course, judge, plan) for each in fits]
    stages, weights = combine(trials, judge, plan.search)
    members = np.flatnonzero(weights).tolist()
    blend = np.sum([weights[m] * trials[m].scores[stages[m]] for m in members], axis=0)
    one_split = len(course.inner) == 1
    calibrator = learn_calibrator(blend, judge, plan.steps.calibration, one_split=one_split)
    prevalence = judge.kind.prevalence(Observations(**sample.observed(course.rows)))
    threshold = None
    if judge.kind.has_threshold:
        where = "in the tuning set" if one_split else "in cross-validation"
        (view,) = judge.kind.views(judge, calibrator.risk(blend))
        threshold = choose_threshold(view, plan.threshold, where=where)
    model = RiskModel(
        variables=sample.schema,
        steps=fits[0].prepared.design.steps,
        members=tuple(fits[m].whole.member(stages[m], fits[m].candidate.name) for m in members),
        weights=weights[members] * [fits[m].whole.slopes[stages[m]] for m in members],
        calibrator=calibrator,
        prevalence=prevalence,
        threshold=threshold,
    )
    if plan.steps.selects or plan.search.ensemble == "simplest":
        dropped = tuple(name for name in sample.schema.names if name not in model.used_predictors)
        model = model.model_copy(update={"dropped": dropped})
    contenders = tuple(map(_contender, fits, [course] * len(fits), stages, weights.tolist()))
    return Built(course, model, contenders, _contender(baseline, course, 0, 0.0))


def _trial(fits: CourseFits, course: Course, judge: Judge, plan: Plan) -> Trial:
    pairs = zip(fits.inner, course.inner, strict=True)
    scores = np.concatenate([fit.at(split.test) for fit, split in pairs], axis=1)
    return Trial(
        learner=fits.candidate.learner,
        scores=scores,
        losses=np.array([judge.loss(stage, plan.search.metric) for stage in scores]),
        measurements=np.mean([fit.measurements for fit in fits.inner], axis=0),
    )


def _contender(fits: CourseFits, course: Course, stage: int, weight: float) -> Contender:
    candidate = fits.candidate
    choice = Choice(
        name=candidate.name,
        learner=candidate.learner,
        settings={**LEARNERS[candidate.learner].defaults, **candidate.settings},
        stage=fits.whole.labels[stage],
        weight=weight,
        selection=fits.prepared.selection,
    )
    inner = fits.inner[: len(course.first_repeat)]
    return Contender(
        choice,
        scores=fits.whole.at(course.held_out)[stage],
        without_a_fold=np.stack([fit.at(course.held_out)[stage] for fit in inner]),
    )
