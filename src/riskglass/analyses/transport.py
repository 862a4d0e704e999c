"""[reweight] and [temporal]: held-out risks in a survey's population, and in later patients."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from riskglass.analyses.result import AnalysisResult, PrimaryAnalysis
from riskglass.cohort.build import prepare_cohort, times_of
from riskglass.cohort.design.weights import design_of_rows, sampling_findings, with_sampling
from riskglass.core.cohort import Cohort
from riskglass.core.errors import InputError
from riskglass.core.messages import setting
from riskglass.core.observations import HeldOut, count_patients, patients_in
from riskglass.core.records import Estimate, Flags, Ints, Record
from riskglass.core.sampling import SampleDesign
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.core.wording import counted
from riskglass.execution.workers import Workers
from riskglass.outcomes.kinds import kind_of
from riskglass.report.cells import MEASURES, measured, share, share_with_interval
from riskglass.report.document import Block, Findings, Paragraph, ReportTable, Row, Section, Value
from riskglass.spec.plan import Plan
from riskglass.spec.procedure import ValidationSettings
from riskglass.stats import uncertainty
from riskglass.training.procedure import run_procedure
from riskglass.training.resampling import held_out_of
from riskglass.training.schemes import outer_splits
from riskglass.training.splits import OuterSplit

_SHOWN = (
    "auroc", "auroc_micro", "brier", "calibration_slope", "observed_over_expected",
    "sensitivity", "specificity", "ppv", "npv", "accuracy",
)  # fmt: skip


class Validated(Record):
    """Measures on so many `rows`, with each level's `observed` share and its mean `predicted`."""

    rows: int
    measures: dict[str, Estimate]
    observed: dict[str, Estimate]
    predicted: dict[str, float]


class Reweighted(Record):
    """The same held-out risks, as they are and with the weights."""

    design: SampleDesign
    sample: Validated
    weighted: Validated


class TemporalValidation(Record):
    """`since` is the first time of the later rows, unless it would point to a few patients."""

    since: str | None
    earlier_rows: int
    later: Validated
    weighted: Validated | None


def _validated(held_out: HeldOut) -> Validated:
    kind, everyone = kind_of(held_out.outcome), np.ones(len(held_out), dtype=bool)
    views = kind.views(held_out, held_out.risk)
    return Validated(
        rows=len(np.unique(held_out.row)),
        measures=kind.measures(held_out),
        observed={v.level: uncertainty.share(v.event, everyone, v.patients) for v in views},
        predicted={v.level: uncertainty.mean(v.risk, v.patients).value for v in views},
    )


def _weighted(held_out: HeldOut, cohort: Cohort, plan: Plan) -> HeldOut:
    """Each entry with its row's weight, stratum and PSU. Those that stand for nobody are gone."""
    design = design_of_rows(cohort.table, plan.surveyed, cohort.dataset.patient)
    held_out = replace(held_out, **{key: rows[held_out.row] for key, rows in design.items()})
    return held_out.take(held_out.counts > 0)


def _table(name: str, title: str, columns: Mapping[str, Validated], note: str) -> ReportTable:
    found = list(columns.values())
    rows = [
        Row([MEASURES[key][0], *(measured(key, each.measures[key], fine=True) for each in found)])
        for key in _SHOWN
        if key in found[0].measures
    ]
    for level in found[0].observed:
        observed = [each.observed[level] for each in found]
        rows += [
            Row([f"Observed: {level}", *(Value(share_with_interval(x, 1), x) for x in observed)]),
            Row([f"Mean risk: {level}", *(share(each.predicted[level], 1) for each in found)]),
        ]
    header = ["Measure", *(f"{heading} (95% CI)" for heading in columns)]
    return ReportTable(name, title, header, rows, [note])


def reweighted(primary: PrimaryAnalysis, workers: Workers) -> AnalysisResult | None:
    plan, cohort, held_out = primary.plan, primary.cohort, primary.development.held_out
    if plan.reweight is None:
        return None
    dataset = with_sampling(cohort.dataset, cohort.table, plan.surveyed)
    assert dataset.design is not None
    # The folds were dealt without the design.
    units = dataset.design.units and dataset.design.units.model_copy(update={"in_one_fold": False})
    found = Reweighted(
        design=dataset.design.model_copy(update={"units": units}),
        sample=_validated(held_out),
        weighted=_validated(_weighted(held_out, cohort, plan)),
    )
    text = (
        f"The model was fitted without weights. Here its held-out risks are weighted by "
        f"{plan.reweight.weight}, to show how it would do in the population that was sampled. "
        f"The {counted(found.weighted.rows, 'row')} with a weight are worth "
        f"{dataset.design.effective_size:,.0f} patients (Kish)."
    )
    note = "The weighted intervals assume a sample with no clusters."
    if units:
        note = (
            f"The weighted intervals follow the survey’s design, with "
            f"{counted(units.degrees_of_freedom, 'degree')} of freedom. The folds did not keep "
            "sampling units whole."
        )
    if primary.evaluation.bootstrapped:
        note += " All figures here are out-of-bag."
    columns = {"In the sample": found.sample, "Weighted": found.weighted}
    blocks: list[Block] = [
        Paragraph(text),
        _table("reweight", "Held-out figures, weighted to the population", columns, note),
    ]
    if findings := tuple(sampling_findings(dataset, cohort.table)):
        blocks.append(Findings(findings))
    return AnalysisResult(Section("reweight", "In the population", blocks), found)


