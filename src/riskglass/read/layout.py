"""Finding the table among the lines of a text file or sheet, and accounting for the other lines.

Lines arrive a block at a time. The header is found among a fixed number of the first and the
footer among as many of the last, so where a block ends changes nothing.
"""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from statistics import median

import numpy as np
import pyarrow.compute as pc

from riskglass.core.errors import InputError
from riskglass.core.records import Flags, Ints
from riskglass.core.wording import counted
from riskglass.read.batches import COMMENT, EMPTY, NOTE, REPEATED_HEADER, TOTALS, Batches, ReadMode
from riskglass.read.cells import PADDING, Cells, Note, RawColumn, RawTable, brief, trimmed
from riskglass.read.header_line import Header, filled_in, find_header, has_number
from riskglass.read.headers import column_names, repeated_headings
from riskglass.read.limits import check_shape
from riskglass.read.lines import Line, Lines
from riskglass.read.missing import means_no_number
from riskglass.read.numbers import parse_number
from riskglass.read.spreadsheet import ESCAPED, unescaped

# An empty line this close above a line sets it apart.
NEARBY = 3
_SUMMARY = re.compile(
    r"((grand |sub-?)?totals?|sum|mean|average|median|sd|std\.? ?dev|min(imum)?|max(imum)?|count"
    r"|summe|gesamt|mittelwert)( ?\(.*\))?:?",
    re.IGNORECASE,
)


def find_footer(last: Sequence[Line], header: Header, empty: Ints) -> dict[int, str]:
    """Those of a table's `last` filled lines that hold no patient, each with the reason."""
    tail, footer = list(last), {}
    while len(tail) > 1:
        if reason := _footer_reason(tail, header, empty):
            footer[tail.pop()[0]] = reason
        elif notes := _notes_set_apart(tail, empty):
            footer |= {tail.pop()[0]: NOTE for _ in range(notes)}
        else:
            break
    return footer


def _notes_set_apart(tail: Sequence[Line], empty: Ints) -> int:
    """How many lines follow the last empty one, if they hold only a little prose, in any column."""
    gap = empty[empty < tail[-1][0]].max(initial=0)
    above = [row for line, row in tail if line < gap]
    notes = [[trimmed(cell) for cell in row] for _, row in tail[len(above) :]]
    if not above:
        return 0
    usual = median(len(filled_in(row)) for row in above)
    seen = {(at, trimmed(cell)) for row in above for at, cell in enumerate(row)}
    written = [(at, row[at]) for row in notes for at in filled_in(row)]
    sparse = all(len(filled_in(row)) <= min(2, usual / 2) and not has_number(row) for row in notes)
    prose = any(" " in text or text.endswith(":") for _, text in written)
    return len(notes) if sparse and prose and seen.isdisjoint(written) else 0


def _footer_reason(tail: Sequence[Line], header: Header, empty: Ints) -> str:
    line, cells = tail[-1]
    filled = filled_in(cells)
    text = trimmed(cells[filled[0]])
    above = [trimmed(row[filled[0]]) for _, row in tail[:-1] if filled[0] < len(row)]
    if text in above or parse_number(text) or len(filled_in(header.cells)) < 2:
        return ""
    rest = [trimmed(cells[at]) for at in filled[1:]]
    if _SUMMARY.fullmatch(text) and all(map(_is_figure, rest)) and _stands_out(tail, header):
        return TOTALS
    if " " not in text:
        return ""
    if filled[0] > filled_in(header.cells)[0]:
        # A sentence alone in a column of short values. In a column of remarks, it is a patient's.
        short = sum(bool(cell) and " " not in cell for cell in above)
        return NOTE if not rest and short > 0.9 * len(above) and not means_no_number(text) else ""
    is_short = len(cells) < len(header.cells) / 2 and not has_number(rest)
    is_apart = ((line - NEARBY <= empty) & (empty < line)).any()
    is_unlike = sum(" " in cell for cell in above) < len(above) / 10
    is_note = is_short or (not rest and (is_apart or is_unlike or len(cells) == 1))
    return NOTE if is_note else ""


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


