"""ROC curves, calibration plots, decision curves and the confusion matrix."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from riskglass.core.records import Floats, Ints
from riskglass.core.wording import percent, with_interval
from riskglass.evaluation.curves import ClassCurves, Curves, RocCurve
from riskglass.evaluation.decisions import DecisionCurve
from riskglass.evaluation.performance import Performance
from riskglass.report.figures.display import (
    BAND,
    BLUE,
    GREY,
    GUIDE,
    INK,
    NARROW,
    RED,
    WIDE,
    Display,
    line_style,
)
from riskglass.report.figures.labels import COLUMN_NAME, fitted, name_columns
from riskglass.report.figures.panels import (
    against_diagonal,
    grid_size,
    in_percent,
    legend_across,
    legend_beside,
    size_with_legend,
    small_panels,
)

_OTHER: dict[str, Any] = {"color": RED, "linewidth": 1.1, "linestyle": (0, (5, 1.5))}
_SHADES = LinearSegmentedColormap.from_list("shades", ["#F7FAFC", "#56B4E9"])
_MEAN = "Mean of the classes"
_STRIP = 0.16  # Of the height of a calibration plot.


def _stacked(key: str, parts: Mapping[str, Mapping[str, Any]]) -> pd.DataFrame:
    frames = [pd.DataFrame({key: name, **columns}) for name, columns in parts.items()]
    return pd.concat(frames, ignore_index=True)


def _roc_label(name: str, curve: RocCurve) -> str:
    return f"{fitted(name, 1.8, 1)}\nAUROC {with_interval(curve.auroc)}"


def _roc_line(axes: Axes, curve: RocCurve, name: str, **style: Any) -> None:
    axes.plot(curve.false_positive_rate, curve.sensitivity, label=_roc_label(name, curve), **style)


def roc(curves: Curves, *, comparator: str = "") -> Display:
    """`comparator` names the model behind the curves' baseline."""
    first, binary = curves.classes[0], curves.macro_roc is None
    lines = {"Model": first.roc} if binary else {each.level: each.roc for each in curves.classes}
    averages = {"Macro average": curves.macro_roc, "Micro average": curves.micro_roc}
    others = {comparator: first.baseline_roc} if binary else averages

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        against_diagonal(axes, "1 − specificity", "Sensitivity")
        for at, (name, curve) in enumerate(lines.items()):
            _roc_line(axes, curve, name, zorder=3, **line_style(at))
        if binary:
            band = first.roc.false_positive_rate, first.roc.low, first.roc.high
            axes.fill_between(*band, color=BLUE, **BAND)
            if first.baseline_roc:
                _roc_line(axes, first.baseline_roc, comparator, **_OTHER)
            axes.legend(loc="lower right", borderaxespad=0.1, fontsize=7.5)
            return
        if curves.macro_roc:
            _roc_line(axes, curves.macro_roc, _MEAN, color=INK, linewidth=0.8)
        legend_beside(axes)

    caption = (
        "The further the curve bows towards the top left, the better patients are told apart. "
        "The diagonal is chance. "
    )
    caption += "Shading is the 95% band." if binary else "Each class is set against all the rest."
    drawn = {name: curve for name, curve in {**lines, **others}.items() if curve}
    table = _stacked("curve", {n: c.model_dump(exclude={"auroc"}) for n, c in drawn.items()})
    names = [_roc_label(name, curve) for name, curve in lines.items()]
    size = (NARROW, NARROW) if binary else size_with_legend([*names, _MEAN])
    return Display("roc", "ROC curve" if binary else "ROC curves", caption, draw, size, table)


def _calibration_panel(axes: Axes, strip: Axes, each: ClassCurves, *, alone: bool) -> None:
    curve, spread = each.calibration, each.distribution
    points = np.array([[g.risk, *g.observed.model_dump().values()] for g in curve.groups])
    risk, observed, low, high = points.reshape(-1, 4).T
    used = spread.edges[1:][spread.events + spread.others > 0]
    reach = np.nanmax([0.01, *used, *curve.risk, *curve.observed, *risk, *observed])
    top = min(1.0, 1.08 * reach)
    axes.plot([0, 1], [0, 1], **GUIDE)
    axes.fill_between(curve.risk, curve.low, curve.high, color=BLUE, **BAND)
    axes.plot(curve.risk, curve.observed, color=BLUE)
    axes.vlines(risk, low, high, color=INK, linewidth=0.7)
    axes.plot(risk, observed, "o", color=INK, markersize=3)
    axes.set(xlim=(0, top), ylim=(0, top), ylabel="Observed rate", xticks=[])
    in_percent(axes, "y", most=6 if alone else 4)
    strip.stairs(spread.events, spread.edges, fill=True, color=RED, alpha=0.85)
    strip.stairs(-spread.others, spread.edges, fill=True, color=GREY, alpha=0.6)
    tallest = 1.1 * max(spread.events.max(), spread.others.max(), 1e-9)
    strip.set(xlim=(0, top), ylim=(-tallest, tallest), xlabel="Predicted risk")
    strip.set_yticks([tallest / 2, -tallest / 2], ["With", "Without"], fontsize=7.5)
    strip.tick_params(axis="y", length=0)
    strip.spines["left"].set_visible(False)
    in_percent(strip, "x", most=6 if alone else 4)
    if not alone:
        axes.set_title(each.level)


