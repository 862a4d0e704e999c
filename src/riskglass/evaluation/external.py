"""A fixed model on a cohort that it never saw, and an existing score beside it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal

import numpy as np
from scipy.stats import rankdata

from riskglass.cohort.build import admit, build_cohort, guard
from riskglass.cohort.fingerprint import fingerprint
from riskglass.cohort.new.arrival import in_trained_shape
from riskglass.cohort.new.matching import for_columns_of, pinned, stored_plan
from riskglass.cohort.new.patients import scorable
from riskglass.cohort.time_to_event import followed_to
from riskglass.core.cohort import Cohort, Dataset
from riskglass.core.errors import InputError
from riskglass.core.observations import HeldOut, count_patients
from riskglass.core.records import Estimate, Flags, Floats, Ints, Record
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.evaluation.curves import Curves, curves
from riskglass.evaluation.describe import summarise
from riskglass.evaluation.follow_up import FollowUpResults, follow_up_results
from riskglass.evaluation.performance import Comparison, compare, headline, measure
from riskglass.model.riskmodel import RiskModel, Threshold
from riskglass.model.saved import SavedModel
from riskglass.outcomes.time_to_event import ends
from riskglass.read.sources import Source, read_raw
from riskglass.spec.data import Reading
from riskglass.stats.survival import EVENT

ScoreKind = Literal["probability", "points"]


class ScoreComparison(Record):
    """The model and a score on the `rows` that have the score. `comparison` is model minus score.

    Points have an AUROC only, and are `reversed` if fewer of them go with the outcome. A
    probability is called positive at the model's threshold, and is the baseline of `curves`.
    """

    column: str
    kind: ScoreKind
    reversed: bool
    rows: int
    model: dict[str, Estimate]
    score: dict[str, Estimate]
    comparison: Comparison
    curves: Curves | None


def scored(model: RiskModel, dataset: Dataset, *, risk: Floats | None = None) -> HeldOut:
    """The model's risks and threshold on every row. `risk` saves computing them again."""
    return HeldOut(
        **dataset.observed(),
        outcome=dataset.schema.outcome,
        row=np.arange(len(dataset)),
        risk=model.risk(dataset.values) if risk is None else risk,
        fold=np.zeros(len(dataset), dtype=np.int64),
        threshold=np.full(len(dataset), model.threshold_risk),
    )


def horizons_reached(dataset: Dataset) -> tuple[float, ...]:
    """Those of the model's horizons by which a new cohort has events, and is still followed."""
    if (follow_up := dataset.schema.outcome.follow_up) is None:
        return ()
    time, status = ends(dataset)
    return tuple(
        horizon
        for horizon in follow_up.horizons
        if followed_to(horizon, time, status, dataset.patient)
        and count_patients(dataset.patient[(status == EVENT) & (time <= horizon)]) >= SMALLEST_GROUP
    )


def at_each_horizon(
    dataset: Dataset, held_out: HeldOut, folds: Sequence[tuple[RiskModel, Ints]]
) -> FollowUpResults | None:
    """As `follow_up_results`, for the horizons that the cohort reaches."""
    outcome = dataset.schema.outcome
    if outcome.follow_up is None:
        return None
    reached = outcome.follow_up.model_copy(update={"horizons": horizons_reached(dataset)})
    outcome = outcome.model_copy(update={"follow_up": reached})
    schema = dataset.schema.model_copy(update={"outcome": outcome})
    return follow_up_results(replace(dataset, schema=schema), held_out, folds)


def with_threshold(model: RiskModel, dataset: Dataset) -> RiskModel:
    """A published equation may have none. Its mean risk is one that no outcome helped to choose."""
    if model.threshold is not None or model.imputes:
        return model
    mean = float(np.average(model.risk(dataset.values)[:, 0], weights=dataset.weight))
    rule = "the mean predicted risk in this cohort, as the equation came with no threshold"
    threshold = Threshold(risk=min(max(float(f"{mean:.2g}"), 1e-4), 0.99), rule=rule)
    return model.model_copy(update={"threshold": threshold})


def compare_score(
    held_out: HeldOut, dataset: Dataset, score: Floats, *, column: str, kind: ScoreKind, seed: int
) -> ScoreComparison:
    """Paired, for a binary outcome. `score` is NaN where a row has none."""
    known = ~np.isnan(score)
    own, score = held_out.take(known), score[known]
    if kind == "probability":
        other = replace(own, risk=score[:, None])
        return ScoreComparison(
            column=column,
            kind=kind,
            reversed=False,
            rows=len(score),
            model=measure(own).measures,
            score=measure(other).measures,
            comparison=compare(own, other),
            curves=curves(own, baseline=other, seed=seed),
        )
    rank = rankdata(score) / (len(score) + 1)
    # A score such as eGFR falls with risk. Read the wrong way up, it would be easy to beat.
    reverse = bool(rank[own.response == 1].mean() < rank[own.response == 0].mean())
    other = replace(own, risk=(1 - rank if reverse else rank)[:, None])
    paired = compare(own, other)
    return ScoreComparison(
        column=column,
        kind=kind,
        reversed=reverse,
        rows=len(score),
        model={"auroc": headline(own)["auroc"]},
        score={"auroc": headline(other)["auroc"]},
        comparison=paired.model_copy(
            update={"differences": {"auroc": paired.differences["auroc"]}}
        ),
        curves=None,
    )


def _only(cohort: Cohort, rows: Flags) -> Iterator[Cohort]:
    """The cohort of these rows, if that is another cohort."""
    if rows.any() and not rows.all():
        table = cohort.table.without_rows(~rows, reason="Not used")
        yield replace(cohort, dataset=cohort.dataset.take(np.flatnonzero(rows)), table=table)


def origins_in(model: SavedModel, data: Source, cohort: Cohort, reading: Reading) -> set[str]:
    """The fingerprints of those tables behind the model that `data` is, or begins with.

    A copy in another order or under other names is known by its summaries.
    """
    origins = model.card.origins
    if not origins or len(cohort.dataset) < min(each.cohort.rows for each in origins):
        return set()
    # A recalibration left out the rows that had no risk.
    readings = [cohort, *_only(cohort, scorable(cohort.dataset.values))]
    with suppress(InputError):
        # The fit may have excluded rows and blanked values, so the table is read as it was then.
        data = read_raw(in_trained_shape(model, data, reading, None, "validate"), reading)
        plan = pinned(model, for_columns_of(cohort.table, stored_plan(model, reading)))
        admitted = admit(data, plan)
        # Another version may have typed the columns differently, so the model's coding counts too.
        readings += _only(cohort, cohort.table.frame.index.isin(admitted.table.frame.index))
        readings.append(build_cohort(guard(admitted, plan), plan))
    found = set()
    for each in readings:
        summary = summarise(each)
        for origin in origins:
            head = each.dataset.take(np.arange(min(origin.cohort.rows, len(each.dataset))))
            if summary == origin.cohort or fingerprint(head) == origin.fingerprint:
                found.add(origin.fingerprint)
    return found
