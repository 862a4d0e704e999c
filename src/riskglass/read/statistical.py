"""SPSS, Stata and SAS files, with their labels and declared missing values."""

import io
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
from numpy.typing import NDArray

from riskglass.core.errors import InputError
from riskglass.core.records import Floats
from riskglass.read.cells import RawColumn, RawTable, trimmed
from riskglass.read.frames import cell_text, from_frame
from riskglass.read.limits import check_shape
from riskglass.read.missing import code_value

_READERS: dict[str, Any] = {
    "SPSS": pyreadstat.read_sav,
    "Stata": pyreadstat.read_dta,
    "SAS": pyreadstat.read_sas7bdat,
    "SAS transport": pyreadstat.read_xport,
}
_XPT_RECORD = 80

_SECOND, _DAY, _YEAR = 1000, 86_400_000, 31_557_600_000
# Families of display formats, without their widths, and the milliseconds in the stored unit.
_SPSS_DATES = {r"[AEJS]?DATE|DATETIME|YMDHMS|(?:Q|MO|WK)YR": _SECOND}
_STATA_DATES = {r"%-?t[cC].*": 1, r"%-?t?d.*": _DAY, r"%-?t[wmqh].*": _YEAR}
_SAS_DATES = {
    r"DATETIME|DATEAMPM|MDYAMPM|DT(?:DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM\w*|EURDFDT"
    r"|(?:[BE]|IS)8601(?:D[NTXZ]|LX)": _SECOND,
    r"DATE|(?:DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|(?:WEEK|WORD)DAT[EX]|MONYY|YYMON"
    r"|JULIAN|JULDAY|DAY|DOWNAME|WEEKDAY|WEEK[UVW]|MONNAME|MONTH|QTRR?|YEAR|NLDATE\w*|EURDF\w+"
    r"|MINGUO|NENGO|(?:[BE]|IS)8601DA": _DAY,
}
_DURATIONS = {
    r"[DM]?TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|NLTIM\w+|(?:[BE]|IS)8601(?:T[MXZ]|LZ)": _SECOND,
    r"%-?t[cC](?:[Hh][Hh]|MM|SS|[Aa]\.?[Mm]|[:._s])+": 1,
}


def read_statistical(content: bytes, *, kind: str, path: Path, encoding: str | None) -> RawTable:
    """The cells of a statistical package's file. A line is the case's number."""
    source, read = path.name, _READERS[kind]
    is_xpt = kind == "SAS transport"
    _, meta = read(io.BytesIO(content), metadataonly=True, encoding=encoding)
    check_shape(source, rows=meta.number_rows or 0, columns=meta.number_columns)
    options = {} if is_xpt else {"user_missing": True}
    frame, meta = read(
        io.BytesIO(content), encoding=encoding, disable_datetime_conversion=True, **options
    )
    specials = _xpt_specials(content, meta, len(frame), source) if is_xpt else {}
    for name in frame.columns:
        frame[name] = _as_stored(frame[name], meta, specials.get(name))
    labels = _catalog_labels(path, meta, encoding) if kind == "SAS" else meta.variable_value_labels
    raw = from_frame(frame, source=source)
    columns = tuple(
        _as_displayed(_described(column, name, meta, labels.get(name, {})), name, meta, kind)
        for name, column in zip(frame.columns, raw.columns, strict=True)
    )
    return replace(raw, columns=columns)


def _as_stored(values: pd.Series, meta: Any, specials: pd.Series | None) -> pd.Series:
    """A column in its own precision, with special missing values written as .A or .a."""
    stored = meta.readstat_variable_types.get(values.name)
    if specials is not None:
        return values.astype(object).where(specials == "", specials)
    if stored == "string":
        return values
    narrow = np.float32 if stored == "float" else np.float64
    if values.dtype.kind == "f":
        return values.astype(narrow)
    if values.dtype != object:
        return values
    cells = [
        f".{cell}" if isinstance(cell, str) else narrow(cell) if isinstance(cell, float) else cell
        for cell in values
    ]
    return pd.Series(cells, dtype=object)


