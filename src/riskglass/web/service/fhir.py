"""A prediction as a FHIR R4 RiskAssessment."""

from datetime import datetime
from typing import Any

from riskglass.core.wording import percent
from riskglass.explain.words import risk_name
from riskglass.study.model import Model
from riskglass.version import __version__
from riskglass.web.service.shapes import Prediction


def risk_assessment(
    model: Model, prediction: Prediction, *, subject: str, at: datetime
) -> dict[str, Any]:
    """One entry of `prediction` for the event, or for each level of a multiclass outcome.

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
        "prediction": [
            _entry(risk_name(outcome, output), prediction.risks[level], prediction.threshold)
            for output, level in enumerate(outcome.risk_levels)
            if level in prediction.risks
        ],
        "note": [{"text": note} for note in notes],
    }
    # FHIR forbids an empty list.
    return {key: value for key, value in resource.items() if value}


def _entry(name: str, risk: float, threshold: float | None) -> dict[str, Any]:
    quantity = {
        "value": round(100 * risk, 6),
        "unit": "%",
        "system": "http://unitsofmeasure.org",
        "code": "%",
    }
    words = f"The estimated risk is {percent(risk, 1)}"
    if threshold is not None:
        side = "at or above" if risk >= threshold else "below"
        words += f", {side} the threshold of {percent(threshold, 1)}"
    return {
        "outcome": {"text": name},
        "probabilityRange": {"low": quantity, "high": quantity},
        "rationale": f"{words}. The range is this one figure, not an interval.",
    }
