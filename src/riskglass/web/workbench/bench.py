"""What the workbench's pages share."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Request
from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse

from riskglass.core.messages import settings_in
from riskglass.read.limits import MOST_COLUMNS
from riskglass.web.pages import page
from riskglass.web.workbench.runner import Runner
from riskglass.web.workbench.store import RunRecord, Store, Upload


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


def _run(number: int, bench: Bench) -> RunRecord:
    if entry := bench.store.run(number):
        return entry
    raise HTTPException(404, "There is no such run. It may have been deleted.")


async def _form(request: Request) -> AsyncIterator[FormData]:
    async with request.form(max_files=1, max_fields=3 * MOST_COLUMNS) as form:
        yield form


TheTable = Annotated[Upload, Depends(_table)]
TheRun = Annotated[RunRecord, Depends(_run)]
TheForm = Annotated[FormData, Depends(_form)]


def show(template: str, /, **context: Any) -> HTMLResponse:
    return page(f"workbench/{template}.html", settings_in=settings_in, **context)
