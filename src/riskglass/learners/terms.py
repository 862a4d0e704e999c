"""The terms of a regression: a block of the design matrix, and the curve that it becomes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.interpolate import BSpline

from riskglass.core.observations import Observations
from riskglass.core.records import Floats, Ints
from riskglass.learners.training import Training
from riskglass.model.parts import Curve
from riskglass.stats.summaries import mean_and_variance, shared_quantiles

_DEGREE = 3
_FEWEST_KNOTS = 4
_ROWS_FOR_KNOTS = 50_000


class Basis(Protocol):
    @property
    def width(self) -> int: ...

    @property
    def direction(self) -> int: ...

    def block(self, columns: Floats) -> Floats:
        """This term's columns of the design matrix: (rows, width)."""

    def curve(self, coefficients: Floats) -> Curve:
        """block @ coefficients as a curve, for coefficients of shape (width, outputs)."""


@dataclass(frozen=True)
class Line:
    column: int
    centre: float
    spread: float
    direction: int
    width: int = 1

    def block(self, columns: Floats) -> Floats:
        return (columns[:, [self.column]] - self.centre) / self.spread

    def curve(self, coefficients: Floats) -> Curve:
        return Curve.line(self.column, coefficients[0] / self.spread, self.centre)


@dataclass(frozen=True)
class Spline:
    """A cubic spline, flat beyond its outer knots so that an extreme value gives no wild risk."""

    column: int
    knots: Floats
    shapes: BSpline
    width: int
    direction: int = 0

    def block(self, columns: Floats) -> Floats:
        block: Floats = self.shapes(np.clip(columns[:, self.column], *self.knots[[0, -1]]))
        return block

    def curve(self, coefficients: Floats) -> Curve:
        spline = BSpline(self.shapes.t, self.shapes.c @ coefficients, _DEGREE)
        origins = np.concatenate([self.knots[:1], self.knots])
        pieces = np.stack(
            [spline(origins, nu=power) / factor for power, factor in enumerate((1, 1, 2, 6))], 1
        )
        pieces[[0, -1], 1:] = 0
        return Curve(column=self.column, breaks=self.knots, origins=origins, coefficients=pieces)


def lines(training: Training) -> list[Basis]:
    inputs = training.inputs()
    described = zip(inputs.columns, inputs.centre, inputs.spread, inputs.direction, strict=True)
    return [
        Line(int(c), float(centre), float(spread), int(d)) for c, centre, spread, d in described
    ]


def splines(training: Training, *, knots: int, bend: float) -> list[Basis]:
    """A spline for each number with enough distinct values and no constraint; else a line."""
    terms = lines(training)
    rows = np.arange(0, len(training), 1 + len(training) // _ROWS_FOR_KNOTS)
    observed = Observations(**training.observed(rows))
    for place, column in enumerate(training.inputs().columns):
        x = training.columns[rows, column]
        placed = _knots(x, observed, knots)
        if len(placed) >= _FEWEST_KNOTS and not terms[place].direction:
            terms[place] = _spline(int(column), x, observed.weight, placed, bend)
    return terms


def _knots(x: Floats, observed: Observations, count: int) -> Floats:
    quantiles = shared_quantiles(
        x, observed.patient, np.linspace(0.01, 0.99, count), weight=observed.weight
    )
    span = quantiles[-1] - quantiles[0]
    if span == 0 or len(np.unique(x)) < _FEWEST_KNOTS:
        return np.empty(0)
    # Rounded, so that no knot is one patient's measurement.
    return np.unique(quantiles.round(2 - int(np.floor(np.log10(span)))))


def _spline(column: int, x: Floats, weight: Floats | None, knots: Floats, bend: float) -> Spline:
    """A P-spline in mixed-model form: a ridge penalty on these shapes penalises curvature.

    The first shape is the trend, which is penalised like a line. `bend` is the size of all the
    others together, relative to it.
    """
    padded = np.pad(knots, _DEGREE, mode="edge")
    size = len(padded) - _DEGREE - 1
    differences = np.diff(np.eye(size), n=2, axis=0)
    shapes = np.column_stack([np.arange(size), np.linalg.pinv(differences)])
    at_rows = BSpline(padded, shapes, _DEGREE)(np.clip(x, knots[0], knots[-1]))
    mean, variance = mean_and_variance(at_rows, weight=weight)
    scale = np.concatenate(
        [[variance[0] ** -0.5], [bend * variance[1:].sum() ** -0.5] * (size - 2)]
    )
    shapes = (shapes - mean) * scale
    return Spline(column, knots, BSpline(padded, shapes, _DEGREE), width=size - 1)


def starting_terms(training: Training, start: str) -> Sequence[Basis]:
    """The terms of the regression that a booster starts from."""
    if start not in ("linear", "spline"):
        raise ValueError(f"start must be 'prevalence', 'linear' or 'spline', not '{start}'")
    return lines(training) if start == "linear" else splines(training, knots=6, bend=0.3)


def directions(terms: Sequence[Basis]) -> Ints:
    """For each column of the design matrix, the sign that its slope must have, or 0."""
    return np.repeat([term.direction for term in terms], [term.width for term in terms])
