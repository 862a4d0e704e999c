"""Columns computed from the raw variables, as data.

Columns are numbered: the raw variables first, then one per step. A step reads only earlier
columns. Imputation, indicators, scaling and clinical formulas are all made of these few
operations, so a saved model needs no code of its own to compute them.
"""

import math
from collections.abc import Callable, Sequence
from typing import Literal, Self

import numpy as np
from pydantic import FiniteFloat, NonNegativeInt, model_validator

from riskglass.core.records import Floats, Record

Operation = Literal[
    "linear", "multiply", "divide", "power", "log", "exp", "abs", "maximum", "minimum",
    "less", "equal", "where", "missing", "fill", "normal_cdf",
]  # fmt: skip


def _compare(test: np.ufunc) -> Callable[[Floats, Floats], Floats]:
    return lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, test(a, b))


def _fill(a: Floats, b: Floats) -> Floats:
    return np.where(np.isnan(a), b, a)


# Operation -> (number of inputs, function). Missing in gives missing out, except in the last three.
_OPERATIONS: dict[str, tuple[int, Callable[..., Floats]]] = {
    "multiply": (2, np.multiply),
    "divide": (2, np.divide),
    "power": (2, lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, np.power(a, b))),
    "log": (1, np.log),
    "exp": (1, np.exp),
    "abs": (1, np.abs),
    "normal_cdf": (1, np.vectorize(lambda z: math.erfc(-z / math.sqrt(2)) / 2, otypes=[float])),
    "maximum": (2, np.maximum),
    "minimum": (2, np.minimum),
    "less": (2, _compare(np.less)),
    "equal": (2, _compare(np.equal)),
    "where": (3, lambda test, a, b: np.where(np.isnan(test), np.nan, np.where(test != 0, a, b))),
    "missing": (1, lambda a: np.isnan(a).astype(float)),
    "fill": (2, _fill),
}
# Most steps are these, and their results need no checking.
_YES_OR_NO = ("less", "equal", "missing")


class Step(Record):
    """One computed column.

    For `linear`, `constants` holds an intercept and one weight per input. For the rest, the
    operands are the inputs followed by the constants. A result that is not finite is missing.
    """

    operation: Operation
    inputs: tuple[NonNegativeInt, ...] = ()
    constants: tuple[FiniteFloat, ...] = ()

    @model_validator(mode="after")
    def _has_its_operands(self) -> Self:
        if self.operation == "linear":
            complete = len(self.constants) == len(self.inputs) + 1
        else:
            complete = len(self.inputs) + len(self.constants) == _OPERATIONS[self.operation][0]
        if not complete:
            raise ValueError(f"a '{self.operation}' step has the wrong number of operands")
        return self


def apply_step(step: Step, operands: Sequence[Floats]) -> Floats:
    """The column that one step makes of its input columns."""
    if step.operation in _YES_OR_NO:
        return _OPERATIONS[step.operation][1](*operands, *step.constants)
    with np.errstate(all="ignore"):
        if step.operation == "linear":
            # Summed term by term: a matrix product would round differently from batch to batch.
            result = np.asarray(step.constants[0])
            for weight, operand in zip(step.constants[1:], operands, strict=True):
                result = result + weight * operand
        else:
            result = _OPERATIONS[step.operation][1](*operands, *step.constants)
    return np.where(np.isinf(result), np.nan, result)


def compute_columns(values: Floats, steps: Sequence[Step]) -> Floats:
    """Every column for every row: shape (rows, variables + steps), column-major."""
    rows, variables = values.shape
    columns = np.empty((rows, variables + len(steps)), order="F")
    columns[:, :variables] = values
    for place, step in enumerate(steps, start=variables):
        columns[:, place] = apply_step(step, [columns[:, source] for source in step.inputs])
    return columns


def column_sources(variables: int, steps: Sequence[Step]) -> list[frozenset[int]]:
    """For each column, the raw variables that it depends on."""
    sources = [frozenset({variable}) for variable in range(variables)]
    for step in steps:
        if any(source >= len(sources) for source in step.inputs):
            raise ValueError("a step reads a column that comes after it")
        sources.append(frozenset().union(*(sources[source] for source in step.inputs)))
    return sources


class Graph:
    """Collects steps, giving each distinct one a single column number.

    >>> graph = Graph(variables=2)
    >>> graph.add("divide", (0, 1))
    2
    >>> compute_columns(np.array([[90.0, 180.0]]), graph.steps).tolist()
    [[90.0, 180.0, 0.5]]
    """

    def __init__(self, variables: int, steps: Sequence[Step] = ()) -> None:
        self.variables = variables
        self._steps = list(steps)
        self._places = {step: place for place, step in enumerate(steps, start=variables)}

    @property
    def steps(self) -> tuple[Step, ...]:
        return tuple(self._steps)

    def add(
        self, operation: Operation, inputs: Sequence[int] = (), constants: Sequence[float] = ()
    ) -> int:
        """Add a step and return its column."""
        step = Step(operation=operation, inputs=tuple(inputs), constants=tuple(constants))
        if step not in self._places:
            self._places[step] = self.variables + len(self._steps)
            self._steps.append(step)
        return self._places[step]
