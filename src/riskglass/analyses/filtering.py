"""What the row filters keep, and what is reported when they are let loose on test rows.

The latter breaks the rules on purpose, and its figures are never the headline.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np

from riskglass.analyses.as_published import as_published
from riskglass.core.cohort import Dataset
from riskglass.core.errors import InputError
from riskglass.core.records import Record
from riskglass.core.seeds import seed_for
from riskglass.execution.workers import Workers
from riskglass.learners.training import Training
from riskglass.spec.analyses import AsPublished
from riskglass.spec.plan import Plan
from riskglass.spec.procedure import Steps
from riskglass.training.design import learn_design
from riskglass.training.filters import filtered, misplacement


class Retention(Record):
    """Shares of all rows that the filters keep, and of those clustered that k-means gets right."""

    kept: float
    in_own_cluster: float | None


class FilterVariant(Record):
    """Only `removed` = "training rows only" is a validation. `tested` is a share of the rows."""

    SHOWN: ClassVar = ("accuracy", "auroc")

    labels: str
    removed: Literal["training rows only", "test rows too", "every misplaced row"]
    tested: float
    measures: dict[str, float]


def shuffled(dataset: Dataset, seed: int) -> Dataset:
    generator = np.random.default_rng(seed_for(seed, "shuffled"))
    return replace(dataset, response=generator.permutation(dataset.response))


def _in_own_cluster(training: Training, steps: Steps, seed: int) -> tuple[Training, float]:
    assert steps.kmeans_filter is not None
    training = filtered(training, steps.model_copy(update={"kmeans_filter": None}), seed)
    placed = misplacement(training, steps.kmeans_filter, seed) == 0
    return training.take(np.flatnonzero(placed)), float(placed.mean())


def retention(training: Training, steps: Steps, seed: int) -> Retention:
    """Rounded, so that no count of a few patients can be worked out."""
    placed = round(_in_own_cluster(training, steps, seed)[1], 2) if steps.kmeans_filter else None
    kept = len(filtered(training, steps, seed)) / len(training)
    return Retention(kept=round(kept, 2), in_own_cluster=placed)


def filtered_before_split(
    dataset: Dataset,
    plan: Plan,
    way: AsPublished,
    labels: str,
    workers: Workers,
) -> Iterator[FilterVariant]:
    """The whole table is filtered and then split: within the retention rule, and without it."""
    steps, seed = plan.steps, plan.seed
    numbered = replace(
        learn_design(dataset, steps).training(dataset), patient=np.arange(len(dataset))
    )
    unfiltered = steps.model_copy(update={"variance_filter": None, "kmeans_filter": None})
    for removed, kept in (
        ("test rows too", filtered(numbered, steps, seed)),
        ("every misplaced row", _in_own_cluster(numbered, steps, seed)[0]),
    ):
        assert kept.patient is not None
        rest = dataset.take(kept.patient)
        try:
            found = as_published(rest, plan.model_copy(update={"steps": unfiltered}), way, workers)
            measures = {name: float(found.values(name).mean()) for name in FilterVariant.SHOWN}
        except InputError:  # Too little of a class survived to be split.
            measures = dict.fromkeys(FilterVariant.SHOWN, np.nan)
        tested = round(len(kept) / len(dataset), 2)
        yield FilterVariant(labels=labels, removed=removed, tested=tested, measures=measures)
