"""Which of a monitoring run's tests moved, and how far."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from riskglass.figures.display import GREY, GUIDE, ORANGE, RED, WIDE, Display
from riskglass.figures.labels import fitted
from riskglass.figures.panels import legend_across

_MOST_BARS = 15
_STYLES = {
    "drift": (RED, "Drift"),
    "small": (ORANGE, "Real, but too small to matter"),
    "steady": (GREY, "Could be chance"),
}


def largest_shifts(shifts: Sequence[tuple[str, float, str]]) -> Display:
    """Each shift is a label, its size as a multiple of the least that matters, and its status."""
    shown = sorted(shifts, key=lambda each: (each[2] != "drift", -abs(each[1])))[:_MOST_BARS]

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for status, (colour, name) in _STYLES.items():
            if lines := [line for line, each in enumerate(shown) if each[2] == status]:
                sizes = [abs(shown[line][1]) for line in lines]
                axes.barh(lines, sizes, height=0.65, color=colour, label=name)
        axes.axvline(1, **GUIDE)
        names = [fitted(each[0], 2.8, 1, size=9) for each in shown]
        axes.set_yticks(np.arange(len(shown)), names)
        axes.set(ylim=(len(shown) - 0.4, -0.6), xlim=(0, max(2, axes.get_xlim()[1])))
        axes.set_xlabel("Size of the shift (1 is the least that matters)")
        axes.tick_params(axis="y", length=0)
        legend_across(figure, *axes.get_legend_handles_labels())

    caption = "A long grey bar rests on too few patients to be told from chance."
    return Display("shifts", "The largest shifts", caption, draw, (WIDE, 0.9 + 0.23 * len(shown)))
