"""Racing candidates on subsamples, so that only a few are fitted to the whole of a large table.

The race reads only rows that no course holds out, so it is a part of the validated procedure.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from riskglass.core.cohort import Sample
from riskglass.core.records import Floats, Ints
from riskglass.core.seeds import seed_for
from riskglass.core.settings.procedure import Metric
from riskglass.learners.catalogue import LEARNERS
from riskglass.search.candidates import Candidate, Failure
from riskglass.search.course import Course, Split, whole_course
from riskglass.search.folds import deal_patients, strata_of
from riskglass.search.metric import Judge
from riskglass.search.portfolio import candidates_for
from riskglass.search.trials import Trainer

# Each heat trains on one patient in so many, and so many candidates go on from it.
HEATS = ((16, 6), (4, 3))
# A smaller heat would favour the simplest candidates, whatever would win on the whole table.
_FEWEST_ROWS, _FEWEST_OF_A_LEVEL = 3000, 250


@dataclass(frozen=True)
class Beaten:
    """A candidate left behind in a heat on so many `rows`."""

    rows: int


def race(
    trainer: Trainer, entrants: Sequence[Candidate], progress: Callable[[float], None]
) -> dict[str, Beaten | Failure]:
    """Why each candidate that is out is out. Those that tune themselves are not raced."""
    sample, plan = trainer.workers.shared, trainer.plan
    running = [candidate.name for candidate in entrants if not candidate.tuned]
    out: dict[str, Beaten | Failure] = {}
    heats = list(_heats(sample, trainer.courses[0], seed_for(plan.seed, "race")))

    def report(run: int, share: float) -> None:
        progress((run + share) / len(heats))

    for run, (heat, places) in enumerate(heats):
        if len(running) <= places:
            continue
        sized = candidates_for(plan, rows=len(heat.train), schema=sample.schema)
        field = [candidate for candidate in sized if candidate.name in running]
        own = replace(trainer, courses=[whole_course(heat.train, heat.test)])
        results = own.train(field, partial(report, run))
        judge, scores = Judge.of(sample, (heat,)), {}
        for candidate, result in zip(field, results, strict=True):
            if isinstance(result, Failure):
                out[candidate.name] = result
            else:
                stages = result[0].whole.scores
                best = np.argmin([judge.loss(stage, plan.search.metric) for stage in stages])
                scores[candidate.name] = stages[best]
        regressions = {c.name for c in field if LEARNERS[c.learner].regression}
        running = _best_team(scores, regressions, places, judge, plan.search.metric)
        out |= {name: Beaten(len(heat.train)) for name in scores if name not in running}
    return out


def _heats(sample: Sample, course: Course, seed: int) -> Iterator[tuple[Split, int]]:
    def one_in(count: int, rows: Ints) -> Ints:
        place = deal_patients(strata_of(sample)[rows], sample.patient[rows], seed=seed)
        return rows[np.flatnonzero(place % count == 0)]

    (tuning,) = course.inner
    for count, places in HEATS:
        train = one_in(count, tuning.train)
        rarest = np.bincount(sample.outcome[train], minlength=sample.classes).min()
        if len(train) >= _FEWEST_ROWS and rarest >= _FEWEST_OF_A_LEVEL:
            yield Split(train, one_in(count // 4, tuning.test)), places


def _best_team(
    scores: dict[str, Floats], regressions: set[str], places: int, judge: Judge, metric: Metric
) -> list[str]:
    """The best candidate, then whichever blends best with those before it.

    Flexible learners gain most from more rows, so regressions never take every place.
    """
    team: list[str] = []
    while len(team) < min(places, len(scores)):
        free = [name for name in scores if name not in team]
        if len(team) == places - 1 and regressions.issuperset(team):
            free = [name for name in free if name not in regressions] or free
        blends = [np.mean([scores[each] for each in (*team, name)], axis=0) for name in free]
        team.append(free[np.argmin([judge.loss(blend, metric) for blend in blends])])
    return team
