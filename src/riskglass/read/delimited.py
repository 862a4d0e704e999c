"""CSV, TSV and their kin."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskglass.core.errors import InputError, quoted
from riskglass.core.findings import Finding
from riskglass.core.messages import setting
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.read import batches, limits
from riskglass.read.batches import Batches, ReadMode
from riskglass.read.cells import RawTable, brief, matches
from riskglass.read.files import File
from riskglass.read.header_line import has_number
from riskglass.read.layout import lay_out, noting
from riskglass.read.lines import Line, Lines
from riskglass.read.numbers import parse_number
from riskglass.spec.data import Reading

SAMPLE_CHARACTERS = 100_000
_SAMPLE_LINES = 40
_SEPARATORS = ["\t", ";", "|", ","]


def find_separator(text: str) -> str:
    """The separator that gives the most lines the same number of cells.

    A tie goes against the comma, which is also a decimal mark. General sniffers get this wrong.
    """
    if declared := re.match(r'"?sep=(.)"?[\r\n]', text):
        return declared[1]
    start = io.StringIO(text[:SAMPLE_CHARACTERS], newline=None)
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


# With any other on the list, some Western files that have only a few accents are taken for it.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_BYTES_AT_ONCE = 16_000_000
# chardet takes ASCII with a control character, such as Word's line break, for another encoding.
_CONTROLS_AS_TABS = bytes.maketrans(bytes([*range(1, 32), 127]), b"\t" * 32)
_NAME_THE_ENCODING = (
    "Save it as CSV UTF-8, or name its encoding with "
    + setting("reading.encoding")
    + ", such as cp1250 (Central European), cp1251 (Cyrillic), cp949 (Korean), gbk (Chinese) or "
    "cp932 (Japanese)."
)
_PIECE = 65_536
_CHARACTERS_A_CELL = 5


def open_delimited(file: File, *, reading: Reading, purpose: ReadMode) -> Batches:
    """The cells of a text file."""
    file.check_size(streamed=purpose.streamed)
    encoding = reading.encoding or _encoding(file)
    with _text(file, encoding) as text:
        start = text.read(SAMPLE_CHARACTERS)
        pieces = chain([start], iter(partial(text.read, _PIECE), ""))
        lines = _checked_lines(pieces, file.name, purpose)
    separator = reading.separator or find_separator(start.removeprefix("\ufeff"))

    def blocks() -> Iterator[Lines]:
        with _text(file, encoding) as text:
            yield from _Splitter(text, separator, file.name).blocks()

    shown = encoding.replace("_", "-").removesuffix("-sig")
    blank = RawTable(
        file.name,
        columns=(),
        lines=np.empty(0, dtype=np.int64),
        form={"format": "text", "encoding": shown, "separator": separator},
    )
    table = lay_out(blocks, blank, header_line=reading.header_line, purpose=purpose)
    columns = len(table.names)
    limits.check_shape(file.name, rows=lines - 1, columns=columns, streamed=purpose.streamed)
    if encoding == "cp1252" and not reading.encoding:
        return noting(table, _assumed_western(file, table.names))
    return table


def _encoding(file: File) -> str:
    """What chardet finds. It is given a piece at a time, since a file may not fit in memory."""
    with file.opened() as stream:
        while piece := stream.read(_BYTES_AT_ONCE):
            found = chardet.detect(
                piece.translate(_CONTROLS_AS_TABS),
                max_bytes=_BYTES_AT_ONCE,
                include_encodings=_ENCODINGS,
                compat_names=False,
            )["encoding"]
            if found and found != "ascii":
                return found
    return "utf-8"


def _assumed_western(file: File, headings: Sequence[str]) -> Finding:
    """Reports print this, so a rare word, which may be a patient's name, shows only its accents."""
    with _text(file, "cp1252") as text:
        top = list(islice(text, 1000))
        accented = "".join(islice((line for line in chain(top, text) if not line.isascii()), 50))
    words = Counter(word for word in re.split(r'[\s,;|"]', "".join(top)) if not word.isascii())
    often = max(4 * SMALLEST_GROUP, len(top) / 10)
    shown = [name for name in headings if not name.isascii()]
    shown += [word for word, count in words.most_common(3) if count >= often]
    shown = shown or sorted(letter for letter in set(accented) if not letter.isascii())
    return Finding(
        code="encoding-assumed",
        severity="warning",
        domain="predictors",
        message="The file is not Unicode, and was read as Windows-1252 (Western European), which "
        f"gives {quoted(map(brief, shown))}.",
        remedy="If that is garbled, the file is in another encoding. " + _NAME_THE_ENCODING,
    )


@contextmanager
def _text(file: File, encoding: str) -> Iterator[io.TextIOBase]:
    try:
        with file.opened() as stream, io.TextIOWrapper(stream, encoding=encoding) as text:
            yield text
    except UnicodeError as error:
        raise InputError(
            f"{file.name} is not text in the encoding {encoding}. " + _NAME_THE_ENCODING
        ) from error


