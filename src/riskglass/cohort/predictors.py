"""Which columns the model may learn from, and which rows belong together."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from riskglass.cohort.identity.duplicates import joint
from riskglass.cohort.identity.grouping import Grouping
from riskglass.cohort.identity.identifiers import MOST_CATEGORIES, Identifier, find_identifiers
from riskglass.cohort.leaks import Evidence, weigh_column
from riskglass.cohort.levels import codes_as_levels, shareable_levels
from riskglass.cohort.names import names_a_site
from riskglass.core.errors import InputError, quoted
from riskglass.core.findings import Domain, Finding, Severity, column_finding
from riskglass.core.messages import joined, setting
from riskglass.core.records import Ints
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.core.table import LedgerEntry, Table
from riskglass.spec.plan import Plan

_KEEP = "keep it with " + setting("predictors")


@dataclass(frozen=True)
class ExclusionReason:
    """`says` completes a sentence that begins with the column's name.

    `reason` goes in the ledger. Naming the column as a predictor overrules the exclusion unless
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
            "patients, the figures flatter the model: take it out of "
            + setting("predictors")
            + ".",
        )


EMPTY = ExclusionReason("empty-column", "Empty", "is empty for every patient studied", final=True)
CONSTANT = ExclusionReason(
    "constant-column", "One value only", "has the same value for every patient", final=True
)
TICKED = ExclusionReason(
    "constant-column",
    "One value only",
    "has one value and is otherwise empty",
    "If an empty cell means 'no', write that in.",
    final=True,
)
SPARSE = ExclusionReason(
    "empty-column", "Almost empty", "has a value for fewer than five patients", final=True
)
DATE = ExclusionReason(
    "date-column",
    "Date",
    "holds dates",
    "Turn it into an age or a duration to model it, or set it as time to validate by period.",
    final=True,
)
TEXT = ExclusionReason(
    "free-text",
    "Free text",
    "is text that differs from patient to patient",
    "Recode it into a few categories to model it.",
    final=True,
)
RARE = ExclusionReason(
    "rare-levels",
    "Too few patients per level",
    "has fewer than two levels that five or more patients share",
    "List its levels with " + setting("columns.levels") + " if they identify nobody.",
    final=True,
)
COPY_NUMBER = ExclusionReason(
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


def to_identifier(identifier: Identifier) -> ExclusionReason:
    reason, says = _IDENTIFIERS[identifier.names]
    remedy = "If it is a measurement, " + _KEEP + "."
    if identifier.names == "site":
        remedy = "To report by site, name it with " + setting("site") + "."
    elif identifier.names == "personal":
        remedy = "If its values name nobody, " + _KEEP + "."
    elif identifier.names == "code":
        remedy = (
            "If it names patients, name it with "
            + setting("id")
            + ", so that their rows stay together."
        )
    return ExclusionReason("identifier", reason, says, remedy)


def to_leak(how: str) -> ExclusionReason:
    return ExclusionReason(
        "outcome-leak",
        "Restates the outcome",
        how,
        "If it is known before the outcome is, and does not follow from it, " + _KEEP + ".",
        severity="warning",
    )


@dataclass(frozen=True)
class ScreenedColumns:
    """The table with the guards' findings and ledger entries, and what they decided."""

    table: Table
    predictors: tuple[str, ...]
    patient: Ints
    identifier: str | None
    identifiers: frozenset[str]


def guard_columns(
    table: Table,
    plan: Plan,
    *,
    outcome_codings: Sequence[Ints] = (),
    components: Collection[str] = (),
    left_out: Mapping[str, str] | None = None,
) -> ScreenedColumns:
    """Choose the predictors and group the rows.

    `outcome_codings` are the outcome's classes, in each form that a column might restate.
    `components` of a derived outcome are no leak; `left_out` gives reasons decided elsewhere.
    """
    others = [name for name in table.variables if name != plan.outcome]
    identifiers = _identifiers(table, plan, others)
    set_aside = _set_aside(plan, others, left_out or {})
    offered = [name for name in plan.predictors or others if name not in set_aside]
    exclusions = {
        name: _reason_to_exclude(table, plan, name, identifiers.get(name)) for name in others
    }
    record = [name for name in others if exclusions[name] is None]
    grouping = _grouping(table, plan, identifiers, record)
    exclusions |= dict.fromkeys(grouping.copy_numbers(record, plan.outcome), COPY_NUMBER)
    suspects = [name for name in offered if name not in components]
    evidence = _weigh(table, suspects, outcome_codings, grouping.patient)
    for name, found in evidence.items():
        if found.leak and name not in identifiers:
            exclusions[name] = to_leak(found.how)
    kept = [name for name in offered if _stays(table, plan, name, exclusions[name])]
    # Rows that differ only in what the model never sees are copies to the model.
    grouping = grouping.with_copies(kept)
    table, too_rare = shareable_levels(
        codes_as_levels(table, plan, kept), plan, kept, grouping.patient
    )
    exclusions |= dict.fromkeys(too_rare, RARE)
    kept = [name for name in kept if _stays(table, plan, name, exclusions[name])]
    notes = (
        *(LedgerEntry("column-excluded", why, name) for name, why in set_aside.items()),
        *_verdicts({name: exclusions[name] for name in offered}, kept),
        *(_strong(name, e.how) for name, e in evidence.items() if name in kept and not e.leak),
        *_cautions(table, plan, kept),
        *grouping.findings,
    )
    identifier = _patient_column(plan, identifiers)
    named = plan.id is not None or any(found.names == "patient" for found in identifiers.values())
    table = grouping.counted(table, named=named)
    return ScreenedColumns(
        table.noting(*notes), tuple(kept), grouping.patient, identifier, frozenset(identifiers)
    )


def _grouping(
    table: Table, plan: Plan, identifiers: Mapping[str, Identifier], record: Sequence[str]
) -> Grouping:
    """Rows joined by identifiers, and by being copies on the columns of `record`."""
    sets = [name for name, found in identifiers.items() if found.names == "set"]
    naming = [name for name, found in identifiers.items() if found.groups_rows and name not in sets]
    grouping = Grouping.checked(
        table, naming, given=plan.id, site=plan.site, outcomes=[plan.outcome]
    )
    # Copies may differ in a tag, such as a batch or a visit, so the measurements count alone too.
    measured = [name for name in record if table.frame[name].nunique() > MOST_CATEGORIES]
    grouping = replace(grouping, sets=sets).with_copies(record)
    grouping = grouping.with_copies(measured if len(measured) > 2 else ())
    return grouping if plan.id else grouping.with_near_copies(record)


def _identifiers(table: Table, plan: Plan, columns: Sequence[str]) -> dict[str, Identifier]:
    unassigned = [
        name
        for name in columns
        if name not in (plan.id, plan.site, plan.time, *plan.design_columns.values())
    ]
    given = [] if plan.id is None else [Identifier(plan.id, "patient")]
    found = find_identifiers(table, unassigned, given=plan.id)
    # Someone who has listed a column's levels has seen that they name nobody.
    listed = {name for name, column in plan.columns.items() if column.levels}
    found = [each for each in found if each.names != "personal" or each.column not in listed]
    declared = [Identifier(name, "personal") for name in unassigned if name in table.identifiers]
    return {each.column: each for each in (*declared, *given, *found)}


def _patient_column(plan: Plan, identifiers: Mapping[str, Identifier]) -> str | None:
    """For private output: a patient's identifier before a record's, and a code before a name."""
    naming = [found for found in identifiers.values() if found.names in ("patient", "record")]
    naming.sort(key=lambda found: (found.names != "patient", "name" in found.column.casefold()))
    return plan.id or (naming[0].column if naming else None)


def _set_aside(plan: Plan, columns: Sequence[str], left_out: Mapping[str, str]) -> dict[str, str]:
    """The columns that the settings keep from the model, each with its reason."""
    parts = (
        (plan.time, "Orders the rows in time"),
        (plan.site, "Names the site"),
        (plan.id, "Patient identifier"),
    )
    reasons = {
        **dict.fromkeys(columns if plan.predictors else (), "Not among the named predictors"),
        **left_out,
        **dict.fromkeys(plan.exclude, "Excluded in the settings"),
        **{name: reason for name, reason in parts if name is not None},
    }
    named = plan.predictors or ()
    return {name: reasons[name] for name in columns if name in reasons and name not in named}


def _reason_to_exclude(
    table: Table, plan: Plan, name: str, identifier: Identifier | None
) -> ExclusionReason | None:
    """What can be said against a column without looking at the outcome."""
    variable, column = table.variable(name), table.frame[name]
    distinct = column.nunique()
    if distinct == 0:
        return EMPTY
    if distinct == 1:
        return TICKED if column.hasnans else CONSTANT
    if identifier is not None:
        return to_identifier(identifier)
    if column.count() < SMALLEST_GROUP <= len(column):
        return SPARSE
    if variable.kind == "date":
        return DATE
    if variable.kind == "text":
        return TEXT
    if variable.kind == "numeric":
        return None
    declared = name in plan.columns and (plan.columns[name].kind or plan.columns[name].levels)
    scattered = distinct > max(MOST_CATEGORIES, column.count() / 3)
    return TEXT if scattered and not declared else None


def _weigh(
    table: Table, columns: Sequence[str], outcome_codings: Sequence[Ints], patient: Ints
) -> dict[str, Evidence]:
    evidence: dict[str, Evidence] = {}
    for classes in outcome_codings:
        # One row per patient and class: a patient's own repeats would make any value look telling.
        rows = np.unique(joint(np.c_[patient, classes]), return_index=True)[1]
        for name in columns:
            found = weigh_column(table.variable(name), table.frame[name].iloc[rows], classes[rows])
            if found is not None and (name not in evidence or found.leak > evidence[name].leak):
                evidence[name] = found
    return evidence


def _stays(table: Table, plan: Plan, name: str, exclusion: ExclusionReason | None) -> bool:
    if exclusion is None or plan.predictors is None:
        return exclusion is None
    unusable = exclusion if exclusion.final else _reason_to_exclude(table, plan, name, None)
    if unusable is not None and unusable.final:
        raise InputError(
            f"'{name}' in {table.source} {unusable.says}, so it cannot be a predictor. "
            + joined(["Take it out of " + setting("predictors") + ".", unusable.remedy])
        )
    return True


def _verdicts(
    exclusions: Mapping[str, ExclusionReason | None], kept: Collection[str]
) -> list[Finding | LedgerEntry]:
    notes: list[Finding | LedgerEntry] = []
    upheld = defaultdict(list)
    for name, exclusion in exclusions.items():
        if exclusion is not None and name in kept:
            notes.append(exclusion.overruled(name))
        elif exclusion is not None:
            upheld[exclusion].append(name)
            notes.append(LedgerEntry("column-excluded", exclusion.reason, name))
    return [*notes, *(exclusion.upheld(names) for exclusion, names in upheld.items())]


def _strong(name: str, how: str) -> Finding:
    return column_finding(
        "strong-predictor",
        [name],
        f"'{name}' {how}. It was kept: strength alone is no sign of a leak.",
        "If the outcome was defined from it, or it is only known afterwards, the model "
        "repeats the diagnosis instead of predicting it: leave it out with "
        + setting("exclude")
        + ".",
    )


def _cautions(table: Table, plan: Plan, kept: Sequence[str]) -> list[Finding]:
    """What is worth saying about columns that no guard had to stop."""
    cautions = []
    for name in kept if plan.site is None else ():
        if names_a_site(name) and table.variable(name).kind == "categorical":
            cautions.append(
                column_finding(
                    "site-predictor",
                    [name],
                    f"'{name}' looks like the site of care, and is a predictor. The model "
                    "will know nothing about any other site.",
                    "Use "
                    + setting("site", name)
                    + " to report by site instead. To hold out each site in turn, add "
                    + setting("validation.scheme", "site")
                    + ".",
                    severity="note",
                )
            )
    return cautions
