"""The procedure: rows and a seed in, a risk model out, for many sets of rows at once.

The race reads only rows that no outer split holds out, so it is a part of the validated procedure.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from riskglass.core.cohort import Dataset
from riskglass.core.errors import InputError
from riskglass.core.progress import Progress, silent
from riskglass.core.records import Floats, Ints
from riskglass.core.seeds import seed_for
from riskglass.execution.workers import Failure, Workers
from riskglass.learners.catalogue import LEARNERS
from riskglass.spec.plan import Plan
from riskglass.spec.procedure import Metric
from riskglass.training.candidates import Candidate, baseline_for
from riskglass.training.ensemble import FittedProcedure, assemble
from riskglass.training.portfolio import candidates_for
from riskglass.training.scorer import Scorer
from riskglass.training.simpler.fixed import fixed_models, fixed_procedures
from riskglass.training.splits import OuterSplit, Split, deal_patients, strata_of, without_folds
from riskglass.training.trainer import CandidateFits, Trainer

# Each rung trains on one patient in so many, and so many candidates go on from it.
RUNGS = ((16, 6), (4, 3))
# A smaller rung would favour the simplest candidates, whatever would win on the whole table.
_FEWEST_ROWS, _FEWEST_OF_A_LEVEL = 3000, 250


@dataclass(frozen=True)
class Eliminated:
    """A candidate left behind in a rung on so many `rows`."""

    rows: int


def race(
    trainer: Trainer, entrants: Sequence[Candidate], progress: Callable[[float], None]
) -> dict[str, Eliminated | Failure]:
    """Why each candidate that is out is out. Those that tune themselves are not raced."""
    dataset, plan = trainer.dataset, trainer.plan
    running = [candidate.name for candidate in entrants if not candidate.tuned]
    out: dict[str, Eliminated | Failure] = {}
    rungs = list(_rungs(dataset, trainer.outers[0], seed_for(plan.seed, "race")))

    def report(run: int, share: float) -> None:
        progress((run + share) / len(rungs))

    for run, (rung, places) in enumerate(rungs):
        if len(running) <= places:
            continue
        sized = candidates_for(plan, rows=len(rung.train), schema=dataset.schema)
        racing = [candidate for candidate in sized if candidate.name in running]
        own = replace(trainer, outers=[without_folds(rung.train, rung.test)], keeps_models=False)
        results = own.train(racing, partial(report, run))
        scorer, scores = Scorer.of(dataset, (rung,)), {}
        for candidate, result in zip(racing, results, strict=True):
            if isinstance(result, Failure):
                out[candidate.name] = result
            else:
                stages = result[0].whole.scores
                best = np.argmin([scorer.loss(stage, plan.search.metric) for stage in stages])
                scores[candidate.name] = stages[best]
        regressions = {c.name for c in racing if LEARNERS[c.learner].regression}
        running = _best_blend(scores, regressions, places, scorer, plan.search.metric)
        out |= {name: Eliminated(len(rung.train)) for name in scores if name not in running}
    return out


def _rungs(dataset: Dataset, outer: OuterSplit, seed: int) -> Iterator[tuple[Split, int]]:
    def one_in(count: int, rows: Ints) -> Ints:
        place = deal_patients(strata_of(dataset)[rows], dataset.patient[rows], seed=seed)
        return rows[np.flatnonzero(place % count == 0)]

    (tuning,) = outer.inner
    for count, places in RUNGS:
        train = one_in(count, tuning.train)
        rarest = np.bincount(dataset.response[train], minlength=dataset.classes).min()
        if len(train) >= _FEWEST_ROWS and rarest >= _FEWEST_OF_A_LEVEL:
            yield Split(train, one_in(count // 4, tuning.test)), places


def _best_blend(
    scores: dict[str, Floats], regressions: set[str], places: int, scorer: Scorer, metric: Metric
) -> list[str]:
    """The best candidate, then whichever blends best with those before it.

    Flexible learners gain most from more rows, so regressions never take every place.
    """
    blend: list[str] = []
    while len(blend) < min(places, len(scores)):
        free = [name for name in scores if name not in blend]
        if len(blend) == places - 1 and regressions.issuperset(blend):
            free = [name for name in free if name not in regressions] or free
        blends = [np.mean([scores[each] for each in (*blend, name)], axis=0) for name in free]
        blend.append(free[np.argmin([scorer.loss(blend, metric) for blend in blends])])
    return blend


_STAGE = "Fitting and validating candidates"
_RACE = "Racing candidates on subsamples"
_TICKS = 100


@dataclass(frozen=True)
class ProcedureResult:
    """`fitted` has one entry per outer split. The deadline stopped the `unfinished` candidates."""

    fitted: tuple[FittedProcedure, ...]
    failed: tuple[tuple[Candidate, Failure], ...]
    unfinished: tuple[Candidate, ...]
    eliminated: tuple[tuple[Candidate, Eliminated], ...]


def run_procedure(
    dataset: Dataset,
    plan: Plan,
    outers: Sequence[OuterSplit],
    workers: Workers,
    *,
    only: Sequence[Candidate] | None = None,
    deadline: float | None = None,
    progress: Progress = silent,
) -> ProcedureResult:
    """Build a model for each outer split, from the plan's candidates or `only` these."""
    if plan.terms:
        return _fixed(dataset, plan, outers, workers, progress)
    events = len(dataset) - int(np.bincount(dataset.response).max())
    entrants = only or candidates_for(plan, rows=len(dataset), schema=dataset.schema, events=events)
    finished = None if only else plan.search.finished
    trainer = Trainer(dataset, plan, workers, outers, deadline)
    out: dict[str, Eliminated | Failure] = {}
    if plan.validation.tuning == "race" and not only:
        progress(_RACE, 0, _TICKS)
        out = race(trainer, entrants, lambda share: progress(_RACE, round(_TICKS * share), _TICKS))
        progress(_RACE, _TICKS, _TICKS)
    going_on = [c for c in entrants if c.name not in out]
    rival = baseline_for(dataset.schema.outcome)
    candidates = [rival, *(c for c in going_on if finished is None or c.name in finished)]
    results = _train(trainer, candidates, progress)
    tried = [*zip(candidates, results, strict=False), *((c, out.get(c.name)) for c in entrants)]
    failed = tuple((c, result) for c, result in tried if isinstance(result, Failure))
    fitted = [result for result in results if not isinstance(result, Failure)]
    if len(fitted) < 2 or isinstance(results[0], Failure):
        raise InputError(_why_nothing(failed, plan))
    with threadpool_limits(1):
        procedures = [
            assemble(dataset, plan, outer, fits, baseline)
            for outer, baseline, *fits in zip(outers, *fitted, strict=True)
        ]
    unfinished = tuple(c for c in going_on if c not in candidates[: len(results)])
    eliminated = tuple((c, result) for c, result in tried if isinstance(result, Eliminated))
    return ProcedureResult(tuple(procedures), failed, unfinished, eliminated)


