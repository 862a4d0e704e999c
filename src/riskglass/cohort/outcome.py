"""Which classes the outcome has, and which of them is the event."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from riskglass.cohort.design.sampling import names_controls
from riskglass.cohort.levels import as_categorical, find_level, without_unused_levels
from riskglass.cohort.names import names_follow_up
from riskglass.cohort.time_to_event import Ends, read_ends, require_enough_follow_up
from riskglass.core.errors import InputError, quoted, suggestion
from riskglass.core.findings import Finding, Severity, column_finding
from riskglass.core.messages import setting
from riskglass.core.observations import count_patients
from riskglass.core.records import Ints
from riskglass.core.schema import NO_EVENT_SEEN, Outcome, Variable
from riskglass.core.table import Table
from riskglass.core.wording import counted
from riskglass.read.levels import known_grades, yes_or_no
from riskglass.spec.plan import Plan

FEWEST_PATIENTS = 10
MOST_CLASSES = 20
# More whole numbers than this are a count or a score, unless the user says that they are classes.
MOST_INTEGER_CLASSES = 10

_YES_OR_NO = "Make a yes/no column from it, with a cut-off chosen beforehand."
_NOT_A_TIME = (
    "Name the column that says whether the event happened with " + setting("outcome") + ", and "
    "the time to it with " + setting("follow_up") + "."
)


@dataclass(frozen=True)
class CodedOutcome:
    """The rows whose outcome is known. In `table` the outcome has the outcome's levels.

    `recorded` numbers the classes as the file has them, before any are merged into "the rest".
    """

    table: Table
    outcome: Outcome
    recorded: Ints
    ends: Ends | None = None

    @property
    def classes(self) -> Ints:
        return self.table.coded(self.outcome.name).astype(np.int64)


def settle_outcome(table: Table, plan: Plan) -> CodedOutcome:
    """Exclude rows with no outcome and name the classes, or say why that cannot be done."""
    name = plan.outcome
    known = table.without_rows(table.frame[name].isna().to_numpy(), reason="Outcome missing")
    known = known.noting(*missing_outcomes(name, len(table.frame), len(known.frame)))
    _refuse_unless_classes(known, plan)
    listed = as_categorical(table, name).variable(name)
    known = without_unused_levels(as_categorical(known, name), name)
    variable = known.variable(name)
    if plan.follow_up:
        return _at_the_horizon(known, variable, read_ends(known, plan))
    if len(variable.levels) == 1:
        raise InputError(
            f"The outcome '{name}' is '{variable.levels[0]}' in all {len(known.frame):,} rows of "
            f"{table.source} that have one. A model needs patients with and without the event. "
            "If an empty cell means 'no', write that in."
        )
    scale = None
    if plan.order is None and plan.event is None:
        scale = known_grades(variable.levels, f"{name} {variable.label}")
    classes = dict(zip(scale, scale, strict=True)) if scale else _classes(variable, listed, plan)
    outcome = Outcome(
        name=name,
        label=variable.label,
        levels=tuple(dict.fromkeys(classes.values())),
        spellings=_spellings(variable, classes),
        missing_codes=variable.missing_codes,
        ordered=bool(scale or plan.order) and len(set(classes.values())) > 2,
    )
    recorded = known.coded(name).astype(np.int64)
    values = pd.Categorical(known.frame[name].astype(object).map(classes), outcome.levels)
    update = {"levels": outcome.levels, "spellings": outcome.spellings}
    known = known.with_column(variable.model_copy(update=update), values)
    found = [_taken_as_grades(outcome)] if scale else _how_classes_were_read(variable, outcome)
    return CodedOutcome(known.noting(*found), outcome, recorded)


def _at_the_horizon(table: Table, variable: Variable, ends: Ends) -> CodedOutcome:
    """The classes say whether the event was seen by the first horizon."""
    outcome = Outcome(
        name=variable.name,
        label=variable.label,
        levels=(NO_EVENT_SEEN, ends.event),
        spellings=variable.spellings,
        missing_codes=variable.missing_codes,
        follow_up=ends.follow_up,
    )
    seen = ends.had_event_by(ends.follow_up.horizons[0]).astype(np.int64)
    coded = variable.model_copy(update={"levels": outcome.levels, "spellings": {}})
    recorded = table.coded(variable.name).astype(np.int64)
    table = table.with_column(coded, pd.Categorical.from_codes(seen, outcome.levels))
    return CodedOutcome(table, outcome, recorded, ends)


def require_enough_patients(coded: CodedOutcome, patient: Ints) -> None:
    """Refuse a class too rare to learn from and validate on."""
    if coded.ends:
        require_enough_follow_up(coded.ends, patient, coded.table.source)
        return
    outcome, classes = coded.outcome, coded.classes
    counts = [count_patients(patient[classes == k]) for k in range(len(outcome.levels))]
    rarest = int(np.argmin(counts))
    if counts[rarest] >= FEWEST_PATIENTS:
        return
    rows = int((classes == rarest).sum())
    repeats = f" (in {rows:,} rows that repeat them)" if rows != counts[rarest] else ""
    remedy = (
        "" if outcome.binary else ", merge rare classes, or name one class with " + setting("event")
    )
    raise InputError(
        f"Too few events: '{outcome.name}' in {coded.table.source} is "
        f"'{outcome.levels[rarest]}' for only {counted(counts[rarest], 'patient')}{repeats}. With"
        f" fewer than {FEWEST_PATIENTS} in a class, a model can be neither fitted nor validated. "
        "Collect more patients" + remedy + "."
    )


def _refuse_unless_classes(table: Table, plan: Plan) -> None:
    variable, column = table.variable(plan.outcome), table.frame[plan.outcome]
    subject = f"The outcome '{variable.name}' in {table.source}"
    distinct = column.nunique()
    if distinct == 0:
        raise InputError(f"{subject} is empty in every row. Choose another column.")
    if variable.kind == "date":
        raise InputError(f"{subject} holds dates. {_NOT_A_TIME}")
    if distinct <= 2:
        return
    if variable.kind == "numeric":
        declared = bool(plan.order)
        if names_follow_up(variable) and not declared:
            raise InputError(f"{subject} is a follow-up time. {_NOT_A_TIME}")
        if not declared and (distinct > MOST_INTEGER_CLASSES or (column % 1 != 0).any()):
            raise InputError(
                f"{subject} is continuous: it has {distinct:,} different values, from "
                f"{column.min():g} to {column.max():g}. riskglass predicts the risk of a class. "
                f"{_YES_OR_NO}"
            )
    elif column.astype(str).str.fullmatch(r"[\d.,]+ ?\+?").all() and distinct > MOST_CLASSES:
        raise InputError(f"{subject} holds censored times, such as 12+. {_NOT_A_TIME}")
    if distinct > MOST_CLASSES:
        raise InputError(
            f"{subject} has {distinct:,} different values, and riskglass predicts at most "
            f"{MOST_CLASSES} classes. Group them, or choose another column."
        )


def _classes(variable: Variable, listed: Variable, plan: Plan) -> dict[str, str]:
    """Each recorded level's class, in the order of the classes."""
    levels = variable.levels
    event = None if plan.event is None else _named(variable, listed, plan.event, "event")
    if plan.order:
        levels = _in_order(variable, listed, plan.order)
        if event is not None and (len(levels) > 2 or event != levels[-1]):
            raise InputError(
                f"event = '{event}' contradicts order, which asks for the risk of each level of "
                f"'{variable.name}' up to '{levels[-1]}'. Remove one of the two."
            )
        return {level: level for level in levels}
    if event is None and len(levels) > 2:
        return {level: level for level in levels}
    event = _understood_event(variable) if event is None else event
    others = [level for level in levels if level != event]
    rest = others[0] if len(others) == 1 else f"not {event}"
    return {**dict.fromkeys(others, rest), event: event}


