"""What parts the cells of a text file."""

import csv
import io
import re
from collections import Counter
from itertools import islice

from riskglass.read.header_line import has_number
from riskglass.read.numbers import parse_number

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
