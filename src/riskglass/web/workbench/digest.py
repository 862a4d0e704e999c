"""What the pages show of a finished run."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from riskglass.core.estimate import Estimate
from riskglass.core.findings import Finding
from riskglass.core.records import Record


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


class Digest(BaseModel):
    """Part of results.json. Other keys are ignored, so that older runs stay readable."""

    title: str | None = None
    outcome: _Outcome
    cohort: _Cohort
    predictors: tuple[str, ...]
    validated: dict[str, Estimate]
    verdict: _Verdict
    settings: dict[str, Any] = {}


def digest_of(folder: Path) -> Digest | None:
    """None if the results have been removed or damaged."""
    try:
        return Digest.model_validate_json((folder / "results.json").read_bytes())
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
