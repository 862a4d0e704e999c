"""Estimating a Gaussian copula of numbers and categories, with gaps, that can be shared.

Each predictor is taken as a standard normal variable that was cut into bands. A band's normal
score is the mean of that variable within it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from riskglass.core.cohort import Dataset
from riskglass.core.errors import InputError
from riskglass.core.messages import setting
from riskglass.core.records import Floats, Ints
from riskglass.core.schema import SMALLEST_GROUP, Variable
from riskglass.explain.background import in_bands
from riskglass.model.copula import Copula, Margin
from riskglass.model.riskmodel import Background, RiskModel
from riskglass.model.saved import SavedModel

# A correlation of fewer patients says more about them than about the cohort.
FEWEST_PATIENTS = 20
MOST_PREDICTORS = 300
_MOST_PATIENTS = 20_000
_TERMS, _HALVINGS, _LEAST_EIGENVALUE = 40, 16, 0.002


@dataclass(frozen=True)
class NormalBands:
    """A standard normal variable between `cuts`: each band's share, mean and variance."""

    shares: Floats
    cuts: Floats
    means: Floats
    variances: Floats

    @classmethod
    def of(cls, sizes: Sequence[int]) -> Self:
        shares = np.array(sizes or [1]) / sum(sizes or [1])
        cuts = ndtri(shares.cumsum()[:-1])
        heights = _density(cuts)
        means = -np.diff(np.pad(heights, 1)) / shares
        variances = 1 - np.diff(np.pad(cuts * heights, 1)) / shares - means**2
        return cls(shares, cuts, means, variances)

    def hermite_terms(self) -> Floats:
        """The standardised score's coefficients on the orthonormal Hermite polynomials, from 1."""
        jumps = np.diff(self.means) * _density(self.cuts)
        before, now, terms = np.zeros_like(self.cuts), np.ones_like(self.cuts), []
        for order in range(1, _TERMS + 1):
            terms.append(jumps @ now / np.sqrt(order))
            before, now = now, (self.cuts * now - np.sqrt(order - 1) * before) / np.sqrt(order)
        return np.asarray(np.divide(terms, np.sqrt(self.shares @ self.means**2) or 1))


def _density(z: Floats) -> Floats:
    return np.asarray(np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))


def latent_correlations(observed: Floats, bands: Sequence[NormalBands]) -> Floats:
    """The correlations of the normal variables that, cut into bands, would give those `observed`.

    Cutting weakens a correlation, most for yes/no answers. By Mehler's formula, the scores'
    correlation is a power series in the latent one, and is solved by halving.
    """
    terms = np.array([each.hermite_terms() for each in bands]).T
    products, found = terms[:, :, None] * terms[:, None, :], np.zeros_like(observed)
    for halving in range(1, _HALVINGS):
        given = found * np.polynomial.polynomial.polyval(found, products, tensor=False)
        found += np.sign(observed - given) / 2**halving
    np.fill_diagonal(found, 1)
    # Pairs that were estimated apart, and rounded, need not make a correlation matrix.
    sizes, axes = np.linalg.eigh(found)
    found = axes * np.maximum(sizes, _LEAST_EIGENVALUE) @ axes.T
    return np.asarray(found / np.sqrt(np.outer(found.diagonal(), found.diagonal())))


def patients_needed(predictors: int) -> int:
    """With fewer, the correlations would be mostly noise, and could give the values away."""
    return max(FEWEST_PATIENTS, 2 * predictors)


def copula_of(
    model: RiskModel, values: Floats, patient: Ints | None = None, weight: Floats | None = None
) -> Copula | None:
    """The copula of the predictors that new patients must have, from one row of each patient.

    None if the patients are too few, or the predictors too many.
    """
    schema, rows = model.variables, np.random.default_rng(0).permutation(len(values))
    if patient is not None:
        rows = rows[np.sort(np.unique(patient[rows], return_index=True)[1])]
    places = [at for at, name in enumerate(schema.names) if name not in model.dropped]
    if not 0 < len(places) <= MOST_PREDICTORS or len(rows) < patients_needed(len(places)):
        return None
    rows, variables = rows[:_MOST_PATIENTS], [schema.predictors[at] for at in places]
    weight = np.ones(len(rows)) if weight is None else weight[rows] / weight[rows].mean()
    columns = [
        in_bands(variable, values[rows, at], np.arange(len(rows)))
        for variable, at in zip(variables, places, strict=True)
    ]
    margins = [_margin(*pair, weight) for pair in zip(variables, columns, strict=True)]
    scores = np.column_stack([_scores(*pair) for pair in zip(margins, columns, strict=True)])
    for at, variable in enumerate(variables):
        if variable.kind == "categorical" and len(margins[at].values) > 2 and len(places) > 1:
            margins[at] = _reordered(margins[at], columns[at], np.delete(scores, at, axis=1))
            scores[:, at] = _scores(margins[at], columns[at])
    found = _correlations(scores, weight)
    two = np.flatnonzero([len(each.values) == 2 for each in margins])
    found[np.ix_(two, two)] = _without_small_cells(found[np.ix_(two, two)], scores[:, two])
    rounded = (found.clip(-1, 1).round(2) + 0.0).tolist()
    return Copula(
        margins=tuple(margins), correlations=tuple(row[:at] for at, row in enumerate(rounded))
    )


