"""The layout of every figure, from the measured size of its text.

Matplotlib's constrained layout makes margins for the text. It does not notice a title that is
longer than its panel, or tick labels that touch: those are fitted here.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from riskglass.figures.labels import COLUMN_NAME, fitted, text_width

# Fitting one text moves the margins, which may leave another too little room.
_MOST_PASSES = 5
_GAP = 0.04  # Inches.


def lay_out(figure: Figure) -> None:
    engine = figure.get_layout_engine()
    if engine is None:
        return
    written = {text: text.get_text() for text, _ in _titles(figure)}
    for text, words in written.items():
        # Only a title's height may claim room: its length would squeeze its own panel away.
        text.set_text(re.sub(".+", "l", words))
    for _ in range(_MOST_PASSES):
        engine.execute(figure)
        moved = [_fit_title(text, written[text], room) for text, room in _titles(figure)]
        moved += [_part_ticks(axes) for axes in figure.axes if axes.axison]
        if not any(moved):
            return
    engine.execute(figure)


def _titles(figure: Figure) -> Iterator[tuple[Text, float]]:
    """Each title and axis label, with the inches that it may take."""
    width, height = figure.get_size_inches() - 2 * _GAP
    for text in figure.texts:
        yield text, height if text.get_rotation() else width
    for axes in figure.axes:
        box = axes.get_position()
        for child in axes.get_children():
            if isinstance(child, Text) and child not in axes.texts:  # The three titles.
                yield child, box.width * width
        yield axes.xaxis.label, box.width * width
        yield axes.yaxis.label, box.height * height


def _fit_title(text: Text, written: str, room: float) -> bool:
    """Whether it now has more lines, so that the margins must be set again."""
    size, bold = float(text.get_fontsize()), text.get_fontweight() == "bold"
    lines = text.get_text().count("\n")
    fits = text_width(written, size, bold=bold) <= room + _GAP
    text.set_text(written if fits else fitted(written, room, size=size, bold=bold))
    return text.get_text().count("\n") > lines


def _part_ticks(axes: Axes) -> bool:
    """Where labels along the bottom touch: fewer numbers, or names wrapped, or else slanted."""
    low, high = sorted(axes.get_xlim())
    shown = [each for each in axes.get_xticklabels() if low <= each.get_position()[0] <= high]
    if len(shown) < 2 or shown[0].get_rotation():
        return False
    size, names = float(shown[0].get_fontsize()), [each.get_text() for each in shown]
    ticks = [each.get_position()[0] for each in shown]
    scale = axes.get_position().width * axes.figure.bbox.width / axes.figure.dpi / (high - low)
    rooms = [scale * abs(after - before) - _GAP for before, after in pairwise(ticks)]
    needs = [(text_width(a, size) + text_width(b, size)) / 2 for a, b in pairwise(names)]
    if all(need <= room for need, room in zip(needs, rooms, strict=True)):
        return False
    room = min(rooms)
    if isinstance(axes.xaxis.get_major_locator(), MaxNLocator):
        axes.locator_params(axis="x", nbins=max(len(shown) - 2, 1))
        return True
    wrapped = [fitted(name, room, 3, size=size) for name in names]
    if [name.split() for name in wrapped] == [name.split() for name in names]:
        axes.set_xticks(ticks, wrapped)
        return True
    angle = 40 if room > 1.8 * size / 72 else 90
    on_top = axes.xaxis.get_tick_params().get("labeltop", False)
    axes.set_xticks(
        ticks,
        [fitted(name, COLUMN_NAME, 1, size=size) for name in names],
        rotation=angle,
        rotation_mode="anchor",
        ha="left" if on_top else "right",
        va="center",
    )
    return True
