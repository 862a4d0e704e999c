"""Finding the table among the lines of a text file or sheet, and accounting for the other lines."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from riskglass.core.errors import InputError
from riskglass.core.findings import Finding
from riskglass.core.ledger import LedgerEntry
from riskglass.core.wording import counted
from riskglass.read.cells import Cells, Note, RawColumn, RawTable, brief, trimmed
from riskglass.read.headers import column_names, is_unit
from riskglass.read.limits import check_shape
from riskglass.read.numbers import parse_number

Line = tuple[int, list[str]]

_LINES_EXAMINED = 200
_CELLS_PER_BLOCK = 200_000
_EMPTY = "Empty line"
_SUMMARY = re.compile(
    r"((grand |sub-?)?totals?|sum|mean|average|median|sd|std\.? ?dev|min(imum)?|max(imum)?|count"
    r"|summe|gesamt|mittelwert)( ?\(.*\))?:?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _Header:
    """The header's line and cells, the units under it, and the lines that follow at first."""

    line: int
    cells: list[str]
    units: list[str]
    below: list[Line]


def lay_out(lines: Iterable[Line], *, source: str, header_line: int | None) -> RawTable:
    """Turn numbered lines into columns. Each line is the header, a row or in the ledger."""
    lines = iter(lines)
    skipped: defaultdict[str, list[int]] = defaultdict(list)
    filled = _without_empty(lines, skipped)
    header = _find_header(filled, skipped, source=source, header_line=header_line)
    body = _without_footer(chain(header.below, filled), header, skipped)
    numbers, cells = _gather(_patients(body, header, skipped, source), len(header.cells), source)
    used = [at for at, name in enumerate(header.cells) if name or not cells[at].matching("").all()]
    names = column_names(header.cells, source=source)
    columns = tuple(RawColumn(names[at], cells[at], unit=header.units[at]) for at in used)
    notes = _account(skipped, unnamed=[names[at] for at in used if not header.cells[at]])
    form = {"header_line": str(header.line)}
    return RawTable(source, columns, np.array(numbers, dtype=np.int64), form, notes)


def _without_empty(lines: Iterator[Line], skipped: dict[str, list[int]]) -> Iterator[Line]:
    for line, cells in lines:
        if any(map(trimmed, cells)):
            yield line, cells
        else:
            skipped[_EMPTY].append(line)


def _filled(cells: Sequence[str]) -> list[int]:
    return [at for at, cell in enumerate(cells) if trimmed(cell)]


def _has_number(cells: Sequence[str]) -> bool:
    return any(parse_number(trimmed(cell)) for cell in cells)


def _find_header(
    lines: Iterator[Line], skipped: dict[str, list[int]], *, source: str, header_line: int | None
) -> _Header:
    top = list(islice(lines, _LINES_EXAMINED + (header_line or 0)))
    if not top:
        raise InputError(f"{source} is empty.")
    numbers = [line for line, _ in top]
    if header_line and header_line not in numbers:
        raise InputError(f"{source} has nothing on line {header_line}, which header_line names.")
    at = numbers.index(header_line) if header_line else _header_position([row for _, row in top])
    skipped["Title or note above the header"] += numbers[:at]
    cells, below = [trimmed(cell) for cell in top[at][1]], top[at + 1 :]
    check_shape(source, rows=0, columns=len(cells))
    if not header_line and _is_a_patient(cells, [row for _, row in below]):
        raise InputError(
            f"{source}, line {numbers[at]}: this looks like a patient, not like the names of the "
            "columns. Add a line of names above it or, if these are the names, set "
            f"header_line = {numbers[at]} under [reading]."
        )
    units = _units(below, len(cells))
    if any(units):
        skipped["Units under the header"].append(below.pop(0)[0])
    return _Header(numbers[at], cells, units, below)


def _header_position(rows: Sequence[list[str]]) -> int:
    """The first line that names most of the columns in use, and is not a band above the names."""
    filled = [_filled(row) for row in rows]
    widest = max(map(len, filled))
    for at, row in enumerate(rows[:-1]):
        below = filled[at + 1]
        is_comment = row[0].startswith("#") and len(row) != len(rows[-1])
        is_sparse = len(filled[at]) <= widest / 2
        is_band = len(filled[at]) < len(below) == widest and _are_names(
            rows[at + 1], rows[at + 2 :]
        )
        if not (is_comment or is_sparse or is_band):
            return at
    return len(rows) - 1


