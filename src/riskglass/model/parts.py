"""The pieces that a member of the ensemble adds up: curves, trees and a network.

Each maps columns (see `riskglass.core.transforms`) to (rows, outputs). There is one output for a
binary outcome, else one per class. Each piece checks its own indices, because the compiled
kernels do not.
"""

from typing import Self

import numpy as np
from pydantic import NonNegativeInt, model_validator

from riskglass.core.records import FlagArray, FloatArray, Floats, IntArray, Ints, Record
from riskglass.model.sums import add_curve, sum_trees

# A multiple of the number of rows that any BLAS kernel takes at once.
TILE = 96


def affine(x: Floats, weight: Floats, bias: Floats) -> Floats:
    """x @ weight + bias, in which a row's result does not depend on the other rows.

    BLAS chooses its order of summing by the matrix's shape, so it is always given one shape.
    """
    rows, width = x.shape
    tiles = -(-rows // TILE)
    padded = np.empty((tiles * TILE, width))
    padded[:rows], padded[rows:] = x, 0
    product = padded.reshape(tiles, TILE, width) @ weight
    result: Floats = product.reshape(tiles * TILE, len(bias))[:rows]
    result += bias
    return result


LEAF = -1


def _require(condition: bool | np.bool_, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


class Curve(Record):
    """A piecewise polynomial of one column, which is never missing: a line, a spline or steps.

    Piece i covers breaks[i - 1] < x <= breaks[i] and is the sum over p of
    coefficients[i, p] * (x - origins[i]) ** p. `coefficients` is (pieces, degree + 1, outputs).
    """

    column: NonNegativeInt
    breaks: FloatArray
    origins: FloatArray
    coefficients: FloatArray

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        _require(self.breaks.ndim == 1 and self.coefficients.ndim == 3, "a curve is misshapen")
        _require(self.coefficients.size > 0, "a curve has no coefficients")
        pieces = len(self.breaks) + 1
        _require(self.origins.shape == self.coefficients.shape[:1] == (pieces,), "pieces differ")
        _require((np.diff(self.breaks) > 0).all(), "a curve's breaks are out of order")
        arrays = (self.breaks, self.origins, self.coefficients)
        _require(all(np.isfinite(array).all() for array in arrays), "a curve is not finite")
        return self

    @classmethod
    def line(cls, column: int, slope: Floats, origin: float = 0.0) -> "Curve":
        """slope * (x - origin), with one slope per output."""
        coefficients = np.zeros((1, 2, len(slope)))
        coefficients[0, 1] = slope
        # A search makes thousands of lines, and a line is whole by construction.
        return cls.model_construct(
            column=column,
            breaks=np.empty(0),
            origins=np.array([origin], dtype=float),
            coefficients=coefficients,
        )

    @property
    def outputs(self) -> int:
        return int(self.coefficients.shape[2])

    def at(self, x: Floats) -> Floats:
        """The curve's height at each x: (len(x), outputs)."""
        height = np.zeros((len(x), self.outputs))
        self.add_to(height, x)
        return height

    def add_to(self, total: Floats, x: Floats) -> None:
        """`total += at(x)`, with no array in between."""
        _require(total.shape == (len(x), self.outputs), "a curve does not fit its total")
        add_curve(x, self.breaks, self.origins, self.coefficients, total)


class Trees(Record):
    """Decision trees whose leaves are summed. Tree t owns the nodes from starts[t], root first.

    A row goes left when its value is <= the threshold in double precision, or when it is
    missing and `missing_left` is set. Each library's own comparison and precision are folded
    into the thresholds on export. `column` is -1 at a leaf; `value` is (nodes, outputs).
    """

    starts: IntArray
    column: IntArray
    threshold: FloatArray
    left: IntArray
    right: IntArray
    missing_left: FlagArray
    value: FloatArray

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        nodes = len(self.column)
        flat = (self.column, self.threshold, self.left, self.right, self.missing_left)
        _require(all(array.shape == (nodes,) for array in flat), "trees are misshapen")
        _require(self.value.ndim == 2 and len(self.value) == nodes, "leaves are misshapen")
        _require(self.starts.ndim == 1 and self.starts[:1].tolist() == [0], "there is no tree")
        sizes = np.diff(self.starts, append=nodes)
        _require((sizes > 0).all() and (self.column >= LEAF).all(), "a tree is misshapen")
        split = np.flatnonzero(self.column != LEAF)
        end = np.repeat(self.starts + sizes, sizes)[split]
        for child in (self.left[split], self.right[split]):
            _require(((child > split) & (child < end)).all(), "a branch leaves its tree")
        _require(np.isfinite(self.value).all(), "a leaf is not finite")
        _require(np.isfinite(self.threshold).all(), "a threshold is not finite")
        return self

    @property
    def outputs(self) -> int:
        return int(self.value.shape[1])

    def first(self, count: int) -> Self:
        """The first `count` trees."""
        if count >= len(self.starts):
            return self
        nodes = {name: array[: self.starts[count]] for name, array in self if name != "starts"}
        return self.model_copy(update={"starts": self.starts[:count], **nodes})

    def total(self, columns: Floats, trees: slice = slice(None)) -> Floats:
        """The sum of the leaves that each row reaches: (rows, outputs)."""
        return sum_trees(
            columns,
            self.starts[trees],
            self.column,
            self.threshold,
            self.left,
            self.right,
            self.missing_left,
            self.value,
        )


class Network(Record):
    """A multilayer perceptron over columns that are never missing, with ReLU between layers."""

    columns: IntArray
    weights: tuple[FloatArray, ...]
    biases: tuple[FloatArray, ...]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        _require(self.columns.ndim == 1 and (self.columns >= 0).all(), "inputs are misshapen")
        _require(len(self.weights) == len(self.biases) > 0, "a network has no layers")
        width = len(self.columns)
        for weight, bias in zip(self.weights, self.biases, strict=True):
            _require(bias.ndim == 1 and weight.shape == (width, len(bias)), "layers do not fit")
            _require(np.isfinite(weight).all() and np.isfinite(bias).all(), "a layer is not finite")
            width = len(bias)
        return self

    @property
    def outputs(self) -> int:
        return len(self.biases[-1])

    def total(self, columns: Floats) -> Floats:
        """The last layer's values: (rows, outputs)."""
        signal = affine(columns[:, self.columns], self.weights[0], self.biases[0])
        for weight, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            signal = affine(np.maximum(signal, 0), weight, bias)
        return signal


def columns_read(curves: tuple[Curve, ...], trees: Trees | None, *others: Ints) -> Ints:
    """The columns that these pieces look at, and the others, in order."""
    read = [np.array([curve.column for curve in curves], dtype=np.int64)]
    if trees is not None:
        read.append(trees.column[trees.column != LEAF])
    return np.unique(np.concatenate([*read, *others]))