def _fixed(
    dataset: Dataset, plan: Plan, outers: Sequence[OuterSplit], workers: Workers, progress: Progress
) -> ProcedureResult:
    """The regression that the plan's terms fix, beside the baseline. No deadline cuts it short."""
    models, rival = (
        fixed_models(dataset, plan, outers, workers),
        baseline_for(dataset.schema.outcome),
    )
    (baselines,) = _train(Trainer(dataset, plan, workers, outers), [rival], progress)
    if isinstance(baselines, Failure):
        raise InputError(_why_nothing([(rival, baselines)], plan))
    with threadpool_limits(1):
        fitted = fixed_procedures(dataset, plan, outers, models, baselines)
    return ProcedureResult(tuple(fitted), (), (), ())


def _train(
    trainer: Trainer, candidates: Sequence[Candidate], progress: Progress
) -> list[list[CandidateFits] | Failure]:
    """As many of the candidates as finish. Against a deadline they go one by one."""
    batches = [candidates] if trainer.deadline is None else [[each] for each in candidates]
    results: list[list[CandidateFits] | Failure] = []

    def report(share: float) -> None:
        progress(_STAGE, round(_TICKS * (len(results) + share)), _TICKS * len(batches))

    report(0)
    try:
        for batch in batches:
            results += trainer.train(batch, report)
    except TimeoutError:
        progress(_STAGE, 1, 1)
    return results


def _why_nothing(failed: Sequence[tuple[Candidate, Failure]], plan: Plan) -> str:
    if not failed:
        return (
            f"No candidate finished within the time budget of {plan.search.time_budget:g} seconds, "
            "part of which is kept for the report. Allow more time."
        )
    candidate, failure = failed[0]
    return f"No model could be fitted. {candidate.name} failed because {failure.reason}."
