"""How the model depends on its patients and predictors: instability, learning and selection."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from riskglass.evaluation.stability import Instability, LearningPoint, Stability
from riskglass.report.figures.display import BAND, BLUE, GUIDE, NARROW, RED, WIDE, Display
from riskglass.report.figures.panels import in_percent, small_panels
from riskglass.training.selection import Selection

METRICS = {"log_loss": "Log loss", "brier": "Brier score", "auroc": "AUROC"}
_BANDS = ("risk", "low", "high", "mape", "reclassified")


def _instability_panels(panels: Sequence[Axes], each: Instability) -> None:
    risks, calibration, gap, calls = panels
    top = min(1.0, 1.05 * max(each.high.max(), each.observed.max(), 0.01))
    risks.fill_between(each.risk, each.low, each.high, color=BLUE, alpha=0.25, linewidth=0)
    risks.set(title="Risks", xlabel="Final model’s risk", ylabel="Rebuilt models’ risks, 95% range")
    lines = list(np.stack([each.predicted, each.observed], axis=-1))
    faint = float(np.clip(8 / len(lines), 0.05, 0.6))
    calibration.add_collection(LineCollection(lines, colors=BLUE, alpha=faint, linewidths=0.7))
    calibration.set(title="Calibration", xlabel="Rebuilt model’s risk", ylabel="Observed rate")
    for axes in (risks, calibration):
        axes.plot([0, 1], [0, 1], **GUIDE)
        axes.set(ylim=(0, top))
    gap.plot(each.risk, each.mape, "o-", color=BLUE, markersize=3)
    gap.set(title="Typical change in risk", ylabel="Mean absolute difference")
    calls.plot(each.risk, each.reclassified, "o-", color=RED, markersize=3, clip_on=False)
    calls.set(title="Changed calls", ylabel="Rebuilt models that disagree")
    for axes in (gap, calls):
        axes.set(xlabel="Final model’s risk", ylim=(0, 1.1 * axes.get_ylim()[1]))
    for axes in panels:
        axes.set_xlim(0, top)
        in_percent(axes)


def _instability(each: Instability, *, name: str, title: str, resamples: int) -> Display:
    def draw(figure: Figure) -> None:
        _instability_panels(small_panels(figure, 4, sharey=False), each)

    caption = (
        f"The model was rebuilt on {resamples:,} resamples of the patients, and each rebuilt model "
        "scored the original patients. A narrow band and low lines mean that another sample would "
        "have given much the same model. Patients are grouped by their final risk."
    )
    table = pd.DataFrame({column: getattr(each, column) for column in _BANDS})
    return Display(name, title, caption, draw, (WIDE, 5.2), table)


def instability(stability: Stability) -> list[Display]:
    several = len(stability.instability) > 1
    return [
        _instability(
            each,
            name=f"instability_{at}" if several else "instability",
            title=f"Instability of the risk of {each.level}" if several else "Instability",
            resamples=stability.resamples,
        )
        for at, each in enumerate(stability.instability, start=1)
    ]


def learning_curve(points: Sequence[LearningPoint]) -> Display:
    table = pd.DataFrame(
        {"patients": point.patients, "measure": name, **point.measures[name].model_dump()}
        for name in METRICS
        for point in points
    )

    def draw(figure: Figure) -> None:
        for name, axes in zip(("auroc", "log_loss"), figure.subplots(1, 2), strict=True):
            own = table[table["measure"] == name]
            band = own["patients"], own["low"], own["high"]
            axes.fill_between(*band, color=BLUE, **BAND)
            axes.plot(own["patients"], own["estimate"], "o-", color=BLUE, markersize=3.5)
            better = "higher" if name == "auroc" else "lower"
            axes.set(title=f"{METRICS[name]} ({better} is better)", xlabel="Patients trained on")
            axes.set_xlim(left=0)
            axes.locator_params(nbins=5)

    caption = (
        "Performance on held-out patients, with 95% bands, after training on more and more of the "
        "rest. A curve that is still improving at the right means that more patients would help."
    )
    return Display("learning_curve", "Learning curve", caption, draw, (WIDE, 2.8), table)


def elimination_curve(selection: Selection, metric: str) -> Display:
    table = pd.DataFrame(sorted(selection.curve.items()), columns=["predictors", selection.metric])

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.plot(table["predictors"], table[selection.metric], "o-", color=BLUE, markersize=3)
        axes.axvline(len(selection.kept), color=RED, linewidth=0.9, linestyle=(0, (3, 3)))
        axes.set(xlabel="Predictors kept", ylabel=f"{metric} while selecting")
        axes.locator_params(axis="x", integer=True, nbins=8)

    caption = (
        "The dashed line is the number kept. The choice was made on this curve, so its best value "
        "flatters the model: quote the validated figures."
    )
    title = "Recursive elimination of predictors"
    return Display("elimination", title, caption, draw, (NARROW, 2.7), table)
