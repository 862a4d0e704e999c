"""Excel and OpenDocument workbooks."""

import io
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any
from xml.etree.ElementTree import fromstring, iterparse
from zipfile import ZipFile, is_zipfile

import numpy as np
from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils import column_index_from_string, coordinate_to_tuple, get_column_letter
from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from riskglass.core.errors import InputError, quoted, suggestion
from riskglass.core.findings import Finding
from riskglass.core.messages import setting
from riskglass.core.table import LedgerEntry
from riskglass.core.wording import counted
from riskglass.read.batches import BATCH_CELLS, Batches, ReadMode
from riskglass.read.cells import Note, RawTable
from riskglass.read.frames import cell_text, is_fraction
from riskglass.read.layout import lay_out, noting
from riskglass.read.limits import LONGEST_CELL, cell_too_long, check_bytes, check_shape
from riskglass.read.lines import Lines
from riskglass.spec.data import Reading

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


_ABOUT_THE_DATA = re.compile(
    r"(data ?)?(code ?book|codes|coding|dictionary|legend|key|labels|variables|metadata)"
    r"|notes?|read ?me|about|info|instructions|cover|compatibility report",
    re.IGNORECASE,
)
_OPEN_DOCUMENT = b"application/vnd.oasis"
_CELL_WITH_CONTENT = re.compile(rb'<c r="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>')
_NEVER_CALCULATED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")


def open_workbook(content: bytes, *, source: str, reading: Reading, purpose: ReadMode) -> Batches:
    """The cells of the sheet that holds the patients. A line is the sheet's row number."""
    notes = _check_archive(content, source)
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    merges = _OPEN_DOCUMENT not in content[:100]
    sheet, passed_over = _choose_sheet(workbook, source, reading.sheet, merges=merges)
    height, width = (place + 1 for place in sheet.end or (0, 0))
    check_shape(source, rows=height - 1, columns=width)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    merged = _fill_merged(rows, sheet) if merges else set()
    stored = {at for at in range(width) if any(is_fraction(row[at]) for row in rows)}
    display = sheet_display(content, sheet.name)
    for row, at in display.percentages:
        if row < height and at < width and type(rows[row][at]) in (int, float):
            rows[row][at] = f"{100 * rows[row][at]:.15g}%"
    blocks = list(_blocks(rows, source))
    form = {"format": "workbook", "sheet": sheet.name}
    table = lay_out(
        blocks.__iter__,
        RawTable(source, columns=(), lines=np.empty(0, dtype=np.int64), form=form),
        header_line=reading.header_line,
        purpose=purpose,
        stored_numbers=stored,
    )
    batches = table.read(()) if merged or display.hidden_lines else ()
    lines = {line for batch in batches for line in batch.lines.tolist()}
    if hidden := lines & display.hidden_lines:
        notes.append(_hidden_rows(len(hidden)))
    if filled := sorted(lines & merged):
        reason = "Merged cell given to each of its rows"
        notes.append(LedgerEntry("cells-changed", reason, lines=tuple(filled)))
    if passed_over:
        notes.append(_sheet_chosen(sheet.name, passed_over))
    letters = {name: get_column_letter(at) for at, name in enumerate(table.names, start=1)}

    def read(names: Collection[str]) -> Iterator[RawTable]:
        return (replace(each, letters=letters) for each in table.read(names))

    return noting(replace(table, read=read), *notes)


def worksheets(content: bytes) -> list[str]:
    _check_archive(content, "The workbook")
    listed = CalamineWorkbook.from_filelike(io.BytesIO(content)).sheets_metadata
    return [each.name.strip() for each in listed if each.typ == SheetTypeEnum.WorkSheet]


def _blocks(rows: Sequence[Sequence[object]], source: str) -> Iterator[Lines]:
    step = BATCH_CELLS // max(len(rows[0]), 1) if rows else 1
    for start in range(0, len(rows), step):
        numbered = enumerate(rows[start : start + step], start=start + 1)
        lines = [(line, [_text(cell) for cell in row]) for line, row in numbered]
        for line, cells in lines:
            if max(map(len, cells), default=0) > LONGEST_CELL:
                raise cell_too_long(source, line)
        yield Lines.of(lines)


def _text(cell: object) -> str:
    return cell.value if isinstance(cell, CellError) else cell_text(cell)


