"""A column on its way to being typed, and whether it holds numbers, categories, dates or text."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from riskglass.core.errors import InputError
from riskglass.core.findings import Severity, column_finding
from riskglass.core.messages import setting
from riskglass.core.records import Flags
from riskglass.core.schema import Kind
from riskglass.core.table import LedgerEntry
from riskglass.core.wording import counted
from riskglass.read.cells import Note, RawColumn
from riskglass.read.conventions import Conventions
from riskglass.read.levels import level_key, yes_or_no
from riskglass.read.missing import (
    NO_NUMBER,
    any_of,
    code_text,
    coded_missing,
    means_no_number,
    spelt_missing,
)
from riskglass.spec.data import ColumnSettings

UNREADABLE = "Unreadable value read as missing"
FEW_VALUES = 10


@dataclass
class Draft:
    """A column being typed. Arrays have one entry for each distinct text.

    `spelt` texts say n/a, `coded` ones are missing codes, and the rest are `present`.
    """

    column: RawColumn
    file: Conventions
    settings: ColumnSettings
    notes: list[Note] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.cells = self.column.cells
        self.numbers = self.file.numbers(self.column)
        self.values = self.file.values(self.column)
        self.codes = (*self.column.missing_codes, *(self.settings.missing_codes or ()))
        declared = (*(self.settings.levels or ()), *self.column.value_labels)
        answers = self.file.habits(self.column).answers
        self.spelt = spelt_missing(self.cells, levels=(*declared, *answers))
        self.coded = coded_missing(self.cells, self.values, self.codes)
        for position, label in self.labels.items():
            for code in self.settings.missing_codes or ():
                self.coded[code][position] |= level_key(label) == level_key(code_text(code))
        self.present = ~any_of([self.spelt, *self.coded.values()], len(self.spelt))

    @cached_property
    def labels(self) -> dict[int, str]:
        """The value label of each text that has one."""
        known = self.column.value_labels
        texts = self.cells.texts if known else []
        return {at: known[text] for at, text in enumerate(texts) if text in known}

    def rows(self, chosen: Flags) -> int:
        return int(self.cells.counts[chosen].sum())

    def changed(self, chosen: Flags, reason: str) -> int:
        lines = self.file.raw.lines_of(self.column, chosen)
        if lines:
            self.notes.append(LedgerEntry("cells-changed", reason, self.column.name, lines))
        return len(lines)

    def tell(self, code: str, severity: Severity, message: str, remedy: str = "") -> None:
        name = self.column.name
        self.notes.append(
            column_finding(code, [name], f"'{name}' {message}", remedy, severity=severity)
        )

    def refuse(self, chosen: Flags, problem: str) -> InputError:
        return InputError(f"{self.file.raw.locate(self.column, chosen)} " + problem)

    def unreadable(self, strays: Flags, wanted: str) -> None:
        if self.rows(strays) > self.rows(self.present) / 2:
            raise self.refuse(
                strays,
                f"is not {wanted}, nor is most of the column. Correct the column's kind or "
                + setting("reading")
                + ", or list such values with "
                + setting("columns.missing_codes", of=self.column.name)
                + ".",
            )
        if count := self.changed(strays, UNREADABLE):
            self.tell(
                "unreadable-values",
                "warning",
                f"has {counted(count, 'value')} that could not be read as {wanted} and became "
                "missing.",
                "Correct them in the file (the ledger has the lines), or list them with "
                + setting("columns.missing_codes", of=self.column.name)
                + ".",
            )


_MOST_LEVELS = 500
_STRAY_SHARE = 0.1
_NAMES_A_RECORD = re.compile(r"(?i:(^|[\W_])(id|mrn|pid|code|no|nr|number)\.?$)|[a-z]I[Dd]$")


def find_kind(draft: Draft) -> Kind:
    if _labels_are_levels(draft):
        return "categorical"
    if draft.column.categories is not None:
        return _kind_of_words(draft)
    numeric = draft.present & draft.numbers.found
    words = draft.present & ~numeric & ~draft.cells.saying(NO_NUMBER)
    if not words.any() and (numeric.any() or not draft.present.any()):
        return _kind_of_numbers(draft, numeric)
    dates = words & draft.file.dates(draft.column).found
    if draft.rows(dates) > draft.rows(draft.present) / 2:
        return "date"
    if numeric.any():
        return _kind_of_mixture(draft, numeric, words)
    return _kind_of_words(draft)


def _labels_are_levels(draft: Draft) -> bool:
    """Labels alone do not make a category: a pain score may have them only at its ends."""
    labelled = sum(bool(draft.present[at]) for at in draft.labels)
    answers = sum(not means_no_number(label) for label in draft.column.value_labels.values())
    needed = {"nominal": 0.5, "ordinal": 0.5, "scale": 1.0}.get(draft.column.measure, 0.65)
    return answers > 0 and labelled > 0 and labelled >= needed * draft.present.sum()


def _kind_of_numbers(draft: Draft, numeric: Flags) -> Kind:
    if (numeric & draft.cells.matching(r"\d{16,}") & (draft.values >= 2.0**53)).any():
        return "text"  # A record number too long for a float to hold.
    return _kind_of_words(draft) if _are_bands(draft, numeric) else "numeric"


def _are_bands(draft: Draft, numeric: Flags) -> bool:
    """Whether limits such as <65 and >=65 are the column's groups, not a laboratory's range."""
    bounds = {at: side for at, side in draft.numbers.bounds.items() if numeric[at]}
    below = [draft.values[at] for at, side in bounds.items() if side == "<"]
    above = [draft.values[at] for at, side in bounds.items() if side == ">"]
    meet = bool(below and above) and max(below) >= min(above) and numeric.sum() <= FEW_VALUES
    return bool(bounds) and (len(bounds) == numeric.sum() or meet)


def _kind_of_mixture(draft: Draft, numeric: Flags, words: Flags) -> Kind:
    few = numeric.sum() <= FEW_VALUES
    if few and words.sum() <= 3 * FEW_VALUES:
        answers = draft.cells.picked(numeric | words).values()
        if all(yes_or_no(text) is not None for text in answers) or _are_bands(draft, numeric):
            return _kind_of_words(draft)
    if not few and _NAMES_A_RECORD.search(draft.column.name):
        return "text"
    rows, strays = draft.rows(numeric), draft.rows(words)
    codes = few and not (draft.values[numeric] % 1 > 0).any()
    # Among codes, "3a" or "3 or more" is one more code, however rare.
    more_codes = codes and draft.cells.matching(r".*\d.*")[words].all()
    rare = 1 if more_codes else max(1, _STRAY_SHARE * (rows + strays))
    if strays <= rare or (not codes and strays <= rows):
        return "numeric"
    kind = _kind_of_words(draft) if few else "text"
    if rows >= strays or not few:
        draft.tell(
            "mixed-column",
            "warning",
            f"holds {counted(rows, 'number')} and {counted(strays, 'other value')}, and was "
            f"read as {'text' if kind == 'text' else 'categories'}.",
            "If it is a measurement, use "
            + setting("columns.kind", "numeric")
            + ", and list its codes for missing.",
        )
    return kind


def _kind_of_words(draft: Draft) -> Kind:
    if draft.present.sum() > 10 * _MOST_LEVELS:
        return "text"
    levels = len({level_key(text) for text in draft.cells.picked(draft.present).values()})
    seldom_repeat = levels >= FEW_VALUES and levels > draft.rows(draft.present) / 2
    return "text" if levels > _MOST_LEVELS or seldom_repeat else "categorical"
