"""Reading a column as categories."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from riskglass.core.errors import quoted
from riskglass.read.draft import FEW_VALUES, Draft
from riskglass.read.levels import LevelMatcher, find_levels, level_key

_CODE = r"(?:\d{1,5}|[a-z]\d{2,4})(?:\.\d{1,2})?"
_NAMES_A_CODE = re.compile(r"icd|code|zip|drg|cpt", re.IGNORECASE)


def only_look_numeric(draft: Draft) -> bool:
    """Whether a column's numbers are labels: codes, or a few answers such as "1 (low)"."""
    few = draft.present.sum() <= FEW_VALUES
    worded = draft.numbers.flagged and not (draft.present & draft.cells.plain).any()
    return bool(few and worded and not np.nansum(draft.values % 1)) or _are_codes(draft)


def _are_codes(draft: Draft) -> bool:
    """Whether these are codes such as ICD-9's, in which 042 is not 0042, nor 250.0 250.00."""
    shaped = draft.cells.matching(_CODE, among=draft.present)
    rows = draft.rows(shaped)
    if draft.labels or rows <= 0.9 * draft.rows(draft.present):
        return False
    numbers = shaped & draft.cells.plain
    zeros = draft.cells.matching(r"0\d\d.*", among=numbers)
    has_zeros, has_letters = (draft.rows(some) > 1 for some in (zeros, shaped & ~numbers))
    if numbers.sum() < 2 or not (
        has_zeros or has_letters or _NAMES_A_CODE.search(draft.column.name)
    ):
        return False
    widths = np.zeros(len(numbers), dtype=int)
    widths[numbers] = [len(text.partition(".")[0]) for text in draft.cells.picked(numbers).values()]
    # A quantity may be padded with zeros too, but then to one width, give or take a slip.
    shorter = numbers & (widths < widths[zeros].max(initial=0))
    if min(draft.rows(zeros), draft.rows(shorter)) > max(1, rows / 20):
        return True
    # A quantity's values lie side by side, or seldom repeat. Codes are far apart, and repeat.
    gaps = np.diff(np.unique(draft.values[numbers].astype(int)))
    apart = gaps.size and np.median(gaps) > 2 * np.gcd.reduce(gaps)
    return bool(apart and np.median(widths[numbers]) >= 3 and rows >= 3 * shaped.sum())


def as_levels(draft: Draft) -> tuple[pd.Categorical, dict[str, Any]]:
    written = draft.cells.picked(draft.present)
    if draft.column.value_labels:
        level_of = _labelled_levels(draft, written)
    elif _are_codes(draft):
        level_of = {text: text.upper() for text in sorted(written.values())}
    else:
        level_of = find_levels({text: draft.cells.counts[at] for at, text in written.items()})
    order = [level_of[text] for text in draft.column.categories or () if text in level_of]
    levels = tuple(dict.fromkeys([*order, *level_of.values()]))
    if draft.settings.levels:
        levels = draft.settings.levels
        level_of = _declared_levels(draft, levels, written, level_of)
    positions = np.full(len(draft.present), -1)
    position_of = {level: position for position, level in enumerate(levels)}
    positions[list(written)] = [position_of[level_of[text]] for text in written.values()]
    respelt = np.zeros_like(draft.present)
    for at, text in written.items():
        respelt[at] = level_of[text] != text and at not in draft.labels
    draft.changed(respelt, "Spelling of a level unified")
    spellings = {
        text: level
        for text, level in sorted(level_of.items())
        if level_key(text) != level_key(level)
    }
    values = pd.Categorical.from_codes(positions[draft.cells.rows], categories=list(levels))
    return values, {"levels": levels, "spellings": spellings}


def _labelled_levels(draft: Draft, written: dict[int, str]) -> dict[str, str]:
    """Codes are the identity of levels, so two codes with one label stay apart."""
    order = sorted(written, key=lambda at: (np.nan_to_num(draft.values[at]), written[at]))
    shown = {written[at]: draft.labels.get(at, written[at]) for at in order}
    uses = Counter(map(level_key, shown.values()))
    return {
        code: label if uses[level_key(label)] == 1 else f"{label} ({code})"
        for code, label in shown.items()
    }


def _declared_levels(
    draft: Draft, levels: tuple[str, ...], written: dict[int, str], found: dict[str, str]
) -> dict[str, str]:
    matcher = LevelMatcher(levels)
    level_of = {}
    for at, text in written.items():
        position = matcher.position(found[text] if at in draft.labels else text)
        if position is None and at in draft.labels and text in levels:
            position = levels.index(text)
        if position is None:
            raise draft.refuse(
                np.arange(len(draft.present)) == at,
                f"is not one of the declared levels ({quoted(levels)}). Correct it, or add it "
                "to the column's levels or missing_codes.",
            )
        level_of[text] = levels[position]
    return level_of
