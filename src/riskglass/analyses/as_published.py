"""[as_published]: what a paper's own way of evaluating would report.

figures are never the headline.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from riskglass.analyses.result import AnalysisResult, PrimaryAnalysis
from riskglass.core.cohort import Cohort, Dataset
from riskglass.core.errors import InputError
from riskglass.core.observations import HeldOut
from riskglass.core.records import Floats, Ints, Record
from riskglass.core.wording import counted, listed, number, percent
from riskglass.evaluation.performance import measure
from riskglass.evaluation.results import Results
from riskglass.execution.workers import Failure, Workers
from riskglass.report.cells import MEASURES, SHARES, measured
from riskglass.report.document import (
    Block,
    Cell,
    Paragraph,
    ReportTable,
    Row,
    Section,
    Value,
)
from riskglass.spec.analyses import AsPublished
from riskglass.spec.plan import Plan
from riskglass.spec.procedure import Steps, ValidationSettings
from riskglass.training.ensemble import FittedProcedure, assemble
from riskglass.training.fitting import rows_to_learn_from
from riskglass.training.portfolio import candidates_for
from riskglass.training.schemes import outer_splits
from riskglass.training.splits import OuterSplit, without_folds
from riskglass.training.trainer import Preprocessing, Trainer

_REPORTED = ("auroc", "accuracy", "sensitivity", "specificity")
_INNER_FOLDS = 3
_SPLITS = 5


class SplitEstimate(Record):
    """What one split would report: the `model` that it names, on so many test `rows`."""

    model: str
    rows: int
    measures: dict[str, float]


class OptimisticEstimate(Record):
    note: str = "From a way of evaluating that can flatter. Quote validated, never these."
    way: AsPublished
    splits: tuple[SplitEstimate, ...]

    def values(self, name: str) -> Floats:
        return np.array([split.measures[name] for split in self.splits])


class _PreparedOnEveryone(Trainer):
    def _prepare(self, steps: Steps, learner: str) -> dict[str, Preprocessing]:
        outers = self.outers
        self.outers = [without_folds(np.arange(len(self.dataset)), np.arange(0))]
        try:
            (prepared,) = super()._prepare(steps, learner).values()
        finally:
            self.outers = outers
        return {s.key: prepared for outer in outers for s in (outer.whole, *outer.inner)}

    def surviving_rows(self) -> Ints:
        """The rows that the steps meant for training rows would keep of the whole table."""
        dataset, steps = self.dataset, self.plan.steps
        first, *_ = candidates_for(self.plan, rows=len(dataset), schema=dataset.schema)
        prepared, *_ = self._prepare(steps, first.learner).values()
        numbered = replace(prepared.design.training(dataset), patient=np.arange(len(dataset)))
        filters = steps.model_copy(update={"undersample": False})
        kept = rows_to_learn_from(numbered, filters, self.plan.seed)[0].patient
        assert kept is not None
        return kept


def splits_for(dataset: Dataset, way: AsPublished, seed: int) -> list[OuterSplit]:
    validation = ValidationSettings(
        scheme="holdout",
        folds=_INNER_FOLDS,
        repeats=(way.repeats or _SPLITS) if way.holdout else 1,
        holdout=way.holdout or None,
    )
    *outers, final = outer_splits(dataset, validation, seed=seed)
    return outers if way.holdout else [replace(final, held_out=final.rows)]


def as_published(
    dataset: Dataset, plan: Plan, way: AsPublished, workers: Workers
) -> OptimisticEstimate:
    """Run the plan's candidates again, and judge them in that way."""
    outers = splits_for(dataset, way, plan.seed)
    trainer = Trainer(dataset, plan, workers, outers)
    if way.prepare_before_split:
        trainer = _PreparedOnEveryone(dataset, plan, workers, outers)
        kept = trainer.surviving_rows()
        outers = [replace(c, held_out=np.intersect1d(c.held_out, kept)) for c in outers]
        trainer.outers = outers
    tried = trainer.train(candidates_for(plan, rows=len(dataset), schema=dataset.schema))
    fitted = [each for each in tried if not isinstance(each, Failure)]
    if not fitted:
        raise InputError("No model could be fitted for [as_published]. Lower its holdout.")
    procedures = (
        assemble(dataset, plan, outer, fits, fits[0])
        for outer, *fits in zip(outers, *fitted, strict=True)
    )
    return OptimisticEstimate(
        way=way, splits=tuple(_reported(dataset, each, way) for each in procedures)
    )


