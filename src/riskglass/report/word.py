"""A document as a Word file, with real headings, captions and tables."""

from collections.abc import Sequence
from io import BytesIO
from itertools import zip_longest
from typing import Any
from xml.sax.saxutils import escape

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Inches, Mm, Pt, RGBColor

from riskglass.figures.display import Display, xml_safe
from riskglass.report.document import (
    Block,
    Bullets,
    Document,
    Drawings,
    Findings,
    Heading,
    Paragraph,
    Table,
    Verdict,
)
from riskglass.report.wordtable import TEXT_INCHES, table_xml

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
            if isinstance(block, Paragraph) and isinstance(following, Table | Display):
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
                    text = " ".join(filter(None, (found.message, found.remedy, f"[{found.code}]")))
                    self.say(text, "List Bullet", lead=f"{found.severity.capitalize()}.")
            case Table():
                self.table(block)
            case Display():
                self.figure(block)

    def table(self, table: Table) -> None:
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
