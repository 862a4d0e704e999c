"""The largest input that is read. Each limit is far above real use."""

from riskglass.core.errors import InputError

MOST_ROWS = 5_000_000
MOST_COLUMNS = 20_000
MOST_CELLS = 200_000_000
LONGEST_CELL = 100_000
MOST_BYTES = 1_000_000_000


def check_shape(source: str, *, rows: int, columns: int) -> None:
    """Refuse a table with too many rows, columns or cells."""
    for count, most, noun in (
        (columns, MOST_COLUMNS, "columns"),
        (rows, MOST_ROWS, "rows"),
        (rows * columns, MOST_CELLS, "cells"),
    ):
        if count > most:
            raise InputError(
                f"{source} has more than {most:,} {noun}, which is the most that riskglass reads. "
                "Save a copy with only the patients and columns that the study needs."
            )


def check_bytes(source: str, size: int) -> None:
    """Refuse a file that is too large, as it is or once unpacked."""
    if size > MOST_BYTES:
        raise InputError(
            f"{source} holds more than {MOST_BYTES:,} bytes (unpacked), which is the most that "
            "riskglass reads. Save a copy with only the patients and columns that the study needs."
        )


def cell_too_long(source: str, line: int) -> InputError:
    return InputError(
        f"{source}, line {line}: a cell is longer than {LONGEST_CELL:,} characters, which is the "
        "most that riskglass reads. Shorten it, or look for a quotation mark that is never closed."
    )
