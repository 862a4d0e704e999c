"""Deciding what each column is, and reading its cells as that."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from riskglass.core.errors import InputError, quoted
from riskglass.core.findings import Finding, Severity
from riskglass.core.ledger import LedgerEntry
from riskglass.core.records import Flags, Floats
from riskglass.core.schema import Kind, Variable
from riskglass.core.settings.reading import ColumnSettings
from riskglass.core.wording import counted
from riskglass.read.cells import Note, RawColumn
from riskglass.read.conventions import Conventions
from riskglass.read.headers import split_unit, unit_key
from riskglass.read.levels import LevelMatcher, find_levels, level_key, yes_or_no
from riskglass.read.missing import (
    NO_NUMBER,
    SPREADSHEET_ERROR,
    any_of,
    code_text,
    coded_missing,
    means_no_number,
    spelt_missing,
)
from riskglass.read.numbers import SAS_ZERO, decimals_of

UNREADABLE = "Unreadable value read as missing"

_MOST_LEVELS = 500
_FEW_VALUES = 10
_STRAY_SHARE = 0.1
_NAMES_A_RECORD = re.compile(r"(?i:(^|[\W_])(id|mrn|pid|code|no|nr|number)\.?$)|[a-z]I[Dd]$")


@dataclass(frozen=True)
class TypedColumn:
    variable: Variable
    values: Any
    notes: tuple[Note, ...]


def type_column(column: RawColumn, file: Conventions, settings: ColumnSettings) -> TypedColumn:
    """Read a column as what the user declared or, failing that, as what it holds."""
    return _Typing(column, file, settings).typed()


@dataclass
class _Typing:
    """The work on one column. Arrays have one entry for each distinct text."""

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
        self.spelt = spelt_missing(self.cells, levels=declared)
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

    def typed(self) -> TypedColumn:
        kind = self.settings.kind or ("categorical" if self.settings.levels else self._kind())
        read = {
            "numeric": self._as_numbers,
            "categorical": self._as_levels,
            "date": self._as_dates,
            "text": self._as_text,
        }[kind]
        values, found = read()
        self._account_for_missing()
        fields = {
            "name": self.column.name,
            "kind": kind,
            "label": self.column.label,
            "missing_codes": tuple(self.coded),
            **found,
            **self.settings.model_dump(exclude_none=True, exclude={"missing_codes", "levels"}),
        }
        return TypedColumn(Variable(**fields), values, tuple(self.notes))

    def _rows(self, chosen: Flags) -> int:
        return int(self.cells.counts[chosen].sum())

    def _changed(self, chosen: Flags, reason: str) -> int:
        lines = self.file.raw.lines_of(self.column, chosen)
        if lines:
            self.notes.append(LedgerEntry("cells-changed", reason, self.column.name, lines))
        return len(lines)

    def _tell(self, code: str, severity: Severity, message: str, remedy: str = "") -> None:
        name = self.column.name
        self.notes.append(
            Finding(
                code=code,
                severity=severity,
                domain="predictors",
                columns=(name,),
                message=f"'{name}' {message}",
                remedy=remedy,
            )
        )

    def _refuse(self, chosen: Flags, problem: str) -> InputError:
        return InputError(f"{self.file.raw.locate(self.column, chosen)} {problem}")

    def _kind(self) -> Kind:
        if self.column.categories is not None or self._labels_are_levels():
            return "categorical"
        numeric = self.present & self.numbers.found
        words = self.present & ~numeric & ~self.cells.matching(NO_NUMBER)
        if not words.any() and (numeric.any() or not self.present.any()):
            return self._kind_of_numbers(numeric)
        dates = words & self.file.dates(self.column).found
        if self._rows(dates) > self._rows(self.present) / 2:
            return "date"
        if numeric.any():
            return self._kind_of_mixture(numeric, words)
        return self._kind_of_words()

    def _labels_are_levels(self) -> bool:
        """Labels alone do not make a category: a pain score may have them only at its ends."""
        labelled = sum(bool(self.present[at]) for at in self.labels)
        answers = sum(not means_no_number(label) for label in self.column.value_labels.values())
        needed = {"nominal": 0.5, "ordinal": 0.5, "scale": 1.0}.get(self.column.measure, 0.65)
        return answers > 0 and labelled > 0 and labelled >= needed * self.present.sum()

    def _kind_of_numbers(self, numeric: Flags) -> Kind:
        if (numeric & self.cells.matching(r"\d{16,}") & (self.values >= 2.0**53)).any():
            return "text"  # A record number too long for a float to hold.
        return self._kind_of_words() if self._are_bands(numeric) else "numeric"

    def _are_bands(self, numeric: Flags) -> bool:
        """Whether limits such as <65 and >=65 are the column's groups, not a laboratory's range."""
        bounds = {at: side for at, side in self.numbers.bounds.items() if numeric[at]}
        below = [self.values[at] for at, side in bounds.items() if side == "<"]
        above = [self.values[at] for at, side in bounds.items() if side == ">"]
        meet = bool(below and above) and max(below) >= min(above) and numeric.sum() <= _FEW_VALUES
        return bool(bounds) and (len(bounds) == numeric.sum() or meet)

    def _kind_of_mixture(self, numeric: Flags, words: Flags) -> Kind:
        few = numeric.sum() <= _FEW_VALUES
        if few and words.sum() <= 3 * _FEW_VALUES:
            answers = self.cells.picked(numeric | words).values()
            if all(yes_or_no(text) is not None for text in answers) or self._are_bands(numeric):
                return self._kind_of_words()
        if not few and _NAMES_A_RECORD.search(self.column.name):
            return "text"
        rows, strays = self._rows(numeric), self._rows(words)
        if strays <= max(1, _STRAY_SHARE * (rows + strays)) or (not few and strays <= rows):
            return "numeric"
        kind = self._kind_of_words() if few else "text"
        if rows > strays or not few:
            self._tell(
                "mixed-column",
                "warning",
                f"holds {counted(rows, 'number')} and {counted(strays, 'other value')}, and was "
                f"read as {'text' if kind == 'text' else 'categories'}.",
                'If it is a measurement, declare kind = "numeric" and its missing_codes.',
            )
        return kind

    def _kind_of_words(self) -> Kind:
        if self.present.sum() > 10 * _MOST_LEVELS:
            return "text"
        levels = len({level_key(text) for text in self.cells.picked(self.present).values()})
        seldom_repeat = levels >= _FEW_VALUES and levels > self._rows(self.present) / 2
        return "text" if levels > _MOST_LEVELS or seldom_repeat else "categorical"

    def _as_numbers(self) -> tuple[Floats, dict[str, Any]]:
        self._labelled_numbers()
        no_number = self.present & self.cells.matching(NO_NUMBER)
        self.spelt |= no_number
        self.present &= ~no_number
        unsettled = self.present & self.numbers.ambiguous & np.isnan(self.values)
        if unsettled.any():
            raise self._refuse(
                unsettled,
                "could have a decimal mark or a thousands separator, and the rest of the file does "
                'not say which. Set decimal = "." or decimal = "," under [reading].',
            )
        values = np.where(self.present, self.values, np.nan)
        if self.settings.kind and self.present.sum() <= _FEW_VALUES:
            answers = {at: yes_or_no(text) for at, text in self.cells.picked(self.present).items()}
            if None not in answers.values():
                values[list(answers)] = list(answers.values())
        self._unreadable(self.present & np.isnan(values), "a number")
        self._account_for_numbers(values)
        found = {"unit": self._unit(), "decimals": decimals_of(values)}
        return values[self.cells.rows], found

    def _labelled_numbers(self) -> None:
        """A measurement's code that is labelled "Refused" is missing. Other labels are reported."""
        others = np.zeros_like(self.present)
        for at, label in self.labels.items():
            if self.present[at] and self.numbers.found[at] and means_no_number(label):
                self.coded[float(self.values[at])] = self.values == self.values[at]
                self.present[at] = False
            others[at] = self.present[at]
        if others.any() and not self.settings.kind:
            self._tell(
                "partly-labelled",
                "warning",
                f"has labels for only some values ({quoted(self.cells.picked(others).values())}), "
                "so all its values were read as numbers.",
                'If these mean "no answer", list them in missing_codes.',
            )

    def _unreadable(self, strays: Flags, wanted: str) -> None:
        if self._rows(strays) > self._rows(self.present) / 2:
            raise self._refuse(
                strays,
                f"is not {wanted}, nor is most of the column. Correct the column's kind or the "
                "[reading] settings, or list such values in missing_codes.",
            )
        if count := self._changed(strays, UNREADABLE):
            self._tell(
                "unreadable-values",
                "warning",
                f"has {counted(count, 'value')} that could not be read as {wanted} and became "
                "missing.",
                "Correct them in the file (the ledger has the lines), or list them in "
                "missing_codes.",
            )

    def _account_for_numbers(self, values: Floats) -> None:
        self._changed(self.cells.matching(SAS_ZERO), "SAS zero (5.4e-79) read as 0")
        bounded = np.zeros_like(self.present)
        bounded[list(self.numbers.bounds)] = True
        if count := self._changed(bounded & ~np.isnan(values), "Value beyond a limit read as it"):
            self._tell(
                "beyond-limit",
                "note",
                f"has {counted(count, 'value')} written as below or above a limit (with < or >). "
                "Each was read as the limit itself.",
            )
        larger = np.abs(values) == np.fmax(
            *np.abs([self.numbers.with_point, self.numbers.with_comma])
        )
        grouped = self.numbers.ambiguous & larger
        if count := self._changed(grouped, "Thousands separator removed"):
            self._tell(
                "thousands-separator",
                "note",
                f"has {counted(count, 'value')} in which the mark before the last three digits "
                "was read as a thousands separator.",
                "If it is a decimal mark, set decimal under [reading].",
            )

    def _unit(self) -> str:
        """The column's one unit, from its heading or its cells."""
        column = self.column
        named = split_unit(column.name)[1] or column.unit or split_unit(column.label)[1]
        written = {at: unit for at, unit in self.numbers.units.items() if self.present[at]}
        if not written:
            return named
        votes: Counter[str] = Counter()
        for at, text in sorted(written.items(), key=lambda item: item[1]):
            votes[text] += self.cells.counts[at]
        unit = self.settings.unit or named or votes.most_common(1)[0][0]
        other = np.zeros_like(self.present)
        other[[at for at, text in written.items() if unit_key(text) != unit_key(unit)]] = True
        bare = np.delete(np.where(self.present, self.values, np.nan), list(written))
        if unit == "%" and 0 < np.nanmax(bare, initial=0) <= 1 < self.values[list(written)].max():
            other[list(written)] = True
            unit = "a fraction of 1"
        if other.any():
            raise self._refuse(
                other, f"is not in the unit of the rest of the column ({unit}). Convert it."
            )
        return unit

    def _as_levels(self) -> tuple[pd.Categorical, dict[str, Any]]:
        written = self.cells.picked(self.present)
        if self.column.value_labels:
            level_of = self._labelled_levels(written)
        else:
            level_of = find_levels({text: self.cells.counts[at] for at, text in written.items()})
        order = [level_of[text] for text in self.column.categories or () if text in level_of]
        levels = tuple(dict.fromkeys([*order, *level_of.values()]))
        if self.settings.levels:
            levels = self.settings.levels
            level_of = self._declared_levels(levels, written, level_of)
        positions = np.full(len(self.present), -1)
        position_of = {level: position for position, level in enumerate(levels)}
        positions[list(written)] = [position_of[level_of[text]] for text in written.values()]
        respelt = np.zeros_like(self.present)
        for at, text in written.items():
            respelt[at] = level_of[text] != text and at not in self.labels
        self._changed(respelt, "Spelling of a level unified")
        spellings = {
            text: level
            for text, level in sorted(level_of.items())
            if level_key(text) != level_key(level)
        }
        values = pd.Categorical.from_codes(positions[self.cells.rows], categories=list(levels))
        return values, {"levels": levels, "spellings": spellings}

    def _labelled_levels(self, written: dict[int, str]) -> dict[str, str]:
        """Codes are the identity of levels, so two codes with one label stay apart."""
        order = sorted(written, key=lambda at: (np.nan_to_num(self.values[at]), written[at]))
        shown = {written[at]: self.labels.get(at, written[at]) for at in order}
        uses = Counter(map(level_key, shown.values()))
        return {
            code: label if uses[level_key(label)] == 1 else f"{label} ({code})"
            for code, label in shown.items()
        }

    def _declared_levels(
        self, levels: tuple[str, ...], written: dict[int, str], found: dict[str, str]
    ) -> dict[str, str]:
        matcher = LevelMatcher(levels)
        level_of = {}
        for at, text in written.items():
            position = matcher.position(found[text] if at in self.labels else text)
            if position is None and at in self.labels and text in levels:
                position = levels.index(text)
            if position is None:
                raise self._refuse(
                    np.arange(len(self.present)) == at,
                    f"is not one of the declared levels ({quoted(levels)}). Correct it, or add it "
                    "to the column's levels or missing_codes.",
                )
            level_of[text] = levels[position]
        return level_of

    def _as_dates(self) -> tuple[Any, dict[str, Any]]:
        moments = self.file.moments(self.column, compact=self.settings.kind == "date")
        if moments is None:
            problem = "has dates in which either the day or the month could be first"
            remedy = "Set day_first = true or day_first = false under [reading]."
            if self.settings.kind:
                raise InputError(
                    f"{self.file.raw.source}: '{self.column.name}' {problem}. {remedy}"
                )
            self._tell("ambiguous-dates", "warning", f"{problem}, so it was kept as text.", remedy)
            return self._as_text()[0], {"kind": "text"}
        self._unreadable(self.present & np.isnat(moments), "a date")
        return np.where(self.present, moments, np.datetime64("NaT", "us"))[self.cells.rows], {}

    def _as_text(self) -> tuple[Any, dict[str, Any]]:
        return np.where(self.present[self.cells.rows], self.cells.written(), None), {}

    def _account_for_missing(self) -> None:
        errors = self.cells.matching(SPREADSHEET_ERROR) if self.spelt.any() else self.spelt
        if count := self._changed(errors, "Spreadsheet error read as missing"):
            letter = self.file.raw.letters.get(self.column.name, "line ")
            places = [f"{letter}{line}" for line in self.file.raw.lines_of(self.column, errors)]
            self._tell(
                "error-cells",
                "warning",
                f"has {counted(count, 'cell')} with a spreadsheet error, read as missing: "
                f"{quoted(places)}.",
                "Repair the formulas and save the file again.",
            )
        for at, text in self.cells.picked(self.spelt & ~errors).items():
            if text:
                self._changed(np.arange(len(errors)) == at, f"'{text}' read as missing")
        for code, covered in self.coded.items():
            self._changed(covered & ~self.spelt, f"Missing code {code_text(code)}")
