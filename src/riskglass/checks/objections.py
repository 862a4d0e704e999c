"""Why a column should not be a predictor, in words for the ledger and for a finding."""

from dataclasses import dataclass

from riskglass.checks.identifiers import Identifier
from riskglass.core.errors import quoted
from riskglass.core.findings import Domain, Finding, Severity

_KEEP = "name it in --predictors"


@dataclass(frozen=True)
class Objection:
    """`says` completes a sentence that begins with the column's name.

    `reason` goes in the ledger. Naming the column as a predictor overrules the objection unless
    it is `final`, which means that the column cannot be modelled at all.
    """

    code: str
    reason: str
    says: str
    remedy: str = ""
    severity: Severity = "note"
    final: bool = False
    domain: Domain = "predictors"

    def upheld(self, columns: list[str]) -> Finding:
        subject = quoted(columns) if len(columns) == 1 else f"Each of {quoted(columns)}"
        return Finding(
            code=self.code,
            severity=self.severity,
            domain=self.domain,
            columns=tuple(columns),
            message=f"{subject} {self.says}, so it was left out.",
            remedy=self.remedy,
        )

    def overruled(self, column: str) -> Finding:
        return Finding(
            code=self.code,
            severity="serious" if self.severity == "warning" else "warning",
            domain=self.domain,
            columns=(column,),
            message=f"'{column}' {self.says}. It was kept because it is named as a predictor.",
            remedy="Unless it is known at the time of prediction and will mean the same for new "
            "patients, the figures flatter the model: take it out of --predictors.",
        )


EMPTY = Objection("empty-column", "Empty", "is empty for every patient studied", final=True)
CONSTANT = Objection(
    "constant-column", "One value only", "has the same value for every patient", final=True
)
TICKED = Objection(
    "constant-column",
    "One value only",
    "has one value and is otherwise empty",
    "If an empty cell means 'no', write that in.",
    final=True,
)
SPARSE = Objection(
    "empty-column", "Almost empty", "has a value for fewer than five patients", final=True
)
DATE = Objection(
    "date-column",
    "Date",
    "holds dates",
    "Turn it into an age or a duration to model it, or set it as time to validate by period.",
    final=True,
)
TEXT = Objection(
    "free-text",
    "Free text",
    "is text that differs from patient to patient",
    "Recode it into a few categories to model it.",
    final=True,
)
RARE = Objection(
    "rare-levels",
    "Too few patients per level",
    "has fewer than two levels that five or more patients share",
    "List its levels under [columns] in study.toml if they identify nobody.",
    final=True,
)
COPY_NUMBER = Objection(
    "identifier",
    "Copy number",
    "numbers copies of the same patients, as in a file of several imputations",
    "Fit the original rows, gaps included: values imputed beforehand may carry the outcome.",
    severity="warning",
)

_IDENTIFIERS = {
    "patient": ("Patient identifier", "identifies patients"),
    "record": ("Record identifier", "identifies records"),
    "set": ("Matched set", "identifies sets of patients"),
    "row": ("Row number", "is a row number or a serial number"),
    "personal": ("Personal details", "holds names or contact details"),
    "site": ("Site identifier", "identifies sites"),
    "code": ("Identifier", "is an identifying code"),
}


def to_identifier(identifier: Identifier) -> Objection:
    reason, says = _IDENTIFIERS[identifier.names]
    remedy = f"If it is a measurement, {_KEEP}."
    if identifier.names == "site":
        remedy = "Set it as site in study.toml to report by site."
    elif identifier.names == "personal":
        remedy = f"If its values name nobody, {_KEEP}."
    elif identifier.names == "code":
        remedy = "If it names patients, give it as --id, so that their rows stay together."
    return Objection("identifier", reason, says, remedy)


def to_leak(how: str) -> Objection:
    return Objection(
        "outcome-leak",
        "Restates the outcome",
        how,
        f"If it is known before the outcome is, and does not follow from it, {_KEEP}.",
        severity="warning",
    )
