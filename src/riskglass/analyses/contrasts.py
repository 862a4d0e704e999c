"""[contrasts]: a backward-Wald model for each binary contrast and each block of predictors."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, groupby

import numpy as np

from riskglass.analyses.result import AnalysisResult, PrimaryAnalysis
from riskglass.analyses.screening import CALLS
from riskglass.core.cohort import Cohort
from riskglass.core.errors import InputError, suggestion
from riskglass.core.records import Estimate, Record
from riskglass.core.schema import Outcome
from riskglass.core.wording import listed
from riskglass.evaluation.describe import with_outcome
from riskglass.evaluation.development import CorrectionError, evaluate_procedure
from riskglass.evaluation.external import scored
from riskglass.evaluation.odds_ratios import OddsRatios, odds_ratios
from riskglass.evaluation.performance import measure, point_estimates
from riskglass.execution.workers import Workers
from riskglass.report.cells import measured, plain, share
from riskglass.report.document import Block, Heading, Paragraph, ReportTable, Row, Section
from riskglass.report.model import ODDS_RATIO_HEADER, odds_ratio_row
from riskglass.spec.analyses import Contrasts
from riskglass.spec.plan import Plan
from riskglass.spec.procedure import Search, Steps, ThresholdRule, ValidationSettings
from riskglass.training.resampling import cross_validate


class Contrast(Record):
    """Some levels against the rest, from one block. `odds_ratios` are of the predictors `kept`.

    `variant` names the variant whose patients and outcome these are, if not the study's.
    Unless `corrected` for optimism, all measures are out-of-bag.
    """

    variant: str | None = None
    contrast: str
    block: str
    events: int
    measures: dict[str, Estimate]
    corrected: bool
    apparent_auroc: float
    kept: tuple[str, ...]
    odds_ratios: OddsRatios | None


def _accuracy(each: Contrast) -> Row:
    auroc = measured("auroc", each.measures["auroc"], fine=True)
    shares = (share(each.measures[name]) for name in CALLS)
    block = each.block if each.corrected else f"{each.block} (out-of-bag)"
    return Row([block, auroc, plain(each.apparent_auroc, 3), *shares], "indented")


def _odds_ratios(name: str, models: Sequence[Contrast], cohort: Cohort) -> ReportTable:
    rows, titles = [], {variable.name: variable.title for _, variable in cohort.schema.modelled}
    notes = [
        "The predictors were selected on these same patients, so the odds ratios are somewhat too "
        "far from 1, and the intervals and P values too small."
    ]
    for each in models:
        found = each.odds_ratios
        rows.append(Row([each.block], "heading"))
        rows += (odds_ratio_row(term, "indented") for term in (found.terms if found else ()))
        if not (found and found.terms):
            kept = listed([titles[name] for name in each.kept]) or "No predictor was kept"
            rows.append(Row([kept, found.reason if found else "", "", ""], "indented"))
        notes += found.notes if found else ()
    title = f"Odds ratios: {models[0].contrast}"
    return ReportTable(name, title, ODDS_RATIO_HEADER, rows, list(dict.fromkeys(notes)), (0, 1))


def _blocks(name: str, cohort: Cohort, found: Sequence[Contrast], resamples: int) -> list[Block]:
    text = (
        "Each contrast sets some levels against all the rest. From each block of predictors, the "
        "one with the largest Wald P was dropped until every P was 0.05 or less. Missing values "
        f"took the median or commonest level. All of it was repeated in {resamples:,} bootstrap "
        "resamples. None of these is the main model."
    )
    groups = [list(own) for _, own in groupby(found, key=lambda each: each.contrast)]
    rows = []
    for own in groups:
        rows += [Row([f"{own[0].contrast} (n = {own[0].events:,})"], "heading")]
        rows += map(_accuracy, own)
    header = ["Predictors", "AUROC (95% CI)", "Apparent AUROC", *CALLS.values()]
    note = (
        "The AUROC is corrected for optimism. The shares are out-of-bag, at Youden’s threshold as "
        f"each resample chose it; tables/{name}.csv has their intervals."
    )
    if not all(each.corrected for each in found):
        note += (
            " Where a line says so, the AUROC is out-of-bag too: with so few patients for its "
            "predictors, the corrected one would be too high."
        )
    ratios = (_odds_ratios(f"{name}_{at}", own, cohort) for at, own in enumerate(groups, 1))
    table = ReportTable(name, "Accuracy for each contrast", header, rows, [note])
    return [Paragraph(text), table, *ratios]


_EVERYTHING = "All predictors"


def check(plan: Plan, cohort: Cohort) -> None:
    if plan.contrasts is None:
        return
    if plan.search.time_budget:
        raise InputError("A time budget cannot cover [contrasts]. Remove one of the two.")
    levels, names = cohort.schema.outcome.levels, _modelled(cohort)
    for title, events in plan.contrasts.events.items():
        for level in events:
            if level not in levels:
                raise InputError(f"'{level}' in events is not a level. {suggestion(level, levels)}")
        if len(set(events)) == len(levels):
            raise InputError(
                f"The contrast '{title}' holds every level. Leave one to compare with."
            )
    for name in chain(*plan.contrasts.blocks.values()):
        if name not in names:
            raise InputError(f"'{name}' in blocks is not a predictor. {suggestion(name, names)}")
    if _EVERYTHING in plan.contrasts.blocks:
        raise InputError(f"The block '{_EVERYTHING}' is always fitted. Remove or rename yours.")


def _modelled(cohort: Cohort) -> tuple[str, ...]:
    return tuple(variable.name for _, variable in cohort.schema.modelled)


def _only(cohort: Cohort, names: Collection[str]) -> Cohort:
    schema = cohort.schema
    kept = {
        "components_only": tuple(name for name in schema.names if name not in names),
        "derived": tuple(each for each in schema.derived if each.variable.name in names),
    }
    return replace(cohort, dataset=replace(cohort.dataset, schema=schema.model_copy(update=kept)))


def _cohorts(cohort: Cohort, asked: Contrasts) -> Iterator[tuple[str, str, Cohort]]:
    outcome = cohort.schema.outcome
    events: Mapping[str, Collection[str]] = asked.events or {x: [x] for x in outcome.risk_levels}
    for title, levels in events.items():
        event = np.isin(cohort.dataset.response, [outcome.levels.index(each) for each in levels])
        binary = Outcome(name=title, levels=("no", "yes"))
        for block, names in {**asked.blocks, _EVERYTHING: _modelled(cohort)}.items():
            yield title, block, with_outcome(_only(cohort, names), binary, event.astype(np.int64))


def _fitted(title: str, block: str, cohort: Cohort, plan: Plan, pool: Workers) -> Contrast:
    dataset = cohort.dataset
    found = cross_validate(dataset, plan, pool)
    try:
        performance, corrected = evaluate_procedure(dataset, plan, found).performance, True
    except CorrectionError:  # One rare level must not end the whole run.
        performance, corrected = measure(found.held_out), False
    model, first = found.model, len(cohort.schema.predictors)
    modelled, kept = dict(cohort.schema.modelled), set()
    for column in model.members[0].columns.tolist():
        while column not in modelled:  # Fills, flags and indicators lead back to their predictor.
            column = model.steps[column - first].inputs[0]
        kept.add(modelled[column].name)
    return Contrast(
        contrast=title,
        block=block,
        events=int(dataset.response.sum()),
        measures=performance.measures,
        corrected=corrected,
        apparent_auroc=point_estimates(scored(model, dataset, risk=found.own_risk))["auroc"],
        kept=tuple(name for name in _modelled(cohort) if name in kept),
        odds_ratios=odds_ratios(_only(cohort, kept), "median") if kept else None,
    )


def _contrasts(cohort: Cohort, asked: Contrasts, seed: int, workers: Workers) -> list[Contrast]:
    plan = Plan(
        outcome=cohort.schema.outcome.name,
        seed=seed,
        search=Search(learners=("backward",), ensemble="best", trials=0),
        steps=Steps(imputation="median", calibration="none"),
        threshold=ThresholdRule(rule="youden"),
        validation=ValidationSettings(scheme="bootstrap", folds=3, repeats=asked.resamples),
    )
    return [_fitted(*each, plan, workers) for each in _cohorts(cohort, asked)]


def analyse(primary: PrimaryAnalysis, workers: Workers) -> AnalysisResult | None:
    """The study's own contrasts first, then those of each variant that asks."""
    blocks: list[Block] = []
    found: list[Contrast] = []
    if asked := primary.plan.contrasts:
        found = _contrasts(primary.cohort, asked, primary.plan.seed, workers)
        blocks = _blocks("contrasts", primary.cohort, found, asked.resamples)
    arms = [(arm, arm.variant.contrasts) for arm in primary.variants if arm.variant.contrasts]
    for place, (arm, asked) in enumerate(arms, start=1):
        own = _contrasts(arm.cohort, asked, primary.plan.seed, workers)
        name = f"contrasts_variant_{place}"
        blocks += [Heading(arm.name), *_blocks(name, arm.cohort, own, asked.resamples)]
        found += (each.model_copy(update={"variant": arm.name}) for each in own)
    if not found:
        return None
    return AnalysisResult(Section("contrasts", "Binary contrasts", blocks), found)
