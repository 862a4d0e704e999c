"""Numbers as people type them: 1,5 and 1,234.5 and <5 and 120 mmHg."""

import math
import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskglass.core.records import Flags, Floats, Ints
from riskglass.read.cells import RawColumn
from riskglass.read.units import is_unit

# What pandas.read_sas makes of a zero; it lives on in many a CSV file.
SAS_ZERO = r"5\.3976\d*e-0?79"
_WITH_COMMA = r"-?\d{1,30},\d{1,30}"
_MAY_BE_THOUSANDS = r"-?[1-9]\d{0,2}[.,]\d{3}"
_MAY_BE_A_NUMBER = r"(?:\W?[hl]{1,2}\W)?[^a-z]{0,6}[0-9\x{FF10}-\x{FF19}].*"
_DATE_OR_SPAN = r"\d+[-:]\d.*"
_CELL = re.compile(
    r"'?(?P<bound><=|>=|=<|=>|[<>≤≥])? ?(?P<sign>[+-])?(?P<money>[$€£¥₩])? ?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,]|[ '](?=[0-9]{3}))*)(?P<power>[eE][+-]?[0-9]{1,3})?"
    r"(?P<plus>\+)? ?(?P<unit>.*)"
)
# How a laboratory marks a result outside its reference range.
_FLAG_WORD = (
    r"(?:crit(?:ical)? )?(?:high|low)|hi|lo|hh|ll|crit(?:ical)?|abn(?:ormal)?|[*!↑↓▲▼高低]+"
)
_TRANSLATED = r"hoch|erhöht|niedrig|haut|élevé|bas|alt[oa]|ba(?:j|ix|ss)[oa]|hoog|laag"
_FLAG_IN_BRACKETS = rf"[(\[] ?(?:{_FLAG_WORD}|c?[hl][*!]?|[acn]|normal|\++|-+|{_TRANSLATED}) ?[)\]]"
_FLAG = re.compile(
    rf"^(?:{_FLAG_IN_BRACKETS}|[*↑↓▲▼]+|(?-i:HH?|LL?) ) ?"
    rf"| ?(?:{_FLAG_IN_BRACKETS}|(?<![a-z])(?:{_FLAG_WORD}|[hl][*!]))$|(?<=[a-z%]) (?-i:[HL])$"
    r"|(?<=\d) (?:\+\+|--?)$",
    re.IGNORECASE,
)
_LOOK_ALIKES = str.maketrans(
    "−–’\u00a0\u202f\u2009\uff1c\uff1e\uff0e\uff0c\uff0d\uff05"
    + "".join(chr(0xFF10 + digit) for digit in range(10)),
    "--'   <>.,-%0123456789",
)
_OTHER_MARK = {".": ",", ",": "."}
# Thousands are in threes, or in the Indian manner (1,23,456).
_WITH_MARK = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+|[1-9]\d?(?:{re.escape(other)}\d\d)+"
        rf"{re.escape(other)}\d{{3}})(?:{re.escape(mark)}(\d*))?"
    )
    for mark, other in _OTHER_MARK.items()
}


@dataclass(frozen=True)
class Number:
    """A cell's value if the decimal mark is a point, and if it is a comma; NaN where it cannot be.

    `bound` is "<" or ">" for a value beyond a limit, and the value is then that limit.
    """

    with_point: float
    with_comma: float
    bound: str = ""
    unit: str = ""
    flagged: bool = False


def parse_number(text: str) -> Number | None:
    """Read one cell, or None if it is not a number.

    >>> parse_number("1,234")
    Number(with_point=1234.0, with_comma=1.234, bound='', unit='', flagged=False)
    >>> parse_number("< 0,5 mg/L (L)")
    Number(with_point=nan, with_comma=0.5, bound='<', unit='mg/L', flagged=True)
    """
    if len(text) >= 80:
        return None
    bare, flags = _FLAG.subn("", text.translate(_LOOK_ALIKES))
    match = _CELL.fullmatch(bare)
    if not match or (match["unit"] and not is_unit(match["unit"])):
        return None
    point, comma = (_value(match, mark) for mark in ".,")
    if not (math.isfinite(point) or math.isfinite(comma)):
        return None
    bound = match["bound"] or (">" if match["plus"] else "")
    side = "<" if set(bound) & set("<≤") else ">" if bound else ""
    return Number(point, comma, side, match["money"] or match["unit"], flags > 0)


def _value(match: re.Match[str], mark: str) -> float:
    parts = _WITH_MARK[mark].fullmatch(match["digits"])
    if not parts:
        return math.nan
    whole = re.sub(r"\D", "", parts[1])
    value = float(f"{match['sign'] or ''}0{whole}.{parts[2] or ''}{match['power'] or ''}")
    return value if math.isfinite(value) else math.nan


def number_text(value: float) -> str:
    """The shortest text of a number.

    >>> number_text(1.0), number_text(0.25)
    ('1', '0.25')
    """
    return str(int(value)) if value % 1 == 0 and abs(value) < 1e18 else repr(float(value))


