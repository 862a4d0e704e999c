"""Users' names and values, fitted into figures."""

import re
import textwrap
from collections.abc import Sequence
from unicodedata import east_asian_width

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from riskglass.core.records import Floats
from riskglass.core.schema import Outcome, Variable
from riskglass.explain.words import risk_name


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


def letters_wide(text: str) -> float:
    """The rough width in small Latin letters; a Chinese or Korean letter takes two."""
    return sum(map(_letter_width, text))


def _letter_width(letter: str) -> float:
    if east_asian_width(letter) in "WF" or letter in "WM%":
        return 2
    return 1.35 if letter.isupper() else 1


def within(text: str, width: int, lines: int = 2) -> str:
    """A label fitted to the room of `width` small letters, for margins that do not give."""
    return fitted(text, max(3, round(width * len(text) / max(letters_wide(text), 1))), lines)


def axis_title(variable: Variable, width: int = 32, lines: int = 2) -> str:
    return fitted(variable.title_with_unit, width, lines)


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    """One row for each name, the first on top."""
    axes.set_yticks(range(len(names)), names, fontsize=8, linespacing=1.1)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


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
    if any(len(word) > 28 // len(grid) for c in grid for word in variable.levels[int(c)].split()):
        names = level_names(variable, grid, 16, 1)
        axes.set_xticks(range(len(grid)), names, rotation=40, ha="right", rotation_mode="anchor")
    else:
        axes.set_xticks(range(len(grid)), level_names(variable, grid, 28 // len(grid), 3))
    axes.tick_params(axis="x", labelsize=7.5 if len(grid) <= 8 else 6.5)
    axes.set_xlim(-0.6, len(grid) - 0.4)
    return np.arange(len(grid), dtype=float)


def name_level(figure: Figure, outcome: Outcome, output: int) -> None:
    """Head a figure that shows one level of several."""
    if not outcome.binary:
        figure.suptitle(fitted(risk_name(outcome, output), 56, 1), size=9.5, weight="bold")
