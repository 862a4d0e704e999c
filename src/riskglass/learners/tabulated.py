"""Penalised logistic regression, for design matrices that would take gigabytes and for the lasso.

A spline is tabulated on a fine grid, and each row keeps only its place on it (Wood, Li, Shaddick
and Augustin, 2017). No library fits from such tables, so the likelihood is written out here.
Before version 1.10, scikit-learn's lasso is either slow or penalises the intercept.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Self, cast

import numpy as np
from scipy.optimize import Bounds, minimize

from riskglass.core.records import Floats
from riskglass.learners.terms import Basis, Spline, directions
from riskglass.learners.training import Training

_GRID = 4096
# In standard errors of a coefficient's score, so it is far below the sampling error.
_TOLERANCE = 0.003


@dataclass(frozen=True)
class _ColumnBlock:
    """Some columns, less their `mean`: row i is `table[place[i]]`, or else `table[i]`."""

    table: Floats
    place: Any
    mean: Floats
    gram: Floats

    @classmethod
    def of_lines(cls, terms: Sequence[Basis], training: Training) -> Self:
        """Only the diagonal of `gram`, so that scaling by it keeps each coefficient's sign."""
        table = np.empty((len(training), len(terms)), order="F")
        for place, term in enumerate(terms):
            table[:, [place]] = term.block(training.columns)
        mean = training.mean(table)
        table -= mean
        return cls(
            table, None, mean, np.diag(np.einsum("ij,ij,i->j", table, table, training.counts))
        )

    @classmethod
    def of_spline(cls, term: Spline, training: Training) -> Self:
        # As many points between each pair of knots, since skewed values crowd the first few.
        at_knots = np.linspace(0, _GRID - 1, len(term.knots))
        x = training.columns[:, term.column]
        place = np.rint(np.interp(x, term.knots, at_knots)).astype(np.int16)
        table = term.shapes(np.interp(np.arange(_GRID), at_knots, term.knots))
        count = np.bincount(place, training.weight, _GRID)
        mean = count @ table / count.sum()
        table -= mean
        return cls(table, place, mean, table.T @ (table * count[:, None]))

    def times(self, coefficients: Floats) -> Floats:
        values = self.table @ coefficients
        return values if self.place is None else values.take(self.place, axis=0)

    def against(self, errors: Floats) -> Floats:
        if self.place is not None:
            errors = np.column_stack([np.bincount(self.place, e, _GRID) for e in errors.T])
        return self.table.T @ errors


def tabulated_path(
    training: Training, terms: Sequence[Basis], penalties: Sequence[float], *, lasso: bool
) -> Iterator[tuple[Floats, Floats]]:
    """For each penalty, the intercept and the (columns, outputs) coefficients."""
    blocks = []
    for kind, run in groupby(terms, type):
        if kind is Spline:
            blocks += [_ColumnBlock.of_spline(cast(Spline, term), training) for term in run]
        else:
            blocks.append(_ColumnBlock.of_lines(list(run), training))
    means = np.concatenate([block.mean for block in blocks])
    direction = directions(terms)
    # The first row is the intercept.
    found = np.vstack([training.prior, np.zeros((len(means), training.outputs))])
    for penalty in penalties:
        problem = _Problem(training, blocks, ridge=0.0 if lasso else penalty)
        found = problem.solve(found, np.r_[0, direction], lasso=penalty if lasso else 0.0)
        yield found[0] - means @ found[1:], found[1:]


class _Problem:
    """Solved in units of each block's standard errors, where L-BFGS needs few steps."""

    def __init__(self, training: Training, blocks: Sequence[_ColumnBlock], *, ridge: float) -> None:
        self.training, self.blocks, self.ridge = training, blocks, ridge
        self.events, self.counts = training.kind.events(training), training.counts
        shares = training.kind.prevalence(training)
        variance = float(np.mean(shares * (1 - shares)))
        grams = [np.array([[training.total_weight]]), *(block.gram for block in blocks)]
        self.cuts = np.cumsum([len(gram) for gram in grams])[:-1]
        self.scales = [
            np.linalg.inv(np.linalg.cholesky(variance * gram + (1 + ridge) * np.eye(len(gram)))).T
            for gram in grams
        ]

    def _each(self, apply: Any, values: Floats) -> Floats:
        return np.vstack(list(map(apply, self.scales, np.split(values, self.cuts))))

    def _loss(self, coefficients: Floats) -> tuple[float, Floats]:
        intercept, *own = np.split(coefficients, self.cuts)
        scores = np.tile(intercept, (len(self.events), 1))
        for block, slopes in zip(self.blocks, own, strict=True):
            scores += block.times(slopes)
        kind = self.training.kind
        errors = (kind.link.risk(scores) - self.events) * self.counts[:, None]
        gradient = np.vstack([errors.sum(axis=0), *(b.against(errors) for b in self.blocks)])
        gradient[1:] += self.ridge * coefficients[1:]
        penalty = self.ridge * np.square(coefficients[1:]).sum() / 2
        return float(self.counts @ kind.log_losses(self.training, scores) + penalty), gradient

    def solve(self, start: Floats, direction: Floats, *, lasso: float) -> Floats:
        """Each coefficient is a rise less a fall, which makes the lasso and a sign into bounds."""
        cost = self._each(np.matmul, np.ones_like(start)) * lasso
        cost[0] = 0

        def objective(flat: Floats) -> tuple[float, Floats]:
            rise, fall = flat.reshape(2, *start.shape)
            loss, gradient = self._loss(self._each(np.matmul, rise - fall))
            gradient = self._each(lambda scale, own: scale.T @ own, gradient)
            return loss + (cost * (rise + fall)).sum(), np.ravel([cost + gradient, cost - gradient])

        at = self._each(np.linalg.solve, start)
        sign = np.broadcast_to(direction[:, None], start.shape)
        if lasso:
            least, most = np.zeros((2, *start.shape)), np.where([sign >= 0, sign <= 0], np.inf, 0)
            first = np.maximum([at, -at], 0)
        else:
            # Without the lasso, the rise alone serves.
            least = np.where([sign <= 0, sign > 1], -np.inf, 0)
            most, first = np.where([sign >= 0, sign > 1], np.inf, 0), np.stack([at, 0 * at])
        options = {"gtol": _TOLERANCE, "ftol": 0, "maxiter": 300, "maxcor": 30}
        bounds = Bounds(least.ravel(), most.ravel())
        best = minimize(objective, first.ravel(), jac=True, bounds=bounds, options=options).x
        rise, fall = best.reshape(2, *start.shape)
        return self._each(np.matmul, rise - fall)
