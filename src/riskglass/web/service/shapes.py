"""What the service takes and gives. A patient's fields come from the model's schema."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NotRequired

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    WithJsonSchema,
    create_model,
    with_config,
)

# Before Python 3.12, pydantic cannot use the one in `typing`.
from typing_extensions import TypedDict

from riskglass.core.errors import quoted
from riskglass.core.records import Estimate, Record
from riskglass.core.schema import Outcome, Variable
from riskglass.core.summary import VariableSummary
from riskglass.model.riskmodel import Threshold
from riskglass.read.numbers import number_text
from riskglass.study.model import Model

Value = float | str | bool | None
Patient = Mapping[str, Value]

MOST_PREDICTED, MOST_EXPLAINED = 10_000, 100
_LARGEST, _LONGEST = 1e15, 1_000
_Text = Annotated[str, Field(max_length=_LONGEST)]
_ID = "[A-Za-z0-9.-]{1,64}"
_ADDRESS = f"(https?://[!-~]{{1,500}}/)?(Patient|Group)/{_ID}(/_history/{_ID})?"
_UUID = "urn:uuid:[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"


class Prediction(Record):
    """One patient's risk. With no known predictor there is none, and `risks` is empty."""

    risk: float | None = Field(description="The event's, from 0 to 1; null with over two classes.")
    risks: dict[str, float] = Field(description="From 0 to 1, for each level of the outcome.")
    at_least: dict[str, float] | None = Field(
        description="The risk of each grade or worse; null unless the outcome is ordered."
    )
    scores: dict[str, float] | None = Field(
        default=None,
        exclude_if=lambda scores: scores is None,
        description="In place of risks, from a case-control model with no prevalence: log "
        "likelihood ratios, which rank patients. The threshold is then on their scale.",
    )
    risk_at: dict[str, float] | None = Field(
        description="The risk by each horizon, in the unit of follow-up; `risk` is by the first. "
        "Null unless the outcome is a time to an event."
    )
    event: str | None = Field(description="The level of the outcome that is the event.")
    threshold: float | None = Field(description="The model's decision threshold, from 0 to 1.")
    at_or_above_threshold: bool | None = Field(description="Whether the risk reaches it.")
    most_probable: str | None = Field(description="The likeliest level, with over two classes.")
    flags: list[str] = Field(description="Values that were missing or odd, and what was done.")
    cautions: list[str] = Field(description="A model no better than chance, or a doubtful unit.")
    version: int | None = Field(description="The registry's version that answered.")


class Explained(Prediction):
    """Shapley values of the risk of `level`: `baseline` plus `contributions` is that risk."""

    level: str | None = Field(description="What is explained: the event, or the likeliest level.")
    baseline: float | None = Field(description="The average risk of that level in the cohort.")
    contributions: dict[str, float] = Field(
        description="Each predictor's Shapley value. With the baseline, they add up to the risk."
    )
    standard_errors: dict[str, float] = Field(description="Of the contributions; 0 where exact.")
    sentences: tuple[str, ...] = Field(description="The risk and its main reasons, in words.")


class Predictions(Record):
    """In the order of the patients."""

    predictions: list[Prediction]


class Explanations(Record):
    """In the order of the patients."""

    explanations: list[Explained]


class Description(Record):
    """The served model. `validated` is out of sample, with 95% intervals."""

    title: str | None
    population: str | None
    version: int | None
    outcome: Outcome
    predictors: tuple[Variable, ...]
    threshold: Threshold | None
    validated: dict[str, Estimate]
    cautions: tuple[str, ...]


class FieldProblem(Record):
    field: str = Field(examples=["patient.age"])
    message: str


class Problem(Record):
    """Why a request was refused. It never repeats a patient's value."""

    message: str
    problems: list[FieldProblem]


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid")

    if_unusable: Literal["refuse", "impute"] = Field(
        default="refuse",
        description="For an impossible number or an unknown level: answer 422, or treat it as "
        "missing and flag it, as `riskglass predict` does.",
    )
    map: dict[_Text, _Text] = Field(
        default={},
        description="For a field in another unit or coding, as in `riskglass predict --map`: "
        '{"waist": "waist:in", "sex": "sex:1=male,2=female"}.',
    )


