"""CSV, TSV and their kin."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from math import inf

import charset_normalizer

from riskglass.core.errors import InputError
from riskglass.core.findings import Finding
from riskglass.core.settings.reading import Reading
from riskglass.read.cells import RawTable
from riskglass.read.header_line import Line, has_number
from riskglass.read.layout import lay_out
from riskglass.read.limits import cell_too_long, check_shape
from riskglass.read.numbers import parse_number

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = ["\t", ";", "|", ","]
_SAMPLE_LINES = 40
_SAMPLE_CHARACTERS = 100_000
_WESTERN = Finding(
    code="encoding-assumed",
    severity="note",
    domain="predictors",
    message="The file is not Unicode, and was read as Windows-1252 (Western European).",
    remedy='If names look garbled, save it as CSV UTF-8 or set encoding, such as "cp949", under '
    "[reading].",
)


def read_delimited(content: bytes, *, source: str, reading: Reading) -> RawTable:
    """The cells of a text file."""
    text, encoding = _decode(content, source, reading.encoding)
    separator = reading.separator or _separator(text)
    check_shape(source, rows=max(text.count("\n"), text.count("\r")) - 1, columns=1)
    raw = lay_out(_lines(text, separator, source), source=source, header_line=reading.header_line)
    form = {"encoding": encoding, "separator": separator, **raw.form}
    assumed = (_WESTERN,) if encoding == "cp1252" and not reading.encoding else ()
    return replace(raw, form=form, notes=(*assumed, *raw.notes))


def _decode(content: bytes, source: str, encoding: str | None) -> tuple[str, str]:
    if encoding is None:
        # The library's own ranking can put Windows-1252 above valid UTF-8, so ours is used.
        matches = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=inf)
        possible = {name for match in matches for name in match.could_be_from_charset}
        encoding = min(possible & set(_ENCODINGS), key=_ENCODINGS.index, default="utf_8")
    try:
        text = content.decode(encoding)
    except UnicodeError as error:
        raise InputError(
            f"{source} is not text in the encoding {encoding}. Save it as CSV UTF-8, or name its "
            'encoding under [reading], such as encoding = "cp949".'
        ) from error
    if "\0" in text:
        raise InputError(f"{source} is not a table that riskglass can read. Save it as CSV UTF-8.")
    return text.removeprefix("\ufeff").removesuffix("\x1a"), encoding.replace("_", "-")


def _separator(text: str) -> str:
    """The separator that gives the most lines the same number of cells.

    A tie goes against the comma, which is also a decimal mark. General sniffers get this wrong.
    """
    if declared := re.match(r'"?sep=(.)"?[\r\n]', text):
        return declared[1]
    start = io.StringIO(text[:_SAMPLE_CHARACTERS], newline=None)
    sample = list(islice((line for line in start if line.strip()), _SAMPLE_LINES))
    if sample and "," not in sample[0] and all(parse_number(line.strip()) for line in sample[1:]):
        return max(";\t|", key=sample[0].count)  # One column, perhaps with decimal commas.

    tables = {separator: _same_width(sample, separator) for separator in _SEPARATORS}
    most = max(map(len, tables.values()))
    # A title may happen to agree too, so a near tie goes to the one with a header, then the wider.
    close = [each for each, rows in tables.items() if len(rows) >= max(most - 2, min(most, 2), 1)]

    def merit(each: str) -> tuple[bool, bool, int]:
        rows = tables[each]
        beats_comma = each != "," and len(rows) >= len(tables[","])
        return not has_number(rows[0]), beats_comma, len(rows[0])

    return max(close, key=merit, default=",")


def _same_width(sample: list[str], separator: str) -> list[list[str]]:
    """The lines that the separator splits into the commonest number of cells."""
    rows = [cells for cells in csv.reader(sample, delimiter=separator) if len(cells) > 1]
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda each: (widths[each], each), default=0)
    return [cells for cells in rows if len(cells) == width]


def _lines(text: str, separator: str, source: str) -> Iterator[Line]:
    """Each record with the line on which it starts."""
    stream = io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8", newline="")
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True)
    line, width = 1, 0
    try:
        for cells in reader:
            if reader.line_num > line:
                _refuse_swallowed_rows(cells, separator, width, f"{source}, line {line}")
            yield line, cells
            line, width = reader.line_num + 1, len(cells) or width
    except csv.Error as error:
        raise cell_too_long(source, line) from error


def _refuse_swallowed_rows(cells: list[str], separator: str, width: int, place: str) -> None:
    """A stray quotation mark turns the rows after it into one cell of many lines."""
    width = max(width, len(cells), 2)
    for cell in cells:
        if len(cell.splitlines()) > 1 and cell.count(separator) >= (width - 1) * (
            len(cell.splitlines()) - 1
        ):
            raise InputError(
                f"{place}: a quotation mark opens a cell that runs on over the next rows. "
                "Remove the mark, or close it on the same line."
            )
