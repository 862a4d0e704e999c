"""A table before it is typed. Every format is brought to this form, so all are typed alike."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from riskglass.core.findings import Finding
from riskglass.core.ledger import LedgerEntry
from riskglass.core.records import Flags, Ints

Note = Finding | LedgerEntry

_PADDING = " \t\r\n\v\f\u00a0\u2002\u2003\u2007\u2009\u200b\u200e\u200f\u202f\u2060\u3000\ufeff"


def trimmed(text: str) -> str:
    """Text without the spaces, visible or not, around it."""
    return text.strip(_PADDING)


@dataclass(frozen=True)
class Cells:
    """A column as its distinct texts, and each row's position among them.

    Typing looks at each distinct text once, however many rows hold it.
    """

    distinct: pa.Array
    rows: NDArray[np.int32]

    @classmethod
    def of(cls, texts: pa.Array | pa.ChunkedArray) -> Self:
        """Trim each row's text and find the distinct ones. A null is an empty cell."""
        if isinstance(texts, pa.ChunkedArray):
            texts = texts.combine_chunks()
        texts = pc.utf8_trim(texts.cast(pa.string()).fill_null(""), _PADDING)
        encoded = texts.dictionary_encode()
        return cls(encoded.dictionary, encoded.indices.to_numpy())

    @cached_property
    def texts(self) -> list[str]:
        return list(self.distinct.to_pylist())

    @cached_property
    def counts(self) -> Ints:
        """How many rows hold each distinct text."""
        return np.bincount(self.rows, minlength=len(self.distinct))

    def matching(self, pattern: str) -> Flags:
        """Which distinct texts are wholly of this pattern (in RE2's syntax), in any case."""
        found = pc.match_substring_regex(self.distinct, f"^(?:{pattern})$", ignore_case=True)
        return np.array(found, dtype=bool)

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

    `place` counts a sheet's columns from 0.
    `stored_numbers` says that the file held fractions as numbers, so a point is a decimal point.
    `categories` are declared levels in order, and `value_labels` maps a code's text to its label.
    """

    name: str
    cells: Cells
    place: int = 0
    label: str = ""
    unit: str = ""
    stored_numbers: bool = False
    categories: tuple[str, ...] | None = None
    value_labels: Mapping[str, str] = field(default_factory=dict)
    measure: str = ""
    missing_codes: tuple[float | str, ...] = ()


@dataclass(frozen=True)
class RawTable:
    """Untyped columns, the line of each row, and what was done to find them.

    `letters` has each column's letter, if the file is a workbook.
    """

    source: str
    columns: tuple[RawColumn, ...]
    lines: Ints
    form: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    letters: Mapping[str, str] = field(default_factory=dict)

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
