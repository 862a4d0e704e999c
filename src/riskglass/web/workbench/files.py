"""A study in several files, in REDCap or in several rows for a patient: the files page."""

import re
from copy import deepcopy
from itertools import count
from pathlib import Path
from typing import Any

from fastapi import APIRouter
from starlette.datastructures import FormData, UploadFile
from starlette.responses import Response

from riskglass.read.redcap import is_export
from riskglass.read.sources import sheet_names
from riskglass.spec.shape import paths_in
from riskglass.web.fields import Lists, Tree, forms_of, put, value_at
from riskglass.web.forms import FILES_PAGE
from riskglass.web.workbench.bench import Bench, TheForm, TheTable, onward, show
from riskglass.web.workbench.choices import Choices, text_in, with_answer
from riskglass.web.workbench.preview import (
    column_names,
    forget,
    offered,
    preview_table,
    without_lost_columns,
)
from riskglass.web.workbench.store import Store, Upload

router = APIRouter(prefix="/tables")
PURPOSES = {
    "join": ("More about the same patients", "Joined by the patient ID"),
    "append": ("More patients", "With the same columns"),
    "dictionary": ("A REDCap data dictionary", "For labels, choices and identifiers"),
}


def further_files(settings: Tree) -> dict[str, tuple[str, str]]:
    """Each further file or sheet, by its place in the settings, with its name and its purpose."""
    found = {
        f"join.{name}": (join.get("data") or f"Sheet “{join['sheet']}”", "join")
        for name, join in settings.get("join", {}).items()
    }
    found |= {f"append.{name}": (name, "append") for name in settings.get("append", ())}
    if dictionary := value_at(settings, "redcap.dictionary"):
        found["redcap.dictionary"] = (dictionary, "dictionary")
    return found


@router.get("/{number}/files")
def files(bench: Bench, table: TheTable) -> Response:
    file, choices = bench.store.file_of(table), Choices(**table.choices)
    read, names = preview_table(file, choices.for_reading()), column_names(file, choices.reading)
    columns = read.columns or preview_table(file, {"reading": choices.reading}).columns

    def lists(row: Tree) -> Lists:
        own = names
        if "data" in row or "sheet" in row:
            sheet = {"sheet": row["sheet"]} if "sheet" in row else {}
            own = column_names(file.with_name(row.get("data", file.name)), sheet)
        return {
            "own": [(name, name) for name in own],
            "columns": [(name, name) for name in dict.fromkeys([*names, *columns])],
            "dates": offered(columns.values(), "date"),
        }

    index_date, joins, reshape, redcap, durations = forms_of(FILES_PAGE, choices.settings, lists)
    return show(
        "files",
        table=table,
        choices=choices,
        look=read,
        names=names,
        further=further_files(choices.settings),
        purposes=PURPOSES,
        sheets=sheet_names(file),
        index_date=index_date,
        joins=joins,
        forms=[reshape, *([redcap] if redcap.used or is_export(names) else []), durations],
    )


@router.post("/{number}/files")
def save_files(bench: Bench, table: TheTable, form: TheForm) -> Response:
    file, before = bench.store.file_of(table), Choices(**table.choices)
    choices = before.filled(form, *FILES_PAGE).but(id=text_in(form, "id"))
    settings = _without_file(choices.settings, text_in(form, "remove"))
    settings = _with_file(bench.store, table, settings, form)
    choices = choices.but(settings=settings).filled(FormData())
    choices = with_answer(choices, form, preview_table(file, before.for_reading()).question)
    choices = without_lost_columns(file, choices)
    bench.store.choose(table, choices.model_dump())
    for name in {*paths_in(before.settings)} - {*paths_in(choices.settings)}:
        bench.store.discard_file(table, name)
        forget()
    return onward(table, form, "files", ready=not preview_table(file, choices.for_reading()).error)


def _without_file(settings: Tree, place: str) -> Tree:
    settings = deepcopy(settings)
    if place in further_files(settings):
        section, name = place.split(".", 1)
        if section == "append":
            put(settings, [section], [each for each in settings[section] if each != name] or None)
        else:
            put(settings, [section, name], None)
    return settings


def _with_file(store: Store, table: Upload, settings: Tree, form: FormData) -> Tree:
    settings, upload, purpose = deepcopy(settings), form.get("file"), text_in(form, "purpose")
    if sheet := text_in(form, "sheet"):
        _join(settings, sheet, {"sheet": sheet})
    if isinstance(upload, UploadFile) and upload.filename:
        name = store.add_file(table, upload.filename, upload.file)
        if purpose == "append":
            settings["append"] = [*settings.get("append", ()), name]
        elif purpose == "dictionary":
            put(settings, ["redcap", "dictionary"], name)
        else:
            _join(settings, Path(name).stem, {"data": name})
    return settings


def _join(settings: Tree, called: str, source: dict[str, Any]) -> None:
    stem = re.sub(r"\W+", "_", called)
    names = (f"{stem}_{n}" if n > 1 else stem for n in count(1))
    free = next(name for name in names if name not in settings.get("join", {}))
    put(settings, ["join", free], source)