@dataclass(frozen=True)
class Numbers:
    """A column's distinct texts as numbers, under each decimal mark."""

    with_point: Floats
    with_comma: Floats
    bounds: dict[int, str] = field(default_factory=dict)
    units: dict[int, str] = field(default_factory=dict)
    flagged: set[int] = field(default_factory=set)

    def units_beside(self, expected: str) -> dict[int, str]:
        """`units`, less H and L for high and low. Only beside a time or a volume are they units."""
        if re.fullmatch(r"(?i)[mcdµμu]?l|h|(hour|hr|min|minute|day|week)s?", expected):
            return self.units
        return {at: unit for at, unit in self.units.items() if unit not in ("H", "L")}

    @property
    def found(self) -> Flags:
        return ~(np.isnan(self.with_point) & np.isnan(self.with_comma))

    @property
    def ambiguous(self) -> Flags:
        """Texts such as 1,234, whose value depends on the mark."""
        return np.abs(self.with_point - self.with_comma) > 0

    def marks(self, counts: Ints) -> Counter[str]:
        """How many rows can be read only with a decimal point, and only with a decimal comma."""
        point, comma = ~np.isnan(self.with_point), ~np.isnan(self.with_comma)
        return +Counter({".": int(counts @ (point & ~comma)), ",": int(counts @ (comma & ~point))})

    def values(self, *, declared: str | None, own: Counter[str], elsewhere: Counter[str]) -> Floats:
        """Each text's value. NaN where it is no number, or stays ambiguous.

        An ambiguous text follows its column's `own` marks or, failing that, the file's.
        """
        if declared:
            return (self.with_point if declared == "." else self.with_comma).copy()
        values = np.where(np.isnan(self.with_point), self.with_comma, self.with_point)
        ambiguous = self.ambiguous
        marks = own or elsewhere
        has_point = np.abs(self.with_point) < np.abs(self.with_comma)
        if len(marks) == 1:
            mark, other = (".", ",") if "." in marks else (",", ".")
            values[ambiguous] = (self.with_point if mark == "." else self.with_comma)[ambiguous]
            if elsewhere[other] > elsewhere[mark]:
                # One mistyped 1,02 must not turn the 1.015 beside it into a thousand.
                values[ambiguous & (has_point == (other == "."))] = np.nan
            return values
        # With both marks or neither in use, only 1.234 among a majority of points is safe.
        values[ambiguous & ~(has_point & (marks["."] > marks[","]))] = np.nan
        return values


def scan_numbers(column: RawColumn) -> Numbers:
    """Read every distinct text of a column that is a number. Plain ones are read in bulk."""
    cells = column.cells
    point = np.full(len(cells.plain), np.nan)
    point[cells.plain] = cells.distinct.filter(cells.plain).cast(pa.float64()).to_numpy()
    point[np.isinf(point)] = np.nan
    point[cells.matching(SAS_ZERO, among=(point > 0) & (point < 1e-78))] = 0
    comma = np.where(np.array(pc.match_substring(cells.distinct, "."), dtype=bool), np.nan, point)
    fourth_last = pc.utf8_slice_codeunits(cells.distinct, -4, -3)
    three_after = np.array(pc.is_in(fourth_last, pa.array([".", ","])), dtype=bool)
    either = cells.matching(_MAY_BE_THOUSANDS, among=three_after)
    if not column.stored_numbers:
        comma[either] = np.round(point[either] * 1000)
    if (commas := cells.saying(_WITH_COMMA)).any():
        as_points = pc.replace_substring(cells.distinct.filter(commas), ",", ".")
        comma[commas] = as_points.cast(pa.float64()).to_numpy()
        point[commas & either] = np.round(comma[commas & either] * 1000)
    numbers = Numbers(point, comma)
    others = cells.matching(_MAY_BE_A_NUMBER, among=~cells.plain & ~commas)
    others &= ~cells.matching(_DATE_OR_SPAN, among=others)
    for position, text in cells.picked(others).items():
        if number := parse_number(text):
            point[position], comma[position] = number.with_point, number.with_comma
            if number.bound:
                numbers.bounds[position] = number.bound
            if number.unit:
                numbers.units[position] = number.unit
            if number.flagged:
                numbers.flagged.add(position)
            if column.stored_numbers and number.unit in ("%", "hours") and "." in text:
                comma[position] = np.nan  # A formatted number, which nobody typed.
    return numbers


def decimals_of(values: Floats) -> int:
    """The decimals to show: those recorded or, for computed values, about four figures.

    >>> decimals_of(np.array([1.5, 2.25])), decimals_of(np.array([100 / 3, 200 / 7]))
    (2, 2)
    """
    values = values[np.abs(values) < 1e15]
    if not values.any():
        return 0
    four_figures = max(1, 3 - math.floor(math.log10(np.median(np.abs(values[values != 0])))))
    for decimals in range(min(max(four_figures, 2), 12) + 1):
        if np.allclose(values, values.round(decimals), rtol=1e-9, atol=0):
            return decimals
    return min(four_figures, 12)
