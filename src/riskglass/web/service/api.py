"""One model's HTTP interface, and the page that documents it."""

import json
from datetime import UTC, datetime, timedelta
from typing import Any

from fastapi import FastAPI, Request
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.responses import JSONResponse, Response

from riskglass.core.errors import InputError
from riskglass.core.messages import setting
from riskglass.core.schema import DAYS_IN, Outcome
from riskglass.core.wording import percent
from riskglass.explain.words import risk_name
from riskglass.outcomes.kinds import kind_of
from riskglass.outcomes.time_to_event import TimeToEvent
from riskglass.outcomes.views import is_positive
from riskglass.study.model import Model
from riskglass.version import __version__
from riskglass.web.pages import new_app, page
from riskglass.web.service import shapes
from riskglass.web.service.predictions import PredictionService
from riskglass.web.service.shapes import Prediction


def risk_assessment(
    model: Model, prediction: Prediction, *, subject: str, at: datetime
) -> dict[str, Any]:
    """One entry of `prediction` for the event, for each horizon, or for each of several levels.

    FHIR gives probabilityDecimal no unit, so 0.2 could be read as 20% or as 0.2%. The risk is
    therefore a probabilityRange, which carries its unit, with both ends the same.
    """
    outcome, card = model.schema.outcome, model.card
    title = card.title or f"Risk of {outcome.title}"
    version = "" if prediction.version is None else f", version {prediction.version}"
    notes = [*prediction.flags, *([f"Built on: {card.population}"] if card.population else [])]
    notes += prediction.cautions
    notes += [each.message for each in card.cautions if each.code != "no-better-than-chance"]
    resource = {
        "resourceType": "RiskAssessment",
        "status": "final",
        "method": {"text": f"{title}{version} (riskglass {__version__})"},
        "subject": {"reference": subject},
        "occurrenceDateTime": at.isoformat(timespec="seconds"),
        "prediction": _entries(outcome, prediction, at),
        "note": [{"text": note} for note in notes],
    }
    # FHIR forbids an empty list.
    return {key: value for key, value in resource.items() if value}


def _entries(outcome: Outcome, prediction: Prediction, at: datetime) -> list[dict[str, Any]]:
    """A horizon is a whenPeriod from now. Without one, FHIR means the patient's whole life."""
    kind, threshold = kind_of(outcome), prediction.threshold
    if not isinstance(kind, TimeToEvent):
        return [
            _entry(risk_name(outcome, output), prediction.risks[level], threshold)
            for output, level in enumerate(outcome.risk_levels)
            if level in prediction.risks
        ]
    if kind.follow_up.unit not in DAYS_IN:
        raise InputError(
            "FHIR gives a risk for a period of dates, and this model does not record the unit of "
            "its horizons. Make the model again with " + setting("follow_up_unit") + "."
        )
    entries = []
    for horizon in kind.follow_up.horizons if prediction.risk_at else ():
        end = at + timedelta(days=horizon * DAYS_IN[kind.follow_up.unit])
        period = {"start": at.date().isoformat(), "end": end.date().isoformat()}
        risk, first = (prediction.risk_at or {})[f"{horizon:g}"], horizon == kind.horizon
        entry = _entry(kind.at(horizon).risk_name(), risk, threshold if first else None)
        entries.append(entry | {"whenPeriod": period})
    return entries


def _entry(name: str, risk: float, threshold: float | None) -> dict[str, Any]:
    quantity = {
        "value": round(100 * risk, 6),
        "unit": "%",
        "system": "http://unitsofmeasure.org",
        "code": "%",
    }
    words = f"The estimated risk is {percent(risk, 1)}"
    if threshold is not None:
        side = "at or above" if is_positive(risk, threshold) else "below"
        words += f", {side} the threshold of {percent(threshold, 1)}"
    return {
        "outcome": {"text": name},
        "probabilityRange": {"low": quantity, "high": quantity},
        "rationale": f"{words}. The range is this one figure, not an interval.",
    }


_REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {
        "description": meaning,
        "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Problem"}}},
    }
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

    @app.post("/fhir/RiskAssessment", response_class=_Fhir, summary=fhir)
    def assess(body: requests.assessed) -> dict[str, Any]:  # type: ignore[name-defined]
        answers.model.require_risks()
        (found,) = answers.predict(body)
        return risk_assessment(answers.model, found, subject=body.subject, at=datetime.now(UTC))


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
