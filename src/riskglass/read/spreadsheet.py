"""The one place where CSV is written."""

import codecs
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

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
        text = _ready(frame).to_csv(index=False, header=header, lineterminator="\r\n")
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


def _ready(frame: pd.DataFrame) -> pd.DataFrame:
    """The table with its formulas made harmless, and its floats as text."""
    ready = frame.set_axis(range(frame.shape[1]), axis="columns").reset_index(drop=True)
    for position, column in ready.items():
        if column.dtype == "float64":
            # Arrow finds a float's shortest text several times as fast as pandas does.
            texts = pa.array(column, from_pandas=True).cast(pa.string())
            texts = pc.replace_substring_regex(texts, r"^-?\d+$", r"\0.0")
            ready[position] = pd.Series(texts.to_numpy(zero_copy_only=False), dtype=object)
        elif not (pd.api.types.is_numeric_dtype(column) or column.dtype.kind in "mM"):
            cells = column.to_numpy(dtype=object, copy=True)
            doubtful = column.astype(str).str.match("[^A-Za-z0-9]", na=False).to_numpy(dtype=bool)
            cells[doubtful] = pd.Series(map(as_text, cells[doubtful]), dtype=object)
            ready[position] = pd.Series(cells, dtype=object)
    return ready
