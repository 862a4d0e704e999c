"""Where the panels of a figure go, and how large the figure is."""

import math
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator
from matplotlib.transforms import offset_copy

from riskglass.report.figures.display import GUIDE, NARROW, WIDE
from riskglass.report.figures.labels import text_width


def add_diagram(figure: Figure, *, left: float = 0, right: float = 0) -> Axes:
    """A bare panel so many inches from each side, for a drawing that places its own text."""
    figure.set_layout_engine(None)
    width = figure.get_figwidth()
    axes = figure.add_axes((left / width, 0, 1 - (left + right) / width, 1))
    axes.set_axis_off()
    return axes


def legend_beside(axes: Axes) -> None:
    axes.figure.legend(loc="outside right center", labelspacing=0.9)


def size_with_legend(names: Sequence[str]) -> tuple[float, float]:
    """The size of a figure with a square panel, and these names in `legend_beside`."""
    height = max(NARROW, 0.2 + 0.38 * len(names))
    return min(WIDE, height + 0.65 + max(map(text_width, names), default=0)), height


def legend_under(axes: Axes, **options: Any) -> None:
    """One panel's legend, clear of its tick labels and axis label."""
    below = offset_copy(axes.transAxes, axes.get_figure(root=True), y=-0.45)
    axes.legend(
        loc="upper left", bbox_to_anchor=(0, 0), bbox_transform=below, borderaxespad=0, **options
    )


def legend_across(
    figure: Figure, marks: Sequence[Any], names: Sequence[str], *, below: bool = False
) -> None:
    """A legend above or below the panels, on as few lines as the figure's width allows."""
    place: Any = "outside lower center" if below else "outside upper right"
    for columns in range(len(names), 0, -1):
        legend = figure.legend(
            marks, names, loc=place, ncols=columns, columnspacing=1.2, handletextpad=0.5
        )
        if columns == 1 or legend.get_window_extent().width < 0.97 * figure.bbox.width:
            return
        legend.remove()


def _columns(count: int) -> int:
    return 2 if count == 4 else min(count, 3)


def grid_size(count: int, *, height: float = 2.6) -> tuple[float, float]:
    """The size of a figure with a panel for each of `count` classes."""
    return (NARROW, NARROW) if count == 1 else (WIDE, height * math.ceil(count / _columns(count)))


def small_panels(figure: Figure, count: int, *, sharey: bool = True) -> list[Axes]:
    """Up to three panels to a row."""
    columns = _columns(count)
    grid = figure.subplots(math.ceil(count / columns), columns, sharey=sharey, squeeze=False)
    for spare in grid.ravel()[count:]:
        spare.remove()
    return list(grid.ravel()[:count])


def small_panels_size(count: int) -> tuple[float, float]:
    columns = _columns(count)
    return (4.6, 6.0, 7.0)[columns - 1], 0.7 + 2.1 * math.ceil(count / columns)


def rows_height(rows: int, margin: float = 0.9) -> float:
    return margin + 0.3 * max(rows, 2)


def in_percent(axes: Axes, which: str = "xy", *, most: int = 6) -> None:
    for name in which:
        axis = axes.xaxis if name == "x" else axes.yaxis
        axis.set_major_locator(MaxNLocator(most, steps=[1, 2, *([2.5] if most < 5 else []), 5, 10]))
        axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:z.4g}%"))


def against_diagonal(axes: Axes, x: str, y: str, *, top: float = 1.0) -> None:
    """Two shares from 0 to `top`, with the line on which they are equal."""
    axes.plot([0, 1], [0, 1], **GUIDE)
    axes.set(xlim=(0, top), ylim=(0, 1.005 * top), xlabel=x, ylabel=y)
    in_percent(axes)
