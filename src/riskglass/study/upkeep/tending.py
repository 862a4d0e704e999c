"""Keeping a served model up to date.

    registry = start_registry("clinic", "results")   # once
    upkeep = keep_up("clinic", "export.csv")         # on a schedule: monitor, then retrain

`keep_up` is idempotent: on a table that it has seen, it fits nothing and records nothing. A server
runs it in a process of its own, which may be killed at any time:

    python -m riskglass registry tend clinic export.csv --json

That prints `Upkeep` as JSON. It exits with 0, with 3 if there is drift, or with 2 and a message
if it could not do its work, as when another run is at work. A proposal then waits in
`Registry.proposal()` for a person.
"""

from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskglass.cohort.new.matching import match_cohort
from riskglass.core.errors import InputError
from riskglass.core.observations import count_patients
from riskglass.core.progress import Progress, silent
from riskglass.core.records import Record
from riskglass.evaluation.external import origins_in
from riskglass.monitor.drift import FALSE_ALARM
from riskglass.monitor.history import Check
from riskglass.read.sources import Source
from riskglass.spec.data import AS_FOUND, Reading
from riskglass.spec.file import make_plan
from riskglass.study.monitor import FEWEST_PATIENTS, Monitoring, check_drift
from riskglass.study.upkeep.registry import Registry
from riskglass.study.upkeep.retraining import FEWEST_EVENTS, Retraining, retrain


class Upkeep(Record):
    """`check` is None while there are too few new patients to monitor."""

    check: Check | None
    retraining: Retraining

    @property
    def drifted(self) -> bool:
        return self.check is not None and self.check.drifted


def check(
    registry: Registry | str | Path,
    data: Source,
    *,
    map: Mapping[str, str] | None = None,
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
        matched = match_cohort(served, data, reading=reading, map=map, outcome_required=False)
        design = served.card.design.columns if served.card.design else {}
        if design and {*design.values()} <= matched.table.variables.keys():
            # More of the model's own survey.
            sampling = make_plan(outcome=served.schema.outcome.name, **design)
            matched = match_cohort(
                served, data, reading=reading, map=map, outcome_required=False, sampling=sampling
            )
        texts = matched.row_texts(served, key=registry.secret)
        old = texts.surely_in(known)
        doubtful = bool((texts.possibly_in(known) & ~old).any())
        matched = matched.only(~old, reason="The model was trained on this patient")
        if count_patients(matched.patient) < FEWEST_PATIENTS:
            return None
        arrays: tuple[NDArray[Any], ...] = (
            matched.values,
            matched.outcome,
            matched.patient,
            np.array(false_alarm),
        )
        arrays += matched.ends or ()
        key = sha256(b"".join(each.tobytes() for each in arrays)).hexdigest()
        for earlier in registry.checks():
            if (earlier.version, earlier.data) == (number, key):
                return earlier
        own = doubtful or (
            not old.any() and bool(origins_in(served, data, matched.cohort, reading))
        )
        found = check_drift(served, matched, false_alarm=false_alarm, own_patients=own)
        folder = registry.new_folder("checks")
        Monitoring(served, matched, found).write(folder)
        return registry.record_check(
            number, key, drifted=found.drifted, summary=found.headline, folder=folder
        )


def keep_up(
    registry: Registry | str | Path,
    data: Source,
    *,
    map: Mapping[str, str] | None = None,
    false_alarm: float = FALSE_ALARM,
    min_events: int = FEWEST_EVENTS,
    promote: bool = False,
    reading: Reading = AS_FOUND,
    jobs: int | None = None,
    trust: bool = False,
    progress: Progress = silent,
) -> Upkeep:
    """`check`, then `retrain`. What stops the retraining is returned, so the check is not lost."""
    checked = check(registry, data, map=map, false_alarm=false_alarm, reading=reading, trust=trust)
    try:
        retrained = retrain(
            registry, data, min_events=min_events, promote=promote, map=map, reading=reading,
            jobs=jobs, trust=trust, progress=progress,
        )  # fmt: skip
    except InputError as error:
        retrained = Retraining(status="refused", message=str(error))
    return Upkeep(check=checked, retraining=retrained)
