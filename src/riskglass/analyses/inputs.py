"""Components, curves and row filters under [steps]: what they made of the predictors and rows.

Filtering the test rows too breaks the rules on purpose, and its figures are never the headline.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd

from riskglass.analyses.as_published import as_published
from riskglass.analyses.clusters import cluster_dots, cluster_scatter
from riskglass.analyses.figures import curve_shapes, loadings
from riskglass.analyses.result import AnalysisResult, PrimaryAnalysis
from riskglass.analyses.standalone import competitor
from riskglass.analyses.variant_fits import develop
from riskglass.core.cohort import Dataset
from riskglass.core.errors import InputError
from riskglass.core.observations import HeldOut
from riskglass.core.records import Estimate, Record
from riskglass.core.seeds import seed_for
from riskglass.core.wording import percent
from riskglass.evaluation.development import Development
from riskglass.evaluation.external import scored
from riskglass.evaluation.performance import calls_of
from riskglass.execution.workers import Workers
from riskglass.learners.training import Training
from riskglass.outcomes.views import patients_of
from riskglass.report.cells import measured, plain, share
from riskglass.report.document import Block, Cell, Heading, Paragraph, ReportTable, Row, Section
from riskglass.spec.analyses import AsPublished
from riskglass.spec.plan import Plan
from riskglass.spec.procedure import Steps
from riskglass.stats import uncertainty
from riskglass.training.components import Components
from riskglass.training.design import Design, learn_design
from riskglass.training.filters import STARTS, filtered, misplacement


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


class LearnerAccuracy(Record):
    """`apparent` is on the model's own training rows, with any that a filter removed."""

    held_out: Estimate
    apparent: float


def shuffled(dataset: Dataset, seed: int) -> Dataset:
    generator = np.random.default_rng(seed_for(seed, "shuffled"))
    return replace(dataset, response=generator.permutation(dataset.response))


def _before_kmeans(training: Training, steps: Steps, seed: int) -> Training:
    return filtered(training, steps.model_copy(update={"kmeans_filter": None}), seed)


def _in_own_cluster(training: Training, steps: Steps, seed: int) -> tuple[Training, float]:
    assert steps.kmeans_filter is not None
    training = _before_kmeans(training, steps, seed)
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


_GRID = ", your grid"
_REMOVED = {
    "training rows only": "Training rows only: quote this",
    "test rows too": "Test rows too, within the retention rule",
    "every misplaced row": "Every misplaced row, test rows too",
}


def learners_by_input(name: str, procedures: Mapping[str, Development]) -> Iterator[Block]:
    scores = {
        title: {r.name: r.measures["auroc"] for r in own.leaderboard if r.status == "candidate"}
        for title, own in procedures.items()
    }
    learners = sorted({learner for own in scores.values() for learner in own})
    rows = []
    for title, own in scores.items():
        final = procedures[title].performance.measures
        cells: list[Cell] = [plain(own[each], 3) if each in own else "" for each in learners]
        cells += [share(final["accuracy"], 1)]
        rows.append(Row([title, *cells, measured("calibration_slope", final["calibration_slope"])]))
    header = ["Input", *(each.removesuffix(_GRID) for each in learners)]
    header += ["Accuracy", "Calibration slope (95% CI)"]
    note = (
        "Components and filters were learned from training rows, and every held-out row was "
        "scored. Accuracy and slope are the final model’s, after recalibration."
    )
    outcome = next(iter(procedures.values())).model.variables.outcome.title
    title = f"Held-out AUROC of each learner on each input: {outcome}"
    yield ReportTable(name, title, header, rows, [note])


def accuracy_by_input(
    name: str, found: Mapping[str, Mapping[str, LearnerAccuracy]]
) -> Iterator[Block]:
    if len(found) < 2:
        return
    learners = sorted({learner for own in found.values() for learner in own})
    rows = []
    for heading, which in (
        ("Held out: quote this", "held_out"),
        ("On the training rows: no validation", "apparent"),
    ):
        rows.append(Row([heading], "heading"))
        for title, own in found.items():
            cells = (share(getattr(own[e], which), 1) if e in own else "" for e in learners)
            rows.append(Row([title, *cells], "indented"))
    note = "Each learner is recalibrated on its own. Rows that a filter removed are scored too."
    title = "Accuracy of each learner on each input"
    yield ReportTable(name, title, ["Input", *learners], rows, [note])


