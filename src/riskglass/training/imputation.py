"""Multiple imputation by chained equations, for the rows that a model is fitted to.

The draws use the outcome, as they must if associations are to survive. So they never reach a
held-out row or a new patient, whose gaps the model's own steps fill.
"""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from riskglass.core.cohort import Dataset
from riskglass.core.observations import Observations
from riskglass.core.records import Flags, Floats, Ints
from riskglass.core.schema import Variable

# More imputations barely change a model's coefficients. They matter more to intervals.
IMPUTATIONS_FOR_A_MODEL = 10
CYCLES, DONORS = 5, 5
# Too slight to shrink an association, yet collinear columns then do no harm.
_RIDGE = 1e-5


def imputed_tables(dataset: Dataset, count: int, *, seed: int) -> list[Dataset]:
    """`count` copies of the dataset with every gap drawn, unless its column is empty throughout."""
    gaps = _gaps(dataset)
    return [_with_values(dataset, gaps, _chain(dataset, gaps, [seed, n])) for n in range(count)]


def _gaps(dataset: Dataset) -> Flags:
    missing = np.isnan(dataset.values)
    return np.asarray(missing & ~missing.all(axis=0))


def _with_values(dataset: Dataset, gaps: Flags, drawn: Floats) -> Dataset:
    values, names = dataset.values.copy(), dataset.schema.names
    values[gaps] = drawn
    outlying = {
        name: np.where(np.isnan(recorded), values[:, names.index(name)], recorded)
        for name, recorded in dataset.outlying.items()
    }
    return replace(dataset, values=values, outlying=outlying)


@dataclass(frozen=True)
class Imputations:
    """The values `drawn` for some rows of a dataset: (imputations, cells).

    `cells` are rising positions in the whole dataset's flattened values.
    """

    cells: Ints
    drawn: Floats

    @classmethod
    def of(cls, dataset: Dataset, rows: Ints, *, seed: int) -> "Imputations":
        """Learned from these rows alone."""
        own = dataset.take(rows)
        gaps = _gaps(own)
        drawn = np.array([_chain(own, gaps, [seed, n]) for n in range(IMPUTATIONS_FOR_A_MODEL)])
        cells, first = np.unique(_cells(rows, gaps), return_index=True)
        return cls(cells, drawn[:, first])

    def stacked(self, dataset: Dataset, rows: Ints) -> Dataset:
        """These rows, with each incomplete one's weight shared among its imputations.

        One fit to them pools the imputations, whatever the learner.
        """
        copies = np.where(_gaps(dataset.take(rows)).any(axis=1), len(self.drawn), 1)
        if (copies == 1).all():
            return dataset.take(rows)
        imputation = np.arange(copies.sum()) - np.repeat(copies.cumsum() - copies, copies)
        rows = np.repeat(rows, copies)
        stack = dataset.take(rows)
        gaps = _gaps(stack)
        cell = np.searchsorted(self.cells, _cells(rows, gaps))
        stack = _with_values(stack, gaps, self.drawn[imputation[gaps.nonzero()[0]], cell])
        return replace(stack, weight=stack.counts / np.repeat(copies, copies))


def _cells(rows: Ints, gaps: Flags) -> Ints:
    row, place = gaps.nonzero()
    return np.asarray(rows[row] * gaps.shape[1] + place)


