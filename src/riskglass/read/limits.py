"""The largest input that is read. Each limit is far above real use."""

from riskglass.core.errors import InputError

MOST_ROWS = 5_000_000
MOST_COLUMNS = 20_000
MOST_CELLS = 200_000_000
LONGEST_CELL = 100_000
LONGEST_LINE = 10_000_000
MOST_BYTES = 1_000_000_000
# A file that is streamed, and so never held whole, may have this many times the rows and bytes.
STREAMED_TIMES = 100

_SMALLER = "Save a copy with only the patients and columns that the study needs."


def check_shape(source: str, *, rows: int, columns: int, streamed: bool = False) -> None:
    """Refuse a table with too many rows, columns or cells."""
    times = STREAMED_TIMES if streamed else 1
    for count, most, noun in (
        (columns, MOST_COLUMNS, "columns"),
        (rows, times * MOST_ROWS, "rows"),
        (rows * columns, times * MOST_CELLS, "cells"),
    ):
        if count > most:
            raise InputError(
                f"{source} has more than {most:,} {noun}, which is the most that riskglass reads. "
                f"{_SMALLER}"
            )


def most_bytes(*, streamed: bool) -> int:
    return MOST_BYTES * (STREAMED_TIMES if streamed else 1)


def check_bytes(source: str, size: int, *, streamed: bool = False) -> None:
    """Refuse a file that is too large, as it is or once unpacked."""
    if size > (most := most_bytes(streamed=streamed)):
        raise InputError(
            f"{source} holds more than {most:,} bytes (unpacked), which is the most that "
            f"riskglass reads. {_SMALLER}"
        )


def cell_too_long(source: str, line: int) -> InputError:
    return InputError(
        f"{source}, line {line}: a cell is longer than {LONGEST_CELL:,} characters, which is the "
        "most that riskglass reads. Shorten it, or look for a quotation mark that is never closed."
    )


def line_too_long(source: str, line: int) -> InputError:
    return InputError(
        f"{source}, line {line} is longer than {LONGEST_LINE:,} characters, which is the most "
        "that riskglass reads. Give each patient a line of their own."
    )
