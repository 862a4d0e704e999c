"""Panels with margins fixed in inches: figures line up, and none needs a layout pass."""

from typing import Any
from unicodedata import east_asian_width

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from riskglass.figures.display import NARROW, PALETTE, WIDE
from riskglass.figures.labels import fitted

# Lines differ in dash as well as colour, so that they survive a grey printer.
_DASHES = ("-", (0, (5, 1.5)), (0, (1.5, 1.2)), (0, (5, 1.5, 1.5, 1.5)), (0, (8, 2)))


def letters_wide(text: str) -> float:
    """The rough width in small Latin letters; a Chinese or Korean letter takes two."""
    return sum(
        2
        if east_asian_width(letter) in "WF" or letter in "WM%"
        else 1.35
        if letter.isupper()
        else 1
        for letter in text
    )


def within(text: str, width: int, lines: int = 2) -> str:
    """A label fitted to the room of `width` small letters, since these margins do not give."""
    return fitted(text, max(3, round(width * len(text) / max(letters_wide(text), 1))), lines)


def line_style(place: int) -> dict[str, Any]:
    return {"color": PALETTE[place % len(PALETTE)], "linestyle": _DASHES[place % len(_DASHES)]}


def place(
    figure: Figure,
    *,
    left: float = 0.62,
    right: float = 0.18,
    bottom: float = 0.5,
    top: float = 0.12,
) -> Axes:
    """One panel, so many inches from each edge of the figure."""
    figure.set_layout_engine(None)
    width, height = figure.get_size_inches()
    inner = (width - left - right) / width, (height - bottom - top) / height
    return figure.add_axes((left / width, bottom / height, *inner))


def _columns(count: int) -> int:
    return 2 if count == 4 else min(count, 3)


def grid_size(count: int, *, height: float = 2.6) -> tuple[float, float]:
    """The size of a figure with a panel for each of `count` classes."""
    return (NARROW, NARROW) if count == 1 else (WIDE, height * -(-count // _columns(count)))


def grid_margins(figure: Figure, count: int, foot: float = 0.0) -> list[dict[str, float]]:
    """The margins to `place` each panel with: room for titles, and `foot` inches for a legend."""
    width, height = figure.get_size_inches()
    height, columns = height - foot, _columns(count)
    rows = -(-count // columns)
    return [
        {
            "left": (panel % columns) * width / columns + 0.62,
            "right": (columns - 1 - panel % columns) * width / columns + 0.18,
            "top": (panel // columns) * height / rows + (0.12 if count == 1 else 0.3),
            "bottom": (rows - 1 - panel // columns) * height / rows + 0.5 + foot,
        }
        for panel in range(count)
    ]


def in_percent(axes: Axes, which: str = "xy", *, most: int = 6) -> None:
    for name in which:
        axis = axes.xaxis if name == "x" else axes.yaxis
        axis.set_major_locator(MaxNLocator(most, steps=[1, 2, *[2.5] * (most < 5), 5, 10]))
        axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:z.4g}%"))
