"""From a column's cells to its variable and values, as categories or as numbers."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from riskglass.core.errors import InputError, quoted
from riskglass.core.messages import setting
from riskglass.core.records import Floats
from riskglass.core.schema import Variable
from riskglass.core.table import BEYOND_A_LIMIT
from riskglass.core.wording import counted
from riskglass.read.cells import Note, RawColumn
from riskglass.read.conventions import Conventions
from riskglass.read.kinds import FEW_VALUES, Draft, find_kind
from riskglass.read.levels import LevelMatcher, find_levels, level_key, yes_or_no
from riskglass.read.missing import NO_NUMBER, SPREADSHEET_ERROR, code_text, means_no_number
from riskglass.read.numbers import SAS_ZERO, decimals_of
from riskglass.read.units import split_unit, unit_key
from riskglass.spec.data import ColumnSettings

_CODE = r"(?:\d{1,5}|[a-z]\d{2,4})(?:\.\d{1,2})?"
_NAMES_A_CODE = re.compile(r"icd|code|zip|drg|cpt", re.IGNORECASE)


def only_look_numeric(draft: Draft) -> bool:
    """Whether a column's numbers are labels: codes, or a few answers such as "1 (low)"."""
    few = draft.present.sum() <= FEW_VALUES
    worded = draft.numbers.flagged and not (draft.present & draft.cells.plain).any()
    return bool(few and worded and not np.nansum(draft.values % 1)) or _are_codes(draft)


def _are_codes(draft: Draft) -> bool:
    """Whether these are codes such as ICD-9's, in which 042 is not 0042, nor 250.0 250.00."""
    shaped = draft.cells.matching(_CODE, among=draft.present)
    rows = draft.rows(shaped)
    if draft.labels or rows <= 0.9 * draft.rows(draft.present):
        return False
    numbers = shaped & draft.cells.plain
    zeros = draft.cells.matching(r"0\d\d.*", among=numbers)
    has_zeros, has_letters = (draft.rows(some) > 1 for some in (zeros, shaped & ~numbers))
    if numbers.sum() < 2 or not (
        has_zeros or has_letters or _NAMES_A_CODE.search(draft.column.name)
    ):
        return False
    widths = np.zeros(len(numbers), dtype=int)
    widths[numbers] = [len(text.partition(".")[0]) for text in draft.cells.picked(numbers).values()]
    # A quantity may be padded with zeros too, but then to one width, give or take a slip.
    shorter = numbers & (widths < widths[zeros].max(initial=0))
    if min(draft.rows(zeros), draft.rows(shorter)) > max(1, rows / 20):
        return True
    # A quantity's values lie side by side, or seldom repeat. Codes are far apart, and repeat.
    gaps = np.diff(np.unique(draft.values[numbers].astype(int)))
    apart = gaps.size and np.median(gaps) > 2 * np.gcd.reduce(gaps)
    return bool(apart and np.median(widths[numbers]) >= 3 and rows >= 3 * shaped.sum())


def as_levels(draft: Draft) -> tuple[pd.Categorical, dict[str, Any]]:
    written = draft.cells.picked(draft.present)
    if draft.column.value_labels:
        level_of = _labelled_levels(draft, written)
    elif _are_codes(draft):
        level_of = {text: text.upper() for text in sorted(written.values())}
    else:
        level_of = find_levels({text: draft.cells.counts[at] for at, text in written.items()})
    order = [level_of[text] for text in draft.column.categories or () if text in level_of]
    levels = tuple(dict.fromkeys([*order, *level_of.values()]))
    if draft.settings.levels:
        levels = draft.settings.levels
        level_of = _declared_levels(draft, levels, written, level_of)
    positions = np.full(len(draft.present), -1)
    position_of = {level: position for position, level in enumerate(levels)}
    positions[list(written)] = [position_of[level_of[text]] for text in written.values()]
    respelt = np.zeros_like(draft.present)
    for at, text in written.items():
        respelt[at] = level_of[text] != text and at not in draft.labels
    draft.changed(respelt, "Spelling of a level unified")
    spellings = {
        text: level
        for text, level in sorted(level_of.items())
        if level_key(text) != level_key(level)
    }
    values = pd.Categorical.from_codes(positions[draft.cells.rows], categories=list(levels))
    return values, {"levels": levels, "spellings": spellings}


def _labelled_levels(draft: Draft, written: dict[int, str]) -> dict[str, str]:
    """Codes are the identity of levels, so two codes with one label stay apart."""
    order = sorted(written, key=lambda at: (np.nan_to_num(draft.values[at]), written[at]))
    shown = {written[at]: draft.labels.get(at, written[at]) for at in order}
    uses = Counter(map(level_key, shown.values()))
    return {
        code: label if uses[level_key(label)] == 1 else f"{label} ({code})"
        for code, label in shown.items()
    }


