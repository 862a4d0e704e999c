"""The cumulative logit model: the log-odds of each grade or worse is one margin, less a cut."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, log_expit, logit

from riskglass.core.records import Floats, Ints

# Keeps the cuts distinct, and the likelihood finite, wherever the optimiser looks.
_LOG_GAPS = (-20.0, 20.0)


def log_widths(cuts: Floats) -> Floats:
    """The part of each grade's log probability that does not depend on the margin."""
    return np.concatenate([[0.0], np.log(-np.expm1(-np.diff(cuts))), [0.0]])


def log_probabilities(margin: Floats, cuts: Floats) -> Floats:
    """Of every grade, (rows, grades), from (rows, 1) margins.

    A difference of two logistic curves is written as a product, which loses no precision.

    >>> np.exp(log_probabilities(np.zeros((1, 1)), np.log([1 / 3, 3]))).round(9).tolist()
    [[0.25, 0.5, 0.25]]
    """
    logs = np.tile(log_widths(cuts), (len(margin), 1))
    logs[:, 1:] += log_expit(margin - cuts)
    logs[:, :-1] += log_expit(cuts - margin)
    return logs


def _cuts(parameters: Floats) -> Floats:
    """From the first cut and the logarithms of the gaps, so that they always rise."""
    return np.cumsum(np.r_[parameters[0], np.exp(parameters[1:])])


def ridge_path(
    columns: Floats, grade: Ints, weight: Floats, penalties: Sequence[float]
) -> list[tuple[Floats, Floats]]:
    """The cuts and the slopes of scaled columns, for each penalty on half the slopes' squares.

    Grades count from 0, and each must have some weight. The cuts are not penalised.
    """
    from scipy.optimize import minimize

    totals = np.bincount(grade, weight)
    count = len(totals) - 1
    # On uncorrelated axes, in units of their standard errors, the optimiser needs few steps.
    centre = weight @ columns / totals.sum()
    columns = columns - centre
    spread, axes = np.linalg.eigh(columns.T @ (columns * weight[:, None]))

    def objective(parameters: Floats, penalty: float, scale: Floats) -> tuple[float, Floats]:
        cuts, slopes = _cuts(parameters[:count]), scale @ parameters[count:]
        margin, edges = columns @ slopes, np.r_[-np.inf, cuts, np.inf]
        above, below = margin - edges[grade], edges[grade + 1] - margin
        height = weight @ (log_expit(above) + log_expit(below)) + totals @ log_widths(cuts)
        up, down = weight * expit(-above), weight * expit(-below)
        by_cut = np.bincount(grade, down)[:-1] - np.bincount(grade, up)[1:]
        # A gap moves every cut above it, and widens its own grade.
        by_gap, gaps = by_cut[::-1].cumsum()[::-1], np.diff(cuts)
        by_gap[1:] = gaps * (by_gap[1:] - totals[1:-1] * np.exp(-gaps) / np.expm1(-gaps))
        gradient = np.r_[-by_gap, (penalty * slopes - (up - down) @ columns) @ scale]
        return (
            penalty * float(slopes @ slopes) / 2 - height
        ) / totals.sum(), gradient / totals.sum()

    marginal = logit(totals.cumsum()[:-1] / totals.sum())
    at, slopes = np.r_[marginal[0], np.log(np.diff(marginal))], np.zeros(columns.shape[1])
    free = (-np.inf, np.inf)
    bounds = [free, *[_LOG_GAPS] * (count - 1), *[free] * columns.shape[1]]
    path, options = [], {"gtol": 1e-7, "ftol": 1e-14, "maxiter": 500}
    for penalty in penalties:
        size = np.sqrt(totals.sum() / (spread.clip(0) + 4 * penalty + 1))
        start, given = np.r_[at[:count], slopes @ axes / size], (penalty, axes * size)
        at = minimize(objective, start, given, "L-BFGS-B", True, bounds=bounds, options=options).x
        slopes = axes @ (size * at[count:])
        path.append((_cuts(at[:count]) + centre @ slopes, slopes))
    return path
