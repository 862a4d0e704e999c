"""Cumulative incidence by group of risk, with the numbers at risk."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from riskglass.core.schema import SMALLEST_GROUP, FollowUp
from riskglass.evaluation.follow_up import FollowUpResults, GroupIncidence
from riskglass.report.figures.display import BAND, BLUE, GREEN, ORANGE, RED, Display, line_style
from riskglass.report.figures.panels import in_percent

_COLOURS = {1: [BLUE], 2: [BLUE, RED], 3: [BLUE, ORANGE, RED], 4: [BLUE, GREEN, ORANGE, RED]}


def _name(group: GroupIncidence) -> str:
    low, high = (f"{100 * end:.2g}%" if end < 1 else "" for end in (group.low, group.high))
    if not group.low:
        return f"Under {high}" if high else "All patients"
    return f"{low} to under {high}" if high else f"{low} or more"


def _at_risk(count: int) -> str:
    return f"{count:,}" if count else f"<{SMALLEST_GROUP}"


def _numbers_at_risk(axes: Axes, found: FollowUpResults) -> None:
    groups = found.groups[::-1]
    for line, group in enumerate(groups):
        for tick, count in zip(found.ticks, group.at_risk, strict=True):
            axes.text(tick, line, _at_risk(count), ha="center", va="center", size=8)
    axes.set_yticks(range(len(groups)), map(_name, groups), fontsize=8)
    axes.set(ylim=(len(groups) - 0.5, -0.5))
    axes.set_title("Patients at risk", size=8.5, pad=3)
    axes.tick_params(length=0, labelbottom=False, pad=10)
    axes.spines[:].set_visible(False)


def incidence(follow_up: FollowUp, found: FollowUpResults) -> Display:
    groups, last = found.groups, found.ticks[-1]
    horizons = [each.horizon for each in found.horizons]

    def draw(figure: Figure) -> None:
        axes, below = figure.subplots(2, sharex=True, height_ratios=(3, 0.19 * len(groups)))
        for turn, (group, colour) in enumerate(zip(groups, _COLOURS[len(groups)], strict=True)):
            points = [(0, 0, 0), *((each.low, each.estimate, each.high) for each in group.observed)]
            times, (low, seen, high) = [0, *group.times], np.array(points).T
            style = line_style(turn) | {"color": colour, "marker": "o", "markersize": 3}
            axes.fill_between(times, low, high, color=colour, **BAND)
            axes.plot(times, seen, label=_name(group), **style)
            axes.plot(horizons, group.predicted, "D", color=colour, markerfacecolor="none")
        axes.set(xlim=(-0.03 * last, 1.03 * last), ylim=(0, None), ylabel="Cumulative incidence")
        axes.set_xticks(found.ticks, [f"{tick:g}" for tick in found.ticks])
        axes.set_xlabel(f"Follow-up ({follow_up.unit})" if follow_up.unit else "Follow-up")
        axes.tick_params(labelbottom=True)
        in_percent(axes, "y")
        title = f"Predicted risk by {follow_up.duration(follow_up.horizons[0])}"
        axes.legend(loc="upper left", title=title, title_fontsize=8, reverse=True, alignment="left")
        _numbers_at_risk(below, found)

    caption = (
        "Patients are grouped at the quartiles of their held-out risk; a group with too few events "
        "is joined to its neighbour. Dots are the observed incidence, with a 95% band, and "
        "diamonds the mean predicted risk. To protect patients, dots are at round times with "
        "five events or more between them, and numbers at risk are rounded to the nearest five."
    )
    rows = [
        (_name(group), time, seen.estimate, seen.low, seen.high)
        for group in groups
        for time, seen in zip(group.times, group.observed, strict=True)
    ]
    table = pd.DataFrame(rows, columns=["group", "time", "incidence", "low", "high"])
    size = (6.2, 3.9 + 0.19 * len(groups))
    return Display(
        "incidence", "Cumulative incidence by predicted risk", caption, draw, size, table
    )
