"""A table in Word's own XML, ruled as journals rule them.

python-docx finds a cell by walking the whole table, which is too slow for a long Table 1.
"""

from collections.abc import Sequence
from itertools import zip_longest
from xml.sax.saxutils import escape

import numpy as np
from docx.oxml.ns import nsdecls

from riskglass.figures.display import xml_safe
from riskglass.report.document import Cell, Link, Row, Table

TEXT_INCHES = 6.7
_TWIPS = round(1440 * TEXT_INCHES)
# About the twips of a letter at 8 points, and of a cell's two margins.
_LETTER, _MARGINS = 80, 180
_GUTTER = 160
# A table of so many rows stays on one page. A longer one leaves no fewer than so many on a page.
_KEPT_WHOLE, _FEWEST_ON_A_PAGE = 16, 5


def _rule(side: str, eighths: int, colour: str = "1F2933") -> str:
    return f'<w:{side} w:val="single" w:sz="{eighths}" w:space="0" w:color="{colour}"/>'


def _widths(table: Table) -> list[int]:
    """Room goes first to whole words, then to numbers on one line, then to prose on one line."""
    body = [row.texts for row in table.rows if row.style != "heading"]
    wishes = []
    for place, title in enumerate(table.headings):
        cells = [texts[place] for texts in body]
        longest = max(map(len, cells), default=0) + 3 * (place == 0)
        word = max(len(word) for text in (title, *cells) for word in text.split(" "))
        whole = min(longest, 20) if place in table.prose else min(0.9 * longest, 24)
        wishes.append([min(1.1 * word, 18), whole, min(max(longest + 3, len(title) / 2), 70)])
    widths, *wanted = (_MARGINS + _LETTER * np.maximum.accumulate(wishes, axis=1)).T
    for more in np.diff([widths, *wanted], axis=0):
        widths = widths + more * np.clip((_TWIPS - widths.sum()) / max(more.sum(), 1), 0, 1)
    return [int(width) for width in widths * _TWIPS / widths.sum()]


def _text(cell: Cell, *, bold: bool) -> str:
    text = escape(xml_safe(cell if isinstance(cell, str) else cell.text))
    look = "<w:b/>" * bold + '<w:color w:val="0072B2"/>' * isinstance(cell, Link)
    run = f'<w:r><w:rPr>{look}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'
    if isinstance(cell, Link):
        return f'<w:hyperlink w:anchor="{escape(cell.target)}">{run}</w:hyperlink>'
    return run


def _row(table: Table, row: Row, widths: Sequence[int], *, header: bool, keep: bool) -> str:
    heading, cells = row.style == "heading", []
    for place, cell in enumerate(row.cells):
        shape = f'<w:tcW w:w="{sum(widths) if heading else widths[place]}" w:type="dxa"/>'
        shape += f'<w:gridSpan w:val="{len(widths)}"/>' * heading
        shape += (
            f'<w:tcBorders>{_rule("bottom", 6)}</w:tcBorders><w:vAlign w:val="bottom"/>' * header
        )
        shape += '<w:shd w:val="clear" w:color="auto" w:fill="EAF3F9"/>' * (row.style == "strong")
        lines = '<w:pStyle w:val="TableText"/>' + "<w:keepNext/>" * (keep or heading or header)
        lines += '<w:ind w:left="200"/>' * (row.style == "indented" and place == 0)
        # Right-aligned figures would otherwise run into the words beside them.
        beside_figures = place > 0 and place in table.prose and place - 1 not in table.prose
        lines += f'<w:ind w:left="{_GUTTER}"/>' * beside_figures
        lines += '<w:jc w:val="right"/>' * (place not in table.prose and not heading)
        text = _text(cell, bold=header or heading or row.style == "strong")
        cells.append(
            f"<w:tc><w:tcPr>{shape}</w:tcPr><w:p><w:pPr>{lines}</w:pPr>{text}</w:p></w:tc>"
        )
    return (
        f"<w:tr><w:trPr><w:cantSplit/>{'<w:tblHeader/>' * header}</w:trPr>{''.join(cells)}</w:tr>"
    )


def table_xml(table: Table) -> str:
    widths, short = _widths(table), len(table.rows) <= _KEPT_WHOLE
    rows = [_row(table, Row(table.headings), widths, header=True, keep=True)]
    for at, (row, following) in enumerate(zip_longest(table.rows, table.rows[1:]), 1):
        near_an_end = min(at, len(table.rows) - at) < _FEWEST_ON_A_PAGE
        leads = row.style == "plain" and following is not None and following.style == "indented"
        rows.append(_row(table, row, widths, header=False, keep=short or leads or near_an_end))
    rules = _rule("top", 10) + _rule("bottom", 10) + _rule("insideH", 2, "DDE2E7")
    margins = "".join(f'<w:{side} w:w="70" w:type="dxa"/>' for side in ("left", "right"))
    grid = "".join(f'<w:gridCol w:w="{width}"/>' for width in widths)
    return (
        f'<w:tbl {nsdecls("w")}><w:tblPr><w:tblW w:w="{sum(widths)}" w:type="dxa"/>'
        f'<w:tblBorders>{rules}</w:tblBorders><w:tblLayout w:type="fixed"/>'
        f"<w:tblCellMar>{margins}</w:tblCellMar></w:tblPr>"
        f"<w:tblGrid>{grid}</w:tblGrid>{''.join(rows)}</w:tbl>"
    )