def cohort_copula(model: RiskModel, dataset: Dataset) -> Copula | None:
    return copula_of(model, dataset.values, dataset.patient, dataset.weight)


def _margin(variable: Variable, column: Floats, weight: Floats) -> Margin:
    known = ~np.isnan(column)
    values, band = np.unique(column[known], return_inverse=True)
    sizes = np.maximum(np.rint(np.bincount(band, weight[known]) / SMALLEST_GROUP), 1)
    gaps = round(weight[~known].sum() / SMALLEST_GROUP) if (~known).sum() >= SMALLEST_GROUP else 0
    return Margin(
        name=variable.name,
        values=tuple(float(f"{value:.8g}") for value in values),
        sizes=tuple(sizes.astype(int).tolist()),
        missing=round(gaps / (gaps + sizes.sum()), 3) if known.any() else 1,
    )


def _scores(margin: Margin, column: Floats) -> Floats:
    if not margin.values:
        return column
    band = np.abs(column[:, None] - margin.values).argmin(axis=1)
    return np.where(np.isnan(column), np.nan, NormalBands.of(margin.sizes).means[band])


def _reordered(margin: Margin, column: Floats, others: Floats) -> Margin:
    """Levels in the order in which the other predictors differ most between them."""
    means = np.array([np.nan_to_num(others[column == code]).mean(axis=0) for code in margin.values])
    direction = np.linalg.svd(means * np.sqrt(margin.sizes)[:, None], full_matrices=False)[2][0]
    order = np.argsort(means @ direction, kind="stable")
    order = order if order[0] < order[-1] else order[::-1]
    values, sizes = (tuple(own[at] for at in order) for own in (margin.values, margin.sizes))
    return margin.model_copy(update={"values": values, "sizes": sizes})


def _correlations(scores: Floats, weight: Floats) -> Floats:
    """Pair by pair, on the patients who have both; zero if those are too few."""
    known, x = (~np.isnan(scores)).astype(float), np.nan_to_num(scores)
    counted = known * weight[:, None]
    with np.errstate(all="ignore"):
        total = known.T @ counted
        mean = x.T @ counted / total
        variance = (x**2).T @ counted / total - mean**2
        found = (x.T @ (x * weight[:, None]) / total - mean * mean.T) / np.sqrt(
            variance * variance.T
        )
    usable = (known.T @ known >= FEWEST_PATIENTS) & (np.minimum(variance, variance.T) > 1e-9)
    return np.where(usable, found, 0)


def _without_small_cells(found: Floats, scores: Floats) -> Floats:
    """Two yes/no answers' correlation would give their table away, so no small cell enters it.

    A cell of under five patients counts as 2.5, or as what chance would put there if that is less.
    """
    answers = [(scores < 0).astype(float), (scores > 0).astype(float)]
    cells = np.array([first.T @ second for first in answers for second in answers])
    down, across = (
        cells[[0, 0, 2, 2]] + cells[[1, 1, 3, 3]],
        cells[[0, 1, 0, 1]] + cells[[2, 3, 2, 3]],
    )
    with np.errstate(all="ignore"):
        total = cells.sum(axis=0)
        expected = down * across / total
        spread = np.sqrt(down[0] * down[2] * across[0] * across[1]) / total
        hidden = (np.minimum(expected, SMALLEST_GROUP / 2) - expected) / spread
    signed = np.nan_to_num(hidden) * np.array([1, -1, -1, 1])[:, None, None]
    at_smallest = np.take_along_axis(signed, cells.argmin(axis=0)[None], axis=0)[0]
    small = (cells.min(axis=0) < SMALLEST_GROUP) & (total >= FEWEST_PATIENTS)
    return np.where(small, at_smallest, found)


def copula_for(model: SavedModel, background: Background | None) -> Copula:
    """The copula of the user's `background` if there is one, else the model's own."""
    count, stored = len(model.predictors), model.card.copula
    if count > MOST_PREDICTORS:
        raise InputError(
            f"Correlations are kept for {MOST_PREDICTORS} predictors at most, and this model has "
            f"{count:,}. Name the groups instead, with " + setting("groups") + "."
        )
    needed = f"{patients_needed(count)} patients or more"
    if background is not None:
        if found := copula_of(model.risk_model, background.values):
            return found
        raise InputError(
            f"To show how the predictors are correlated, the background needs {needed}. It has "
            f"{len(background.values)}."
        )
    if stored is None or not set(model.predictors) <= set(stored.names):
        raise InputError(
            "This model does not store how its predictors are correlated. A published equation, "
            "a model from riskglass 0.1.0 and one from very few patients do not. Use "
            + setting("background")
            + f" to give a table of {needed}, such as the one that the model was made from."
        )
    return stored
