"""Forest plots: estimates and their intervals, one to a line."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from riskglass.core.records import Estimate
from riskglass.core.wording import interval_digits, with_interval
from riskglass.report.figures.display import BLUE, GREY, GUIDE, INK, WIDE, Display
from riskglass.report.figures.labels import fitted, text_width

# More lines than this would not fit a page, and are left to the table.
MOST_LINES = 36


@dataclass(frozen=True)
class ForestRow:
    """A line. With neither `value` nor `remark` it is a heading. A `doubtful` one is hollow."""

    label: str
    value: Estimate | None = None
    remark: str = ""
    strong: bool = False
    doubtful: bool = False
    indented: bool = False

    @property
    def bold(self) -> bool:
        return self.strong or (self.value is None and not self.remark)


def _columns(axes: Axes, entries: Sequence[ForestRow], digits: int) -> None:
    """Names to the left of the panel, and estimates to its right."""
    names = [
        ("   " if e.indented else "") + fitted(e.label, 2.8, 1, size=9, bold=e.bold)
        for e in entries
    ]
    widest = max(text_width(name, 9, bold=e.bold) for name, e in zip(names, entries, strict=True))
    for line, (name, entry) in enumerate(zip(names, entries, strict=True)):
        remark = fitted(entry.remark, 2.0, 1, size=9, bold=entry.bold)
        shown = with_interval(entry.value, digits) if entry.value else remark
        for text, side, points in ((name, 0, -72 * widest - 8), (shown, 1, 8)):
            axes.annotate(
                text, (side, line), (points, 0), axes.get_yaxis_transform(), "offset points",
                va="center", weight="bold" if entry.bold else "normal",
            )  # fmt: skip


def auroc_forest(name: str, title: str, caption: str, entries: Sequence[ForestRow]) -> Display:
    """AUROCs against chance, with a guide through the first `strong` entry."""
    known = [e.value for e in entries if e.value and math.isfinite(e.value.estimate)]
    ends = np.array([[0.5, 0.5], *([value.low, value.high] for value in known)])
    limits = (max(np.nanmin(ends) - 0.03, 0), min(np.nanmax(ends) + 0.03, 1.005))

    digits = max(map(interval_digits, known), default=2)

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.axvline(0.5, **GUIDE)
        _columns(axes, entries, digits)
        for line, entry in enumerate(entries):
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

    return Display(name, title, caption, draw, (WIDE, 0.7 + 0.225 * len(entries)))
