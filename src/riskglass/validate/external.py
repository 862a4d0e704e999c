"""A fixed model on a cohort that it never saw, and an existing score beside it."""

from dataclasses import replace
from typing import Literal

import numpy as np
from scipy.stats import rankdata

from riskglass.core.cohort import Sample
from riskglass.core.estimate import Estimate
from riskglass.core.heldout import HeldOut
from riskglass.core.records import Floats, Record
from riskglass.model.riskmodel import RiskModel
from riskglass.validate.curves import Curves, curves
from riskglass.validate.performance import Comparison, compare, headline, measure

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


def scored(model: RiskModel, sample: Sample, *, risk: Floats | None = None) -> HeldOut:
    """The model's risks and threshold on every row. `risk` saves computing them again."""
    return HeldOut(
        **sample.observed(),
        row=np.arange(len(sample)),
        risk=model.risk(sample.values) if risk is None else risk,
        fold=np.zeros(len(sample), dtype=np.int64),
        threshold=np.full(len(sample), model.threshold_risk),
    )


def compare_score(
    held_out: HeldOut, sample: Sample, score: Floats, *, column: str, kind: ScoreKind, seed: int
) -> ScoreComparison:
    """Paired, for a binary outcome. `score` is NaN where a row has none."""
    known, outcome = ~np.isnan(score), sample.schema.outcome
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
    reverse = bool(rank[own.outcome == 1].mean() < rank[own.outcome == 0].mean())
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