def retention_blocks(found: Retention, steps: Steps) -> Iterator[Block]:
    text = f"Applied to all patients, the filters keep {percent(found.kept)} of the training rows."
    if steps.kmeans_filter and found.in_own_cluster is not None:
        text += f" k-means puts {percent(found.in_own_cluster)} in their own class’s cluster."
        if found.in_own_cluster < steps.kmeans_filter:
            text += (
                f" None of {STARTS} starts reached {percent(steps.kmeans_filter)}, so only the "
                "worst placed rows were removed."
            )
    yield Paragraph(text)


def filtered_test_rows(
    name: str, ways: Sequence[FilterVariant], way: AsPublished
) -> Iterator[Block]:
    text = (
        "The filter reads the outcome. Applied to test rows, it deletes the patients whom the "
        "model would get wrong, which cannot be done for a new patient. Shuffled labels hold no "
        "signal, so any skill beyond chance is made by the evaluation."
    )
    yield Paragraph(text, "caution", lead="Only the first line of each part is a validation.")
    rows = []
    for each in ways:
        honest, found = each.removed == "training rows only", each.measures
        if honest:
            rows.append(Row([f"With {each.labels} labels"], "heading"))
        cells = (share(each.tested), share(found["accuracy"], 1), plain(found["auroc"], 3))
        rows.append(Row([_REMOVED[each.removed], *cells], "strong" if honest else "plain"))
    header = ["Rows that the filters remove", "Patients left to test on", "Accuracy", "AUROC"]
    note = f"The other lines are means over random test sets of {percent(way.holdout)}."
    yield ReportTable(f"{name}_as_published", "Filtering the test rows too", header, rows, [note])


@dataclass(frozen=True)
class _Procedure:
    """`table` is the file of a variant that has its own."""

    name: str
    table: str | None
    plan: Plan
    dataset: Dataset
    development: Development


def _procedures(primary: PrimaryAnalysis) -> list[_Procedure]:
    arms = (arm for arm in primary.variants if arm.variant in primary.plan.variants)
    return [
        _Procedure("Main model", None, primary.plan, primary.cohort.dataset, primary.development),
        *(
            _Procedure(arm.name, arm.variant.data, arm.plan, arm.cohort.dataset, arm.development)
            for arm in arms
        ),
    ]


def _accuracies(each: _Procedure) -> dict[str, LearnerAccuracy]:
    """Of each learner as a model of its own. Only [compare] makes those."""
    asked, development = each.plan.compare, each.development
    if not (asked and "accuracy" in asked.panels):
        return {}
    choices = (r.choice for r in development.leaderboard if r.choice and r.status == "candidate")
    alone = (competitor(development, choice, each.plan.steps.calibration) for choice in choices)
    return {
        own.name.removesuffix(_GRID): LearnerAccuracy(
            held_out=_accuracy(own.held_out),
            apparent=_accuracy(scored(own.model, each.dataset)).estimate,
        )
        for own in alone
    }


def _accuracy(held_out: HeldOut) -> Estimate:
    right = calls_of(held_out) == held_out.response
    return uncertainty.share(right, np.ones_like(right), patients_of(held_out))


def _reshapes(steps: Steps) -> bool:
    return bool(steps.components or steps.curves or steps.variance_filter or steps.kmeans_filter)


def analyse(primary: PrimaryAnalysis, workers: Workers) -> AnalysisResult | None:
    every = _procedures(primary)
    reshaped = [each for each in every if _reshapes(each.plan.steps)]
    if not reshaped:
        return None
    blocks: list[Block] = []
    results: dict[str, Any] = {}
    # A variant on fewer patients differs by more than its input.
    sizes = {each.table: len(each.dataset) for each in reversed(every)}
    rivals = [e for e in every if _reshapes(e.plan.steps) or len(e.dataset) == sizes[e.table]]
    for place, table in enumerate(dict.fromkeys(each.table for each in reshaped), start=1):
        alike = [each for each in rivals if each.table == table]
        blocks += learners_by_input(f"inputs_{place}", {e.name: e.development for e in alike})
        accuracies = {each.name: found for each in alike if (found := _accuracies(each))}
        blocks += accuracy_by_input(f"inputs_{place}_accuracy", accuracies)
        results |= {name: {"accuracy": found} for name, found in accuracies.items()}
    drawn: set[bytes] = set()
    for place, each in enumerate(reshaped, start=1):
        design, name = learn_design(each.dataset, each.plan.steps), f"inputs_{place}"
        own: dict[str, Any] = {"components": []}
        more: list[Block] = []
        for at, basis in enumerate(design.bases, start=1):
            figure, record = _basis(f"{name}_{at}", basis, design, each)
            if basis.weights.tobytes() not in drawn:
                more.append(figure)
            drawn.add(basis.weights.tobytes())
            own["components"].append(record)
        if each.plan.steps.variance_filter or each.plan.steps.kmeans_filter:
            own["rows"] = retention(
                design.training(each.dataset), each.plan.steps, primary.plan.seed
            )
            more += retention_blocks(own["rows"], each.plan.steps)
        if each.plan.steps.kmeans_filter:
            more += _clusters(f"{name}_clusters", design.training(each.dataset), each)
        way = primary.plan.as_published
        if way and way.prepare_before_split and each.plan.steps.kmeans_filter:
            own["as_published"] = list(_ways(each, primary.plan, workers))
            more += filtered_test_rows(name, own["as_published"], way)
        blocks += [Heading(each.name), *more] if more else []
        results[each.name] = results.get(each.name, {}) | own
    return AnalysisResult(Section("inputs", "Components and filters", blocks), results)


