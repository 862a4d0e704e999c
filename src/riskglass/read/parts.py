"""Columns whose cells hold several values: "120/80", and the answers to "tick all that apply".

A fit finds them in its table. The model then knows each part, and takes it from new patients'
cells without looking at any other row.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskglass.core.errors import InputError, quoted
from riskglass.core.findings import Finding, column_finding
from riskglass.core.messages import setting
from riskglass.core.records import Flags
from riskglass.core.schema import SMALLEST_GROUP, ColumnPart
from riskglass.core.wording import counted
from riskglass.read.cells import RawColumn, RawTable, trimmed
from riskglass.read.conventions import Conventions
from riskglass.read.levels import level_key
from riskglass.read.missing import NO_NUMBER, code_text, spelt_missing
from riskglass.read.numbers import parse_number
from riskglass.read.units import split_unit
from riskglass.spec.data import ColumnSettings, Reading

_PRESSURES = ("systolic", "diastolic")
_FLAG = r"(?: ?\(?[hl!*]\)? ?)?"
_PRESSURE = r"(\d{2,3})(?:\.0)?"
# A monitor adds the mean pressure in brackets.
_PAIR = rf"{_FLAG}{_PRESSURE} ?(?:[/\\x-]|over) ?{_PRESSURE}(?: ?\(\d+\))? ?(?:mm ?hg)?{_FLAG}"
_SEPARATORS = ";|\uff1b\uff0c\u3001,"  # With those of Chinese and Japanese.
_CODES = r"\d{1,2}(?:[,;| ] ?\d{1,2})*[,;|]?"
# No list has an answer twice, or ends with answer 0.
_ONLY_A_DECIMAL = "|".join([r"\d+,0", *(f"{digit},{digit}" for digit in range(1, 10))])
_MOST_ANSWERS = 60
_MOST_COMBINATIONS = 50_000
# By chance, six decimals would all rise from their first digit to their second once in 64 times.
_ENOUGH_PAIRS = 6

_Lists = Mapping[tuple[str, ...], int]


def split_columns(
    raw: RawTable, reading: Reading, settings: Mapping[str, ColumnSettings], whole: Collection[str]
) -> RawTable:
    """The table with each such column replaced by its parts, unless it is to stay `whole`."""
    columns, notes, taken = [], list(raw.notes), {column.name for column in raw.columns}
    for column in raw.columns:
        own = settings.get(column.name, ColumnSettings())
        declared = own.kind or own.levels or own.tick_all is False or column.value_labels
        parts: list[RawColumn] = []
        if own.tick_all or (column.textual and not declared and column.name not in whole):
            codes = (*column.missing_codes, *(own.missing_codes or ()))
            source = replace(column, missing_codes=codes, label=own.label or column.label)
            found = _pressures(source) or _answers(
                source, raw, reading, declared=bool(own.tick_all)
            )
            parts = [part_of(source, part, _name(part), unknown="") for part in found]
        if parts and taken.isdisjoint(part.name for part in parts):
            columns += parts
            taken.update(part.name for part in parts)
            notes.append(_was_split(column.name, parts))
        else:
            columns.append(column)
    return replace(raw, columns=tuple(columns), notes=tuple(notes))


def part_of(
    column: RawColumn, part: ColumnPart, name: str, *, unknown: str = "{} (?)"
) -> RawColumn:
    """One part, as a column. A cell that cannot be split stays unreadable, and so is reported.

    `unknown` is how a cell with an unknown answer is written: a bare 1 would be taken for yes.
    """
    cells, present = column.cells, _present(column)
    texts = np.array(cells.texts, dtype=object)
    title = column.label or split_unit(part.column)[0]
    made = replace(column, name=name, label=f"{title}: {part.value}", part=part, named=True)
    if part.separators:
        texts[~present] = ""
        texts[present] = [_ticked(text, part, unknown) for text in texts[present]]
        made = replace(made, categories=("no", "yes"), unit="", missing_codes=())
    else:
        side = rf"\{_PRESSURES.index(part.value) + 1}"
        pairs = cells.matching(_PAIR)
        sides = pc.replace_substring_regex(cells.distinct.filter(pairs), f"(?i){_PAIR}", side)
        texts[pairs] = sides.to_pylist()
        texts[present & cells.plain] += "/?"  # A number by itself could be either pressure.
        made = replace(made, categories=None, unit="mmHg")
    return replace(made, content=cells.rewritten(pa.array(texts, pa.string())), value_labels={})


def _name(part: ColumnPart) -> str:
    return f"{split_unit(part.column)[0]}_{part.value}"


def _present(column: RawColumn) -> Flags:
    cells = column.cells
    coded = pc.is_in(cells.distinct, pa.array(map(code_text, column.missing_codes), pa.string()))
    return np.asarray(~(spelt_missing(cells) | np.array(coded, dtype=bool)))


def _pressures(column: RawColumn) -> list[ColumnPart]:
    """Told by its values from visual acuity (20/40), bands of age and scores out of 100."""
    cells = column.cells
    pairs = cells.saying(_PAIR)
    if not pairs.any():
        return []
    counts, given = cells.counts[pairs], _present(column) & ~cells.saying(NO_NUMBER)
    numbers = [re.findall(r"\d{2,3}", text)[:2] for text in cells.picked(pairs).values()]
    high, low = np.array(numbers, int).T
    usual = (high >= 60) & (high <= 260) & (low >= 25) & (low <= 160) & (high > low + 5)
    if counts[usual].sum() < 0.7 * cells.counts[given].sum() or len(set(low)) < 2:
        return []
    return [ColumnPart(column=column.name, value=pressure) for pressure in _PRESSURES]


def _listed(text: str, separators: str) -> list[str]:
    """A cell's answers. A comma in brackets is within one: "Cancer (lung, skin)"."""
    pieces = re.split(rf"[{re.escape(separators)}](?![^()]*\))", text)
    return list(filter(None, map(trimmed, pieces)))


