"""What a column's name and label say it holds.

The whole name must be a known one, give or take a unit and words such as "serum" or "baseline".
So `glucose_change`, `hdl_ratio` and `log_tg` are not taken for glucose, HDL and triglycerides.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache

from riskglass.clinical.units import Measurement, plain, unit_called
from riskglass.core.schema import Variable

# fmt: off
_NEUTRAL = frozenset({
    "average", "avg", "base", "baseline", "bl", "clinic", "concentration", "direct", "fast",
    "fasting", "in", "level", "levels", "mean", "measured", "office", "ogtt", "patient", "plasma",
    "reading", "resting", "seated", "serum", "sitting", "v", "value", "visit",
})
# In a name or a label, one of these overrules whatever the other says.
_CONTRARY = frozenset({
    "band", "category", "centered", "centile", "centred", "change", "csf", "decile", "delta",
    "diff", "difference", "dose", "gain", "gestational", "group", "ln", "log", "loss", "normalised",
    "normalized", "percentile", "propensity", "quartile", "quintile", "ratio", "sample", "sampling",
    "scaled", "score", "sds", "sqrt", "standardised", "standardized", "survey", "tertile", "tumor",
    "tumour", "urinary", "urine", "z", "zscore",
})
# fmt: on
_IGNORABLE = (
    frozenset[str](),
    _NEUTRAL,
    _NEUTRAL | {"blood"},
    _NEUTRAL | {*"1234"},  # The number of a reading or a visit.
    _NEUTRAL | {"blood", *"1234"},
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|#|[^\W\d_a-zA-Z]+")
_LONGEST_UNIT = 6  # in words: "µIU/mL" splits at each change of case


def words(name: str) -> tuple[str, ...]:
    """The words of a name, however they are joined.

    >>> words("respID"), words("Nº paciente"), words("BL.PD_avg2")
    (('resp', 'id'), ('no', 'paciente'), ('bl', 'pd', 'avg', '2'))
    """
    letters = unicodedata.normalize("NFKD", name)
    bare = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return tuple(word.casefold() for word in _WORD.findall(unicodedata.normalize("NFC", bare)))


@lru_cache(maxsize=8192)
def words_of(text: str) -> tuple[str, ...]:
    """The words as measurements are spelt: units in ASCII, and numbers with no leading zero.

    >>> words_of("BloodPressure_030")
    ('blood', 'pressure', '30')
    """
    return tuple(word.lstrip("0") or "0" for word in words(plain(text)) if word != "#")


def _with_units(said: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each way to read the words as a name and then a unit, beginning with no unit."""
    yield said, ""
    for cut in range(max(1, len(said) - _LONGEST_UNIT), len(said)):
        ending = "".join(said[cut:])
        unit = unit_called(ending)
        # The m of "height_3m" is a time.
        if unit and not (len(ending) == 1 and said[cut - 1].isdigit()):
            yield said[:cut], unit


@lru_cache(maxsize=8192)
def phrases_of(text: str) -> Mapping[str, str]:
    """Each known name that the text could be, with the unit that it would then state."""
    phrases: dict[str, str] = {}
    for said, unit in _with_units(words_of(text)):
        if said[-1:] == ("in",) and not unit:
            continue
        for ignored in _IGNORABLE:
            phrases.setdefault("".join(word for word in said if word not in ignored), unit)
    return phrases


@cache
def _split(names: str) -> frozenset[str]:
    return frozenset(names.split())


def is_called(variable: Variable, names: str) -> bool:
    """Whether the name or the label is one of `names`, and the other does not say otherwise."""
    known = _split(names)
    for text, other in ((variable.name, variable.label), (variable.label, variable.name)):
        if not known.isdisjoint(phrases_of(text)):
            agrees = not known.isdisjoint(phrases_of(other))
            return agrees or _CONTRARY.intersection(words_of(other)) <= set(words_of(text))
    return False


def unit_written(variable: Variable, measurement: Measurement) -> str:
    """The unit that the file gives, in its standard spelling where it has one."""
    if variable.unit:
        return unit_called(variable.unit) or variable.unit
    for text in (variable.name, variable.label):
        phrases = phrases_of(text)
        named = [phrases[name] for name in measurement.names.split() if name in phrases]
        endings = [unit for _, unit in _with_units(words_of(text)) if len(unit) > 1]
        written = named or [unit for unit in endings if unit in measurement.unit_names]
        if written and written[0]:
            return written[0]
    return ""
