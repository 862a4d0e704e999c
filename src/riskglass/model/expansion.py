"""An additive model's curves, read back as terms that can be printed."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from riskglass.core.records import Floats
from riskglass.core.transforms import Graph, Step, apply_step
from riskglass.model.parts import Curve
from riskglass.model.riskmodel import RiskModel
from riskglass.model.terms import name_in_term

# A part of the score below this is the rounding of a fit, and no term.
_NOTHING = 1e-9


@dataclass(frozen=True)
class PredictorUse:
    """How a column reads the predictor in column `source`.

    A missing value is replaced by `assume`, or is `estimated` from the other predictors.
    """

    source: int
    assume: float | None = None
    estimated: bool = False
    limits: tuple[float, float] | None = None


def columns_given(
    given: Mapping[int, Floats], variables: int, steps: Sequence[Step], wanted: Sequence[int]
) -> Floats:
    """The `wanted` columns, where some raw or derived ones are `given` and the rest missing."""
    known, rows = dict(given), len(next(iter(given.values())))

    def column(place: int) -> Floats:
        if place not in known and place < variables:
            known[place] = np.full(rows, np.nan)
        elif place not in known:
            step = steps[place - variables]
            known[place] = np.broadcast_to(apply_step(step, [*map(column, step.inputs)]), rows)
        return known[place]

    return np.column_stack([*map(column, wanted)])


class Expansion:
    """The calibrated score as `intercept` + the sum of each of `coefficients` times its column.

    The columns are those of `graph`, and `texts` writes each as a term of an equation.
    """

    def __init__(self, model: RiskModel) -> None:
        self.model, self.variable = model, dict(model.variables.modelled)
        self.graph = Graph(len(model.variables.predictors), model.steps)
        self.readings = _readings(model)
        self.intercept = model.calibrator.intercept.copy()
        self.coefficients: dict[int, Floats] = defaultdict(lambda: np.zeros(model.outputs))
        self.texts: dict[int, str] = {}
        self._by_level: dict[PredictorUse, Floats] = {}

    def step(self, column: int) -> Step:
        return self.graph.steps[column - self.graph.variables]

    def reads(self, column: int, *, values: bool = True, flags: bool = True) -> set[PredictorUse]:
        """The predictors whose `values` a column reads, or that it `flags` as missing."""
        if column in self.readings:
            return {self.readings[column]} if values else set()
        if column < self.graph.variables:
            return set()
        step = self.step(column)
        if step.operation == "missing":
            return self.reads(step.inputs[0]) if flags else set()
        return set().union(*(self.reads(at, values=values, flags=flags) for at in {*step.inputs}))

    def add_term(self, text: str, column: int, coefficient: Floats) -> None:
        self.texts.setdefault(column, text)
        self.coefficients[column] += coefficient

    def add_curve(self, curve: Curve, weight: float) -> bool:
        """Whether the curve could be written out. Call `add_levels` after the last."""
        column, read = curve.column, self.reads(curve.column)
        sources = {each.source for each in read}
        if len(sources) == 1 and (levels := self.variable[source := min(sources)].levels):
            given = {source: np.r_[np.arange(len(levels)), np.nan]}
            x = columns_given(given, self.graph.variables, self.graph.steps, [column])[:, 0]
            own = PredictorUse(source)
            self._by_level[own] = self._by_level.get(own, 0) + weight * curve.at(x)
            return True
        if column in self.readings:
            self._add_pieces(curve, weight)
            return True
        step = self.step(column)
        if curve.coefficients.shape[:2] != (1, 2) or step.operation not in ("linear", "missing"):
            return False
        height, slope = weight * curve.coefficients[0]
        self.intercept += height - slope * curve.origins[0]
        if step.operation == "missing":
            self.add_term(f"missing({self._name(min(sources))})", column, slope)
            return True
        # A principal component is a sum of earlier columns, which inherit its slope.
        self.intercept += slope * step.constants[0]
        parts = zip(step.inputs, step.constants[1:], strict=True)
        return all(self.add_curve(Curve.line(each, slope), share) for each, share in parts)

    def add_levels(self) -> None:
        """A term for each level of a category but its reference, and one for a gap."""
        for reading, added in self._by_level.items():
            source, variable = reading.source, self.variable[reading.source]
            levels, name = variable.levels, self._name(source)
            reference = levels.index(variable.reference) if variable.reference in levels else 0
            self.intercept += added[reference]
            added = added - added[reference]
            # A gap that was filled with a level has that level's coefficient.
            like = [at for at in self._fills(source) if np.allclose(added[at], added[-1], 0, 1e-9)]
            assume = float(like[0] if like else reference)
            filled = self.graph.add("fill", [source], [assume])
            self.readings[filled] = replace(reading, assume=assume)
            for at, level in enumerate(levels):
                if at != reference:
                    column = self.graph.add("equal", [filled], [at])
                    self.add_term(f"{name} == {level!r}", column, added[at])
            if not like:
                self.add_term(f"missing({name})", self.graph.add("missing", [source]), added[-1])

    def _fills(self, source: int) -> list[int]:
        fills = (each.assume for each in self.readings.values() if each.source == source)
        return [int(level) for level in fills if level is not None and level >= 0]

    def _name(self, source: int) -> str:
        return name_in_term(self.variable[source].name)

    def _add_pieces(self, curve: Curve, weight: float) -> None:
        """A piecewise polynomial as powers of the distance beyond each knot."""
        column, name = curve.column, self._name(self.readings[curve.column].source)
        first = weight * _moved(curve, 0, 0.0)
        self.intercept += first[0]
        for power, coefficient in enumerate(first[1:], start=1):
            if coefficient.any() or not len(curve.breaks):
                self.add_term(*self._power(name, column, power), coefficient)
        jumps = list(_jumps(curve))
        if jumps and not (curve.coefficients[-1, 1:].any() or jumps[-1][1][0].any()):
            # It is flat beyond the last knot. Cubes that cancel there would need many digits.
            last, _ = jumps.pop()
            name, column = f"min({name}, {last:.12g})", self.graph.add("minimum", [column], [last])
        for knot, jump in jumps:
            if jump[0].any():
                below = self.graph.add(
                    "less", [self.graph.add("linear", [column], [knot, -1])], [0]
                )
                self.add_term(f"{name} > {knot:.12g}", below, weight * jump[0])
            beyond = self.graph.add(
                "maximum", [self.graph.add("linear", [column], [-knot, 1])], [0]
            )
            text = f"max({name} {'+' if knot < 0 else '-'} {abs(knot):.12g}, 0)"
            for power in np.flatnonzero(jump[1:].any(axis=1)).tolist():
                self.add_term(*self._power(text, beyond, power + 1), weight * jump[power + 1])

    def _power(self, text: str, column: int, power: int) -> tuple[str, int]:
        if power == 1:
            return text, column
        return f"{text} ** {power}", self.graph.add("power", [column], [power])


def _moved(curve: Curve, piece: int, origin: float) -> Floats:
    """A piece's coefficients for powers of x - origin."""
    shift, powers = origin - curve.origins[piece], range(curve.coefficients.shape[1])
    binomial = [[math.comb(p, q) * shift ** max(p - q, 0) for p in powers] for q in powers]
    return np.asarray(np.array(binomial) @ curve.coefficients[piece])


