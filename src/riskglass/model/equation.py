"""A logistic model written out, so that a risk can be worked out by hand."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from riskglass.core.records import FloatArray, Floats, Record
from riskglass.core.schema import Variable
from riskglass.core.transforms import compute_columns
from riskglass.model.riskmodel import RiskModel


class EquationTerm(Record):
    """What one predictor adds to each score.

    `coefficients` is (1, scores), per unit of a number, or (levels, scores), where the first
    level, or the reference that the user chose, adds 0.
    `missing` is added instead for an unknown value; there is none if such a value is
    imputed from the other predictors, or if the risks at its levels are averaged by their `shares`.
    `span` is a number's rounded range. A number with `limits` is first held between them.
    """

    variable: Variable
    coefficients: FloatArray
    missing: FloatArray | None
    shares: FloatArray | None = None
    span: tuple[float, float] | None = None
    limits: tuple[float, float] | None = None


class Equation(Record):
    """score = intercept + terms: the log-odds of each of `levels` against `reference`.

    Ensemble weights, logistic recalibration and the correction for undersampling are folded in.
    `isotonic` is the calibrator's further map of risks, if it has one.
    """

    reference: str
    levels: tuple[str, ...]
    intercept: FloatArray
    terms: tuple[EquationTerm, ...]
    isotonic: FloatArray | None = None

    @property
    def multinomial(self) -> bool:
        """Whether each class has a score of its own."""
        return len(self.levels) > 1


def _lines(model: RiskModel) -> tuple[Floats, dict[int, Floats]] | None:
    """The calibrated score's intercept and each column's slope, if it is linear in them."""
    intercept = model.calibrator.intercept.copy()
    slopes: dict[int, Floats] = defaultdict(lambda: np.zeros(model.outputs))
    for weight, member in zip(model.weights * model.calibrator.slope, model.members, strict=True):
        straight = all(curve.coefficients.shape[:2] == (1, 2) for curve in member.curves)
        others = member.trees or member.network or member.engine
        if member.vote or member.cuts is not None or others or not straight:
            return None
        intercept += weight * (member.intercept + (0 if member.offset is None else member.offset))
        for curve in member.curves:
            height, slope = weight * curve.coefficients[0]
            intercept += height - slope * curve.origins[0]
            slopes[curve.column] += slope
    # A principal component is a sum of earlier columns, which inherit its slope.
    raw, own = len(model.variables.predictors), len(model.variables.steps)
    for column, step in reversed(list(enumerate(model.steps, start=raw))[own:]):
        if step.operation == "linear" and column in slopes:
            slope = slopes.pop(column)
            intercept += slope * step.constants[0]
            for source, share in zip(step.inputs, step.constants[1:], strict=True):
                slopes[source] += slope * share

    against_first = model.calibrator.link.against_first
    return against_first(intercept), {at: against_first(each) for at, each in slopes.items()}


def _predictor_of(model: RiskModel, column: int) -> int:
    """Filled values, flags and indicators all lead back to their predictor by their first input."""
    modelled, raw = dict(model.variables.modelled), len(model.variables.predictors)
    while column not in modelled:
        column = model.steps[column - raw].inputs[0]
    return column


def _added(model: RiskModel, slopes: dict[int, Floats], predictor: int, values: Floats) -> Floats:
    """What these columns add for each of a predictor's values."""
    first = len(model.variables.predictors) + len(model.variables.steps)
    known = np.full((len(values), first), np.nan)
    known[:, predictor] = values
    columns = compute_columns(known, model.steps[len(model.variables.steps) :])
    added: Floats = columns[:, list(slopes)] @ np.array(list(slopes.values()))
    return added


def _span(model: RiskModel, column: int, variable: Variable) -> tuple[float, float] | None:
    if variable.observed or model.background is None:
        return variable.observed
    values = compute_columns(model.background.values, model.variables.steps)[:, column]
    values = values[~np.isnan(values)]
    return (float(f"{values.min():.2g}"), float(f"{values.max():.2g}")) if len(values) else None


def _limits(model: RiskModel, column: int) -> tuple[float, float] | None:
    """Where a number with far outliers is clipped: by a maximum, and then a minimum of that."""
    for low, high in pairwise(model.steps[len(model.variables.steps) :]):
        if low.operation == "maximum" and low.inputs == (column,):
            return low.constants[0], high.constants[0]
    return None


def _terms(model: RiskModel, slopes: dict[int, Floats]) -> Iterator[tuple[Floats, EquationTerm]]:
    raw = len(model.variables.predictors)
    shares = {each.place: each.shares for each in model.marginal}
    for column, variable in model.variables.modelled:
        own = {at: slope for at, slope in slopes.items() if _predictor_of(model, at) == column}
        if not own:
            continue
        numeric = variable.kind == "numeric"
        limits = _limits(model, column)
        low, high = limits or (0, 1)
        values = np.r_[(low, high) if numeric else np.arange(len(variable.levels)), np.nan]
        added = _added(model, own, column, values)
        if limits:
            slope = (added[1] - added[0]) / (high - low or 1)
            added[:2] = added[0] + np.outer([-low, 1 - low], slope)
        chosen = variable.reference in variable.levels
        base = added[variable.levels.index(variable.reference) if chosen else 0]
        added = added - base
        chained = any(len(model.steps[at - raw].inputs) > 1 for at in own if at != column)
        term = EquationTerm(
            variable=variable,
            coefficients=added[1:2] if numeric else added[:-1],
            missing=None if chained or column in shares else added[-1],
            shares=shares.get(column),
            span=(limits or _span(model, column, variable)) if numeric else None,
            limits=limits,
        )
        yield base, term


def equation_of(model: RiskModel) -> Equation | None:
    """The model's equation, or None if it has a spline, a tree or a network, or was typed in."""
    lines = _lines(model)
    if lines is None or not model.imputes:
        return None
    intercept, slopes = lines
    terms = list(_terms(model, slopes))
    levels = model.variables.outcome.levels
    return Equation(
        reference=levels[0],
        levels=levels[1:],
        intercept=intercept + sum(base for base, _ in terms),
        terms=tuple(term for _, term in terms),
        isotonic=model.calibrator.isotonic,
    )
