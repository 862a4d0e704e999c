"""Finding the table among the lines of a text file or sheet, and accounting for the other lines."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskglass.core.errors import InputError
from riskglass.core.findings import Finding
from riskglass.core.ledger import LedgerEntry
from riskglass.core.wording import counted
from riskglass.read.cells import Cells, Note, RawColumn, RawTable, brief, trimmed
from riskglass.read.header_line import Header, Line, filled_in, find_header, has_number
from riskglass.read.headers import column_names
from riskglass.read.limits import check_shape
from riskglass.read.missing import means_no_number
from riskglass.read.numbers import parse_number
from riskglass.read.spreadsheet import ESCAPED, unescaped

_LINES_EXAMINED = 200
_CELLS_PER_BLOCK = 200_000
_EMPTY = "Empty line"
_RULE = re.compile(r"\s*([-=_]+\s*)?")
_SUMMARY = re.compile(
    r"((grand |sub-?)?totals?|sum|mean|average|median|sd|std\.? ?dev|min(imum)?|max(imum)?|count"
    r"|summe|gesamt|mittelwert)( ?\(.*\))?:?",
    re.IGNORECASE,
)


def lay_out(
    lines: Iterable[Line],
    *,
    source: str,
    header_line: int | None,
    stored_numbers: Collection[int] = (),
) -> RawTable:
    """Turn numbered lines into columns. Each line is the header, a row or in the ledger."""
    skipped: defaultdict[str, list[int]] = defaultdict(list)
    filled = _without_empty(lines, skipped)
    top = list(islice(filled, _LINES_EXAMINED + (header_line or 0)))
    header = find_header(top, source=source, header_line=header_line)
    skipped.update(header.skipped)
    body = _without_footer(chain(header.below, filled), header, skipped)
    numbers, cells = _gather(_patients(body, header, skipped, source), len(header.cells), source)
    used = [at for at, name in enumerate(header.names) if name or not cells[at].matching("").all()]
    names = column_names([unescaped(name) for name in header.names], source=source)
    columns = tuple(
        RawColumn(
            names[at],
            cells[at],
            place=at,
            label=header.labels.get(at, ""),
            unit=header.units.get(at, ""),
            stored_numbers=at in stored_numbers,
        )
        for at in used
    )
    notes = _account(skipped, unnamed=[names[at] for at in used if not header.names[at]])
    form = {"header_line": str(header.line)}
    return RawTable(source, columns, np.array(numbers, dtype=np.int64), form, notes)


def _without_empty(lines: Iterable[Line], skipped: dict[str, list[int]]) -> Iterator[Line]:
    for line, cells in lines:
        first = next(filter(None, map(trimmed, cells)), "")
        if not first or (first[0] in "-=_" and all(map(_RULE.fullmatch, cells))):
            skipped[_EMPTY].append(line)
        else:
            yield line, cells


def _without_footer(
    lines: Iterator[Line], header: Header, skipped: dict[str, list[int]]
) -> Iterator[Line]:
    """Hold back the last lines, and drop those at the very end that are totals or notes."""
    tail: list[Line] = []
    for block in iter(lambda: list(islice(lines, _LINES_EXAMINED)), []):
        yield from tail[:-_LINES_EXAMINED]
        tail = tail[-_LINES_EXAMINED:] + block
    while len(tail) > 1 and (reason := _footer_reason(tail, header, skipped[_EMPTY])):
        skipped[reason].append(tail.pop()[0])
    yield from tail


def _footer_reason(tail: Sequence[Line], header: Header, empty: Sequence[int]) -> str:
    line, cells = tail[-1]
    filled = filled_in(cells)
    text = trimmed(cells[filled[0]])
    above = [trimmed(row[filled[0]]) for _, row in tail[:-1] if filled[0] < len(row)]
    if text in above or parse_number(text) or len(filled_in(header.cells)) < 2:
        return ""
    rest = [trimmed(cells[at]) for at in filled[1:]]
    if _SUMMARY.fullmatch(text) and all(map(_is_figure, rest)) and _stands_out(tail, header):
        return "Totals under the table"
    if filled[0] > filled_in(header.cells)[0] or " " not in text:
        return ""
    is_short = len(cells) < len(header.cells) / 2 and not has_number(rest)
    is_apart = any(line - gap in empty[-20:] for gap in (1, 2, 3))
    is_unlike = sum(" " in cell for cell in above) < len(above) / 10
    is_note = is_short or (not rest and (is_apart or is_unlike or len(cells) == 1))
    return "Note under the table" if is_note else ""


def _stands_out(tail: Sequence[Line], header: Header) -> bool:
    """A patient may answer "average", but not among numbers or IDs, nor with gaps others lack."""
    filled = filled_in(tail[-1][1])
    rows = [
        [trimmed(cell) for cell in row]
        for _, row in tail
        if len(row) > filled[0] and not _SUMMARY.fullmatch(trimmed(row[filled[0]]))
    ]
    above = [row[filled[0]] for row in rows]
    gaps = set(filled_in(header.cells)) - set(filled)
    return (
        has_number(above)
        or len(set(above)) == len(above) > 4
        or any(all(at < len(row) and row[at] for row in rows) for at in gaps)
    )


def _is_figure(cell: str) -> bool:
    return parse_number(cell) is not None or means_no_number(cell)


def _patients(
    lines: Iterator[Line], header: Header, skipped: dict[str, list[int]], source: str
) -> Iterator[Line]:
    """The lines that hold a patient, each as wide as the header."""
    width, named = len(header.cells), filled_in(header.cells)
    ragged: list[Line] = []
    for line, cells in lines:
        if len(cells) != width or cells[0].startswith("#"):
            if cells[0].startswith("#") and (len(cells) != width or _is_comment(cells)):
                skipped["Comment"].append(line)
                continue
            if len(cells) <= named[-1] or filled_in(cells[width:]):
                ragged.append((line, cells))
                continue
            cells = (cells + [""] * width)[:width]
        first = named[0]
        if header.cells[first] in cells[first] and list(map(trimmed, cells)) == header.cells:
            skipped["Header repeated"].append(line)
        else:
            yield line, cells
    if ragged:
        raise _ragged(ragged, header, source)


def _is_comment(cells: list[str]) -> bool:
    return len(cells) > 1 and " " in cells[0] and filled_in(cells) == [0]


def _ragged(ragged: Sequence[Line], header: Header, source: str) -> InputError:
    line, cells = ragged[0]
    others = ", ".join(str(line) for line, _ in ragged[1:9]) + (" ..." if len(ragged) > 9 else "")
    cause = (
        "Look for a separator inside a value, such as a decimal comma, and quote that value."
        if len(cells) > len(header.cells)
        else "Give the line a cell for each column, empty if need be, or remove it."
    )
    return InputError(
        f"{source}, line {line} (which starts '{brief(cells[0])}') has "
        f"{counted(len(cells), 'cell')}, but the header on line {header.line} has "
        f"{len(header.cells)}, so its values could land in the wrong columns. {cause}"
        + (f" Other such lines: {others}" if others else "")
    )


def _gather(lines: Iterator[Line], width: int, source: str) -> tuple[list[int], list[Cells]]:
    """Collect columns a block at a time, so that few cells are ever Python objects at once."""
    numbers: list[int] = []
    blocks = []
    while True:
        flat: list[str] = []
        for line, cells in islice(lines, _CELLS_PER_BLOCK // width + 1):
            numbers.append(line)
            flat += cells
        if not flat:
            break
        check_shape(source, rows=len(numbers), columns=width)
        by_column = np.arange(len(flat)).reshape(-1, width).T.ravel()
        texts = pa.array(flat, pa.string()).take(by_column)
        if pc.any(pc.starts_with(texts, "'")).as_py():
            texts = pc.replace_substring_regex(texts, ESCAPED, r"\1")
        blocks.append((texts, len(flat) // width))
    return numbers, [
        Cells.of(pa.chunked_array([block.slice(at * n, n) for block, n in blocks], pa.string()))
        for at in range(width)
    ]


def _account(skipped: dict[str, list[int]], *, unnamed: Sequence[str]) -> tuple[Note, ...]:
    notes: list[Note] = []
    for reason, lines in skipped.items():
        if lines:
            notes.append(LedgerEntry("line-skipped", reason, lines=tuple(sorted(lines))))
    held_text = [
        f"{reason.lower()} ({len(lines)})"
        for reason, lines in skipped.items()
        if lines and reason != _EMPTY
    ]
    if held_text:
        notes.append(
            Finding(
                code="lines-skipped",
                severity="note",
                domain="participants",
                message=f"Lines that hold no patient were skipped: {', '.join(held_text)}.",
            )
        )
    if unnamed:
        notes.append(
            Finding(
                code="unnamed-column",
                severity="warning",
                domain="predictors",
                columns=tuple(unnamed),
                message=f"{counted(len(unnamed), 'column')} had values but no name, and took the "
                f"name of the position, such as '{unnamed[0]}'.",
                remedy="Name each column in the file, or exclude it.",
            )
        )
    return tuple(notes)
