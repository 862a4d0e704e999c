"""The units that people write beside names and numbers."""

import re
import unicodedata

from riskglass.clinical.units import unit_called

_AMOUNT = (
    r"[kmunpfµμ]?(?:g|mol|l|eq|osm|iu|ui|u|ie|kat)|dl|[ckmµμu]?m[2²3³]?|mm ?hg|kpa|kcal|kj|bpm"
    r"|kgs|lbs?|oz|in|inch(?:es)?|ft|°[cf]|%|‰|y|yrs?|years?|months?|weeks?|wks?|days?|hours?"
    r"|hrs?|h|minutes?|mins?|seconds?|secs?|ms|[$€£¥₩]"
)
_COUNT = r"cells|beats|breaths|copies|times|drinks|units|[x×*]? ?10(?:[\^*e]?\d+|[³⁶⁹]|¹²)"
_UNIT = re.compile(rf"(?:{_AMOUNT})|(?:{_AMOUNT}|{_COUNT})? ?/ ?[\w.^/ ]*[^\W\d][\w^]*", re.I)
_BRACKETED = re.compile(
    r"(.*\S)\s*[(\[\uff08]\s*([^()\[\]\uff08\uff09]+?)\s*[)\]\uff09]|(.*\S),\s*([^,]+)"
)
_SAME_UNIT = {"y": "year", "yr": "year", "hr": "hour", "h": "hour", "min": "minute", "wk": "week"}


def is_unit(text: str) -> bool:
    """Whether text is a unit of measurement.

    >>> is_unit("mg/dL"), is_unit("10^9/L"), is_unit("left"), is_unit("yes/no"), is_unit("y/n")
    (True, True, False, False, False)
    """
    if len(text) > 30 or text.casefold().replace(" ", "") in ("y/n", "m/f", "l/r", "m/w"):
        return False
    return _UNIT.fullmatch(text) is not None


def unit_key(unit: str) -> str:
    """What two spellings of a unit have in common.

    >>> unit_key("kg/m²") == unit_key("KG/m^2"), unit_key("yrs") == unit_key("Years")
    (True, True)
    """
    key = re.sub(r"[\s^]", "", unicodedata.normalize("NFKC", unit).casefold()).replace("μ", "u")
    key = key.removesuffix("s") if len(key) > 2 else key
    return _SAME_UNIT.get(key, key)


def split_unit(name: str) -> tuple[str, str]:
    """A heading without its unit, and the unit as written.

    >>> split_unit("waist(cm)"), split_unit("eyesight(left)"), split_unit("Age, years")
    (('waist', 'cm'), ('eyesight(left)', ''), ('Age', 'years'))
    """
    match = _BRACKETED.fullmatch(name) if len(name) < 300 else None
    if match:
        stem, unit = (part for part in match.groups() if part)
        if is_unit(unit) and unit != "L":  # "(L)" is more often left than litres.
            return stem, unit
    return name, ""


def units_conflict(unit: str, other: str) -> bool:
    """Whether both are given, and they are not spellings of one unit."""
    spelt = {unit_key(unit_called(each) or each) for each in (unit, other)}
    return bool(unit and other) and len(spelt) > 1
