"""Retraining a served model, and judging the challenger against it.

A challenger is judged on half of the fresh patients and trained on everyone else in the table.
Nobody judges twice, so trying again and again does not turn luck into a promotion.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from riskglass.cohort.build import admit, build_cohort, guard
from riskglass.cohort.derivation import Derivation
from riskglass.cohort.design.weights import with_design_columns
from riskglass.cohort.new.follow_up import patients_by_outcome
from riskglass.cohort.new.matching import MatchedCohort, match_cohort
from riskglass.cohort.new.settings import for_columns_of, in_trained_shape, pinned, stored_plan
from riskglass.cohort.outcome import FEWEST_PATIENTS
from riskglass.core.cohort import Cohort, Dataset
from riskglass.core.errors import InputError, quoted
from riskglass.core.findings import Text
from riskglass.core.messages import setting
from riskglass.core.observations import count_patients
from riskglass.core.progress import Progress, silent
from riskglass.core.records import Flags, Floats, Record
from riskglass.core.schema import Outcome
from riskglass.evaluation.external import scored
from riskglass.evaluation.performance import compare, headline
from riskglass.execution.workers import Workers, default_jobs
from riskglass.monitor.history import ChallengerComparison, Decision
from riskglass.monitor.report import contest_section
from riskglass.read.sources import Source
from riskglass.spec.data import AS_FOUND, Reading
from riskglass.spec.plan import Plan
from riskglass.spec.procedure import Simpler
from riskglass.study.folder import write_folder
from riskglass.study.model import Model
from riskglass.study.stages import fit_cohort
from riskglass.study.upkeep.registry import Registry
from riskglass.training.schemes import inherited_plan

# Among the patients who judge a challenger, in the rarest class.
FEWEST_EVENTS = 50
_UNKNOWN_PATIENTS = (
    "Fresh patients cannot be told from those that version {} was trained on. Give the registry "
    "that table with `riskglass registry start REGISTRY --model MODEL --trained-on TABLE`. Unless "
    "the predictors' values tell patients apart, it and each new table need a patient ID."
)


class Retraining(Record):
    """`waiting` means too few fresh events so far. `refused` comes only from `keep_up`."""

    status: Literal["waiting", "refused", "not-better", "proposed", "promoted"]
    message: Text
    decision: Decision | None = None


@dataclass(frozen=True)
class _TestSet:
    """The fresh patients who judge a challenger: a flag for each row of `matched`.

    `rest` is the eligible table without them, and without others who were set aside.
    """

    matched: MatchedCohort
    rows: Flags
    recognised_by: Literal["identifier", "values"]
    plan: Plan
    rest: Derivation

    @cached_property
    def dataset(self) -> Dataset:
        return self.matched.only(self.rows, reason="Not a test patient").cohort.dataset

    @property
    def events(self) -> int:
        """The test patients in the rarest class."""
        return int(patients_by_outcome(self.dataset).min())


def retrain(
    registry: Registry | str | Path,
    data: Source,
    *,
    map: Mapping[str, str] | None = None,
    min_events: int = FEWEST_EVENTS,
    promote: bool = False,
    reading: Reading = AS_FOUND,
    jobs: int | None = None,
    trust: bool = False,
    progress: Progress = silent,
) -> Retraining:
    """Refit with the served model's settings, and propose the challenger if it proves better.

    `data` holds all that the challenger should learn from: old patients and new, or recent ones
    alone. `promote` serves a better challenger without waiting for a person. With `map`, as in
    `validate`, the challenger still takes the served model's names, units and codes.
    """
    registry = registry if isinstance(registry, Registry) else Registry(registry)
    if min_events < FEWEST_PATIENTS:
        raise InputError(
            setting("min_events") + f" must be {FEWEST_PATIENTS} or more, not {min_events}."
        )
    with registry.exclusively():
        number = registry.current().number
        served = registry.load(number, trust=trust)
        served.require_cohort("Retraining")
        started = time.monotonic()
        data = in_trained_shape(served, data, reading, map, "validate")
        matched = match_cohort(served, data, reading=reading, map=map, outcome_required=False)
        matched.refuse_if_misread()
        if map:
            data, reading = matched.in_model_terms(), AS_FOUND
            matched = match_cohort(served, data, reading=reading, outcome_required=False)
        test_set = _test_set(registry, number, served, data, matched, reading)
        if test_set is None or test_set.events < min_events:
            found = _waiting(test_set.events if test_set else 0, min_events, served.schema.outcome)
        else:
            found = _challenge(
                registry,
                number,
                served,
                data,
                test_set,
                started=started,
                jobs=jobs,
                progress=progress,
            )
        if promote and (waiting := registry.proposal()):
            reason = "Promoted without confirmation, as was asked for."
            decision = registry.confirm(waiting.version, by="riskglass", reason=reason)
            message = f"{waiting.reason} Version {waiting.version} is now served."
            return Retraining(status="promoted", message=message, decision=decision)
        return found


def _test_set(
    registry: Registry,
    number: int,
    served: Model,
    data: Source,
    matched: MatchedCohort,
    reading: Reading,
) -> _TestSet | None:
    """None while the table has no outcomes."""
    texts, known = matched.row_texts(served, key=registry.secret), registry.trained_on(number)
    if (how := texts.recognised_by(known)) is None:
        raise InputError(_UNKNOWN_PATIENTS.format(number))
    if not matched.has_outcome.any():
        return None
    plan = pinned(served, for_columns_of(matched.table, stored_plan(served, reading)))
    admitted, lines = admit(data, plan), matched.table.frame.index
    fresh = ~texts.possibly_in(known) & ~texts.possibly_in(registry.test_patients())
    aside = fresh & texts.half(plan.seed)
    rows = aside & lines.isin(admitted.table.frame.index) & matched.has_outcome
    rows &= served.risk_model.gives_risk(matched.values)
    held = admitted.table.frame.index.isin(lines[aside])
    table = admitted.table.without_rows(held, reason="Set aside to judge against the served model")
    # The test patients are weighted as the challenger's own patients are.
    matched = replace(matched, table=with_design_columns(matched.table, plan), sampling=plan)
    return _TestSet(matched, rows, how, plan, replace(admitted, table=table))


def _challenge(
    registry: Registry,
    number: int,
    served: Model,
    data: Source,
    test_set: _TestSet,
    *,
    started: float,
    jobs: int | None,
    progress: Progress,
) -> Retraining:
    plan, matched = test_set.plan, test_set.matched
    cohort = build_cohort(guard(test_set.rest, plan), plan)
    _require_same_outcome(cohort, matched)
    behind = served.require_cohort("Retraining")
    plan = inherited_plan(plan, cohort.dataset, from_patients=behind.patients)
    alone = plan.model_copy(update={"simpler": Simpler(equation=False, points=False)})
    killable = plan.search.time_budget is not None
    jobs = jobs or default_jobs(cohort.dataset.values.size)
    with Workers(jobs=jobs, killable=killable) as workers:
        run = fit_cohort(cohort, alone, workers, started=started, progress=progress)
        seen = match_cohort(run.model, data, reading=plan.reading)
        contest = _contest(served, run.model.risk_model.risk(seen.values[test_set.rows]), test_set)
        folder = registry.new_folder("versions")
        contents = run.contents(folder, contest_section(contest, number))
        write_folder(contents, folder, overwrite=False, workers=workers.nearby(), progress=progress)
    old, own = (
        matched.row_texts(served, key=registry.secret),
        seen.row_texts(run.model, key=registry.secret),
    )
    decision = registry.record_challenger(
        folder,
        contest,
        against=number,
        trained_on=own.digests(matched.table.frame.index.isin(cohort.table.frame.index)),
        test_patients=old.digests(test_set.rows) | own.digests(test_set.rows),
    )
    if contest.better:
        return Retraining(status="proposed", message=contest.words, decision=decision)
    return Retraining(status="not-better", message=contest.words, decision=decision)


def _waiting(events: int, needed: int, outcome: Outcome) -> Retraining:
    message = (
        f"Nothing was fitted. A challenger needs {needed} fresh patients with each outcome to "
        f"judge it, and there are {events} with the rarest. Half of the fresh patients judge, and "
        "each only once."
    )
    if follow_up := outcome.follow_up:
        when = follow_up.duration(follow_up.horizons[0])
        message += f" Only patients who were followed to {when} count as free of the event."
    return Retraining(status="waiting", message=message)


def _require_same_outcome(cohort: Cohort, matched: MatchedCohort) -> None:
    rows = matched.table.frame.index.get_indexer(cohort.table.frame.index)
    then, now = matched.schema.outcome.levels, cohort.schema.outcome.levels
    if len(then) != len(now) or not np.array_equal(matched.outcome[rows], cohort.dataset.response):
        raise InputError(
            f"The served model's outcome has the levels {quoted(then)}, and {cohort.table.source} "
            f"would give a challenger {quoted(now)}. Write the outcome as it was written then."
        )


def _contest(served: Model, challenger_risk: Floats, test_set: _TestSet) -> ChallengerComparison:
    old = scored(served.risk_model, test_set.dataset)
    new = replace(old, risk=challenger_risk)
    return ChallengerComparison(
        patients=count_patients(test_set.dataset.patient),
        events=test_set.events,
        served=headline(old),
        challenger=headline(new),
        differences=compare(new, old).differences,
        recognised_by=test_set.recognised_by,
    )
