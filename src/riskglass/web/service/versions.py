"""Where a person sees the versions, and confirms, declines or rolls back."""

from typing import TYPE_CHECKING, Annotated, Literal

from fastapi import FastAPI, Form
from starlette.exceptions import HTTPException
from starlette.responses import Response

from riskglass.core.errors import InputError
from riskglass.web.pages import MEASURES, document, page, see

if TYPE_CHECKING:
    from riskglass.web.service.registry import RegistryService

_CHECKS_SHOWN = 20


def add_versions_pages(app: FastAPI, following: "RegistryService") -> None:
    _add_overview(app, following)
    _add_decisions(app, following)
    _add_reports(app, following)


def _add_overview(app: FastAPI, following: "RegistryService") -> None:
    registry = following.registry

    @app.get("/versions")
    def overview(started: bool = False) -> Response:
        following.refresh()
        versions, upkeep = registry.versions(), following.upkeep
        return page(
            "service/versions.html",
            registry=True,
            serving=following.number,
            trouble=following.trouble,
            proposal=registry.proposal(),
            versions=versions[::-1],
            reported={each.number for each in versions if (each.folder / "report.html").is_file()},
            decisions=registry.decisions()[::-1],
            checks=registry.checks()[::-1][:_CHECKS_SHOWN],
            upkeep=upkeep,
            at_work=upkeep and (upkeep.job or started),
            stages=job.stages if upkeep and (job := upkeep.job) else {},
            next_round=following.next_round,
            measures=MEASURES,
        )

    @app.get("/versions/progress")
    def progress() -> Response:
        job = following.upkeep and following.upkeep.job
        return page("progress.html", stages=job.stages) if job else Response(status_code=204)


def _add_decisions(app: FastAPI, following: "RegistryService") -> None:
    registry = following.registry

    @app.post("/versions/tend")
    def tend() -> Response:
        if following.upkeep is None:
            raise InputError(
                "No table is watched. Start the service with `riskglass serve --watch TABLE`."
            )
        following.tend_now()
        return see("/versions?started=1")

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
        following.refresh()
        return see("/versions")


def _add_reports(app: FastAPI, following: "RegistryService") -> None:
    registry = following.registry

    @app.get("/versions/{number}/{name}.html")
    def of_version(number: int, name: Literal["report", "calculator"]) -> Response:
        return document(registry.version(number).folder / f"{name}.html")

    @app.get("/versions/checks/{number}/report.html")
    def of_check(number: int) -> Response:
        for check in registry.checks():
            if check.number == number:
                return document(check.folder / "report.html")
        raise HTTPException(404, "There is no such check.")
