"""What is asked about a table's shape, with the settings that would answer it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from riskglass.clinical.naming import words
from riskglass.cohort.names import vocabulary
from riskglass.cohort.shape.values import Links, date_columns
from riskglass.core.errors import quoted
from riskglass.core.questions import Answer, Question
from riskglass.core.records import Ints
from riskglass.core.table import Table
from riskglass.core.wording import counted
from riskglass.read.cells import RawColumn, RawTable
from riskglass.spec.plan import Plan
from riskglass.spec.section import StudySection
from riskglass.spec.shape import Reshape

_RESULTS = vocabulary("result results value values valuenum val wert ergebnis resultado valor")
_TESTS = vocabulary("test analyte item itemid loinc component parameter variable measure concept")
_NOT_AN_INDEX = vocabulary("birth dob born birthdate birthday death died dod")
_PATIENTS_EXAMINED = 1000
_MOST_DATES = 3
# Beside its results, a long table may have codes, reference ranges and order numbers.
_MOST_NUMBERS = 8


def long_columns(frame: pd.DataFrame, patient: Ints) -> tuple[str, str] | None:
    """The columns of a long table's test names and results, or None if it is not one.

    At repeated visits several measurements change, and the visit explains little of them. In a
    long table one column changes, and its size depends mostly on the name beside it.
    """
    chosen = np.isin(patient, pd.unique(patient)[:_PATIENTS_EXAMINED])
    frame, patient = frame[chosen].reset_index(drop=True), patient[chosen]
    changing = frame.groupby(patient).nunique().gt(1).mean()
    frame = frame[changing.index[changing > 0.2]]
    numbers = {name: _numbers(frame[name]) for name in frame}
    numeric = [name for name in frame if numbers[name].count() > frame[name].count() / 2]
    if len(numeric) > _MOST_NUMBERS:
        return None
    found = []
    for names in frame:
        tests, hinted = frame[names].nunique(), not _TESTS.isdisjoint(words(names))
        counts_visits = names in numeric and numbers[names].min() < 100 and not hinted
        if tests > min(2000, len(frame) / 5) or counts_visits:
            continue
        groups = pd.factorize(frame[names])[0]
        # A reference range, or a test's code beside its name, says nothing of the patient.
        free = [n for n in numeric if n != names and (frame[n].groupby(groups).nunique() > 2).any()]
        explained = {name: _explained(numbers[name], groups) for name in free}
        for values in free:
            named = not _RESULTS.isdisjoint(words(values))
            others = [explained[name] for name in free if name != values]
            alone = len(others) <= 2 and max(others, default=0) < 0.2
            if (alone and explained[values] > 0.6) or (named and (hinted or not others)):
                found.append((hinted, named, round(explained[values], 2), names not in numeric,
                              tests, names, values))  # fmt: skip
    return max(found)[-2:] if found else None


def _numbers(column: pd.Series) -> pd.Series:
    if column.dtype.kind == "f":
        return column
    texts = column.astype(str).str.replace(",", ".").str.lstrip("<>= ")
    return pd.to_numeric(texts, errors="coerce").astype(float)


def _explained(numbers: pd.Series, groups: Ints) -> float:
    """The share of the variance of the ranks that lies between groups, beyond chance."""
    ranks = numbers.rank()
    within = (ranks - ranks.groupby(groups).transform("mean")).pow(2).sum()
    freedom = ranks.count() - len(np.unique(groups[ranks.notna()]))
    return float(1 - within / freedom / ranks.var()) if freedom > 0 and ranks.var() > 0 else 0.0


def answer(
    label: str, section: Sequence[str], given: StudySection, top: dict[str, Any], **changes: Any
) -> Answer:
    """An answer that gives a whole section, such as [join.labs], with some changes."""
    changes = {key: value for key, value in changes.items() if value is not None}
    settings = given.model_dump(mode="json", exclude_defaults=True) | changes
    for name in reversed(section):
        settings, changes = {name: settings}, {name: changes}
    return Answer(label=label, settings=top | settings, changes=top | changes)


def _proposals(
    section: Sequence[str],
    given: Reshape,
    top: dict[str, Any],
    long: tuple[str, str] | None,
    dates: Sequence[str],
    index_dates: Sequence[str],
) -> list[Answer]:
    """The usual ways to one row: safe ones first."""
    names: dict[str, Any] = {"names_from": long[0], "values_from": long[1]} if long else {}
    each = "each test's" if long or given.names_from else "each column's"
    chosen = bool(given.take or (given.names_from and not given.values_from))
    what = "rows" if chosen else "last value"
    answers = [
        answer(
            f"Use {each} {what} by '{date}', on or before '{index}'.",
            section, given, top | {"index_date": index}, **names, date=date,
            take=None if chosen else "last",
        )
        for date in dates[:_MOST_DATES]
        for index in index_dates[:_MOST_DATES]
        if date != index
    ]  # fmt: skip
    names |= {"date": next(iter(dates), None), "any_time": True if dates else None}
    known = "Every row is known by the time that the risk is wanted"
    if chosen:
        return [*answers, answer(f"{known}: use them all.", section, given, top, **names)]
    return answers + [
        answer(f"{known}: use {each} {take} value.", section, given, top, **names, take=take)
        for take in ("first", "last")
    ]


def _index_dates(dates: Sequence[str], plan: Plan) -> list[str]:
    if plan.index_date:
        return [plan.index_date]
    return [name for name in dates if _NOT_AN_INDEX.isdisjoint(words(name))]


def _mixes(long: tuple[str, str]) -> str:
    return f"'{long[1]}' seems to mix the results of several tests, which '{long[0]}' names."


@dataclass(frozen=True)
class RowsAsked:
    """A table with several rows, or a dated row, for a patient. `offered` are its values."""

    raw: RawTable
    links: Links
    identifier: RawColumn
    offered: Sequence[str]
    patients: RawTable
    settings: Reshape
    section: tuple[str, ...]
    plan: Plan

    @cached_property
    def long(self) -> tuple[str, str] | None:
        some = self.links[self.links.patient < np.searchsorted(self.links.counts.cumsum(), 50_000)]
        cells = {
            column.name: column.cells.take(some.row).written()
            for column in self.raw.columns
            if column.name in self.offered and column.name not in self.plan.ordinary
        }
        frame = pd.DataFrame(cells, dtype=object).replace("", None)
        return long_columns(frame, some.patient) if cells and len(some.row) else None

    @cached_property
    def index_dates(self) -> list[str]:
        return _index_dates(date_columns(self.patients), self.plan)

    def about_rows(self) -> Question:
        settings, counts = self.settings, self.links.counts
        long = None if settings.names_from else self.long
        dates = [settings.date] if settings.date else date_columns(self.raw)
        dates = [name for name in dates if name != self.identifier.name]
        dates = [
            name for name in dates if settings.date or name not in self.patients.names
        ] or dates
        ids = pd.unique(self.identifier.cells.take(self.links.pick()[counts > 1]).written())
        said = [f"{self.raw.source} has several rows for {counted(len(ids), 'patient')}."]
        said = [*said[: len(ids)], *([_mixes(long)] if long else [])]
        if dates:
            said.append(
                f"Its rows are dated by {quoted(dates)}, and a value from after the moment of "
                "prediction would flatter the model."
            )
        top = {"id": self.plan.id} if self.plan.id else {}
        return Question(
            code="one-row-per-patient",
            columns=(*(long or ()), *dates),
            text=f"Which rows should stand for a patient? {' '.join(said)}",
            examples=f"IDs with several rows: {quoted(ids, most=5)}." if len(ids) else "",
            answers=tuple(_proposals(self.section, settings, top, long, dates, self.index_dates)),
        )


def about_long_table(table: Table, identifier: str | None, plan: Plan) -> Question | None:
    """The question to ask if the patients' own table has one row for each result."""
    if identifier is None or plan.reshape or not table.frame[identifier].duplicated().any():
        return None
    frame = table.frame[table.frame[identifier].notna()]
    patient = pd.factorize(frame[identifier])[0]
    dates = [name for name, each in table.variables.items() if each.kind == "date"]
    long = long_columns(
        frame.drop(columns=[*{identifier, plan.outcome, *dates} & {*frame}]), patient
    )
    unused = long and plan.predictors is not None and long[1] not in plan.predictors
    if long is None or unused or long[1] in (*plan.ordinary, *plan.exclude):
        return None
    changing = frame[dates].groupby(patient).nunique().gt(1).any()
    own, fixed = list(changing.index[changing]), list(changing.index[~changing])
    answers = _proposals(
        ["reshape"], Reshape(), {"id": identifier}, long, own, _index_dates(fixed, plan)
    )
    stay = Answer(
        label=f"Keep the rows: '{long[1]}' is one measurement, and each row is to get a risk.",
        settings={"ordinary": [*plan.ordinary, long[1]]},
    )
    return Question(
        code="one-row-per-patient",
        columns=long,
        text=f"How should each patient's rows become one? {_mixes(long)} As one predictor, they "
        "would mean nothing.",
        answers=(*answers, stay),
    )


def about_outcome(
    outcome: str, section: Sequence[str], given: StudySection, events: Sequence[str] = ()
) -> Question:
    labels = {
        "highest": "The highest: a patient with the event on any row has it.",
        "last": "The last that was recorded, however long the patient was followed.",
        "first": "The first that was recorded.",
    }
    at_events = (
        answer(f"That of '{event}'. Patients with none there are excluded.", section, given, {},
               outcome_events=[event], outcome_from="last")
        for event in events
    )  # fmt: skip
    return Question(
        code="outcome-differs",
        columns=(outcome,),
        text=f"Which value of '{outcome}' is to be predicted? It differs between the rows of some "
        "patients.",
        answers=(
            *(answer(label, section, given, {}, outcome_from=how) for how, label in labels.items()),
            *at_events,
        ),
    )
