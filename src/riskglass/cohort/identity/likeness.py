"""How alike the rows that share a value are, beside rows picked at random."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.linalg import orth

from riskglass.core.records import Flags, Floats, Ints
from riskglass.core.table import Table

# A number with more values than this is a measurement, and not a grade or a code.
FEWEST_VALUES = 10
_PAIRS = 1500
_SAMPLE = 4000


@dataclass(frozen=True)
class Ranks:
    """A table's columns on one scale: (rows, columns), with NaN for missing.

    A number or a date is its rank, from 0 to 1. A category is its code, a whole number.
    """

    names: list[str]
    values: NDArray[np.float32]
    measured: Flags

    @classmethod
    def of(cls, table: Table, columns: Collection[str]) -> Self:
        names = [name for name in columns if table.variable(name).kind != "text"]
        values = np.empty((len(table.frame), len(names)), dtype=np.float32, order="F")
        measured = np.zeros(len(names), dtype=bool)
        for place, name in enumerate(names):
            codes, distinct = pd.factorize(table.frame[name], sort=True)
            counts = np.bincount(codes[codes >= 0], minlength=len(distinct))
            ordered = table.variable(name).kind != "categorical"
            measured[place] = ordered and len(distinct) > FEWEST_VALUES
            middles = (counts.cumsum() - counts / 2) / max(1, counts.sum())
            scale = middles if measured[place] else np.arange(len(distinct))
            values[:, place] = np.append(scale, np.nan)[codes]
        return cls(names, values, measured)

    def gaps(self, first: Ints, second: Ints) -> Floats:
        """(pairs, columns): the difference in rank, or 1 between two categories."""
        return np.asarray(np.minimum(np.abs(self.values[first] - self.values[second]), 1), float)


def mean_known(values: Floats) -> Floats:
    """Each column's mean without its NaNs, or NaN if that leaves nothing."""
    known = np.count_nonzero(~np.isnan(values), axis=0)
    return np.asarray(np.nansum(values, axis=0) / np.where(known, known, np.nan))


def pairs_within(groups: Ints) -> tuple[Ints, Ints]:
    """Random pairs of rows of one group. A row whose group is -1 is in none."""
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.flatnonzero(groups >= 0))
    rows = rows[np.argsort(groups[rows], kind="stable")]
    places = rng.permutation(np.flatnonzero(np.diff(groups[rows]) == 0))[:_PAIRS]
    return rows[places], rows[places + 1]


def intraclass_correlations(
    ranks: Ranks, first: Ints, second: Ints, neighbours: Ints | None = None
) -> Floats:
    """For each column, 1 if the paired rows agree and 0 if they are as alike as strangers.

    It is NaN where the pairs are too few to tell. It is 0 where `first` is much as close to its
    `neighbours`, which shows a smooth relation and no bond between the pairs.
    """
    strangers = np.random.default_rng(0).integers(len(ranks.values), size=(2, _SAMPLE))
    apart, paired = ranks.gaps(*strangers) ** 2, ranks.gaps(first, second) ** 2
    chance, within = mean_known(apart), mean_known(paired)
    chance[chance == 0] = np.nan
    pairs = np.maximum(1, np.count_nonzero(~np.isnan(paired), axis=0))
    error = np.sqrt(mean_known((apart - chance) ** 2) / pairs) / chance
    alike = 1 - within / chance
    if neighbours is not None:
        alike[mean_known(ranks.gaps(first, neighbours) ** 2) < within + (chance - within) / 3] = 0
    return np.where((alike > 3.5 * error) | (error < 0.15), alike, np.nan)


def is_curved(values: Floats, lines: Floats, curves: Floats) -> bool:
    """Whether a few products and absolute differences explain much of what straight lines leave.

    Formulas do that, and the relations between separate measurements do not.
    """
    a, b = np.triu_indices(curves.shape[1])
    terms = np.c_[curves[:, a] * curves[:, b], np.abs(curves[:, a] - curves[:, b]), np.abs(curves)]
    axes = orth(np.c_[np.ones(len(lines)), lines])
    left, sizes = values - axes @ (values @ axes), np.einsum("ij,ij->j", terms, terms)
    start = left.var()
    sizes -= np.square(axes.T @ terms).sum(axis=0)
    # Forward selection: each chosen term is taken out of the values and of the other terms' sizes.
    for _ in range(4 if curves.size else 0):
        best = terms[:, (np.square(left @ terms) / np.maximum(sizes, 1e-6)).argmax()]
        best = best - axes @ (best @ axes)
        best /= max(np.linalg.norm(best), 1e-3)
        left -= best * (best @ left)
        axes, sizes = np.c_[axes, best], sizes - np.square(best @ terms)
    return bool(left.var() < start / 2)


def residuals(given: Floats, values: Floats) -> Floats:
    design = np.c_[np.ones(len(given)), given]
    return np.asarray(values - design @ np.linalg.lstsq(design, values)[0])
