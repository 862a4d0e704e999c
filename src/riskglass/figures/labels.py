"""Users' names and values, fitted into the explanation figures."""

import math
import re
import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from riskglass.core.records import Floats
from riskglass.core.schema import Outcome, Variable
from riskglass.explain.explanation import Explanation
from riskglass.explain.words import main_output, risk_name
from riskglass.figures.display import BLUE, PALETTE, RED

MOST_ROWS = 15
MOST_PANELS = 4
# For filled cells, where "nothing" should look empty.
DOWN_TO_UP = LinearSegmentedColormap.from_list("down_to_up", [BLUE, "#F7F7F7", RED])


def fitted(text: str, width: int = 32, lines: int = 2) -> str:
    """Text on a few lines. What does not fit goes from the middle, where names differ least.

    >>> fitted("Probing depth at the distal site of tooth 16", 24, 1)
    'Probing depth…tooth 16'
    """
    text = " ".join(text.split())
    for kept in range(min(len(text), width * lines), 0, -1):
        tail = kept // 3 + 1
        start, end = text[: max(kept - tail, 1)], text[-tail - 1 :]
        # Whole words, where that loses only a few letters.
        cut = re.sub(r" \S{0,7}$", "", start) + "…" + re.sub(r"^\S{0,7} ", "", end)
        wrapped = textwrap.wrap(text if kept == len(text) else cut, width)
        if len(wrapped) <= lines:
            return "\n".join(wrapped)
    return text[:width]


def axis_title(variable: Variable, width: int = 32, lines: int = 2) -> str:
    return fitted(variable.title_with_unit, width, lines)


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    """One row for each name, the first on top."""
    axes.set_yticks(range(len(names)), names, fontsize=8, linespacing=1.1)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


def rows_height(rows: int, margin: float = 0.9) -> float:
    return margin + 0.3 * max(rows, 2)


def level_names(variable: Variable, grid: Floats, width: int = 14, lines: int = 2) -> list[str]:
    return [fitted(variable.levels[int(code)], width, lines) for code in grid]


def value_axis(axes: Axes, variable: Variable, grid: Floats) -> Floats:
    """Label the horizontal axis of a small panel, and say where each point of the grid lies."""
    axes.set_xlabel(axis_title(variable), fontsize=8)
    if variable.kind != "categorical":
        axes.xaxis.set_major_locator(
            MaxNLocator(5, steps=[1, 2, 5, 10], integer=variable.decimals == 0)
        )
        return grid
    names = level_names(variable, grid, max(28 // len(grid), 1), 9)
    if any(len(word) > 28 // len(grid) for c in grid for word in variable.levels[int(c)].split()):
        names = level_names(variable, grid, 16, 1)
        axes.set_xticks(range(len(grid)), names, rotation=40, ha="right", rotation_mode="anchor")
    else:
        axes.set_xticks(range(len(grid)), level_names(variable, grid, 28 // len(grid), 3))
    axes.tick_params(axis="x", labelsize=7.5 if len(grid) <= 8 else 6.5)
    axes.set_xlim(-0.6, len(grid) - 0.4)
    return np.arange(len(grid), dtype=float)


def panels(figure: Figure, count: int, *, sharey: bool = True) -> list[Axes]:
    """Up to three panels to a row."""
    columns = _columns(count)
    grid = figure.subplots(math.ceil(count / columns), columns, sharey=sharey, squeeze=False)
    for spare in grid.ravel()[count:]:
        spare.remove()
    return list(grid.ravel()[:count])


def panels_size(count: int) -> tuple[float, float]:
    columns = _columns(count)
    return (4.6, 6.0, 7.0)[columns - 1], 0.7 + 2.1 * math.ceil(count / columns)


def _columns(count: int) -> int:
    return 2 if count == 4 else min(count, 3)


def level_colour(output: int) -> str:
    return PALETTE[output % len(PALETTE)]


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


def name_level(figure: Figure, outcome: Outcome, output: int) -> None:
    """Head a figure that shows one level of several."""
    if not outcome.binary:
        figure.suptitle(fitted(risk_name(outcome, output), 56, 1), size=9.5, weight="bold")


def unit_of(explanation: Explanation) -> tuple[float, str]:
    """What contributions are multiplied by, and what they are then in."""
    return (100, "percentage points") if explanation.scale == "risk" else (1, "log-odds")


def left_out(shown: int, predictors: int) -> str:
    return (
        f" The leading {shown} of {predictors} predictors are shown." if shown < predictors else ""
    )
