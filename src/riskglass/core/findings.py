"""What a check has to say. The terminal, the report and results.json show the same findings."""

from collections.abc import Iterable
from typing import Literal, get_args

from riskglass.core.records import Record

Severity = Literal["serious", "warning", "note"]
Domain = Literal["participants", "predictors", "outcome", "analysis"]


class Finding(Record):
    """One thing that the researcher should know.

    Findings are shared with the report, so a message gives counts and never an identifier.
    `code` is permanent and has an entry in docs/findings.md. `domain` is PROBAST+AI's.
    """

    code: str
    severity: Severity
    domain: Domain
    columns: tuple[str, ...] = ()
    message: str
    remedy: str = ""


def column_finding(
    code: str,
    columns: Iterable[str],
    message: str,
    remedy: str,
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
