"""An equation as rulers on paper: a number to add for each predictor, and the total's risk."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from riskglass.model.equation import Equation
from riskglass.report.figures.display import BLUE, FAINT, INK, WIDE, Display
from riskglass.report.figures.labels import fitted, text_width
from riskglass.report.figures.panels import add_diagram
from riskglass.report.figures.rulers import Mark, Ruler, round_values, scales_of

# Inches.
_TITLE, _LEFT, _RIGHT = 1.55, 2.0, 0.4
_LENGTH = WIDE - _LEFT - _RIGHT
_TICK, _TEXT, _SPACE, _PAGE = 0.045, 0.125, 0.05, 8.2
_SIZE, _TITLE_SIZE = 7.5, 8.0
_MOST_PAGES, _MANY_LINES = 3, 40
# In units: how far reading between two neighbouring marks may be out before one is put between.
_MISREAD = 0.4
ADD, TOTAL = "Number to add", "Total"


@dataclass(frozen=True)
class _Label:
    """A mark `x` inches along its line, with its text `y` inches below; above is negative."""

    mark: Mark
    text: str
    x: float
    y: float
    align: str = "center"

    @property
    def height(self) -> float:
        return _TEXT * (self.text.count("\n") + 1)

    @property
    def edges(self) -> tuple[float, float]:
        width = text_width(self.text, _SIZE) + _SPACE
        start = self.x - width * {"left": 0, "center": 0.5, "right": 1}[self.align]
        return start, start + width


@dataclass(frozen=True)
class _Line:
    """A ruler as it is drawn. A `scale` runs the whole way, and has unlabelled `ticks`."""

    ruler: Ruler
    title: str
    labels: list[_Label]
    scale: bool = False
    continued: bool = False
    ticks: Sequence[float] = ()

    def room(self, side: int) -> float:
        """The inches that it takes above (-1) or below (1)."""
        own = [abs(label.y) + label.height for label in self.labels if side * label.y > 0]
        return max([*own, 0.07 * (self.title.count("\n") + 1)]) + 0.035

    @property
    def height(self) -> float:
        return self.room(-1) + self.room(1)


def _beside(mark: Mark, text: str, x: float, placed: list[_Label], sides: Sequence[int]) -> bool:
    """Add a label on the first of these sides of the line that has room for it."""
    for side in sides:
        label = _Label(mark, text, x, side * _TICK)
        start, end = label.edges
        others = (other.edges for other in placed if other.y == label.y)
        inside = start >= _TITLE - _LEFT and end <= _LENGTH + _RIGHT
        if inside and all(end <= a or b <= start for a, b in others):
            placed.append(label)
            return True
    return False


def _is_round(mark: Mark, placed: Sequence[_Label], parts: int) -> bool:
    """Whether its step cuts the gap between its neighbours into so many parts or fewer."""
    values = sorted(label.mark.value for label in placed)
    after = min(bisect(values, mark.value), len(values) - 1)
    return values[after] - values[after - 1] < 1.001 * parts * mark.step


def _numbers(marks: Sequence[Mark], x: Sequence[float], *, ends: int) -> list[_Label]:
    """The `ends`, round values that have room, and more where the scale bends between them."""
    placed: list[_Label] = []
    for mark, at in zip(marks[:ends], x[:ends], strict=True):
        if not _beside(mark, mark.label, at, placed, (-1, 1)):
            side = 1 if any(label.y < 0 for label in placed) else -1
            placed.append(_Label(mark, mark.label, at, side * _TICK, "right" if at > 1 else "left"))
    rest = list(zip(marks[ends:], x[ends:], strict=True))
    for mark, at in rest:
        if not ends:
            _beside(mark, mark.label, at, placed, (-1, 1))
        elif (clear := min(abs(at - each.x) for each in placed)) > 0.2 and _is_round(
            mark, placed, 5 if clear > 0.35 else 2
        ):
            _beside(mark, mark.label, at, placed, (-1,))
    for mark, at in rest if ends else ():
        values, units = np.array(sorted((e.mark.value, e.mark.at) for e in placed)).T
        misread = abs(np.interp(mark.value, values, units) - mark.at) > _MISREAD
        if misread and _is_round(mark, placed, 20):
            _beside(mark, mark.label, at, placed, (-1, 1))
    return placed


def _levels(marks: Sequence[Mark], x: Sequence[float]) -> list[_Label]:
    """Every level in full, with its number. If they crowd, each has a row and a leader.

    Those on the left stack below and read rightwards, and those on the right stack above and read
    leftwards. The outermost lie furthest from the line, so no leader crosses a name.
    """
    named = [(mark, f"{mark.label} ({mark.at:.0f})", at) for mark, at in zip(marks, x, strict=True)]
    placed: list[_Label] = []
    if all(_beside(mark, " ".join(text.split()), at, placed, (-1, 1)) for mark, text, at in named):
        return placed
    placed = []
    for side, align in ((1, "left"), (-1, "right")):
        own = [each for each in named if (each[2] <= _LENGTH / 2) == (side == 1)]
        depth = _TICK
        for mark, text, at in sorted(own, key=lambda each: -side * each[2]):
            room = _LENGTH + _RIGHT - 2 * _SPACE - at if side == 1 else at
            wrapped = fitted(text, room, _MANY_LINES, size=_SIZE)
            placed.append(_Label(mark, wrapped, at, side * depth, align))
            depth += placed[-1].height
    return placed


def _predictor(rulers: Sequence[Ruler]) -> Iterator[_Line]:
    """The lines of one block, of which a patient has one."""
    for place, ruler in enumerate(rulers):
        x = [mark.at * _LENGTH / 100 for mark in ruler.marks]
        labels = _numbers(ruler.marks, x, ends=2) if ruler.continuous else _levels(ruler.marks, x)
        title = f"{ruler.title}, if {ruler.when}" if ruler.when else ruler.title
        if place:
            title = "or" if rulers[place - 1].when == ruler.when else f"or, if {ruler.when}"
        wrapped = fitted(title, _TITLE, 8, size=_TITLE_SIZE)
        yield _Line(ruler, wrapped, labels, continued=bool(place))


def _scale(ruler: Ruler, ends: tuple[float, float], ticks: Sequence[float] = ()) -> _Line:
    def inches(at: float) -> float:
        return (at - ends[0]) * _LENGTH / (ends[1] - ends[0])

    labels = _numbers(ruler.marks, [inches(mark.at) for mark in ruler.marks], ends=0)
    title = fitted(ruler.title, _TITLE, size=_TITLE_SIZE, bold=True)
    return _Line(ruler, title, labels, scale=True, ticks=[*map(inches, ticks)])


def _even(title: str, ends: tuple[float, float]) -> _Line:
    marks = tuple(Mark(f"{at:.0f}", at, at) for at in round_values(*ends, 12, whole=True))
    return _scale(Ruler(title, marks, True), ends, round_values(*ends, 100, whole=True))


def _draw(lines: Sequence[_Line], figure: Figure) -> None:
    axes = add_diagram(figure)
    axes.set(xlim=(-_LEFT, WIDE - _LEFT), ylim=(figure.get_figheight(), 0))
    y, strokes = _SPACE, dict[str, list[tuple[float, ...]]]({FAINT: [], BLUE: [], INK: []})
    for line in lines:
        top, y = y, y + line.room(-1)
        own, xs = strokes[BLUE if line.scale else INK], [label.x for label in line.labels]
        own.append((0, y, _LENGTH, y) if line.scale else (min(xs), y, max(xs), y))
        own += ((x, y, x, y - _TICK / 2) for x in line.ticks)
        for label in line.labels:
            side, aside = np.sign(label.y), {"left": 0.03, "right": -0.03}.get(label.align, 0)
            own.append((label.x, y, label.x, y + label.y + side * label.height * bool(aside) * 0.8))
            axes.text(
                label.x + aside, y + label.y + side * 0.012, label.text, size=_SIZE,
                ha=label.align, va="bottom" if side < 0 else "top", linespacing=1.1,
            )  # fmt: skip
        start, align = (_TITLE - _LEFT, "right") if line.continued else (_SPACE - _LEFT, "left")
        weight = "bold" if line.scale else "normal"
        axes.text(start, y, line.title, size=_TITLE_SIZE, ha=align, va="center", weight=weight)
        y += line.room(1)
        if not line.scale:
            strokes[FAINT] += ((x, top, x, y) for x in np.linspace(0, _LENGTH, 11))
    for colour, own in strokes.items():
        ends = np.c_[np.reshape(own, (-1, 4)), np.full((len(own), 2), np.nan)].reshape(-1, 2)
        axes.plot(*ends.T, color=colour, linewidth=0.8, solid_capstyle="projecting", zorder=1)


def _pages(blocks: Sequence[Sequence[_Line]]) -> list[list[_Line]]:
    """Each page begins with the scale to read against, and keeps a predictor's lines together."""
    pages = [[_even(ADD, (0, 100))]]
    for block in blocks:
        if len(pages[-1]) > 1 and sum(line.height for line in (*pages[-1], *block)) > _PAGE:
            pages.append(pages[0][:1])
        pages[-1] += block
    return pages


