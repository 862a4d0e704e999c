"""LIME (Ribeiro 2016): a straight-line summary of the model around one patient, in interval rules.

Each number is cut at its quartiles. An invented neighbour keeps each of the patient's intervals
with probability 3/4 and otherwise leaves it; either way its value is one from the background.
Drawing neighbours so does the work of LIME's distance weights. Risk is then regressed on which
rules still hold. Original variables are perturbed, never their coded columns.

Every patient gets the same random numbers, so a patient's answer depends on nobody else, and
two patients who meet the same rules get the same weights.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from riskglass.core.errors import InputError
from riskglass.core.progress import Progress, silent
from riskglass.core.records import Floats, Ints
from riskglass.core.schema import Schema, Variable
from riskglass.core.summary import CohortSummary
from riskglass.core.wording import figures, readable_decimals, stated
from riskglass.explain.grid import weighted_quantiles
from riskglass.model.riskmodel import Background, RiskModel

DRAWS = 5000
KEPT = 0.75
# Stability asks whether each of this many parts of the draws finds the same leading rules.
PARTS, LEADING = 5, 5


@dataclass(frozen=True)
class Lime:
    """A rule's weight is the risk among neighbours who meet it minus that among those who do not.

    `rules` is (rows, predictors); `weights` and their `standard_errors` are (rows, predictors,
    outputs). The rest are (rows, outputs): the model's `risk`; the `surrogate`'s, when every rule
    holds; `fit`, the share of the neighbours' spread in risk that the rules account for (R²);
    and `stability`, the share of the five leading rules that a fifth of the draws finds too.
    """

    schema: Schema
    rules: tuple[tuple[str, ...], ...]
    weights: Floats
    standard_errors: Floats
    risk: Floats
    surrogate: Floats
    fit: Floats
    stability: Floats
    draws: int
    index: Sequence[Hashable] | pd.Index | None = None

    def frame(self) -> pd.DataFrame:
        """A row for each patient, level and rule; a patient's heaviest rules come first."""
        order = np.argsort(-np.abs(self.weights), axis=1, kind="stable").transpose(0, 2, 1)
        row, output, _ = np.indices(order.shape).reshape(3, -1)
        place = order.ravel()
        table = {
            "level": np.array(self.schema.outcome.risk_levels)[output],
            "predictor": np.array(self.schema.names)[place],
            "rule": [self.rules[r][p] for r, p in zip(row, place, strict=True)],
            "weight": self.weights[row, place, output],
            "standard_error": self.standard_errors[row, place, output],
        }
        for name in ("risk", "surrogate", "fit", "stability"):
            table[name] = getattr(self, name)[row, output]
        return pd.DataFrame(table, index=row if self.index is None else pd.Index(self.index)[row])


def lime(
    model: RiskModel,
    patients: Floats,
    background: Background,
    *,
    cohort: CohortSummary | None = None,
    draws: int = DRAWS,
    seed: int = 0,
    progress: Progress = silent,
) -> Lime:
    """Explain coded `patients`. Quartiles are the `cohort`'s where known, else the background's.

    More than `draws` neighbours are made where the number of predictors needs it.
    """
    if draws < 1:
        raise InputError(f"LIME needs at least one draw, not {draws}.")
    schema = model.variables
    cuts = [_quartiles(schema, place, background, cohort) for place in range(len(schema.names))]
    neighbourhood = _Neighbourhood(model, background, cuts, draws, seed)
    weights, errors = np.zeros((2, *patients.shape, model.outputs))
    surrogate, fit, stability = np.zeros((3, len(patients), model.outputs))
    for row, patient in enumerate(patients):
        found = neighbourhood.regress(patient)
        weights[row, neighbourhood.used], errors[row, neighbourhood.used] = found[:2]
        surrogate[row], fit[row], stability[row] = found[2:]
        progress("LIME", row + 1, len(patients))
    rules = tuple(tuple(map(rule_for, schema.predictors, cuts, patient)) for patient in patients)
    risk, draws = model.risk(patients), len(neighbourhood.kept)
    return Lime(schema, rules, weights, errors, risk, surrogate, fit, stability, draws)


def rule_for(variable: Variable, cuts: Floats, value: float) -> str:
    """The interval that a value lies in.

    >>> tg = Variable(name="triglycerides", kind="numeric", unit="mmol/L")
    >>> [rule_for(tg, np.array([0.81, 1.78]), value) for value in (1.0, 2.0)]
    ['0.81 < triglycerides ≤ 1.78 mmol/L', 'triglycerides > 1.78 mmol/L']
    """
    if np.isnan(value):
        return f"{variable.title} not recorded"
    if variable.kind == "categorical":
        return f"{variable.title} = {stated(variable, value)}"
    if not len(cuts):
        return f"{variable.title} recorded"
    above = int(np.searchsorted(cuts, value))
    if above == len(cuts):
        return f"{variable.title} > {stated(variable, cuts[-1])}"
    floor = f"{figures(cuts[above - 1])} < " if above else ""
    return f"{floor}{variable.title} ≤ {stated(variable, cuts[above])}"


