"""From a column's cells to its variable and values."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskglass.core.errors import InputError, quoted
from riskglass.core.schema import Variable
from riskglass.core.settings.reading import ColumnSettings
from riskglass.core.wording import counted
from riskglass.read.categories import as_levels, only_look_numeric
from riskglass.read.cells import Note, RawColumn
from riskglass.read.conventions import Conventions
from riskglass.read.draft import Draft
from riskglass.read.kinds import find_kind
from riskglass.read.measurements import as_numbers
from riskglass.read.missing import SPREADSHEET_ERROR, code_text


@dataclass(frozen=True)
class TypedColumn:
    variable: Variable
    values: Any
    notes: tuple[Note, ...]


def type_column(column: RawColumn, file: Conventions, settings: ColumnSettings) -> TypedColumn:
    """Read a column as what the user declared or, failing that, as what it holds."""
    draft = Draft(column, file, settings)
    if column.categories is None and not settings.kind and only_look_numeric(draft):
        draft.column = replace(column, categories=())
    kind = settings.kind or ("categorical" if settings.levels else find_kind(draft))
    readers = {"numeric": as_numbers, "categorical": as_levels, "date": _as_dates, "text": _as_text}
    values, found = readers[kind](draft)
    _account_for_missing(draft)
    fields = {
        "name": column.name,
        "kind": kind,
        "label": column.label,
        "missing_codes": tuple(draft.coded),
        "part": column.part,
        **found,
        **settings.model_dump(exclude_none=True, exclude={"missing_codes", "levels", "tick_all"}),
    }
    return TypedColumn(Variable(**fields), values, tuple(draft.notes))


def _as_dates(draft: Draft) -> tuple[Any, dict[str, Any]]:
    moments = draft.file.moments(draft.column, compact=draft.settings.kind == "date")
    if moments is None:
        problem = "has dates in which either the day or the month could be first"
        remedy = "Set day_first = true or day_first = false under [reading]."
        if draft.settings.kind:
            raise InputError(f"{draft.file.raw.source}: '{draft.column.name}' {problem}. {remedy}")
        draft.tell("ambiguous-dates", "warning", f"{problem}, so it was kept as text.", remedy)
        return _as_text(draft)[0], {"kind": "text"}
    draft.unreadable(draft.present & np.isnat(moments), "a date")
    return np.where(draft.present, moments, np.datetime64("NaT", "us"))[draft.cells.rows], {}


def _as_text(draft: Draft) -> tuple[Any, dict[str, Any]]:
    texts = draft.cells.written()
    texts[~draft.present[draft.cells.rows]] = None
    return texts, {}


def _account_for_missing(draft: Draft) -> None:
    errors = draft.cells.saying(SPREADSHEET_ERROR)
    if count := draft.changed(errors, "Spreadsheet error read as missing"):
        letter = draft.file.raw.letters.get(draft.column.name, "line ")
        places = [f"{letter}{line}" for line in draft.file.raw.lines_of(draft.column, errors)]
        draft.tell(
            "error-cells",
            "warning",
            f"has {counted(count, 'cell')} with a spreadsheet error, read as missing: "
            f"{quoted(places)}.",
            "Repair the formulas and save the file again.",
        )
    for at, text in draft.cells.picked(draft.spelt & ~errors).items():
        if text:
            draft.changed(np.arange(len(errors)) == at, f"'{text}' read as missing")
    for code, covered in draft.coded.items():
        draft.changed(covered & ~draft.spelt, f"Missing code {code_text(code)}")
