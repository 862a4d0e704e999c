"""A REDCap export's events and repeating forms, as one row for each record."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from riskglass.cohort.shape.endpoints import endpoint_columns
from riskglass.cohort.shape.questions import about_outcome, answer
from riskglass.cohort.shape.summaries import Summary
from riskglass.cohort.shape.values import Links, Shaping, by_patient, known_rows
from riskglass.core.errors import InputError, quoted, suggestion
from riskglass.core.messages import setting
from riskglass.core.questions import Question
from riskglass.core.records import Flags
from riskglass.core.wording import counted
from riskglass.read import redcap
from riskglass.read.cells import Cells, RawColumn, RawTable
from riskglass.read.conventions import Conventions
from riskglass.spec.shape import Redcap, Reshape

LATER = "Recorded at a later event"
_ARM = re.compile(r"_arm_(\d+)[a-z]?$| \(Arm (\d+)(?::.*)?\)$")
_BASELINE = re.compile(r"(?<![a-z])(?<!post_)(?<!post )(baseline|basal)(?![a-z])")
_ENTRY = re.compile("screen|enrol|consent|regist|inclu|eligib")


def from_redcap(raw: RawTable, shaping: Shaping) -> RawTable:
    """An export as its dictionary describes it, with one row for each record."""
    settings = shaping.plan.redcap or Redcap()
    fields = redcap.read_dictionary(settings.dictionary) if settings.dictionary else []
    codes = sorted({*settings.missing_codes, *redcap.project_codes(raw, fields)})
    raw = redcap.described(raw, fields, codes)
    shaping.settle(redcap=settings.model_copy(update={"missing_codes": tuple(codes)}))
    if shaping.fitting and (statuses := [each.name for each in raw.columns if each.left_out]):
        shaping.tell(
            "redcap-status",
            f"REDCap's record of whether and when forms were filled in ({quoted(statuses)}) says "
            "how data were entered, so it is no predictor unless it is named as one.",
            columns=statuses,
        )
    chosen = settings.events or settings.outcome_events or settings.forms
    if settings.keep_rows or not redcap.has_layout(raw):
        if chosen and shaping.fitting:
            raise InputError(
                f"[redcap] names events or forms, but {raw.source} has none, or keep_rows is set."
            )
        return raw
    named = shaping.plan.id if shaping.fitting or shaping.plan.id in raw.names else None
    identifier = raw.column(named, "id") if named else raw.columns[0]
    shaping.settle(id=identifier.name)
    links, first = by_patient(raw, identifier, shaping)
    export = Export(Conventions(raw, shaping.plan.reading), identifier, links, shaping)
    return export.records(replace(raw, columns=(identifier.take(first),), lines=raw.lines[first]))


def _key(name: str) -> str:
    """An event or a form, alike in every arm, and in a raw export and one with labels."""
    return re.sub(r"[\W_]+", "_", _ARM.sub("", name).casefold()).strip("_")


def _numbers_in(name: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", name)]


@dataclass
class Export:
    """An export's rows. Each is a record's event, or one instance of a repeating form or event."""

    file: Conventions
    identifier: RawColumn
    links: Links
    shaping: Shaping

    @property
    def settings(self) -> Redcap:
        return self.shaping.plan.redcap or Redcap()

    def _settle(self, **settings: object) -> None:
        self.shaping.settle(redcap=self.settings.model_copy(update=settings))

    def _keys(self, headings: Sequence[str]) -> NDArray[np.str_]:
        column = redcap.own_column(self.file.raw, headings)
        if column is None:
            return np.full(len(self.file.raw.lines), "")
        return np.array([_key(text) for text in column.cells.texts])[column.cells.rows]

    @cached_property
    def event(self) -> NDArray[np.str_]:
        return self._keys(redcap.EVENT)

    @cached_property
    def form(self) -> NDArray[np.str_]:
        """What repeats on each row: a form, a whole event, or nothing."""
        form = self._keys(redcap.FORM)
        return np.where((form == "") & (self._keys(redcap.INSTANCE) != ""), self.event, form)

    @cached_property
    def fields(self) -> list[RawColumn]:
        own = (self.identifier.name, *redcap.EVENT, *redcap.FORM, *redcap.INSTANCE)
        return [column for column in self.file.raw.columns if column.name not in own]

    @cached_property
    def places(self) -> pd.DataFrame:
        """The place of each event (a column) among each record's rows, if it has the event."""
        rows = pd.DataFrame({"patient": self.links.patient, "event": self.event[self.links.row]})
        rows = rows.drop_duplicates()
        rows["place"] = rows.groupby("patient").cumcount()
        return rows.pivot(index="patient", columns="event", values="place")

    @cached_property
    def in_order(self) -> list[str]:
        """The events, each after those that most records list before it."""
        places = self.places
        after = {name: int((places.rsub(places[name], axis=0).mean() > 0).sum()) for name in places}
        return sorted(after, key=lambda name: (after[name], places[name].mean()))

    def records(self, patients: RawTable) -> RawTable:
        self._refuse_doubled_rows()
        events = self._predictor_events()
        order = [*events, *(name for name in self.in_order if name not in events)]
        instance = pd.to_numeric(self._keys(redcap.INSTANCE), errors="coerce")
        links = self.links.ordered_by(np.nan_to_num(instance)[self.links.row])
        self.links = links = links.ordered_by(pd.Index(order).get_indexer(self.event)[links.row])
        early = np.isin(self.event, events)
        later = self._later_fields(early)
        once = links[(early & (self.form == ""))[links.row]]
        columns = {each.name: each for each in (*patients.columns, *self._arm())}
        for column in self.fields:
            if column.name in later:
                own = self._last(column, links)
                columns[own.name] = replace(own, left_out=own.left_out or LATER)
            else:
                columns[column.name] = self._last(column, once)
        columns |= {column.name: column for column in self._endpoint()}
        for form in self._repeating(early):
            so_far = replace(patients, columns=tuple(columns.values()))
            columns = self._with_form(columns, form, early, so_far)
        return replace(patients, columns=tuple(columns.values()))

    def _refuse_doubled_rows(self) -> None:
        keys = [self.event, self.form, self._keys(redcap.INSTANCE)]
        rows = pd.DataFrame(dict(enumerate(key[self.links.row] for key in keys)))
        doubled = self.links.row[rows.assign(patient=self.links.patient).duplicated()]
        if len(doubled):
            ids = pd.unique(self.identifier.cells.take(doubled).written())
            raise InputError(
                f"{self.file.raw.source} has the same event or instance twice for {quoted(ids)}, "
                f"first on line {self.file.raw.lines[doubled[0]]}. Keep one row of each, or give "
                "records in two arms two IDs."
            )

    def _named(self, names: Sequence[str], key: str) -> list[str]:
        """A fit needs every event that it names. New patients need not have had them all."""
        absent = [name for name in names if _key(name) not in self.in_order]
        if absent and (self.shaping.fitting or len(absent) == len(names)):
            raise InputError(
                f"{self.file.raw.source} has no event '{absent[0]}', which is among the study's "
                f"{key}. {suggestion(absent[0], self.in_order)}"
            )
        return list(dict.fromkeys(map(_key, names)))

    def _predictor_events(self) -> list[str]:
        """Baseline and what comes before it or, with no baseline, the first event."""
        if self.in_order == [""]:
            return [""]
        if self.settings.events is None:
            self._settle(events=self._up_to_baseline())
        events = self._named(self.settings.events or (), "events")
        if absent := int(self.places.reindex(columns=events).isna().all(axis=1).sum()):
            self.shaping.tell(
                "redcap-events",
                f"For {counted(absent, 'record')} there is no row of {quoted(events)}, so the "
                "predictors are missing.",
                "If another arm begins with another event, add it to "
                + setting("redcap.events")
                + ".",
                severity="warning",
                domain="participants",
            )
        return events

    def _up_to_baseline(self) -> tuple[str, ...]:
        """REDCap lists a record's events in order, but a spreadsheet may have sorted them anew."""
        order = self.in_order
        named = [name for name in order if _BASELINE.search(name)]
        index = (named or order)[0]
        gaps = self.places.sub(self.places[index], axis=0)
        before = [name for name in order if gaps[name].max() < 0]
        if named:
            doubtful = len(named) > 1 or not all(map(_ENTRY.search, before))
        else:
            mixed = ((gaps.min() < 0) & (gaps.max() > 0)).any()
            doubtful = mixed or self._seems_later(index)
        if doubtful:
            raise self.shaping.stop(self._about_events())
        return (*before, index)

    def _seems_later(self, first: str) -> bool:
        """Whether the event that is listed first has the outcome, or another has a lower number."""
        others = [name for name in self.in_order if name != first]
        if not others or _ENTRY.search(first):
            return False
        stems = [re.sub(r"\d+", "", name) for name in (first, *others)]
        alike = [name for name, stem in zip(others, stems[1:], strict=True) if stem == stems[0]]
        outcome = [each for each in self.fields if each.name == self.shaping.plan.outcome]
        return (
            any(map(_ENTRY.search, others))
            or any(_numbers_in(name) < _numbers_in(first) for name in alike)
            or any(not self._has(each, self.event != first) for each in outcome)
        )

    def _about_events(self) -> Question:
        order = self.in_order
        openings = [order[:count] for count in range(2, min(len(order), 4))]
        return Question(
            code="redcap-events",
            columns=(),
            text=f"At which event is the risk to be predicted? {self.file.raw.source} has "
            f"{quoted(self.in_order)}, and does not show which comes first. Values from a later "
            "event would flatter the model.",
            answers=tuple(
                answer(f"Take the predictors from {quoted(events)}.", ["redcap"], self.settings, {},
                       events=events)
                for events in ([[name] for name in order] + openings)
            ),
        )  # fmt: skip

    def _has(self, column: RawColumn, rows: Flags) -> bool:
        return bool(known_rows(column, self.file)[rows].any())

    def _later_fields(self, early: Flags) -> list[str]:
        settings, plan = self.settings, self.shaping.plan
        if self.shaping.fitting and not early.all():
            dated = np.isin(self.form, [_key(n) for n, own in settings.forms.items() if own.date])
            later = [
                column.name
                for column in self.fields
                if not self._has(column, early | dated) and self._has(column, ~early)
            ]
            self._settle(later_fields=tuple(later))
            kept = [name for name in later if name in (plan.predictors or ())]
            others = [name for name in later if name not in (*self.shaping.endpoint, *kept)]
            self.shaping.tell(
                "redcap-events",
                f"Predictors come from {quoted(settings.events or ())}."
                + (f" Recorded only later, and so left out: {quoted(others)}." if others else "")
                + (
                    f" Recorded only later, but named as predictors: {quoted(kept)}."
                    if kept
                    else ""
                ),
                "For other events, use " + setting("redcap.events") + ".",
                severity="serious" if kept else "note",
            )
        return list(self.settings.later_fields or ())

    def _last(self, column: RawColumn, links: Links) -> RawColumn:
        """The last value, or failing that the last missing data code, which the ledger counts."""
        filled = links[~column.cells.empty[column.cells.rows[links.row]]]
        known = known_rows(column, self.file)[filled.row]
        return column.take(filled.ordered_by(known).pick(last=True))

    def _endpoint(self) -> list[RawColumn]:
        settings, links, shaping = self.settings, self.links, self.shaping
        if shaping.plan.outcome not in self.file.raw.names:
            return []
        column = self.file.raw.column(shaping.plan.outcome, "outcome")
        if settings.outcome_events and shaping.purpose != "predict":
            events = self._named(settings.outcome_events, "outcome_events")
            links = links[np.isin(self.event[links.row], events)]
        recorded = set(self.event[links.row[known_rows(column, self.file)[links.row]]]) - {""}
        events = [name for name in self.in_order if name in recorded]
        found = endpoint_columns(self.file, links, settings.outcome_from, shaping)
        if found is None:
            choices = events if len(events) > 1 else []
            raise shaping.stop(about_outcome(column.name, ["redcap"], settings, choices))
        if shaping.fitting and events:
            self._settle(outcome_events=tuple(events))
            how = f"the {settings.outcome_from or 'one'} value at" if len(events) > 1 else "that of"
            shaping.tell(
                "redcap-events",
                f"The outcome '{column.name}' is {how} {quoted(events)}.",
                columns=[column.name],
                domain="outcome",
            )
        return [replace(each, left_out="") for each in found]

    def _arm(self) -> list[RawColumn]:
        column = redcap.own_column(self.file.raw, redcap.EVENT)
        if column is None:
            return []
        found = (_ARM.search(text) for text in column.take(self.links.pick()).cells.written())
        arms = [f"arm {match[1] or match[2]}" if match else "" for match in found]
        if self.shaping.fitting and len(set(arms)) == 1:
            return []
        return [RawColumn("redcap_arm", Cells.of(pa.array(arms)), label="Arm")]

    def _repeating(self, early: Flags) -> list[str]:
        found = [str(name) for name in pd.unique(self.form) if name]
        for name in self.settings.forms:
            if self.shaping.fitting and _key(name) not in found:
                raise InputError(
                    f"{self.file.raw.source} has no repeating form or event '{name}'. "
                    f"{suggestion(name, found)}"
                )
        named = set(map(_key, self.settings.forms))
        others = [name for name in found if name not in named and early[self.form == name].any()]
        return [*self.settings.forms, *others]

    def _with_form(
        self, columns: dict[str, RawColumn], form: str, early: Flags, patients: RawTable
    ) -> dict[str, RawColumn]:
        """The columns with a repeating form's, which fill the gaps of any with their name."""
        settings = self.settings.forms.get(form, Reshape(take="first"))
        rows = (self.form == _key(form)) & (early | bool(settings.date))
        own = [each for each in self.fields if each.name not in self.shaping.endpoint]
        own = [each for each in own if not self.shaping.fitting or self._has(each, rows)]
        raw = replace(self.file.raw, columns=tuple(own))
        summary = Summary(
            Conventions(raw, self.file.reading), self.links[rows[self.links.row]],
            Conventions(patients, self.file.reading), settings, ("redcap", "forms", form),
            self.shaping, self.identifier,
        )  # fmt: skip
        made = summary.columns([each.name for each in own if not each.left_out])
        self._settle(forms={**self.settings.forms, form: summary.settings})
        columns = {
            name: column
            for name, column in columns.items()
            if name in (each.name for each in made)
            or not (self.shaping.fitting and name in raw.names and column.cells.empty.all())
        }
        for column in made:
            columns[column.name] = _filled(columns.get(column.name), column)
        return columns


def _filled(column: RawColumn | None, other: RawColumn) -> RawColumn:
    if column is None or column.cells.empty.all():
        return other
    rows = np.arange(len(column.cells.rows))
    both = Cells.joined([column.cells, other.cells])
    gaps = column.cells.empty[column.cells.rows]
    return replace(column, content=both.take(np.where(gaps, rows + len(rows), rows)))
