"""Keeping a served model up to date.

    registry = start_registry("clinic", "results")   # once
    upkeep = keep_up("clinic", "export.csv")         # on a schedule: monitor, then retrain

`keep_up` is idempotent: on a table that it has seen, it fits nothing and records nothing. A server
runs it in a process of its own, which may be killed at any time:

    python -m riskglass registry tend clinic export.csv --json

That prints `Upkeep` as JSON. It exits with 0, with 3 if there is drift, or with 2 and a message
if it could not do its work, as when another run is at work. A proposal then waits in
`Registry.proposal()` for a person.

A challenger is judged on half of the fresh patients and trained on everyone else in the table.
Nobody judges twice, so trying again and again does not turn luck into a promotion.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from riskglass.checks.outcome import FEWEST_PATIENTS
from riskglass.core.cohort import Cohort, Sample
from riskglass.core.errors import InputError, quoted
from riskglass.core.progress import Progress, silent
from riskglass.core.records import Flags, Record
from riskglass.core.settings.reading import Reading
from riskglass.monitor.drift import FALSE_ALARM
from riskglass.monitor.freshness import Roll, roll_of
from riskglass.monitor.history import Check, Contest, Decision
from riskglass.read.sources import Source
from riskglass.report.monitoring import contest_section
from riskglass.search.workers import Workers, default_jobs
from riskglass.study import intake
from riskglass.study.external.intake import (
    Arrival,
    for_columns_of,
    origins_in,
    pinned,
    receive,
    stored_plan,
)
from riskglass.study.fitting import fit_cohort
from riskglass.study.folder import write_run
from riskglass.study.model import AS_FOUND, Model, load
from riskglass.study.planfile import read_plan
from riskglass.study.upkeep import monitoring
from riskglass.study.upkeep.registry import Registry, is_registry
from riskglass.validate.external import scored
from riskglass.validate.performance import compare, headline
from riskglass.validate.smallcells import patients_in

# Among the patients who judge a challenger, in the rarest class.
FEWEST_EVENTS = 50
_NO_ROLL = (
    "Fresh patients cannot be told from those that version {} was trained on. Give the registry "
    "that table with `riskglass registry start REGISTRY --model MODEL --trained-on TABLE`. Unless "
    "the predictors' values tell patients apart, it and each new table need a patient ID."
)


class Retraining(Record):
    """`waiting` means too few fresh events so far. `refused` comes only from `keep_up`."""

    status: Literal["waiting", "refused", "not-better", "proposed", "promoted"]
    message: str
    decision: Decision | None = None


class Upkeep(Record):
    """`check` is None while there are too few new patients to monitor."""

    check: Check | None
    retraining: Retraining

    @property
    def drifted(self) -> bool:
        return self.check is not None and self.check.drifted


def start_registry(
    folder: str | Path,
    model: str | Path | Model,
    *,
    trained_on: Sequence[Source] = (),
    by: str = "riskglass",
    reading: Reading | None = None,
    trust: bool = False,
) -> Registry:
    """A registry with `model` as its first version. Starting it again changes nothing.

    Retraining needs the tables that the model was `trained_on`, which are checked against its
    fingerprint. A run folder's study.toml says where its table is. Without them, the registry
    serves and monitors, and they can be given later.
    """
    first = model if isinstance(model, Model) else load(model, trust=trust)
    tables = trained_on or (() if isinstance(model, Model) else _table_beside(Path(model)))
    try:
        arrivals = [_training(first, table, reading) for table in tables]
    except InputError:
        # A table that was only found nearby may have changed since. Retraining will ask for it.
        if trained_on:
            raise
        arrivals = []
    behind = {each.fingerprint for each in first.card.origins}
    if trained_on and behind != set().union(*(found for _, found in arrivals)):
        raise InputError(
            f"This model learned from {len(behind)} tables: one to fit it, and the rest to "
            "recalibrate it. Give --trained-on for each."
        )
    registry = Registry(folder) if is_registry(folder) else Registry.create(folder, first, by=by)
    if (
        registry.load(1, trust=trust or first is model).card.model_dump_json()
        != first.card.model_dump_json()
    ):
        raise InputError(f"{folder} is the registry of another model. Name a new folder.")
    if arrivals and not registry.trained_on(1):
        digests: set[bytes] = set()
        for arrival, _ in arrivals:
            digests |= _roll(first, arrival, registry).digests(~np.isnan(arrival.outcome))
        registry.record_training(1, digests)
    return registry


def _table_beside(path: Path) -> tuple[Path, ...]:
    study = (path if path.is_dir() else path.parent) / "study.toml"
    data = read_plan(study).data if study.is_file() else None
    return () if data is None else (Path(data),)


def _training(model: Model, data: Source, reading: Reading | None) -> tuple[Arrival, set[str]]:
    if reading is None:
        stored = Reading(**model.card.settings.get("reading", {}))
        reading = AS_FOUND if isinstance(data, pd.DataFrame) else stored
    arrival = receive(model, data, reading=reading)
    found = origins_in(model, data, arrival.cohort, reading)
    if not found:
        raise InputError(
            f"{arrival.table.source} is not a table that this model was trained on: its values "
            "do not match the model's fingerprint. Give --trained-on the table as it was then."
        )
    return arrival, found


def _roll(model: Model, arrival: Arrival, registry: Registry) -> Roll:
    return roll_of(
        arrival.table, model.predictors, arrival.identifier, arrival.patient, key=registry.secret
    )


def retrain(
    registry: Registry | str | Path,
    data: Source,
    *,
    min_events: int = FEWEST_EVENTS,
    promote: bool = False,
    reading: Reading = AS_FOUND,
    jobs: int | None = None,
    trust: bool = False,
    progress: Progress = silent,
) -> Retraining:
    """Refit with the served model's settings, and propose the challenger if it proves better.

    `data` holds all that the challenger should learn from: old patients and new, or recent ones
    alone. `promote` serves a better challenger without waiting for a person.
    """
    registry = registry if isinstance(registry, Registry) else Registry(registry)
    if min_events < FEWEST_PATIENTS:
        raise InputError(f"--min-events must be {FEWEST_PATIENTS} or more, not {min_events}.")
    with registry.exclusively():
        number = registry.current().number
        served = registry.load(number, trust=trust)
        found = _retrain(registry, number, served, data, reading, min_events, jobs, progress)
        if promote and (waiting := registry.proposal()):
            reason = "Promoted without confirmation, as was asked for."
            decision = registry.confirm(waiting.version, by="riskglass", reason=reason)
            message = f"{waiting.reason} Version {waiting.version} is now served."
            return Retraining(status="promoted", message=message, decision=decision)
        return found


def _retrain(
    registry: Registry,
    number: int,
    served: Model,
    data: Source,
    reading: Reading,
    min_events: int,
    jobs: int | None,
    progress: Progress,
) -> Retraining:
    started = time.monotonic()
    arrival = receive(served, data, reading=reading, labelled=False)
    arrival.refuse_if_misread()
    roll, known = _roll(served, arrival, registry), registry.trained_on(number)
    if (how := roll.recognised_by(known)) is None:
        raise InputError(_NO_ROLL.format(number))
    if np.isnan(arrival.outcome).all():
        return _waiting(0, min_events)
    plan = pinned(served, for_columns_of(arrival.table, stored_plan(served, reading)))
    admitted, lines = intake.admit(data, plan), arrival.table.frame.index
    fresh = ~roll.possibly_in(known) & ~roll.possibly_in(registry.judges())
    aside = fresh & roll.half(plan.seed)
    judging = aside & lines.isin(admitted.table.frame.index) & ~np.isnan(arrival.outcome)
    judges = arrival.only(judging, reason="Not a judge").cohort.sample
    events = int(patients_in(judges.outcome, judges.patient, cells=judges.classes).min())
    if events < min_events:
        return _waiting(events, min_events)
    held = admitted.table.frame.index.isin(lines[aside])
    table = admitted.table.without_rows(held, reason="Set aside to judge against the served model")
    cohort = intake.build_cohort(intake.guard(replace(admitted, table=table), plan), plan)
    _require_same_outcome(cohort, arrival)
    killable = plan.search.time_budget is not None
    with Workers(cohort.sample, jobs=jobs or default_jobs(), killable=killable) as workers:
        run = fit_cohort(cohort, plan, workers, started=started, progress=progress)
        seen = receive(run, data, reading=reading)
        contest = _contest(served, run, judges, seen, judging, events, how)
        folder, extra = registry.new_folder("versions"), [contest_section(contest, number)]
        write_run(run, folder, workers, overwrite=False, progress=progress, extra=extra)
    own = _roll(run, seen, registry)
    decision = registry.record_challenger(
        folder,
        contest,
        against=number,
        trained_on=own.digests(lines.isin(cohort.table.frame.index)),
        judges=roll.digests(judging) | own.digests(judging),
    )
    status: Literal["proposed", "not-better"] = "proposed" if contest.better else "not-better"
    return Retraining(status=status, message=contest.words, decision=decision)


def _waiting(events: int, needed: int) -> Retraining:
    message = (
        f"Nothing was fitted. A challenger needs {needed} fresh patients with each outcome to "
        f"judge it, and there are {events}. Half of the fresh patients judge, and each only once."
    )
    return Retraining(status="waiting", message=message)


def _require_same_outcome(cohort: Cohort, arrival: Arrival) -> None:
    rows = arrival.table.frame.index.get_indexer(cohort.table.frame.index)
    then, now = arrival.schema.outcome.levels, cohort.schema.outcome.levels
    if len(then) != len(now) or not np.array_equal(arrival.outcome[rows], cohort.sample.outcome):
        raise InputError(
            f"The served model's outcome has the levels {quoted(then)}, and {cohort.table.source} "
            f"would give a challenger {quoted(now)}. Write the outcome as it was written then."
        )


def _contest(
    served: Model,
    challenger: Model,
    judges: Sample,
    seen: Arrival,
    judging: Flags,
    events: int,
    how: Literal["identifier", "values"],
) -> Contest:
    old = scored(served.risk_model, judges)
    new = replace(old, risk=challenger.risk_model.risk(seen.values[judging]))
    return Contest(
        patients=len(np.unique(judges.patient)),
        events=events,
        served=headline(old),
        challenger=headline(new),
        differences=compare(new, old).differences,
        recognised_by=how,
    )


def check(
    registry: Registry | str | Path,
    data: Source,
    *,
    false_alarm: float = FALSE_ALARM,
    reading: Reading = AS_FOUND,
    trust: bool = False,
) -> Check | None:
    """Monitor the served model on those of the table's patients that it was not trained on.

    The report is kept in the registry. A table that was checked before gets the same answer.
    """
    registry = registry if isinstance(registry, Registry) else Registry(registry)
    with registry.exclusively():
        number = registry.current().number
        served, known = registry.load(number, trust=trust), registry.trained_on(number)
        arrival = receive(served, data, reading=reading, labelled=False)
        roll = _roll(served, arrival, registry)
        old = roll.surely_in(known)
        doubtful = bool((roll.possibly_in(known) & ~old).any())
        arrival = arrival.only(~old, reason="The model was trained on this patient")
        if len(np.unique(arrival.patient)) < monitoring.FEWEST_PATIENTS:
            return None
        arrays = (arrival.values, arrival.outcome, arrival.patient, np.array(false_alarm))
        key = sha256(b"".join(each.tobytes() for each in arrays)).hexdigest()
        for earlier in registry.checks():
            if (earlier.version, earlier.data) == (number, key):
                return earlier
        own = doubtful or (
            not old.any() and bool(origins_in(served, data, arrival.cohort, reading))
        )
        found = monitoring.survey(served, arrival, false_alarm=false_alarm, own_patients=own)
        folder = registry.new_folder("checks")
        monitoring.Monitoring(served, found).write(folder)
        return registry.record_check(
            number, key, drifted=found.drifted, summary=found.headline, folder=folder
        )


def keep_up(
    registry: Registry | str | Path,
    data: Source,
    *,
    false_alarm: float = FALSE_ALARM,
    min_events: int = FEWEST_EVENTS,
    promote: bool = False,
    reading: Reading = AS_FOUND,
    jobs: int | None = None,
    trust: bool = False,
    progress: Progress = silent,
) -> Upkeep:
    """`check`, then `retrain`. What stops the retraining is returned, so the check is not lost."""
    checked = check(registry, data, false_alarm=false_alarm, reading=reading, trust=trust)
    try:
        retrained = retrain(
            registry, data, min_events=min_events, promote=promote, reading=reading, jobs=jobs,
            trust=trust, progress=progress,
        )  # fmt: skip
    except InputError as error:
        retrained = Retraining(status="refused", message=str(error))
    return Upkeep(check=checked, retraining=retrained)