LINES_EXAMINED = 200
_RAGGED_NAMED = 9
_RULE = -1


@dataclass(frozen=True)
class _Block:
    """Filled lines, and the number and width of each blank one. A ruled line's width is `_RULE`.

    `footer` has those of the filled lines that are totals or notes.
    """

    filled: Lines
    blank: Ints
    blank_widths: Ints
    footer: dict[int, str] = field(default_factory=dict)

    @classmethod
    def of(cls, lines: Lines) -> "_Block":
        # A dash by itself is a value: missing, or the opposite of "+".
        blank = lines.all_of("[-=_]*")
        alone = np.flatnonzero(blank & (lines.widths == 1))
        blank[alone] = ~lines[alone].all_of("-?") | lines[alone].all_of("")
        widths = np.where(lines[blank].all_of("-?"), lines.widths[blank], _RULE)
        # A block may have to wait, and then should not keep the cells of its blank lines.
        filled = lines[~blank].compacted() if blank.mean() > 0.5 else lines[~blank]
        return cls(filled, lines.numbers[blank], widths)


def lay_out(
    blocks: Callable[[], Iterator[Lines]],
    blank_table: RawTable,
    *,
    header_line: int | None,
    purpose: ReadMode,
    stored_numbers: Collection[int] = (),
) -> Batches:
    """Turn lines into batches like `blank_table`. Each line is the header, a row or skipped.

    `blocks` starts at the first line each time that it is called.
    """
    source = blank_table.source
    header = find_header(_top(blocks(), header_line), source=source, header_line=header_line)
    names = column_names([unescaped(name) for name in header.names], source=source)
    form = {**blank_table.form, "header_line": str(header.line)}

    def column(rows: Lines, place: int) -> RawColumn:
        return RawColumn(
            names[place],
            _cells(rows, place),
            place=place,
            named=bool(header.names[place]),
            label=header.labels.get(place, ""),
            unit=header.units.get(place, ""),
            stored_numbers=place in stored_numbers,
        )

    def read(wanted: Collection[str]) -> Iterator[RawTable]:
        for rows, skipped in _rows(blocks(), header, source, purpose):
            columns = tuple(column(rows, at) for at, name in enumerate(names) if name in wanted)
            yield replace(
                blank_table, columns=columns, lines=rows.numbers, form=form, skipped=skipped
            )

    table = Batches(source, names, read)
    return noting(table, *repeated_headings(header.names))


def noting(table: Batches, *notes: Note) -> Batches:
    """The same table, with more notes on every batch."""

    def read(wanted: Collection[str]) -> Iterator[RawTable]:
        return (replace(raw, notes=(*raw.notes, *notes)) for raw in table.read(wanted))

    return replace(table, read=read, notes=(*table.notes, *notes))


def _top(blocks: Iterable[Lines], header_line: int | None) -> list[Line]:
    top: list[Line] = []
    wanted = LINES_EXAMINED + (header_line or 0)
    for lines in blocks:
        top += _Block.of(lines).filled[: wanted - len(top)].listed()
        if len(top) == wanted:
            break
    return top


def _cells(rows: Lines, place: int) -> Cells:
    cells = Cells.of(rows.column(place))
    if not pc.any(pc.starts_with(cells.distinct, "'")).as_py():
        return cells
    texts = pc.replace_substring_regex(cells.distinct, ESCAPED, r"\1")
    return cells.rewritten(pc.utf8_trim(texts, PADDING))