def _checked_lines(pieces: Iterator[str], source: str, purpose: ReadMode) -> int:
    """Count the lines. Refuse what is no text, or too long, before the slow work of splitting."""
    ended = unended = 0
    for piece in pieces:
        if "\0" in piece:
            line = ended + 1 + piece.count("\n", 0, piece.index("\0"))
            raise InputError(
                f"{source} is not a table that riskglass can read: line {line} has a NUL "
                "character, which is not text. Remove it, or save the table as CSV UTF-8."
            )
        first, end, _ = piece.partition("\n")
        if unended + len(first) > limits.LONGEST_LINE:
            raise limits.line_too_long(source, ended + 1)
        unended = len(piece) - 1 - piece.rfind("\n") if end else unended + len(piece)
        ended += piece.count("\n")
        limits.check_shape(source, rows=ended - 1, columns=1, streamed=purpose.streamed)
    return ended


class _Splitter:
    """Splits text into cells as the csv module does, but in bulk where a block's lines allow.

    pyarrow's CSV reader will not do: it numbers records and not lines, gives an empty line as a
    row of empty cells, and lets an unclosed quotation mark swallow the rest of the file.
    """

    def __init__(self, text: io.TextIOBase, separator: str, source: str) -> None:
        self._text, self._separator, self._source = text, separator, source
        self._line, self._width = 1, 0
        mark = rf"\x{{{ord(separator):x}}}"
        cell = rf'(?:"[^"{mark}]*"|[^" {mark}][^"{mark}]*|)'
        self._simple = f"{cell}(?:{mark}{cell})*"

    def blocks(self) -> Iterator[Lines]:
        size = _CHARACTERS_A_CELL * batches.BATCH_CELLS
        while block := self._text.read(size) + self._text.readline():
            block = block.removeprefix("\ufeff") if self._line == 1 else block
            block = block.removesuffix("\x1a")
            if not block:
                continue
            if (lines := self._in_bulk(block)) is None:
                yield from self._one_by_one(block)
            else:
                step = batches.BATCH_ROWS
                yield from (lines[at : at + step] for at in range(0, len(lines), step))

    def _in_bulk(self, block: str) -> Lines | None:
        """None unless every separator parts two cells, and quotes only ever enclose a cell."""
        texts = pc.split_pattern(pa.array([block.removesuffix("\n")]), "\n").values
        lengths = pc.binary_length(texts).to_numpy()
        if lengths.max() > limits.LONGEST_CELL or self._separator == " ":
            return None
        if ('"' in block or " " in block) and not matches(texts, self._simple).all():
            return None
        bare = pc.replace_substring(texts, '"', "") if '"' in block else texts
        if not lengths.all():
            bare = pc.if_else(lengths > 0, bare, None)  # An empty line has no cells, not one.
        numbers = self._line + np.arange(len(texts))
        lines = Lines.of_lists(numbers, pc.split_pattern(bare, self._separator))
        self._line += len(lines)
        self._width = int(lines.widths[lengths > 0][-1]) if lengths.any() else self._width
        return lines

    def _one_by_one(self, block: str) -> Iterator[Lines]:
        """A fault comes after the lines before it, as it would if they had been a block."""
        lines: list[Line] = []
        try:
            for line in self._records(block):
                if len(lines) == batches.BATCH_ROWS:
                    yield Lines.of(lines)
                    lines = []
                lines.append(line)
        except InputError:
            if lines:
                yield Lines.of(lines)
            raise
        yield Lines.of(lines)

    def _records(self, block: str) -> Iterator[Line]:
        """Each record with the line on which it starts. The last may run on beyond the block."""
        first, count = self._line, block.removesuffix("\n").count("\n") + 1
        written: list[str] = []

        def texts() -> Iterator[str]:
            for line in chain(io.StringIO(block), iter(self._text.readline, "")):
                written.append(line.removesuffix("\x1a"))
                yield written[-1]
            written.append("")  # Only a cell that is still open asks for a line after the last.

        reader = csv.reader(texts(), delimiter=self._separator, skipinitialspace=True)
        try:
            for cells in reader:
                if len(written) > 1 and (self._unclosed(written) or self._holds_rows(cells)):
                    raise InputError(
                        f"{self._source}, line {self._line}: a quotation mark opens a cell that "
                        "runs on over the next rows. Remove the mark, or close it on the same line."
                    )
                written.clear()
                if max(map(len, cells), default=0) > limits.LONGEST_CELL:
                    raise limits.cell_too_long(self._source, self._line)
                yield self._line, cells
                self._line, self._width = first + reader.line_num, len(cells) or self._width
                if reader.line_num >= count:
                    return
        except csv.Error as error:
            raise limits.cell_too_long(self._source, self._line) from error

    def _unclosed(self, written: list[str]) -> bool:
        """Whether a record's quotation ends with the file, or in the middle of a cell."""
        spaced = rf'" +(?={re.escape(self._separator)}|$)'
        tidy = (re.sub(spaced, '"', line) for line in written)
        try:
            list(csv.reader(tidy, delimiter=self._separator, skipinitialspace=True, strict=True))
        except csv.Error:
            return True
        return False

    def _holds_rows(self, cells: list[str]) -> bool:
        """Two stray quotation marks turn the rows between them into one cell of many lines."""
        needed = max(self._width, len(cells), 2) - 1
        for cell in cells:
            later = [line for line in cell.split("\n")[1:] if line.strip()]
            rows = sum(line.count(self._separator) >= needed for line in later)
            if later and (
                cell.count(self._separator) >= needed * len(later) or rows > len(later) / 2
            ):
                return True
        return False
