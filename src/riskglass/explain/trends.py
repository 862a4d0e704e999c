"""What a model says about a cohort, in sentences that are made only where the evidence holds.

A predictor is named only if the model beats chance and shuffling that predictor harms held-out
predictions. A direction is given only if every fold's model agrees, and the accumulated local
effects too.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.observations import count_patients
from riskglass.core.records import Flags, Floats
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.core.wording import counted, listed, number, percent, stated
from riskglass.explain.dependence import Dependence, risks_at
from riskglass.explain.explanation import Explanation
from riskglass.explain.grid import some_rows
from riskglass.explain.words import digits_for, main_output, noun_for, risk_of
from riskglass.model.riskmodel import RiskModel
from riskglass.outcomes.kinds import kind_of
from riskglass.stats.uncertainty import mean, ratio

NONE_CONFIRMED = (
    "The model does better than chance, but no single predictor could be shown to matter on "
    "held-out patients: the cohort may be too small, or the predictors may stand in for one "
    "another."
)
# Shares of a curve's whole swing: a reversal that ends "steady", and one that is worth a sentence.
_WOBBLE, _TURN = 0.15, 0.3
_CHECKED_ROWS = 100


def leading_sentence(explanation: Explanation, confirmed: Sequence[int]) -> str:
    """The first of the `confirmed` predictors, with their mean absolute contributions."""
    sizes = 100 * explanation.importance.mean(axis=1)
    predictors = explanation.schema.predictors
    named = [
        f"{predictors[place].title} ({number(sizes[place], 1)} percentage points)"
        for place in confirmed[:3]
    ]
    which = "the one that moves" if len(named) == 1 else "those that move"
    patients = counted(count_patients(explanation.owners), "patient")
    return (
        f"Held-out patients confirm that the model gains from {len(confirmed)} of its "
        f"{counted(len(sizes), 'predictor')}. Of these, {which} a patient's risk most, on average "
        f"over {patients}, {'is' if len(named) == 1 else 'are'} {listed(named)}."
    )


def trend_of(dependence: Dependence, dataset: Dataset, folds: Sequence[RiskModel]) -> str:
    """One predictor's association with risk, in up to four sentences."""
    partial = dependence.partial
    output = main_output(dependence.outcome, np.ptp(partial, axis=0), partial.mean(axis=0))
    curve = _Curve(dependence, output, dataset, folds)
    low, high = int(curve.risk.argmin()), int(curve.risk.argmax())
    title = dependence.variable.title
    lead = f"For {title}," if title[:1].islower() else f"{title}:"
    if not curve.holds(low, high):
        return f"{lead} the direction of its association with risk is not consistent."
    if dependence.variable.kind == "categorical":
        return f"{lead} {_contrast(curve, low, high)}".strip()
    return f"{lead} {_shape_in_words(curve, min(low, high), max(low, high))}".strip()


@dataclass(frozen=True)
class _Curve:
    """One level's partial dependence. Arguments are positions on the grid."""

    dependence: Dependence
    output: int
    dataset: Dataset
    folds: Sequence[RiskModel]

    @property
    def risk(self) -> Floats:
        return self.dependence.partial[:, self.output]

    @property
    def place(self) -> int:
        return self.dataset.schema.names.index(self.dependence.variable.name)

    @property
    def name(self) -> str:
        return risk_of(self.dependence.outcome, self.output)

    @property
    def adjusted(self) -> str:
        noun = noun_for(self.dependence.outcome)
        return f"With the other predictors as they are, the model's average {noun}"

    def value(self, point: int) -> str:
        return stated(self.dependence.variable, self.dependence.grid[point])

    def at(self, point: int) -> str:
        digits = digits_for(min(self.risk.mean(), np.ptp(self.risk)))
        return percent(self.risk[point], digits)

    def holds(self, start: int, end: int) -> bool:
        """Whether risk differs between two points, the same way by every account."""
        change = self.risk[end] - self.risk[start]
        if self.at(start) == self.at(end):
            return False
        local = self.dependence.accumulated
        if local is not None and (local[end] - local[start])[self.output] * change <= 0:
            return False
        rows = self.dataset.take(some_rows(len(self.dataset), _CHECKED_ROWS, 0))
        ends = self.dependence.grid[[start, end]]
        means = (
            rows.mean(risks_at(model, rows.values, [self.place], ends)) for model in self.folds
        )
        return all((last - first)[self.output] * change > 0 for first, last in means)

    def observed(self, groups: Sequence[tuple[str, Flags]], *, rising: bool) -> str:
        """The outcome's share in two groups, unless a cell of that table is too small to show."""
        kind = kind_of(self.dependence.outcome)
        view = kind.views(self.dataset, np.zeros((len(self.dataset), kind.outputs)))[self.output]
        event = view.event
        sides = (event, ~event & view.patients.counted)
        cells = [group & side for _, group in groups for side in sides]
        if min(count_patients(self.dataset.patient[cell]) for cell in cells) < SMALLEST_GROUP:
            return ""
        first, second = (ratio(event & group, group, view.patients).value for _, group in groups)
        digits = digits_for(mean(event, view.patients).value)
        however = "" if (first > second) == rising else ", however"
        seen = "this outcome was seen in"
        if kind.outcome.follow_up:
            seen = f"the event occurred{kind.phrases.by_when} in an estimated"
        return (
            f"Without allowing for other predictors{however}, {seen} "
            f"{percent(first, digits)} of those {groups[0][0]} and {percent(second, digits)} of "
            f"those {groups[1][0]}."
        )


