"""NHANES tables as CDC publishes them, from a folder or downloaded once, and their common codes."""

import gzip
import io
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pooch
import pyreadstat

from riskglass.core.errors import InputError, quoted
from riskglass.core.messages import setting
from riskglass.core.progress import Progress, silent

CDC = "https://wwwn.cdc.gov/Nchs/Data/Nhanes/Public/{year}/DataFiles/{name}.xpt"
# A cycle's letter, and the first of its two years.
CYCLES = {letter: 1999 + 2 * place for place, letter in enumerate("ABCDEFGHIJ")}
_FORMS = (".xpt", ".xpt.gz", ".csv", ".csv.gz")
_XPT_START = b"HEADER RECORD*******LIB"
_XPT_RECORD = 80
_PATIENCE_SECONDS = 60
# pooch waits a second longer before each.
_RETRIES = 4
# Surfaces are strings of digits, in which a leading zero counts.
_TEXT = dict.fromkeys((f"OHX{tooth:02}CSC" for tooth in range(1, 33)), str)


@dataclass(frozen=True)
class Survey:
    """Reads from `folder` alone if there is one, and else downloads into `cache`."""

    folder: Path | None = None
    cache: Path | None = None
    url: str = CDC
    progress: Progress = silent
    more: Path | None = None

    def further(self, name: str, needs: Sequence[str]) -> pd.DataFrame:
        """A table from the folder `more`, which holds those that are not CDC's own."""
        path = _lookup(self.more, name) if self.more and self.more.is_dir() else None
        if path is None:
            raise InputError(
                f"{self.more} has no table {name}. Give " + setting("more") + " the folder with it."
            )
        frame = _read(path, None)
        if absent := [column for column in needs if column not in frame]:
            raise InputError(f"{path} has no column {quoted(absent)}.")
        return frame

    def people(self, cycles: str, columns: Mapping[str, Sequence[str] | None]) -> pd.DataFrame:
        """One row for each person in the first table, by SEQN, with a `cycle` such as "2011-2012".

        `columns` names each table, without its cycle's letter, and what to take (None for all).
        """
        parts = []
        for cycle in cycles:
            first, *rest = (self.table(f"{name}_{cycle}", own) for name, own in columns.items())
            years = pd.Series(f"{CYCLES[cycle]}-{CYCLES[cycle] + 1}", first.index, name="cycle")
            parts.append(pd.concat([first, years, *(t.reindex(first.index) for t in rest)], axis=1))
        return pd.concat(parts)

    def table(self, name: str, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """A table such as "DEMO_G", by SEQN, with CDC's names and codes."""
        self.progress("Reading NHANES", 0, 1)
        path = self._download(name) if self.folder is None else _find(self.folder, name)
        frame = _read(path, columns)
        if absent := [column for column in ("SEQN", *(columns or ())) if column not in frame]:
            raise InputError(f"{path} has no column {quoted(absent)}. Use CDC's table {name}.")
        if frame["SEQN"].isna().any() or frame["SEQN"].duplicated().any():
            raise InputError(f"{path} must have one row for each SEQN, as CDC's table {name} has.")
        for column in (each for each in columns or () if not each.endswith(("CTC", "CSC"))):
            text = frame[column][pd.to_numeric(frame[column], errors="coerce").isna()].dropna()
            if len(text):
                raise InputError(
                    f"In {path}, '{column}' holds text, such as '{text.iloc[0]}'. Use the table "
                    "with CDC's numeric codes."
                )
        frame = frame.set_index(frame["SEQN"].astype(int)).drop(columns="SEQN")
        self.progress("Reading NHANES", 1, 1)
        return frame if columns is None else frame[list(columns)]

    def _download(self, name: str) -> Path:
        url = self.url.format(year=CYCLES[name[-1]], name=name)
        cache = self.cache or pooch.os_cache("riskglass") / "nhanes"
        # It would print each file's checksum, which CDC changes whenever it corrects a table.
        pooch.get_logger().setLevel("WARNING")
        file = f"{name}.xpt"
        fetcher = pooch.Pooch(cache, "", {file: None}, {file: url}, retry_if_failed=_RETRIES)
        try:
            return Path(fetcher.fetch(file, downloader=_fetch_xpt))
        except (OSError, ValueError) as error:
            raise InputError(
                f"Could not download {url} ({error}). Try again later, or save the tables in a "
                "folder and give it to " + setting("data") + "."
            ) from error


def _fetch_xpt(url: str, draft: str, fetcher: Any) -> None:
    """CDC answers a wrong address with a web page and status 200, which must not be cached."""
    pooch.HTTPDownloader(timeout=_PATIENCE_SECONDS)(url, draft, fetcher)
    if not _is_whole_xpt(Path(draft).read_bytes()):
        # A ValueError, so that pooch tries again.
        raise ValueError("what came is not a whole SAS transport file; it may be an error page")


def _is_whole_xpt(content: bytes) -> bool:
    return content.startswith(_XPT_START) and len(content) % _XPT_RECORD == 0


def _lookup(folder: Path, name: str) -> Path | None:
    if not folder.is_dir():
        raise InputError(
            f"{folder} is not a folder. Give " + setting("data") + " the folder of NHANES tables."
        )
    files = {path.name.casefold(): path for path in folder.iterdir()}
    for form in _FORMS:
        if path := files.get(f"{name}{form}".casefold()):
            return path
    return None


def _find(folder: Path, name: str) -> Path:
    if path := _lookup(folder, name):
        return path
    raise InputError(
        f"{folder} has no table {name} ({', '.join(_FORMS)}). Add it from "
        f"{CDC.format(year=CYCLES[name[-1]], name=name)}, or leave "
        + setting("data")
        + " out to download it."
    )


def _read(path: Path, columns: Sequence[str] | None) -> pd.DataFrame:
    name = path.name.casefold()
    try:
        content = gzip.decompress(path.read_bytes()) if name.endswith(".gz") else path.read_bytes()
        if ".csv" in name:
            return pd.read_csv(io.BytesIO(content), dtype=_TEXT, low_memory=False)
        if not _is_whole_xpt(content):
            raise ValueError("it is not a whole SAS transport file; it may be an error page")
        wanted = None if columns is None else ["SEQN", *columns]
        return pyreadstat.read_xport(io.BytesIO(content), usecols=wanted, encoding="latin1")[0]
    except (OSError, EOFError, ValueError, zlib.error, pyreadstat.ReadstatError) as error:
        raise InputError(f"Could not read {path}: {error}. Download it again.") from error


YES_NO = {1: "yes", 2: "no"}
SEX = {1: "male", 2: "female"}
# "Borderline" is no.
DIABETES = {**YES_NO, 3: "no"}
RATING = {1: "excellent", 2: "very good", 3: "good", 4: "fair", 5: "poor"}
# Time since the last dental visit: the first two codes are within a year, and the last is never.
WITHIN_A_YEAR = {code: "yes" if code <= 2 else "no" for code in range(1, 8)}

_SYSTOLIC = [f"BPXSY{reading}" for reading in range(1, 5)]
_DIASTOLIC = [f"BPXDI{reading}" for reading in range(1, 5)]
CIRCULATION = (*_SYSTOLIC, *_DIASTOLIC, "BPXPLS")
SMOKING = ("SMQ020", "SMQ040")
# In DEMO. Strata are numbered on from one cycle to the next.
DESIGN = ("SDMVSTRA", "SDMVPSU")


def design(people: pd.DataFrame, weight: str) -> dict[str, pd.Series]:
    """The columns for [reweight] and [temporal], from the two-year `weight` of a subsample.

    Divided among the pooled cycles, the weights add up to the population in an average year.
    """
    return {
        "cycle": people["cycle"].str[:4].astype(int),
        "survey_weight": (people[weight] / people["cycle"].nunique()).round(2),
        "stratum": people["SDMVSTRA"].astype(int),
        "psu": people["SDMVPSU"].astype(int),
    }


def coded(column: pd.Series, meanings: Mapping[int, str]) -> pd.Series:
    """Codes as words. Any other code, such as refused or don't know, is missing."""
    return column.map(meanings)


def at_most(column: pd.Series, highest: float) -> pd.Series:
    """A count or a scale, without the codes above it."""
    return column.where(column <= highest)


def circulation(people: pd.DataFrame) -> dict[str, pd.Series]:
    """The mean pressures, and the pulse. A diastolic 0 means that the sounds never stopped."""
    readings = people[list(CIRCULATION)]
    readings = readings.where(readings > 0)
    return {
        "sbp": readings[_SYSTOLIC].mean(axis=1).round(2),
        "dbp": readings[_DIASTOLIC].mean(axis=1).round(2),
        "pulse": readings["BPXPLS"],
    }


def smoking(people: pd.DataFrame) -> pd.Series:
    """Never (under 100 cigarettes in life), former or current."""
    now = coded(people["SMQ040"], {1: "current", 2: "current", 3: "former"})
    return now.mask(people["SMQ020"] == 2, "never")


def yes_if(condition: pd.Series) -> pd.Series:
    return condition.map({True: "yes", False: "no"})
