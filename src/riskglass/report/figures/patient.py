"""One patient's Shapley values: the waterfall and the force plot."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from riskglass.core.records import Floats
from riskglass.core.wording import number, percent
from riskglass.explain.explanation import Explanation
from riskglass.explain.words import digits_for, likeliest, risk_of
from riskglass.report.figures import labels
from riskglass.report.figures.display import BLUE, GREY, INK, RED, WIDE, Display
from riskglass.report.figures.labels import unit_of
from riskglass.report.figures.panels import rows_height

_MOST_STEPS = 10
_KEY = 0.46 * WIDE  # Each column of the force plot's key.


@dataclass(frozen=True)
class Subject:
    """Whom a figure is about: `stem` ends its file's name. Only a composite is not `private`."""

    row: int
    title: str
    stem: str
    private: bool = True
    output: int | None = None


@dataclass(frozen=True)
class _Steps:
    """The largest contributions, then the sum of the rest, in the units of the axis."""

    titles: list[str]
    values: list[str]
    sizes: Floats
    start: float
    digits: int
    in_risk: bool
    axis: str

    @property
    def end(self) -> float:
        return self.start + float(self.sizes.sum())

    def total(self, value: float) -> str:
        return percent(value / 100, self.digits) if self.in_risk else number(value)

    def change(self, size: float) -> str:
        text = number(size, self.digits + 1 if self.in_risk else 2)
        return f"+{text}" if size > 0 and text.strip("0.") else text

    def table(self) -> pd.DataFrame:
        sizes = self.sizes / (100 if self.in_risk else 1)
        return pd.DataFrame({"predictor": self.titles, "value": self.values, "contribution": sizes})


def waterfall(explanation: Explanation, subject: Subject, *, words: str = "") -> Display:
    steps = _steps(explanation, subject)
    ends = steps.start + np.cumsum(np.append(0, steps.sizes))
    rows = len(steps.sizes)

    def draw(figure: Figure) -> None:
        axes, colours = figure.subplots(), np.where(steps.sizes > 0, RED, BLUE)
        axes.barh(range(1, rows + 1), steps.sizes, 0.62, left=ends[:-1], color=colours)
        axes.vlines(ends, np.arange(rows + 1), np.arange(rows + 1) + 1, GREY, linewidth=0.7)
        for row, size in enumerate(steps.sizes, start=1):
            _note(axes, steps.change(size), max(ends[row - 1], ends[row]), row, size=8)
        for row, value in ((0, steps.start), (rows + 1, steps.end)):
            axes.plot(value, row, "D", color=INK, markersize=5)
            _note(axes, steps.total(value), value, row, weight="bold")
        named = [_named(*pair) for pair in zip(steps.titles, steps.values, strict=True)]
        labels.name_rows(axes, ["Average", *named, "This patient"])
        for label in (axes.get_yticklabels()[0], axes.get_yticklabels()[-1]):
            label.set_fontweight("bold")
        span = np.ptp(ends) or 1.0
        low, high = ends.min() - 0.06 * span, ends.max() + 0.16 * span
        _risk_axis(axes, steps, low, high)

    caption = (
        "Read from the top. The prediction starts at the average, each of the patient's values "
        "moves it up (orange) or down (blue), and it ends at this patient's own. The steps are "
        "Shapley values, and add up exactly."
    )
    if steps.in_risk and (ends.min() < 0 or ends.max() > 100):
        caption += " The running total may pass 0% or 100%: only its start and end are risks."
    return Display(
        f"waterfall-{subject.stem}",
        f"{subject.title}: from the average to this patient's risk",
        f"{caption} {words}".strip(),
        draw,
        (WIDE, rows_height(rows + 2, 0.7)),
        steps.table(),
        subject.private,
    )


