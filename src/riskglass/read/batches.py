"""A table as batches of rows, and the whole that they make."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pyarrow as pa

from riskglass.core.findings import Finding, column_finding
from riskglass.core.table import LedgerEntry
from riskglass.core.wording import counted
from riskglass.read.cells import Cells, Note, RawColumn, RawTable

# A batch has about this many cells if they are short, and no more than this many rows, because a
# row's result takes memory however narrow the file is. Nothing that is read depends on either.
BATCH_CELLS = 1_000_000
BATCH_ROWS = 65_536

# Why a line holds no patient.
EMPTY, TITLE, SECOND_HEADER, COMMENT, REPEATED_HEADER, TOTALS, NOTE = _REASONS = (
    "Empty line",
    "Title or note above the header",
    "Second line of the header",
    "Comment",
    "Header repeated",
    "Totals under the table",
    "Note under the table",
)


@dataclass(frozen=True)
class ReadMode:
    """What a table is opened for.

    A `streamed` table is never held whole, so it may be larger. With `empty_rows`, a line of
    empty cells is a row, because results must line up with the file.
    """

    streamed: bool = False
    empty_rows: bool = False


@dataclass(frozen=True)
class Batches:
    """A table that can be read any number of times.

    `read` yields its rows in order, in one batch or more, with the columns that it is asked
    for. A batch may have no rows. `numeric` columns are known to be stored as numbers.
    `notes` are those that every batch has.
    """

    source: str
    names: Sequence[str]
    read: Callable[[Collection[str]], Iterator[RawTable]]
    numeric: Collection[str] = ()
    notes: Sequence[Note] = ()

    @classmethod
    def of(cls, raw: RawTable) -> "Batches":
        """A table that is in memory already."""

        def read(names: Collection[str]) -> Iterator[RawTable]:
            yield replace(raw, columns=tuple(each for each in raw.columns if each.name in names))

        return cls(raw.source, [column.name for column in raw.columns], read, notes=raw.notes)

    def whole(self) -> RawTable:
        """Every row. A column with neither name nor values goes; skipped lines become notes."""
        parts = list(self.read(set(self.names)))
        pieces = zip(*(part.columns for part in parts), strict=True)
        columns = tuple(each for each in map(_joined, pieces) if each.named or has_values(each))
        skipped = {
            reason: np.sort(np.concatenate(found))
            for reason in _REASONS
            if (found := [part.skipped[reason] for part in parts if reason in part.skipped])
        }
        ledger = (
            LedgerEntry("line-skipped", reason, lines=tuple(lines.tolist()))
            for reason, lines in skipped.items()
        )
        findings = layout_findings(
            {reason: len(lines) for reason, lines in skipped.items()},
            unnamed=[column.name for column in columns if not column.named],
        )
        lines = np.concatenate([part.lines for part in parts])
        notes = (*parts[0].notes, *ledger, *findings)
        return replace(parts[0], columns=columns, lines=lines, notes=notes, skipped=skipped)


def has_values(column: RawColumn) -> bool:
    return not column.cells.empty.all()


def _joined(parts: Sequence[RawColumn]) -> RawColumn:
    first = parts[0]
    if len(parts) == 1:
        return first
    join = Cells.joined if first.textual else pa.concat_arrays
    levels = dict.fromkeys(chain.from_iterable(part.categories or () for part in parts))
    return replace(
        first,
        content=join([part.content for part in parts]),
        categories=None if first.categories is None else tuple(levels),
    )


def layout_findings(skipped: Mapping[str, int], *, unnamed: Sequence[str]) -> Iterator[Finding]:
    """What to say of the lines that were skipped, and of columns with values but no name."""
    held_text = [
        f"{reason.lower()} ({skipped[reason]})"
        for reason in _REASONS
        if skipped.get(reason) and reason != EMPTY
    ]
    if held_text:
        yield Finding(
            code="lines-skipped",
            severity="note",
            domain="participants",
            message=f"Lines that hold no patient were skipped: {', '.join(held_text)}.",
        )
    if unnamed:
        yield column_finding(
            "unnamed-column",
            unnamed,
            f"{counted(len(unnamed), 'column')} had values but no name, and took the "
            f"name of the position, such as '{unnamed[0]}'.",
            "Name each column in the file, or exclude it.",
        )
