"""Columns that restate the outcome, and measurements that are merely very strong.

A leak is recognised by its form: its values, or its empty cells, are the outcome in other words.
A measurement that the outcome is a cut-off on has values on both sides right up to the cut-off,
and is reported but never left out.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from riskglass.core.records import Flags, Floats, Ints
from riskglass.core.schema import Variable
from riskglass.core.wording import number, percent

_FEWEST = 10
_CHANCE = 1e-6
_STRONG_AUROC = 0.95
_STRONG_KAPPA = 0.6
_STRONG_CHI_SQUARED = 24
# What people type where a question does not apply.
_PLACEHOLDERS = (0, -1, -9, -99, -999, 99, 999, 9999)


@dataclass(frozen=True)
class Evidence:
    """`how` completes a sentence that begins with the column's name."""

    leak: bool
    how: str


def weigh_column(variable: Variable, column: pd.Series, classes: Ints) -> Evidence | None:
    """What one column gives away about the classes. Rows must be different patients."""
    filled = column.notna().to_numpy()
    how = _by_absence(filled, classes)
    if how is not None:
        return Evidence(True, how)
    if variable.kind == "date" or filled.sum() < 2 * _FEWEST:
        return None
    column, classes = column[filled], classes[filled]
    if variable.kind == "numeric" and column.nunique() > 2:
        return _weigh_numbers(column.to_numpy(), classes, measured=bool(variable.role))
    codes = pd.factorize(column)[0]
    # "None" against a different word for each case restates the outcome, though no word does.
    commonest = (codes == np.bincount(codes).argmax()).astype(np.int64)
    agreement = _restated(codes, classes) or _restated(commonest, classes)
    if agreement is not None:
        return Evidence(True, f"gives the outcome in {percent(agreement)} of the rows that have it")
    for agreement, kappa in _agreements(codes, classes):
        if kappa >= _STRONG_KAPPA and len(codes) * kappa**2 >= _STRONG_CHI_SQUARED:
            return Evidence(False, f"alone gives the outcome in {percent(agreement)} of rows")
    return _one_sided(codes, classes)


def _weigh_numbers(values: Floats, classes: Ints, *, measured: bool) -> Evidence | None:
    for codes, how in () if measured else _disguises(values, classes):
        agreement = _restated(codes, classes)
        if agreement is not None:
            return Evidence(True, f"{how}, in {percent(agreement)} of the rows that have it")
    ranks = pd.Series(values).rank().to_numpy()
    strongest = max((_auroc(ranks, case) for case in _each_class(classes)), default=0.5)
    if strongest < _STRONG_AUROC:
        return None
    if strongest == 1:
        return Evidence(False, "separates the outcome perfectly, as if it were a cut-off on it")
    return Evidence(False, f"alone has an AUROC of {number(min(strongest, 0.999), 3)}")


def _disguises(values: Floats, classes: Ints) -> Iterator[tuple[Ints, str]]:
    """The ways in which a column of numbers may really be a category."""
    distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    commonest = distinct[counts.argmax()]
    if commonest in _PLACEHOLDERS:
        how = f"tells the outcome by whether it is {commonest:g}"
        yield (values == commonest).astype(np.int64), how
    present = np.unique(classes)
    centres = np.unique([np.median(values[classes == k]) for k in present])
    if len(centres) > 1:
        distance = np.abs(values[:, None] - centres) / np.diff(centres).min()
        stray = np.minimum(distance.min(axis=1), 1e6) ** 2
        # Every class must be tight: a biomarker is near zero in health but spread out in disease.
        if all(np.sqrt(stray[classes == k].mean()) <= 1 / 8 for k in present):
            yield distance.argmin(axis=1), "has one value for each class, give or take a little"
    if (distinct % 1 == 0).all():
        # A measurement changes class once along its range, or twice if both ends are abnormal.
        usual = _crossed(codes, classes).argmax(axis=1)[counts >= 3]
        changes = np.count_nonzero(np.diff(usual))
        ranks = pd.Series(values).rank().to_numpy()
        graded = any(_auroc(ranks, case) >= _STRONG_AUROC for case in _each_class(classes))
        if changes > 2 * (len(present) - 1) and not graded:
            yield codes, "is a code that maps onto the outcome"