def _check_archive(content: bytes, source: str) -> list[Note]:
    """Refuse what would not fit in memory, and notice formulas that have no stored result."""
    if not is_zipfile(io.BytesIO(content)):
        return []
    uncalculated = 0
    with ZipFile(io.BytesIO(content)) as archive:
        check_bytes(source, sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                continue
            xml = archive.read(name)
            # A sheet is loaded as a full rectangle, so one far-off cell can fill the memory.
            letters, last = set(), b"0"
            for cell in _CELL_WITH_CONTENT.finditer(xml):
                letters.add(cell[1])
                last = cell[2]
            width = max((column_index_from_string(each.decode()) for each in letters), default=0)
            check_shape(source, rows=int(last), columns=width)
            for formula in _NEVER_CALCULATED.finditer(xml):
                opening = xml[xml.rfind(b"<c ", 0, formula.start()) : formula.start()]
                uncalculated += b't="str"' not in opening
    if not uncalculated:
        return []
    return [
        Finding(
            code="uncalculated-formulas",
            severity="warning",
            domain="predictors",
            message=f"The workbook has {counted(uncalculated, 'formula')} with no stored result. "
            "Such cells are read as missing.",
            remedy="Open the workbook in a spreadsheet program and save it again.",
        )
    ]


def _choose_sheet(
    workbook: CalamineWorkbook, source: str, wanted: str | None, *, merges: bool
) -> tuple[CalamineSheet, list[str]]:
    """The sheet to read, and the others that hold something."""
    load = partial(workbook.get_sheet_by_name, load_merged_cells=merges)
    listed = [each for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    if wanted is not None:
        names = {each.name.strip(): each.name for each in listed}
        if wanted.strip() not in names:
            raise InputError(f"{source} has no sheet '{wanted}'. {suggestion(wanted, names)}")
        return load(names[wanted.strip()]), []
    sheets = {each.name: load(each.name) for each in listed}
    filled = {name: sheet for name, sheet in sheets.items() if sheet.start is not None}
    if not filled:
        raise InputError(f"{source} is empty.")
    shown = [each.name for each in listed if each.visible == SheetVisibleEnum.Visible]
    visible = [name for name in filled if name in shown] or list(filled)
    candidates = [name for name in visible if not _ABOUT_THE_DATA.fullmatch(name.strip())]
    rivals = _rivals({name: filled[name] for name in candidates or visible})
    if len(rivals) > 1:
        raise InputError(
            f"{source} has several sheets that could hold the patients: {quoted(rivals)}. Save "
            "one as its own file, or name it, as with " + setting("reading.sheet", rivals[0]) + "."
        )
    return filled[rivals[0]], [name for name in filled if name != rivals[0]]


def _rivals(sheets: Mapping[str, CalamineSheet]) -> list[str]:
    """The largest sheet, and any that comes near its size or has the same headings."""
    sizes = {name: sheet.height * sheet.width for name, sheet in sheets.items()}
    largest = max(sizes, key=lambda name: sizes[name])
    top = sheets[largest].to_python(nrows=5)
    headings = [row for row in top if sum(cell != "" for cell in row) > len(row) / 2][:1]
    return [
        name
        for name, sheet in sheets.items()
        if sizes[name] >= sizes[largest] / 4
        or any(row in headings for row in sheet.to_python(nrows=5))
    ]


def _sheet_chosen(name: str, others: Sequence[str]) -> Finding:
    return Finding(
        code="sheet-chosen",
        severity="note",
        domain="participants",
        message=f"The patients were read from the sheet '{name}', and "
        f"{counted(len(others), 'other sheet')} with content went unread.",
        remedy="To read another, use " + setting("reading.sheet") + ".",
    )


def _hidden_rows(count: int) -> Finding:
    return Finding(
        code="hidden-rows",
        severity="warning",
        domain="participants",
        message=f"The sheet hides {counted(count, 'row')}, by a filter or by hand. Hidden rows "
        "were read like the others.",
        remedy="To leave them out, delete them or set an eligibility criterion.",
    )


def _fill_merged(rows: list[list[Any]], sheet: CalamineSheet) -> set[int]:
    """Give a cell that is merged down several rows to each of them; return their lines."""
    lines = set()
    for (top, left), (bottom, right) in sheet.merged_cell_ranges:
        for row in range(top + 1, min(bottom + 1, len(rows))):
            if left == right < len(rows[row]) and any(cell != "" for cell in rows[row]):
                rows[row][left] = rows[top][left]
                lines.add(row + 1)
    return lines
