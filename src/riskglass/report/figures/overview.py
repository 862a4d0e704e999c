"""The data beside the model: the correlation matrix, histograms and joint plots, all binned."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from riskglass.core.schema import SMALLEST_GROUP, Outcome
from riskglass.core.wording import number
from riskglass.explain.dependence import shown_values
from riskglass.explain.overview import Correlations, Histogram, Joint, OutcomeBands
from riskglass.outcomes.kinds import kind_of
from riskglass.report.figures import labels
from riskglass.report.figures.display import (
    BLUE,
    DOWN_TO_UP,
    GREY,
    INK,
    RED,
    WIDE,
    Display,
    level_colour,
)
from riskglass.report.figures.panels import (
    legend_across,
    rows_height,
    small_panels,
    small_panels_size,
)

_HIDDEN = f"Extreme values, and any bin of fewer than {SMALLEST_GROUP} patients, are left out."


def correlation_matrix(correlations: Correlations) -> Display:
    count, titles = len(correlations.titles), correlations.titles
    below = np.where(np.tri(count, k=-1, dtype=bool), correlations.coefficients, np.nan)

    def draw(figure: Figure) -> None:
        axes, at = figure.subplots(), range(count)
        axes.pcolormesh(at, at, below, cmap=DOWN_TO_UP, vmin=-1, vmax=1, edgecolors="white", lw=0.5)
        for row, column in np.argwhere(np.isfinite(below)):
            value = below[row, column]
            colour = "white" if abs(value) > 0.6 else INK
            axes.text(column, row, number(value), color=colour, ha="center", va="center", size=7)
        labels.name_rows(axes, [f"{labels.fitted(t, 1.8)} ({n + 1})" for n, t in enumerate(titles)])
        axes.set_xticks(at[:-1], [f"({n + 1})" for n in at[:-1]], fontsize=8)
        axes.set_xlim(-0.5, count - 1.5)
        axes.tick_params(length=0)
        axes.spines["bottom"].set_visible(False)

    caption = (
        "Spearman's correlation between the leading predictors; columns are numbered as the rows. "
        "Orange pairs rise together; blue pairs move apart. Predictors with a correlation beyond "
        "about 0.7 carry much the same information, so the model may divide the credit between "
        "them arbitrarily. Categories with more than two levels are not shown."
    )
    table = pd.DataFrame(correlations.coefficients, columns=[f"({n + 1})" for n in range(count)])
    table.insert(0, "variable", [f"({n + 1}) {title}" for n, title in enumerate(titles)])
    size = min(WIDE, 2.6 + 0.5 * count), rows_height(count, 0.4)
    return Display("correlations", "How the predictors go together", caption, draw, size, table)


def histograms(shown: Sequence[Histogram]) -> Display:
    def draw(figure: Figure) -> None:
        for axes, each in zip(small_panels(figure, len(shown), sharey=False), shown, strict=True):
            at = labels.value_axis(axes, each.bins.variable, each.bins.middles)
            gap = 0.7 if each.bins.variable.kind == "categorical" else 0.94
            axes.bar(at, np.nan_to_num(each.counts), gap * each.bins.width, color=BLUE)
            axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
        figure.supylabel("Rows", size=9)

    rows = [
        (each.bins.variable.name, middle, count)
        for each in shown
        for middle, count in zip(
            shown_values(each.bins.variable, each.bins.middles), each.counts, strict=True
        )
    ]
    caption = (
        "The values that the model learned from. It knows most about patients where the bars are "
        f"tall. {_HIDDEN}"
    )
    table = pd.DataFrame(rows, columns=["predictor", "middle", "rows"])
    width, height = small_panels_size(len(shown))
    return Display(
        "histograms", "The leading predictors' values", caption, draw, (width, 0.85 * height), table
    )


def _level_colours(outcome: Outcome) -> list[str]:
    kind = kind_of(outcome)
    return [GREY, RED] if kind.has_event else [*map(level_colour, range(kind.classes))]


def densities(shown: Sequence[OutcomeBands], outcome: Outcome) -> Display:
    colours, kind = _level_colours(outcome), kind_of(outcome)

    def draw(figure: Figure) -> None:
        for axes, bands in zip(small_panels(figure, len(shown), sharey=False), shown, strict=True):
            at, smooth = bands.densities()
            labels.value_axis(axes, bands.variable, at)
            for density, colour in zip(smooth.T, colours, strict=True):
                axes.fill_between(at, density, color=colour, alpha=0.15, linewidth=0)
                axes.plot(at, density, color=colour, linewidth=1.2)
            axes.set_ylim(bottom=0)
            _bare(axes, "left")
        marks = [Line2D([], [], color=colour, linewidth=4) for colour in colours]
        legend_across(figure, marks, [labels.fitted(name, 1.3, 1) for name in kind.class_names])

    caption = (
        f"The density of each leading number, at each level of {outcome.title}"
        f"{kind.phrases.by_when}. Every curve has the same area. The curves are smoothed from "
        f"bands with {SMALLEST_GROUP} patients or more of every level, so they hide fine detail. "
        "The ends include the values beyond them."
    )
    width, height = small_panels_size(len(shown))
    title = "The leading predictors at each outcome"
    return Display("densities", title, caption, draw, (width, 0.85 * height))


def outcome_joint_plot(bands: OutcomeBands, outcome: Outcome) -> Display:
    middles = (bands.edges[1:] + bands.edges[:-1]) / 2
    colours, kind = _level_colours(outcome), kind_of(outcome)

    def draw(figure: Figure) -> None:
        top, axes = figure.subplots(2, sharex=True, height_ratios=(1, 2.6))
        for counts, colour in zip(bands.counts.T, colours, strict=True):
            density = counts / counts.sum() / np.diff(bands.edges)
            top.stairs(density, bands.edges, color=colour, fill=True, alpha=0.15)
            top.stairs(density, bands.edges, color=colour, linewidth=1.2)
        _bare(top, "left")
        top.set_ylabel("Where the\npatients are", size=8)
        for output, colour in enumerate(colours[code] for code in kind.codes):
            seen = [band[output] for band in bands.observed]
            low, share, high = 100 * np.array([(s.low, s.estimate, s.high) for s in seen]).T
            axes.vlines(middles, low, high, colour, linewidth=1)
            axes.plot(middles, share, "o", color=colour, markersize=4)
            axes.plot(middles, 100 * bands.predicted[:, output], color=colour, linewidth=1.2)
        axes.set(ylim=(0, None), ylabel="Share of patients (%)")
        axes.set_xlabel(bands.variable.title_with_unit)
        marks = [Line2D([], [], color=colour, linewidth=4) for colour in colours]
        names = [labels.fitted(level, 1.1) for level in kind.class_names]
        figure.legend(
            marks,
            names,
            loc="outside right upper",
            title=labels.fitted(outcome.title + kind.phrases.by_when, 1.4, 3, size=9),
        )

    caption = (
        f"Above: how {bands.variable.title} is distributed at each level of the outcome. Below: "
        f"the share of patients with {kind.subject} in each band (dots, with 95% intervals), and "
        "the model's average risk for the same patients (line). Nothing is held equal here, and "
        "the model has seen these patients. The outer bands include the values beyond them."
    )
    if outcome.follow_up:
        caption += " The distributions and the shares are weighted for censoring."
    title = "The outcome along a leading predictor"
    return Display("joint-outcome", title, caption, draw, (6.2, 4.0))


def predictor_joint_plot(joint: Joint) -> Display:
    across, up = joint.across.bins, joint.up.bins

    def draw(figure: Figure) -> None:
        (top, spare), (axes, side) = figure.subplots(
            2, 2, sharex="col", sharey="row", width_ratios=(5, 1), height_ratios=(1, 5)
        )
        spare.remove()
        most = np.nanmax(joint.counts)
        axes.pcolormesh(across.edges, up.edges, joint.counts.T, cmap="Blues", vmin=-most / 8)
        axes.plot(across.edges, joint.intercept + joint.slope * across.edges, color=RED)
        top.bar(across.middles, np.nan_to_num(joint.across.counts), 0.94 * across.width, color=BLUE)
        side.barh(up.middles, np.nan_to_num(joint.up.counts), 0.94 * up.width, color=BLUE)
        axes.set(xlim=across.edges[[0, -1]], ylim=up.edges[[0, -1]])
        axes.set(xlabel=across.variable.title_with_unit, ylabel=up.variable.title_with_unit)
        _bare(top, "left")
        _bare(side, "bottom")

    caption = (
        "Darker cells hold more patients; the bars are each predictor's own distribution. The "
        f"line is the least-squares fit (Pearson's r = {number(joint.correlation)}). The model "
        f"knows little about combinations in the blank areas. {_HIDDEN}"
    )
    return Display("joint-predictors", "Two leading predictors together", caption, draw, (4.8, 4.3))


def _bare(axes: Axes, side: str) -> None:
    axes.spines[side].set_visible(False)
    (axes.yaxis if side == "left" else axes.xaxis).set_ticks([])
