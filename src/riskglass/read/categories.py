"""Reading a column as categories."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from riskglass.core.errors import quoted
from riskglass.read.draft import Draft
from riskglass.read.levels import LevelMatcher, find_levels, level_key


def as_levels(draft: Draft) -> tuple[pd.Categorical, dict[str, Any]]:
    written = draft.cells.picked(draft.present)
    if draft.column.value_labels:
        level_of = _labelled_levels(draft, written)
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
