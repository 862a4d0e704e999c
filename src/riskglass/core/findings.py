"""The results of checks, which the terminal, the report and results.json all show."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, PlainSerializer, WrapValidator, model_validator

from riskglass.core.messages import Message, Setting, joined, settings_in, worded
from riskglass.core.records import Record

Severity = Literal["serious", "warning", "note"]
Domain = Literal["participants", "predictors", "outcome", "analysis"]
# A string that keeps its settings, and is stored as a report words it.
Text = Annotated[
    str,
    WrapValidator(lambda text, check: text if isinstance(text, Message) else check(text)),
    PlainSerializer(lambda text: worded(text), return_type=str, when_used="json"),
]


class Finding(Record):
    """One thing that the researcher should know.

    Findings are shared with the report, so a message gives counts and never an identifier.
    `code` is permanent and has an entry in docs/reference/findings.md. `domain` is PROBAST+AI's.
    `remedy_parts` stores a remedy that names settings, so that it can be worded again when read.
    """

    code: str
    severity: Severity
    domain: Domain
    columns: tuple[str, ...] = ()
    message: Text
    remedy: Text = ""
    remedy_parts: tuple[str | Setting, ...] = Field(
        default=(), repr=False, exclude_if=lambda parts: not parts
    )

    @model_validator(mode="before")
    @classmethod
    def _keep_settings(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if settings_in(remedy := given.get("remedy", "")):
            return given | {"remedy_parts": remedy.parts}
        if isinstance(stored := given.get("remedy_parts"), list | tuple) and stored:
            parts = [it if isinstance(it, str) else Setting.model_validate(it) for it in stored]
            return given | {"remedy": Message(*parts), "remedy_parts": tuple(parts)}
        return given

    @property
    def text(self) -> str:
        """The message, then the remedy."""
        return joined([self.message, self.remedy])


def column_finding(
    code: str,
    columns: Iterable[str],
    message: str,
    remedy: str = "",
    *,
    severity: Severity = "warning",
    domain: Domain = "predictors",
) -> Finding:
    """A finding about some columns of the table."""
    named = tuple(columns)
    return Finding(
        code=code, severity=severity, domain=domain, columns=named, message=message, remedy=remedy
    )


def gravest_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Order findings by severity, without repeats."""
    order = get_args(Severity)
    return tuple(sorted(dict.fromkeys(findings), key=lambda found: order.index(found.severity)))
