"""One patient's risk, without NumPy's fixed cost for every step and curve.

The arithmetic and its order are those of `RiskModel.risk`, so the risk is the same to the last
bit. Only the commonest steps and the curves are done here; the model does the rest itself.
"""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

import numpy as np

from riskglass.core.records import Floats
from riskglass.core.transforms import Step, apply_step
from riskglass.model.parts import Curve
from riskglass.model.riskmodel import RiskModel

_Scalar = Callable[[list[float]], float]


class SingleRisk:
    def __init__(self, model: RiskModel) -> None:
        self._model = model
        self._steps = [_scalar(step) for step in model.steps]
        curves = [curve for member in model.members for curve in member.curves]
        self._curves = _Curves(curves, model.outputs)
        ends = accumulate((len(member.curves) for member in model.members), initial=0)
        self._members = [*zip(model.weights.tolist(), model.members, pairwise(ends), strict=True)]

    def __call__(self, values: Sequence[float]) -> Floats:
        """The risks of one row of coded values: (1, outputs)."""
        row = list(values)
        for step in self._steps:
            value = step(row)
            row.append(math.nan if math.isinf(value) else value)
        columns = np.array([row])
        heights = self._curves.at(columns[0])
        score = np.zeros((1, self._model.outputs))
        for weight, member, (start, end) in self._members:
            # A running sum adds in order, which `sum` does not.
            terms = np.concatenate((member.intercept[None], heights[start:end]))
            rest = member.model_copy(update={"intercept": terms.cumsum(axis=0)[-1], "curves": ()})
            score += weight * rest.score(columns)
        return self._model.calibrator.risk(score)


def _scalar(step: Step) -> _Scalar:
    inputs, constants = step.inputs, step.constants
    if step.operation == "linear":
        terms = tuple(zip(constants[1:], inputs, strict=True))

        def linear(row: list[float]) -> float:
            total = constants[0]
            for weight, column in terms:
                total += weight * row[column]
            return total

        return linear
    if len(inputs) == 1:
        (at,) = inputs
        match step.operation, constants:
            case "missing", ():
                return lambda row: float(math.isnan(row[at]))
            case "fill", (given,):
                return lambda row: given if math.isnan(row[at]) else row[at]
            case "equal", (given,):
                return lambda row: math.nan if math.isnan(row[at]) else float(row[at] == given)
            case "minimum", (given,):
                return lambda row: given if row[at] > given else row[at]
            case "maximum", (given,):
                return lambda row: given if row[at] < given else row[at]
    return lambda row: apply_step(step, [np.array([row[column]]) for column in inputs]).item()


class _Curves:
    """Many curves, padded to one shape so that they are read together."""

    def __init__(self, curves: Sequence[Curve], outputs: int) -> None:
        pieces = max((len(curve.origins) for curve in curves), default=1)
        terms = max((curve.coefficients.shape[1] for curve in curves), default=1)
        self._columns = np.array([curve.column for curve in curves], dtype=np.int64)
        self._first = np.arange(len(curves)) * pieces
        self._breaks = np.full((len(curves), pieces), np.inf)
        self._origins = np.zeros(len(curves) * pieces)
        self._coefficients = np.zeros((terms, len(curves) * pieces, outputs))
        for place, curve in enumerate(curves):
            own = slice(place * pieces, place * pieces + len(curve.origins))
            self._breaks[place, : len(curve.breaks)] = curve.breaks
            self._origins[own] = curve.origins
            by_power = curve.coefficients.swapaxes(0, 1)
            self._coefficients[: len(by_power), own] = by_power

    def at(self, row: Floats) -> Floats:
        """Each curve's height: (curves, outputs)."""
        x = row[self._columns]
        piece = self._first + (x[:, None] <= self._breaks).argmax(axis=1)
        distance = (x - self._origins[piece])[:, None]
        coefficients = self._coefficients.take(piece, axis=1)
        height: Floats = coefficients[-1]
        for coefficient in coefficients[-2::-1]:
            height = height * distance + coefficient
        return height