def _named(variable: Variable, listed: Variable, text: str, key: str) -> str:
    level = find_level(variable, text)
    if level is not None:
        return level
    if find_level(listed, text) is not None:
        raise InputError(
            f"The {key} names '{text}', but no eligible patient has that value of "
            f"'{variable.name}'. They have {quoted(variable.levels, most=MOST_CLASSES)}."
        )
    raise InputError(
        f"The {key} names '{text}', which is not a value of the outcome '{variable.name}'. "
        f"{suggestion(text, variable.levels)}"
    )


def _in_order(variable: Variable, listed: Variable, order: Sequence[str]) -> tuple[str, ...]:
    levels = tuple(_named(variable, listed, text, "order") for text in order)
    if sorted(levels) != sorted(variable.levels):
        raise InputError(
            f"order must list each level of '{variable.name}' once, from least to most severe. "
            f"It lists {quoted(order, most=MOST_CLASSES)}; the levels are "
            f"{quoted(variable.levels, most=MOST_CLASSES)}."
        )
    return levels


def _understood_event(variable: Variable) -> str:
    meanings = {yes_or_no(level): level for level in variable.levels}
    if set(meanings) == {True, False}:
        return meanings[True]
    first, second = variable.levels
    if names_controls(first) != names_controls(second):
        return second if names_controls(first) else first
    raise InputError(
        f"The outcome '{variable.name}' is '{first}' or '{second}', and riskglass will not guess "
        "which is the event. Use "
        + setting("event", first)
        + " or "
        + setting("event", second)
        + "."
    )


