"""What riskglass makes of a table under the choices so far."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from riskglass.clinical.definitions import DEFINITIONS
from riskglass.cohort.outcome import MOST_CLASSES
from riskglass.core.errors import InputError
from riskglass.core.questions import Question
from riskglass.read.sources import read_raw
from riskglass.spec.data import Reading
from riskglass.spec.file import make_plan
from riskglass.spec.section import validated
from riskglass.study.inspect import ColumnSummary, Inspection, inspect
from riskglass.web.workbench.choices import Choices


@dataclass(frozen=True)
class Preview:
    """An inspection as far as one could be made, and what would stop a fit with `settings`."""

    settings: dict[str, Any]
    found: Inspection | None = None
    error: str = ""

    @property
    def columns(self) -> dict[str, ColumnSummary]:
        return {column.name: column for column in self.found.columns} if self.found else {}

    @property
    def predictors(self) -> tuple[str, ...]:
        return self.found.predictors if self.found else ()

    @property
    def question(self) -> Question | None:
        return self.found.question if self.found else None

    def ticked(self, choices: Choices) -> set[str]:
        """The boxes that the review page shows ticked."""
        offered = (each for each in self.columns.values() if each.use != "outcome")
        return {
            each.name for each in offered if choices.use.get(each.name, each.use == "predictor")
        }


def preview_table(file: Path, settings: dict[str, Any]) -> Preview:
    try:
        # The plan checks the settings, and turns TOML's dates into text that JSON can hold.
        plan = make_plan(**{"outcome": ""} | settings)
        settings = plan.model_dump(mode="json", exclude_unset=True)
        found = _inspected(file, json.dumps(settings))
    except InputError as error:
        return Preview(settings, error=str(error))
    refusals = (each.message for each in found.findings if each.code == "cannot-fit")
    return Preview(settings, found, next(refusals, ""))


@lru_cache(maxsize=16)
def _inspected(file: Path, settings: str) -> Inspection:
    return inspect(file, **json.loads(settings))


def forget() -> None:
    """Drop what is remembered of tables, after a deletion."""
    _inspected.cache_clear()


def column_names(file: Path, choices: Choices) -> list[str] | None:
    """The file's headings, even if its cells cannot yet be typed. None if it cannot be read."""
    try:
        return [each.name for each in read_raw(file, validated(Reading, choices.reading)).columns]
    except InputError:
        return None


def cells_of(file: Path, choices: Choices, name: str) -> Collection[str]:
    """A column's distinct cells, as written. There are none if the file cannot be read."""
    try:
        columns = read_raw(file, validated(Reading, choices.reading)).columns
    except InputError:
        return ()
    return {cell for each in columns if each.name == name for cell in each.cells.written()}


def levels_of_outcome(file: Path, choices: Choices, read: Preview) -> dict[str, int | None]:
    """The values that could be the event, with their rows where these are known."""
    name = choices.outcome
    if name not in read.columns:
        return dict.fromkeys(DEFINITIONS[name].levels if name in DEFINITIONS else ())
    column: ColumnSummary | None = read.columns[name]
    if column and column.kind == "numeric":
        as_classes = choices.columns.get(name, {}) | {"kind": "categorical"}
        settings = choices.but(columns=choices.columns | {name: as_classes}).for_reading()
        column = preview_table(file, settings).columns.get(name)
    return dict(column.levels) if column and len(column.levels) <= MOST_CLASSES else {}


def preview_study(file: Path, choices: Choices) -> Preview:
    """The study as it would be fitted. If it cannot be, its columns are still shown."""
    try:
        settings = choices.for_study()
    except InputError as error:
        return Preview({}, preview_table(file, choices.for_outcome()).found, str(error))
    use = {name: used for name, used in choices.use.items() if name != choices.outcome}
    settings["exclude"] = [name for name, used in use.items() if not used]
    final = screened = preview_table(file, settings)
    chosen = screened.predictors
    kept = [name for name in use if use[name] and name not in chosen]
    # A list of predictors would pass for the answer to a question that nobody has seen.
    if screened.found and kept and not screened.question:
        names = [name for name in screened.columns if name in (*chosen, *kept)]
        final = preview_table(file, settings | {"predictors": names})
    found = final.found or screened.found or preview_table(file, choices.for_outcome()).found
    return Preview(final.settings, found, final.error)


def preview_ticked(
    file: Path, choices: Choices, ticked: Collection[str]
) -> tuple[Choices, Preview]:
    """The study with no predictor but these.

    The guards leave some columns out only for the company that they are in. Such a column would
    come back when the others are unticked, although its box was empty.
    """
    while True:
        study = preview_study(file, choices)
        strays = [name for name in study.predictors if name not in ticked]
        if all(choices.use.get(name) is False for name in strays):
            return choices, study
        choices = choices.but(use=choices.use | dict.fromkeys(strays, False))
