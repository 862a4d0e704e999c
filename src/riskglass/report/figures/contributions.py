"""Shapley values over many patients: importance bars, beeswarm, layered violin and heatmap."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import gaussian_filter1d

from riskglass.core.observations import count_patients, reached_by
from riskglass.core.records import Floats
from riskglass.core.schema import SMALLEST_GROUP, Variable
from riskglass.core.wording import counted, number
from riskglass.explain.explanation import Explanation
from riskglass.explain.words import risk_of
from riskglass.report.figures import labels
from riskglass.report.figures.display import (
    BLUE,
    DOWN_TO_UP,
    GREY,
    INK,
    LOW_TO_HIGH,
    RED,
    WIDE,
    Display,
    level_colour,
)
from riskglass.report.figures.labels import featured, left_out, main_level, ranked, unit_of
from riskglass.report.figures.panels import legend_across, rows_height

_UNORDERED = "#7A5195"
_MOST_DOTS = 1000


def importance_bars(explanation: Explanation) -> Display:
    schema, places = explanation.schema, ranked(explanation)
    factor, unit = unit_of(explanation)
    outputs, size = featured(explanation), factor * explanation.importance
    limits = [[(each.low, each.high) for each in row] for row in explanation.importance_estimates]
    low, high = factor * np.moveaxis(np.array(limits), -1, 0)
    ends = np.fmax(size, high)

    def draw(figure: Figure) -> None:
        axes, height, key = figure.subplots(), 0.72 / len(outputs), {}
        for turn, output in enumerate(outputs):
            at = np.arange(len(places)) + (turn - (len(outputs) - 1) / 2) * height
            name = labels.fitted(schema.outcome.risk_levels[output], 1.6, 1)
            bars = axes.barh(at, size[places, output], height, color=level_colour(output))
            axes.hlines(at, low[places, output], high[places, output], INK, linewidth=0.8)
            key[name + " " * turn] = bars
        if explanation.kind.has_event:
            digits = 1 if factor > 1 and size.max() >= 1 else 2
            for row, place in enumerate(places):
                text = f" {number(size[place, 0], digits)}"
                axes.text(ends[place, 0], row, text, va="center", size=8)
        else:
            legend_across(figure, list(key.values()), list(key))
        labels.name_rows(axes, [labels.fitted(schema.predictors[p].title) for p in places])
        axes.set_xlim(0, 1.1 * ends.max() or 1)
        axes.set_xlabel(f"Average size of contribution ({unit})")

    table = pd.DataFrame(explanation.importance, columns=list(schema.outcome.risk_levels))
    table = table.add_prefix("mean_absolute_contribution_")
    table.insert(0, "predictor", schema.names)
    meaning = (
        "the predictor says much about the risk"
        if explanation.conditional
        else "the model leans on the predictor"
    )
    caption = (
        f"Each bar is how far a predictor moves a patient's predicted risk, up or down, averaged "
        f"over {counted(len(explanation.patients), 'patient')} (the mean absolute Shapley value). "
        "Lines are 95% intervals for the choice of patients, with the model taken as fixed. "
        f"A long bar means that {meaning}, not that it is a cause. "
        "A rare finding can matter greatly to those who have it and still have a short bar."
    ) + _omissions(explanation, places)
    table = table.iloc[np.argsort(-size.mean(axis=1), kind="stable")]
    shape = WIDE, rows_height(len(places), 0.7 if explanation.kind.has_event else 1.2)
    return Display("importance", "What moves the predicted risk", caption, draw, shape, table)


def beeswarm(explanation: Explanation) -> Display:
    def row(axes: Axes, at: int, parts: Floats, shade: Floats, ordered: bool) -> None:
        step = -(-len(parts) // _MOST_DOTS)
        parts, shade = parts[::step], shade[::step]
        colours = LOW_TO_HIGH.with_extremes(bad=INK)(shade) if ordered else _UNORDERED
        size = 7 if len(parts) > 300 else 11
        axes.scatter(parts, at + _swarm(parts), size, colours, linewidths=0, rasterized=True)

    caption = (
        "Each dot is one patient. Dots to the right of the line raise that patient's predicted "
        "risk, and dots to the left lower it. Colour is the patient's own value, so orange on the "
        "right means that high values are associated with higher risk. Dots pile up where many "
        "patients are alike."
    )
    return _by_row(explanation, "beeswarm", "Which way each predictor moves risk", caption, row)


def layered_violin(explanation: Explanation) -> Display:
    def row(axes: Axes, at: int, parts: Floats, shade: Floats, ordered: bool) -> None:
        margin = 0.12 * np.ptp(parts) or 1e-3
        edges = np.linspace(parts.min() - margin, parts.max() + margin, 81)
        layer = (
            np.where(np.isnan(shade), 5, np.minimum(shade * 5, 4) // 1) if ordered else 0 * parts
        )
        counts = np.histogram2d(layer, parts, [np.arange(7) - 0.5, edges])[0]
        widths = gaussian_filter1d(counts, 2.5, axis=1, mode="constant").cumsum(axis=0)
        widths *= 0.42 / widths.max()
        colours = [*LOW_TO_HIGH(np.linspace(0, 1, 5)), INK] if ordered else [_UNORDERED] * 6
        middles = (edges[1:] + edges[:-1]) / 2
        for each in np.flatnonzero(counts.sum(axis=1))[::-1]:
            width = widths[each]
            axes.fill_between(middles, at - width, at + width, color=colours[each], linewidth=0)

    caption = (
        "Each shape is widest where most patients' contributions lie. Its layers are the "
        "patients' own values, from low (blue) to high (orange), so the colour of a tail shows "
        "which values are associated with a higher or a lower risk."
    )
    return _by_row(explanation, "violin", "The spread of each contribution", caption, row)


def heatmap(explanation: Explanation, *, output: int | None = None) -> Display:
    schema, places = explanation.schema, ranked(explanation)
    factor, unit = unit_of(explanation)
    output = main_level(explanation) if output is None else output
    order = np.argsort(explanation.prediction[:, output], kind="stable")
    parts = factor * explanation.contributions[order][:, places, output].T
    limit = float(np.quantile(np.abs(parts), 0.99)) or 1.0

    def draw(figure: Figure) -> None:
        (top, spare), (axes, side) = figure.subplots(
            2, 2, sharex="col", width_ratios=(9, 1), height_ratios=(3, max(len(places), 3))
        )
        spare.remove()
        labels.name_level(figure, schema.outcome, output)
        top.plot(factor * explanation.prediction[order, output], color=INK)
        top.axhline(factor * explanation.baseline[output], color=GREY, lw=0.8, ls="--")
        top.set_ylabel("Risk (%)" if factor > 1 else "Log-odds")
        image = axes.imshow(
            parts,
            DOWN_TO_UP,
            vmin=-limit,
            vmax=limit,
            aspect="auto",
            interpolation="nearest",
        )
        labels.name_rows(axes, [labels.fitted(schema.predictors[p].title) for p in places])
        axes.set_xlabel("Patients, from lowest to highest risk")
        side.barh(range(len(places)), np.abs(parts).mean(axis=1), 0.6, color=INK)
        side.set_ylim(axes.get_ylim())
        side.set_axis_off()
        figure.colorbar(image, ax=side, label=f"Contribution ({unit})", extend="both", fraction=0.3)

    caption = (
        f"Each column is one patient, in order of the predicted "
        f"{risk_of(schema.outcome, output)} (the curve on top; the dashed line is the average). "
        "Orange cells raise that patient's risk and blue cells lower it. The bars on the right are "
        "each predictor's average size of contribution."
    ) + left_out(len(places), len(schema.names))
    shape = WIDE, rows_height(len(places), 1.7)
    return Display("heatmap", "Every patient's contributions", caption, draw, shape, private=True)


def trimmed(explanation: Explanation, place: int, output: int) -> Floats:
    """The few most extreme values at each end are drawn in, so that none is one patient's."""
    parts = explanation.contributions[:, place, output]
    count = min(SMALLEST_GROUP, (count_patients(explanation.owners) + 1) // 2)
    return np.clip(parts, *reached_by(parts, explanation.owners, count))


def _by_row(
    explanation: Explanation,
    name: str,
    title: str,
    caption: str,
    row: Callable[[Axes, int, Floats, Floats, bool], None],
) -> Display:
    """A row for each predictor and a panel for each level, with the key to the colours."""
    schema, places = explanation.schema, ranked(explanation)
    outputs, (factor, unit) = featured(explanation), unit_of(explanation)
    variables = [schema.predictors[place] for place in places]
    shades = [_shade(schema.predictors[p], explanation.patients[:, p]) for p in places]

    def draw(figure: Figure) -> None:
        panels = figure.subplots(1, len(outputs), sharex=True, sharey=True, squeeze=False)[0]
        for axes, output in zip(panels, outputs, strict=True):
            axes.axvline(0, color=GREY, linewidth=0.8, zorder=0)
            for at, place in enumerate(places):
                parts = factor * trimmed(explanation, place, output)
                row(axes, at, parts, shades[at], _has_order(variables[at]))
            labels.name_rows(axes, [_row_name(variable) for variable in variables])
            axes.xaxis.set_major_locator(
                MaxNLocator(8 if len(outputs) == 1 else 4, steps=[1, 2, 5, 10])
            )
            if not explanation.kind.has_event:
                axes.set_title(schema.outcome.levels[output], loc="center")
        if len(outputs) == 1:
            panels[0].set_xlabel(f"Contribution to predicted risk ({unit})")
        else:
            figure.supxlabel(f"Contribution to each level's risk ({unit})", size=9)
        _key(figure, variables, shades)

    if explanation.groups:
        caption += " A group is coloured by its first predictor."
    caption += (
        f" For privacy, the {SMALLEST_GROUP - 1} most extreme patients at each end of a row are "
        "drawn with the next one."
    ) + _omissions(explanation, places)
    return Display(name, title, caption, draw, (WIDE, 1.2 + 0.34 * max(len(places), 2)))


def _key(figure: Figure, variables: list[Variable], shades: list[Floats]) -> None:
    ordered = [shade for v, shade in zip(variables, shades, strict=True) if _has_order(v)]
    key = {"Low value": BLUE, "Middle": to_hex(LOW_TO_HIGH(0.5)), "High value": RED}
    key = key if ordered else {}
    if any(np.isnan(shade).any() for shade in ordered):
        key["Not recorded"] = INK
    if len(ordered) < len(variables):
        key["Several categories"] = _UNORDERED
    marks = [Line2D([], [], color=colour, marker="o", ls="") for colour in key.values()]
    legend_across(figure, marks, list(key))


def _has_order(variable: Variable) -> bool:
    return variable.kind != "categorical" or len(variable.levels) <= 2


def _row_name(variable: Variable) -> str:
    if variable.kind != "categorical" or len(variable.levels) != 2:
        return labels.fitted(variable.title)
    high = labels.fitted(variable.levels[1], 1.5, 1)
    return f"{labels.fitted(variable.title, lines=1)}\n(orange: {high})"


def _shade(variable: Variable, column: Floats) -> Floats:
    """From 0 to 1 by rank, so that a colour gives away no value. Missing stays NaN."""
    if variable.kind == "categorical":
        return column / max(len(variable.levels) - 1, 1)
    ranks = pd.Series(column).rank()
    span = ranks.max() - ranks.min()
    return np.asarray((ranks - ranks.min()) / span if span > 0 else 0 * ranks + 0.5, dtype=float)


def _swarm(parts: Floats) -> Floats:
    """Offsets that stack dots of about the same contribution on both sides of their row."""
    cell = np.round(60 * (parts - parts.min()) / (np.ptp(parts) or 1))
    turn = pd.Series(cell).groupby(cell).cumcount().to_numpy()
    offsets: Floats = np.ceil(turn / 2) * np.where(turn % 2, 1.0, -1.0)
    return offsets * min(0.38 / max(float(np.abs(offsets).max()), 1), 0.08)


def _omissions(explanation: Explanation, places: list[int]) -> str:
    levels, shown = len(explanation.baseline), len(featured(explanation))
    text = left_out(len(places), len(explanation.schema.names))
    if shown < levels:
        text += f" Of the outcome's {levels} levels, the {shown} whose risks move most are shown."
    return text
