"""A document as a Word file, with real headings, captions and tables.

python-docx finds a cell by walking the whole table, which is too slow for a long Table 1.
"""

from collections.abc import Sequence
from io import BytesIO
from itertools import zip_longest
from typing import Any
from xml.sax.saxutils import escape

import docx
import numpy as np
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Inches, Mm, Pt, RGBColor

from riskglass.core.messages import worded
from riskglass.report.document import (
    Block,
    Bullets,
    Cell,
    CrossReference,
    Document,
    Drawings,
    Findings,
    Heading,
    Paragraph,
    ReportTable,
    Row,
    Verdict,
)
from riskglass.report.figures.display import Display, xml_safe

TEXT_INCHES = 6.7
_TWIPS = round(1440 * TEXT_INCHES)
# About the twips of a letter at 8 points, and of a cell's two margins.
_LETTER, _MARGINS = 80, 180
_GUTTER = 160
# A table of so many rows stays on one page. A longer one leaves no fewer than so many on a page.
_KEPT_WHOLE, _FEWEST_ON_A_PAGE = 16, 5


def _rule(side: str, eighths: int, colour: str = "1F2933") -> str:
    return f'<w:{side} w:val="single" w:sz="{eighths}" w:space="0" w:color="{colour}"/>'


def _widths(table: ReportTable) -> list[int]:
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
    look = "<w:b/>" if bold else ""
    if isinstance(cell, CrossReference):
        look += '<w:color w:val="0072B2"/>'
    run = f'<w:r><w:rPr>{look}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'
    if isinstance(cell, CrossReference):
        return f'<w:hyperlink w:anchor="{escape(cell.target)}">{run}</w:hyperlink>'
    return run


def _row(table: ReportTable, row: Row, widths: Sequence[int], *, header: bool, keep: bool) -> str:
    heading, cells = row.style == "heading", []
    for place, cell in enumerate(row.cells):
        shape = f'<w:tcW w:w="{sum(widths) if heading else widths[place]}" w:type="dxa"/>'
        if heading:
            shape += f'<w:gridSpan w:val="{len(widths)}"/>'
        if header:
            shape += f'<w:tcBorders>{_rule("bottom", 6)}</w:tcBorders><w:vAlign w:val="bottom"/>'
        if row.style == "strong":
            shape += '<w:shd w:val="clear" w:color="auto" w:fill="EAF3F9"/>'
        lines = '<w:pStyle w:val="TableText"/>'
        if keep or heading or header:
            lines += "<w:keepNext/>"
        if row.style == "indented" and place == 0:
            lines += '<w:ind w:left="200"/>'
        # Right-aligned figures would otherwise run into the words beside them.
        beside_figures = place > 0 and place in table.prose and place - 1 not in table.prose
        if beside_figures:
            lines += f'<w:ind w:left="{_GUTTER}"/>'
        if place not in table.prose and not heading:
            lines += '<w:jc w:val="right"/>'
        text = _text(cell, bold=header or heading or row.style == "strong")
        cells.append(
            f"<w:tc><w:tcPr>{shape}</w:tcPr><w:p><w:pPr>{lines}</w:pPr>{text}</w:p></w:tc>"
        )
    repeated = "<w:tblHeader/>" if header else ""
    return f"<w:tr><w:trPr><w:cantSplit/>{repeated}</w:trPr>{''.join(cells)}</w:tr>"


def table_xml(table: ReportTable) -> str:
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


_TALLEST_INCHES = 8.4
_INK, _SOFT, _BLUE, _AMBER = "1F2933", "56616D", "0072B2", "96600A"
_TONES = {"good": _BLUE, "caution": _AMBER, "bad": "B23C00"}
# Name -> size, colour, bold, points before and points after.
_STYLES = {
    "Normal": (10, _INK, False, 0, 6),
    "Title": (22, _INK, True, 0, 10),
    "Heading 1": (15, _BLUE, True, 20, 6),
    "Heading 2": (11, _INK, True, 12, 4),
    "Caption": (9, _INK, False, 10, 4),
    "List Bullet": (10, _INK, False, 0, 4),
    "Verdict": (14, _INK, True, 0, 8),
    "Note": (8, _SOFT, False, 4, 10),
    "Caution": (10, _AMBER, True, 0, 6),
    "Formula": (9, _INK, False, 2, 6),
    "Table Text": (8, _INK, False, 1.5, 1.5),
}