def _reported(dataset: Dataset, procedure: FittedProcedure, way: AsPublished) -> SplitEstimate:
    rows, model = procedure.outer.held_out, procedure.model
    risks: Sequence[tuple[str, Floats]] = [("Final model", model.risk(dataset.values[rows]))]
    if way.pick_on_test:
        risks = [
            (each.choice.name, model.calibrator.link.risk(each.scores))
            for each in procedure.contenders
        ]
    threshold = np.full(len(rows), model.threshold_risk)
    splits = []
    for name, risk in risks:
        held = HeldOut(
            **dataset.observed(rows),
            outcome=dataset.schema.outcome,
            row=rows,
            risk=risk,
            fold=rows * 0,
            threshold=threshold,
        )
        found = measure(held).measures
        measures = {key: found[key].estimate for key in _REPORTED if key in found}
        splits.append(SplitEstimate(model=name, rows=len(rows), measures=measures))
    return max(splits, key=lambda split: np.nan_to_num(split.measures["auroc"]))


def _way_in_words(way: AsPublished) -> str:
    steps = ["the model is scored on the rows that it was trained on"]
    if way.holdout:
        steps = [f"a random {percent(way.holdout)} of patients are the test set"]
    if way.prepare_before_split:
        steps.append("imputation, selection and the removal of rows come before the split")
    if way.pick_on_test:
        steps.append("the candidate with the best AUROC on the test set is the one reported")
    return listed(steps)


def _optimistic_row(name: str, results: Results, found: OptimisticEstimate) -> Row:
    values = found.values(name)
    shown, digits = (percent, 1) if name in SHARES else (number, 3)
    figures = [values.mean(), *([values.min(), values.max()] if len(values) > 1 else [])]
    cells: list[Cell] = [Value(shown(float(x), digits), float(x)) for x in figures]
    held_out = measured(name, results.performance.measures[name], fine=True)
    return Row([MEASURES[name][0], held_out, *cells])


def as_published_section(results: Results, found: OptimisticEstimate) -> Section:
    splits = found.splits
    text = f"Beside the held-out figures is what would be reported if {_way_in_words(found.way)}."
    header = ["Measure", "Held out: quote this (95% CI)", "That way"]
    notes = [f"Tested on {counted(round(np.mean([s.rows for s in splits])), 'row')}."]
    if len(splits) > 1:
        header[-1:] = ["That way, mean", "Unluckiest split", "Luckiest split"]
        notes.append(f"A paper reports one split. Here {len(splits)} were drawn, to show the luck.")
    if found.way.pick_on_test:
        wins = Counter(split.model for split in splits).most_common()
        notes.append(f"Picked: {listed([f'{name} ({times})' for name, times in wins])}.")
    rows = [_optimistic_row(name, results, found) for name in splits[0].measures]
    blocks: list[Block] = [
        Paragraph(text, "caution", lead="Not a validation."),
        ReportTable(
            "as_published", "Held-out figures beside the published way", header, rows, notes
        ),
    ]
    return Section("as_published", "The published way of evaluating", blocks)


def check(plan: Plan, cohort: Cohort) -> None:
    if plan.as_published is None:
        return
    if plan.search.time_budget:
        raise InputError("A time budget cannot cover [as_published]. Remove one of the two.")
    splits_for(cohort.dataset, plan.as_published, plan.seed)


def analyse(primary: PrimaryAnalysis, workers: Workers) -> AnalysisResult | None:
    if primary.plan.as_published is None:
        return None
    found = as_published(primary.cohort.dataset, primary.plan, primary.plan.as_published, workers)
    return AnalysisResult(as_published_section(primary.evaluation, found), found)
