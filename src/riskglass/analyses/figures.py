"""Several models or components in one figure."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from riskglass.analyses.variant_fits import GroupedCalibration
from riskglass.core.records import Floats
from riskglass.core.wording import number, percent, with_interval
from riskglass.evaluation.curves import RocCurve
from riskglass.report.figures.display import (
    GREY,
    INK,
    LOW_TO_HIGH,
    WIDE,
    Display,
    line_style,
)
from riskglass.report.figures.labels import fitted, name_columns, name_rows
from riskglass.report.figures.panels import (
    against_diagonal,
    legend_across,
    legend_beside,
    size_with_legend,
)

_MARKERS = "os^Dv"


def roc_curves(curves: Mapping[str, RocCurve]) -> Display:
    labels = [f"{fitted(n, 2.0, 1)}\nAUROC {with_interval(c.auroc, 3)}" for n, c in curves.items()]

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        against_diagonal(axes, "1 − specificity", "Sensitivity")
        for at, curve in enumerate(curves.values()):
            points = curve.false_positive_rate, curve.sensitivity
            axes.plot(*points, label=labels[at], **line_style(at))
        legend_beside(axes)

    parts = [
        pd.DataFrame({"model": name, **curve.model_dump(exclude={"auroc"})})
        for name, curve in curves.items()
    ]
    caption = "All on the same held-out patients. The diagonal is chance."
    title = "ROC curve of each learner"
    return Display("learners_roc", title, caption, draw, size_with_legend(labels), pd.concat(parts))


def calibrations(name: str, title: str, models: Mapping[str, GroupedCalibration]) -> Display:
    table = pd.DataFrame(
        [
            (model, group.rows, group.risk, group.observed.estimate)
            for model, found in models.items()
            for group in found.groups
        ],
        columns=["model", "rows", "risk", "observed"],
    )
    labels = {model: fitted(model, 2.0) for model in models}
    top = min(1.0, 1.08 * float(table[["risk", "observed"]].to_numpy().max(initial=0.01)))

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        against_diagonal(axes, "Predicted risk", "Observed rate", top=top)
        for at, (model, own) in enumerate(table.groupby("model", sort=False)):
            style = line_style(at)
            style.update(marker=_MARKERS[at % len(_MARKERS)], markersize=3.5)
            axes.plot(own["risk"], own["observed"], label=labels[model], linewidth=1.1, **style)
        legend_beside(axes)

    caption = "Each dot is a group of held-out patients. On the diagonal, risks come true."
    return Display(name, title, caption, draw, size_with_legend([*labels.values()]), table)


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
