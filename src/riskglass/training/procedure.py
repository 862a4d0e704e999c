"""The procedure: rows and a seed in, a risk model out, for many sets of rows at once."""

from collections.abc import Sequence
from dataclasses import dataclass

from threadpoolctl import threadpool_limits

from riskglass.core.cohort import Dataset
from riskglass.core.errors import InputError
from riskglass.core.progress import Progress, silent
from riskglass.execution.workers import Failure, Workers
from riskglass.spec.plan import Plan
from riskglass.training.candidates import Candidate, baseline_for
from riskglass.training.ensemble import FittedProcedure, assemble
from riskglass.training.portfolio import candidates_for
from riskglass.training.race import Eliminated, race
from riskglass.training.splits import OuterSplit
from riskglass.training.trainer import CandidateFits, Trainer

_STAGE = "Fitting and validating candidates"
_RACE = "Racing candidates on subsamples"
_TICKS = 100


@dataclass(frozen=True)
class ProcedureResult:
    """`built` has one entry per outer split. The deadline stopped the `unfinished` candidates."""

    built: tuple[FittedProcedure, ...]
    failed: tuple[tuple[Candidate, Failure], ...]
    unfinished: tuple[Candidate, ...]
    beaten: tuple[tuple[Candidate, Eliminated], ...]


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
    entrants = only or candidates_for(plan, rows=len(dataset), schema=dataset.schema)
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
        built = [
            assemble(dataset, plan, outer, fits, baseline)
            for outer, baseline, *fits in zip(outers, *fitted, strict=True)
        ]
    unfinished = tuple(c for c in going_on if c not in candidates[: len(results)])
    beaten = tuple((c, result) for c, result in tried if isinstance(result, Eliminated))
    return ProcedureResult(tuple(built), failed, unfinished, beaten)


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
