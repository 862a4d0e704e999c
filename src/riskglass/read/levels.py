"""Levels of a category: which spellings are the same level, and the order of levels.

Well-known scales have an order that needs no telling. Their levels are given as `level_key`s.
"""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import pairwise

from riskglass.read.cells import trimmed
from riskglass.read.numbers import number_text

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


_YES_NO = {
    **dict.fromkeys(("yes", "y", "true", "1"), "yes"),
    **dict.fromkeys(("no", "n", "false", "0"), "no"),
}
_SYNONYMS = (
    _YES_NO,
    {
        **dict.fromkeys(("male", "m", "man", "men"), "male"),
        **dict.fromkeys(("female", "f", "woman", "women"), "female"),
    },
    {
        **dict.fromkeys(("positive", "pos", "+", "+ve"), "positive"),
        **dict.fromkeys(("negative", "neg", "-", "-ve"), "negative"),
    },
)
_DASHES = str.maketrans("–—−’", "---'", "\u200b\ufeff")


def level_key(text: str) -> str:
    """What is left of a level without its case, spacing, final stop and needless zeros.

    >>> level_key(" Never  SMOKED"), level_key("1.0"), level_key("2,50")
    ('never smoked', '1', '2.5')
    """
    key = " ".join(unicodedata.normalize("NFKC", text).translate(_DASHES).casefold().split())
    if re.fullmatch(r"[+-]?[0-9]{1,15}(\.[0-9]*|,[0-9]{1,2})?", key):
        return number_text(float(key.replace(",", ".")))
    return key[:-1] if key.endswith(".") and key[-2:-1].isalpha() else key


def yes_or_no(level: str) -> bool | None:
    """True for yes, y, true and 1; False for their opposites; None for anything else.

    >>> yes_or_no("YES "), yes_or_no("0.0"), yes_or_no("dead")
    (True, False, None)
    """
    answer = _YES_NO.get(level_key(level))
    return None if answer is None else answer == "yes"


def _synonyms_among(keys: Collection[str]) -> dict[str, str]:
    """The synonyms that hold in a column. M is male beside F, but not beside S and L."""
    for synonyms in _SYNONYMS:
        others = [key for key in keys if key not in synonyms]
        meanings = {synonyms[key] for key in keys if key in synonyms}
        if meanings and not others:
            return synonyms
        if len(meanings) == 2 and all(len(key) > 2 and not key[0].isdigit() for key in others):
            return synonyms
    return {}


def find_levels(counts: Mapping[str, int]) -> dict[str, str]:
    """Map each text to its level, with the levels in their natural order.

    A level is shown in its fullest spelling and, of those, the commonest.

    >>> find_levels({"M": 5, "male": 1, "Female": 2, "FEMALE": 1})
    {'Female': 'Female', 'FEMALE': 'Female', 'M': 'male', 'male': 'male'}
    """
    keys = {text: level_key(text) for text in counts}
    synonyms = _synonyms_among(set(keys.values()))
    genotypes = len(set(keys.values())) == 1 and all(re.fullmatch(r"(?i)(.)\1", t) for t in keys)
    groups = defaultdict(list)
    for text, key in keys.items():
        # AA, Aa and aa differ only in case.
        groups[text if genotypes else synonyms.get(key, key)].append(text)
    levels = {}
    for meaning in in_scale_order(groups) or sorted(groups, key=_sort_key):
        shown = max(
            groups[meaning],
            key=lambda text: (
                keys[text] == meaning,
                len(keys[text]),
                counts[text],
                -len(text),
                text,
            ),
        )
        is_number = re.fullmatch(r"[+-]?[0-9]+[.,][0-9]*", shown)
        # macOS writes an accent apart from its letter, and a keyboard does not.
        level = keys[shown] if is_number else unicodedata.normalize("NFC", " ".join(shown.split()))
        levels.update(dict.fromkeys(groups[meaning], level))
    return levels


def known_grades(levels: Sequence[str], heading: str) -> tuple[str, ...] | None:
    """Three or more levels of a well-known scale, from the least severe to the most."""
    by_key = {level_key(level): level for level in levels}
    keys = as_grades(by_key, heading) if len(by_key) == len(levels) > 2 else None
    return None if keys is None else tuple(by_key[key] for key in keys)


def _sort_key(key: str) -> tuple[list[tuple[str, float]], int, str]:
    """Sorts 2 before 10, V before IX, and <5 before 5-10 before >10."""
    if re.fullmatch(r"-[0-9.]*[0-9]", key) and key.count(".") < 2:
        return [("", float(key))], 0, key
    side = -1 if key.startswith(("<", "≤", "under ")) else int(key.startswith((">", "≥", "over ")))
    rest = re.sub(r"^([<>≤≥=(\[ ]+|under |over )", "", key)
    rest = re.sub(
        rf"\b({'|'.join(ROMAN)})(?=[abc]?$)", lambda found: str(ROMAN.index(found[1]) + 1), rest
    )
    parts = re.findall(r"([^0-9]*)([0-9]+(?:\.[0-9]+)?|$)", rest)
    pieces = [(word, float(digits) if digits else -math.inf) for word, digits in parts]
    return (pieces[:1] if side < 0 else [pieces[0], ("~", 0.0)] if side else pieces), side, key


class LevelMatcher:
    """Finds a text among known levels. The answer never depends on other rows.

    >>> LevelMatcher(("no", "yes")).position("TRUE")
    1
    >>> LevelMatcher(("no", "yes"), {"1": "no", "2": "yes"}).position("1.0")
    0
    """

    def __init__(self, levels: Sequence[str], spellings: Mapping[str, str] = {}) -> None:
        positions = {level: position for position, level in enumerate(levels)}
        spelt = {text: positions[level] for text, level in spellings.items() if level in positions}
        self._levels, self._names = positions, levels
        self._exact = spelt | positions
        self._by_key = _unique(spelt, level_key) | _unique(positions, level_key)
        self._synonyms = _synonyms_among({level_key(level) for level in levels})
        self._by_meaning = _unique(positions, lambda text: self._synonyms.get(level_key(text), ""))
        if any(level_key(text).isdigit() and yes_or_no(text) is None for text in spelt):
            # The file had its own codes, such as 1 and 2, so 0 does not mean no.
            self._synonyms = {k: v for k, v in self._synonyms.items() if not k.isdigit()}

    def position(self, text: str) -> int | None:
        """The position of the level that the text stands for, or None."""
        text = trimmed(text)
        if text in self._exact:
            return self._exact[text]
        key = level_key(text)
        if key in self._by_key:
            # A spreadsheet may turn the code 042 into 42, but 0042 is another code.
            padded = (text, self._names[self._by_key[key]])
            other_code = all(re.fullmatch(r"0[0-9]{2,}", each) for each in padded)
            return None if other_code else self._by_key[key]
        return self._by_meaning.get(self._synonyms[key]) if key in self._synonyms else None

    def labelled(self, code: str, label: str) -> int | None:
        """The level of a labelled code. The label decides: another file may number it otherwise."""
        for position in (self._levels.get(f"{label} ({code})"), self.position(label)):
            if position is not None:
                return position
        return self._levels.get(code)


def _unique(positions: Mapping[str, int], key_of: Callable[[str], str]) -> dict[str, int]:
    """Positions by key, without the keys that two levels share."""
    found = defaultdict(set)
    for text, position in positions.items():
        found[key_of(text)].add(position)
    return {key: min(shared) for key, shared in found.items() if len(shared) == 1}
