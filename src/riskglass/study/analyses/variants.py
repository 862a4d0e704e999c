"""[[variants]]: each against the main model."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from riskglass.checks.performance import search_findings
from riskglass.core.cohort import Cohort, Sample
from riskglass.core.heldout import HeldOut
from riskglass.report.variants import variants_section
from riskglass.search.workers import Workers
from riskglass.study.analyses.addendum import Addendum
from riskglass.study.run import Run
from riskglass.study.variants import FittedArm
from riskglass.validate.development import Development
from riskglass.validate.performance import measure
from riskglass.validate.variants import (
    VariantResult,
    calibration_of,
    joined,
    renumbered,
    set_against,
)


def analyse(run: Run, workers: Workers[Sample]) -> Addendum | None:
    written = [arm for arm in run.variants if arm.variant in run.plan.variants]
    if not written:
        return None
    by_variant = groupby(written, key=lambda arm: arm.variant.name)
    found = [result for _, arms in by_variant for result in _results(run, list(arms))]
    main = _described("Main model", "", run.cohort, run.development)
    if any(each.calibration for each in found):
        calibration = calibration_of(run.development.held_out, seed=run.plan.seed)
        main = main.model_copy(update={"calibration": calibration})
    return Addendum(variants_section(run.results, main, found), found)


def _described(name: str, group: str, cohort: Cohort, development: Development) -> VariantResult:
    rows, outcome = development.leaderboard, cohort.schema.outcome
    members = [row.choice for row in rows if row.choice and row.choice.weight]
    used = development.model.used_predictors
    return VariantResult(
        name=name,
        group=group,
        outcome=f"{outcome.title} ({outcome.event or ', '.join(outcome.levels)})",
        # Not corrected for optimism, so that every row of a table is estimated alike.
        performance=measure(development.held_out, outcome),
        predictors=tuple(each.title for each in cohort.schema.predictors if each.name in used),
        members=tuple(sorted(members, key=lambda choice: -choice.weight)),
        candidates={row.name: row.measures for row in rows if row.status == "candidate"},
        titles={variable.name: variable.title for _, variable in cohort.schema.modelled},
    )


def _paired(run: Run, arm: FittedArm) -> HeldOut | None:
    """The arm's risks by the study's row numbers, if the two answer one question on one fold."""
    own, study = arm.cohort.sample, run.cohort.sample
    if arm.rows is None or own.schema.outcome.levels != study.schema.outcome.levels:
        return None
    same = np.array_equal(own.outcome, study.outcome[arm.rows])
    return renumbered(arm.development.held_out, arm.rows) if same else None


def result_of(run: Run, arm: FittedArm) -> VariantResult:
    known = {(finding.code, finding.columns) for finding in run.findings}
    # On the study's folds, rows are grouped into patients as the study grouped them.
    known |= {("duplicate-rows", ())} if arm.rows is not None else set()
    constant = {(arm.variant.by,)}
    findings = [
        finding
        for finding in arm.cohort.table.findings
        if finding.severity != "note"
        and (finding.code, finding.columns) not in known
        and finding.columns not in constant
    ]
    findings += search_findings(arm.development.leaderboard)
    more: dict[str, object] = {"level": arm.level, "findings": tuple(findings)}
    if {"calibration", "undersample"} & {*(arm.variant.steps or ())}:
        more["calibration"] = calibration_of(arm.development.held_out, seed=run.plan.seed)
    result = _described(arm.variant.name, arm.variant.group, arm.cohort, arm.development)
    result, paired = result.model_copy(update=more), _paired(run, arm)
    return set_against(result, paired, run.development.held_out) if paired else result


def _results(run: Run, arms: Sequence[FittedArm]) -> Iterator[VariantResult]:
    """A variant's result; with `by`, that of its models together and then of each."""
    each = [result_of(run, arm) for arm in arms]
    if arms[0].level is None:
        yield from each
        return
    parts = [paired for arm in arms if (paired := _paired(run, arm))]
    if len(parts) < len(arms):
        yield from (
            result.model_copy(update={"name": arm.name, "level": None})
            for arm, result in zip(arms, each, strict=True)
        )
        return
    together = joined(parts)
    result = VariantResult(
        name=each[0].name,
        group=each[0].group,
        outcome=each[0].outcome,
        performance=measure(together, run.schema.outcome),
    )
    yield set_against(result, together, run.development.held_out)
    yield from each