def _are_names(row: list[str], below: Sequence[list[str]]) -> bool:
    """Whether a line is all words, some of them over numbers."""
    is_units = sum(is_unit(trimmed(cell).strip("()[]")) for cell in row) > len(_filled(row)) / 2
    return not is_units and not _has_number(row) and any(map(_has_number, below[:3]))


def _is_a_patient(cells: list[str], below: Sequence[list[str]]) -> bool:
    """Whether the supposed names are the same sort of thing as the cells under them."""
    if cells == [str(at) for at in range(len(cells))] or not below:
        return False
    numbers = repeats = words_over_numbers = 0
    others = [row for row in below if [trimmed(cell) for cell in row] != cells]
    for at in _filled(cells):
        column = [trimmed(row[at]) for row in others if at < len(row)]
        if parse_number(cells[at]):
            numbers += 1
        elif _has_number(column[:5]):
            words_over_numbers += cells[at].upper() not in ("NA", "N/A", "NAN", "NULL", ".", "-")
        else:
            repeats += column.count(cells[at]) > len(column) / 50
    if words_over_numbers:
        return False
    return numbers + repeats > len(_filled(cells)) / 2 and (repeats > 0 or numbers == len(cells))


def _units(below: Sequence[Line], width: int) -> list[str]:
    """The units on the line under the header, if that is what the line holds."""
    cells = [trimmed(cell).strip("()[]") for cell in below[0][1]] if len(below) > 1 else []
    units = [cell if is_unit(cell) else "" for cell in cells]
    following = below[1:4]
    over_numbers = sum(
        _has_number([row[at] for _, row in following if at < len(row)]) for at in _filled(units)
    )
    if _has_number(cells) or over_numbers < max(1, len(_filled(cells)) / 3):
        units = []
    return (units + [""] * width)[:width]


def _without_footer(
    lines: Iterator[Line], header: _Header, skipped: dict[str, list[int]]
) -> Iterator[Line]:
    """Hold back the last lines, and drop those at the very end that are totals or notes."""
    tail: list[Line] = []
    for block in iter(lambda: list(islice(lines, _LINES_EXAMINED)), []):
        yield from tail[:-_LINES_EXAMINED]
        tail = tail[-_LINES_EXAMINED:] + block
    while len(tail) > 1 and (reason := _footer_reason(tail, header, skipped[_EMPTY])):
        skipped[reason].append(tail.pop()[0])
    yield from tail


def _footer_reason(tail: Sequence[Line], header: _Header, empty: Sequence[int]) -> str:
    line, cells = tail[-1]
    filled = _filled(cells)
    text = trimmed(cells[filled[0]])
    above = [trimmed(row[filled[0]]) for _, row in tail[:-1] if filled[0] < len(row)]
    if text in above or parse_number(text) or len(_filled(header.cells)) < 2:
        return ""
    rest = [trimmed(cells[at]) for at in filled[1:]]
    if _SUMMARY.fullmatch(text) and all(map(parse_number, rest)):
        return "Totals under the table"
    if filled[0] > _filled(header.cells)[0] or " " not in text:
        return ""
    is_short = len(cells) < len(header.cells) / 2 and not _has_number(rest)
    is_apart = any(line - gap in empty[-20:] for gap in (1, 2, 3))
    is_unlike = sum(" " in cell for cell in above) < len(above) / 10
    is_note = is_short or (not rest and (is_apart or is_unlike or len(cells) == 1))
    return "Note under the table" if is_note else ""


def _patients(
    lines: Iterator[Line], header: _Header, skipped: dict[str, list[int]], source: str
) -> Iterator[Line]:
    """The lines that hold a patient, each as wide as the header."""
    width, named = len(header.cells), _filled(header.cells)
    ragged: list[Line] = []
    for line, cells in lines:
        if len(cells) != width or cells[0].startswith("#"):
            if cells[0].startswith("#") and (len(cells) != width or _is_comment(cells)):
                skipped["Comment"].append(line)
                continue
            if len(cells) <= named[-1] or _filled(cells[width:]):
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
    return len(cells) > 1 and " " in cells[0] and _filled(cells) == [0]


def _ragged(ragged: Sequence[Line], header: _Header, source: str) -> InputError:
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
        blocks.append((pa.array(flat, pa.string()).take(by_column), len(flat) // width))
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
