"""The predictors of a plain regression: gaps as the model treats them, terms, and their ratios."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.observations import count_patients, patients_in
from riskglass.core.records import Estimate, Flags, Floats, Ints
from riskglass.core.schema import SMALLEST_GROUP, Variable
from riskglass.core.seeds import seed_for
from riskglass.core.summary import Count
from riskglass.core.transforms import compute_columns
from riskglass.core.wording import counted
from riskglass.evaluation.small_cells import masked
from riskglass.read.levels import level_key
from riskglass.spec.procedure import Imputation, Steps
from riskglass.stats.proportions import UNDETERMINED
from riskglass.stats.rubin import Pooled
from riskglass.stats.summaries import mean_and_variance
from riskglass.stats.uncertainty import mapped
from riskglass.training.design import FEWEST_MISSING, learn_design
from riskglass.training.imputation import imputed_tables

# White, Royston and Wood advise an imputation for each percent of rows that is incomplete.
_FEWEST_IMPUTATIONS, _MOST_IMPUTATIONS = 20, 50
# A large table gets fewer, down to five, so that they fit in memory.
_MOST_CELLS = 20_000_000

# Patients in the smallest class for each term: the least that is fitted, and the usual advice.
LEAST_PER_TERM, ADVISED_PER_TERM = 3, 10
MOST_TERMS = 100
# A standard error of a log ratio above this gives an interval that spans five powers of ten.
ABSURD_ERROR = 3.0

_SPARSE = "Too few patients, or an outcome that never occurs at this level"
_ALIASED = "Constant, or determined by other predictors or by their being missing"
_IMPRECISE = "Cannot be told apart from the other predictors in these data"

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
    incomplete = np.asarray(np.isnan(observed).any(axis=1))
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


def reference_level(variable: Variable, sizes: Floats | Ints) -> int:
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


@dataclass(frozen=True)
class RegressionTerm:
    """A column of each imputation's design; none for a level left out. No contrast, no line."""

    variable: Variable
    contrast: str
    column: Floats | None


def round_step(sd: float) -> float:
    """The largest of ... 0.5, 1, 5, 10, 50 ... that is within a standard deviation."""
    if not sd > 0:
        return 1.0
    power = 10.0 ** math.floor(math.log10(sd))
    return 5 * power if sd >= 5 * power else power


def _groups(variable: Variable, values: Floats) -> Ints:
    """0 for a missing value; else 1, plus the level's position."""
    known = values + 1 if variable.kind == "categorical" else 1
    return np.where(np.isnan(values), 0, known).astype(np.int64)


def _estimable(group: Ints, dataset: Dataset, used: Flags) -> Flags:
    """Rows whose group has five patients and every outcome. With follow-up, an event will do."""
    groups, classes = int(group.max()) + 1, dataset.classes
    cells = np.bincount((group * classes + dataset.response)[used], minlength=groups * classes)
    needed = cells.reshape(groups, classes)[:, 0 if dataset.status is None else 1 :]
    patients = patients_in(group[used], dataset.patient[used], cells=groups)
    return np.asarray((needed.all(axis=1) & (patients >= SMALLEST_GROUP))[group])


def _variables(dataset: Dataset) -> list[Variable]:
    return [variable for _, variable in dataset.schema.modelled]


def usable_rows(
    completed: CompletedPredictors, dataset: Dataset, *, ratio: str
) -> tuple[Flags, list[str]]:
    """The rows to fit, and what was done about the others. `ratio` names what is estimated."""
    groups = [
        _groups(variable, values)
        for table in completed.tables
        for variable, values in zip(_variables(dataset), table.T, strict=True)
    ]
    used, notes = completed.used, list(completed.notes)
    before = used
    while used.any():
        sound = used & np.all([_estimable(group, dataset, used) for group in groups], axis=0)
        if sound.sum() == used.sum():
            break
        used = sound
    if used.sum() < before.sum():
        notes.append(
            "Rows were left out where their level of a predictor (or its being missing) has "
            f"fewer than five patients or lacks an outcome: its {ratio} would be 0 or infinite."
        )
    return used, notes


