"""The ways in which people and programs say that a value is missing."""

import re
from collections.abc import Collection, Iterable

import numpy as np

from riskglass.core.records import Flags, Floats
from riskglass.read.cells import Cells
from riskglass.read.levels import level_key
from riskglass.read.numbers import number_text

SPREADSHEET_ERROR = (
    r"#(?:REF|DIV/0|VALUE|NUM|SPILL|CALC|FIELD|BLOCKED|WERT|BEZUG|VALEUR)!|#NAME\?|#GETTING_DATA"
    r"|#{3,}"
)
# HL7's null flavours, which are REDCap's missing data codes. With labels: "Not asked (NASK)".
_NULL_FLAVOUR = "ni|inv|unk|nask|asku|nav|msk|na|navu|np|qs|qi|trc|unc|der|pinf|ninf|oth"
_MISSING = (
    r"|n ?/ ?a|n\.? ?a\.?|nan|nat|null|<na>|\\n|#n/a|#nv|#null!|\.+|[-–—−]+|\?+|\(?missing\)?"
    rf"|\(?blank\)?|not available|not recorded|no data|nask|asku|navu|{SPREADSHEET_ERROR}"
)
# Among numbers these can only mean that there is no number; among words they may be answers.
NO_NUMBER = (
    r"unknown|n/k|refused|declined|(?:do not|don['’]?t) know|no answer|pending|\.[a-z_]"
    r"|not (?:known|done|measured|tested|applicable|asked|answered|stated)|[+-]?inf(?:inity)?"
    rf"|{_NULL_FLAVOUR}|[a-z][a-z ,]* \((?:{_NULL_FLAVOUR})\)|no information"
)
# A test is "+" or "-", and a tooth is "missing" or "not missing".
_OPPOSITES = {"-": r"\++", "missing": r"(?:not|non)[ _-]?missing"}


def means_no_number(text: str) -> bool:
    """Whether a value label, such as "Refused", says that its code is not a measurement."""
    return re.fullmatch(f"{_MISSING}|{NO_NUMBER}", text, re.IGNORECASE) is not None


def opposites(cells: Cells) -> set[str]:
    """The ways to say n/a that are answers in this column, because it has their opposites."""
    return {answer for answer, opposite in _OPPOSITES.items() if cells.saying(opposite).any()}


def spelt_missing(cells: Cells, *, levels: Collection[str] = ()) -> Flags:
    """Which distinct texts are blank or say n/a. One of `levels` never does."""
    missing = cells.saying(_MISSING)
    kept = {level_key(level) for level in levels}
    for position, text in cells.picked(missing).items():
        missing[position] = level_key(text) not in kept
    return missing


def coded_missing(
    cells: Cells, values: Floats, codes: Iterable[float | str]
) -> dict[float | str, Flags]:
    """For each missing code, the distinct texts that it covers. 99 also covers "99.0"."""
    covered: dict[float | str, Flags] = {}
    words = {}
    for code in codes:
        covered[code] = values == code_value(code)
        if isinstance(code, str):
            words[level_key(code)] = code
    if words:
        for position, text in cells.picked(~cells.matching(r"-?\d+\.?\d*")).items():
            if (key := level_key(text)) in words:
                covered[words[key]][position] = True
    return covered


def code_value(code: float | str) -> float:
    """The number that a missing code stands for; NaN if it is a word."""
    key = level_key(code_text(code))
    return float(key) if re.fullmatch(r"-?\d+(\.\d+)?(e[+-]\d+)?", key) else np.nan


def code_text(code: float | str) -> str:
    return code if isinstance(code, str) else number_text(code)


def any_of(flags: Iterable[Flags], size: int) -> Flags:
    combined: Flags = np.logical_or.reduce([np.zeros(size, dtype=bool), *flags])
    return combined
