"""A prediction as a FHIR R4 RiskAssessment."""

from datetime import UTC, date, datetime, timedelta
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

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
from riskglass.web.service.shapes import Prediction


class _Element(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True, extra="forbid"
    )


class Text(_Element):
    text: str


class FhirReference(_Element):
    reference: str


class Period(_Element):
    start: date
    end: date


class RiskAssessmentPrediction(_Element):
    """The risk of the event, of one level of the outcome, or by one horizon."""

    outcome: Text
    probability_decimal: float = Field(ge=0, le=100, description="In percent: 20 is one in five.")
    when_period: Period | None = Field(
        default=None,
        exclude_if=lambda period: period is None,
        description="From today to the horizon, for a time to an event.",
    )
    rationale: str = Field(description="The risk in words, beside the threshold.")


class RiskAssessment(_Element):
    """The part of the FHIR R4 resource that riskglass fills in. Empty lists are left out."""

    resource_type: Literal["RiskAssessment"]
    status: Literal["final"]
    method: Text = Field(description="The model and its version.")
    subject: FhirReference
    occurrence_date_time: datetime
    prediction: list[RiskAssessmentPrediction] = Field(
        exclude_if=lambda entries: not entries, description="Left out if there is no risk."
    )
    note: list[Text] = Field(
        exclude_if=lambda notes: not notes, description="Flags, cautions and the population."
    )


def risk_assessment(model: Model, prediction: Prediction, *, subject: str) -> RiskAssessment:
    outcome, card = model.schema.outcome, model.card
    now = datetime.now(UTC).replace(microsecond=0)
    title = card.title or f"Risk of {outcome.title}"
    version = "" if prediction.version is None else f", version {prediction.version}"
    notes = [*prediction.flags, *([f"Built on: {card.population}"] if card.population else [])]
    notes += prediction.cautions
    notes += [each.message for each in card.cautions if each.code != "no-better-than-chance"]
    return RiskAssessment(
        resource_type="RiskAssessment",
        status="final",
        method=Text(text=f"{title}{version} (riskglass {__version__})"),
        subject=FhirReference(reference=subject),
        occurrence_date_time=now,
        prediction=_entries(outcome, prediction, now.date()),
        note=[Text(text=note) for note in notes],
    )


def _entries(
    outcome: Outcome, prediction: Prediction, today: date
) -> list[RiskAssessmentPrediction]:
    """A horizon is a whenPeriod from today. Without one, FHIR means the patient's whole life."""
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
        end = today + timedelta(days=round(horizon * DAYS_IN[kind.follow_up.unit]))
        risk = (prediction.risk_at or {})[f"{horizon:g}"]
        name, beside = kind.at(horizon).risk_name(), threshold if horizon == kind.horizon else None
        entries.append(_entry(name, risk, beside, Period(start=today, end=end)))
    return entries


def _entry(
    name: str, risk: float, threshold: float | None, period: Period | None = None
) -> RiskAssessmentPrediction:
    words = f"The estimated risk is {percent(risk, 1)}"
    if threshold is not None:
        side = "at or above" if is_positive(risk, threshold) else "below"
        words += f", {side} the threshold of {percent(threshold, 1)}"
    return RiskAssessmentPrediction(
        outcome=Text(text=name),
        # The specification has decimals as percentages, and keeps a range for bounds of certainty.
        probability_decimal=round(100 * risk, 6),
        when_period=period,
        rationale=f"{words}.",
    )
