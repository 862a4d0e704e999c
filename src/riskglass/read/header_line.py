"""Telling the names of the columns from the titles above them and the patients below."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from riskglass.core.errors import InputError
from riskglass.core.messages import setting
from riskglass.read.batches import SECOND_HEADER, TITLE
from riskglass.read.cells import trimmed
from riskglass.read.limits import check_shape
from riskglass.read.lines import Line
from riskglass.read.missing import means_no_number
from riskglass.read.numbers import parse_number
from riskglass.read.units import is_unit

_Rows = Sequence[list[str]]

_NAMES_THE_PATIENT = re.compile(r"(patient|subject|participant|study)?[ _]?(id|name)?", re.I)
_DATA_TYPE = re.compile(r"num(eric|ber)?|int(eger)?|float|double|continuous|scale", re.I)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class Header:
    """The header's line and cells, and what a second line adds to them.

    The patients come after line `end`. `skipped` says why each other line up to there is none.
    """

    line: int
    cells: list[str]
    names: list[str]
    end: int
    skipped: dict[int, str]
    units: dict[int, str] = field(default_factory=dict)
    labels: dict[int, str] = field(default_factory=dict)


def filled_in(cells: Sequence[str]) -> list[int]:
    return [at for at, cell in enumerate(cells) if trimmed(cell)]


def has_number(cells: Sequence[str]) -> bool:
    return any(parse_number(trimmed(cell)) for cell in cells)


def find_header(top: Sequence[Line], *, source: str, header_line: int | None) -> Header:
    """Find the header among the first lines that are not empty."""
    if not top:
        raise InputError(f"{source} is empty.")
    check_shape(source, rows=0, columns=max(len(row) for _, row in top))
    numbers = [line for line, _ in top]
    rows = [[trimmed(cell) for cell in row] for _, row in top]
    if header_line and header_line not in numbers:
        raise InputError(f"{source} has nothing on line {header_line}, which header_line names.")
    at = numbers.index(header_line) if header_line else _position(rows)
    cells, below = rows[at], rows[at + 1 :]
    if not header_line and _is_a_patient(cells, below):
        raise InputError(
            f"{source}, line {numbers[at]}: this looks like a patient, not like the names of the "
            "columns. Add a line of names above it or, if these are the names, use "
            + setting("reading.header_line", int(numbers[at]))
            + "."
        )
    skipped = dict.fromkeys(numbers[:at], TITLE)
    if len(below) > 1 and below[1][0].startswith('{"ImportId"'):
        # Qualtrics writes the names, the questions, and a line for its own use.
        skipped |= dict.fromkeys(numbers[at + 1 : at + 3], SECOND_HEADER)
        questions = {place: " ".join(cell.split()) for place, cell in enumerate(below[0])}
        return Header(numbers[at], cells, cells, numbers[at + 2], skipped, labels=questions)
    if not (below and len(below[0]) == len(cells) and _describes_columns(below[0], below[1:])):
        return Header(numbers[at], cells, cells, numbers[at], skipped)
    skipped[numbers[at + 1]] = SECOND_HEADER
    names, units, labels = _with_second_line(cells, below[0])
    return Header(numbers[at], cells, names, numbers[at + 1], skipped, units, labels)


def _position(rows: _Rows) -> int:
    """The first line that names most of the columns in use, and is not a band above the names."""
    counts = [len(filled_in(row)) for row in rows]
    widest = max(counts)
    for at, row in enumerate(rows[:-1]):
        following = rows[at + 1]
        is_note = row[0].startswith("sep=") or (
            len(row) < len(following) - 1 and not has_number(following)
        )
        is_note |= (
            row[0].startswith("#") and len(row) != len(rows[-1]) and not has_number(following)
        )
        is_over_names = (
            counts[at] < counts[at + 1] == widest
            and not has_number(following)
            and not _is_units(following)
            and _describes_columns(following, rows[at + 2 :])
        )
        if not (is_note or is_over_names or counts[at] <= widest / 2):
            return at
    return len(rows) - 1


def _column(rows: _Rows, at: int) -> list[str]:
    return [row[at] for row in rows if at < len(row) and not means_no_number(row[at])]


def _unit(cell: str) -> str:
    unit = cell.strip("()[] ")
    return unit if is_unit(unit) else ""


def _is_units(row: list[str]) -> bool:
    return sum(bool(_unit(cell)) for cell in row) >= max(1, len(filled_in(row)) / 2)


def _describes_columns(row: list[str], below: _Rows) -> bool:
    """Whether a line has units or different words over the numbers, where a patient has numbers."""
    if any(parse_number(cell) and not _unit(cell) for cell in row):
        return False
    below = [other for other in below[:20] if other != row]
    if any(row[at] in _column(below, at) for at in filled_in(row) if not _unit(row[at])):
        return False
    over_numbers = [
        row[at]
        for at in filled_in(row)
        if (column := _column(below, at))
        and (parse_number(column[0]) or _ISO_DATE.match(column[0]))
        if not means_no_number(row[at])
    ]
    if any(map(_unit, over_numbers)):
        return True
    return len(set(over_numbers)) > 1 and not _is_absent_patient(row, over_numbers, below)


def _is_absent_patient(row: list[str], over_numbers: list[str], below: _Rows) -> bool:
    """Whether a line has one word, such as "withdrew", for most numbers, or an ID like the next."""
    word = max(over_numbers, key=row.count)
    if row.count(word) > max(1, (len(filled_in(row)) - 1) / 2) and not _DATA_TYPE.fullmatch(word):
        return True
    shapes = {re.sub(r"\d+", "0", cell) for cell in (row[0], *_column(below, 0))}
    return len(shapes) == 1 and "0" in shapes.pop()


def _with_second_line(
    cells: list[str], second: list[str]
) -> tuple[list[str], dict[int, str], dict[int, str]]:
    """Names, units and labels. "BP" over "systolic" and "diastolic" gives two names."""
    names, units, labels = list(cells), {}, {}
    group = ""
    for at, (above, cell) in enumerate(zip(cells, second, strict=True)):
        group = above or group
        spans = not above or (at + 1 < len(cells) and not cells[at + 1] and second[at + 1])
        if _unit(cell):
            units[at] = _unit(cell)
        elif cell and spans:
            names[at] = f"{group} {cell}".strip()
        elif cell != above and not means_no_number(cell):
            labels[at] = cell
    return names, units, labels


def _is_a_patient(cells: list[str], below: _Rows) -> bool:
    """Whether the supposed names are the same sort of thing as the cells under them."""
    others = [row for row in below if row != cells]
    if cells == [str(at) for at in range(len(cells))] or not others:
        return False
    if cells[0] and _NAMES_THE_PATIENT.fullmatch(cells[0]):
        return False  # The other names may then be numbers: teeth, or minutes of a glucose test.
    alike = numbers = 0
    named = [at for at in filled_in(cells) if not means_no_number(cells[at])]
    for at in named:
        column = _column(others, at)
        if parse_number(cells[at]):
            numbers += 1
        elif column and all(map(parse_number, column[:5])):
            return False
        else:
            alike += column.count(cells[at]) > len(column) / 50
    return numbers + alike > len(named) / 2
