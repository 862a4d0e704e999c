"""The values at which a predictor is shown: round numbers, and never a patient's extreme."""

import math
from collections.abc import Sequence

import numpy as np

from riskglass.core.errors import InputError, suggestion
from riskglass.core.observations import count_patients, reached_by
from riskglass.core.records import Floats, Ints
from riskglass.core.schema import SMALLEST_GROUP, Schema, Variable

# The share of values left out at each end of an axis.
TAIL = 0.025
MOST_LEVELS = 12


def place_of(schema: Schema, name: str) -> int:
    if name not in schema.names:
        raise InputError(f"The model has no predictor '{name}'. {suggestion(name, schema.names)}")
    return schema.names.index(name)


def output_of(schema: Schema, level: str) -> int:
    """The column of risks that belongs to a level of the outcome."""
    outcome = schema.outcome
    if level not in outcome.risk_levels:
        hint = suggestion(level, outcome.risk_levels)
        raise InputError(f"The model gives no risk for '{outcome.name}' = '{level}'. {hint}")
    return outcome.risk_levels.index(level)


def round_step(at_least: float) -> float:
    """The smallest of 1, 2, 5, 10 ... and their tenths that is not under `at_least`.

    >>> round_step(0.3), round_step(20)
    (0.5, 20.0)
    """
    power = 10.0 ** math.floor(math.log10(at_least))
    return next(unit * power for unit in (1, 2, 5, 10) if unit * power >= at_least * (1 - 1e-9))


def central_range(column: Floats, patient: Ints) -> tuple[float, float] | None:
    """The middle 95% of values, narrowed until five patients lie at or beyond each end."""
    known = ~np.isnan(column)
    if count_patients(patient[known]) < SMALLEST_GROUP:
        return None
    low, high = reached_by(column[known], patient[known], SMALLEST_GROUP)
    ordered, tail = np.sort(column[known]), int(TAIL * known.sum())
    low, high = max(low, float(ordered[tail])), min(high, float(ordered[-1 - tail]))
    return (low, high) if low <= high else None


def grid_of(variable: Variable, column: Floats, patient: Ints, *, points: int = 21) -> Floats:
    """Rising coded values that span the patients' own; fewer than two if there is no spread.

    Categories and coarse scales give the values that five patients or more have. Other numbers
    give about `points` rounded quantiles of the central range.
    """
    present = np.unique(column[~np.isnan(column)])
    if variable.kind == "categorical" or len(present) <= points:
        counts = np.array([count_patients(patient[column == value]) for value in present])
        common = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= SMALLEST_GROUP)]
        if variable.kind == "categorical":
            return np.sort(present[common[:MOST_LEVELS]])
        if len(common) > 1 and counts[common].sum() >= 0.8 * counts.sum():
            return np.sort(present[common])
    low, high = central_range(column, patient) or (0.0, 0.0)
    if low == high:
        return np.empty(0)
    step = max(round_step((high - low) / 100), 10.0**-variable.decimals)
    first, last = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9)
    if first >= last:
        return np.empty(0)
    shares = np.linspace(0, 1, points)
    # Quantiles alone would leave a long tail without points, so they are drawn toward even steps.
    inside = np.quantile(column[(column >= low) & (column <= high)], shares)
    wanted = 0.7 * inside + 0.3 * (low + shares * (high - low))
    steps = np.unique(np.clip(np.round(wanted / step), first, last))
    return np.round(steps * step, variable.decimals) + 0.0


def weighted_quantiles(column: Floats, weights: Floats, shares: Sequence[float]) -> Floats:
    """The known values at which the running weight reaches each share; empty if none is known."""
    order = np.argsort(column, kind="stable")[: np.count_nonzero(~np.isnan(column))]
    if not len(order):
        return np.empty(0)
    running = np.cumsum(weights[order]) / weights[order].sum()
    quantiles: Floats = column[order][np.searchsorted(running, np.array(shares) - 1e-9)]
    return quantiles


def some_rows(rows: int, most: int, seed: int) -> Ints:
    """All rows, or a random `most` of them in their order."""
    return np.sort(np.random.default_rng(seed).permutation(rows)[:most])
