"""Forest plots: estimates and their intervals, one to a line."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from riskglass.core.records import Estimate
from riskglass.core.wording import interval_digits, with_interval
from riskglass.report.figures.display import BLUE, GREY, GUIDE, INK, WIDE, Display
from riskglass.report.figures.labels import fitted, text_width

# More lines than this would not fit a page, and are left to the table.
MOST_LINES = 36


@dataclass(frozen=True)
class ForestRow:
    """A line. With neither `value` nor `remark` it is a heading. A `doubtful` one is hollow.

    A `bar` shows the interval alone.
    """

    label: str
    value: Estimate | None = None
    remark: str = ""
    strong: bool = False
    doubtful: bool = False
    indented: bool = False
    bar: bool = False

    @property
    def bold(self) -> bool:
        return self.strong or (self.value is None and not self.remark)


@dataclass(frozen=True)
class ForestAxis:
    """`guide` is the value that estimates are set against. None lie beyond the `bounds`."""

    label: str
    guide: float
    bounds: tuple[float, float] = (-math.inf, math.inf)
    log: bool = False


AUROC_AXIS = ForestAxis("AUROC with 95% interval (0.5 is chance)", 0.5, (0, 1.005))
# The roundest come first, and later ones are used where there is room.
_RATIO_TICKS = (0.1, 10, 0.01, 100, 0.5, 2, 0.2, 5, 0.7, 1.5, 0.8, 1.2, 0.9, 1.1)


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
        if entry.bar:
            shown = shown.partition("(")[2].removesuffix(")")
        for text, side, points in ((name, 0, -72 * widest - 8), (shown, 1, 8)):
            axes.annotate(
                text, (side, line), (points, 0), axes.get_yaxis_transform(), "offset points",
                va="center", weight="bold" if entry.bold else "normal",
            )  # fmt: skip


def _mark(axes: Axes, line: int, entry: ForestRow, value: Estimate) -> None:
    if entry.bar:
        axes.hlines(line, value.low, value.high, color=BLUE, linewidth=5, alpha=0.5)
        return
    colour = BLUE if entry.strong else GREY if entry.doubtful else INK
    axes.plot(
        [value.low, value.estimate, value.high], [line] * 3,
        color=colour, linewidth=1.1, marker="D" if entry.strong else "o", markevery=[1],
        markersize=5, markerfacecolor="white" if entry.doubtful else colour,
    )  # fmt: skip


def _scale(axes: Axes, axis: ForestAxis, known: Sequence[Estimate]) -> None:
    ends = np.array([axis.guide, *(end for value in known for end in (value.low, value.high))])
    low, high = np.nanmin(ends), np.nanmax(ends)
    if not axis.log:
        axes.set_xlim(max(low - 0.03, axis.bounds[0]), min(high + 0.03, axis.bounds[1]))
        axes.locator_params(axis="x", nbins=6, steps=[1, 2, 5, 10])
        return
    low, high, ticks = low / 1.05, high * 1.05, [1.0]
    for tick in _RATIO_TICKS:
        if all(abs(math.log(tick / other)) > math.log(high / low) / 8 for other in ticks):
            ticks.append(tick)
    axes.set_xscale("log")
    axes.set_xticks(sorted(ticks), [f"{tick:g}" for tick in sorted(ticks)])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlim(low, high)


def forest_plot(
    name: str, title: str, caption: str, entries: Sequence[ForestRow], axis: ForestAxis
) -> Display:
    """Estimates against the axis's guide, with another through the first `strong` entry."""
    known = [e.value for e in entries if e.value and math.isfinite(e.value.estimate)]
    digits = max(map(interval_digits, known), default=2)

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.axvline(axis.guide, **GUIDE)
        _columns(axes, entries, digits)
        for line, entry in enumerate(entries):
            if entry.value:
                _mark(axes, line, entry, entry.value)
        for value in [entry.value for entry in entries if entry.strong and entry.value][:1]:
            axes.axvline(value.estimate, color=BLUE, linewidth=0.6, alpha=0.5, zorder=0)
        _scale(axes, axis, known)
        axes.set(ylim=(len(entries) - 0.4, -0.6), yticks=[], xlabel=axis.label)
        axes.spines["left"].set_visible(False)

    return Display(name, title, caption, draw, (WIDE, 0.7 + 0.225 * len(entries)))


def auroc_forest(name: str, title: str, caption: str, entries: Sequence[ForestRow]) -> Display:
    return forest_plot(name, title, caption, entries, AUROC_AXIS)
