"""What the pages show of a finished run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from riskglass.core.findings import Finding, gravest_first
from riskglass.core.records import Estimate, Record
from riskglass.core.wording import number, percent
from riskglass.model.saved import SavedModel
from riskglass.study.predict import PredictionCounts

RISKS, SCORES = "risks.csv", "scores.csv"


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
    ranking_only: bool = False


def read_summary(folder: Path) -> RunSummary | None:
    """None if the results have been removed or damaged."""
    try:
        return RunSummary.model_validate_json((folder / "results.json").read_bytes())
    except (OSError, ValidationError):
        return None


_TITLES = {
    "at_or_above_threshold": "At or above threshold",
    "most_probable": "Most probable",
    "flags": "Flags",
    "line": "Line",
}


class Scored(Record):
    """A table that was given risks, or scores if the model is `ranking_only`.

    `first_rows` are as shown, under `headings`. The first `carried` columns are the file's own.
    """

    rows: int
    flagged: int
    threshold: float | None
    positive: int | None
    headings: tuple[str, ...]
    first_rows: tuple[tuple[str, ...], ...]
    findings: tuple[Finding, ...]
    carried: int = 0
    ranking_only: bool = False
    file: str = RISKS
    horizons: dict[str, str] = {}

    @classmethod
    def of(
        cls, model: SavedModel, written: PredictionCounts, *, file: str, keep: Sequence[str]
    ) -> Self:
        ranks, timed = model.card.ranking_only, model.schema.outcome.follow_up
        carried, horizons = len({*written.identifiers, *keep}), {}
        cells = written.first_rows.astype(object).fillna("")
        own, shown = cells.iloc[:, :carried], cells.iloc[:, carried:]
        if timed:
            horizons = {f"risk_at_{t:g}": f"Risk by {timed.duration(t)}" for t in timed.horizons}
            first = next(iter(horizons))
            shown = shown.drop(columns=first, errors="ignore").rename(columns={"risk": first})
        shown = own.join(shown.drop(columns=["threshold", "caution"], errors="ignore"))

        def text(cell: object) -> str:
            if isinstance(cell, float):
                return number(cell) if ranks else percent(cell, 1)
            return str(cell)

        return cls(
            rows=written.rows,
            flagged=written.flagged,
            threshold=model.shown_threshold,
            positive=None if model.shown_threshold is None else written.positive,
            headings=tuple(shown.columns),
            first_rows=tuple(tuple(map(text, row)) for row in shown.itertuples(index=False)),
            findings=gravest_first(written.findings),
            carried=carried,
            ranking_only=ranks,
            file=file,
            horizons=horizons,
        )

    @property
    def titles(self) -> list[str]:
        own, results = self.headings[: self.carried], self.headings[self.carried :]
        return [*own, *((_TITLES | self.horizons).get(name) or _title(name) for name in results)]


def _title(heading: str) -> str:
    """A column of results in words.

    >>> _title("risk"), _title("score_type_2"), _title("at_least_mild")
    ('Risk', 'Score of type_2', 'mild or worse')
    """
    if heading.startswith("at_least_"):
        return f"{heading.removeprefix('at_least_')} or worse"
    noun, _, level = heading.partition("_")
    if noun not in ("risk", "score"):
        return heading
    return f"{noun.capitalize()} of {level}" if level else noun.capitalize()
