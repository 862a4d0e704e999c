"""[contrasts]: a backward-Wald model for each binary contrast and each block of predictors."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import chain

import numpy as np

from riskglass.core.cohort import Cohort, Sample
from riskglass.core.errors import InputError, suggestion
from riskglass.core.plan import Plan
from riskglass.core.schema import Outcome
from riskglass.core.settings.procedure import Search, Steps, ThresholdRule, Validation
from riskglass.core.settings.screening import Contrasts
from riskglass.report.contrasts import Contrast, contrasts_section
from riskglass.search.workers import Workers
from riskglass.study.analyses.addendum import Addendum
from riskglass.study.run import Run
from riskglass.validate.development import develop
from riskglass.validate.groups import with_outcome
from riskglass.validate.oddsratios import odds_ratios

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
    return replace(cohort, sample=replace(cohort.sample, schema=schema.model_copy(update=kept)))


def _cohorts(cohort: Cohort, asked: Contrasts) -> Iterator[tuple[str, str, Cohort]]:
    outcome = cohort.schema.outcome
    events: Mapping[str, Collection[str]] = asked.events or {x: [x] for x in outcome.risk_levels}
    for title, levels in events.items():
        event = np.isin(cohort.sample.outcome, [outcome.levels.index(each) for each in levels])
        binary = Outcome(name=title, levels=("no", "yes"))
        for block, names in {**asked.blocks, _EVERYTHING: _modelled(cohort)}.items():
            yield title, block, with_outcome(_only(cohort, names), binary, event.astype(np.int64))


def _fitted(title: str, block: str, cohort: Cohort, plan: Plan, pool: Workers[Sample]) -> Contrast:
    found = develop(pool.sharing(cohort.sample), plan)
    model, first = found.model, len(cohort.schema.predictors)
    modelled, kept = dict(cohort.schema.modelled), set()
    for column in model.members[0].columns.tolist():
        while column not in modelled:  # Fills, flags and indicators lead back to their predictor.
            column = model.steps[column - first].inputs[0]
        kept.add(modelled[column].name)
    return Contrast(
        contrast=title,
        block=block,
        events=int(cohort.sample.outcome.sum()),
        measures=found.performance.measures,
        apparent_auroc=found.apparent["auroc"],
        kept=tuple(name for name in _modelled(cohort) if name in kept),
        odds_ratios=odds_ratios(_only(cohort, kept)) if kept else None,
    )


def analyse(run: Run, workers: Workers[Sample]) -> Addendum | None:
    asked = run.plan.contrasts
    if asked is None:
        return None
    plan = Plan(
        outcome=run.plan.outcome,
        seed=run.plan.seed,
        search=Search(learners=("backward",), ensemble="best", trials=0),
        steps=Steps(imputation="median", calibration="none"),
        threshold=ThresholdRule(rule="youden"),
        validation=Validation(scheme="bootstrap", folds=3, repeats=asked.resamples),
    )
    found = [_fitted(*each, plan, workers) for each in _cohorts(run.cohort, asked)]
    return Addendum(contrasts_section(run.results, found, asked.resamples), found)