def _terms(
    variable: Variable, observed: Floats, tables: Floats, used: Flags, counts: Floats
) -> Iterator[RegressionTerm]:
    """The reference level and the step come from what was observed, so imputations share them."""
    kept, seen = tables[:, used], used & ~np.isnan(observed)
    missing, known, weight = np.isnan(kept), observed[seen], counts[seen]
    if not len(known):
        yield RegressionTerm(variable, "any value", None)
    elif variable.kind == "categorical":
        sizes = np.bincount(known.astype(np.int64), weight, len(variable.levels))
        reference = reference_level(variable, sizes)
        others = [int(each) for each in np.unique(tables[tables >= 0]) if each != reference]
        for level in others:
            contrast = f"{variable.levels[level]} vs {variable.levels[reference]}"
            yield RegressionTerm(
                variable, contrast, (kept == level) * 1.0 if sizes[level] else None
            )
        if not others:
            yield RegressionTerm(variable, variable.levels[reference], np.zeros(kept.shape))
    else:
        mean, variance = mean_and_variance(known, weight=weight)
        step = round_step(math.sqrt(variance) if np.ptp(known) else 0.0)
        step = max(step, 1.0) if (known % 1 == 0).all() else step
        contrast = f"per {step:,.10g} {variable.unit or ('unit' if step == 1 else 'units')}"
        yield RegressionTerm(variable, contrast, np.where(missing, mean, kept) / step)
    if len(known) and missing.any():
        yield RegressionTerm(variable, "", missing * 1.0)


def terms_of(completed: CompletedPredictors, dataset: Dataset, used: Flags) -> list[RegressionTerm]:
    tables = np.moveaxis(completed.tables, 2, 0)
    columns = zip(_variables(dataset), completed.observed.T, tables, strict=True)
    terms = [term for column in columns for term in _terms(*column, used, dataset.counts)]
    # Terms for being missing go first: a predictor that they determine then gets a reason.
    return sorted(terms, key=lambda term: bool(term.contrast))


def designs(
    terms: list[RegressionTerm], completed: CompletedPredictors, used: Flags
) -> Iterator[Floats]:
    """The (rows, columns) to fit, for each imputation."""
    for table in range(len(completed.tables)):
        design = np.array([term.column[table] for term in terms if term.column is not None])
        yield design.reshape(-1, used.sum()).T


def ratios(
    terms: list[RegressionTerm], pooled: Pooled, aliased: Flags, flat: Ints, output: int = 0
) -> Iterator[tuple[Estimate, dict[str, Any]]]:
    """Each shown term's ratio, and the rest of its line.

    `flat` is (columns, outputs): where each coefficient is among the pooled ones.
    """
    places = np.cumsum([term.column is not None for term in terms]) - 1
    shown = [(term, int(place)) for term, place in zip(terms, places, strict=True) if term.contrast]
    estimated = [(t, at) for t, at in shown if t.column is not None and not aliased[at]]
    for term, place in shown:
        name = term.variable.name
        line = {"name": name, "title": term.variable.title, "contrast": term.contrast}
        if term.column is None or aliased[place]:
            yield UNDETERMINED, line | {"reason": _SPARSE if term.column is None else _ALIASED}
        elif not 0 < pooled.variances[flat[place, output]] < ABSURD_ERROR**2:
            yield UNDETERMINED, line | {"reason": _IMPRECISE}
        else:
            own = flat[[at for t, at in estimated if t.variable.name == name]].ravel().tolist()
            tests = {"p": pooled.p([flat[place, output]]), "variable_p": pooled.p(own)}
            yield mapped(pooled.interval(flat[place, output]), math.exp), {**line, **tests}


def count_terms(completed: CompletedPredictors, dataset: Dataset, used: Flags) -> int:
    return sum(
        max(len(np.unique(_groups(variable, values))) - (variable.kind == "categorical"), 0)
        for variable, values in zip(_variables(dataset), completed.tables[0, used].T, strict=True)
    )


def too_many(terms: int, patients: int, who: str, *, ratio: str) -> str:
    """Why no ratios can be given, if so. `who` describes the `patients` who limit the fit."""
    if not patients:
        return "No patients are left once levels that are rare or lack an outcome are set aside."
    if terms > MOST_TERMS:
        return f"The model would have {terms:,} terms; the table is limited to {MOST_TERMS}."
    if patients < LEAST_PER_TERM * terms:
        return (
            f"{counted(terms, 'term')} are too many for {counted(patients, 'patient')} {who}: "
            f"unpenalised {ratio}s would be much exaggerated. Name fewer predictors to get them."
        )
    return ""


def cautions(rows: Dataset, terms: int, patients: int, who: str, *, ratio: str) -> Iterator[str]:
    """Notes on a regression that was fitted to these rows. The rest is as for `too_many`."""
    if rows.weight is not None:
        yield "The regression is weighted, and its intervals allow for the sampling design."
    elif count_patients(rows.patient) < len(rows):
        yield "Intervals are cluster-robust, since some patients have several rows."
    if patients < ADVISED_PER_TERM * terms:
        yield (
            f"There are fewer than {ADVISED_PER_TERM} patients per term {who}, so the {ratio}s "
            "are likely to be somewhat too far from 1."
        )


def rows_among(used: Flags) -> Count:
    split = np.array([used.sum(), (~used).sum()])
    return masked(split, split)[0]
