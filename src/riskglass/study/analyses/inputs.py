"""Components, curves and row filters under [steps]: what they made of the predictors and rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from riskglass.core.cohort import Sample
from riskglass.core.plan import Plan
from riskglass.core.settings.procedure import Steps
from riskglass.core.wording import percent
from riskglass.figures.loadings import curve_shapes, loadings
from riskglass.report import inputs as shown
from riskglass.report.document import Block, Heading, Section
from riskglass.search.components import Basis
from riskglass.search.design import Design, learn_design
from riskglass.search.workers import Workers
from riskglass.study.analyses.addendum import Addendum
from riskglass.study.run import Run
from riskglass.validate.development import Development, develop
from riskglass.validate.filtering import Way, filtered_before_split, retention, shuffled


@dataclass(frozen=True)
class _Procedure:
    """`table` is the file of a variant that has its own."""

    name: str
    table: str | None
    plan: Plan
    sample: Sample
    development: Development


def _procedures(run: Run) -> list[_Procedure]:
    arms = (arm for arm in run.variants if arm.variant in run.plan.variants)
    return [
        _Procedure("Main model", None, run.plan, run.cohort.sample, run.development),
        *(
            _Procedure(arm.name, arm.variant.data, arm.plan, arm.cohort.sample, arm.development)
            for arm in arms
        ),
    ]


def _reshapes(steps: Steps) -> bool:
    return bool(steps.components or steps.curves or steps.variance_filter or steps.kmeans_filter)


def analyse(run: Run, workers: Workers[Sample]) -> Addendum | None:
    every = _procedures(run)
    reshaped = [each for each in every if _reshapes(each.plan.steps)]
    if not reshaped:
        return None
    blocks: list[Block] = []
    for place, table in enumerate(dict.fromkeys(each.table for each in reshaped), start=1):
        alike = {each.name: each.development for each in every if each.table == table}
        blocks += shown.learners_by_input(f"inputs_{place}", alike)
    results: dict[str, Any] = {}
    drawn: set[bytes] = set()
    for place, each in enumerate(reshaped, start=1):
        design, name = learn_design(each.sample, each.plan.steps), f"inputs_{place}"
        own: dict[str, Any] = {"components": []}
        more: list[Block] = []
        for at, basis in enumerate(design.bases, start=1):
            figure, record = _basis(f"{name}_{at}", basis, design, each)
            more += [figure] * (basis.weights.tobytes() not in drawn)
            drawn.add(basis.weights.tobytes())
            own["components"].append(record)
        if each.plan.steps.variance_filter or each.plan.steps.kmeans_filter:
            own["rows"] = retention(design.training(each.sample), each.plan.steps, run.plan.seed)
            more += shown.retention(own["rows"], each.plan.steps)
        way = run.plan.as_published
        if way and way.prepare_before_split and each.plan.steps.kmeans_filter:
            own["as_published"] = list(_ways(each, run.plan, workers))
            more += shown.filtered_test_rows(name, own["as_published"], way)
        blocks += [Heading(each.name), *more] if more else []
        results[each.name] = own
    return Addendum(Section("inputs", "Components and filters", blocks), results)


def _ways(each: _Procedure, study: Plan, workers: Workers[Sample]) -> Iterator[Way]:
    assert study.as_published is not None
    for labels, sample in (("real", each.sample), ("shuffled", shuffled(each.sample, study.seed))):
        real = sample is each.sample
        honest = each.development if real else develop(workers.sharing(sample), each.plan)
        measures = {name: honest.performance.measures[name].estimate for name in Way.SHOWN}
        yield Way(labels=labels, removed="training rows only", tested=1.0, measures=measures)
        yield from filtered_before_split(
            sample, each.plan, study.as_published, labels, workers.sharing
        )


def _labels(sample: Sample, steps: Steps) -> dict[int, str]:
    """A name for each column that can enter the components."""
    variables = {variable.name: variable for _, variable in sample.schema.modelled}
    labels: dict[int, str] = {}
    for feature in learn_design(sample, steps.model_copy(update={"components": None})).features:
        own = variables.get(feature.name)
        title, levels = (own.title, own.levels) if own else (feature.name, ())
        names = [f"{title}: {level}" for level in levels[-len(feature.columns) :]] or [title]
        labels |= dict(zip(feature.filled, [*names, f"{title}: missing"], strict=False))
    return labels


def _basis(name: str, basis: Basis, design: Design, each: _Procedure) -> tuple[Block, object]:
    record = {"curve": basis.curve, "shares": basis.shares.tolist()}
    if basis.curve is not None:
        times = sorted(each.plan.steps.curves[basis.curve].values())
        figure = curve_shapes(name, basis.curve, times, basis.mean, basis.shapes, basis.shares)
        return figure, record | {"times": times, "shapes": basis.shapes.T.tolist()}
    spread = design.training(each.sample).columns[:, basis.inputs].std(axis=0)
    correlations = basis.shapes / np.where(spread > 0, spread, np.inf)[:, None]
    labels = _labels(each.sample, each.plan.steps)
    titles = [f"PC{at} ({percent(share)})" for at, share in enumerate(basis.shares, start=1)]
    order = np.argsort(-(correlations**2 @ basis.shares), kind="stable")
    table = pd.DataFrame(correlations, [labels[at] for at in basis.inputs], titles).iloc[order]
    caption = (
        "Each variable’s correlation with each component. Variables are ranked by their squared "
        "loadings, weighted by the components’ shares of variance. The outcome plays no part, so "
        "this is not a ranking of risk factors."
    )
    ranked = dict(zip(table.index, table.to_numpy().tolist(), strict=True))
    return loadings(name, "Variables ranked by loadings", caption, table), record | {
        "loadings": ranked
    }
