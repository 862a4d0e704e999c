"""Fitting one candidate on every training set that the courses need, each set once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from riskglass.core.cohort import Sample
from riskglass.core.plan import Plan
from riskglass.core.records import Ints
from riskglass.core.seeds import seed_for
from riskglass.core.settings.procedure import Metric, Steps
from riskglass.search.candidates import BASELINE, Candidate, Failure
from riskglass.search.course import Course, Split
from riskglass.search.design import Design, learn_design
from riskglass.search.fitting import FitTask, Scored, try_fit
from riskglass.search.selection import Selection, select_predictors
from riskglass.search.tuning import TuneTask, tune
from riskglass.search.workers import Workers

Task = TypeVar("Task")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Prepared:
    design: Design
    selection: Selection | None = None


@dataclass(frozen=True)
class CourseFits:
    """One candidate within one course: on each inner split, and on all of the course's rows."""

    candidate: Candidate
    inner: tuple[Scored, ...]
    whole: Scored
    prepared: Prepared


@dataclass(frozen=True)
class _PrepareTask:
    split: Split
    steps: Steps
    selector: str
    metric: Metric
    seed: int


class _CandidateFailedError(Exception):
    pass


@dataclass
class Trainer:
    """In nested folds, the fit without folds i and j serves both courses i and j, and the fit
    without fold i serves course i and the final model's choices: 16 fits for five folds, not 31.
    """

    workers: Workers[Sample]
    plan: Plan
    courses: Sequence[Course]
    deadline: float | None
    progress: Callable[[float], None] = lambda share: None
    _prepared: dict[tuple[str, str], dict[str, Prepared]] = field(default_factory=dict)

    def train(self, candidate: Candidate) -> list[CourseFits] | Failure:
        """One entry per course. Raises TimeoutError at the deadline."""
        try:
            return self._train(candidate)
        except _CandidateFailedError as error:
            return Failure(str(error))

    def _train(self, candidate: Candidate) -> list[CourseFits]:
        steps = Steps() if candidate is BASELINE else self.plan.steps
        prepared = self._prepare(steps, candidate.learner)
        count = self.plan.search.ensemble == "simplest"

        def task(candidate: Candidate, split: Split, *, keep: bool = False) -> FitTask:
            design = prepared[split.key].design
            return FitTask(candidate, split, design, steps, self.plan.seed, keep, count)

        chosen = [candidate] * len(self.courses)
        if candidate.tuned:
            folds = [tuple(task(candidate, s) for s in each.first_repeat) for each in self.courses]
            chosen = self._run(tune, [TuneTask(fits, self.plan.search.metric) for fits in folds])
        tasks: dict[tuple[str, str], FitTask] = {}
        for course, settled in zip(self.courses, chosen, strict=True):
            for split in (course.whole, *course.inner):
                key = (split.key, repr(settled))
                earlier = tasks.get(key, task(settled, split))
                wanted = _union(earlier.split.test, split.test, course.held_out)
                keep = earlier.keep or split is course.whole
                tasks[key] = task(settled, Split(split.train, wanted), keep=keep)
        # Longest first, so that no worker is left waiting at the end.
        order = sorted(tasks, key=lambda key: -len(tasks[key].split.train))
        fits = dict(zip(order, self._run(try_fit, [tasks[key] for key in order]), strict=True))
        return [
            CourseFits(
                candidate=settled,
                inner=tuple(fits[split.key, repr(settled)] for split in course.inner),
                whole=fits[course.whole.key, repr(settled)],
                prepared=prepared[course.whole.key],
            )
            for course, settled in zip(self.courses, chosen, strict=True)
        ]

    def _prepare(self, steps: Steps, learner: str) -> dict[str, Prepared]:
        selector = learner if steps.selector == "own" else steps.selector
        key = (steps.model_dump_json(), selector)
        if key not in self._prepared:
            splits = {s.key: s for course in self.courses for s in (course.whole, *course.inner)}
            metric, seed = self.plan.search.metric, self.plan.seed
            tasks = [_PrepareTask(s, steps, selector, metric, seed) for s in splits.values()]
            self._prepared[key] = dict(zip(splits, self._run(_prepare, tasks), strict=True))
        return self._prepared[key]

    def _run(
        self, function: Callable[[Sample, Task], Result | Failure], tasks: Sequence[Task]
    ) -> list[Result]:
        done = iter(range(1, len(tasks) + 1))
        results = self.workers.map(
            function,
            tasks,
            deadline=self.deadline,
            after_each=lambda: self.progress(next(done) / len(tasks)),
        )
        succeeded = []
        for result in results:
            if isinstance(result, Failure):
                raise _CandidateFailedError(result.reason)
            succeeded.append(result)
        return succeeded


def _union(*rows: Ints) -> Ints:
    return np.unique(np.concatenate(rows))


def _prepare(sample: Sample, task: _PrepareTask) -> Prepared | Failure:
    sample = sample.take(task.split.train)
    design = learn_design(sample, task.steps)
    if not task.steps.selects:
        return Prepared(design)
    try:
        selection = select_predictors(
            sample,
            design,
            learner=task.selector,
            steps=task.steps,
            metric=task.metric,
            seed=seed_for(task.seed, "selection", task.split.key),
        )
    except Exception as error:  # noqa: BLE001 - whatever a library raises is shown as a failure
        return Failure.of(error)
    if task.steps.imputation == "chained" and not design.bases:
        # Otherwise the equations would still ask for what was dropped.
        return Prepared(learn_design(sample, task.steps, only=selection.kept), selection)
    kept = tuple(feature for feature in design.features if feature.name in selection.kept)
    return Prepared(replace(design, features=kept), selection)