def _quartiles(
    schema: Schema, place: int, background: Background, cohort: CohortSummary | None
) -> Floats:
    if schema.predictors[place].kind == "categorical":
        return np.empty(0)
    column, known = background.values[:, place], cohort and cohort.predictors[place].centiles
    if known and {25, 50, 75} <= set(known):
        cuts = [known[centile] for centile in (25, 50, 75)]
    else:
        cuts = weighted_quantiles(column, background.weights, (0.25, 0.5, 0.75)).tolist()
    # A cut at the largest value parts nobody, as when most patients have a scale's top score.
    top = np.fmax.reduce(column)
    lower = column[column < top]
    cuts = [lower.max() if cut >= top and len(lower) else cut for cut in cuts]
    return np.unique([round(cut, readable_decimals(cut)) for cut in cuts])


def _intervals(variable: Variable, cuts: Floats, column: Floats) -> Ints:
    found = column if variable.kind == "categorical" else np.searchsorted(cuts, column)
    return np.where(np.isnan(column), -1, found).astype(np.int64)


class _Neighbourhood:
    """The random numbers that all patients share, and the regression that they determine."""

    def __init__(
        self, model: RiskModel, background: Background, cuts: list[Floats], draws: int, seed: int
    ) -> None:
        self.model, self.background, self.cuts = model, background, cuts
        self.used = [model.variables.names.index(name) for name in model.used_predictors]
        part = max(-(-draws // PARTS), 5 * len(self.used) + 50)
        rng, shape = np.random.default_rng(seed), (PARTS * part, len(self.used))
        self.kept, self._uniform = rng.random(shape) < KEPT, rng.random(shape)
        self._design = np.column_stack([np.ones(len(self.kept)), self.kept])
        self._whole = np.linalg.pinv(self._design)
        self._parts = np.linalg.pinv(self._design.reshape(PARTS, part, -1))

    def regress(self, patient: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        """Weights, their standard errors, the surrogate's risk, its fit and its stability."""
        neighbours, varies = np.tile(patient, (len(self.kept), 1)), np.ones((len(self.used), 1))
        for turn, place in enumerate(self.used):
            neighbours[:, place], varies[turn] = self._draw(turn, patient[place])
        risk = self.model.risk(neighbours)
        solution = self._whole @ risk
        squares = np.square(risk - self._design @ solution)
        spread = risk.var(axis=0)
        fit = np.where(spread > 1e-20, 1 - squares.mean(axis=0) / np.maximum(spread, 1e-20), 1.0)
        varies = varies * (spread > 1e-20)
        weights, errors = solution[1:] * varies, np.sqrt(self._whole[1:] ** 2 @ squares) * varies
        again = (self._parts @ risk.reshape(PARTS, -1, risk.shape[1]))[:, 1:] * varies
        leading = _leading(weights)
        shared = ((_leading(again) == leading) & (leading != 0)).sum(axis=1).mean(axis=0)
        count = np.count_nonzero(leading, axis=0)
        stability = np.where(count > 0, shared / np.maximum(count, 1), 1.0)
        return weights, errors, solution.sum(axis=0), fit, stability

    def _draw(self, turn: int, value: float) -> tuple[Floats, bool]:
        """One variable of every neighbour, and whether any of them can leave the interval."""
        place, weights = self.used[turn], self.background.weights
        column, variable = self.background.values[:, place], self.model.variables.predictors[place]
        intervals = _intervals(variable, self.cuts[place], np.append(column, value))
        inside = intervals[:-1] == intervals[-1]
        drawn = np.full(len(self.kept), value)
        wanted = self.kept[:, turn] | inside.all()
        for pool, rows in ((inside, wanted), (~inside, ~wanted)):
            if pool.any():
                running = np.cumsum(weights[pool])
                picks = np.searchsorted(running, self._uniform[rows, turn] * running[-1])
                drawn[rows] = column[pool][picks]
        return drawn, not inside.all()


def _leading(weights: Floats) -> Floats:
    """The sign of each of the heaviest rules, and 0 for the others: (..., predictors, outputs)."""
    rank = np.argsort(np.argsort(-np.abs(weights), axis=-2, kind="stable"), axis=-2)
    return np.where(rank < LEADING, np.sign(weights), 0.0)