@dataclass(frozen=True)
class _Split:
    """A cohort whose dataset has its times, and the plan that parts it by them."""

    cohort: Cohort
    plan: Plan
    outer: OuterSplit


def _split(plan: Plan, cohort: Cohort) -> _Split:
    assert plan.temporal is not None
    asked = plan.temporal
    if asked.data is not None:
        cohort = prepare_cohort(Path(asked.data), plan.model_copy(update={"append": ()}))
    dataset = replace(cohort.dataset, time=times_of(cohort.table, asked.time))
    validation = ValidationSettings(
        scheme="time",
        holdout=asked.holdout,
        folds=plan.validation.folds,
        tuning=plan.validation.tuning,
    )
    outer, _ = outer_splits(dataset, validation, seed=plan.seed)
    own = plan.model_copy(update={"validation": validation})
    return _Split(replace(cohort, dataset=dataset), own, outer)


def _since(cohort: Cohort, column: str, later: Ints) -> str | None:
    time, patient = cohort.dataset.time, cohort.dataset.patient
    assert time is not None
    first = later[time[later].argmin()]
    if count_patients(patient[time == time[first]]) < SMALLEST_GROUP:
        return None
    value = cohort.table.frame[column].iloc[first]
    return str(value.date()) if isinstance(value, pd.Timestamp) else f"{value:.10g}"


def temporal(primary: PrimaryAnalysis, workers: Workers) -> AnalysisResult | None:
    if (asked := primary.plan.temporal) is None:
        return None
    split = _split(primary.plan, primary.cohort)
    cohort, plan, outer = split.cohort, split.plan, split.outer
    fitted = run_procedure(cohort.dataset, plan, [outer], workers).fitted
    held_out = held_out_of(cohort.dataset, fitted)
    found = TemporalValidation(
        since=_since(cohort, asked.time, outer.held_out),
        earlier_rows=len(outer.rows),
        later=_validated(held_out),
        weighted=_validated(_weighted(held_out, cohort, plan)) if plan.reweight else None,
    )
    time = cohort.table.variable(asked.time).title
    text = (
        f"The whole procedure was run again on the earliest {counted(found.earlier_rows, 'row')} "
        f"by {time}. That model then scored the {counted(found.later.rows, 'later row')}"
        + (f", from {found.since} on." if found.since else ".")
        + " This does not change the main model."
    )
    columns = {"Later patients": found.later}
    if found.weighted:
        columns["Later patients, weighted"] = found.weighted
    note = "The intervals are for this one model, and leave out the luck of its training rows."
    table = _table("temporal", "Developed on earlier patients, tested on later", columns, note)
    return AnalysisResult(Section("temporal", "In later patients", [Paragraph(text), table]), found)


def _require_each_level(cohort: Cohort, rows: Ints | Flags, which: str, remedy: str) -> None:
    own = cohort.dataset.take(rows)
    counts = patients_in(own.response, own.patient, cells=own.classes)
    if counts.min() < SMALLEST_GROUP:
        raise InputError(
            f"Under {SMALLEST_GROUP} of {which} have '{own.schema.outcome.name}' = "
            f"'{own.schema.outcome.levels[counts.argmin()]}'. {remedy}"
        )


def _check_weights(plan: Plan, cohort: Cohort, rows: Ints, which: str) -> None:
    if plan.reweight is not None:
        weight = design_of_rows(cohort.table, plan.surveyed, cohort.dataset.patient)["weight"]
        remedy = f"Check the weights in '{plan.reweight.weight}'."
        _require_each_level(cohort, rows[weight[rows] > 0], f"{which} with a weight", remedy)


def check(plan: Plan, cohort: Cohort) -> None:
    if plan.reweight and cohort.dataset.design:
        raise InputError(
            "[reweight] is for a model that is fitted as if to a cohort. With "
            + setting("weight")
            + ", strata, PSUs or a prevalence, every figure already follows the design. Remove it."
        )
    _check_weights(plan, cohort, np.arange(len(cohort.dataset)), "the patients")
    if plan.temporal is None:
        return
    if plan.search.time_budget:
        raise InputError("A time budget cannot cover [temporal]. Remove one of the two.")
    split, which = _split(plan, cohort), "the later patients"
    later = split.outer.held_out
    _require_each_level(split.cohort, later, which, "Raise holdout in [temporal].")
    _check_weights(plan, split.cohort, later, which)