class PatientRequest(_Request):
    patient: Patient


class BatchRequest(_Request):
    patients: list[Patient]


class AssessmentRequest(PatientRequest):
    subject: str = Field(
        pattern=f"^({_ADDRESS}|{_UUID})$",
        description="The FHIR reference to the patient: relative or absolute, perhaps with a "
        "version, or urn:uuid: within a bundle.",
        examples=["Patient/example"],
    )


@dataclass(frozen=True)
class Requests:
    """The bodies that one model takes."""

    one: type[PatientRequest]
    many: type[BatchRequest]
    few: type[BatchRequest]
    assessed: type[AssessmentRequest]


def requests_of(model: Model) -> Requests:
    fields = {
        variable.name: _field(variable, needed=variable.name in model.predictors)
        for variable in model.schema.predictors
    }
    about: Any = {"description": "Send null for an unknown value.", "examples": [example_of(model)]}
    configured = with_config(ConfigDict(extra="forbid", json_schema_extra=about))
    patient: Any = configured(TypedDict("Patient", fields))  # type: ignore[operator]

    def batch(name: str, most: int) -> type[BatchRequest]:
        limits = Field(min_length=1, max_length=most, fail_fast=True)
        return create_model(name, __base__=BatchRequest, patients=(list[patient], limits))

    return Requests(
        one=create_model("OnePatient", __base__=PatientRequest, patient=patient),
        many=batch("PatientsToScore", MOST_PREDICTED),
        few=batch("PatientsToExplain", MOST_EXPLAINED),
        assessed=create_model("PatientToAssess", __base__=AssessmentRequest, patient=patient),
    )


def _field(variable: Variable, *, needed: bool) -> Any:
    schema: dict[str, Any] = {"title": variable.title_with_unit}
    if variable.kind == "categorical":
        schema |= {"type": ["string", "null"], "enum": [*variable.levels, None]}
    else:
        low, high = variable.plausible or (-_LARGEST, _LARGEST)
        schema |= {"type": ["number", "null"], "minimum": low, "maximum": high}
    schema["description"] = expected(variable) if needed else "Accepted, but not used."
    check = PlainValidator(_level if variable.kind == "categorical" else _number)
    kind = Annotated[Any, check, WithJsonSchema(schema)]
    return kind if needed else NotRequired[kind]


def _number(value: object) -> Value:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError("Give a number, without quotes, or null")
    if not abs(value) <= _LARGEST:
        raise ValueError("Give a finite number of at most 15 digits, or null")
    return float(value)


def _level(value: object) -> Value:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int | float):
        return _number(value)
    # Half of a surrogate pair can be written in JSON, but is no text.
    if isinstance(value, str) and value == value[:_LONGEST].encode(errors="ignore").decode():
        return value
    raise ValueError("Give one of the field's levels as text, or null")


def expected(variable: Variable) -> str:
    """What a field takes, in words."""
    if variable.kind == "categorical":
        return f"One of {quoted(variable.levels, most=30)}."
    unit = f" in {variable.unit}" if variable.unit else ""
    span = " to ".join(map(number_text, variable.plausible or ()))
    return f"A number{unit}{', from ' if span else ''}{span}."


def example_of(model: Model) -> dict[str, Any]:
    """A patient made of the cohort's medians and commonest levels."""
    if not (summaries := model.card.summaries) and not model.risk_model.imputes:
        return {each.name: _stated(each) for each in model.schema.predictors}
    return {name: _typical(summaries.get(name)) for name in model.predictors}


def _stated(variable: Variable) -> Value:
    """For a published equation, which has no cohort."""
    if variable.levels:
        return variable.levels[0]
    return sum(variable.observed) / 2 if variable.observed else None


def _typical(summary: VariableSummary | None) -> Value:
    if summary is None:
        return None
    if shares := summary.level_shares:
        return max(shares, key=shares.__getitem__)
    middle = (summary.centiles or {}).get(50, summary.mean)
    return int(middle) if middle is not None and middle % 1 == 0 else middle
