"""A model's variables beside another file's columns: the lists to show, and the map they give.

The map is that of `riskglass predict --map`, and is all that a run stores of the form.
"""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from starlette.datastructures import FormData

from riskglass.clinical.definitions import DEFINITIONS
from riskglass.cohort.new.coding import two_codes
from riskglass.cohort.new.columns import same_name
from riskglass.cohort.new.mapping import measurement_of, outcome_variable, split_column, translation
from riskglass.cohort.new.settings import in_trained_shape
from riskglass.core.errors import InputError
from riskglass.core.schema import DAYS_IN, Variable
from riskglass.model.saved import SavedModel
from riskglass.read.batches import Batches, ReadMode
from riskglass.read.levels import LevelMatcher, level_key
from riskglass.read.missing import code_text
from riskglass.read.sources import Source, open_table
from riskglass.spec.data import Reading
from riskglass.web.workbench.choices import text_in

MOST_LISTED = 30
FACTOR, CODES, DATES, MISSING = "factor", "codes", "dates", "missing"
Kind = Literal["number", "category", "follow-up", "parts"]


@dataclass(frozen=True)
class Match:
    """One variable, and where the file has it.

    `usual` is the column that is taken unasked, and `values` are the first of `column`'s own.
    `how` is a unit or one of FACTOR, CODES and DATES, and `detail` goes with those three.
    `meanings` gives values their levels. `if_absent` says what is done without a column.
    """

    variable: Variable
    kind: Kind
    usual: str = ""
    column: str = ""
    values: Sequence[str] = ()
    how: str = ""
    detail: str = ""
    meanings: Mapping[str, str] = field(default_factory=dict)
    if_absent: str = ""
    level_notes: Mapping[str, str] = field(default_factory=dict)

    @property
    def levels(self) -> tuple[str, ...]:
        return self.variable.levels or two_codes(self.variable)

    @property
    def choices(self) -> list[tuple[str, str]]:
        """What a value may mean."""
        words = {level: level + self.level_notes.get(level, "") for level in self.levels}
        return [*words.items(), *([] if MISSING in words else [(MISSING, "Not known")])]

    @property
    def units(self) -> list[tuple[str, str]]:
        own, known = self.variable.unit, measurement_of(self.variable)
        timed = self.kind == "follow-up"
        names = DAYS_IN if timed and own in DAYS_IN else known.unit_names if known else ()
        return [
            ("", "Not stated"),
            *((name, "inches" if name == "in" else name) for name in names),
            *([] if names else [("*1", "Use the numbers as they are")]),
            (FACTOR, "Multiply by a factor"),
            (DATES, "It is the last of two dates")
            if timed
            else (CODES, "It has codes for missing"),
        ]

    @property
    def usual_meanings(self) -> dict[str, str]:
        """What each value is read as unasked; "" if it is not known. Empty if there are many."""
        if self.kind != "category" or len(self.values) > MOST_LISTED:
            return {}
        matcher = LevelMatcher(self.levels, self.variable.spellings)
        missing = {level_key(code_text(code)) for code in self.variable.missing_codes}
        ordered = sorted(self.values, key=lambda value: (len(value) * value.isdigit(), value))
        found = {value: matcher.position(value) for value in ordered}
        return {
            value: MISSING if level_key(value) in missing else "" if at is None else self.levels[at]
            for value, at in found.items()
        }

    @property
    def shown_meanings(self) -> dict[str, str]:
        return {value: self.meanings.get(value, own) for value, own in self.usual_meanings.items()}

    def code_field(self, place: int, value: str) -> str:
        """It names the column, so that one column's codes never pass to another."""
        return f"code.{place}.{self.column}.{value}"


def opened(model: SavedModel, file: Path, reading: Reading, *, outcome: bool) -> Batches:
    """The file as the model will see it. If it cannot be given that shape, the run says why."""
    source: Source = file
    with suppress(InputError):
        source = in_trained_shape(model, file, reading, None, "validate" if outcome else "predict")
    return open_table(source, reading, ReadMode(streamed=True))


def matches(
    model: SavedModel, table: Batches, mapped: Mapping[str, str], *, outcome: bool
) -> list[Match]:
    """One for each thing that the model reads, in an order that does not depend on the file."""
    found = [_as_mapped(each, mapped, table.names) for each in _wanted(model, outcome=outcome)]
    if outcome and (timed := model.schema.outcome.follow_up) and len(timed.columns) == 2:
        start = _usual(Variable(name=timed.columns[0], kind="date"), table.names)
        if start and timed.columns[1] not in mapped:
            found[-1] = replace(found[-1], how=DATES, detail=start)
    values = _values(table, {each.column for each in found})
    wholes = {each.variable.name: each.column for each in found if each.kind == "parts"}
    for place, each in enumerate(found):
        whole = each.variable.part and wholes[each.variable.part.column]
        if_absent = f"Take it from {whole}" if whole else each.if_absent
        found[place] = replace(each, values=values.get(each.column, ()), if_absent=if_absent)
    return found


