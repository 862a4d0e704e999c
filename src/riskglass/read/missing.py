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
_MISSING = (
    r"|n ?/ ?a|n\.? ?a\.?|nan|nat|null|<na>|\\n|#n/a|#nv|#null!|\.+|[-–—−]+|\?+|\(?missing\)?"
    rf"|\(?blank\)?|not available|not recorded|no data|{SPREADSHEET_ERROR}"
)
# Among numbers these can only mean that there is no number; among words they may be answers.
NO_NUMBER = (
    r"unknown|unk|n/k|refused|declined|(?:do not|don['’]?t) know|no answer|pending|\.[a-z_]"
    r"|not (?:known|done|measured|tested|applicable|asked|answered|stated)|[+-]?inf(?:inity)?"
)


def means_no_number(text: str) -> bool:
    """Whether a value label, such as "Refused", says that its code is not a measurement."""
    return re.fullmatch(f"{_MISSING}|{NO_NUMBER}", text, re.IGNORECASE) is not None


def spelt_missing(cells: Cells, *, levels: Collection[str] = ()) -> Flags:
    """Which distinct texts are blank or say n/a. A declared level is never one of them."""
    missing = cells.matching(_MISSING)
    kept = {level_key(level) for level in levels}
    if cells.matching(r"\++").any():
        kept.add("-")  # The opposite of "+".
    if cells.matching(r"(?:not|non)[ _-]?missing").any():
        kept.add("missing")  # As of a tooth.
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
        key = level_key(code_text(code))
        is_number = re.fullmatch(r"-?\d+(\.\d+)?(e[+-]\d+)?", key)
        covered[code] = values == (float(key) if is_number else np.nan)
        if isinstance(code, str):
            words[key] = code
    if words:
        for position, text in cells.picked(~cells.matching(r"-?\d+\.?\d*")).items():
            if (key := level_key(text)) in words:
                covered[words[key]][position] = True
    return covered


def code_text(code: float | str) -> str:
    return code if isinstance(code, str) else number_text(code)


def any_of(flags: Iterable[Flags], size: int) -> Flags:
    combined: Flags = np.logical_or.reduce([np.zeros(size, dtype=bool), *flags])
    return combined