def _restated(codes: Ints, classes: Ints) -> float | None:
    """How often the codes give the outcome, if they do so all but always."""
    for agreement, kappa in _agreements(codes, classes):
        # A few errors cost a rare outcome much of its kappa.
        if kappa >= 0.85 or (kappa >= 0.7 and agreement >= 0.935):
            return agreement
    return None


def _agreements(codes: Ints, classes: Ints) -> Iterator[tuple[float, float]]:
    """Agreement and Cohen's kappa, for each split of the classes that the codes really predict.

    Each row is predicted from the other rows with its code, so a rare code proves nothing.
    """
    counts = _crossed(codes, classes)
    sizes, rows = counts.sum(axis=1), len(codes)
    for side in _sides(counts):
        cases = counts[:, side].sum(axis=1)
        cases = cases if 2 * cases.sum() <= rows else sizes - cases
        others, share = sizes - cases, cases.sum() / rows
        found, mistaken = cases[cases - 1 > others].sum(), others[cases > others - 1].sum()
        called = found + mistaken
        if found < _FEWEST // 2 or bdtrc(found - 1, called, share) >= 1e-3:
            continue
        agreement = 1 - (cases.sum() - found + mistaken) / rows
        by_chance = share * called / rows + (1 - share) * (1 - called / rows)
        yield float(agreement), float((agreement - by_chance) / (1 - by_chance))


def _sides(counts: Ints) -> list[Flags]:
    """Ways to split the classes in two: each against the rest, and as the codes group them."""
    classes = counts.shape[1]
    usual = counts.argmax(axis=0)
    singles = list(np.eye(classes, dtype=bool))
    return singles[:1] if classes == 2 else [*singles, *(usual == code for code in set(usual))]


def _by_absence(filled: Flags, classes: Ints) -> str | None:
    if filled.all() or not filled.any():
        return None
    agreement = _restated(filled.astype(np.int64), classes)
    if agreement is not None:
        return f"gives the outcome in {percent(agreement)} of rows by whether it is filled in"
    for case in _each_class(classes):
        # Most rows are in a large class anyway, so it must be better covered to mean anything.
        if _confined(filled, case, coverage=0.1 if case.mean() <= 0.5 else 0.6):
            return "is filled in for patients of one class and almost no others"
        if case.mean() <= 0.5 and _confined(~filled, case, coverage=0.5):
            return "is empty for most patients of one class and almost no others"
    return None


def _one_sided(codes: Ints, classes: Ints) -> Evidence | None:
    common = np.flatnonzero(np.bincount(codes) >= max(_FEWEST, len(codes) / 200))
    for case in _each_class(classes):
        if case.mean() <= 0.5 and any(_confined(codes == c, case, coverage=0.3) for c in common):
            return Evidence(False, "has a value that is almost only found in one class")
    return None


def _confined(marked: Flags, case: Flags, *, coverage: float) -> bool:
    """Whether the marked rows are a good part of one class and next to none of the others."""
    inside, outside = marked[case].mean(), marked[~case].mean()
    hits = (marked & case).sum()
    return bool(
        inside >= coverage
        and outside <= inside / 50
        and hits >= 0.9 * marked.sum()
        and bdtrc(hits - 1, marked.sum(), case.mean()) < _CHANCE
    )


def _each_class(classes: Ints) -> Iterator[Flags]:
    for k, count in enumerate(np.bincount(classes)):
        if _FEWEST <= count <= len(classes) - _FEWEST:
            yield classes == k


def _crossed(codes: Ints, classes: Ints) -> Ints:
    shape = (codes.max() + 1, classes.max() + 1)
    return np.bincount(codes * shape[1] + classes, minlength=shape[0] * shape[1]).reshape(shape)


def _auroc(ranks: Floats, case: Flags) -> float:
    """The area under the ROC curve, in whichever direction is the larger."""
    cases = int(case.sum())
    area = (ranks[case].sum() - cases * (cases + 1) / 2) / (cases * (len(case) - cases))
    return float(max(area, 1 - area))
