"""Where the panels of a figure go, and how large the figure is."""

import math

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from riskglass.figures.display import GUIDE, NARROW, WIDE


def add_panel(
    figure: Figure,
    *,
    left: float = 0.62,
    right: float = 0.18,
    bottom: float = 0.5,
    top: float = 0.12,
) -> Axes:
    """One panel, so many inches from each edge: figures line up, and need no layout pass."""
    figure.set_layout_engine(None)
    width, height = figure.get_size_inches()
    inner = (width - left - right) / width, (height - bottom - top) / height
    return figure.add_axes((left / width, bottom / height, *inner))


def square_panel(figure: Figure) -> Axes:
    """A panel one column wide, on the left. The rest is for `legend_beside`."""
    return add_panel(figure, right=figure.get_figwidth() - NARROW + 0.18)


def legend_beside(axes: Axes, *, columns: int = 1) -> None:
    axes.legend(loc="center left", bbox_to_anchor=(1.04, 0.5), labelspacing=0.9, ncols=columns)


def _columns(count: int) -> int:
    return 2 if count == 4 else min(count, 3)


def grid_size(count: int, *, height: float = 2.6) -> tuple[float, float]:
    """The size of a figure with a panel for each of `count` classes."""
    return (NARROW, NARROW) if count == 1 else (WIDE, height * math.ceil(count / _columns(count)))


def grid_margins(figure: Figure, count: int, foot: float = 0.0) -> list[dict[str, float]]:
    """The margins for `add_panel`: room for titles, and `foot` inches for a legend."""
    width, height = figure.get_size_inches()
    height, columns = height - foot, _columns(count)
    rows = math.ceil(count / columns)
    return [
        {
            "left": (panel % columns) * width / columns + 0.62,
            "right": (columns - 1 - panel % columns) * width / columns + 0.18,
            "top": (panel // columns) * height / rows + (0.12 if count == 1 else 0.3),
            "bottom": (rows - 1 - panel // columns) * height / rows + 0.5 + foot,
        }
        for panel in range(count)
    ]


def small_panels(figure: Figure, count: int, *, sharey: bool = True) -> list[Axes]:
    """Up to three panels to a row, with margins that give way to their labels."""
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
        axis.set_major_locator(MaxNLocator(most, steps=[1, 2, *[2.5] * (most < 5), 5, 10]))
        axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:z.4g}%"))


def against_diagonal(axes: Axes, x: str, y: str, *, top: float = 1.0) -> None:
    """Two shares from 0 to `top`, with the line on which they are equal."""
    axes.plot([0, 1], [0, 1], **GUIDE)
    axes.set(xlim=(0, top), ylim=(0, 1.005 * top), xlabel=x, ylabel=y)
    in_percent(axes)
