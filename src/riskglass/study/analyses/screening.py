"""[screening]: each class by run, who is misclassified, severity weights and tiers of care."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from riskglass.core.cohort import Cohort, Sample
from riskglass.core.errors import InputError, suggestion
from riskglass.core.heldout import HeldOut
from riskglass.core.plan import Plan
from riskglass.core.schema import Outcome
from riskglass.core.settings.screening import Screening
from riskglass.figures.performance import confusion, roc
from riskglass.report import screening as shown
from riskglass.report.document import Block, Heading, Section
from riskglass.search.workers import Workers
from riskglass.study.analyses.addendum import Addendum
from riskglass.study.run import Run
from riskglass.validate.characteristics import Characteristics
from riskglass.validate.curves import curves
from riskglass.validate.development import Development
from riskglass.validate.groups import compared, with_outcome
from riskglass.validate.screening import by_run, trade_off, usually_cleared


def check(plan: Plan, cohort: Cohort) -> None:
    if plan.screening is None:
        return
    outcome = cohort.schema.outcome
    if not outcome.ordered:
        raise InputError(
            "[screening] needs three or more levels, listed from least to most severe in order. "
            "For two levels, weigh missed cases under [threshold]."
        )
    known = dict.fromkeys([*outcome.levels, *(x for v in plan.variants for x in v.order or ())])
    placed = [level for levels in plan.screening.care.values() for level in levels]
    for level in placed:
        if level not in known:
            raise InputError(f"'{level}' in care is not a level. {suggestion(level, known)}")
        if placed.count(level) > 1:
            raise InputError(f"'{level}' is given twice in care. Keep one.")


def analyse(run: Run, workers: Workers[Sample]) -> Addendum | None:
    asked = run.plan.screening
    if asked is None:
        return None
    blocks: list[Block] = []
    results = {}
    for place, (title, cohort, development) in enumerate(_groupings(run)):
        name, outcome = f"screening_{place + 1}", cohort.schema.outcome
        blocks.append(Heading(title))
        drawn = curves(development.held_out, outcome, seed=run.plan.seed) if place else None
        if drawn:  # The main model has these in its own sections.
            blocks += shown.classes(name, development)
            both = (roc(drawn), confusion(development.performance))
            blocks += (replace(each, name=f"{name}_{each.name}") for each in both)
        blocks.append(shown.averages(name, drawn or run.results.curves))
        own, results[title] = _one_grouping(name, outcome, development, asked)
        blocks += own
    mistakes = _mistakes(run.cohort, run.development.held_out)
    blocks += shown.mistakes(mistakes, run.schema.outcome)
    section = Section("screening", "Screening by class", blocks)
    return Addendum(section, {"groupings": results, "misclassified": mistakes})


def _groupings(run: Run) -> Iterator[tuple[str, Cohort, Development]]:
    """The main model, and each variant that has other ordered classes."""
    yield "Main model", run.cohort, run.development
    for arm in run.variants:
        outcome = arm.cohort.schema.outcome
        if outcome.ordered and outcome.levels != run.schema.outcome.levels:
            yield arm.name, arm.cohort, arm.development


def _one_grouping(
    name: str, outcome: Outcome, development: Development, asked: Screening
) -> tuple[list[Block], dict[str, Any]]:
    held_out, runs = development.held_out, by_run(development.held_out)
    trades = [trade_off(held_out, weight) for weight in sorted({1.0, *asked.severity_weights})]
    tiers = {level: tier for tier, levels in asked.care.items() for level in levels}
    care = {level: tiers.get(level) for level in outcome.levels} if tiers else {}
    blocks = [
        *shown.runs(name, runs, outcome),
        *shown.weights(name, trades, outcome),
        *shown.care(name, care, asked.care_source, development.performance),
    ]
    return blocks, {
        "levels": outcome.levels,
        "apparent_auroc": development.apparent["auroc"],
        "by_run": {measure: values.tolist() for measure, values in runs.items()},
        "severity_weights": trades,
        "care": care,
    }


def _mistakes(cohort: Cohort, held_out: HeldOut) -> dict[str, Characteristics | None]:
    """Missed cases beside those found, and false alarms beside those rightly cleared."""
    rows, cleared = usually_cleared(held_out)
    case, wrong = cohort.sample.outcome[rows] > 0, np.zeros(len(cohort.sample), dtype=np.int64)
    wrong[rows] = cleared == case
    kinds = {
        "missed": (Outcome(name="Cases", levels=("found", "missed")), rows[case]),
        "false_alarms": (Outcome(name="Others", levels=("cleared", "false alarm")), rows[~case]),
    }
    return {
        kind: compared(with_outcome(cohort, groups, wrong), among)
        for kind, (groups, among) in kinds.items()
    }