def _declared_levels(
    draft: Draft, levels: tuple[str, ...], written: dict[int, str], found: dict[str, str]
) -> dict[str, str]:
    matcher = LevelMatcher(levels)
    level_of = {}
    for at, text in written.items():
        position = matcher.position(found[text] if at in draft.labels else text)
        if position is None and at in draft.labels and text in levels:
            position = levels.index(text)
        if position is None:
            raise draft.refuse(
                np.arange(len(draft.present)) == at,
                f"is not one of the declared levels ({quoted(levels)}). Correct it, or add it to "
                "the column's levels, or to "
                + setting("columns.missing_codes", of=draft.column.name)
                + ".",
            )
        level_of[text] = levels[position]
    return level_of


def as_numbers(draft: Draft) -> tuple[Floats, dict[str, Any]]:
    _labelled_numbers(draft)
    no_number = draft.present & draft.cells.saying(NO_NUMBER)
    draft.spelt |= no_number
    draft.present &= ~no_number
    unsettled = draft.present & draft.numbers.ambiguous & np.isnan(draft.values)
    if unsettled.any():
        raise draft.refuse(
            unsettled,
            "could have a decimal mark or a thousands separator, and the rest of the file does "
            "not say which. Use "
            + setting("reading.decimal", ".")
            + " or "
            + setting("reading.decimal", ",")
            + ".",
        )
    values = np.where(draft.present, draft.values, np.nan)
    if draft.settings.kind and draft.present.sum() <= FEW_VALUES:
        answers = {at: yes_or_no(text) for at, text in draft.cells.picked(draft.present).items()}
        if None not in answers.values():
            values[list(answers)] = list(answers.values())
    draft.unreadable(draft.present & np.isnan(values), "a number")
    _account_for_numbers(draft, values)
    found = {"unit": _unit(draft), "decimals": decimals_of(values)}
    return values[draft.cells.rows], found


def _labelled_numbers(draft: Draft) -> None:
    """A measurement's code that is labelled "Refused" is missing. Other labels are reported."""
    others = np.zeros_like(draft.present)
    for at, label in draft.labels.items():
        if draft.present[at] and draft.numbers.found[at] and means_no_number(label):
            draft.coded[float(draft.values[at])] = draft.values == draft.values[at]
            draft.present[at] = False
        others[at] = draft.present[at]
    if others.any() and not draft.settings.kind:
        draft.tell(
            "partly-labelled",
            "warning",
            f"has labels for only some values ({quoted(draft.cells.picked(others).values())}), "
            "so all its values were read as numbers.",
            'If these mean "no answer", list them with '
            + setting("columns.missing_codes", of=draft.column.name)
            + ".",
        )


def _account_for_numbers(draft: Draft, values: Floats) -> None:
    draft.changed(
        draft.cells.matching(SAS_ZERO, among=draft.numbers.with_point == 0),
        "SAS zero (5.4e-79) read as 0",
    )
    count = 0
    for sign, reason in BEYOND_A_LIMIT.items():
        bounded = np.zeros_like(draft.present)
        bounded[[at for at, own in draft.numbers.bounds.items() if own == sign]] = True
        count += draft.changed(bounded & ~np.isnan(values), reason)
    if count:
        draft.tell(
            "beyond-limit",
            "note",
            f"has {counted(count, 'value')} written as below or above a limit (with < or >). "
            "Each was read as the limit itself.",
        )
    larger = np.abs(values) == np.fmax(
        *np.abs([draft.numbers.with_point, draft.numbers.with_comma])
    )
    grouped = draft.numbers.ambiguous & larger
    if count := draft.changed(grouped, "Thousands separator removed"):
        draft.tell(
            "thousands-separator",
            "note",
            f"has {counted(count, 'value')} in which the mark before the last three digits "
            "was read as a thousands separator.",
            "If it is a decimal mark, use " + setting("reading.decimal") + ".",
        )


def _unit(draft: Draft) -> str:
    """The column's one unit, from its heading or its cells."""
    column = draft.column
    named = split_unit(column.name)[1] or column.unit or split_unit(column.label)[1]
    written = _units_without_flags(draft, draft.settings.unit or named)
    if not written:
        return named
    votes: Counter[str] = Counter()
    for at, text in sorted(written.items(), key=lambda item: item[1]):
        votes[text] += draft.cells.counts[at]
    unit = draft.settings.unit or named or votes.most_common(1)[0][0]
    other = np.zeros_like(draft.present)
    other[[at for at, text in written.items() if unit_key(text) != unit_key(unit)]] = True
    bare = np.delete(np.where(draft.present, draft.values, np.nan), list(written))
    if unit == "%" and 0 < np.nanmax(bare, initial=0) <= 1 < draft.values[list(written)].max():
        other[list(written)] = True
        unit = "a fraction of 1"
    if other.any():
        raise draft.refuse(
            other, f"is not in the unit of the rest of the column ({unit}). Convert it."
        )
    odd = not (draft.settings.unit or named) and _is_exception(draft, list(written), unit)
    if odd:
        other[list(written)] = True
        raise draft.refuse(
            other,
            "has a unit, and most of the column has none, so they may differ. Use one unit, "
            "and put it in the header.",
        )
    return unit