def _rows(
    blocks: Iterable[Lines], header: Header, source: str, purpose: ReadMode
) -> Iterator[tuple[Lines, dict[str, Ints]]]:
    """Each block's patients, and its other lines by the reason."""
    ragged: list[Line] = []
    count = 0
    for block in _with_footer(map(_Block.of, blocks), header):
        numbers = block.filled.numbers
        others = {line: header.skipped.get(line, "") for line in numbers[numbers <= header.end]}
        others |= block.footer
        rows = block.filled[~np.isin(numbers, list(others))]
        for line, cells in rows[_doubtful(rows, header)].listed():
            if reason := _no_patient(cells, header):
                others[line] = reason
            elif not _fits(cells, header) and len(ragged) <= _RAGGED_NAMED:
                ragged.append((line, cells))
        rows = rows[~np.isin(rows.numbers, list(others))]
        kept = _empty_rows(block, header) & purpose.empty_rows
        rows = rows.with_empty(block.blank[kept]) if kept.any() else rows
        count += len(rows)
        check_shape(source, rows=count, columns=len(header.cells), streamed=purpose.streamed)
        by_reason = defaultdict(list)
        for line, reason in others.items():
            by_reason[reason].append(line)
        skipped = {why: np.array(lines) for why, lines in by_reason.items() if why}
        yield rows, skipped if kept.all() else {**skipped, EMPTY: block.blank[~kept]}
    if ragged:
        raise _ragged(ragged, header, source)


def _with_footer(blocks: Iterable[_Block], header: Header) -> Iterator[_Block]:
    """Hold blocks back until it is known that they are not among the last lines."""
    held: deque[_Block] = deque()
    waiting = 0
    for block in blocks:
        held.append(block)
        waiting += len(block.filled)
        while waiting - len(held[0].filled) >= LINES_EXAMINED + NEARBY:
            waiting -= len(held[0].filled)
            yield held.popleft()
    ends = chain.from_iterable(block.filled[-LINES_EXAMINED:].listed() for block in held)
    tail = [line for line in ends if line[0] > header.end][-LINES_EXAMINED:]
    footer = find_footer(tail, header, np.concatenate([block.blank for block in held]))
    last = max((line for line, _ in tail if line not in footer), default=header.end)
    for block in held:
        own = {line: reason for line, reason in footer.items() if line in block.filled.numbers}
        # Above a footer, empty cells only set it apart. Without one, they may be the last row.
        spaced = block.blank > last if footer else (block.blank > last) & (block.blank_widths == 0)
        yield replace(block, footer=own, blank_widths=np.where(spaced, _RULE, block.blank_widths))


def _empty_rows(block: _Block, header: Header) -> Flags:
    """The blank lines that have a cell for each column. With one column, any empty line has."""
    needed = filled_in(header.cells)[-1] + 1 if len(header.cells) > 1 else 0
    return (block.blank > header.end) & (block.blank_widths >= needed)


def _doubtful(rows: Lines, header: Header) -> Flags:
    """The few lines that need a look of their own."""
    named = filled_in(header.cells)[0]
    marked = pc.starts_with(rows.column(0), "#")
    like_header = pc.match_substring(rows.column(named), header.cells[named])
    width = len(header.cells)
    doubtful: Flags = np.array(pc.or_(marked, like_header), dtype=bool) | (rows.widths < width)
    long = rows.widths > width
    beyond = replace(rows, starts=rows.starts + width, widths=rows.widths - width)[long]
    doubtful[long] |= ~beyond.all_of("")
    return doubtful


def _no_patient(cells: list[str], header: Header) -> str:
    width = len(header.cells)
    if cells[0].startswith("#") and (len(cells) != width or _is_comment(cells)):
        return COMMENT
    padded = [*map(trimmed, cells), *[""] * width][:width]
    return REPEATED_HEADER if padded == header.cells and _fits(cells, header) else ""


def _fits(cells: list[str], header: Header) -> bool:
    """Whether a line reaches the last named column, and has nothing beyond the header."""
    return len(cells) > filled_in(header.cells)[-1] and not filled_in(cells[len(header.cells) :])


def _is_comment(cells: list[str]) -> bool:
    return len(cells) > 1 and " " in cells[0] and filled_in(cells) == [0]


def _ragged(ragged: Sequence[Line], header: Header, source: str) -> InputError:
    line, cells = ragged[0]
    others = ", ".join(str(line) for line, _ in ragged[1:_RAGGED_NAMED])
    others += " ..." if len(ragged) > _RAGGED_NAMED else ""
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