def _spellings(variable: Variable, classes: dict[str, str]) -> dict[str, str]:
    written = {text: classes[level] for text, level in variable.spellings.items()}
    return written | {level: merged for level, merged in classes.items() if level != merged}


def missing_outcomes(name: str, rows: int, known: int) -> list[Finding]:
    if known == rows:
        return []
    return [
        Finding(
            code="outcome-missing",
            severity="warning" if rows - known > 0.05 * rows else "note",
            domain="outcome",
            columns=(name,),
            message=f"The outcome '{name}' is missing in {rows - known:,} of {rows:,} rows, "
            "which were excluded.",
            remedy="If those patients differ from the rest, the risks may not hold for them.",
        )
    ]


def _taken_as_grades(outcome: Outcome) -> Finding:
    message = (
        f"The levels of '{outcome.name}' were taken as grades, from the least severe to the most: "
        f"{quoted(outcome.levels, most=MOST_CLASSES)}."
    )
    remedy = (
        "If they run another way, list them with " + setting("order") + ". If they have no order, "
        "use " + setting("order", []) + "."
    )  # fmt: skip
    name = outcome.name
    return column_finding(
        "outcome-ordered", [name], message, remedy, severity="note", domain="outcome"
    )


def _how_classes_were_read(variable: Variable, outcome: Outcome) -> list[Finding]:
    name = outcome.name
    unknown = (
        "If a value means unknown, list it with " + setting("columns.missing_codes", of=name) + "."
    )
    # 0, 1, 2 are grades; yes, no, unsure and 0, 1, 9 are a yes/no answer that some did not give.
    answers = {yes_or_no(level) for level in variable.levels}
    doubtful = answers == {True, False, None} and "2" not in variable.levels
    if len(variable.levels) > len(outcome.levels):
        others = len(variable.levels) - 1
        code = "event-against-rest"
        message = f"The model predicts '{outcome.event}' against the other {others} levels of "
        message += f"'{name}' taken together."
        remedy = "To predict every level, name no event with " + setting("event") + ". " + unknown
    elif not outcome.binary and doubtful:
        code = "outcome-codes"
        message = f"'{name}' has other values beside yes and no, so each of "
        message += f"{quoted(outcome.levels, most=MOST_CLASSES)} was taken as a class."
        remedy = unknown
    elif not outcome.binary and not outcome.ordered and all(map(str.isdigit, outcome.levels)):
        code = "outcome-codes"
        message = f"The numbers in '{name}' were taken as {len(outcome.levels)} separate classes: "
        message += f"{quoted(outcome.levels, most=MOST_CLASSES)}."
        remedy = "If they are grades, list them with " + setting("order") + ". " + unknown
    else:
        return []
    severity: Severity = "warning" if doubtful else "note"
    return [column_finding(code, [name], message, remedy, severity=severity, domain="outcome")]