def calibration(curves: Curves, *, name: str = "calibration") -> Display:
    count = len(curves.classes)

    def draw(figure: Figure) -> None:
        for each, axes in zip(
            curves.classes, small_panels(figure, count, sharey=False), strict=True
        ):
            strip = axes.inset_axes((0, -1.2 * _STRIP, 1, _STRIP))
            _calibration_panel(axes, strip, each, alone=count == 1)

    what = "the outcome" if count == 1 else "what the panel names"
    caption = (
        "On the diagonal, predicted risks come true; above it they are too low, and below it too "
        "high. The line is a smooth curve with its 95% band, and dots are groups of patients "
        "with 95% intervals. The bars beneath show how risks are spread among patients "
        f"with and without {what}."
    )
    fields = {"risk", "observed", "low", "high"}
    parts = {each.level: each.calibration.model_dump(include=fields) for each in curves.classes}
    size = grid_size(count, height=2.9)
    return Display(name, "Calibration", caption, draw, size, _stacked("level", parts))


def _decision_panel(axes: Axes, curve: DecisionCurve, comparator: str) -> None:
    at, top = curve.thresholds, 1000 * max(curve.prevalence, 1e-4)
    useful = at[np.nan_to_num(curve.model) > curve.prevalence / 100]
    end = min(1.0, max(1.15 * useful.max(initial=0), 2 * curve.prevalence, 0.02))
    axes.plot(at, 1000 * curve.model, color=BLUE, label="Model", zorder=3)
    if curve.baseline is not None:
        axes.plot(at, 1000 * curve.baseline, label=fitted(comparator, 1.8, 1), **_OTHER)
    axes.plot(at, 1000 * curve.treat_all, color=GREY, linewidth=1.1, label="Treat all")
    axes.plot(at, curve.treat_none, color=INK, linewidth=0.9, linestyle=":", label="Treat none")
    axes.set(xlim=(0, end), ylim=(-0.12 * top, 1.12 * top), xlabel="Risk threshold")
    axes.set_ylabel("Net benefit per 1,000 patients")
    axes.locator_params(axis="y", nbins=6, steps=[1, 2, 5, 10])


def decision(curves: Curves, *, comparator: str = "") -> Display:
    count = len(curves.classes)
    (width, height), foot = grid_size(count), 0.3 * (count > 1)

    def draw(figure: Figure) -> None:
        for each, axes in zip(
            curves.classes, small_panels(figure, count, sharey=False), strict=True
        ):
            _decision_panel(axes, each.decision, comparator)
            in_percent(axes, "x", most=6 if count == 1 else 4)
            if count > 1:
                axes.set_title(each.level)
        if count == 1:
            axes.legend(loc="best", borderaxespad=0.1, fontsize=7.5)
        else:
            legend_across(figure, *axes.get_legend_handles_labels(), below=True)

    caption = (
        "Net benefit counts the cases found, less the false alarms weighted by the odds of the "
        "threshold. The model helps only at thresholds where its line is above both treating all "
        "and treating none. “Treat” stands for any action, such as a further test."
    )
    parts = {
        each.level: each.decision.model_dump(exclude={"prevalence"}, exclude_none=True)
        for each in curves.classes
    }
    size = (width, height + foot)
    title = "Decision curve" + ("s" if count > 1 else "")
    return Display("decision", title, caption, draw, size, _stacked("level", parts))


def whole_counts(confusion: Floats) -> Ints:
    """Counts averaged over repeats, rounded so that each row keeps its total."""
    reached = np.rint(confusion.cumsum(axis=1))
    return np.asarray(np.diff(reached, axis=1, prepend=0), dtype=np.int64)


def confusion(performance: Performance) -> Display:
    levels, binary = performance.levels, performance.threshold is not None
    order = [1, 0] if binary else list(range(len(levels)))
    exact = performance.confusion[np.ix_(order, order)]
    shares = exact / np.maximum(exact.sum(1, keepdims=True), 1e-12)
    exact = performance.people[np.ix_(order, order)]
    counts = whole_counts(exact)
    true = [levels[at] for at in order]
    called = ["Positive", "Negative"] if binary else true
    meanings = [["cases found", "cases missed"], ["false alarms", "rightly cleared"]]
    side = NARROW if binary else min(WIDE, 2.0 + 0.65 * len(levels))

    def draw(figure: Figure) -> None:
        axes, cells = figure.subplots(), range(len(levels))
        axes.pcolormesh(
            cells, cells, shares, cmap=_SHADES, vmin=0, vmax=1, edgecolors="white", linewidth=2
        )
        for (y, x), count in np.ndenumerate(counts):
            size = 15 if binary else 10 if len(levels) < 8 else 7
            axes.text(x, y, f"{count:,}", size=size, weight="bold", ha="center")
            words = percent(shares[y, x]) + (f"\n{meanings[y][x]}" if binary else "")
            axes.text(x, y + 0.06, words, size=min(size, 8), va="top", ha="center")
        _name_axes(axes, true, called, binary=binary)

    caption = "Percentages are of each true outcome, so each row adds up to 100%."
    if performance.threshold is not None:
        about = percent(performance.threshold, 1)
        caption = f"Positive means a risk at or above the threshold, about {about}. {caption}"
    if performance.counts is not None:
        caption += " Counts are of people, and percentages are weighted."
    if not np.allclose(exact, counts):
        caption += " Counts are averaged over repeats of the validation."
    table = pd.DataFrame(exact, columns=[f"called {name}" for name in called])
    table.insert(0, "true outcome", true)
    return Display("confusion", "Confusion matrix", caption, draw, (side, side), table)


def _name_axes(axes: Axes, true: list[str], called: list[str], *, binary: bool) -> None:
    name_columns(axes, called)
    down = [fitted(name, 1.25 if binary else COLUMN_NAME) for name in true]
    axes.set_yticks(range(len(true)), down, fontsize=8, rotation=90 * binary, va="center")
    axes.set(ylim=(len(true) - 0.5, -0.5), ylabel="True outcome")
    axes.set_xlabel("The model’s call" if binary else "Most probable class")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
