"""What riskglass makes of a table under the choices so far."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from riskglass.clinical.definitions import DEFINITIONS
from riskglass.cohort.outcome import MOST_CLASSES
from riskglass.core.errors import InputError, quoted
from riskglass.core.findings import gravest_first
from riskglass.core.questions import Question
from riskglass.read.batches import ReadMode
from riskglass.read.sources import open_table, read_raw
from riskglass.spec.data import Reading
from riskglass.spec.file import make_plan
from riskglass.spec.section import validated
from riskglass.spec.shape import with_paths
from riskglass.study.inspect import ColumnSummary, Inspection, inspect
from riskglass.web.fields import Options, by_name, check_entries, in_labels
from riskglass.web.forms import STUDY_GROUPS
from riskglass.web.workbench.choices import Choices
from riskglass.web.workbench.columns import check_limits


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

    @property
    def fixed(self) -> bool:
        """Whether a regression's terms name the predictors, so that no box can be changed."""
        return bool(self.settings.get("terms"))

    def ticked(self, choices: Choices) -> set[str]:
        """The boxes that the review page shows ticked."""
        if self.fixed:
            return {*self.predictors}
        shown = (each for each in self.columns.values() if each.use != "outcome")
        return {each.name for each in shown if choices.use.get(each.name, each.use == "predictor")}


def beside(file: Path, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Further files are kept beside the table, and stored settings hold only their names."""
    return with_paths(settings, lambda name: str(file.with_name(name)))


def preview_table(file: Path, settings: dict[str, Any]) -> Preview:
    try:
        check_entries(settings, STUDY_GROUPS)
        check_limits(settings.get("columns", {}))
        settings = _checked(by_name(settings, STUDY_GROUPS))
        found = _inspected(file, json.dumps(settings))
    except InputError as error:
        return Preview(settings, error=str(error))
    refusals = (each.message for each in found.findings if each.code == "cannot-fit")
    return Preview(settings, found, next(refusals, ""))


def _checked(settings: dict[str, Any]) -> dict[str, Any]:
    """The plan checks the settings, and turns TOML's dates into text that JSON can hold."""
    try:
        plan = make_plan(**{"outcome": ""} | settings)
    except InputError as error:
        raise InputError(in_labels(str(error), STUDY_GROUPS)) from None
    return plan.model_dump(mode="json", exclude_unset=True)


@lru_cache(maxsize=16)
def _inspected(file: Path, settings: str) -> Inspection:
    return inspect(file, **beside(file, json.loads(settings)))


def forget() -> None:
    """Drop what is remembered of tables, after a file was added or deleted."""
    _inspected.cache_clear()


def column_names(file: Path, reading: Mapping[str, Any]) -> list[str]:
    """The file's headings, even if its cells cannot yet be typed. Empty if it cannot be read."""
    try:
        return list(open_table(file, validated(Reading, reading), ReadMode(True)).names)
    except InputError:
        return []


def without_lost_columns(file: Path, choices: Choices) -> Choices:
    """The choices that still make sense after a change in how the files are read or joined."""
    bare = choices.but(columns={}).for_reading()
    if bare.keys() <= {"reading", "columns", "ordinary"}:
        names = column_names(file, choices.reading)
    else:
        read = preview_table(file, bare)
        names = [] if read.question else list(read.columns)
        names += [choices.outcome] if names and "reshape" in bare else []
    return choices.among(names) if names else choices


def cells_of(file: Path, choices: Choices, name: str) -> Collection[str]:
    """A column's distinct cells, as written. There are none if the file cannot be read."""
    try:
        columns = read_raw(file, validated(Reading, choices.reading)).columns
    except InputError:
        return ()
    return {cell for each in columns if each.name == name for cell in each.cells.written()}


def offered(columns: Iterable[ColumnSummary], *kinds: str) -> Options:
    """The columns of these kinds, or of any, as a list to choose from."""
    return [
        (each.name, f"{each.name}: {each.label}" if each.label else each.name)
        for each in columns
        if not kinds or each.kind in kinds
    ]


def levels_of_outcome(
    file: Path, choices: Choices, columns: Mapping[str, ColumnSummary]
) -> dict[str, int | None]:
    """The values that could be the event, with their rows where these are known."""
    name = choices.outcome
    if name not in columns:
        return dict.fromkeys(DEFINITIONS[name].levels if name in DEFINITIONS else ())
    column: ColumnSummary | None = columns[name]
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
    if settings.get("terms"):
        fixed = preview_table(file, settings)
        return replace(fixed, found=fixed.found or preview_table(file, choices.for_outcome()).found)
    use = {name: used for name, used in choices.use.items() if name != choices.outcome}
    settings["exclude"] = [name for name, used in use.items() if not used]
    final = screened = preview_table(file, settings)
    chosen = screened.predictors
    kept = [name for name in use if use[name] and name not in chosen]
    # A list of predictors would pass for the answer to a question that nobody has seen.
    if screened.found and kept and not screened.question:
        names = [name for name in screened.columns if name in (*chosen, *kept)]
        final = preview_table(file, settings | {"predictors": names})
        if final.found:
            final = replace(final, found=_with_reasons(final.found, screened.found))
    found = final.found or screened.found or preview_table(file, choices.for_outcome()).found
    return Preview(final.settings, found, final.error)


def _with_reasons(named: Inspection, screened: Inspection) -> Inspection:
    """Once predictors are named, the guards pass over the rest. What they said still stands."""
    left_out = {each.name for each in named.columns if each.use == "left out"}
    reasons = {each.name: each.reason for each in screened.columns if each.name in left_out}
    columns = tuple(
        each.model_copy(update={"reason": reasons.get(each.name) or each.reason})
        for each in named.columns
    )
    told = {(each.code, name) for each in named.findings for name in each.columns}
    standing = []
    for found in screened.findings:
        still = [name for name in found.columns if name in left_out]
        if any((found.code, name) not in told for name in still):
            if len(still) < len(found.columns):
                message = f"Still left out: {quoted(still)}. {reasons[still[0]]}."
                found = found.model_copy(update={"columns": tuple(still), "message": message})
            standing.append(found)
    findings = gravest_first((*named.findings, *standing))
    return named.model_copy(update={"columns": columns, "findings": findings})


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
        if study.fixed or all(choices.use.get(name) is False for name in strays):
            return choices, study
        choices = choices.but(use=choices.use | dict.fromkeys(strays, False))
