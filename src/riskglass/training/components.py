"""Principal components of predictors and of curves, learned from training rows alone.

Each component is one linear step, so a saved model computes it as it does any other column.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from riskglass.core.records import Floats, Ints
from riskglass.core.transforms import Graph
from riskglass.learners.training import Feature, Training
from riskglass.spec.procedure import Steps
from riskglass.stats.summaries import mean_and_variance

# A curve keeps the components that carry this share of its variance.
CURVE_VARIANCE = 0.95


@dataclass(frozen=True)
class Components:
    """Scores are (the `inputs` columns - `mean`) @ `weights`, and are found in `columns`.

    `shares` are of the whole variance. For a curve, `shapes` (inputs, components) are the
    eigenfunctions, each multiplied by its score's standard deviation.
    """

    curve: str | None
    inputs: Ints
    mean: Floats
    weights: Floats
    shapes: Floats
    shares: Floats
    columns: tuple[int, ...]


def trapezoid_weights(times: Floats) -> Floats:
    """Each point's share of the whole time, for rising times.

    >>> trapezoid_weights(np.array([0.0, 30, 120])).tolist()
    [0.125, 0.5, 0.375]
    """
    gaps = np.diff(times)
    return np.asarray((np.r_[gaps, 0] + np.r_[0, gaps]) / (2 * gaps.sum()))


def _count(shares: Floats, keep: float) -> int:
    return int(keep) if keep >= 1 else int(np.searchsorted(np.cumsum(shares), keep - 1e-12)) + 1


def _basis(
    graph: Graph,
    training: Training,
    inputs: Ints,
    scale: Floats,
    keep: Sequence[float],
    curve: str | None,
) -> Components:
    """The SVD of the centred columns times `scale`.

    Each of `keep` is a count of components or, below 1, a share of the variance, and all are met.
    """
    values = training.columns[:, inputs]
    mean, root = training.mean(values), np.sqrt(training.counts)[:, None]
    _, sizes, vectors = np.linalg.svd((values - mean) * scale * root, full_matrices=False)
    shares = sizes**2 / max(float(sizes @ sizes), 1e-300)
    count = max(_count(shares, each) for each in keep)
    # Beyond the rank there is only rounding error.
    count = max(1, min(count, int((shares > 1e-12).sum())))
    kept = vectors[:count].T * np.where(vectors[:count].sum(axis=1) < 0, -1, 1)
    weights = kept * scale[:, None]
    columns = (graph.add("linear", inputs.tolist(), [-mean @ w, *w]) for w in weights.T)
    shapes = kept / scale[:, None] * sizes[:count] / np.sqrt(training.total_weight)
    return Components(curve, inputs, mean, weights, shapes, shares[:count], tuple(columns))


def of_predictors(graph: Graph, training: Training, steps: Steps) -> Components:
    """Of everything that a learner would have been given: as it was scaled, or standardised."""
    inputs = training.inputs()
    spread = inputs.spread
    if steps.pca == "correlation":
        values = training.columns[:, inputs.columns]
        _, variance = mean_and_variance(values, weight=training.weight)
        spread = np.where(np.ptp(values, axis=0) > 0, np.sqrt(variance), 1.0)
    keep = [each for each in (steps.components, steps.min_variance) if each]
    return _basis(graph, training, inputs.columns, 1 / spread, keep, None)


def of_curve(graph: Graph, training: Training, name: str, times: Mapping[str, float]) -> Components:
    """Functional PCA: points are weighted by the time that they stand for, and keep their unit."""
    filled = {feature.name: feature.columns[0] for feature in training.features}
    order = sorted(times, key=times.__getitem__)
    scale = np.sqrt(trapezoid_weights(np.array([times[point] for point in order])))
    inputs = np.array([filled[point] for point in order])
    return _basis(graph, training, inputs, scale, [CURVE_VARIANCE], name)


def features_of(basis: Components, spread: float) -> Sequence[Feature]:
    """All share one `spread`, so that a minor component stays minor."""
    stem = "Component" if basis.curve is None else f"{basis.curve}, component"
    return [
        Feature(f"{stem} {number}", True, column, (column,), spread=spread)
        for number, column in enumerate(basis.columns, start=1)
    ]
