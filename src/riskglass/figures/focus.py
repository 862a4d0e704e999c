"""Which predictors and levels of an explanation a figure has room for, and in what unit."""

import numpy as np

from riskglass.explain.explanation import Explanation
from riskglass.explain.words import main_output

MOST_ROWS = 15
MOST_PANELS = 4


def ranked(explanation: Explanation, most: int = MOST_ROWS) -> list[int]:
    """The predictors that move risk most. Those that never move it are left out."""
    size = explanation.importance.mean(axis=1)
    order = np.argsort(-size, kind="stable")[: max(min(most, np.count_nonzero(size)), 1)]
    return [int(place) for place in order]


def featured(explanation: Explanation) -> list[int]:
    """The outputs that get a panel: all of them, or the few whose risks move most."""
    order = np.argsort(-explanation.importance.sum(axis=0), kind="stable")
    return sorted(int(output) for output in order[:MOST_PANELS])


def main_level(explanation: Explanation) -> int:
    size = explanation.importance.sum(axis=0)
    return main_output(explanation.schema.outcome, size, explanation.baseline)


def unit_of(explanation: Explanation) -> tuple[float, str]:
    """What contributions are multiplied by, and what they are then in."""
    return (100, "percentage points") if explanation.scale == "risk" else (1, "log-odds")


def left_out(shown: int, predictors: int) -> str:
    return (
        f" The leading {shown} of {predictors} predictors are shown." if shown < predictors else ""
    )
