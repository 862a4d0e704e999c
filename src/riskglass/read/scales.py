"""Well-known scales, whose levels have an order that needs no telling.

Levels are given as keys: see `levels.level_key`.
"""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

ROMAN = ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x")
_NONE = "none,no,absent,health,healthy,normal"
_WORSENING = (
    f"{_NONE},minimal,slight,mild,moderate,moderately severe,severe,very severe,extreme,critical",
    "none,no,very low,low,normal,medium,middle,intermediate,moderate,high,very high",
    "never,rarely,occasionally,sometimes,often,usually,always",
    "underweight,normal,overweight,obese",
    "small,medium,large",
    "negative,trace,1+,+,2+,++,3+,+++,4+,++++",
    f"{_NONE},borderline,abnormal",
    f"{_NONE},prediabetes,pre-diabetes,diabetes",
    f"{_NONE},gingivitis,periodontitis",
    f"{_NONE},osteopenia,osteoporosis",
    "robust,prefrail,pre-frail,frail",
)
_IMPROVING = ("very poor,poor,fair,good,very good,excellent",)
# These are listed in order, but are not grades of one thing.
_UNGRADED = ("never,former,ex,past,current", "none,primary,secondary,tertiary")
_JOINING = re.compile(r"\b(or|to|and)\b|[-/,_]")
_GRADED = re.compile(
    r"(?<![a-z])(stag(e|ing)|grad(e|ing)|severity|nyha|asa|ecog|killip)s?(?![a-z])"
)
_KINDS = re.compile("type|group|cluster|arm")
_NUMERAL = re.compile(rf"(.*?)\b({'|'.join(ROMAN)}|[0-9]{{1,2}})([abc]?)((?: ?[-/+]| or | to ).*)?")


def in_scale_order(keys: Collection[str]) -> list[str] | None:
    """The levels as their scale is usually listed, if they are on one.

    >>> in_scale_order(["severe", "none or mild", "moderate"])
    ['none or mild', 'moderate', 'severe']
    """
    return _in_words(keys, (*_WORSENING, *_IMPROVING, *_UNGRADED)) or _in_numerals(keys, "")


def as_grades(keys: Collection[str], heading: str) -> list[str] | None:
    """The levels from the least severe to the most, if they are grades.

    Bare numbers may be mere codes, so their column's `heading` must call them stages or grades.

    >>> as_grades(["poor", "good", "fair"], "health"), as_grades(["1", "2", "3"], "ward")
    (['good', 'fair', 'poor'], None)
    """
    if improving := _in_words(keys, _IMPROVING):
        return improving[::-1]
    grades = _in_words(keys, _WORSENING) or _in_numerals(keys, heading)
    # Low, normal, high is worse at both ends.
    return None if grades is None or any(key.startswith("normal") for key in grades[1:]) else grades


def _in_words(keys: Collection[str], scales: Sequence[str]) -> list[str] | None:
    for scale in (each.split(",") for each in scales):
        if all(key in scale for key in keys):
            return sorted(keys, key=scale.index)
        if len(keys) > 2 and (found := _in_phrases(keys, scale)):
            return found
    return None


def _in_phrases(keys: Collection[str], scale: list[str]) -> list[str] | None:
    """Levels that join steps of the scale, or that all add the same words, such as "pain"."""
    steps = "|".join(map(re.escape, sorted(scale, key=len, reverse=True)))
    step, spans, rest = re.compile(rf"(?<![a-z])(?:{steps})(?![a-z])"), {}, {}
    for key in keys:
        spaced = key.replace("_", " ")
        if not (places := [scale.index(word) for word in step.findall(spaced)]):
            return None
        spans[key] = min(places), max(places)
        rest[key] = _JOINING.sub(" ", step.sub(" ", spaced)).split()
    first, *others = order = sorted(keys, key=spans.__getitem__)
    alike = all(rest[key] == rest[others[0]] for key in others) and rest[first] in (
        [],
        rest[others[0]],
    )
    rising = all(spans[a] != spans[b] and spans[a][1] <= spans[b][0] for a, b in pairwise(order))
    return order if alike and rising else None


def _in_numerals(keys: Collection[str], heading: str) -> list[str] | None:
    """Stages and grades, after any one level that says that there is no disease."""
    without = [key for key in keys if key.partition(" ")[0] in _NONE.split(",")]
    places, prefixes, roman = {}, set(), False
    for key in (key for key in keys if key not in without):
        if not (found := _NUMERAL.fullmatch(re.sub(r"_|(?<=[a-z])(?=[0-9])", " ", key))):
            return None
        prefix, numeral, letter, _ = found.groups()
        prefixes.add(prefix.strip(" -").removesuffix("s"))
        roman |= numeral in ROMAN
        places[key] = ROMAN.index(numeral) + 1 if numeral in ROMAN else int(numeral), letter
    if len(without) > 1 or len(prefixes) != 1 or len(set(places.values())) < max(len(places), 2):
        return None
    order, prefix = sorted(places, key=places.__getitem__), prefixes.pop()
    heading = re.sub("(?<=[a-z])(?=[A-Z])", " ", heading).casefold()
    named = _GRADED.search(f"{prefix} {heading}") or (
        roman and not prefix and not _KINDS.search(heading)
    )
    # After 1, 2, 3, a 9 is a code for "unknown".
    unbroken = all(places[b][0] - places[a][0] <= 2 for a, b in pairwise(order))
    return [*without, *order] if named and unbroken else None
