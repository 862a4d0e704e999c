"""A fixed model on a cohort that it never saw, and an existing score beside it."""

from contextlib import suppress
from dataclasses import replace
from typing import Literal

import numpy as np
from scipy.stats import rankdata

from riskglass.cohort.build import prepare_cohort
from riskglass.cohort.fingerprint import fingerprint
from riskglass.cohort.new.matching import for_columns_of, pinned, stored_plan
from riskglass.core.cohort import Cohort, Dataset
from riskglass.core.errors import InputError
from riskglass.core.observations import HeldOut
from riskglass.core.records import Estimate, Floats, Record
from riskglass.evaluation.curves import Curves, curves
from riskglass.evaluation.describe import summarise
from riskglass.evaluation.performance import Comparison, compare, headline, measure
from riskglass.model.riskmodel import RiskModel
from riskglass.model.saved import SavedModel
from riskglass.read.sources import Source
from riskglass.spec.data import Reading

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
        row=np.arange(len(dataset)),
        risk=model.risk(dataset.values) if risk is None else risk,
        fold=np.zeros(len(dataset), dtype=np.int64),
        threshold=np.full(len(dataset), model.threshold_risk),
    )


def compare_score(
    held_out: HeldOut, dataset: Dataset, score: Floats, *, column: str, kind: ScoreKind, seed: int
) -> ScoreComparison:
    """Paired, for a binary outcome. `score` is NaN where a row has none."""
    known, outcome = ~np.isnan(score), dataset.schema.outcome
    own, score = held_out.take(known), score[known]
    if kind == "probability":
        other = replace(own, risk=score[:, None])
        return ScoreComparison(
            column=column,
            kind=kind,
            reversed=False,
            rows=len(score),
            model=measure(own, outcome).measures,
            score=measure(other, outcome).measures,
            comparison=compare(own, other),
            curves=curves(own, outcome, baseline=other, seed=seed),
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


def origins_in(model: SavedModel, data: Source, cohort: Cohort, reading: Reading) -> set[str]:
    """The fingerprints of those tables behind the model that `data` is, or begins with.

    A copy in another order or under other names is known by its summaries.
    """
    origins = model.card.origins
    if len(cohort.dataset) < min(each.cohort.rows for each in origins):
        return set()
    readings = [cohort]
    with suppress(InputError):
        # The fit may have blanked values and excluded rows, so the table is read as it was then.
        plan = for_columns_of(cohort.table, stored_plan(model, reading))
        readings.append(prepare_cohort(data, pinned(model, plan)))
    found = set()
    for each in readings:
        summary = summarise(each)
        for origin in origins:
            head = each.dataset.take(np.arange(min(origin.cohort.rows, len(each.dataset))))
            if summary == origin.cohort or fingerprint(head) == origin.fingerprint:
                found.add(origin.fingerprint)
    return found
