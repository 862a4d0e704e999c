"""Forest plots: estimates and their intervals, one to a line."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from matplotlib.transforms import blended_transform_factory

from riskglass.core.estimate import Estimate
from riskglass.core.wording import interval_digits, with_interval
from riskglass.figures.display import BLUE, GREY, GUIDE, INK, WIDE, Display
from riskglass.figures.labels import letters_wide, within
from riskglass.figures.panels import add_panel

# More lines than this would not fit a page, and are left to the table.
MOST_LINES = 36


@dataclass(frozen=True)
class Entry:
    """A line. With neither `value` nor `remark` it is a heading. A `doubtful` one is hollow."""

    label: str
    value: Estimate | None = None
    remark: str = ""
    strong: bool = False
    doubtful: bool = False
    indented: bool = False


def auroc_forest(name: str, title: str, caption: str, entries: Sequence[Entry]) -> Display:
    """AUROCs against chance, with a guide through the first `strong` entry."""
    known = [e.value for e in entries if e.value and math.isfinite(e.value.estimate)]
    ends = np.array([[0.5, 0.5], *([value.low, value.high] for value in known)])
    limits = (max(np.nanmin(ends) - 0.03, 0), min(np.nanmax(ends) + 0.03, 1.005))

    labels = ["   " * entry.indented + within(entry.label, 40, 1) for entry in entries]
    left = 0.35 + 0.066 * min(max(20, *map(letters_wide, labels)), 60)
    digits = max(map(interval_digits, known), default=2)
    right = max([1.35, *(0.2 + 0.06 * len(with_interval(value, digits)) for value in known)])

    def draw(figure: Figure) -> None:
        axes = add_panel(figure, left=left, right=right, top=0.05)
        beside = axes.get_yaxis_transform()
        edge = blended_transform_factory(figure.transFigure, axes.transData)
        axes.axvline(0.5, **GUIDE)
        for line, entry in enumerate(entries):
            heading = entry.value is None and not entry.remark
            weight = "bold" if heading or entry.strong else "normal"
            axes.text(0.01, line, labels[line], transform=edge, va="center", weight=weight)
            if not heading:
                shown = with_interval(entry.value, digits) if entry.value else entry.remark
                axes.text(1.04, line, shown, transform=beside, va="center", weight=weight)
            if entry.value:
                colour = BLUE if entry.strong else GREY if entry.doubtful else INK
                axes.plot(
                    [entry.value.low, entry.value.estimate, entry.value.high], [line] * 3,
                    color=colour, linewidth=1.1, marker="D" if entry.strong else "o", markevery=[1],
                    markersize=5, markerfacecolor="white" if entry.doubtful else colour,
                )  # fmt: skip
        for value in [entry.value for entry in entries if entry.strong and entry.value][:1]:
            axes.axvline(value.estimate, color=BLUE, linewidth=0.6, alpha=0.5, zorder=0)
        axes.set(xlim=limits, ylim=(len(entries) - 0.4, -0.6), yticks=[])
        axes.set_xlabel("AUROC with 95% interval (0.5 is chance)")
        axes.locator_params(axis="x", nbins=6, steps=[1, 2, 5, 10])
        axes.spines["left"].set_visible(False)

    return Display(name, title, caption, draw, (WIDE, 0.6 + 0.225 * len(entries)))
