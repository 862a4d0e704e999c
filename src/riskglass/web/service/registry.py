"""Serving whichever version a registry names."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Any

from apscheduler.schedulers.background import BackgroundScheduler
from fastapi import FastAPI
from starlette.types import Receive, Scope, Send

from riskglass.core.errors import InputError
from riskglass.study.upkeep.registry import Registry
from riskglass.web.pages import new_app
from riskglass.web.privacy import log
from riskglass.web.service.api import model_app
from riskglass.web.service.upkeep import UpkeepSchedule
from riskglass.web.service.versions import add_versions_pages

POLL_SECONDS = 1


class RegistryService:
    """An application. A new version is made ready beside the old, then takes over in one step.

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
        self._app = self._made_ready(self.number)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        own = scope["type"] == "lifespan" or scope["path"].startswith("/versions")
        await (self._pages if own else self._app)(scope, receive, send)

    def refresh(self) -> None:
        """Take up a promotion or a rollback."""
        with self._lock:
            try:
                number = self.registry.current().number
                if number != self.number:
                    self._app, self.number = self._made_ready(number), number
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

    def _made_ready(self, number: int) -> FastAPI:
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