def _chain(dataset: Dataset, gaps: Flags, seed: list[int]) -> Floats:
    """One imputation: a value for each gap, row by row."""
    random, values = np.random.default_rng(seed), np.nan_to_num(dataset.values)
    variables, incomplete = dataset.schema.predictors, np.flatnonzero(gaps.any(axis=0))
    for place in incomplete:
        gap = gaps[:, place]
        values[gap, place] = random.choice(values[~gap, place], gap.sum())
    blocks = [*map(_block, variables, values.T), _outcome_block(dataset)]
    patient = np.unique(dataset.patient, return_inverse=True)[1]
    for place in np.tile(incomplete, CYCLES if len(incomplete) > 1 else 1):
        gap, variable = gaps[:, place], variables[place]
        others = np.hstack([*blocks[:place], *blocks[place + 1 :]])
        # The Bayesian bootstrap of patients draws the equation itself, which makes this proper.
        weight = dataset.counts * random.exponential(size=patient.max() + 1)[patient]
        draw = _draw_levels if variable.kind == "categorical" else _match_means
        values[gap, place] = draw(others, values[~gap, place], gap, weight[~gap], random)
        blocks[place] = _block(variable, values[:, place])
    return np.asarray(values[gaps])


def _standardised(columns: Floats) -> Floats:
    spread = np.where(np.ptp(columns, axis=0) > 0, columns.std(axis=0), np.inf)
    return np.asarray((columns - columns.mean(axis=0)) / spread)


def _indicators(codes: Floats | Ints) -> Floats:
    return _standardised((codes[:, None] == np.unique(codes)[1:]).astype(float))


def _block(variable: Variable, values: Floats) -> Floats:
    return _indicators(values) if variable.kind == "categorical" else _standardised(values[:, None])


def _outcome_block(rows: Observations) -> Floats:
    """With follow-up, the status and the Nelson-Aalen hazard, as White and Royston advise."""
    if rows.follow_up is None or rows.status is None:
        return np.column_stack([np.zeros(len(rows)), _indicators(rows.response)])
    moment = np.unique(rows.follow_up, return_inverse=True)[1]
    at_risk = np.bincount(moment, rows.counts)[::-1].cumsum()[::-1]
    hazards = [
        (np.bincount(moment, rows.counts * (rows.status == cause)) / at_risk).cumsum()[moment]
        for cause in range(1, max(rows.status.max(), 1) + 1)
    ]
    return np.hstack([_indicators(rows.status), _standardised(np.column_stack(hazards))])


def _match_means(
    others: Floats, known: Floats, gap: Flags, weight: Floats, random: np.random.Generator
) -> Floats:
    """Predictive mean matching: the value of one of the donors whose prediction is nearest.

    The donors are a resample by weight. That holds the bootstrap's, so a few donors who serve many
    patients do not pass for certainty.
    """
    centred = others - np.average(others[~gap], axis=0, weights=weight)
    weighted = centred[~gap].T * (weight / weight.sum())
    gram = weighted @ centred[~gap] + _RIDGE * np.eye(others.shape[1])
    predicted = centred @ np.linalg.solve(gram, weighted @ known)
    spaced = (np.arange(len(known)) + random.random()) / len(known)
    donors = np.searchsorted(weight.cumsum()[:-1] / weight.sum(), spaced)
    # Categories give many patients one prediction, and any of them must be able to donate.
    offered, wanted = (
        each + random.normal(size=len(each)) * 1e-9 * (predicted.std() or 1.0)
        for each in (predicted[~gap][donors], predicted[gap])
    )
    order, count = np.argsort(offered), min(DONORS, len(known))
    # A window of neighbours moves on once its next donor is nearer than its first.
    first = np.searchsorted((offered[order][:-count] + offered[order][count:]) / 2, wanted)
    return np.asarray(known[donors[order[first + random.integers(count, size=len(first))]]])


def _draw_levels(
    others: Floats, known: Floats, gap: Flags, weight: Floats, random: np.random.Generator
) -> Floats:
    """From a multinomial regression, with a weak prior in case a level is separated."""
    levels = np.unique(known)
    if len(levels) == 1:
        return np.full(gap.sum(), levels[0])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        fit = LogisticRegression(tol=1e-3).fit(others[~gap], known, weight / weight.mean())
    reached = fit.predict_proba(others[gap]).cumsum(axis=1)[:, :-1]
    return np.asarray(levels[(reached < random.random((len(reached), 1))).sum(axis=1)])
