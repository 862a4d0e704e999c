"""One monitoring run, and its shifts as findings."""

from collections.abc import Iterator, Sequence

from riskglass.core.estimate import Estimate
from riskglass.core.findings import Domain, Finding
from riskglass.core.records import Record
from riskglass.core.wording import counted
from riskglass.monitor.drift import SLOPE, Aspect, Shift

_RISKS = "Other patients get other risks, so this matters most if calibration has drifted too."
# Aspect -> code, domain, what happened, and what to do.
_SAID: dict[Aspect, tuple[str, Domain, str, str]] = {
    "values": (
        "input-drift",
        "predictors",
        "The values of '{}' have shifted",
        "Look for a new assay, unit or coding before concluding that the patients have changed.",
    ),
    "missing": (
        "missingness-drift",
        "predictors",
        "How often '{}' is missing has changed",
        "Check the export, and whether the measurement is still taken as it was.",
    ),
    "risk": ("risk-drift", "participants", "The risks given have shifted", _RISKS),
    "attribution": (
        "attribution-drift",
        "predictors",
        "What '{}' adds to the risk has shifted",
        _RISKS,
    ),
    "calibration": (
        "calibration-drift",
        "analysis",
        "Risks are off",
        "If the inputs are sound, recalibrate (riskglass validate --update) or retrain.",
    ),
    "discrimination": (
        "discrimination-drift",
        "analysis",
        "The model ranks patients less well than it did",
        "If the inputs are sound, retrain.",
    ),
}


class Surveillance(Record):
    """New patients against a model's stored summaries.

    `measures` is empty until enough outcomes are known. `misread` counts the columns that seem to
    be in another unit or coding; any of them is an alarm.
    """

    rows: int
    patients: int
    with_outcome: int
    false_alarm: float
    shifts: tuple[Shift, ...]
    misread: int
    measures: dict[str, Estimate]
    findings: tuple[Finding, ...]

    @property
    def alarms(self) -> tuple[Shift, ...]:
        return tuple(shift for shift in self.shifts if shift.status == "drift")

    @property
    def drifted(self) -> bool:
        return bool(self.alarms or self.misread)

    @property
    def headline(self) -> str:
        patients = counted(self.patients, "patient")
        if self.misread:
            return f"The unit or coding of {counted(self.misread, 'column')} seems to have changed."
        if self.alarms:
            return (
                f"Drift was found by {len(self.alarms)} of {len(self.shifts)} tests on {patients}."
            )
        return f"No drift was found by {counted(len(self.shifts), 'test')} on {patients}."


def drift_findings(shifts: Sequence[Shift]) -> Iterator[Finding]:
    for shift in shifts:
        if shift.status != "drift":
            continue
        code, domain, said, remedy = _SAID[shift.aspect]
        about = "" if "{}" in said else f" ({shift.subject[0].lower()}{shift.subject[1:]})"
        if shift.aspect == "calibration":
            ways = ("extreme", "cautious") if shift.what == SLOPE else ("high", "low")
            said = f"Risks are now too {ways[shift.size > 0]}"
        yield Finding(
            code=code,
            severity="serious" if domain == "analysis" else "warning",
            domain=domain,
            columns=() if about else (shift.subject,),
            message=f"{said.format(shift.subject)}{about}. {shift.what}: was {shift.then}, now "
            f"{shift.now}.",
            remedy=remedy,
        )


def limit(code: str, message: str, remedy: str = "") -> Finding:
    """What a run could not look at."""
    return Finding(code=code, severity="note", domain="analysis", message=message, remedy=remedy)
