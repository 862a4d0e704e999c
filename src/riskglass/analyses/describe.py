"""[describe]: more columns compared between the outcome's groups."""

import numpy as np

from riskglass.analyses.result import AnalysisResult, PrimaryAnalysis
from riskglass.core.cohort import Cohort
from riskglass.core.errors import InputError
from riskglass.evaluation.characteristics import Characteristics
from riskglass.evaluation.describe import compared, with_columns
from riskglass.execution.workers import Workers
from riskglass.report.document import Block, Paragraph, Section
from riskglass.report.sections import characteristics_table
from riskglass.spec.analyses import Describe
from riskglass.spec.plan import Plan

_MOST_LEVELS = 12


def check(plan: Plan, cohort: Cohort) -> None:
    if plan.describe is None:
        return
    for name in plan.describe.columns:
        kind = cohort.table.variable(name).kind
        if kind in ("text", "date") or name == cohort.identifier:
            raise InputError(f"[describe] compares measurements and categories, not '{name}'.")
    by = plan.describe.by
    if by is not None and not 2 <= len(cohort.table.variable(by).levels) <= _MOST_LEVELS:
        raise InputError(
            f"by in [describe] needs a category of 2 to {_MOST_LEVELS} levels, not '{by}'."
        )


def _compared(cohort: Cohort, asked: Describe, everyone: str) -> dict[str, Characteristics | None]:
    table = cohort.table
    cohort = with_columns(cohort, list(dict.fromkeys(asked.columns)))
    groups = {everyone or "All patients": np.arange(len(cohort.dataset))}
    if asked.by is not None:
        by, coded = table.variable(asked.by), table.coded(asked.by)
        stem = f"{everyone}, {by.title}" if everyone else by.title
        groups |= {f"{stem}: {x}": np.flatnonzero(coded == at) for at, x in enumerate(by.levels)}
    return {title: compared(cohort, rows) for title, rows in groups.items()}


def analyse(primary: PrimaryAnalysis, workers: Workers) -> AnalysisResult | None:
    """The study's own patients first, then those of each variant that asks."""
    asked = primary.plan.describe
    found = _compared(primary.cohort, asked, "") if asked else {}
    for arm in primary.variants:
        if arm.variant.describe:
            found |= _compared(arm.cohort, arm.variant.describe, f"The patients of “{arm.name}”")
    if not found:
        return None
    blocks: list[Block] = [
        characteristics_table(own, f"describe_{place}", title)
        if own
        else Paragraph(f"{title} is not shown: a group has under five patients.")
        for place, (title, own) in enumerate(found.items(), start=1)
    ]
    return AnalysisResult(Section("describe", "Groups compared", blocks), found)
