"""One model's HTTP interface, and the page that documents it."""

import json
from typing import Any

from fastapi import FastAPI, Request
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.responses import JSONResponse, Response

from riskglass.outcomes.kinds import kind_of
from riskglass.study.model import Model
from riskglass.version import __version__
from riskglass.web.pages import new_app, page
from riskglass.web.service import shapes
from riskglass.web.service.fhir import RiskAssessment, risk_assessment
from riskglass.web.service.predictions import PredictionService


def _refusal(meaning: str) -> dict[str, Any]:
    schema = {"$ref": "#/components/schemas/Problem"}
    return {"description": meaning, "content": {"application/json": {"schema": schema}}}


_REFUSALS: dict[int | str, dict[str, Any]] = {
    status: _refusal(meaning)
    for status, meaning in {
        400: "The body cannot be read, or the host's name is not the server's.",
        401: "The token is missing or wrong.",
        403: "The request came from another site's page.",
        413: "The body is over the size limit.",
    }.items()
}
_REFUSALS[422] = {
    "description": "A field is missing, unknown or unusable.",
    "model": shapes.Problem,
}


class _Fhir(JSONResponse):
    media_type = "application/fhir+json"


def model_app(model: Model, *, version: int | None = None) -> FastAPI:
    """`version` is the model's number, if it comes from a registry."""
    answers, requests = PredictionService(model, version), shapes.requests_of(model)
    outcome = model.schema.outcome
    title = model.card.title or f"Risk of {kind_of(outcome).title}"
    app = new_app(
        title=title,
        description=model.card.population or "",
        version=__version__,
        responses=_REFUSALS,
        generate_unique_id_function=lambda route: route.name,
    )

    @app.get("/health", status_code=204, summary="Whether the service is up")
    async def health() -> Response:
        return Response(status_code=204)

    _add_predictions(app, answers, requests)
    _add_descriptions(app, answers)
    # The gate checks the token, so FastAPI does not know of it.
    described = app.openapi()
    described["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    described["security"] = [{"token": []}]
    return app


def _json(answer: BaseModel) -> Response:
    return Response(answer.model_dump_json(), media_type="application/json")


def _add_predictions(app: FastAPI, answers: PredictionService, requests: shapes.Requests) -> None:
    @app.post("/predict", response_model=shapes.Prediction, summary="One patient’s risk")
    async def predict(body: requests.one) -> Response:  # type: ignore[name-defined]
        return _json(
            answers.predict_cached(body) or (await run_in_threadpool(answers.predict, body))[0]
        )

    many = f"The risks of up to {shapes.MOST_PREDICTED:,} patients"

    @app.post("/predict/batch", response_model=shapes.Predictions, summary=many)
    def predict_batch(body: requests.many) -> Response:  # type: ignore[name-defined]
        return _json(shapes.Predictions(predictions=answers.predict(body)))

    @app.post("/explain", response_model=shapes.Explained, summary="One patient’s risk, explained")
    def explain(body: requests.one) -> Response:  # type: ignore[name-defined]
        return _json(answers.explain(body)[0])

    few = f"Explanations for up to {shapes.MOST_EXPLAINED} patients"

    @app.post("/explain/batch", response_model=shapes.Explanations, summary=few)
    def explain_batch(body: requests.few) -> Response:  # type: ignore[name-defined]
        return _json(shapes.Explanations(explanations=answers.explain(body)))

    fhir = "One patient’s risk as a FHIR R4 RiskAssessment, in percent"

    # FastAPI would describe a refusal as FHIR too, and it is plain JSON.
    refused: dict[int | str, Any] = {422: _refusal(_REFUSALS[422]["description"])}

    @app.post("/fhir/RiskAssessment", response_class=_Fhir, responses=refused, summary=fhir)
    def assess(body: requests.assessed) -> RiskAssessment:  # type: ignore[name-defined]
        answers.model.require_risks()
        (found,) = answers.predict(body)
        return risk_assessment(answers.model, found, subject=body.subject)


def _add_descriptions(app: FastAPI, answers: PredictionService) -> None:
    model = answers.model
    description = shapes.Description(
        title=model.card.title,
        population=model.card.population,
        version=answers.version,
        outcome=model.schema.outcome,
        predictors=model.schema.only(model.predictors).predictors,
        threshold=None if model.card.ranking_only else model.risk_model.threshold,
        validated=model.card.validated,
        cautions=tuple(finding.message for finding in model.card.cautions),
    )

    @app.get("/model", response_model=shapes.Description, summary="What the model is and asks for")
    async def describe() -> Response:
        return _json(description)

    @app.get("/", include_in_schema=False)
    @app.get("/docs", include_in_schema=False)
    def docs(request: Request) -> Response:
        return page(
            "service/docs.html",
            api=app.openapi(),
            model=description,
            trusted=model.beats_chance,
            registry=answers.version is not None,
            address=str(request.base_url),
            expected=shapes.expected,
            bodies=_example_bodies(model),
        )


def _example_bodies(model: Model) -> dict[str, str]:
    patient = shapes.example_of(model)
    one, many = {"patient": patient}, {"patients": [patient]}
    bodies = {
        "/predict": one,
        "/predict/batch": many,
        "/explain": one,
        "/explain/batch": many,
        "/fhir/RiskAssessment": {"subject": "Patient/example", **one},
    }
    return {path: json.dumps(body, indent=2, ensure_ascii=False) for path, body in bodies.items()}
