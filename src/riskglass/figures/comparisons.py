"""Several models in one figure: ROC curves, calibration and what each leans on."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from riskglass.core.wording import with_interval
from riskglass.explain.leaders import Leaders
from riskglass.figures.display import PALETTE, WIDE, Display, line_style
from riskglass.figures.labels import fitted
from riskglass.figures.panels import against_diagonal, legend_beside, size_with_legend
from riskglass.validate.roccurve import RocCurve
from riskglass.validate.variants import Calibration

_MOST_PREDICTORS = 15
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


def calibrations(name: str, title: str, models: Mapping[str, Calibration]) -> Display:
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

    caption = "Each point is a group of held-out patients. On the diagonal, risks come true."
    return Display(name, title, caption, draw, size_with_legend([*labels.values()]), table)


def leaders_importance(leaders: Leaders, titles: Mapping[str, str]) -> Display:
    shown = leaders.predictors[:_MOST_PREDICTORS]

    def draw(figure: Figure) -> None:
        panels = figure.subplots(1, len(leaders.importance), sharex=True, sharey=True)
        for axes, colour, (name, own) in zip(
            panels, PALETTE, leaders.importance.items(), strict=False
        ):
            axes.barh(np.arange(len(shown)), [100 * own[each] for each in shown], color=colour)
            axes.set_title(name, fontsize=8.5)
            axes.grid(axis="x")
            axes.tick_params(axis="y", length=0)
        panels[0].set_yticks(
            range(len(shown)), [fitted(titles[name], lines=1, size=9) for name in shown]
        )
        panels[0].set_ylim(len(shown) - 0.4, -0.6)
        figure.supxlabel("Mean absolute contribution to risk (percentage points)", fontsize=9)

    caption = (
        f"Shapley values for the same {leaders.patients:,} patients. What every model leans on is "
        "more likely to be in the data than what only one does."
    )
    size = (WIDE, 1.1 + 0.24 * len(shown))
    return Display("leaders", "What the leading models lean on", caption, draw, size)
