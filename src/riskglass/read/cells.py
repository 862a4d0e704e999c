"""A table before it is typed. Every format is brought to this form, so all are typed alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from riskglass.core.errors import InputError, suggestion
from riskglass.core.findings import Finding
from riskglass.core.records import Flags, Ints
from riskglass.core.schema import ColumnPart
from riskglass.core.table import LedgerEntry

Note = Finding | LedgerEntry

PADDING = " \t\r\n\v\f\u00a0\u2002\u2003\u2007\u2009\u200b\u200e\u200f\u202f\u2060\u3000\ufeff"
_PLAIN = r"-?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,3})?"


def trimmed(text: str) -> str:
    """Text without the spaces, visible or not, around it."""
    return text.strip(PADDING)


def matches(texts: pa.Array, pattern: str) -> Flags:
    """Which texts are wholly of this pattern (in RE2's syntax), in any case."""
    found = pc.match_substring_regex(texts, f"^(?:{pattern})$", ignore_case=True)
    return np.array(found, dtype=bool)


@cache
def _allows_nothing(pattern: str) -> bool:
    return bool(matches(pa.array([""]), pattern)[0])


@dataclass(frozen=True)
class Cells:
    """A column as its distinct texts, and each row's position among them.

    Typing looks at each distinct text once, however many rows hold it.
    """

    distinct: pa.Array
    rows: NDArray[np.int32]

    @classmethod
    def of(cls, texts: pa.Array) -> Self:
        """Trim each row's text and find the distinct ones. A null is an empty cell."""
        encoded = texts.cast(pa.string()).fill_null("").dictionary_encode()
        cells = cls(encoded.dictionary, encoded.indices.to_numpy())
        return cells.rewritten(pc.utf8_trim(cells.distinct, PADDING))

    @classmethod
    def of_numbers(cls, values: pa.Array) -> Self:
        """Numbers as their shortest texts, so that single-precision 5.1 is not 5.0999999."""
        encoded = values.dictionary_encode(null_encoding="encode")
        distinct = encoded.dictionary
        texts = distinct.cast(pa.string())
        if pa.types.is_floating(distinct.type):
            whole = pc.and_(pc.equal(pc.floor(distinct), distinct), pc.less(pc.abs(distinct), 1e18))
            as_whole = distinct.cast(pa.int64(), safe=False).cast(pa.string())
            texts = pc.if_else(whole, as_whole, texts)
        return cls(texts.fill_null(""), encoded.indices.to_numpy())

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The rows of several parts of one column."""
        encoded = pa.concat_arrays([part.distinct for part in parts]).dictionary_encode()
        ends = np.cumsum([len(part.distinct) for part in parts])
        places = np.split(encoded.indices.to_numpy(), ends[:-1])
        rows = [own[part.rows] for own, part in zip(places, parts, strict=True)]
        return cls(encoded.dictionary, np.concatenate(rows))

    def rewritten(self, distinct: pa.Array) -> Self:
        """The same rows with each distinct text replaced. Texts that now agree become one."""
        if distinct.equals(self.distinct):
            return self
        return self.joined([type(self)(distinct, self.rows)])

    def take(self, rows: Ints) -> Self:
        """Some rows, in any order. Row -1 is an empty cell."""
        places = np.full(len(rows), -1)
        places[rows >= 0] = self.rows[rows[rows >= 0]]
        own, used = pd.factorize(places)
        texts = self.distinct.take(pa.array(used, mask=used < 0)).fill_null("")
        return self.joined([type(self)(texts, own.astype(np.int32))])

    @cached_property
    def texts(self) -> list[str]:
        return list(self.distinct.to_pylist())

    @cached_property
    def counts(self) -> Ints:
        """How many rows hold each distinct text."""
        return np.bincount(self.rows, minlength=len(self.distinct))

    @cached_property
    def empty(self) -> Flags:
        return np.array(pc.equal(self.distinct, ""), dtype=bool)

    @cached_property
    def plain(self) -> Flags:
        """Which distinct texts are numbers as programs write them."""
        return self.matching(_PLAIN, among=~self.empty)

    def matching(self, pattern: str, *, among: Flags | None = None) -> Flags:
        """Which distinct texts are of this pattern. Only those `among` are looked at."""
        if among is None:
            return matches(self.distinct, pattern)
        # Compiling a pattern takes longer than using it, and often only the empty cell is left.
        found, rest = among & self.empty & _allows_nothing(pattern), among & ~self.empty
        if rest.any():
            found[rest] = matches(self.distinct.filter(rest), pattern)
        return found

    def saying(self, pattern: str) -> Flags:
        """`matching`, for a pattern that no plain number has: quick in a column of numbers."""
        return self.matching(pattern, among=~self.plain)

    def picked(self, chosen: Flags) -> dict[int, str]:
        """Some of the distinct texts, by position."""
        positions = np.flatnonzero(chosen)
        return dict(zip(positions.tolist(), self.distinct.take(positions).to_pylist(), strict=True))

    def written(self) -> NDArray[Any]:
        """Each row's text."""
        return np.array(self.texts, dtype=object)[self.rows]


@dataclass(frozen=True)
class RawColumn:
    """A column's cells and what its file declares about them.

    `content` is the cells, or an array of numbers, which become cells only when asked for.
    `place` counts a sheet's columns from 0. A column that is not `named` is called after it.
    `stored_numbers` says that the file held fractions as numbers, so a point is a decimal point.
    `categories` are declared levels in order, and `value_labels` maps a code's text to its label.
    `day_counts` are the numbers behind the dates of a statistical package. A column that
    `identifies` people, or has a reason to be `left_out`, is no predictor unless it is named.
    """

    name: str
    content: Cells | pa.Array
    place: int = 0
    named: bool = True
    label: str = ""
    unit: str = ""
    stored_numbers: bool = False
    categories: tuple[str, ...] | None = None
    value_labels: Mapping[str, str] = field(default_factory=dict)
    measure: str = ""
    missing_codes: tuple[float | str, ...] = ()
    day_counts: Cells | None = None
    part: ColumnPart | None = None
    plausible: tuple[float, float] | None = None
    identifies: bool = False
    left_out: str = ""

    def take(self, rows: Ints) -> Self:
        """Some rows, in any order. Row -1 is an empty cell."""
        content = self.content.take(rows if self.textual else pa.array(rows, mask=rows < 0))
        return replace(
            self, content=content, day_counts=self.day_counts and self.day_counts.take(rows)
        )

    @property
    def textual(self) -> bool:
        return isinstance(self.content, Cells)

    @cached_property
    def cells(self) -> Cells:
        return self.content if isinstance(self.content, Cells) else Cells.of_numbers(self.content)


@dataclass(frozen=True)
class RawTable:
    """Untyped columns, the line of each row, and what was done to find them.

    This is a whole table or a batch of its rows. `skipped` has the lines that held no patient,
    by the reason. `letters` has each column's letter, if the file is a workbook. `index` labels
    the rows for Python, once they have been shaped.
    """

    source: str
    columns: tuple[RawColumn, ...]
    lines: Ints
    form: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    letters: Mapping[str, str] = field(default_factory=dict)
    skipped: Mapping[str, Ints] = field(default_factory=dict)
    index: pd.Index | None = None

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def column(self, name: str, setting: str) -> RawColumn:
        """The column that a setting names, or an error that suggests what was meant."""
        for column in self.columns:
            if column.name == name:
                return column
        raise InputError(
            f"{self.source} has no column '{name}' (given as {setting}). "
            f"{suggestion(name, self.names)}"
        )

    def take(self, rows: Ints) -> Self:
        columns = tuple(column.take(rows) for column in self.columns)
        return replace(self, columns=columns, lines=self.lines[rows])

    def lines_of(self, column: RawColumn, chosen: Flags) -> tuple[int, ...]:
        """The lines that hold some of a column's distinct texts."""
        return tuple(self.lines[chosen[column.cells.rows]].tolist()) if chosen.any() else ()

    def locate(self, column: RawColumn, chosen: Flags) -> str:
        """The first of some cells, to open an error message."""
        row = int(np.argmax(chosen[column.cells.rows]))
        text = column.cells.distinct[int(column.cells.rows[row])].as_py()
        return f"{self.source}, column '{column.name}', line {self.lines[row]}: '{brief(text)}'"


def brief(text: str) -> str:
    """A cell cut to a length that suits a message."""
    text = " ".join(text.split())
    return text if len(text) <= 40 else f"{text[:37]}..."
