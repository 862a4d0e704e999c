"""A logistic model as rulers: points for each predictor, and the risk for their total."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.special import expit, logit

from riskglass.model.equation import Equation, EquationTerm
from riskglass.report.figures.display import BLUE, INK, WIDE, Display
from riskglass.report.figures.labels import fitted, text_width
from riskglass.report.figures.panels import add_diagram

MOST_RULERS = 16
_RISKS = (0.5, 0.1, 0.9, 0.3, 0.7, 0.01, 0.99, 0.05, 0.95, 0.2, 0.8, 0.4, 0.6, 0.02, 0.005, 0.001)
# Inches: the room for a title, for a mark's label and between two labels.
_TITLE, _LABEL, _SPACE = 1.7, 1.0, 0.06
_LEFT, _RIGHT = _TITLE + _LABEL / 2 + 2 * _SPACE, _LABEL / 2 + _SPACE
_POINTS_PER_INCH = 100 / (WIDE - _LEFT - _RIGHT)
_SIZE = 7.5


@dataclass(frozen=True)
class _Ruler:
    """`marks` are labels with their points, most wanted first. A point is `stretch` long."""

    title: str
    marks: list[tuple[str, float]]
    numeric: bool = True
    stretch: float = 1.0


def _ticks(low: float, high: float, count: int, *, whole: bool = False) -> list[float]:
    locator = MaxNLocator(count, steps=[1, 2, 5, 10], integer=whole)
    slack = 1e-9 * (high - low)
    return [float(t) for t in locator.tick_values(low, high) if low - slack <= t <= high + slack]


def _marks(term: EquationTerm, widest: float) -> list[tuple[str, float]]:
    """Values of a predictor, each with what it adds to the score."""
    if term.span is None:
        return list(zip(term.variable.levels, term.coefficients[:, 0].tolist(), strict=True))
    slope, (low, high) = float(term.coefficients[0, 0]), term.span
    count = int(np.clip(12 * abs(slope) * (high - low) / widest, 1, 10))
    inner = _ticks(low, high, count, whole=term.variable.decimals == 0)
    values = dict.fromkeys([low, high, *(float(f"{tick:.10g}") for tick in inner)])
    return [(f"{value:z,.6g}".replace("-", "−"), slope * value) for value in values]


def _reach(term: EquationTerm) -> float:
    effects = term.coefficients[:, 0]
    return float(np.ptp(effects * term.span if term.span else effects))


def _rulers(equation: Equation) -> list[_Ruler]:
    terms = sorted(equation.terms, key=_reach, reverse=True)
    widest, floor, rulers = _reach(terms[0]), float(equation.intercept[0]), []
    for term in terms:
        marks = _marks(term, widest)
        least = min(score for _, score in marks)
        floor += least
        points = [(label, 100 * (score - least) / widest) for label, score in marks]
        rulers.append(_Ruler(term.variable.title_with_unit, points, term.span is not None))
    most = 100 * sum(map(_reach, terms)) / widest
    ends = expit([floor, floor + most * widest / 100])
    risks = [risk for risk in _RISKS if ends[0] <= risk <= ends[1]]
    if len(risks) < 4:
        risks = [risk for risk in _ticks(ends[0], ends[1], 8) if 0 < risk < 1]
    totals = [(f"{100 * risk:.4g}%", 100 * (logit(risk) - floor) / widest) for risk in risks]
    return [
        _Ruler("Points", [(f"{at}", at) for at in range(0, 101, 10)]),
        *rulers,
        _Ruler("Total points", [(f"{t:.0f}", t) for t in _ticks(0, most, 12)], True, 100 / most),
        _Ruler("Risk", totals, True, 100 / most),
    ]


def _placed(ruler: _Ruler) -> list[tuple[str, float, int]]:
    """Labels with their place and side (-1 is above). None overlaps another.

    A number with no room is left out; a level joins its nearest neighbour's label if it is within
    two points of it.
    """

    def half(label: str) -> float:
        return _POINTS_PER_INCH * (text_width(label, _SIZE) + _SPACE) / 2

    placed: list[tuple[str, float, int]] = []
    for name, points in ruler.marks:
        label, at = fitted(name, _LABEL, 1, size=_SIZE), points * ruler.stretch
        sides = (-1,) if ruler.numeric and len(placed) > 1 else (-1, 1)
        crowded = {side for other, x, side in placed if abs(at - x) < half(label) + half(other)}
        if free := [side for side in sides if side not in crowded]:
            placed.append((label, at, free[0]))
        elif not ruler.numeric:
            nearest = min(range(len(placed)), key=lambda each: abs(placed[each][1] - at))
            other, x, side = placed[nearest]
            rest = [each for each in placed if each[2] == side and each is not placed[nearest]]
            joined = f"{other}, {label}"
            room = all(abs(x - y) >= half(joined) + half(text) for text, y, _ in rest)
            if abs(x - at) <= 2 and room and text_width(joined, _SIZE) <= _LABEL:
                placed[nearest] = (joined, x, side)
    return placed


def _draw_ruler(axes: Axes, line: int, ruler: _Ruler, *, scale: bool) -> None:
    colour = BLUE if scale else INK
    xs = [0, 100 if scale else max(points for _, points in ruler.marks)]
    ys = [float(line)] * 2
    for label, at, side in _placed(ruler):
        xs, ys = [*xs, np.nan, at, at], [*ys, np.nan, line, line + 0.09 * side]
        upright = "bottom" if side < 0 else "top"
        axes.text(at, line + 0.11 * side, label, ha="center", va=upright, size=_SIZE)
    axes.plot(xs, ys, color=colour, linewidth=0.9, clip_on=False, solid_capstyle="projecting")
    weight = "bold" if scale else "normal"
    title, start = fitted(ruler.title, _TITLE, size=8.5, bold=scale), _SPACE - _LEFT
    axes.text(start * _POINTS_PER_INCH, line, title, va="center", weight=weight, size=8.5)


def nomogram(equation: Equation) -> Display | None:
    """None unless the outcome is binary, the link logistic and the predictors fit a page."""
    terms = equation.terms
    ranged = all(term.span or term.variable.kind == "categorical" for term in terms)
    logistic = not equation.multinomial and equation.isotonic is None
    if not (logistic and ranged and 0 < len(terms) <= MOST_RULERS and max(map(_reach, terms))):
        return None
    rulers = _rulers(equation)

    def draw(figure: Figure) -> None:
        axes = add_diagram(figure, left=_LEFT, right=_RIGHT)
        axes.set(xlim=(0, 100), ylim=(len(rulers) - 0.6, -0.6))
        for line, ruler in enumerate(rulers):
            _draw_ruler(axes, line, ruler, scale=not 0 < line <= len(terms))

    caption = (
        "Find the patient’s value on each line and read its points straight above. Add the points, "
        "find the sum on Total points, and read the risk straight below. Labels too close to print "
        "are in tables/figure_nomogram.csv. For a missing value, use the equation."
    )
    marks = [(r.title, *mark) for r in (*rulers[1:-2], rulers[-1]) for mark in r.marks]
    table = pd.DataFrame(marks, columns=["predictor", "value", "points"])
    return Display("nomogram", "Nomogram", caption, draw, (WIDE, 0.47 * len(rulers)), table)
