"""The roles that the user has declared, with --map, [derive.map] or [columns.NAME]."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from riskglass.clinical.answers import QUESTIONS, AnswerRole
from riskglass.clinical.measurements import MEASUREMENTS
from riskglass.core.errors import InputError, quoted, suggestion
from riskglass.core.table import Table
from riskglass.spec.data import ColumnSettings

# Stands for an empty cell in a coding.
BLANK = "blank"


@dataclass(frozen=True)
class Source:
    """Where a role's values are. With no columns, the user has said that there are none.

    Of several columns, a measurement is the mean of those present, and an answer is yes if any is.
    `coding` gives the answer that a cell means: True for yes or male, None for neither.
    """

    role: str
    columns: tuple[str, ...]
    unit: str = ""
    coding: Mapping[str, bool | None] = field(default_factory=dict)
    mapped: bool = False


def declared_sources(
    table: Table, mapped: Mapping[str, str], columns: Mapping[str, ColumnSettings]
) -> list[Source]:
    """Every declaration, those of the map first."""
    parsed = (_parsed(table, _known(role), text) for role, text in mapped.items())
    sources = [replace(source, mapped=True) for source in parsed]
    taken = {column: source for source in sources for column in source.columns}
    for name, settings in columns.items():
        if not settings.role or settings.role == "none" or name not in table.variables:
            continue
        role = _known(settings.role)
        if name not in taken:
            sources.append(Source(role, (name,)))
        elif taken[name].role != role:
            raise InputError(
                f"Column '{name}' is declared as both {role} and {taken[name].role}. Keep one."
            )
    measures = [c for source in sources if source.role in MEASUREMENTS for c in source.columns]
    if twice := sorted({column for column in measures if measures.count(column) > 1}):
        raise InputError(f"Column {quoted(twice)} is mapped twice. Give each measurement its own.")
    return sources


def _known(role: str) -> str:
    roles = [*MEASUREMENTS, *QUESTIONS]
    if role.casefold() not in roles:
        raise InputError(f"'{role}' is not a role. {suggestion(role, roles)}")
    return role.casefold()


def _columns(text: str, known: Collection[str]) -> tuple[str, ...] | None:
    for names in ([text], [text.strip()], [part.strip() for part in text.split("+")]):
        if all(name in known for name in names):
            return tuple(names)
    return None


def _parsed(table: Table, role: str, text: str) -> Source:
    """Read COLUMN[+COLUMN][:UNIT], where a column's own name may hold a colon or a plus."""
    head, detail = text, ""
    if _columns(text, table.variables) is None and ":" in text:
        head, _, detail = text.rpartition(":")
    columns = _columns(head, table.variables)
    if columns is None and text.strip().casefold() == "none":
        return Source(role, ())
    if columns is None:
        columns = tuple(table.variable(part.strip()).name for part in head.split("+"))
    if not detail.strip():
        return Source(role, columns)
    if role in QUESTIONS:
        return Source(role, columns, coding=_coding(QUESTIONS[role], detail))
    return Source(role, columns, unit=MEASUREMENTS[role].unit(detail.strip()).name)


def _coding(question: AnswerRole, text: str) -> dict[str, bool | None]:
    no, yes = question.answers
    answers = {no: False, yes: True, "unknown": None}
    coding: dict[str, bool | None] = {}
    for pair in text.split(","):
        cell, _, answer = (part.strip().casefold() for part in pair.rpartition("="))
        if answer not in answers:
            cell, answer = answer, cell
        if answer not in answers or not cell or cell in coding:
            raise InputError(
                f"Could not read '{text}' as the coding of {question.role}. "
                f"Say once what each value means, as in 1={yes},2={no},9=unknown."
            )
        coding[cell] = answers[answer]
    return coding