def force(explanation: Explanation, subject: Subject) -> Display:
    steps = _steps(explanation, subject)
    sides = [np.flatnonzero(steps.sizes > 0), np.flatnonzero(steps.sizes < 0)]
    low, high = (steps.end - steps.sizes[side].sum() for side in sides)
    span, lines = (high - low) or 1.0, max(*map(len, sides), 1)

    def draw(figure: Figure) -> None:
        axes, key = figure.subplots(2, height_ratios=(5, lines + 1))
        key.set(ylim=(lines + 0.5, -0.5), xlim=(0, 1))
        key.set_axis_off()
        for side, colour, x, way in zip(sides, (RED, BLUE), (0, 0.52), ("up", "down"), strict=True):
            key.text(
                x, 0, f"Pushing {way}" if len(side) else "", color=colour, weight="bold", size=8
            )
            tip = steps.end
            for line, step in enumerate(side, start=1):
                _arrow(axes, tip, steps.sizes[step], span, colour, chr(ord("A") + step))
                tip -= steps.sizes[step]
                letter, change = chr(ord("A") + step), steps.change(steps.sizes[step])
                room = _KEY - labels.text_width(f"{letter}   ({change})")
                name = _named(steps.titles[step], steps.values[step], room, joint=": ")
                text = f"{letter}  {name} ({change})"
                key.text(x, line, text, size=8).set_in_layout(False)
        axes.plot([steps.end] * 2, [-0.5, 0.75], color=INK, linewidth=1.4)
        axes.plot([steps.start] * 2, [-0.75, -0.5], color=GREY, linewidth=1.4)
        centred = {"ha": "center", "va": "center", "size": 8.5}
        axes.text(steps.end, 1.1, f"This patient: {steps.total(steps.end)}", centred, weight="bold")
        axes.text(steps.start, -1.1, f"Average: {steps.total(steps.start)}", centred)
        axes.set(ylim=(-1.5, 1.4), yticks=[])
        axes.spines["left"].set_visible(False)
        _risk_axis(axes, steps, low - 0.1 * span, high + 0.1 * span)

    caption = (
        "Orange arrows push the prediction up and blue arrows push it down; they meet at this "
        "patient's own. An arrow's length is its Shapley value, given in brackets below, where "
        "each side's arrows are listed from the middle outward."
    )
    title = f"{subject.title}: what pushes the risk up and down"
    size = WIDE, 1.75 + 0.17 * lines
    return Display(f"force-{subject.stem}", title, caption, draw, size, private=subject.private)


def _steps(explanation: Explanation, subject: Subject) -> _Steps:
    schema, row = explanation.schema, subject.row
    output = likeliest(explanation, row) if subject.output is None else subject.output
    factor, in_risk = unit_of(explanation)[0], explanation.scale == "risk"
    parts = factor * explanation.contributions[row, :, output]
    order = np.argsort(-np.abs(parts), kind="stable")[: np.count_nonzero(np.abs(parts) > 1e-10)]
    shown = order if len(order) <= _MOST_STEPS else order[: _MOST_STEPS - 1]
    titles = [schema.predictors[place].title for place in shown]
    values = [explanation.stated(row, p) for p in shown]
    sizes = parts[shown]
    if rest := len(order) - len(shown):
        titles, values = [*titles, f"{rest} other predictors"], [*values, ""]
        sizes = np.append(sizes, parts.sum() - sizes.sum())
    name = risk_of(schema.outcome, output)
    axis = f"Predicted {name} ({'%' if in_risk else 'log-odds'})"
    baseline = float(explanation.baseline[output])
    return _Steps(titles, values, sizes, factor * baseline, digits_for(baseline), in_risk, axis)


def _named(title: str, value: str, inches: float = 2.4, joint: str = "\n") -> str:
    """A title and value on one line if they fit, else each cut to its own."""
    whole = " ".join((f"{title}: {value}" if value else title).split())
    if not value or labels.text_width(whole) <= inches:
        return whole
    if joint == "\n":
        return f"{labels.fitted(title, inches, 1)}\n{labels.fitted(value, inches, 1)}"
    value = joint + labels.fitted(value, inches / 2, 1)
    return labels.fitted(title, inches - labels.text_width(value), 1) + value


def _note(axes: Axes, text: str, x: float, y: float, **style: object) -> None:
    axes.annotate(text, (x, y), (6, 0), textcoords="offset points", va="center").set(**style)


def _arrow(axes: Axes, tip: float, size: float, span: float, colour: str, letter: str) -> None:
    point = np.sign(size) * 0.008 * span
    tail = tip - size
    xs = [tail - point, tip - point, tip, tip - point, tail - point, tail]
    axes.fill(xs, [0.5, 0.5, 0, -0.5, -0.5, 0], facecolor=colour, edgecolor="white", linewidth=0.8)
    if abs(size) > 0.03 * span:
        axes.text((tip + tail) / 2, 0, letter, color="white", ha="center", va="center", size=8)


def _risk_axis(axes: Axes, steps: _Steps, low: float, high: float) -> None:
    """The margins may pass 0 or 100, but no tick names an impossible risk."""
    axes.set_xlim(low, high)
    if steps.in_risk:
        axes.set_xticks([t for t in axes.get_xticks() if max(low, 0) <= t <= min(high, 100)])
    axes.set_xlabel(steps.axis)
