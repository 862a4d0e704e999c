"""A run: its progress, its results and files, and its comparison with others."""

from io import BytesIO
from pathlib import Path
from typing import Annotated, Any
from zipfile import ZIP_DEFLATED, ZipFile

import tomlkit
from fastapi import APIRouter, Query
from starlette.exceptions import HTTPException
from starlette.responses import Response

from riskglass.spec.file import read_settings
from riskglass.spec.shape import with_paths
from riskglass.web.pages import MEASURES, document, page, redirect
from riskglass.web.workbench.bench import Bench, TheRun, show
from riskglass.web.workbench.comparison import JudgedRun, differences, why_not_comparable
from riskglass.web.workbench.store import SIMPLER, RunRecord
from riskglass.web.workbench.summary import RISKS, SCORES, Scored, read_summary
from riskglass.web.workbench.tasks import EQUATION, SCORED
from riskglass.web.workbench.uses import matching_page, simpler_models

router = APIRouter()

# Nothing else in a run's folder can be fetched: above all, not private/.
SERVED = (
    "report.html", "report.docx", "calculator.html", "model.riskglass", "results.json",
    "study.toml", "calculator.xlsx", RISKS, SCORES, EQUATION,
)  # fmt: skip
_OF_SIMPLER = ("calculator.html", "card.html", "calculator.xlsx", "model.riskglass", EQUATION)
_ZIPPED = ("figures", "tables")


@router.get("/runs/{number}")
def run(bench: Bench, entry: TheRun) -> Response:
    folder = bench.store.results_of(entry.number)
    if entry.is_being_matched:
        return matching_page(bench, entry)
    if entry.state != "done":
        return show("unfinished", **_progress_of(bench, entry))
    if entry.task == "score":
        scored = Scored.model_validate_json(_finished(bench, entry, SCORED).read_bytes())
        return show("scored", entry=entry, scored=scored)
    uses = [each for each in bench.store.runs() if each.model == entry.number]
    if entry.task == "import":
        return show("imported", entry=entry, uses=uses, digest=None, simpler={})
    simpler = {name: f"The {SIMPLER[name]}" for name in simpler_models(bench, entry)}
    within = [f"{inner}/{name}" for inner in simpler for name in _OF_SIMPLER]
    return show(
        "finished",
        entry=entry,
        digest=read_summary(_finished(bench, entry, "results.json").parent),
        simpler=simpler,
        files=[name for name in (*SERVED, *within) if (folder / name).is_file()],
        uses=uses,
        model=bench.store.run(entry.model or entry.number),
        folder=folder,
    )


def _finished(bench: Bench, entry: RunRecord, name: str) -> Path:
    path = bench.store.results_of(entry.number) / name
    if entry.state != "done" or not path.exists():
        raise HTTPException(404, f"Run {entry.number} has no {name}.")
    return path


@router.get("/runs/{number}/progress")
def progress(bench: Bench, entry: TheRun) -> Response:
    """The part of the page that changes, or no content once the run has ended."""
    if not entry.active:
        return Response(status_code=204)
    return page("progress.html", **_progress_of(bench, entry))


def _progress_of(bench: Bench, entry: RunRecord) -> dict[str, Any]:
    runner = bench.runner
    return {"entry": entry, "stages": runner.stages(entry), "elapsed": runner.elapsed(entry)}


@router.post("/runs/{number}/cancel")
def cancel(bench: Bench, entry: TheRun) -> Response:
    bench.runner.cancel(entry)
    return redirect(f"/runs/{entry.number}")


@router.post("/runs/{number}/again")
def again(bench: Bench, entry: TheRun) -> Response:
    bench.runner.again(entry)
    return redirect(f"/runs/{entry.number}")


@router.get("/runs/{number}/files/figures-and-tables.zip")
def figures_and_tables(bench: Bench, entry: TheRun) -> Response:
    folder, packed = _finished(bench, entry, "results.json").parent, BytesIO()
    with ZipFile(packed, "w", ZIP_DEFLATED) as archive:
        for path in sorted(path for part in _ZIPPED for path in (folder / part).rglob("*")):
            archive.write(path, path.relative_to(folder))
    name = f"run-{entry.number}-figures-and-tables.zip"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(packed.getvalue(), media_type="application/zip", headers=headers)


@router.get("/runs/{number}/files/study.toml")
def study_file(bench: Bench, entry: TheRun) -> Response:
    """The run's settings, naming its tables as they were uploaded and not as they are kept."""
    settings = read_settings(_finished(bench, entry, "study.toml"))
    settings = with_paths(settings, lambda path: Path(path).name) | {"data": entry.name}
    advice = "# Keep this file in one folder with the tables that it names.\n"
    headers = {"Content-Disposition": f'attachment; filename="run-{entry.number}-study.toml"'}
    return Response(
        advice + tomlkit.dumps(settings), headers=headers, media_type="application/toml"
    )


@router.get("/runs/{number}/files/{name}")
def file(bench: Bench, entry: TheRun, name: str, download: bool = False) -> Response:
    if name not in SERVED:
        raise HTTPException(404, "There is no such file.")
    return _served(bench, entry, name, download=download)


@router.get("/runs/{number}/files/{simpler}/{name}")
def file_of_simpler(
    bench: Bench, entry: TheRun, simpler: str, name: str, download: bool = False
) -> Response:
    if simpler not in SIMPLER or name not in _OF_SIMPLER:
        raise HTTPException(404, "There is no such file.")
    return _served(bench, entry, f"{simpler}/{name}", download=download)


def _served(bench: Bench, entry: RunRecord, name: str, *, download: bool) -> Response:
    shown = name.endswith(".html") and not download
    saved_as = f"run-{entry.number}-{name.replace('/', '-')}"
    return document(_finished(bench, entry, name), download_as=None if shown else saved_as)


@router.get("/runs/{number}/delete")
def ask_to_delete(bench: Bench, entry: TheRun) -> Response:
    uses = [each for each in bench.store.runs() if each.model == entry.number]
    return show("delete", what=f"run {entry.number}", others=uses, back=f"/runs/{entry.number}")


@router.post("/runs/{number}/delete")
def delete(bench: Bench, entry: TheRun) -> Response:
    bench.runner.delete(entry)
    return redirect("/" if entry.model is None else f"/runs/{entry.model}")


@router.get("/compare")
def compare(bench: Bench, run: Annotated[list[int], Query(default_factory=list)]) -> Response:
    offered = [
        JudgedRun(entry, summary, folder)
        for entry in bench.store.runs()[::-1]
        if entry.state == "done"
        and (summary := read_summary(folder := bench.store.results_of(entry.number)))
    ]
    chosen = [each for each in offered if each.entry.number in run]
    return show(
        "compare",
        offered=offered,
        chosen=chosen,
        obstacles=why_not_comparable(chosen),
        differences=differences(chosen),
        subjects={entry.number: entry.subject for entry in bench.store.runs()},
        measures=MEASURES,
    )