def _units_without_flags(draft: Draft, named: str) -> dict[int, str]:
    """The unit of each text that has one. Laboratory flags enter the ledger."""
    written = {at: unit for at, unit in draft.numbers.units.items() if draft.present[at]}
    others = sorted(set(written.values()) - {"H", "L"})
    units = draft.numbers.units_beside(named or (others[0] if others else ""))
    if letters := [at for at in written if at not in units]:
        rest = np.delete(np.where(draft.present, draft.values, np.nan), letters)
        rest = np.abs(rest[~np.isnan(rest)])
        one_letter = len({written[at] for at in letters}) == 1
        # Litres: on every value, or on a few among millilitres.
        far_below = rest.size and np.abs(draft.values[letters]).max() < rest.min() / 50
        if one_letter and not named and (far_below or not rest.size):
            letters = []
    flagged = np.zeros_like(draft.present)
    flagged[[*draft.numbers.flagged, *letters]] = True
    draft.changed(flagged & draft.present, "Laboratory flag, such as H or L, removed")
    return {at: written[at] for at in sorted(written.keys() - letters)}


def _is_exception(draft: Draft, written: list[int], unit: str) -> bool:
    """Whether a few cells seem to name their unit because it is not that of the others."""
    values = np.where(draft.present, draft.values, np.nan)
    rows = values[draft.cells.rows]
    marked = np.isin(draft.cells.rows, written)
    bare = rows[~marked & ~np.isnan(rows)]
    if len(bare) <= marked.sum():
        return False
    # Infants' ages in months lie among the years of older children.
    brief = unit_key(unit) in {unit_key(span) for span in ("hours", "days", "weeks", "months")}
    return brief or not bare.min() <= np.nanmedian(rows[marked]) <= bare.max()


@dataclass(frozen=True)
class TypedColumn:
    variable: Variable
    values: Any
    notes: tuple[Note, ...]


def type_column(column: RawColumn, file: Conventions, settings: ColumnSettings) -> TypedColumn:
    """Read a column as what the user declared or, failing that, as what it holds."""
    draft = Draft(column, file, settings)
    if column.categories is None and not settings.kind and only_look_numeric(draft):
        draft.column = replace(column, categories=())
    kind = settings.kind or (
        "categorical" if settings.levels or settings.reference else find_kind(draft)
    )
    readers = {"numeric": as_numbers, "categorical": as_levels, "date": _as_dates, "text": _as_text}
    values, found = readers[kind](draft)
    _account_for_missing(draft)
    fields = {
        "name": column.name,
        "kind": kind,
        "label": column.label,
        "missing_codes": tuple(draft.coded),
        "part": column.part,
        "plausible": column.plausible if kind == "numeric" else None,
        **found,
        **settings.model_dump(exclude_none=True, exclude={"missing_codes", "levels", "tick_all"}),
    }
    return TypedColumn(_with_reference(Variable(**fields)), values, tuple(draft.notes))


def _with_reference(variable: Variable) -> Variable:
    """With the reference level spelt as the level is."""
    if variable.reference is None:
        return variable
    position = LevelMatcher(variable.levels, variable.spellings).position(variable.reference)
    if position is None:
        raise InputError(
            f"'{variable.name}' has no level '{variable.reference}' to be its reference. Its "
            f"levels are {quoted(variable.levels)}."
        )
    return variable.model_copy(update={"reference": variable.levels[position]})


def _as_dates(draft: Draft) -> tuple[Any, dict[str, Any]]:
    moments = draft.file.moments(draft.column, compact=draft.settings.kind == "date")
    if moments is None:
        problem = "has dates in which either the day or the month could be first"
        remedy = "Say which with " + setting("reading.day_first") + ", which is true or false."
        if draft.settings.kind:
            raise InputError(f"{draft.file.raw.source}: '{draft.column.name}' {problem}. " + remedy)
        draft.tell("ambiguous-dates", "warning", f"{problem}, so it was kept as text.", remedy)
        return _as_text(draft)[0], {"kind": "text"}
    draft.unreadable(draft.present & np.isnat(moments), "a date")
    return np.where(draft.present, moments, np.datetime64("NaT", "us"))[draft.cells.rows], {}


def _as_text(draft: Draft) -> tuple[Any, dict[str, Any]]:
    texts = draft.cells.written()
    texts[~draft.present[draft.cells.rows]] = None
    return texts, {}


def _account_for_missing(draft: Draft) -> None:
    errors = draft.cells.saying(SPREADSHEET_ERROR)
    if count := draft.changed(errors, "Spreadsheet error read as missing"):
        letter = draft.file.raw.letters.get(draft.column.name, "line ")
        places = [f"{letter}{line}" for line in draft.file.raw.lines_of(draft.column, errors)]
        draft.tell(
            "error-cells",
            "warning",
            f"has {counted(count, 'cell')} with a spreadsheet error, read as missing: "
            f"{quoted(places)}.",
            "Repair the formulas and save the file again.",
        )
    for at, text in draft.cells.picked(draft.spelt & ~errors).items():
        if text:
            draft.changed(np.arange(len(errors)) == at, f"'{text}' read as missing")
    for code, covered in draft.coded.items():
        draft.changed(covered & ~draft.spelt, f"Missing code {code_text(code)}")
