"""Each class over repeated runs, and the price of weighting severe classes."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from riskglass.core.records import Floats
from riskglass.figures.display import BAND, BLUE, INK, RED, WIDE, Display, line_style
from riskglass.figures.labels import fitted, name_rows
from riskglass.figures.panels import in_percent, legend_under, rows_height
from riskglass.validate.screening import TradeOff


def runs(name: str, measures: Mapping[str, Floats], levels: Sequence[str]) -> Display:
    def draw(figure: Figure) -> None:
        panels = figure.subplots(1, len(measures), sharey=True)
        for axes, (title, values) in zip(panels, measures.items(), strict=True):
            for place, own in enumerate(values.T):
                if len(known := own[~np.isnan(own)]):
                    axes.plot(known, [place] * len(known), "o", color=BLUE, alpha=0.35, ms=4)
                    axes.plot(known.mean(), place, "|", color=INK, ms=12)
            axes.set(title=title, xlim=(-0.05, 1.05))
            axes.grid(axis="x")
            in_percent(axes, "x", most=3)
            name_rows(axes, [fitted(level, 1.6) for level in levels])

    caption = (
        "Each dot is one model on its own held-out patients, and the bar is their mean. Runs share "
        "patients, so their spread is not a confidence interval."
    )
    return Display(name, "Each class, run by run", caption, draw, (WIDE, rows_height(len(levels))))


def severity_weights(name: str, found: Sequence[TradeOff], levels: Sequence[str]) -> Display:
    weights = [each.weight for each in found]

    def draw(figure: Figure) -> None:
        errors, classes = figure.subplots(1, 2, sharey=True)
        kinds = {"Cases missed": "missed", "False alarms": "false_alarms"}
        for (label, kind), colour, mark in zip(kinds.items(), (RED, BLUE), "os", strict=True):
            own = [getattr(each, kind) for each in found]
            errors.plot(weights, [x.estimate for x in own], marker=mark, color=colour, label=label)
            band = [x.low for x in own], [x.high for x in own]
            errors.fill_between(weights, *band, color=colour, **BAND)
        for at, level in enumerate(levels):
            shares = [each.sensitivity[at].estimate for each in found]
            classes.plot(weights, shares, marker=".", label=fitted(level, 1.0, 1), **line_style(at))
        for axes, title in ((errors, "The trade-off"), (classes, "Sensitivity for each class")):
            axes.set(title=title, xlabel="Weight of each step in severity", ylim=(-0.03, 1.03))
            axes.set_xticks(weights, [f"{weight:g}" for weight in weights])
            legend_under(axes, ncols=2, columnspacing=1)
            in_percent(axes, "y")

    caption = "On held-out patients, with 95% bands. A weight of 1 calls the most probable class."
    size = WIDE, 3.1 + 0.1 * len(levels)
    return Display(name, "Fewer missed cases, more false alarms", caption, draw, size)
