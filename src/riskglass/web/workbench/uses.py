"""Using a run's model on another file: the upload, and matching its columns."""

from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter
from starlette.datastructures import FormData
from starlette.responses import Response

from riskglass.core.errors import InputError
from riskglass.read.sources import sheet_names
from riskglass.spec.data import Reading
from riskglass.spec.section import validated
from riskglass.study.model import Model, load
from riskglass.web.controls import USE_CONTROLS
from riskglass.web.pages import redirect
from riskglass.web.workbench.bench import Bench, TheForm, TheRun, Workbench, show
from riskglass.web.workbench.choices import file_in, reading_in, text_in, texts_in
from riskglass.web.workbench.matching import Match, map_in, matches, opened
from riskglass.web.workbench.store import SIMPLER, RunRecord

router = APIRouter()


@router.post("/runs/{number}/use/{task}")
def use(bench: Bench, entry: TheRun, task: Literal["score", "validate"], form: TheForm) -> Response:
    simpler = text_in(form, "simpler")
    if not entry.has_model or simpler not in ("", *simpler_models(bench, entry)):
        raise InputError(f"Run {entry.number} has no finished model to use.")
    patients, settings = file_in(form), {"reading": {}, "map": {}, "simpler": simpler}
    added = bench.store.add_use(entry, task, patients.filename or "", patients.file, settings)
    return redirect(f"/runs/{added.number}")


@router.post("/runs/{number}/match-again")
def match_again(bench: Bench, entry: TheRun) -> Response:
    """A new run with the same file and choices, so that finished results never change."""
    if entry.model is None or (model := bench.store.run(entry.model)) is None:
        raise InputError(f"Run {entry.number} has no file to match.")
    with bench.store.file_of(entry).open("rb") as file:
        added = bench.store.add_use(model, entry.task, entry.name, file, entry.settings)
    return redirect(f"/runs/{added.number}")


@router.post("/runs/{number}/match")
def match(bench: Bench, entry: TheRun, form: TheForm) -> Response:
    if entry.is_being_matched:
        shown, _, error = _matches(bench, entry)
        settings = entry.settings | {"reading": reading_in(form)}
        if not error:
            asked = [each.variable.name for each in shown if _is_asked_about(each, entry)]
            settings |= {"map": map_in(form, shown, asked_about=asked), **_options_in(form, entry)}
        bench.store.amend(entry, settings)
        # Read in another way, the file may have other columns, which the user must see first.
        if form.get("then") == "next" and not error and settings["reading"] == _reading(entry):
            bench.runner.again(entry)
    return redirect(f"/runs/{entry.number}")


def simpler_models(bench: Workbench, entry: RunRecord) -> list[str]:
    return [name for name in SIMPLER if (bench.store.results_of(entry.number) / name).is_dir()]


def matching_page(bench: Workbench, entry: RunRecord) -> Response:
    shown, headings, error = _matches(bench, entry)
    return show(
        "match",
        entry=entry,
        matches=shown,
        headings=headings,
        error=error,
        asked=[each.variable.name for each in shown if _is_asked_about(each, entry)],
        reading=_reading(entry),
        sheets=sheet_names(bench.store.file_of(entry)),
        labels=USE_CONTROLS,
    )


def _reading(entry: RunRecord) -> dict[str, str]:
    """As a form sends it. Version 0.1.0 stored numbers and truth values."""
    stored = entry.settings.get("reading", {}).items()
    return {key: value if isinstance(value, str) else str(value).lower() for key, value in stored}


def _matches(bench: Workbench, entry: RunRecord) -> tuple[list[Match], list[str], str]:
    """The matches and the file's headings, or else why it cannot be read."""
    outcome, mapped = entry.task == "validate", entry.settings.get("map") or {}
    try:
        model, reading = _model(bench.store.model_of(entry)), validated(Reading, _reading(entry))
        table = opened(model, bench.store.file_of(entry), reading, outcome=outcome)
        return matches(model, table, mapped, outcome=outcome), list(table.names), ""
    except InputError as error:
        return [], [], str(error)


@lru_cache(maxsize=2)
def _model(folder: Path) -> Model:
    # The workbench made this model itself, so it is trusted.
    return load(folder, trust=True)


def _is_asked_about(match: Match, entry: RunRecord) -> bool:
    return f"“{match.variable.name}”" in entry.message


def _options_in(form: FormData, entry: RunRecord) -> dict[str, Any]:
    if entry.task == "score":
        return {"keep": texts_in(form, "keep")}
    given = {key: value for key in USE_CONTROLS if (value := form.get(key))}
    return {"options": {key: value for key, value in given.items() if isinstance(value, str)}}
