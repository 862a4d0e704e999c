"""Risk along predictors: partial dependence with ALE, ICE, two-way maps and Shapley dependence."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from riskglass.core.records import Floats
from riskglass.core.schema import SMALLEST_GROUP, Outcome, Variable
from riskglass.core.wording import counted, figures, number
from riskglass.explain.dependence import Dependence, Surface
from riskglass.explain.explanation import Explanation
from riskglass.explain.words import main_output, risk_of
from riskglass.outcomes.kinds import kind_of
from riskglass.report.figures import labels
from riskglass.report.figures.contributions import trimmed
from riskglass.report.figures.display import BLUE, GREY, INK, PALETTE, RED, WIDE, Display
from riskglass.report.figures.labels import main_level, unit_of
from riskglass.report.figures.panels import legend_across, small_panels, small_panels_size

_MOST_LINES = 80


def partial_dependence(curves: Sequence[Dependence]) -> Display:
    outcome = curves[0].outcome
    swing = sum(np.ptp(curve.partial, axis=0) for curve in curves)
    outputs = sorted(np.argsort(-np.asarray(swing), kind="stable")[: len(PALETTE)].tolist())
    local = any(curve.accumulated is not None for curve in curves)

    def draw(figure: Figure) -> None:
        panels = small_panels(figure, len(curves))
        for axes, curve in zip(panels, curves, strict=True):
            at = labels.value_axis(axes, curve.variable, curve.grid)
            for turn, output in enumerate(outputs):
                colour, risk = PALETTE[turn], 100 * curve.partial[:, output]
                if curve.accumulated is None:
                    width = 0.7 / len(outputs)
                    axes.bar(
                        at + (turn - (len(outputs) - 1) / 2) * width, risk, width, color=colour
                    )
                else:
                    axes.plot(at, risk, color=colour)
                    axes.plot(at, 100 * curve.accumulated[:, output], "--", color=colour, lw=1)
            axes.grid(axis="y")
        panels[0].set_ylim(0, min(panels[0].get_ylim()[1], 100))
        figure.supylabel("Average predicted risk (%)", size=9)
        _key(figure, outcome, outputs, local)

    caption = _dependence_caption(outcome, local)
    if len(outputs) < len(outcome.risk_levels):
        caption += f" The {len(outputs)} levels whose risks move most are shown."
    table = pd.concat([curve.frame() for curve in curves], ignore_index=True)
    title = "How risk changes with " + ("each leading predictor" if curves[1:] else "a predictor")
    return Display(
        "partial-dependence", title, caption, draw, small_panels_size(len(curves)), table
    )


def individual_curves(curves: Sequence[Dependence], *, output: int | None = None) -> Display:
    outcome = curves[0].outcome
    if output is None:
        swing = np.sum([np.ptp(curve.partial, axis=0) for curve in curves], axis=0)
        output = main_output(outcome, swing, curves[0].partial.mean(axis=0))
    step = -(-len(curves[0].individual) // _MOST_LINES)

    def draw(figure: Figure) -> None:
        for axes, curve in zip(small_panels(figure, len(curves)), curves, strict=True):
            at = labels.value_axis(axes, curve.variable, curve.grid)
            lines = [
                np.column_stack([at, 100 * own]) for own in curve.individual[::step, :, output]
            ]
            axes.add_collection(LineCollection(lines, colors=BLUE, linewidths=0.5, alpha=0.3))
            axes.plot(at, 100 * curve.partial[:, output], color=INK, linewidth=2)
        figure.supylabel("Predicted risk (%)", size=9)
        labels.name_level(figure, outcome, output)

    caption = (
        f"Each thin line follows one of {counted(len(curves[0].individual[::step]), 'patient')}: "
        f"their {risk_of(outcome, output)} as one value is varied and the others are "
        "kept (individual conditional expectation, ICE). The thick line is the average. Lines "
        "that cross show that the association differs between patients."
    )
    size = small_panels_size(len(curves))
    return Display("ice", "Each patient's own curve", caption, draw, size, private=True)


def shapley_dependence(
    explanation: Explanation, grids: Mapping[int, Floats], *, output: int | None = None
) -> Display:
    """`grids` gives the axis of each predictor, by its place. Patients beyond it are left out."""
    schema, (factor, unit) = explanation.schema, unit_of(explanation)
    output = main_level(explanation) if output is None else output

    def draw(figure: Figure) -> None:
        for axes, place in zip(small_panels(figure, len(grids)), grids, strict=True):
            variable, grid = schema.predictors[place], grids[place]
            at = labels.value_axis(axes, variable, grid)
            x = explanation.patients[:, place]
            y = factor * trimmed(explanation, place, output)
            if variable.kind == "categorical":
                shown = np.isin(x, grid)
                x = np.searchsorted(grid, x) + np.random.default_rng(0).uniform(-0.25, 0.25, len(x))
            else:
                shown = (x >= at[0]) & (x <= at[-1])
            axes.axhline(0, color=GREY, linewidth=0.8, zorder=0)
            colours = np.where(y[shown] > 0, RED, BLUE)
            axes.scatter(x[shown], y[shown], 7, colours, alpha=0.55, linewidths=0, rasterized=True)
        figure.supylabel(f"Contribution ({unit})", size=9)
        labels.name_level(figure, schema.outcome, output)

    caption = (
        "Each dot is one patient: their own value, and how far it raises (orange) or lowers (blue) "
        f"their predicted {risk_of(schema.outcome, output)}. Where the dots cross the "
        "line, the value changes from lowering it to raising it. Vertical spread "
        "means that the same value counts for more in some patients than in others. Missing, "
        "rare and extreme values are left out."
    )
    size = small_panels_size(len(grids))
    return Display("contribution-by-value", "What each value contributes", caption, draw, size)


def two_way_dependence(surface: Surface, *, output: int | None = None) -> Display:
    if output is None:
        cells = surface.partial.reshape(surface.supported.size, -1)
        output = main_output(surface.outcome, np.ptp(cells, axis=0), cells.mean(axis=0))
    risk, name = 100 * surface.partial[:, :, output], risk_of(surface.outcome, output)
    digits, (down, across) = int(risk.max() < 10), risk.shape

    def draw(figure: Figure) -> None:
        axes, top = figure.subplots(), risk.max() or 1.0
        axes.pcolormesh(
            range(across),
            range(down),
            np.where(surface.supported, risk, np.nan),
            cmap="Oranges",
            vmin=0,
            vmax=1.15 * top,
        )
        for (row, column), value in np.ndenumerate(risk):
            text, colour = number(value, digits), "white" if value > 0.75 * top else INK
            if not surface.supported[row, column]:
                text, colour = f"({text})", GREY
            axes.text(column, row, text, color=colour, ha="center", va="center", size=8)
        rows, columns = surface.variables
        first, second = map(_ticks, surface.variables, surface.grids)
        labels.name_columns(axes, second)
        axes.set_yticks(range(down), [labels.fitted(name, 1.3, 1) for name in first], fontsize=8)
        axes.set(ylabel=rows.title_with_unit, xlabel=columns.title_with_unit)
        axes.set_title(f"Average {name} (%)", size=8.5)

    caption = (
        f"Each cell is the model's average {name} if every patient had both values "
        f"(two-way partial dependence). Fewer than {SMALLEST_GROUP} patients are near a cell in "
        "brackets, so that figure is the model's guess."
    )
    size = min(WIDE, 3.2 + 0.4 * across), 2.1 + 0.24 * max(down, 4)
    title = "Risk by two predictors together"
    return Display("two-way-dependence", title, caption, draw, size, surface.frame())


def _dependence_caption(outcome: Outcome, local: bool) -> str:
    caption = (
        f"The model's average {_subject(outcome)} if every patient had the value on the "
        "horizontal axis and kept their other values (partial dependence). "
    )
    if local:
        caption += (
            "The dashed line asks the same of only those patients who are near that value "
            "(accumulated local effects). Where the two lines part, the predictor is tied to "
            "others and the dashed one is the safer guide. Axes leave out the extremes. "
        )
    caption += "These are associations, not the effects of changing a value."
    return caption


def _ticks(variable: Variable, grid: Floats) -> list[str]:
    if variable.kind == "categorical":
        return [variable.levels[int(code)] for code in grid]
    return [figures(value) for value in grid]


def _subject(outcome: Outcome) -> str:
    kind = kind_of(outcome)
    return f"{kind.phrases.noun} of {kind.subject}"


def _key(figure: Figure, outcome: Outcome, outputs: list[int], local: bool) -> None:
    marks, names, ink = [], [], BLUE
    if not kind_of(outcome).has_event:
        ink = INK
        marks = [Line2D([], [], color=colour, lw=4) for colour in PALETTE[: len(outputs)]]
        names = [labels.fitted(outcome.levels[output], 1.3, 1) for output in outputs]
    if local:
        marks += [Line2D([], [], color=ink), Line2D([], [], color=ink, ls="--", lw=1)]
        names += ["All patients", "Patients near that value"]
    legend_across(figure, marks, names)
