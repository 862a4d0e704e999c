"""TabNet's prediction, with every batch normalisation folded into the layer before it.

Arik and Pfister, "TabNet: Attentive Interpretable Tabular Learning".
"""

from typing import Self

import numpy as np
from pydantic import Field, FiniteFloat, model_validator
from scipy.special import expit

from riskglass.core.records import FloatArray, Floats, IntArray, Record
from riskglass.model.parts import affine


class Dense(Record):
    """x @ weight + bias."""

    weight: FloatArray
    bias: FloatArray

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.weight.ndim != 2 or self.bias.shape != self.weight.shape[1:]:
            raise ValueError("a layer is misshapen")
        if not (np.isfinite(self.weight).all() and np.isfinite(self.bias).all()):
            raise ValueError("a layer is not finite")
        return self

    def at(self, x: Floats) -> Floats:
        return affine(x, self.weight, self.bias)


class DecisionStep(Record):
    """`attention` chooses which inputs the gated layers of `transformer` see."""

    attention: Dense
    transformer: tuple[Dense, ...] = Field(min_length=1)


class TabNet(Record):
    """A network over columns that are never missing, which enter as x * scale + shift.

    A transformer's first values are its decision, as many as `final` takes; the rest steer the
    next step's attention. `relaxation` says how freely later steps may look at an input again.
    """

    columns: IntArray
    scale: FloatArray
    shift: FloatArray
    splitter: tuple[Dense, ...] = Field(min_length=1)
    steps: tuple[DecisionStep, ...] = Field(min_length=1)
    relaxation: FiniteFloat
    final: Dense

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.columns.ndim != 1 or (self.columns < 0).any():
            raise ValueError("inputs are misshapen")
        for vector in (self.scale, self.shift):
            if vector.shape != self.columns.shape or not np.isfinite(vector).all():
                raise ValueError("inputs are misshapen")
        inputs, width = len(self.columns), len(self.splitter[0].bias) // 2
        needed = [(step.attention, (width - len(self.final.weight), inputs)) for step in self.steps]
        for first, *later in (self.splitter, *(step.transformer for step in self.steps)):
            needed += [
                (first, (inputs, 2 * width)),
                *((each, (width, 2 * width)) for each in later),
            ]
        if any(layer.weight.shape != shape for layer, shape in needed):
            raise ValueError("layers do not fit")
        return self

    @property
    def outputs(self) -> int:
        return len(self.final.bias)

    @property
    def weights(self) -> tuple[Floats, ...]:
        """Every matrix that a row passes through."""
        stepped = (layer for step in self.steps for layer in (step.attention, *step.transformer))
        return tuple(layer.weight for layer in (*self.splitter, *stepped, self.final))

    def total(self, columns: Floats) -> Floats:
        """The last layer's values: (rows, outputs)."""
        x = columns[:, self.columns] * self.scale + self.shift
        cut = len(self.final.weight)
        signal = _transform(self.splitter, x)
        unused, decision = np.ones_like(x), np.zeros((len(x), cut))
        for step in self.steps:
            mask = sparsemax(step.attention.at(signal[:, cut:]) * unused)
            unused *= self.relaxation - mask
            signal = _transform(step.transformer, mask * x)
            decision += np.maximum(signal[:, :cut], 0)
        return self.final.at(decision)


def _transform(layers: tuple[Dense, ...], x: Floats) -> Floats:
    """Gated linear units. Each one after the first is added to its own input."""
    for place, layer in enumerate(layers):
        value, gate = np.hsplit(layer.at(x), 2)
        gated = value * expit(gate)
        x = (x + gated) * np.sqrt(0.5) if place else gated
    return x


def sparsemax(scores: Floats) -> Floats:
    """The nearest shares to each row of scores: none below zero, and one in all."""
    scores = scores - scores.max(axis=1, keepdims=True)
    falling = -np.sort(-scores, axis=1)
    cuts = (falling.cumsum(axis=1) - 1) / np.arange(1, scores.shape[1] + 1)
    shares: Floats = np.maximum(scores - cuts.max(axis=1, keepdims=True), 0)
    return shares