def _clusters(name: str, training: Training, each: _Procedure) -> Iterator[Block]:
    steps, outcome, seed = each.plan.steps, each.dataset.schema.outcome, each.plan.seed
    assert steps.kmeans_filter is not None
    dots = cluster_dots(_before_kmeans(training, steps, seed), outcome, steps.kmeans_filter, seed)
    if len(dots):
        yield cluster_scatter(name, dots, outcome)


def _ways(each: _Procedure, study: Plan, workers: Workers) -> Iterator[FilterVariant]:
    assert study.as_published is not None
    for labels, dataset in (
        ("real", each.dataset),
        ("shuffled", shuffled(each.dataset, study.seed)),
    ):
        real = dataset is each.dataset
        honest = each.development if real else develop(dataset, each.plan, workers)
        measures = {
            name: honest.performance.measures[name].estimate for name in FilterVariant.SHOWN
        }
        yield FilterVariant(
            labels=labels, removed="training rows only", tested=1.0, measures=measures
        )
        yield from filtered_before_split(dataset, each.plan, study.as_published, labels, workers)


def _labels(dataset: Dataset, steps: Steps) -> dict[int, str]:
    """A name for each column that can enter the components."""
    variables = {variable.name: variable for _, variable in dataset.schema.modelled}
    labels: dict[int, str] = {}
    for feature in learn_design(dataset, steps.model_copy(update={"components": None})).features:
        own = variables.get(feature.name)
        title, levels = (own.title, own.levels) if own else (feature.name, ())
        # A number or a trend alone, the second of two levels, or every level and perhaps a trend.
        names = [f"{title}: {level}" for level in levels[len(levels) == 2 :]]
        names = [*names, f"{title}: trend"][: len(feature.columns)]
        names = [title] if len(levels) != 2 and len(feature.columns) == 1 else names
        labels |= dict(zip(feature.filled, [*names, f"{title}: missing"], strict=False))
    return labels


def _basis(name: str, basis: Components, design: Design, each: _Procedure) -> tuple[Block, object]:
    record = {"curve": basis.curve, "shares": basis.shares.tolist()}
    if basis.curve is not None:
        times = sorted(each.plan.steps.curves[basis.curve].values())
        figure = curve_shapes(name, basis.curve, times, basis.mean, basis.shapes, basis.shares)
        return figure, record | {"times": times, "shapes": basis.shapes.T.tolist()}
    spread = design.training(each.dataset).columns[:, basis.inputs].std(axis=0)
    correlations = basis.shapes / np.where(spread > 0, spread, np.inf)[:, None]
    labels = _labels(each.dataset, each.plan.steps)
    titles = [f"PC{at} ({percent(share)})" for at, share in enumerate(basis.shares, start=1)]
    order = np.argsort(-(correlations**2 @ basis.shares), kind="stable")
    table = pd.DataFrame(correlations, [labels[at] for at in basis.inputs], titles).iloc[order]
    caption = (
        f"Each variable’s correlation with each component. The {len(titles)} components carry "
        f"{percent(basis.shares.sum())} of the variance. Variables are ranked by their squared "
        "loadings, weighted by the components’ shares of variance. The outcome plays no part, so "
        "this is not a ranking of risk factors."
    )
    ranked = dict(zip(table.index, table.to_numpy().tolist(), strict=True))
    return loadings(name, "Variables ranked by loadings", caption, table), record | {
        "loadings": ranked
    }
