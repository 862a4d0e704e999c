"""From a path or a DataFrame to untyped cells. Each format's library loads only when needed."""

import gzip
import io
import zlib
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from riskglass.core.errors import InputError
from riskglass.core.settings.reading import Reading
from riskglass.read import limits
from riskglass.read.cells import RawTable
from riskglass.read.frames import from_frame

Source: TypeAlias = str | Path | pd.DataFrame

# A file's first bytes say more than its name: hospital systems save text as .xls.
_SIGNATURES = {
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
    b"$FL2": "SPSS",
    b"$FL3": "SPSS",
    b"<stata_dta>": "Stata",
    b"\0" * 12 + b"\xc2\xea\x81\x60": "SAS",
    b"HEADER RECORD*******LIB": "SAS transport",
    b"PAR1\x15": "Parquet",
}
_BY_SUFFIX = {
    ".dta": "Stata",
    ".parquet": "Parquet",
    ".sav": "SPSS",
    ".sas7bdat": "SAS",
    ".xpt": "SAS transport",
}
_NOT_TABLES = (b"%PDF", b"\x89PNG", b"\xff\xd8\xff", b"{\\rtf", b"<?xml", b"<html", b"<!DOCTYPE")
_APPLIES_TO = {
    "encoding": ("text", "SPSS", "Stata", "SAS", "SAS transport"),
    "separator": ("text",),
    "sheet": ("workbook",),
    "header_line": ("text", "workbook"),
}
_FORMATS = "riskglass reads CSV, TSV, Excel, SPSS, Stata, SAS and Parquet files."


def read_raw(source: Source, reading: Reading) -> RawTable:
    """The cells of a table, which has at least one row."""
    if isinstance(source, pd.DataFrame):
        _refuse_unused(reading, "DataFrame", "The table")
        raw = from_frame(source, source="The table")
    elif isinstance(source, str | Path):
        raw = _read_file(Path(source).expanduser(), reading)
    else:
        raise InputError(f"Give a file's path or a pandas DataFrame, not {type(source).__name__}.")
    if not len(raw.lines) or not raw.columns:
        raise InputError(f"{raw.source} has no rows of patients.")
    for column in raw.columns:
        too_long = np.array(pc.utf8_length(column.cells.distinct)) > limits.LONGEST_CELL
        if too_long.any():
            raise limits.cell_too_long(raw.source, raw.lines_of(column, too_long)[0])
    return raw


def _read_file(path: Path, reading: Reading) -> RawTable:
    content = _content(path)
    if content.startswith(_NOT_TABLES):
        raise InputError(f"{path.name} is a document or a picture, not a table. {_FORMATS}")
    signed = (kind for start, kind in _SIGNATURES.items() if content.startswith(start))
    kind = next(signed, _BY_SUFFIX.get(Path(path.name.lower().removesuffix(".gz")).suffix, "text"))
    _refuse_unused(reading, kind, path.name)
    read = {"text": _text, "workbook": _workbook, "Parquet": _parquet}.get(kind)
    raw = read(content, path, reading) if read else _statistical(content, path, reading, kind)
    return replace(raw, form={"format": kind, **raw.form})


def _content(path: Path) -> bytes:
    """A file's bytes, unpacked if they are gzipped."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the file that holds the patients.")
    try:
        limits.check_bytes(path.name, path.stat().st_size)
        content = path.read_bytes()
        if not content.startswith(b"\x1f\x8b"):
            return content
        with gzip.open(io.BytesIO(content)) as unpacked:
            # Seeking measures the size without holding the bytes.
            limits.check_bytes(path.name, unpacked.seek(limits.MOST_BYTES + 1))
        return gzip.decompress(content)
    except FileNotFoundError:
        raise InputError(f"There is no file {path}. Check the name and the folder.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path.name} is damaged or cut short. Copy it again.") from error
    except OSError as error:
        raise InputError(f"Could not read {path}: {error.strerror}.") from error


def _refuse_unused(reading: Reading, kind: str, source: str) -> None:
    for setting, kinds in _APPLIES_TO.items():
        if getattr(reading, setting) is not None and kind not in kinds:
            raise InputError(
                f"{source} is in {kind} format, to which the setting '{setting}' does not apply. "
                "Remove that setting."
            )


def _unreadable(path: Path, kind: str, error: Exception, advice: str = "") -> InputError:
    return InputError(
        f"{path.name} could not be read as {kind} ({str(error).strip()}). It may be damaged or "
        f"protected by a password; save it again. {advice}".strip()
    )


def _text(content: bytes, path: Path, reading: Reading) -> RawTable:
    from riskglass.read.delimited import read_delimited

    return read_delimited(content, source=path.name, reading=reading)


def _workbook(content: bytes, path: Path, reading: Reading) -> RawTable:
    from python_calamine import CalamineError

    from riskglass.read.workbook import read_workbook

    try:
        return read_workbook(content, source=path.name, reading=reading)
    except (CalamineError, BadZipFile, zlib.error) as error:
        raise _unreadable(path, "a workbook", error, "If it is a zip, unpack it.") from error


def _statistical(content: bytes, path: Path, reading: Reading, kind: str) -> RawTable:
    from pyreadstat import PyreadstatError, ReadstatError

    from riskglass.read.statistical import read_statistical

    try:
        return read_statistical(content, kind=kind, path=path, encoding=reading.encoding)
    except (PyreadstatError, ReadstatError, UnicodeError, OverflowError) as error:
        advice = 'If its text is the trouble, set encoding under [reading], such as "cp1252".'
        raise _unreadable(path, kind, error, advice) from error


def _parquet(content: bytes, path: Path, reading: Reading) -> RawTable:
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(pa.BufferReader(content))
        meta = file.metadata
        limits.check_shape(path.name, rows=meta.num_rows, columns=meta.num_columns)
        groups = map(meta.row_group, range(meta.num_row_groups))
        limits.check_bytes(path.name, sum(group.total_byte_size for group in groups))
        frame = file.read().to_pandas(integer_object_nulls=True)
    except (pa.ArrowException, OSError) as error:
        raise _unreadable(path, "Parquet", error) from error
    # A named index, often the patient's ID, is one of the file's columns.
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return from_frame(frame.reset_index(named) if named else frame, source=path.name)
