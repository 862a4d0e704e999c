"""The one place where CSV is written."""

import codecs
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_FORMULA = re.compile(r"'*\s*[=+\-@]")
ESCAPED = r"^'('*\s*[=+\-@])"


def unescaped(cell: str) -> str:
    """Undo `as_text`, so that a file written here reads back as it was."""
    return re.sub(ESCAPED, r"\1", cell)


def as_text(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula.

    >>> as_text("=1+1"), as_text("-1.5"), as_text("-")
    ("'=1+1", '-1.5', '-')
    """
    if not isinstance(cell, str) or not _FORMULA.match(cell):
        return cell
    harmless = cell in ("+", "-") or _NUMBER.fullmatch(cell.strip())
    return cell if harmless else f"'{cell}"


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write a table, without its index, so that it opens unharmed in a spreadsheet.

    Floats keep every digit and missing values are empty. A file with text beyond ASCII starts
    with a byte-order mark, without which Excel does not read UTF-8.
    """
    with csv_writer(path) as write:
        write(frame)


@contextmanager
def csv_writer(path: Path) -> Iterator[Callable[[pd.DataFrame], None]]:
    """`write_csv`, for a table that comes a batch of rows at a time."""
    is_ascii = True

    def write(frame: pd.DataFrame) -> None:
        nonlocal is_ascii
        header = not file.tell() and [as_text(str(name)) for name in frame.columns]
        text = _harmless(frame).to_csv(index=False, header=header, lineterminator="\r\n")
        is_ascii &= text.isascii()
        file.write(text.encode())

    with path.open("wb") as file:
        yield write
    if not is_ascii:
        unmarked = path.replace(path.with_name(f"{path.name}.unmarked"))
        with unmarked.open("rb") as rest, path.open("wb") as file:
            file.write(codecs.BOM_UTF8)
            shutil.copyfileobj(rest, file)
        unmarked.unlink()


def _harmless(frame: pd.DataFrame) -> pd.DataFrame:
    safe = frame.set_axis(range(frame.shape[1]), axis="columns")
    for position, column in safe.items():
        if not (pd.api.types.is_numeric_dtype(column) or column.dtype.kind in "mM"):
            cells = [as_text(cell) for cell in column.tolist()]
            safe[position] = pd.Series(cells, index=column.index, dtype=object)
    return safe
