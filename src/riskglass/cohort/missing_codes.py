"""Numbers such as 999 and −9 that stand for "not known"."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Self

import numpy as np
from pydantic import Field

from riskglass.clinical.recognition import MISSING_CODES
from riskglass.core.errors import quoted
from riskglass.core.findings import Finding
from riskglass.core.messages import setting
from riskglass.core.records import Flags, Floats, Ints
from riskglass.core.wording import counted

_FEWEST_VALUES = 8
# A long stay of 88 days is no code, unless the column also uses 99.
_BESIDE_99 = (77, 88, 97, 98)
# Nines and one more digit (95, 990, 9998), one digit repeated (77, 666), or -2 to -9.
_CODE = re.compile(r"-?(9+\d|(\d)\2+)|-[2-9]")


@dataclass(frozen=True)
class Codes:
    """`clear` codes cannot be part of their column's distribution; `doubtful` ones just might."""

    clear: tuple[float, ...] = ()
    doubtful: tuple[float, ...] = ()


_WORDING = {
    "missing-code": (
        "Codes for 'not known' are now treated as missing",
        "If every value is real, use "
        + setting("columns.missing_codes", ())
        + ". If some are, list the rest there.",
    ),
    "possible-missing-code": (
        "Some values may be codes for 'not known', but were kept",
        "If one is a code, list it with " + setting("columns.missing_codes") + ".",
    ),
}


class CodesFound(Finding):
    """One finding for all columns, since a survey uses its codes in hundreds.

    `tally` has each column, code and count of cells, so that it can be told of fewer columns.
    """

    tally: tuple[tuple[str, float, int], ...] = Field(exclude=True, repr=False)

    @classmethod
    def of(cls, code: str, tally: Sequence[tuple[str, float, int]]) -> Self:
        (opening, remedy), (names, codes, cells) = _WORDING[code], zip(*tally, strict=True)
        columns = tuple(dict.fromkeys(names))
        values = ", ".join(f"{value:.10g}" for value in sorted(set(codes)))
        return cls(
            code=code,
            severity="warning",
            domain="predictors",
            columns=columns,
            message=f"{opening}: {values} in {quoted(columns)} ({counted(sum(cells), 'cell')}).",
            remedy=remedy,
            tally=tuple(tally),
        )

    def parted(self, columns: Collection[str]) -> list[Finding]:
        """A finding about the other columns and one about these, where there are any."""
        parts = ([t for t in self.tally if (t[0] in columns) == these] for these in (False, True))
        return [Finding(**self.of(self.code, part).model_dump()) for part in parts if part]


def likely_codes(column: Floats) -> Codes:
    """The conventional codes that stand apart from a column's other values, or pile up in them."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    block = _in_a_block(values, counts)
    verdicts: dict[float, bool | None] = dict.fromkeys(values[block].tolist(), True)
    values, counts = values[~block], counts[~block]
    listed = np.isin(values, MISSING_CODES)
    if not listed.any() or (~listed).sum() < 2 or counts[~listed].sum() < _FEWEST_VALUES:
        return Codes(clear=tuple(verdicts))
    # Working outwards, each number that proves ordinary widens the range that the next must clear.
    ordinary = ~listed
    for place in sorted(np.flatnonzero(listed), key=lambda place: abs(values[place])):
        code = float(values[place])
        count = int(counts[place])
        verdicts[code] = _is_code(code, count, values[ordinary], counts[ordinary])
        if verdicts[code] and code in _BESIDE_99 and count < 3 and 99 not in column:
            verdicts[code] = None
        ordinary[place] = verdicts[code] is False
    return Codes(
        clear=tuple(code for code, verdict in verdicts.items() if verdict),
        doubtful=tuple(code for code, verdict in verdicts.items() if verdict is None),
    )


def _in_a_block(values: Floats, counts: Ints) -> Flags:
    """Several codes together, such as -95 to -99 or 990, 998 and 999, far beyond all the rest."""
    block = np.zeros(len(values), dtype=bool)
    for outwards in (np.arange(len(values)), np.arange(len(values))[::-1]):
        shaped = takewhile(lambda at: _CODE.fullmatch(f"{values[at]:.10g}"), outwards[::-1])
        run = list(shaped)
        # The innermost of them may be real, as an age of 90 is beside 998 and 999.
        for size in range(len(run), 1, -1):
            codes, rest = run[:size], np.setdiff1d(np.flatnonzero(~block), run[:size])
            enough = len(rest) > 1 and counts[rest].sum() >= _FEWEST_VALUES
            if enough and _stands_apart(values[codes], counts[codes], values[rest], counts[rest]):
                block[codes] = True
                break
    return block


def _stands_apart(codes: Floats, cells: Ints, rest: Floats, counts: Ints) -> bool:
    """`codes` run inwards, so the last is the nearest to the other values."""
    nearest = codes[-1]
    beyond = max(nearest - rest[-1], rest[0] - nearest)
    if nearest < 0 <= rest[0]:
        return bool(nearest <= -3 and cells.sum() >= 3) or bool(nearest < -10)
    # A long tail, as of days in hospital, thins out: it has gaps, but no pile beyond them.
    needed = 0.5 if cells.max() >= 3 else 1 if cells.sum() >= 4 else 4
    far = beyond > max(needed * np.ptp(rest), 0.2 * abs(nearest))
    return bool(far and abs(nearest) > 10 and cells.sum() < counts.sum())


def _is_code(code: float, count: int, rest: Floats, counts: Ints) -> bool | None:
    """True where that is clear, None where it is in doubt."""
    if 0 < code < 10:
        return _follows_a_short_scale(code, count, rest, counts)
    if -10 < code < 0:
        return _is_lone_negative(code, count, rest, counts)
    beyond = max(code - rest[-1], rest[0] - code)
    gap = beyond / (rest[-1] - rest[0])
    needed = 4 if count < 3 else 2 if code in _BESIDE_99 else 0.5
    if (gap > needed and beyond > 0.2 * abs(code)) or code < 0 <= rest[0]:
        return True
    nearby = counts[np.abs(rest - code) < 0.25 * abs(code)]
    if count < max(5, 8 * nearby.max(initial=0)):
        return None if gap > 1 and code > 900 else False
    if gap > 0:
        return None  # A pile at the very end may be the limit of an assay.
    if code > 900 or code < 0:
        return True
    return None if count > 0.04 * counts.sum() else False


def _follows_a_short_scale(code: float, count: int, rest: Floats, counts: Ints) -> bool | None:
    """7, 8 or 9 after the answers to a question, as opposed to the tail of a count."""
    scale = rest[0] in (0, 1) and (np.diff(rest) == 1).all() and rest[-1] <= 5
    if not scale or code - rest[-1] < 2 or counts[-1] < max(10, 0.02 * counts.sum()):
        return False
    # Doses of 1, 2 and 8 are not a question's answers, and few people answer "don't know".
    return True if len(rest) == 2 and code != 8 and counts.sum() >= max(50, 4 * count) else None


def _is_lone_negative(code: float, count: int, rest: Floats, counts: Ints) -> bool | None:
    if rest[0] < 0:
        return False
    step = float(np.median(np.diff(rest[:6])))
    quartiles = rest[np.searchsorted(np.cumsum(counts), counts.sum() * np.array([0.25, 0.75]))]
    apart = rest[0] - code > 3 * step
    if apart and (count >= 3 or rest[0] - code > np.ptp(quartiles)):
        return True
    # −1 sits next to 0, and is a real value of scores, changes and gum margins.
    return None if count >= 5 and len(rest) >= 12 and count >= counts[0] / 2 else False
