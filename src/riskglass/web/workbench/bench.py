"""What the workbench's pages share."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Request
from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse, Response

from riskglass.core.messages import settings_in
from riskglass.read.limits import MOST_COLUMNS
from riskglass.web.pages import page, redirect
from riskglass.web.workbench.runner import Runner
from riskglass.web.workbench.store import RunRecord, Store, Upload

_NEXT = {"files": "columns", "columns": "outcome", "outcome": "design", "design": "review"}


@dataclass(frozen=True)
class Workbench:
    store: Store
    runner: Runner


async def _bench(request: Request) -> Workbench:
    bench: Workbench = request.app.state.bench
    return bench


Bench = Annotated[Workbench, Depends(_bench)]


def _table(number: int, bench: Bench) -> Upload:
    if upload := bench.store.table(number):
        return upload
    raise HTTPException(404, "There is no such table. It may have been deleted.")


def _patients(number: int, bench: Bench) -> Upload:
    if (upload := _table(number, bench)).is_equation:
        raise HTTPException(404, "That is an equation, not a table of patients.")
    return upload


def _run(number: int, bench: Bench) -> RunRecord:
    if entry := bench.store.run(number):
        return entry
    raise HTTPException(404, "There is no such run. It may have been deleted.")


async def _form(request: Request) -> AsyncIterator[FormData]:
    async with request.form(max_files=1, max_fields=3 * MOST_COLUMNS) as form:
        yield form


TheUpload = Annotated[Upload, Depends(_table)]
TheTable = Annotated[Upload, Depends(_patients)]
TheRun = Annotated[RunRecord, Depends(_run)]
TheForm = Annotated[FormData, Depends(_form)]


def onward(table: Upload, form: FormData, here: str, *, ready: bool) -> Response:
    """Go to the step whose button was pressed, or to the next one if this one is `ready`."""
    then = form.get("then")
    if then == "next" and ready:
        then = _NEXT[here]
    return redirect(f"/tables/{table.number}/{then if then in (*_NEXT, 'review') else here}")


def show(template: str, /, **context: Any) -> HTMLResponse:
    return page(f"workbench/{template}.html", settings_in=settings_in, **context)