def _ticked(text: str, part: ColumnPart, unknown: str) -> str:
    answers = set(map(level_key, _listed(text, part.separators)))
    known = answers & set(part.answers)
    if level_key(part.value) in answers:
        return "yes"
    if known and (known == answers or part.has_rare_answers):
        return "no"
    return unknown.format(text)  # It may be this answer, misspelt.


def _answers(
    column: RawColumn, raw: RawTable, reading: Reading, *, declared: bool
) -> list[ColumnPart]:
    """A part for each answer that enough patients gave, if the column's cells are lists."""
    separators = _separators(column, declared=declared)
    if not separators:
        return []
    cells, lists, spellings = column.cells, Counter[tuple[str, ...]](), dict[str, str]()
    written = cells.picked(_present(column))
    for at in sorted(written, key=lambda at: (cells.counts[at], written[at])):
        answers = _listed(written[at], separators)
        spellings |= {level_key(answer): answer for answer in answers}
        lists[tuple(map(level_key, answers))] += int(cells.counts[at])
    ticks = Counter[str]()
    for answers_given, rows in lists.items():
        ticks.update(dict.fromkeys(answers_given, rows))
    # A rarer answer could be anything that someone typed, and must not name a column.
    common = sorted(answer for answer, rows in ticks.items() if rows >= SMALLEST_GROUP)
    if not declared:
        covered = sum(ticks[answer] for answer in common) >= 0.8 * ticks.total()
        if not covered or len(common) > _MOST_ANSWERS:
            return []
        free = _combine_freely(lists, common)
        if _may_be_numbers(written.values()):
            free = (free or _are_few_pairs(lists)) and _are_not_decimals(
                lists, column, raw, reading
            )
        if not free:
            return []
    common.sort(key=lambda answer: answer.zfill(9) if answer.isdigit() else answer)
    shared = ColumnPart(column=column.name, value="", separators=separators, answers=tuple(common))
    shared = shared.model_copy(update={"has_rare_answers": len(common) < len(ticks)})
    return [shared.model_copy(update={"value": spellings[answer]}) for answer in common]


