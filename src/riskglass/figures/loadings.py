"""What components and factors are made of."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from riskglass.core.records import Floats
from riskglass.core.wording import number, percent
from riskglass.figures.display import GREY, INK, LOW_TO_HIGH, WIDE, Display, line_style
from riskglass.figures.labels import fitted, name_columns, name_rows
from riskglass.figures.panels import legend_across

_MOST_ROWS, _MOST_COLUMNS = 30, 10


def loadings(name: str, title: str, caption: str, table: pd.DataFrame) -> Display:
    """`table` has a row for each variable and a column for each component or factor."""
    shown = table.iloc[:_MOST_ROWS, :_MOST_COLUMNS]

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.imshow(shown, cmap=LOW_TO_HIGH, vmin=-1, vmax=1, aspect="auto", alpha=0.75)
        for (row, column), value in np.ndenumerate(shown.to_numpy()):
            text = "" if np.isnan(value) else number(value)
            weight = "bold" if abs(value) >= 0.4 else "normal"
            axes.text(column, row, text, ha="center", va="center", size=8, weight=weight)
        name_rows(axes, [fitted(label, lines=1) for label in shown.index])
        name_columns(axes, list(shown))
        axes.tick_params(length=0, labeltop=True, labelbottom=False)
        axes.spines["bottom"].set_visible(False)

    if shown.shape != table.shape:
        caption += " Only the first are drawn; the file in tables/ has them all."
    size = (min(WIDE, 2.6 + 0.8 * shown.shape[1]), 0.6 + 0.23 * len(shown))
    return Display(name, title, caption, draw, size, table.reset_index(names="variable"))


def curve_shapes(
    name: str, curve: str, times: Sequence[float], mean: Floats, shapes: Floats, shares: Floats
) -> Display:
    count = min(len(shares), 3)

    def draw(figure: Figure) -> None:
        panels = figure.subplots(1, count, sharey=True, squeeze=False)[0]
        for at, axes in enumerate(panels):
            axes.plot(times, mean, color=INK, marker=".", linewidth=1, label="Mean")
            axes.plot(times, mean + shapes[:, at], label="Score +1 SD", **line_style(0))
            axes.plot(times, mean - shapes[:, at], label="Score −1 SD", **line_style(1))
            axes.set(title=f"Component {at + 1}: {percent(shares[at])}", xlabel="Time")
            axes.set_xticks(times[:: -(-len(times) // 6)])
            axes.grid(axis="y", color=GREY, alpha=0.2)
        panels[0].set_ylabel(curve)
        legend_across(figure, *panels[0].get_legend_handles_labels(), below=True)

    columns = {f"component_{at + 1}": shape for at, shape in enumerate(shapes.T)}
    table = pd.DataFrame({"time": times, "mean": mean, **columns})
    caption = "How each component bends the mean curve, and its share of the curves’ variance."
    title = f"Functional principal components: {curve}"
    return Display(name, title, caption, draw, (min(WIDE, 1.4 + 2.2 * count), 2.8), table)
