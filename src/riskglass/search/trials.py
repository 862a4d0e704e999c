"""Fitting candidates on every training set that the courses need, each set once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from riskglass.core.cohort import Sample
from riskglass.core.patients import distinct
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
# The training rows and the settings.
_Key = tuple[str, str]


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
class _Order:
    """The fits that one candidate needs, with its settings in each course."""

    chosen: Sequence[Candidate]
    prepared: dict[str, Prepared]
    tasks: dict[_Key, FitTask]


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
    _prepared: dict[tuple[str, str], dict[str, Prepared]] = field(default_factory=dict, init=False)

    def train(
        self,
        candidates: Sequence[Candidate],
        progress: Callable[[float], None] = lambda share: None,
    ) -> list[list[CourseFits] | Failure]:
        """For each candidate, one entry per course. Raises TimeoutError at the deadline.

        All of their fits are handed out together, so that no worker waits for a slow one.
        """
        orders = [self._order(candidate) for candidate in candidates]
        tasks = {
            key: task
            for each in orders
            if isinstance(each, _Order)
            for key, task in each.tasks.items()
        }
        done = iter(range(1, len(tasks) + 1))
        results = self.workers.map(
            try_fit,
            list(tasks.values()),
            deadline=self.deadline,
            after_each=lambda: progress(next(done) / len(tasks)),
        )
        fits = dict(zip(tasks, results, strict=True))
        return [each if isinstance(each, Failure) else self._collect(each, fits) for each in orders]

    def _order(self, candidate: Candidate) -> _Order | Failure:
        steps = Steps() if candidate is BASELINE else self.plan.steps
        count = self.plan.search.ensemble == "simplest"

        def task(candidate: Candidate, split: Split, *, keep: bool = False) -> FitTask:
            design = prepared[split.key].design
            return FitTask(candidate, split, design, steps, self.plan.seed, keep, count)

        chosen = [candidate] * len(self.courses)
        try:
            prepared = self._prepare(steps, candidate.learner)
            if candidate.tuned:
                folds = [tuple(task(candidate, s) for s in c.first_repeat) for c in self.courses]
                chosen = self._run(tune, [TuneTask(f, self.plan.search.metric) for f in folds])
        except _CandidateFailedError as error:
            return Failure(str(error))
        tasks: dict[_Key, FitTask] = {}
        for course, settled in zip(self.courses, chosen, strict=True):
            for split in (course.whole, *course.inner):
                key = (split.key, repr(settled))
                earlier = tasks.get(key, task(settled, split))
                wanted = _union(earlier.split.test, split.test, course.held_out)
                keep = earlier.keep or split is course.whole
                tasks[key] = task(settled, Split(split.train, wanted), keep=keep)
        # Longest first, so that no worker is left waiting at the end.
        longest = sorted(tasks.items(), key=lambda item: -len(item[1].split.train))
        return _Order(chosen, prepared, dict(longest))

    def _collect(
        self, order: _Order, results: Mapping[_Key, Scored | Failure]
    ) -> list[CourseFits] | Failure:
        fits = {}
        for key in order.tasks:
            if isinstance(result := results[key], Failure):
                return result
            fits[key] = result
        return [
            CourseFits(
                candidate=settled,
                inner=tuple(fits[split.key, repr(settled)] for split in course.inner),
                whole=fits[course.whole.key, repr(settled)],
                prepared=order.prepared[course.whole.key],
            )
            for course, settled in zip(self.courses, order.chosen, strict=True)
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
        succeeded = []
        for result in self.workers.map(function, tasks, deadline=self.deadline):
            if isinstance(result, Failure):
                raise _CandidateFailedError(result.reason)
            succeeded.append(result)
        return succeeded


def _union(*rows: Ints) -> Ints:
    return distinct(np.concatenate(rows))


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
