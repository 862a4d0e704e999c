"""The workbench as an application, and its first page."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

from fastapi import FastAPI
from starlette.responses import Response

from riskglass.web.pages import new_app
from riskglass.web.workbench import equations, files, review, runs, tables, uses
from riskglass.web.workbench.bench import Bench, Workbench, show
from riskglass.web.workbench.runner import Runner
from riskglass.web.workbench.store import Store
from riskglass.web.workbench.summary import read_summary


def workbench_app(store: Store, *, most_bytes: int, jobs: int | None = None) -> FastAPI:
    """Runs are worked through while the application lives. It closes the store as it ends."""
    runner = Runner(store, jobs=jobs)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        runner.start()
        with closing(store), closing(runner):
            yield

    app = new_app(openapi_url=None, lifespan=lifespan)
    app.state.bench = Workbench(store, runner)
    for pages in (tables, files, review, equations, runs, uses):
        app.include_router(pages.router)

    @app.get("/")
    def home(bench: Bench) -> Response:
        entries = bench.store.runs()
        return show(
            "home",
            tables=bench.store.tables(),
            runs=entries,
            digests={e.number: read_summary(store.results_of(e.number)) for e in entries},
            folder=store.folder,
            most_bytes=most_bytes,
        )

    return app
