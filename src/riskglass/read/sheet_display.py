"""How Excel displays a sheet, where that changes its meaning. calamine gives only the values."""

import io
import re
from dataclasses import dataclass, field
from xml.etree.ElementTree import fromstring, iterparse
from zipfile import ZipFile, is_zipfile

from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils import coordinate_to_tuple

_LITERAL = re.compile(r'"[^"]*"|[\\_*].')
_HIDDEN = re.compile(rb"""hidden=["'](?:1|true)""")


@dataclass(frozen=True)
class SheetDisplay:
    """`percentages` are the cells that show 0.12 as 12%, by row and column from 0."""

    percentages: list[tuple[int, int]] = field(default_factory=list)
    hidden_lines: set[int] = field(default_factory=set)


def sheet_display(content: bytes, name: str) -> SheetDisplay:
    """What an .xlsx file says of one sheet. Of other workbooks nothing is known."""
    display = SheetDisplay()
    if not is_zipfile(io.BytesIO(content)):
        return display
    with ZipFile(io.BytesIO(content)) as archive:
        if (path := _path_of_sheet(archive, name)) not in archive.namelist():
            return display
        xml, styles = archive.read(path), _percent_styles(archive)
    if not (styles or _HIDDEN.search(xml)):
        return display
    line = 0
    for _, row in iterparse(io.BytesIO(xml)):
        if row.tag.endswith("}row"):
            line, place = int(row.get("r", line + 1)), 0
            if row.get("hidden") in ("1", "true"):
                display.hidden_lines.add(line)
            for cell in row:
                place = coordinate_to_tuple(cell.attrib["r"])[1] if cell.get("r") else place + 1
                if cell.get("s", "0") in styles:
                    display.percentages.append((line - 1, place - 1))
            row.clear()
    return display


def _path_of_sheet(archive: ZipFile, name: str) -> str:
    if "xl/workbook.xml" not in archive.namelist():
        return ""
    sheets = fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    own = (sheet.items() for sheet in sheets if sheet.get("name") == name)
    links = [value for key, value in next(own, ()) if key.endswith("}id")]
    relations = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next((each.get("Target", "") for each in relations if each.get("Id") in links), "")
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _percent_styles(archive: ZipFile) -> set[str]:
    """The styles that multiply by 100. A sign in quotation marks is only printed."""
    if "xl/styles.xml" not in archive.namelist():
        return set()
    styles = fromstring(archive.read("xl/styles.xml"))
    formats = {str(number): code for number, code in BUILTIN_FORMATS.items()}
    for own in styles.iterfind("{*}numFmts/{*}numFmt"):
        formats[own.get("numFmtId", "")] = own.get("formatCode", "")
    return {
        str(at)
        for at, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        if "%" in _LITERAL.sub("", formats.get(style.get("numFmtId", "0"), ""))
    }
