"""An uploaded table, and its first two pages: the columns and the outcome."""

import tomllib
from functools import partial
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query
from starlette.responses import Response

from riskglass.clinical.answers import QUESTIONS
from riskglass.clinical.definitions import DEFINITIONS
from riskglass.clinical.measurements import MEASUREMENTS, units_of
from riskglass.core.errors import InputError
from riskglass.core.messages import settings_in
from riskglass.read.levels import yes_or_no
from riskglass.read.sources import sheet_names
from riskglass.study.demo import DEMO_STUDY
from riskglass.study.inspect import ColumnSummary
from riskglass.web.fields import forms_of
from riskglass.web.forms import OUTCOME_PAGE
from riskglass.web.pages import redirect
from riskglass.web.workbench.bench import Bench, TheForm, TheTable, TheUpload, onward, show
from riskglass.web.workbench.choices import (
    Choices,
    file_in,
    roles_of,
    settings_of,
    text_in,
    with_answer,
    with_outcome,
)
from riskglass.web.workbench.columns import with_codes_settled, with_columns
from riskglass.web.workbench.files import further_files
from riskglass.web.workbench.preview import (
    Preview,
    cells_of,
    column_names,
    forget,
    levels_of_outcome,
    offered,
    preview_table,
    without_lost_columns,
)

router = APIRouter(prefix="/tables")
COLUMNS_A_PAGE = 200


@router.post("")
def upload(bench: Bench, form: TheForm) -> Response:
    file = file_in(form)
    table = bench.store.add_table(file.filename or "", file.file, {})
    kept = bench.store.file_of(table)
    if error := preview_table(kept, Choices().for_reading()).error:
        if not (settings_in(error) or column_names(kept, {})):
            # No reading option could make a table of it.
            bench.store.delete(table)
            raise InputError(error)
        bench.store.choose(table, {"unread": True})
    return redirect(f"/tables/{table.number}/columns")


@router.post("/demo")
def demo(bench: Bench) -> Response:
    study = tomllib.loads(DEMO_STUDY.read_text(encoding="utf-8"))
    data = DEMO_STUDY.with_name(study.pop("data"))
    choices = {key: value for key, value in study.items() if key in Choices.model_fields}
    with data.open("rb") as content:
        table = bench.store.add_table(data.name, content, choices | {"effort": "quick"})
    return redirect(f"/tables/{table.number}/columns")


@router.get("/{number}/columns")
def columns(
    bench: Bench, table: TheTable, start: Annotated[int, Query(ge=0)] = 0, reset: bool = False
) -> Response:
    file, choices = bench.store.file_of(table), Choices(**table.choices)
    read = preview_table(file, choices.for_reading())
    _, unclear = with_codes_settled(choices, partial(cells_of, file, choices))
    names = list(read.columns) or column_names(file, choices.reading)
    return show(
        "columns",
        table=table,
        choices=choices,
        look=read,
        summaries=read.columns,
        names=names[start : start + COLUMNS_A_PAGE],
        start=start,
        pages=range(0, len(names), COLUMNS_A_PAGE),
        reset=reset,
        unclear=unclear,
        sheets=sheet_names(file),
        further=further_files(choices.settings),
    )


@router.post("/{number}/columns")
def save_columns(bench: Bench, table: TheTable, form: TheForm) -> Response:
    file, before = bench.store.file_of(table), Choices(**table.choices)
    typed = with_columns(before, form)
    typed, unclear = with_codes_settled(typed, partial(cells_of, file, typed))
    choices = typed
    if choices.reading != before.reading:
        choices = without_lost_columns(file, choices)
    lost, choices = (
        choices != typed,
        with_answer(choices, form, preview_table(file, before.for_reading()).question),
    )
    read = preview_table(file, choices.for_reading())
    bench.store.choose(table, choices.but(unread=before.unread and bool(read.error)).model_dump())
    here, then = f"/tables/{table.number}/columns", text_in(form, "then")
    if lost or (then.isascii() and then.isdecimal()):
        return redirect(f"{here}?reset=1" if lost else f"{here}?start={then}")
    return onward(table, form, "columns", ready=not (unclear or read.error))


@router.get("/{number}/outcome")
def outcome(bench: Bench, table: TheTable) -> Response:
    file, choices = bench.store.file_of(table), Choices(**table.choices)
    read = preview_table(file, choices.for_reading())
    if read.error:
        return redirect(f"/tables/{table.number}/columns")
    columns = _possible_outcomes(file, choices, read)
    taken = {name.casefold() for name in columns}
    definitions = {name: each for name, each in DEFINITIONS.items() if name not in taken}
    derived = [name for name in (choices.outcome, *choices.add) if name in definitions]
    levels = levels_of_outcome(file, choices, columns)
    plain = {yes_or_no(level): level for level in levels} if len(levels) == 2 else {}
    lists = {"times": offered(columns.values(), "numeric", "date")}
    if len(levels) > 2:
        lists["classes"] = [(level, level) for level in levels]
    return show(
        "outcome",
        forms=forms_of(OUTCOME_PAGE, choices.settings, lists),
        table=table,
        choices=choices,
        columns=columns,
        look=preview_table(file, choices.for_outcome()),
        levels=levels,
        event=choices.event or (plain[True] if plain.keys() == {True, False} else ""),
        definitions=definitions,
        derived=derived,
        deriving=settings_of(derived),
        roles={role: _about(role) for role in roles_of(derived)},
    )


def _possible_outcomes(file: Path, choices: Choices, read: Preview) -> dict[str, ColumnSummary]:
    """Making rows one drops a column that changes between them, unless it is the outcome."""
    if "reshape" not in choices.settings:
        return read.columns
    unshaped = preview_table(file, {"reading": choices.reading}).columns
    return read.columns | {
        name: each for name, each in unshaped.items() if name not in read.columns
    }


def _about(role: str) -> tuple[str, tuple[str, ...] | str]:
    """A role's title, with its units or an example of its coding."""
    if role in QUESTIONS:
        no, yes = QUESTIONS[role].answers
        return QUESTIONS[role].title, f"1={yes},2={no}"
    return MEASUREMENTS[role].title, units_of(role)


@router.post("/{number}/outcome")
def save_outcome(bench: Bench, table: TheTable, form: TheForm) -> Response:
    before = Choices(**table.choices)
    choices = with_outcome(before, form)
    bench.store.choose(table, choices.model_dump())
    error = preview_table(bench.store.file_of(table), choices.for_outcome()).error
    return onward(table, form, "outcome", ready=bool(choices.outcome) and not error)


@router.get("/{number}/delete")
def ask_to_delete(bench: Bench, table: TheUpload) -> Response:
    runs = [entry for entry in bench.store.runs() if entry.source == table.number]
    return show("delete", what=table.name, others=runs, back="/")


@router.post("/{number}/delete")
def delete(bench: Bench, table: TheUpload) -> Response:
    bench.runner.delete(table)
    forget()
    return redirect("/")
