"""A figure with its caption and numbers, and the one style that all figures share."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from typing import Any, Literal

import matplotlib as mpl
import pandas as pd
from cycler import cycler
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from PIL import Image

from riskglass.figures.fonts import families
from riskglass.figures.layout import lay_out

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
