"""What k-means made of the rows, drawn beside their outcome."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from riskglass.core.records import Floats
from riskglass.core.schema import SMALLEST_GROUP, Outcome
from riskglass.learners.training import Training
from riskglass.report.figures.display import WIDE, Display, level_colour
from riskglass.report.figures.labels import fitted
from riskglass.report.figures.panels import legend_under
from riskglass.training.filters import cluster_distances, scaled_points

_MOST_DOTS = 400
_MARKERS = "o^sDv"


def neighbours(points: Floats, least: int) -> Iterator[Floats]:
    """The points in groups of `least` or more, by halving along the wider axis.

    >>> [group.ravel().tolist() for group in neighbours(np.c_[[5.0, 1, 4, 2, 3]], 2)]
    [[1.0, 2.0], [3.0, 4.0, 5.0]]
    """
    if len(points) >= 2 * least:
        order = np.argsort(points[:, points.std(axis=0).argmax()], kind="stable")
        for half in np.split(points[order], [len(points) // (2 * least) * least]):
            yield from neighbours(half, least)
    elif len(points) >= least:
        yield points


def cluster_dots(training: Training, outcome: Outcome, retain: float, seed: int) -> pd.DataFrame:
    """Means of five or more near patients of one class and cluster, on two principal axes."""
    cluster = cluster_distances(training, retain, seed).argmin(axis=1)
    points = scaled_points(training)
    points = points - points.mean(axis=0)
    axes = np.linalg.svd(points, full_matrices=False)[2][:2]
    axes = axes * np.where(axes.sum(axis=1, keepdims=True) < 0, -1, 1)
    plane = np.pad(points @ axes.T, ((0, 0), (0, 2 - len(axes))))
    first = np.unique(training.patient, return_index=True)[1]
    plane, cluster, response = plane[first], cluster[first], training.response[first]
    least = max(SMALLEST_GROUP, len(first) // _MOST_DOTS)
    dots = [
        (level, found + 1, len(group), *group.mean(axis=0).round(2))
        for code, level in enumerate(outcome.levels)
        for found in range(training.classes)
        for group in neighbours(plane[(response == code) & (cluster == found)], least)
    ]
    return pd.DataFrame(dots, columns=["outcome", "cluster", "patients", "first", "second"])


def cluster_scatter(name: str, dots: pd.DataFrame, outcome: Outcome) -> Display:
    labels = [fitted(level, 1.0, 1) for level in outcome.levels]

    def draw(figure: Figure) -> None:
        clusters, outcomes = figure.subplots(1, 2, sharex=True, sharey=True)
        for at, (level, label) in enumerate(zip(outcome.levels, labels, strict=True)):
            for axes, own, text in (
                (clusters, dots[dots["cluster"] == at + 1], f"{at + 1}, for {label}"),
                (outcomes, dots[dots["outcome"] == level], label),
            ):
                mark, colour = _MARKERS[at % len(_MARKERS)], level_colour(at)
                axes.plot(own["first"], own["second"], mark, c=colour, ms=4, alpha=0.7, label=text)
        for axes, title in ((clusters, "Cluster"), (outcomes, outcome.title)):
            axes.set(title=title, xlabel="First principal axis")
            legend_under(axes, ncols=2, columnspacing=1)
        clusters.set_ylabel("Second principal axis")

    caption = (
        "Each dot is the mean of five or more similar patients. The filter removes those whose "
        "colour differs between the panels, as far as the share to retain allows."
    )
    size = WIDE, 3.4 + 0.1 * len(labels)
    return Display(name, "k-means clusters beside the outcome", caption, draw, size, dots)
