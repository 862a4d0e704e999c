"""From a path or a DataFrame to untyped cells."""

import gzip
import zlib
from pathlib import Path

import pandas as pd

from riskglass.core.errors import InputError
from riskglass.core.settings.reading import Reading
from riskglass.read import limits
from riskglass.read.cells import RawTable
from riskglass.read.delimited import read_delimited
from riskglass.read.frames import from_frame

Source = str | Path | pd.DataFrame


def read_raw(source: Source, reading: Reading) -> RawTable:
    """The cells of a table, which has at least one row."""
    if isinstance(source, pd.DataFrame):
        raw = from_frame(source, source="The table")
    else:
        path = Path(source).expanduser()
        raw = read_delimited(_content(path), source=path.name, reading=reading)
    if not len(raw.lines) or not raw.columns:
        raise InputError(f"{raw.source} has no rows of patients.")
    return raw


def _content(path: Path) -> bytes:
    try:
        limits.check_bytes(path.name, path.stat().st_size)
        content = path.read_bytes()
        return gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Could not read {path}: {error}.") from error