def _jumps(curve: Curve) -> Iterator[tuple[float, Floats]]:
    """Each knot, and how each power's coefficient changes there."""
    powers = np.arange(curve.coefficients.shape[1])[:, None]
    for piece, knot in enumerate(curve.breaks.tolist()):
        jump = _moved(curve, piece + 1, knot) - _moved(curve, piece, knot)
        reach = np.abs(jump) * (np.ptp(curve.breaks) or 1.0) ** powers
        yield knot, np.where(reach > _NOTHING, jump, 0.0)


def _readings(model: RiskModel) -> dict[int, PredictorUse]:
    """Each predictor's own column, and those that only fill it in or hold it between limits."""
    found = {column: PredictorUse(column) for column, _ in model.variables.modelled}
    raw = len(model.variables.predictors)
    for column, step in enumerate(model.steps, start=raw):
        if column in found or not step.inputs:
            continue
        first = step.inputs[0]
        if step.operation == "fill" and first in found:
            assume = step.constants[0] if step.constants else None
            found[column] = replace(found[first], assume=assume, estimated=assume is None)
        elif step.operation == "minimum" and step.constants and first >= raw:
            low = model.steps[first - raw]
            held = found.get(low.inputs[0]) if low.operation == "maximum" else None
            if held and low.constants and held.limits is None:
                found[column] = replace(held, limits=(low.constants[0], step.constants[0]))
    return found