def _wanted(model: SavedModel, *, outcome: bool) -> Iterator[Match]:
    predictors = model.schema.only(model.predictors).predictors
    for name in dict.fromkeys(each.part.column for each in predictors if each.part):
        whole = Variable(name=name, kind="text")
        yield Match(whole, "parts", if_absent="Not in this file")
    for each in predictors:
        yield Match(each, "category" if each.levels or two_codes(each) else "number")
    if not outcome:
        return
    derived = model.schema.outcome.name.casefold() in DEFINITIONS
    if_absent = "Work it out from the measurements" if derived else ""
    event, timed = model.schema.outcome.event, model.schema.outcome.follow_up
    notes = {event: " (the event)"} if event else {}
    if timed:
        notes |= dict.fromkeys(timed.censored, " (censored)")
        notes |= dict.fromkeys(timed.competing, " (competing)")
    yield Match(outcome_variable(model.schema), "category", if_absent=if_absent, level_notes=notes)
    if timed:
        time = Variable(name=timed.columns[-1], label="Follow-up", kind="numeric", unit=timed.unit)
        yield Match(time, "follow-up")


def _usual(variable: Variable, headings: Sequence[str]) -> str:
    name = variable.name
    return name if name in headings else same_name(name, variable.unit, headings) or ""


def _as_mapped(match: Match, mapped: Mapping[str, str], headings: Sequence[str]) -> Match:
    usual = _usual(match.variable, headings)
    match = replace(match, usual=usual, column=usual)
    if (text := mapped.get(match.variable.name)) is None:
        return match
    column, detail = split_column(text, headings)
    if match.kind == "follow-up" and column not in headings and "," in column:
        start, _, last = column.partition(",")
        return replace(match, column=last, how=DATES, detail=start)
    match = replace(match, column=column if column in headings else usual)
    if match.kind == "category":
        with suppress(InputError):
            coding = translation(match.variable, column, detail).coding
            coded = range(len(match.levels)) if match.variable.levels else match.levels
            levels = dict(zip(map(float, coded), match.levels, strict=True))
            meanings = {value: levels.get(to, MISSING) for value, to in coding.items()}
            return replace(match, meanings=meanings)
        return match
    if "=" in detail:
        codes = (pair.rpartition("=")[0] for pair in next(csv.reader([detail])))
        return replace(match, how=CODES, detail="; ".join(codes))
    if detail.startswith("*") and detail not in dict(match.units):
        return replace(match, how=FACTOR, detail=detail[1:])
    return replace(match, how=detail)


def _values(table: Batches, columns: set[str]) -> dict[str, list[str]]:
    """Each column's values, up to one more than can be listed. Labels replace codes."""
    found: dict[str, dict[str, str]] = {name: {} for name in columns if name in table.names}
    for raw in table.read(found) if found else ():
        for column in (each for each in raw.columns if each.name in found):
            seen = found[column.name]
            for text in filter(None, column.cells.texts):
                if len(seen) > MOST_LISTED:
                    break
                value = column.value_labels.get(text, text)
                seen.setdefault(level_key(value), value)
    return {name: list(seen.values()) for name, seen in found.items()}


def map_in(form: FormData, shown: Sequence[Match], *, asked_about: Sequence[str]) -> dict[str, str]:
    """Only what differs from the usual reading, since stating a coding turns its checks off.

    The codes of a variable that a refusal `asked_about` are stated even if they are unchanged.
    """
    mapped = {}
    for place, match in enumerate(shown):
        name = match.variable.name
        column = str(form.get(f"column.{place}", match.column))
        how, detail = text_in(form, f"how.{place}"), ""
        typed = text_in(form, f"{how}.{place}")
        if how == DATES:
            column = f"{typed},{column}"
        elif how == FACTOR:
            # 1,000 could be one or a thousand, so it is left to be refused.
            unclear = re.fullmatch(r"[1-9]\d{0,2},\d{3}", typed)
            detail = "*" + (typed if unclear else typed.replace(",", "."))
        elif how == CODES:
            codes = filter(None, map(str.strip, re.split(r";|,\s", typed)))
            detail = _pairs(dict.fromkeys(codes, MISSING))
        elif match.kind != "category":
            detail = how
        elif column == match.column:
            now = match.shown_meanings
            chosen = {v: str(form.get(match.code_field(place, v), now[v])) for v in now}
            if chosen != match.usual_meanings or name in asked_about:
                detail = _pairs({value: level for value, level in chosen.items() if level})
        if detail:
            # A part of a column, such as the systolic of 120/80, goes by its own name.
            mapped[name] = f"{column or name}:{detail}"
        elif column not in ("", match.usual):
            mapped[name] = column
    return mapped


def _pairs(meanings: Mapping[str, str]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(f"{value}={level}" for value, level in meanings.items())
    return line.getvalue().removesuffix("\r\n")