def _separators(column: RawColumn, *, declared: bool) -> str:
    """What may part the answers, or "" if a first look shows that these are no lists."""
    cells = column.cells
    marked = cells.saying(f"(?s).*[{_SEPARATORS} ].*")
    if not declared:
        if not 1 <= marked.sum() <= _MOST_COMBINATIONS:
            return ""
        if cells.counts[cells.matching(_ONLY_A_DECIMAL, among=marked)].sum() > 1:
            return ""
    if cells.matching(_CODES, among=marked)[marked].all():
        return ",;| "
    rows = {mark: cells.counts[cells.saying(f"(?s).*[{mark}].*")].sum() for mark in _SEPARATORS}
    # Answers that are parted by semicolons may have commas of their own.
    return next(
        (mark for mark, count in rows.items() if count > rows[","] / 10), ";" if declared else ""
    )


def _combine_freely(lists: _Lists, common: Sequence[str]) -> bool:
    """Whether answers stand alone or change places, as those in "Left, upper" never do."""
    several = [answers for answers in lists if len(set(answers) & set(common)) > 1]
    places = defaultdict(set)
    for answers in several:
        for place, answer in enumerate(answers):
            places[answer].add(place)
    free = [(each,) in lists or len(places[each]) > 1 for each in common if each in places]
    twice = sum(rows for answers, rows in lists.items() if len(set(answers)) < len(answers))
    return (
        len(several) >= 3
        and len({answers[-1] for answers in several}) > 1
        and sum(free) >= 0.75 * len(free)
        and twice <= sum(lists.values()) / 100
    )


def _are_few_pairs(lists: _Lists) -> bool:
    """Whether a column is like 1, 2 and "1,2", and not whole numbers with a slip or some halves."""
    pairs = [each for each in lists if len(each) == 2]
    return 0 < len(pairs) < 3 and all(
        lists[first, second] >= SMALLEST_GROUP
        and second != "5"
        and {(first,), (second,)} <= {*lists}
        for first, second in pairs
    )


def _may_be_numbers(texts: Collection[str]) -> bool:
    marked = [text for text in texts if re.search(f"[{_SEPARATORS} ]", text)]
    return sum(parse_number(text) is not None for text in marked) > 0.9 * len(marked)


def _are_not_decimals(lists: _Lists, column: RawColumn, raw: RawTable, reading: Reading) -> bool:
    """Whether "1,2" is two answers. A survey tool writes them in rising order."""
    pairs = [each for each in lists if len(each) == 2 and all(map(str.isdigit, each))]
    rising = bool(pairs) and all(int(first) < int(second) for first, second in pairs)
    if rising and len(pairs) >= _ENOUGH_PAIRS:
        return True
    others = tuple(other for other in raw.columns if other.name != column.name)
    marks = Conventions(replace(raw, columns=others), reading).marks
    if rising and len(pairs) > 2 and (reading.decimal == "." or marks["."] > marks[","]):
        return True
    if reading.decimal == "," or not pairs or (not rising and marks[","] > marks["."]):
        return False
    raise InputError(
        f"{raw.source}, column '{column.name}': is '{','.join(pairs[0])}' a number with a decimal"
        " comma, or two answers to 'tick all that apply'? Use "
        + setting("columns.tick_all", False, of=column.name)
        + " or "
        + setting("columns.tick_all", True, of=column.name)
        + "."
    )


def _was_split(name: str, parts: Sequence[RawColumn]) -> Finding:
    part = parts[0].part
    assert part is not None
    message = f"'{name}' holds two pressures, and became {quoted(each.name for each in parts)}."
    remedy = "To keep it as one column, set its kind."
    if part.separators:
        message = (
            f"'{name}' lists the answers that were ticked, and became "
            f"{counted(len(parts), 'yes/no column')}, such as '{parts[0].name}'."
        )
        if part.has_rare_answers:
            message += f" Answers given in fewer than {SMALLEST_GROUP} rows got no column."
            message += " A cell with only such answers is missing."
        remedy = "An empty cell is missing: if it means none, write that in. " + remedy
    return column_finding(
        "column-split", (each.name for each in parts), message, remedy, severity="note"
    )
