"""A figure with its caption and numbers, and the one style that all figures share.

Matplotlib's constrained layout makes margins for the text. It does not notice a title that is
longer than its panel, or tick labels that touch: those are fitted here.
"""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from itertools import pairwise
from typing import Any, Literal

import matplotlib as mpl
import pandas as pd
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from PIL import Image

from riskglass.report.figures.labels import COLUMN_NAME, families, fitted, text_width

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


# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PALETTE = (BLUE, RED, GREEN, ORANGE, "#CC79A7", "#56B4E9", "#000000", "#999999")
INK, GREY, FAINT = "#1F2933", "#7B8794", "#E4E7EB"
LOW_TO_HIGH = LinearSegmentedColormap.from_list("low_to_high", [BLUE, "#C9CCD1", RED])
# For filled cells, where "nothing" should look empty.
DOWN_TO_UP = LinearSegmentedColormap.from_list("down_to_up", [BLUE, "#F7F7F7", RED])

# A line to judge by, such as chance; and the shading of a 95% band.
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "linestyle": (0, (3, 3))}
BAND: dict[str, Any] = {"alpha": 0.14, "linewidth": 0}
# Lines differ in dash as well as colour, so that they survive a grey printer.
_DASHES = ("-", (0, (5, 1.5)), (0, (1.5, 1.2)), (0, (5, 1.5, 1.5, 1.5)), (0, (8, 2)))

# Inches: a journal's full page width, and one column.
WIDE, NARROW = 7.0, 3.6

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.color": INK,
    "text.parse_math": False,  # A column called $x_1$ is a name, not a formula.
    "text.hinting": "no_hinting",  # Text is then as wide at any resolution as it was measured.
    "figure.constrained_layout.w_pad": 0.06,
    "figure.constrained_layout.h_pad": 0.06,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=PALETTE),
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "grid.color": FAINT,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.linewidth": 1.6,
    "svg.hashsalt": "riskglass",
}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def level_colour(turn: int) -> str:
    return PALETTE[turn % len(PALETTE)]


def line_style(turn: int) -> dict[str, Any]:
    return {"color": level_colour(turn), "linestyle": _DASHES[turn % len(_DASHES)]}


def xml_safe(text: str) -> str:
    """Text with a space for each control character, which neither SVG nor Word can hold."""
    return _NOT_IN_XML.sub(" ", text)


@dataclass(frozen=True)
class Display:
    """`draw` fills an empty figure of `size` inches; `table` holds the numbers drawn.

    `name` is the file's stem. A `private` display shows single patients: it goes only to the
    private folder, never into a report.
    """

    name: str
    title: str
    caption: str
    draw: Callable[[Figure], None]
    size: tuple[float, float]
    table: pd.DataFrame | None = None
    private: bool = False

    @contextmanager
    def figure(self) -> Iterator[Figure]:
        """The drawn figure, with the style in force while it is saved or changed."""
        style = {**_STYLE, "font.family": families()}
        with mpl.rc_context(style), warnings.catch_warnings():
            # A letter that no font has is reported once, as a finding.
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            figure = Figure(figsize=self.size, layout="constrained")
            FigureCanvasAgg(figure)
            self.draw(figure)
            lay_out(figure)
            yield figure

    def render(self, *formats: Literal["svg", "png"], dpi: int = 300) -> list[bytes]:
        """The figure's file in each format. Rasterised layers of an SVG also use `dpi`."""
        with self.figure() as figure:
            canvas = FigureCanvasAgg(figure)
            figure.set_dpi(dpi)
            figure.set_layout_engine(None)  # Saving would lay it out again for each format.
            return [_png(canvas, dpi) if kind == "png" else _svg(figure, dpi) for kind in formats]

    def _repr_png_(self) -> bytes:
        return self.render("png", dpi=110)[0]


def _png(canvas: FigureCanvasAgg, dpi: int) -> bytes:
    canvas.draw()
    pixels = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba())
    file = BytesIO()
    pixels.convert("RGB").save(file, "png", dpi=(dpi, dpi), compress_level=2)
    return file.getvalue()


def _svg(figure: Figure, dpi: int) -> bytes:
    file = BytesIO()
    figure.savefig(file, format="svg", dpi=dpi, metadata={"Date": None, "Creator": None})
    return xml_safe(file.getvalue().decode()).encode()
