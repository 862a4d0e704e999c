"""The unit of work: one candidate on one set of training rows."""

from dataclasses import dataclass

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.records import Floats, Ints
from riskglass.core.seeds import seed_for
from riskglass.core.transforms import column_sources, compute_columns
from riskglass.execution.workers import Failure
from riskglass.learners.catalogue import LEARNERS
from riskglass.learners.cox import fit_comparator
from riskglass.learners.training import Stages, Training
from riskglass.model.marginal import incomplete_rows
from riskglass.model.member import Member
from riskglass.outcomes.links import Link
from riskglass.spec.procedure import Steps
from riskglass.training.calibration import learn_calibrator
from riskglass.training.candidates import COX_BASELINE, Candidate
from riskglass.training.design import Design
from riskglass.training.filters import filtered, with_sampled_controls, without_outliers
from riskglass.training.scorer import Scorer
from riskglass.training.splits import Split


@dataclass(frozen=True)
class FitTask:
    """`keep` asks for the model as well as its scores; `count` for its raw measurements.

    A learner may stop after its first so many `stages`.
    """

    candidate: Candidate
    split: Split
    design: Design
    steps: Steps
    seed: int
    keep: bool = False
    count: bool = False
    stages: int | None = None


@dataclass(frozen=True)
class StageScores:
    """`scores` is (stages, rows, outputs), for `rows` in rising order.

    They are the stage's own score plus its `offsets`, times its `slopes`.
    """

    labels: tuple[str, ...]
    rows: Ints
    scores: Floats
    stages: Stages | None
    offsets: Floats | None
    slopes: Floats
    measurements: tuple[int, ...]

    def at(self, rows: Ints) -> Floats:
        return self.scores[:, np.searchsorted(self.rows, rows)]

    def member(self, stage: int, name: str) -> Member:
        assert self.stages is not None, "this fit was not kept"
        offset = None if self.offsets is None else self.offsets[stage]
        return self.stages.member(stage).model_copy(update={"name": name, "offset": offset})


def try_fit(dataset: Dataset, task: FitTask) -> StageScores | Failure:
    try:
        return run_fit(dataset, task)
    except Exception as error:  # noqa: BLE001 - whatever a library raises is shown as a failure
        return Failure.of(error)


def run_fit(dataset: Dataset, task: FitTask) -> StageScores:
    seed = seed_for(task.seed, task.candidate.name, task.split.key)
    training = task.design.to_fit(dataset, task.split.train)
    training, offset = rows_to_learn_from(training, task.steps, seed)
    if controls := task.candidate.settings.get("controls_per_event"):
        training = with_sampled_controls(training, int(controls), seed)
    stages: Stages
    if task.candidate == COX_BASELINE:
        stages = fit_comparator(training)
    else:
        settings = task.candidate.settings | ({"stages": task.stages} if task.stages else {})
        stages = LEARNERS[task.candidate.learner].fit(training, settings, seed).stages
    scores = _scores(stages, task.design, dataset.recorded[task.split.test], training.kind.link)
    if not np.isfinite(scores).all():
        raise ValueError("it gave risks that are not numbers")
    slopes = np.ones(len(scores))
    offsets = None if offset is None else np.tile(offset, (len(scores), 1))
    if task.steps.kmeans_filter:
        offsets, slopes = _unfiltered(stages, dataset, task)
    return StageScores(
        labels=stages.labels,
        rows=task.split.test,
        scores=scores if offsets is None else (scores + offsets[:, None]) * slopes[:, None, None],
        stages=stages if task.keep else None,
        offsets=offsets,
        slopes=slopes,
        measurements=_measurements(stages, task.design, dataset) if task.count else (),
    )


def _scores(stages: Stages, design: Design, values: Floats, link: Link) -> Floats:
    """Every stage's scores, with unknown categories averaged over as the model will."""
    scores = stages.scores(compute_columns(values, design.steps))
    for rows, completed in incomplete_rows(values, design.marginal):
        risks = link.risk(stages.scores(compute_columns(completed.values, design.steps)))
        scores[:, rows] = link.score(completed.mean(risks.swapaxes(0, 1)), floor=1e-12).swapaxes(
            0, 1
        )
    return scores


def _unfiltered(stages: Stages, dataset: Dataset, task: FitTask) -> tuple[Floats, Floats]:
    """Each stage's offset and slope that fit all training rows, with those that k-means removed.

    The filter all but separates the classes, so the scale of a fit is arbitrary. It differs from
    fold to fold, and one recalibration could not serve them all.
    """
    rows = task.split.train
    scorer = Scorer.of(dataset, (Split(rows, rows),))
    scores = stages.scores(compute_columns(dataset.recorded[rows], task.design.steps))
    maps = [learn_calibrator(stage, scorer, "platt") for stage in scores]
    return np.array([m.intercept / m.slope for m in maps]), np.array([m.slope for m in maps])


def rows_to_learn_from(
    training: Training, steps: Steps, seed: int
) -> tuple[Training, Floats | None]:
    """Complete cases and undersampling, with the offset that undoes the undersampling."""
    training = without_outliers(training, steps.outliers)
    if steps.imputation == "complete":
        raw = training.columns[:, [feature.raw for feature in training.features]]
        training = training.take(np.flatnonzero(~np.isnan(raw).any(axis=1)))
    training = filtered(training, steps, seed)
    counts = np.bincount(training.response, minlength=training.classes)
    if not counts.all():
        which = "complete " if steps.imputation == "complete" else ""
        raise ValueError(f"a level of the outcome has no {which}rows in a training fold")
    if not steps.undersample:
        return training, None
    generator = np.random.default_rng(seed)
    # Each level is left with about the weight of the lightest.
    totals = np.bincount(training.response, training.weight)
    sizes = np.round(counts * totals.min() / totals).astype(np.int64).clip(1)
    drawn = [
        generator.choice(np.flatnonzero(training.response == level), size, replace=False)
        for level, size in enumerate(sizes)
    ]
    balanced = training.take(np.sort(np.concatenate(drawn)))
    # Dal Pozzolo's correction multiplies the odds by the share kept, which adds its logarithm.
    return balanced, training.prior - balanced.prior


def _measurements(stages: Stages, design: Design, dataset: Dataset) -> tuple[int, ...]:
    sources = column_sources(len(dataset.schema.predictors), design.steps)
    return tuple(
        len(frozenset().union(*(sources[column] for column in stages.member(stage).columns)))
        for stage in range(len(stages.labels))
    )