def _caption(blocks: Sequence[Sequence[Ruler]]) -> str:
    text = (
        "For each predictor, find the patient’s value and read the number to add straight above, "
        "or in the brackets after a level. Find the sum on Total, and read the risk straight below."
    )
    if any(len(own) > 1 for own in blocks):
        text += (
            " Of lines joined by “or”, use only the one that fits the patient, or read between "
            "the nearest two."
        )
    return f"{text} For a value that is not known or not on its line, see the table of predictors."


def nomograms(equation: Equation) -> list[Display]:
    """A figure for each page that it needs. There is none if it would need more than a few."""
    if (scales := scales_of(equation)) is None:
        return []
    foot = [_even(TOTAL, scales.totals), *(_scale(each, scales.totals) for each in scales.risks)]
    pages = _pages([*([*_predictor(own)] for own in scales.blocks), foot])
    if len(pages) > _MOST_PAGES:
        return []
    displays = []
    for number, lines in enumerate(pages, start=1):
        marks = [
            (line.ruler.title, line.ruler.when, place, label.mark.label, label.mark.at)
            for place, line in enumerate(lines)
            for label in sorted(line.labels, key=lambda label: label.x)
            if line.ruler.title not in (ADD, TOTAL) or not line.scale
        ]
        displays.append(
            Display(
                "nomogram" if number == 1 else f"nomogram_{number}",
                "Nomogram" if number == 1 else "Nomogram, continued",
                _caption(scales.blocks),
                partial(_draw, lines),
                (WIDE, sum(line.height for line in lines) + 2 * _SPACE),
                pd.DataFrame(marks, columns=["predictor", "if", "line", "value", "number"]),
            )
        )
    return displays
