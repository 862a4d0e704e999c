"""The predictors of a plain regression: gaps as the model treats them, and reference levels."""

import math
import re
from dataclasses import dataclass

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.records import Flags, Floats
from riskglass.core.schema import Variable
from riskglass.core.seeds import seed_for
from riskglass.core.transforms import compute_columns
from riskglass.read.levels import level_key
from riskglass.spec.procedure import Imputation, Steps
from riskglass.training.design import FEWEST_MISSING, learn_design
from riskglass.training.imputation import imputed_tables

# White, Royston and Wood advise an imputation for each percent of rows that is incomplete.
_FEWEST_IMPUTATIONS, _MOST_IMPUTATIONS = 20, 50
# A large table gets fewer, down to five, so that they fit in memory.
_MOST_CELLS = 20_000_000

_UNEXPOSED = (
    "no", "n", "false", "0", "none", "never", "absent", "negative", "normal", "healthy", "control",
    "placebo",
)  # fmt: skip
_NUMBERED = re.compile(r"[0-9]|\b[ivx]+[abc]?$")

_TOO_NARROW = " The intervals treat those values as known, so they are somewhat too narrow."
_NOTES: dict[Imputation, str] = {
    "indicator": (
        f"As in the model, a predictor with {FEWEST_MISSING} or more missing values has an extra "
        "term for being missing (not shown), and the others are adjusted for it only where it is "
        "known. Rarer gaps take the median or commonest level."
    ),
    "median": "As in the model, gaps take the median or commonest level." + _TOO_NARROW,
    "chained": (
        "As in the model, a missing number is imputed from the other predictors, and a missing "
        "category takes the commonest level." + _TOO_NARROW
    ),
    "multiple": (
        "As in the model, missing values were multiply imputed by chained equations, with the "
        "outcome. The fits to {count} imputations were pooled by Rubin’s rules, which assumes that "
        "values are missing at random."
    ),
    "complete": (
        "As in the model, rows with a missing predictor were left out (complete-case analysis)."
    ),
}


@dataclass(frozen=True)
class CompletedPredictors:
    """`observed` is (rows, modelled predictors), and `tables` has such an array per imputation.

    A gap that is left in a table needs a term of its own. Only the rows `used` are to be fitted.
    """

    observed: Floats
    tables: Floats
    used: Flags
    notes: tuple[str, ...] = ()


def completed_predictors(
    dataset: Dataset, imputation: Imputation, *, seed: int
) -> CompletedPredictors:
    """Fit a regression to each table, and give the fits to `stats.rubin.pool`."""
    observed, used = _modelled(dataset), np.ones(len(dataset), dtype=bool)
    incomplete = np.isnan(observed).any(axis=1)
    if not incomplete.any():
        return CompletedPredictors(observed, observed[None], used)
    if imputation == "complete":
        tables, used = [observed], ~incomplete
    elif imputation == "multiple":
        count = min(max(math.ceil(100 * incomplete.mean()), _FEWEST_IMPUTATIONS), _MOST_IMPUTATIONS)
        count = min(count, max(_MOST_CELLS // observed.size, 5))
        drawn = imputed_tables(dataset, count, seed=seed_for(seed, "pooled regression"))
        tables = [_modelled(each) for each in drawn]
    else:
        tables = [_filled(dataset, observed, Steps(imputation=imputation))]
    note = _NOTES[imputation].format(count=len(tables))
    return CompletedPredictors(observed, np.array(tables), used, (note,))


def _modelled(dataset: Dataset) -> Floats:
    columns = compute_columns(dataset.values, dataset.schema.steps)
    return columns[:, [column for column, _ in dataset.schema.modelled]]


def _filled(dataset: Dataset, observed: Floats, steps: Steps) -> Floats:
    design, filled = learn_design(dataset, steps), observed.copy()
    columns = compute_columns(dataset.values, design.steps)
    for values, feature in zip(filled.T, design.features, strict=True):
        gap = np.isnan(values)
        if feature.flag is not None or gap.all():
            continue
        if feature.numeric:
            values[gap] = columns[gap, feature.columns[0]]
        else:
            values[gap] = np.bincount(values[~gap].astype(int), dataset.weight_of(~gap)).argmax()
    return filled


def reference_level(variable: Variable, sizes: Floats) -> int:
    """The level to compare the others with: the one chosen, the natural one, or the commonest.

    The natural level is the one without the exposure, or else the first of levels that have an
    order. Among three or more, it gives way if its size is under a fifth of the commonest's.

    >>> sizes = np.array([30, 20, 50])
    >>> [reference_level(Variable(name="x", kind="categorical", levels=levels.split()), sizes)
    ...  for levels in ("I II III", "underweight normal obese", "Asian Black White")]
    [0, 1, 2]
    """
    if variable.reference in variable.levels and sizes[variable.levels.index(variable.reference)]:
        return variable.levels.index(variable.reference)
    keys = [level_key(level) for level in variable.levels]
    natural = [keys.index(word) for word in _UNEXPOSED if word in keys]
    # Levels are alphabetical unless a scale, the file or the user gave them an order.
    if keys != sorted(keys) or all(map(_NUMBERED.search, keys)):
        natural.append(0)
    least = sizes.max() / 5 if len(keys) > 2 else 1e-9
    return next((level for level in natural if sizes[level] >= least), int(sizes.argmax()))
