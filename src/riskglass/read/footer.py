"""Telling totals and notes under a table from its last patients."""

import re
from collections.abc import Sequence
from statistics import median

from riskglass.core.records import Ints
from riskglass.read.batches import NOTE, TOTALS
from riskglass.read.cells import trimmed
from riskglass.read.header_line import Header, filled_in, has_number
from riskglass.read.lines import Line
from riskglass.read.missing import means_no_number
from riskglass.read.numbers import parse_number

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
