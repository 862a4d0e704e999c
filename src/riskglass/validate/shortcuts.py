"""What a flattering way of evaluating would report. It breaks the rules on purpose, and its
figures are never the headline.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from riskglass.core.cohort import Sample
from riskglass.core.errors import InputError
from riskglass.core.heldout import HeldOut
from riskglass.core.plan import Plan
from riskglass.core.records import Floats, Ints, Record
from riskglass.core.settings.comparisons import AsPublished
from riskglass.core.settings.procedure import Steps, Validation
from riskglass.search.assembly import Built, assemble
from riskglass.search.candidates import Failure
from riskglass.search.course import Course, whole_course
from riskglass.search.fitting import rows_to_learn_from
from riskglass.search.portfolio import candidates_for
from riskglass.search.trials import Prepared, Trainer
from riskglass.search.workers import Workers
from riskglass.validate.performance import measure
from riskglass.validate.schemes import plan_courses

MEASURES = ("auroc", "accuracy", "sensitivity", "specificity")
_INNER_FOLDS = 3
_SPLITS = 5


class Split(Record):
    """What one split would report: the `model` that it names, on so many test `rows`."""

    model: str
    rows: int
    measures: dict[str, float]


class Flattered(Record):
    note: str = "From a way of evaluating that can flatter. Quote validated, never these."
    way: AsPublished
    splits: tuple[Split, ...]

    def values(self, name: str) -> Floats:
        return np.array([split.measures[name] for split in self.splits])


class _PreparedOnEveryone(Trainer):
    def _prepare(self, steps: Steps, learner: str) -> dict[str, Prepared]:
        courses = self.courses
        self.courses = [whole_course(np.arange(len(self.workers.shared)), np.arange(0))]
        try:
            (prepared,) = super()._prepare(steps, learner).values()
        finally:
            self.courses = courses
        return {s.key: prepared for course in courses for s in (course.whole, *course.inner)}

    def surviving_rows(self) -> Ints:
        """The rows that the steps meant for training rows would keep of the whole table."""
        sample, steps = self.workers.shared, self.plan.steps
        first, *_ = candidates_for(self.plan, rows=len(sample))
        prepared, *_ = self._prepare(steps, first.learner).values()
        numbered = replace(prepared.design.training(sample), patient=np.arange(len(sample)))
        filters = steps.model_copy(update={"undersample": False})
        kept = rows_to_learn_from(numbered, filters, self.plan.seed)[0].patient
        assert kept is not None
        return kept


def courses_for(sample: Sample, way: AsPublished, seed: int) -> list[Course]:
    validation = Validation(
        scheme="holdout",
        folds=_INNER_FOLDS,
        repeats=(way.repeats or _SPLITS) if way.holdout else 1,
        holdout=way.holdout or None,
    )
    *courses, final = plan_courses(sample, validation, seed=seed)
    return courses if way.holdout else [replace(final, held_out=final.rows)]


def as_published(workers: Workers[Sample], plan: Plan, way: AsPublished) -> Flattered:
    """Run the plan's candidates again, and judge them in that way."""
    sample = workers.shared
    courses = courses_for(sample, way, plan.seed)
    trainer = Trainer(workers, plan, courses, None)
    if way.prepare_before_split:
        trainer = _PreparedOnEveryone(workers, plan, courses, None)
        kept = trainer.surviving_rows()
        courses = [replace(c, held_out=np.intersect1d(c.held_out, kept)) for c in courses]
        trainer.courses = courses
    tried = trainer.train(candidates_for(plan, rows=len(sample), schema=sample.schema))
    fitted = [each for each in tried if not isinstance(each, Failure)]
    if not fitted:
        raise InputError("No model could be fitted for [as_published]. Lower its holdout.")
    built = (
        assemble(sample, plan, course, fits, fits[0])
        for course, *fits in zip(courses, *fitted, strict=True)
    )
    return Flattered(way=way, splits=tuple(_reported(sample, each, way) for each in built))


def _reported(sample: Sample, built: Built, way: AsPublished) -> Split:
    rows, model = built.course.held_out, built.model
    risks: Sequence[tuple[str, Floats]] = [("Final model", model.risk(sample.values[rows]))]
    if way.pick_on_test:
        risks = [
            (each.choice.name, model.calibrator.link.risk(each.scores)) for each in built.contenders
        ]
    threshold = np.full(len(rows), model.threshold_risk)
    splits = []
    for name, risk in risks:
        held = HeldOut(
            **sample.observed(rows), row=rows, risk=risk, fold=rows * 0, threshold=threshold
        )
        found = measure(held, sample.schema.outcome).measures
        measures = {key: found[key].estimate for key in MEASURES if key in found}
        splits.append(Split(model=name, rows=len(rows), measures=measures))
    return max(splits, key=lambda split: np.nan_to_num(split.measures["auroc"]))
