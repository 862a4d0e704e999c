"""CSV, TSV and their kin."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import charset_normalizer
from clevercsv import Detector

from riskglass.core.errors import InputError
from riskglass.core.findings import Finding
from riskglass.core.settings.reading import Reading
from riskglass.read.cells import RawTable
from riskglass.read.layout import Line, lay_out
from riskglass.read.limits import cell_too_long, check_shape

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = [",", ";", "\t", "|"]
_SAMPLE_LINES = 40
_SAMPLE_CHARACTERS = 20_000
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
        best = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0).best()
        encoding = best.encoding if best else "utf_8"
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
    if declared := re.match(r'"?sep=(.)"?[\r\n]', text):
        return declared[1]
    start = io.StringIO(text[:_SAMPLE_CHARACTERS], newline=None)
    sample = "".join(islice((line for line in start if line.strip()), _SAMPLE_LINES))
    dialect = Detector().detect(sample, delimiters=_SEPARATORS) if sample else None
    return str(dialect.delimiter) if dialect and dialect.delimiter else ","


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
