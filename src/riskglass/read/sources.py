"""From a path or a DataFrame to untyped cells. Each format's library loads only when needed."""

import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import pandas as pd

from riskglass.core.errors import InputError
from riskglass.core.messages import setting
from riskglass.read.batches import Batches, ReadMode
from riskglass.read.cells import RawTable
from riskglass.read.files import File
from riskglass.read.frames import from_frame
from riskglass.spec.data import Reading

OneTable: TypeAlias = str | Path | pd.DataFrame | RawTable
# One table, or several by name: the patients' own first, then those that are joined to it.
Source: TypeAlias = OneTable | Mapping[str, OneTable]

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
    raw = open_table(source, reading, ReadMode()).whole()
    if not len(raw.lines) or not raw.columns:
        raise no_patients(raw.source)
    return raw


def no_patients(source: str) -> InputError:
    return InputError(f"{source} has no rows of patients.")


def open_table(source: Source, reading: Reading, purpose: ReadMode) -> Batches:
    """A table in batches. Text and Parquet are read as they are asked for, the rest at once."""
    if isinstance(source, RawTable):
        return Batches.of(source)
    if isinstance(source, pd.DataFrame):
        _refuse_unused(reading, "DataFrame", "The table")
        return Batches.of(from_frame(source, source="The table"))
    if not isinstance(source, str | Path):
        raise InputError(f"Give a file's path or a pandas DataFrame, not {type(source).__name__}.")
    file = File(Path(source).expanduser())
    kind = _format(file)
    _refuse_unused(reading, kind, file.name)
    if kind == "text":
        from riskglass.read.delimited import open_delimited

        return open_delimited(file, reading=reading, purpose=purpose)
    if kind == "Parquet":
        from riskglass.read.parquet import open_parquet

        return open_parquet(file, streamed=purpose.streamed)
    if kind == "workbook":
        return _workbook(file, reading, purpose)
    return Batches.of(replace(_statistical(file, reading, kind), form={"format": kind}))


def is_workbook(source: Source) -> bool:
    return isinstance(source, str | Path) and _format(File(Path(source).expanduser())) == "workbook"


def sheet_names(path: Path) -> list[str]:
    """A workbook's sheets. Any other file has none, and nor has a damaged workbook."""
    from python_calamine import CalamineError

    from riskglass.read.workbook import worksheets

    try:
        return worksheets(File(path).content()) if is_workbook(path) else []
    except (InputError, CalamineError, BadZipFile, zlib.error):
        return []


def _format(file: File) -> str:
    with file.opened() as stream:
        start = stream.read(max(map(len, _SIGNATURES)))
    if start.startswith(_NOT_TABLES):
        raise InputError(f"{file.name} is a document or a picture, not a table. {_FORMATS}")
    signed = (kind for signature, kind in _SIGNATURES.items() if start.startswith(signature))
    return next(signed, _BY_SUFFIX.get(Path(file.name.lower().removesuffix(".gz")).suffix, "text"))


def _refuse_unused(reading: Reading, kind: str, source: str) -> None:
    for key, kinds in _APPLIES_TO.items():
        if getattr(reading, key) is not None and kind not in kinds:
            raise InputError(
                f"{source} is in {kind} format, to which the setting '{key}' does not apply. "
                "Remove that setting."
            )


def _workbook(file: File, reading: Reading, purpose: ReadMode) -> Batches:
    from python_calamine import CalamineError

    from riskglass.read.workbook import open_workbook

    content, held = file.content(), replace(purpose, streamed=False)
    try:
        return open_workbook(content, source=file.name, reading=reading, purpose=held)
    except (CalamineError, BadZipFile, ParseError, zlib.error) as error:
        raise file.unreadable("a workbook", error, "If it is a zip, unpack it.") from error


def _statistical(file: File, reading: Reading, kind: str) -> RawTable:
    from pyreadstat import PyreadstatError, ReadstatError

    from riskglass.read.statistical import read_statistical

    try:
        return read_statistical(
            file.content(), kind=kind, path=file.path, encoding=reading.encoding
        )
    except (PyreadstatError, ReadstatError, UnicodeError, OverflowError) as error:
        advice = (
            "If its text is the trouble, name its encoding, as with "
            + setting("reading.encoding", "cp1252")
            + "."
        )
        raise file.unreadable(kind, error, advice) from error
