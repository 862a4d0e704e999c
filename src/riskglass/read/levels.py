"""Levels of a category: which spellings are the same level, and the order of levels."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence

from riskglass.read.cells import trimmed
from riskglass.read.numbers import number_text
from riskglass.read.scales import ROMAN, as_grades, in_scale_order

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
