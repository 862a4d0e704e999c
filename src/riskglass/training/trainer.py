"""Fitting candidates on every training set that the outer splits need, each set once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import TypeVar

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.observations import distinct
from riskglass.core.records import Ints
from riskglass.core.seeds import seed_for
from riskglass.execution.workers import Failure, Workers
from riskglass.spec.plan import Plan
from riskglass.spec.procedure import Metric, Steps
from riskglass.training.candidates import BASELINE, COX_BASELINE, Candidate
from riskglass.training.design import Design, learn_design
from riskglass.training.fitting import FitTask, StageScores, try_fit
from riskglass.training.imputation import Imputations
from riskglass.training.scorer import Scorer
from riskglass.training.selection import Selection, screened, select_predictors
from riskglass.training.splits import OuterSplit, Split
from riskglass.training.tuning import TuneTask, tune

Task = TypeVar("Task")
Result = TypeVar("Result")
# The training rows and the settings.
_Key = tuple[str, str]
# The final model learns from more patients, and so may bear a later stage.
_SPARE_STAGES = 2


@dataclass(frozen=True)
class Preprocessing:
    design: Design
    selection: Selection | None = None


@dataclass(frozen=True)
class CandidateFits:
    """One candidate within one outer split: on each inner split, and on all its training rows."""

    candidate: Candidate
    inner: tuple[StageScores, ...]
    whole: StageScores
    prepared: Preprocessing


@dataclass(frozen=True)
class _FitPlan:
    """The fits that one candidate needs, with its settings in each outer split."""

    chosen: Sequence[Candidate]
    prepared: dict[str, Preprocessing]
    tasks: dict[_Key, FitTask]


@dataclass(frozen=True)
class _PrepareTask:
    split: Split
    steps: Steps
    selector: str
    metric: Metric
    seed: int


@dataclass(frozen=True)
class _ScreenTask:
    split: Split
    design: Design
    most: int
    seed: int


class _CandidateFailedError(Exception):
    pass


@dataclass
class Trainer:
    """In nested folds, the fit without folds i and j serves both outer splits i and j, and the fit
    without fold i serves outer split i and the final model's choices: five folds take 16 fits,
    not 31.
    """

    dataset: Dataset
    plan: Plan
    workers: Workers
    outers: Sequence[OuterSplit]
    deadline: float | None = None
    keeps_models: bool = True
    _prepared: dict[tuple[str, str], dict[str, Preprocessing]] = field(
        default_factory=dict, init=False
    )

    def train(
        self,
        candidates: Sequence[Candidate],
        progress: Callable[[float], None] = lambda share: None,
    ) -> list[list[CandidateFits] | Failure]:
        """For each candidate, one entry per outer split. Raises TimeoutError at the deadline.

        All their inner fits are handed out together, and then all the others, so that no worker
        waits for a slow one.
        """
        orders = [self._order(candidate) for candidate in candidates]
        plans = [each for each in orders if isinstance(each, _FitPlan)]
        total, done = sum(len(each.tasks) for each in plans), count(1)

        def run(tasks: dict[_Key, FitTask]) -> dict[_Key, StageScores | Failure]:
            results = self.workers.map(
                try_fit,
                self.dataset,
                list(tasks.values()),
                deadline=self.deadline,
                after_each=lambda: progress(next(done) / total),
            )
            return dict(zip(tasks, results, strict=True))

        fits = run({key: each.tasks[key] for each in plans for key in self._pilots(each)})
        needed = [(each.tasks, self._stages_needed(each, fits)) for each in plans]
        fits |= run(
            {
                key: replace(task, stages=stages)
                for tasks, stages in needed
                for key, task in tasks.items()
                if key not in fits
            }
        )
        return [each if isinstance(each, Failure) else self._collect(each, fits) for each in orders]

    def _pilots(self, order: _FitPlan) -> list[_Key]:
        """The inner fits, which show how many rounds or penalties the larger fits need."""
        # With one split there are too few fits to keep the workers busy twice.
        if len(self.outers[0].inner) < 2:
            return []
        # Tuned settings differ between outer splits, and the simplest model may be at any stage.
        if len(set(map(repr, order.chosen))) > 1 or self.plan.search.ensemble == "simplest":
            return []
        wholes = {outer.whole.key for outer in self.outers}
        return [key for key in order.tasks if key[0] not in wholes]

    def _stages_needed(
        self, order: _FitPlan, pilots: Mapping[_Key, StageScores | Failure]
    ) -> int | None:
        """A little beyond the latest stage that any outer split chooses from its own inner fits.

        The first stages are the same however many follow, so this changes no validated model.
        """
        best, settings, available = [], repr(order.chosen[0]), 0
        for outer in self.outers:
            fits = [(pilots.get((split.key, settings)), split.test) for split in outer.inner]
            scores = [fit.at(rows) for fit, rows in fits if isinstance(fit, StageScores)]
            if scores and len(scores) == len(fits):
                scorer, stages = Scorer.of(self.dataset, outer.inner), np.concatenate(scores, 1)
                best.append(np.argmin([scorer.loss(s, self.plan.search.metric) for s in stages]))
                available = len(stages)
        needed = int(max(best, default=0)) + 1 + _SPARE_STAGES
        return needed if needed < available else None

    def _order(self, candidate: Candidate) -> _FitPlan | Failure:
        steps = Steps() if candidate in (BASELINE, COX_BASELINE) else self.plan.steps
        simplest = self.plan.search.ensemble == "simplest"

        def task(candidate: Candidate, split: Split, *, keep: bool = False) -> FitTask:
            design = prepared[split.key].design
            return FitTask(candidate, split, design, steps, self.plan.seed, keep, simplest)

        chosen = [candidate] * len(self.outers)
        try:
            prepared = self._prepare(steps, candidate.learner)
            if most := int(candidate.settings.get("screened_to", 0)):
                prepared = self._screen(prepared, most)
            if candidate.tuned:
                folds = [tuple(task(candidate, s) for s in c.first_repeat) for c in self.outers]
                chosen = self._run(tune, [TuneTask(f, self.plan.search.metric) for f in folds])
        except _CandidateFailedError as error:
            return Failure(str(error))
        tasks: dict[_Key, FitTask] = {}
        for outer, settled in zip(self.outers, chosen, strict=True):
            for split in (outer.whole, *outer.inner):
                key = (split.key, repr(settled))
                earlier = tasks.get(key, task(settled, split))
                wanted = _union(earlier.split.test, split.test, outer.held_out)
                keep = self.keeps_models and (earlier.keep or split is outer.whole)
                tasks[key] = task(settled, Split(split.train, wanted), keep=keep)
        # Longest first, so that no worker is left waiting at the end.
        longest = sorted(tasks.items(), key=lambda item: -len(item[1].split.train))
        return _FitPlan(chosen, prepared, dict(longest))

    def _collect(
        self, order: _FitPlan, results: Mapping[_Key, StageScores | Failure]
    ) -> list[CandidateFits] | Failure:
        fits = {}
        for key in order.tasks:
            if isinstance(result := results[key], Failure):
                return result
            fits[key] = result
        return [
            CandidateFits(
                candidate=settled,
                inner=tuple(fits[split.key, repr(settled)] for split in outer.inner),
                whole=fits[outer.whole.key, repr(settled)],
                prepared=order.prepared[outer.whole.key],
            )
            for outer, settled in zip(self.outers, order.chosen, strict=True)
        ]

    def _prepare(self, steps: Steps, learner: str) -> dict[str, Preprocessing]:
        selector = learner if steps.selector == "own" else steps.selector
        key = (steps.model_dump_json(), selector)
        if key not in self._prepared:
            splits, metric, seed = self._splits, self.plan.search.metric, self.plan.seed
            tasks = [_PrepareTask(s, steps, selector, metric, seed) for s in splits.values()]
            self._prepared[key] = dict(zip(splits, self._run(_prepare, tasks), strict=True))
        return self._prepared[key]

    def _screen(self, prepared: dict[str, Preprocessing], most: int) -> dict[str, Preprocessing]:
        key = ("screened to", str(most))
        if key not in self._prepared:
            splits, seed = self._splits, self.plan.seed
            tasks = [_ScreenTask(s, prepared[s.key].design, most, seed) for s in splits.values()]
            self._prepared[key] = dict(zip(splits, self._run(_screen, tasks), strict=True))
        return self._prepared[key]

    @property
    def _splits(self) -> dict[str, Split]:
        return {s.key: s for outer in self.outers for s in (outer.whole, *outer.inner)}

    def _run(
        self, function: Callable[[Dataset, Task], Result | Failure], tasks: Sequence[Task]
    ) -> list[Result]:
        succeeded = []
        for result in self.workers.map(function, self.dataset, tasks, deadline=self.deadline):
            if isinstance(result, Failure):
                raise _CandidateFailedError(result.reason)
            succeeded.append(result)
        return succeeded


def _union(*rows: Ints) -> Ints:
    return distinct(np.concatenate(rows))


def _prepare(dataset: Dataset, task: _PrepareTask) -> Preprocessing | Failure:
    prepared = _designed(dataset.take(task.split.train), task)
    if isinstance(prepared, Failure) or task.steps.imputation != "multiple":
        return prepared
    seed = seed_for(task.seed, "imputation", task.split.key)
    imputations = Imputations.of(dataset, task.split.train, seed=seed)
    return replace(prepared, design=replace(prepared.design, imputations=imputations))


def _screen(dataset: Dataset, task: _ScreenTask) -> Preprocessing:
    seed = seed_for(task.seed, "screening", task.split.key)
    return Preprocessing(
        screened(dataset.take(task.split.train), task.design, task.most, seed=seed)
    )


def _designed(dataset: Dataset, task: _PrepareTask) -> Preprocessing | Failure:
    design = learn_design(dataset, task.steps)
    if not task.steps.selects:
        return Preprocessing(design)
    try:
        selection = select_predictors(
            dataset,
            design,
            learner=task.selector,
            steps=task.steps,
            metric=task.metric,
            seed=seed_for(task.seed, "selection", task.split.key),
        )
    except Exception as error:  # noqa: BLE001 - whatever a library raises is shown as a failure
        return Failure.of(error)
    if task.steps.imputes_from_others and not design.bases:
        # Otherwise the equations would still ask for what was dropped.
        return Preprocessing(learn_design(dataset, task.steps, only=selection.kept), selection)
    kept = tuple(feature for feature in design.features if feature.name in selection.kept)
    return Preprocessing(replace(design, features=kept), selection)
