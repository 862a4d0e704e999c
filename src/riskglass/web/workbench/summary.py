"""What the pages show of a finished run, and whether several runs can be compared."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from riskglass.core.findings import Finding
from riskglass.core.records import Estimate, Record
from riskglass.web.workbench.store import RunRecord


class _Outcome(BaseModel):
    name: str
    event: str | None
    levels: tuple[str, ...]

    @property
    def words(self) -> str:
        return self.name if self.event is None else f"{self.name} = {self.event}"


class _Cohort(BaseModel):
    rows_used: int
    events: int | None
    outcome: dict[str, int]


class _Answer(BaseModel):
    question: str
    text: str


class _Verdict(BaseModel):
    tone: str
    headline: str
    answers: tuple[_Answer, ...] = ()
    worries: tuple[str, ...] = ()


class RunSummary(BaseModel):
    """Part of results.json. Other keys are ignored, so that older runs stay readable."""

    title: str | None = None
    outcome: _Outcome
    cohort: _Cohort
    predictors: tuple[str, ...]
    validated: dict[str, Estimate]
    verdict: _Verdict
    settings: dict[str, Any] = {}


def read_summary(folder: Path) -> RunSummary | None:
    """None if the results have been removed or damaged."""
    try:
        return RunSummary.model_validate_json((folder / "results.json").read_bytes())
    except (OSError, ValidationError):
        return None


class Scored(Record):
    """A table that was given risks. `first_rows` are as shown, under `headings`."""

    rows: int
    flagged: int
    threshold: float | None
    positive: int | None
    headings: tuple[str, ...]
    first_rows: tuple[tuple[str, ...], ...]
    findings: tuple[Finding, ...]


def why_not_comparable(runs: Sequence[tuple[RunRecord, RunSummary]]) -> list[str]:
    """Why each run is not comparable with the first. Other predictors or methods are no bar."""
    return [
        f"Runs {runs[0][0].number} and {other[0].number} {reason}."
        for other in runs[1:]
        for reason in _differences(*runs[0], *other)
    ]


def _differences(
    one: RunRecord, first: RunSummary, two: RunRecord, second: RunSummary
) -> list[str]:
    def differ(section: str, key: str | None = None) -> bool:
        a, b = (each.settings.get(section) or None for each in (first, second))
        return a != b if key is None else (a or {}).get(key) != (b or {}).get(key)

    reasons = []
    if first.outcome != second.outcome:
        outcomes = f"{first.outcome.words}, and {second.outcome.words}"
        reasons.append(f"predict different outcomes ({outcomes})")
    elif any(map(differ, ("follow_up", "follow_up_unit", "horizon", "competing"))):
        reasons.append("differ in their follow-up, horizons or competing events")
    if one.sha256 != two.sha256:
        files = "two versions of " + one.name if one.name == two.name else f"{one.name}, {two.name}"
        return [*reasons, f"were judged on different data ({files})"]
    if reasons:
        return reasons
    if first.cohort != second.cohort or differ("eligibility") or differ("reading", "sheet"):
        reasons.append("were judged on different patients, or label them differently")
    parting = differ("validation", "scheme") or any(map(differ, ("id", "site", "time")))
    if any(map(differ, ("weight", "strata", "psu", "prevalence"))):
        reasons.append("were judged under different sampling designs")
    if one.task != two.task or parting:
        reasons.append("were validated in different ways")
    elif first.settings.get("validation", {}).get("scheme") in ("holdout", "time") and (
        differ("seed") or differ("validation", "holdout")
    ):
        reasons.append("held out different patients")
    return reasons