def _as_displayed(column: RawColumn, name: str, meta: Any, kind: str) -> RawColumn:
    """Numbers that the package displays as dates or times, as dates or as hours."""
    if meta.readstat_variable_types.get(name) == "string":
        return column
    shown = (meta.original_variable_types.get(name) or "").rstrip("0123456789.")
    shown = shown if kind == "Stata" else shown.upper()
    dates = {"SPSS": _SPSS_DATES, "Stata": _STATA_DATES}.get(kind, _SAS_DATES)
    family = next((each for each in (*_DURATIONS, *dates) if re.fullmatch(each, shown)), None)
    if family is None:
        return column
    texts = np.array(column.cells.texts, dtype=object)
    counts = pd.to_numeric(texts, errors="coerce").astype(float)
    known = np.isfinite(counts) & ~np.isin(counts, list(map(code_value, column.missing_codes)))
    unit = (_DURATIONS | dates)[family]
    elapsed = np.round(counts[known] * unit).clip(-1e18, 1e18).astype("timedelta64[ms]")
    # A format that shows only the time of day is also put on whole dates.
    if family in _DURATIONS and not (np.abs(elapsed) > np.timedelta64(10 * _YEAR, "ms")).any():
        texts[known] = list(map(cell_text, elapsed.tolist()))
        return replace(column, content=column.cells.rewritten(pa.array(texts, pa.string())))
    epoch = np.datetime64("1582-10-14" if kind == "SPSS" else "1960-01-01", "ms")
    moments = _stata_periods(counts[known], shown) if unit == _YEAR else epoch + elapsed
    texts[known] = list(map(cell_text, moments.tolist()))
    cells = column.cells.rewritten(pa.array(texts, pa.string()))
    return replace(column, content=cells, day_counts=column.cells)


def _stata_periods(counts: Floats, shown: str) -> NDArray[Any]:
    """The first day of each week, month, quarter or half-year since 1960."""
    in_a_year = {"w": 52, "m": 12, "q": 4, "h": 2}[shown.lstrip("%-")[1]]
    years, periods = np.divmod(counts.astype(int), in_a_year)
    starts = (np.datetime64("1960") + years).astype("datetime64[M]")
    if in_a_year == 52:
        return np.asarray(starts.astype("datetime64[D]") + 7 * periods)
    return np.asarray(starts + periods * 12 // in_a_year, dtype="datetime64[D]")


def _xpt_specials(content: bytes, meta: Any, rows: int, source: str) -> dict[str, pd.Series]:
    """Special missing values, which pyreadstat gives as plain NaN in this format.

    One is stored as its letter followed by zero bytes. Rows follow the OBS header record.
    """
    if content.count(b"HEADER RECORD*******MEMB") > 1:
        raise InputError(f"{source} holds several data sets. Export the patients' one by itself.")
    start = content.index(b"HEADER RECORD*******OBS") + _XPT_RECORD
    widths = [meta.variable_storage_width[name] for name in meta.column_names]
    end = start + rows * sum(widths)
    if content[end:].strip(b" \0"):
        raise InputError(f"{source} ends in the middle of a row. Copy or export it again.")
    stored = np.frombuffer(content[start:end], dtype=np.uint8).reshape(rows, sum(widths))
    specials = {}
    for name, cells in zip(
        meta.column_names, np.split(stored, np.cumsum(widths)[:-1], axis=1), strict=True
    ):
        letter = cells[:, 0]
        is_letter = ((letter >= ord("A")) & (letter <= ord("Z"))) | (letter == ord("_"))
        special = is_letter & ~cells[:, 1:].any(axis=1)
        if special.any() and meta.readstat_variable_types[name] != "string":
            specials[name] = ("." + pd.Series(letter).map(chr)).where(special, "")
    return specials


def _catalog_labels(path: Path, meta: Any, encoding: str | None) -> dict[str, Mapping[Any, str]]:
    """SAS keeps value labels in a catalog beside the data."""
    stem = path.name.removesuffix(".gz").rpartition(".")[0]
    for catalog in (path.with_name(f"{stem}.sas7bcat"), path.with_name("formats.sas7bcat")):
        if catalog.is_file():
            formats = pyreadstat.read_sas7bcat(catalog, encoding=encoding)[1].value_labels
            return {name: formats.get(used, {}) for name, used in meta.variable_to_label.items()}
    return {}


def _described(column: RawColumn, name: str, meta: Any, labels: Mapping[Any, str]) -> RawColumn:
    is_text = meta.readstat_variable_types.get(name) == "string"
    codes: list[float | str] = []
    for span in meta.missing_ranges.get(name, ()):
        low, high = span["lo"], span["hi"]
        if isinstance(low, str) or (isinstance(low, float) and low == high):
            codes.append(low)
        elif isinstance(low, float):
            held = pd.to_numeric(pd.Series(column.cells.texts), errors="coerce")
            codes += sorted(held[held.between(low, high)].astype(float))
        else:
            codes.append(cell_text(low))
    if not is_text:
        codes += sorted(column.cells.picked(column.cells.matching(r"\.[a-z_]")).values())
    return replace(
        column,
        label=" ".join((meta.column_names_to_labels.get(name) or "").split()),
        value_labels={
            trimmed(cell_text(code)): " ".join(label.split())
            for code, label in labels.items()
            if label.strip() and (is_text or not isinstance(code, str))
        },
        measure=meta.variable_measure.get(name, ""),
        missing_codes=tuple(codes),
    )
