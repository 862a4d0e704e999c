"""How risk changes with one predictor or two. One definition, on the risk scale, for any model.

Partial dependence (Friedman 2001) gives every patient the same value and averages their risks;
the curves before averaging are ICE (Goldstein 2015). That makes unlikely patients when predictors
are correlated. Accumulated local effects (Apley and Zhu 2020) do not: each patient is moved only
across the interval that they are in.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from riskglass.core.errors import InputError
from riskglass.core.observations import count_patients
from riskglass.core.records import Flags, Floats, Ints
from riskglass.core.schema import SMALLEST_GROUP, Outcome, Variable
from riskglass.explain.grid import grid_of, place_of, some_rows
from riskglass.model.riskmodel import BATCH, RiskModel


@dataclass(frozen=True)
class Dependence:
    """Risk at each coded value of `grid`.

    `individual` (ICE) is (patients, grid, outputs). `accumulated` (ALE) is (grid, outputs) and
    centred on the patients' mean risk; categories have none. `weight` is each patient's.
    """

    variable: Variable
    outcome: Outcome
    grid: Floats
    individual: Floats
    accumulated: Floats | None
    weight: Floats | None = None

    @property
    def partial(self) -> Floats:
        """Partial dependence: (grid, outputs)."""
        partial: Floats = np.average(self.individual, axis=0, weights=self.weight)
        return partial

    def frame(self) -> pd.DataFrame:
        """A row for each level of the outcome and each value."""
        levels, ale = self.outcome.risk_levels, self.accumulated
        return pd.DataFrame(
            {
                "predictor": self.variable.name,
                "value": shown_values(self.variable, self.grid) * len(levels),
                "level": np.repeat(levels, len(self.grid)),
                "partial_dependence": self.partial.T.ravel(),
                "accumulated_local_effect": np.nan if ale is None else ale.T.ravel(),
            }
        )


@dataclass(frozen=True)
class Surface:
    """Partial dependence on two predictors: `partial` is (first grid, second grid, outputs).

    `supported` marks the combinations that five patients or more are near.
    """

    variables: tuple[Variable, Variable]
    outcome: Outcome
    grids: tuple[Floats, Floats]
    partial: Floats
    supported: Flags

    def frame(self) -> pd.DataFrame:
        index = pd.MultiIndex.from_product(
            [*map(shown_values, self.variables, self.grids), self.outcome.risk_levels],
            names=["first_value", "second_value", "level"],
        )
        table = index.to_frame(index=False)
        table.insert(0, "first", self.variables[0].name)
        table.insert(2, "second", self.variables[1].name)
        supported = np.repeat(self.supported.ravel(), self.partial.shape[2])
        return table.assign(partial_dependence=self.partial.ravel(), supported=supported)


def shown_values(variable: Variable, grid: Floats) -> list[str] | list[float]:
    if variable.kind == "categorical":
        return [variable.levels[int(code)] for code in grid]
    return [float(value) for value in grid]


def risks_at(model: RiskModel, rows: Floats, places: Sequence[int], points: Floats) -> Floats:
    """Each row's risk with `places` set to each of `points`: (rows, points, outputs)."""
    points = points.reshape(len(points), len(places))
    risks = np.empty((len(rows), len(points), model.outputs))
    step = max(BATCH // len(points), 1)
    for start in range(0, len(rows), step):
        trials = np.repeat(rows[start : start + step, None], len(points), axis=1)
        trials[:, :, places] = points
        found = model.risk(trials.reshape(-1, rows.shape[1]))
        risks[start : start + step] = found.reshape(len(trials), len(points), -1)
    return risks


def dependence_on(
    model: RiskModel,
    values: Floats,
    name: str,
    *,
    patient: Ints | None = None,
    weight: Floats | None = None,
    most: int = 1000,
    points: int = 21,
    seed: int = 0,
) -> Dependence:
    """Partial dependence and ICE over at most `most` of the coded rows, and ALE over five times it.

    `patient` says whose each row is; by default each is a different patient's. Means are by
    `weight`; the grid spans the patients, whatever they weigh.
    """
    place, grid = _axis(model, values, name, patient, points)
    variable = model.variables.predictors[place]
    pool = _some(values, weight, 5 * most, seed)
    rows, weight = _spanning(model, *pool, most)
    individual = risks_at(model, rows, [place], grid)
    accumulated = (
        None if variable.kind == "categorical" else _accumulated(model, *pool, place, grid)
    )
    return Dependence(variable, model.variables.outcome, grid, individual, accumulated, weight)


def leading_curves(
    model: RiskModel,
    values: Floats,
    places: Sequence[int],
    *,
    count: int,
    patient: Ints | None = None,
    weight: Floats | None = None,
    most: int = 1000,
    seed: int = 0,
) -> tuple[Dependence, ...]:
    """Curves for the first `count` of these predictors that vary enough to have one."""
    schema, owner = model.variables, np.arange(len(values)) if patient is None else patient
    varied = (p for p in places if len(grid_of(schema.predictors[p], values[:, p], owner)) > 1)
    return tuple(
        dependence_on(
            model, values, schema.names[place], patient=owner, weight=weight, most=most, seed=seed
        )
        for place in islice(varied, count)
    )


def surface_of(
    model: RiskModel,
    values: Floats,
    names: tuple[str, str],
    *,
    patient: Ints | None = None,
    weight: Floats | None = None,
    most: int = 200,
    points: int = 11,
    seed: int = 0,
) -> Surface:
    """Partial dependence on two predictors, over at most `most` of the coded rows."""
    if names[0] == names[1]:
        raise InputError(f"Name two different predictors, not '{names[0]}' twice.")
    (first, down), (second, across) = (_axis(model, values, n, patient, points) for n in names)
    pairs = np.stack(np.meshgrid(down, across, indexing="ij"), axis=-1).reshape(-1, 2)
    rows, weight = _spanning(model, *_some(values, weight, 20 * most, seed), most)
    risks = risks_at(model, rows, [first, second], pairs)
    variables = model.variables.predictors[first], model.variables.predictors[second]
    row = nearest(variables[0], down, values[:, first])
    column = nearest(variables[1], across, values[:, second])
    cell = np.where((row < 0) | (column < 0), -1, row * len(across) + column)
    owner = np.arange(len(values)) if patient is None else patient
    near = np.array([count_patients(owner[cell == each]) for each in range(len(pairs))])
    shape = len(down), len(across)
    partial = np.average(risks, axis=0, weights=weight).reshape(*shape, -1)
    supported = near.reshape(shape) >= SMALLEST_GROUP
    return Surface(variables, model.variables.outcome, (down, across), partial, supported)


def nearest(variable: Variable, grid: Floats, column: Floats) -> Ints:
    """Each value's nearest point of the grid; -1 if it is missing, or a level not on the grid."""
    known = np.isin(column, grid) if variable.kind == "categorical" else ~np.isnan(column)
    return np.where(known, np.searchsorted((grid[1:] + grid[:-1]) / 2, column), -1)


def _some(values: Floats, weight: Floats | None, most: int, seed: int) -> tuple[Floats, Floats]:
    rows = some_rows(len(values), most, seed)
    return values[rows], np.ones(len(rows)) if weight is None else weight[rows]


def _spanning(model: RiskModel, rows: Floats, weight: Floats, most: int) -> tuple[Floats, Floats]:
    """Rows at even steps of risk, whose average is closer to that of all than a random few's."""
    if len(rows) <= most:
        return rows, weight
    risk = model.risk(rows)
    order = np.argsort(risk[:, risk.var(axis=0).argmax()], kind="stable")
    steps = (np.arange(most) + 0.5) * weight.sum() / most
    return rows[order[np.searchsorted(weight[order].cumsum(), steps, side="right")]], np.ones(most)


def _axis(
    model: RiskModel, values: Floats, name: str, patient: Ints | None, points: int
) -> tuple[int, Floats]:
    place = place_of(model.variables, name)
    if name in model.dropped:
        raise InputError(f"Selection removed '{name}' from the model, so no risk depends on it.")
    owner = np.arange(len(values)) if patient is None else patient
    grid = grid_of(model.variables.predictors[place], values[:, place], owner, points=points)
    if len(grid) < 2:
        raise InputError(
            f"'{name}' varies too little among these {len(values):,} rows to draw a curve: each "
            f"end needs {SMALLEST_GROUP} patients. Give more rows."
        )
    return place, grid


def _accumulated(
    model: RiskModel, rows: Floats, weight: Floats, place: int, grid: Floats
) -> Floats:
    mean, column = np.average(model.risk(rows), axis=0, weights=weight), rows[:, place]
    known, inside = ~np.isnan(column), (column >= grid[0]) & (column <= grid[-1])
    if not inside.any():
        return np.tile(mean, (len(grid), 1))
    upper = np.searchsorted(grid, column[inside]).clip(1)
    before, after = rows[inside], rows[inside]
    before[:, place], after[:, place] = grid[upper - 1], grid[upper]
    change = np.zeros((len(grid), model.outputs))
    np.add.at(change, upper, weight[inside, None] * (model.risk(after) - model.risk(before)))
    totals = np.bincount(upper, weight[inside], len(grid))
    curve = np.cumsum(change / np.where(totals > 0, totals, 1)[:, None], axis=0)
    at_rows = [np.interp(column[known], grid, each) for each in curve.T]
    centred: Floats = curve - np.average(at_rows, axis=1, weights=weight[known]) + mean
    return centred
