"""A fixed model on a cohort that it never saw, and an existing score beside it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal

import numpy as np
from scipy.stats import rankdata

from riskglass.clinical.recognition import numbers_in
from riskglass.cohort.build import admit, build_cohort, guard
from riskglass.cohort.fingerprint import fingerprint
from riskglass.cohort.new.patients import scorable
from riskglass.cohort.new.settings import for_columns_of, in_trained_shape, pinned, stored_plan
from riskglass.cohort.outcome import FEWEST_PATIENTS
from riskglass.cohort.time_to_event import followed_to
from riskglass.core.cohort import Cohort, Dataset
from riskglass.core.errors import InputError
from riskglass.core.findings import Finding, column_finding
from riskglass.core.messages import setting
from riskglass.core.observations import HeldOut, count_patients, patients_in
from riskglass.core.records import Estimate, Flags, Floats, Ints, Record
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.core.wording import listed
from riskglass.evaluation.curves import Curves, curves
from riskglass.evaluation.describe import summarise
from riskglass.evaluation.follow_up import FollowUpResults, follow_up_results
from riskglass.evaluation.performance import Comparison, compare, headline, measure
from riskglass.model.riskmodel import RiskModel, Threshold
from riskglass.model.saved import SavedModel
from riskglass.outcomes.kinds import kind_of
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


def _compare_score(
    held_out: HeldOut, score: Floats, *, column: str, kind: ScoreKind, seed: int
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


def horizon_findings(cohort: Cohort) -> list[Finding]:
    follow_up, reached = cohort.schema.outcome.follow_up, horizons_reached(cohort.dataset)
    if follow_up is None or reached == follow_up.horizons:
        return []
    times = listed([follow_up.duration(each) for each in follow_up.horizons if each not in reached])
    message = (
        f"The risk by {times} could not be checked: this cohort has too few events by then, or too "
        "few patients still followed. Any recalibration there is carried over from a nearer time."
    )
    remedy = "Do not report that risk as validated."
    columns = [cohort.schema.outcome.name]
    return [column_finding("horizon-not-validated", columns, message, remedy, domain="outcome")]


def compare_column(
    held_out: HeldOut, cohort: Cohort, text: str, seed: int, *, ranks: bool
) -> ScoreComparison:
    """The model against a score in the table. `text` names it:

    COLUMN, COLUMN:points, COLUMN:probability or COLUMN:%.
    """
    table, dataset = cohort.table, cohort.dataset
    column, _, said = (text, "", "") if text in table.variables else text.rpartition(":")
    if said not in ("", "points", "probability", "%"):
        column, said = text, ""
    variable, score = table.variable(column), numbers_in(table, column)
    if not kind_of(cohort.schema.outcome).has_event:
        raise InputError(
            setting("compare") + " needs a yes/no outcome: one score cannot rank several classes."
        )
    if score is None or column == cohort.schema.outcome.name:
        raise InputError(
            f"'{column}' in {table.source} is not a score: "
            + setting("compare")
            + " needs numbers."
        )
    known = ~np.isnan(score)
    if (
        patients_in(dataset.response[known], dataset.patient[known], cells=2).min()
        < FEWEST_PATIENTS
    ):
        raise InputError(
            f"'{column}' in {table.source} is known for too few: a comparison needs "
            f"{FEWEST_PATIENTS} patients with the outcome and {FEWEST_PATIENTS} without."
        )
    score = score / 100 if said == "%" else score
    bounded = bool(score[known].min() >= 0 and score[known].max() <= 1)
    if said in ("%", "probability") and not bounded:
        raise InputError(
            f"'{column}' in {table.source} has values outside 0 to {100 if said == '%' else 1}, "
            "so it is not a risk. Use "
            + setting("compare", f"{column}:points")
            + ", or "
            + setting("compare", f"{column}:%")
            + " for percentages."
        )
    # A yes/no rule is points, and percentages that are all below 1 are not to be misread.
    guessed = bounded and variable.unit != "%" and bool((score[known] % 1).any())
    kind: ScoreKind = "probability" if (said != "points" if said else guessed) else "points"
    kind = "points" if ranks else kind
    return _compare_score(held_out, score, column=column, kind=kind, seed=seed)