def _contrast(curve: _Curve, low: int, high: int) -> str:
    column, grid = curve.dataset.values[:, curve.place], curve.dependence.grid
    groups = [(f"with “{curve.value(point)}”", column == grid[point]) for point in (high, low)]
    return (
        f"“{curve.value(high)}” is associated with a higher {curve.name} than "
        f"“{curve.value(low)}”. {curve.adjusted} "
        f"is {curve.at(high)} against {curve.at(low)}. {curve.observed(groups, rising=True)}"
    )


def _shape_in_words(curve: _Curve, start: int, end: int) -> str:
    """`start` and `end` are the curve's extremes, in the order of the grid."""
    risk, last = curve.risk, len(curve.risk) - 1
    rising = bool(risk[end] > risk[start])
    progress = (risk - risk[start]) / (risk[end] - risk[start])
    steady = (np.maximum.accumulate(progress) - progress).max() <= _WOBBLE and curve.holds(0, last)
    start, end = (0, last) if steady else (start, end)
    claim = f"a higher value is associated with a {'higher' if rising else 'lower'}"
    if not steady:
        claim = f"from {curve.value(start)} to {curve.value(end)}, on the whole, {claim}"
    sentences = [
        f"{claim} {curve.name}.",
        f"{curve.adjusted} goes from "
        f"{curve.at(start)} at {curve.value(start)} to {curve.at(end)} at {curve.value(end)}.",
    ]
    if progress[0] - progress[start] >= _TURN and curve.holds(0, start):
        sentences.append(f"Below that range it turns, to {curve.at(0)} at {curve.value(0)}.")
    if progress[end] - progress[last] >= _TURN and curve.holds(end, last):
        sentences.append(f"Above that range it turns, to {curve.at(last)} at {curve.value(last)}.")
    if steady:
        shape, cut = _shape(curve, (risk - risk[0]) / (risk[-1] - risk[0]), rising)
        column, limit = curve.dataset.values[:, curve.place], curve.dependence.grid[cut]
        groups = [(f"above {curve.value(cut)}", column > limit), ("at or below", column <= limit)]
        sentences += [shape, curve.observed(groups, rising=rising)]
    return " ".join(filter(None, sentences))


def _shape(curve: _Curve, progress: Floats, rising: bool) -> tuple[str, int]:
    """Where the change is concentrated, if anywhere, and the point at which to part the cohort.

    A stretch is steep if it holds two thirds of the change in at most a third of the range, and
    flat if it holds under a tenth of the change in at least a quarter of the range.
    """
    grid, noun = curve.dependence.grid, "rise" if rising else "fall"
    along = (grid - grid[0]) / (grid[-1] - grid[0])
    widths = along[None] - along[:, None]
    widths[(progress[None] - progress[:, None] < 2 / 3) | (widths <= 0)] = np.inf
    start, end = map(int, np.unravel_index(widths.argmin(), widths.shape))
    middle = max(int(np.argmax(progress > 0.5)) - 1, 0)
    if widths[start, end] <= 1 / 3:
        return (
            f"Most of the {noun} lies between {curve.value(start)} and {curve.value(end)}.",
            start,
        )
    knee = int(np.argmax(np.abs(progress) >= 0.1)) - 1
    if along[knee] >= 1 / 4:
        return f"It is nearly flat up to about {curve.value(knee)}, and {noun}s above it.", knee
    shoulder = len(grid) - int(np.argmax(np.abs(1 - progress[::-1]) >= 0.1))
    if along[shoulder] <= 3 / 4:
        return f"It levels off above about {curve.value(shoulder)}.", middle
    return "", middle
