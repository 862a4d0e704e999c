"""Monitoring and retraining on a schedule, in a process of its own."""

import threading
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from riskglass.core.errors import InputError
from riskglass.core.messages import Setting, as_study_line, joined, worded
from riskglass.core.progress import Progress
from riskglass.web.jobs import Job, JobResult
from riskglass.web.privacy import log


@dataclass(frozen=True)
class UpkeepResult:
    at: datetime
    ending: JobResult


class UpkeepSchedule:
    """Reads `data` afresh every `hours`. `options` go to `study.upkeep.tending.keep_up`."""

    def __init__(self, registry: Path, data: Path, *, hours: float, **options: Any) -> None:
        self.data = data
        self.hours = hours
        self.last: UpkeepResult | None = None
        self.job: Job | None = None
        self._work = partial(_tend, registry, data, options)
        self._lock = threading.Lock()
        self._closed = False

    def run(self) -> None:
        """Do one round and wait for it, unless one is under way."""
        with self._lock:
            if self._closed or self.job:
                return
            job = self.job = Job(self._work)
        ending = job.wait()
        ending = replace(ending, message=worded(ending.message, as_option))
        self.last, self.job = UpkeepResult(datetime.now(UTC), ending), None
        if ending.state == "refused":
            log.warning("Monitoring could not go on. The versions page says why.")
        else:
            log.info("Monitoring %s. %s", ending.state, ending.message)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if job := self.job:
                job.kill()


def as_option(named: Setting) -> str:
    """A setting as the Versions page names it. That page has no controls, so it is a command.

    >>> as_option(Setting(key="map", of="waist", value="WC:in"))
    '`riskglass serve --map "waist=WC:in"`'
    >>> as_option(Setting(key="reading.decimal", value=","))
    '`riskglass registry tend --decimal ","`'
    """
    section, _, name = named.key.rpartition(".")
    if section != "reading" and named.key not in ("map", "min_events", "jobs", "trust"):
        return as_study_line(named)
    given = "=".join(
        str(each) for each in (named.of, named.value) if each is not None and each is not True
    )
    option = f"--{name.replace('_', '-')}" + (f' "{given}"' if given else "")
    return f"`riskglass {'registry tend' if section else 'serve'} {option}`"


def _tend(registry: Path, data: Path, options: dict[str, Any], progress: Progress) -> str:
    from riskglass.study.upkeep.tending import keep_up

    found = keep_up(registry, data, progress=progress, **options)
    checked = found.check.summary if found.check else "There are too few new patients to monitor."
    if found.retraining.status == "refused":
        # A refusal can quote cells, and so must not pass for a message that is fit to log.
        raise InputError(f"{checked} Retraining could not go on: " + found.retraining.message)
    return joined([checked, found.retraining.message])
