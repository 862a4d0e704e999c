"""Many lines of a text file or sheet, each a list of cells, held without a Python object a cell."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskglass.core.records import Flags, Ints
from riskglass.read.cells import PADDING

Line = tuple[int, list[str]]


@dataclass(frozen=True)
class Lines:
    """Line `numbers[i]` has `widths[i]` cells, which begin at `cells[starts[i]]`."""

    numbers: Ints
    starts: Ints
    widths: Ints
    cells: pa.Array

    @classmethod
    def of(cls, lines: Sequence[Line]) -> Self:
        lists = pa.array([cells for _, cells in lines], pa.list_(pa.string()))
        return cls.of_lists(np.array([number for number, _ in lines], dtype=np.int64), lists)

    @classmethod
    def of_lists(cls, numbers: Ints, lists: pa.ListArray) -> Self:
        edges = lists.offsets.to_numpy().astype(np.int64)
        return cls(numbers, edges[:-1], np.diff(edges), lists.values)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, some: Flags | Ints | slice) -> Self:
        return type(self)(self.numbers[some], self.starts[some], self.widths[some], self.cells)

    def listed(self) -> list[Line]:
        cells, ends = self._all_cells().to_pylist(), np.cumsum(self.widths).tolist()
        spans = zip(self.numbers.tolist(), self.widths.tolist(), ends, strict=True)
        return [(number, cells[end - width : end]) for number, width, end in spans]

    def column(self, place: int) -> pa.Array:
        """Each line's cell in one place, or "" where the line is too short."""
        short = self.widths <= place
        places = pa.array(self.starts + place, mask=short if short.any() else None)
        return self.cells.take(places).fill_null("")

    def with_empty(self, numbers: Ints) -> Self:
        """These lines and some more that have no cells, in order."""
        none = np.zeros_like(numbers)
        pairs = ((self.numbers, numbers), (self.starts, none), (self.widths, none))
        numbers, starts, widths = map(np.concatenate, pairs)
        return type(self)(numbers, starts, widths, self.cells)[np.argsort(numbers, kind="stable")]

    def all_of(self, pattern: str) -> Flags:
        """Which lines have only cells that, trimmed, are of this pattern, which "" must be."""

        def fit(cells: pa.Array) -> Flags:
            found = pc.match_substring_regex(pc.utf8_trim(cells, PADDING), f"^(?:{pattern})$")
            return np.array(found, dtype=bool)

        # The first cell rules out nearly every line.
        found = fit(self.column(0))
        rest = self[found]
        misfits = rest._owners[~fit(rest._all_cells())]
        found[np.flatnonzero(found)[misfits]] = False
        return found

    def compacted(self) -> Self:
        """The same lines, holding on to no cells but their own."""
        starts = np.cumsum(self.widths) - self.widths
        return type(self)(self.numbers, starts, self.widths, self._all_cells())

    @cached_property
    def _owners(self) -> Ints:
        """The position of each cell's line."""
        return np.repeat(np.arange(len(self)), self.widths)

    def _all_cells(self) -> pa.Array:
        shifts = self.starts - (np.cumsum(self.widths) - self.widths)
        return self.cells.take(np.arange(len(self._owners)) + shifts[self._owners])