class _Writer:
    """Styles are set by their ids: python-docx's look-up by name takes longer than all the rest."""

    def __init__(self, document: Document, drawings: Drawings) -> None:
        self.document, self.drawings = document, drawings
        self.file: Any = docx.Document()
        self.marks = 0
        self._set_styles()
        self._set_page()

    def _set_styles(self) -> None:
        styles = self.file.styles
        for name, (size, colour, bold, before, after) in _STYLES.items():
            if name not in styles:
                styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH).base_style = styles["Normal"]
            style = styles[name]
            # The template's theme fonts would win over a font that is named.
            for themed in style.element.xpath(".//w:rFonts | .//w:pBdr | .//w:contextualSpacing"):
                themed.getparent().remove(themed)
            font, spacing = style.font, style.paragraph_format
            font.name = "Courier New" if name == "Formula" else "Arial"
            font.size, font.bold, font.color.rgb = Pt(size), bold, RGBColor.from_string(colour)
            spacing.space_before, spacing.space_after = Pt(before), Pt(after)
            spacing.line_spacing = 1.0 if size < 10 else 1.1

    def _set_page(self) -> None:
        page = self.file.sections[0]
        page.page_width, page.page_height = Mm(210), Mm(297)
        page.left_margin = page.right_margin = (Mm(210) - Inches(TEXT_INCHES)) // 2
        page.top_margin = page.bottom_margin = Mm(20)
        footer = page.footer.paragraphs[0]
        footer.alignment = WD_ALIGN_PARAGRAPH.RIGHT
        footer._p.style = "Note"
        footer._p.append(
            parse_xml(
                f'<w:fldSimple {nsdecls("w")} w:instr="PAGE"><w:r><w:t>1</w:t></w:r></w:fldSimple>'
            )
        )
        about = self.file.core_properties
        about.title, about.author, about.comments = xml_safe(self.document.title)[:255], "", ""

    def say(self, text: str, style: str = "Normal", *, lead: str = "") -> Any:
        paragraph = self.file.add_paragraph()
        paragraph._p.style = style.replace(" ", "")
        if lead:
            paragraph.add_run(f"{xml_safe(lead)} ").bold = True
        paragraph.add_run(xml_safe(text))
        return paragraph

    def section(self, name: str, title: str, blocks: Sequence[Block]) -> None:
        heading, self.marks = self.say(title, "Heading 1")._p, self.marks + 1
        mark = f'{nsdecls("w")} w:id="{self.marks}"'
        heading.insert(1, parse_xml(f'<w:bookmarkStart {mark} w:name="{escape(name)}"/>'))
        heading.append(parse_xml(f"<w:bookmarkEnd {mark}/>"))
        for block, following in zip_longest(blocks, blocks[1:]):
            if isinstance(block, Paragraph) and isinstance(following, ReportTable | Display):
                self.paragraph(block).paragraph_format.keep_with_next = True
            else:
                self.block(block)

    def paragraph(self, block: Paragraph) -> Any:
        style = {"caution": "Caution", "formula": "Formula"}.get(block.style, "Normal")
        return self.say(block.text, style, lead=block.lead)

    def block(self, block: Block) -> None:
        match block:
            case Paragraph():
                self.paragraph(block)
            case Heading():
                self.say(block.text, "Heading 2")
            case Bullets():
                for item in block.items:
                    self.say(item, "List Bullet")
            case Findings():
                for found in block.items:
                    text = f"{worded(found.text)} [{found.code}]"
                    self.say(text, "List Bullet", lead=f"{found.severity.capitalize()}.")
            case ReportTable():
                self.table(block)
            case Display():
                self.figure(block)

    def table(self, table: ReportTable) -> None:
        title = self.say(table.title, "Caption", lead=f"{self.document.label(table)}.")
        title.paragraph_format.keep_with_next = True
        title._p.addnext(parse_xml(table_xml(table)))
        self.say(" ".join(table.notes), "Note")

    def figure(self, display: Display) -> None:
        width, height = display.size
        inches = width * min(1, TEXT_INCHES / width, _TALLEST_INCHES / height)
        holder = self.say("")
        holder.alignment = WD_ALIGN_PARAGRAPH.CENTER
        holder.paragraph_format.keep_with_next = True
        png = BytesIO(self.drawings[display.name].png)
        picture = holder.add_run().add_picture(png, width=Inches(inches))
        picture._inline.docPr.set("descr", xml_safe(display.title))
        lead = f"{self.document.label(display)}. {display.title}."
        spacing = self.say(display.caption, "Caption", lead=lead).paragraph_format
        spacing.space_before, spacing.space_after, spacing.keep_together = Pt(0), Pt(12), True

    def verdict(self, verdict: Verdict) -> None:
        self.section("verdict", "Verdict", ())
        headline = self.say(verdict.headline, "Verdict")
        headline.runs[0].font.color.rgb = RGBColor.from_string(_TONES[verdict.tone])
        for each in verdict.figures:
            self.say(f"{each.value} ({each.detail})", "List Bullet", lead=f"{each.label}:")
        for answer in verdict.answers:
            self.say(answer.text, lead=answer.question)
        self.block(Bullets(verdict.worries))


def word_file(document: Document, drawings: Drawings) -> bytes:
    """`drawings` has every figure of the document, by name."""
    writer = _Writer(document, drawings)
    writer.say(document.kind.upper(), "Note")
    writer.say(document.title, "Title")
    for label, text in document.facts.items():
        writer.say(text, lead=f"{label}:").paragraph_format.space_after = Pt(1)
    if document.verdict:
        writer.verdict(document.verdict)
    for at, section in enumerate(document.sections, start=1):
        writer.section(section.name, f"{at}. {section.title}", section.blocks)
    writer.say(document.footer, "Note")
    file = BytesIO()
    writer.file.save(file)
    return file.getvalue()
