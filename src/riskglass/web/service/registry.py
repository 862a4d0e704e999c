"""Serving whichever version a registry names, and the pages where a person decides which."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from apscheduler.schedulers.background import BackgroundScheduler
from fastapi import FastAPI, Form
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from riskglass.core.errors import InputError
from riskglass.study.upkeep.registry import Registry
from riskglass.web.pages import MEASURES, document, new_app, page, redirect
from riskglass.web.privacy import log
from riskglass.web.service.api import model_app
from riskglass.web.service.upkeep import UpkeepSchedule

POLL_SECONDS = 1


class RegistryService:
    """An ASGI application that loads a new version in full before it replaces the old one.

    So each request is answered by one whole version, and says which. If a version cannot be
    loaded, the last one goes on serving and `trouble` says why.
    """

    def __init__(
        self, registry: Registry, *, upkeep: UpkeepSchedule | None = None, trust: bool = False
    ) -> None:
        self.registry = registry
        self.upkeep = upkeep
        self.trouble = ""
        self._trust = trust
        self._lock = threading.Lock()
        self._scheduler = BackgroundScheduler(
            timezone=UTC, job_defaults={"coalesce": True, "misfire_grace_time": None}
        )
        self._pages = new_app(openapi_url=None, lifespan=self._lifespan)
        add_versions_pages(self._pages, self)
        self.number = registry.current().number
        self._app = self._load(self.number)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        own = scope["type"] == "lifespan" or scope["path"].startswith("/versions")
        await (self._pages if own else self._app)(scope, receive, send)

    def refresh(self) -> None:
        """Serve the registry's current version, if it has changed."""
        with self._lock:
            try:
                number = self.registry.current().number
                if number != self.number:
                    self._app, self.number = self._load(number), number
                    log.info("Version %d is now served.", number)
                self.trouble = ""
            except InputError as error:
                if self.trouble != str(error):
                    log.warning("Version %d is still served: %s", self.number, error)
                self.trouble = str(error)

    @property
    def next_round(self) -> datetime | None:
        job: Any = self._scheduler.get_job("upkeep")
        return job and job.next_run_time  # type: ignore[no-any-return]

    def tend_now(self) -> None:
        self._scheduler.modify_job("upkeep", next_run_time=datetime.now(UTC))

    def _load(self, number: int) -> FastAPI:
        return model_app(self.registry.load(number, trust=self._trust), version=number)

    @asynccontextmanager
    async def _lifespan(self, app: FastAPI) -> AsyncIterator[None]:
        self._scheduler.add_job(self.refresh, "interval", seconds=POLL_SECONDS)
        if upkeep := self.upkeep:
            # The first round is at once: a server that restarts daily would never reach it.
            self._scheduler.add_job(
                upkeep.run, "interval", id="upkeep", hours=upkeep.hours,
                next_run_time=datetime.now(UTC),
            )  # fmt: skip
        self._scheduler.start()
        try:
            yield
        finally:
            if upkeep:
                upkeep.close()
            self._scheduler.shutdown()


_CHECKS_SHOWN = 20


def add_versions_pages(app: FastAPI, service: RegistryService) -> None:
    _add_overview(app, service)
    _add_decisions(app, service)
    _add_reports(app, service)


def _add_overview(app: FastAPI, service: RegistryService) -> None:
    registry = service.registry

    @app.get("/versions")
    def overview(started: bool = False) -> Response:
        service.refresh()
        versions, upkeep = registry.versions(), service.upkeep
        return page(
            "service/versions.html",
            registry=True,
            serving=service.number,
            trouble=service.trouble,
            proposal=registry.proposal(),
            versions=versions[::-1],
            reported={each.number for each in versions if (each.folder / "report.html").is_file()},
            decisions=registry.decisions()[::-1],
            checks=registry.checks()[::-1][:_CHECKS_SHOWN],
            upkeep=upkeep,
            at_work=upkeep and (upkeep.job or started),
            stages=job.stages if upkeep and (job := upkeep.job) else {},
            next_round=service.next_round,
            measures=MEASURES,
        )

    @app.get("/versions/progress")
    def progress() -> Response:
        job = service.upkeep and service.upkeep.job
        return page("progress.html", stages=job.stages) if job else Response(status_code=204)


def _add_decisions(app: FastAPI, service: RegistryService) -> None:
    registry = service.registry

    @app.post("/versions/tend")
    def tend() -> Response:
        if service.upkeep is None:
            raise InputError(
                "No table is watched. Start the service with `riskglass serve --watch TABLE`."
            )
        service.tend_now()
        return redirect("/versions?started=1")

    @app.post("/versions/decide")
    def decide(
        action: Annotated[Literal["confirm", "decline", "rollback"], Form()],
        version: Annotated[int, Form()],
        by: Annotated[str, Form(max_length=200)] = "",
        reason: Annotated[str, Form(max_length=2000)] = "",
    ) -> Response:
        if not by.strip():
            raise InputError("Give your name. It is kept with the decision.")
        if action == "rollback":
            registry.rollback(version, by=by, reason=reason)
        else:
            answer = registry.confirm if action == "confirm" else registry.decline
            answer(version, by=by, reason=reason)
        service.refresh()
        return redirect("/versions")


def _add_reports(app: FastAPI, service: RegistryService) -> None:
    registry = service.registry

    @app.get("/versions/{number}/{name}.html")
    def of_version(number: int, name: Literal["report", "calculator"]) -> Response:
        return document(registry.version(number).folder / f"{name}.html")

    @app.get("/versions/checks/{number}/report.html")
    def of_check(number: int) -> Response:
        for check in registry.checks():
            if check.number == number:
                return document(check.folder / "report.html")
        raise HTTPException(404, "There is no such check.")
