"""Dates as people type them."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from riskglass.core.records import Flags, Floats
from riskglass.read.cells import Cells

Moments = NDArray[np.datetime64]

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_ISO = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?(?:Z|[+-]\d\d:?\d\d)?)?"
_PART = r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_DATE = (
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{_PART}(?:[-/., ] ?){_PART}(?:[-/., ] ?){_PART}"
    r"\.?(?:(?:t|,? )(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)? ?(?:z|utc|gmt)?)?"
)
_SAS_DATE = r"(\d\d?)([a-z]{3})(\d{4}|\d\d)(?::(\d.*))?"
_FEWEST_DATES = 10
_LAYOUTS = (
    *((8, layout) for layout in ("%Y%m%d", "%d%m%Y", "%m%d%Y")),
    *((6, layout) for layout in ("%Y%m", "%y%m%d", "%d%m%y", "%m%d%y")),
    (12, "%Y%m%d%H%M"),
    (14, "%Y%m%d%H%M%S"),
)


@dataclass(frozen=True)
class Dates:
    """A column's distinct texts as dates, with the day first and with the month first."""

    day_first: Moments
    month_first: Moments

    @property
    def found(self) -> Flags:
        return ~(np.isnat(self.day_first) & np.isnat(self.month_first))

    def orders(self) -> set[bool]:
        """True if some date must have its day first, and False if some must have its month."""
        day, month = ~np.isnat(self.day_first), ~np.isnat(self.month_first)
        return {
            first for first, only in ((True, day & ~month), (False, month & ~day)) if only.any()
        }

    def values(self, *, declared: bool | None, elsewhere: set[bool]) -> Moments | None:
        """Each text's date, or None if it is not known whether the day or the month is first."""
        orders = (self.orders() or elsewhere) if declared is None else {declared}
        if len(orders) == 1:
            return self.day_first if True in orders else self.month_first
        if (np.abs(self.day_first - self.month_first) > np.timedelta64(0, "us")).any():
            return None
        return np.where(np.isnat(self.day_first), self.month_first, self.day_first)


def scan_dates(cells: Cells, *, compact: bool = False) -> Dates:
    """Read every distinct text that is a date. `compact` also takes 20240131."""
    iso = cells.matching(f"{_ISO}|(?:19|20)\\d{{6}}" if compact else _ISO)
    day = np.full(len(iso), np.datetime64("NaT", "us"))
    if iso.any():
        texts = list(cells.picked(iso).values())
        moments = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)
        day[iso] = moments.tz_localize(None).as_unit("us").to_numpy()
    month = day.copy()
    for position, text in cells.picked(~iso & cells.matching(f"{_DATE}|{_SAS_DATE}")).items():
        day[position] = parse_date(text, day_first=True)
        month[position] = parse_date(text, day_first=False)
    return Dates(day, month)


def calendar_dates(numbers: Floats) -> Moments | None:
    """Numbers such as 19550520, 20051955 or 550520 as dates, or None if they are no dates.

    Few numbers spell a day of the calendar, so a column in which nearly all do holds dates.
    """
    distinct, rows = np.unique(numbers, return_inverse=True)
    known = distinct[~np.isnan(distinct)]
    if len(known) < _FEWEST_DATES or (known % 1 != 0).any() or not 1e4 < np.median(known) < 1e14:
        return None
    for width, layout in _LAYOUTS:
        # A spreadsheet drops the zero from 01051955.
        if not width - 2 < np.log10(np.median(known)) < width:
            continue
        texts = pd.Index([f"{number:0{width}.0f}" for number in distinct])
        dates = pd.to_datetime(
            texts.where(texts.str.len() == width), format=layout, errors="coerce"
        )
        valid = dates[(dates.year >= 1880) & (dates.year <= 2100)]
        # Codes such as 10203 spell dates too, but only early in the month or the year.
        varied = valid.day.nunique() >= 8 and valid.day.max() > 20 if "%d" in layout else True
        varied &= "%Y" in layout or (valid.month.nunique() > 5 and valid.day.nunique() > 15)
        if len(valid) >= 0.95 * len(known) and varied:
            moments: Moments = dates.as_unit("us").to_numpy()[rows]
            return moments
    return None


def parse_date(text: str, *, day_first: bool) -> datetime | None:
    """Read one date, or None if there is no such day.

    >>> parse_date("01/02/2024", day_first=True), parse_date("Feb 1, 2024", day_first=True).month
    (datetime.datetime(2024, 2, 1, 0, 0), 2)
    """
    text = text.lower()
    if sas := re.fullmatch(_SAS_DATE, text):
        text = " ".join(part for part in sas.groups() if part)
    match = re.fullmatch(_DATE, text)
    if not match:
        return None
    first, second, third, hour, minute, seconds, half = match.groups()
    if first.isdigit() and len(first) == 4:
        year, month, day = first, second, third
    elif second.isalpha() or (first.isdigit() and (day_first or f"{first}." in text[:3])):
        day, month, year = first, second, third  # With points, the day is first everywhere.
    else:
        month, day, year = first, second, third
    hours = int(hour or 0) % 12 + 12 * (half == "pm") if half else int(hour or 0)
    with suppress(ValueError, OverflowError):
        moment = datetime(_year(year), _month(month), int(day), hours, int(minute or 0))
        return moment + timedelta(seconds=float(seconds or 0))
    return None


def _year(text: str) -> int:
    if len(text) not in (2, 4):
        raise ValueError(text)
    if len(text) == 4:
        return int(text)
    # A patient's dates are in the past.
    return int(text) + (2000 if 2000 + int(text) <= date.today().year else 1900)


def _month(text: str) -> int:
    return int(text) if text.isdigit() else [n.startswith(text) for n in _MONTHS].index(True) + 1
