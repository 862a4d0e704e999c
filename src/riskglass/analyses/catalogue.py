"""Every further analysis. To add one, write a module beside this and list it here."""

from collections.abc import Sequence

from riskglass.analyses import (
    added,
    as_published,
    compare,
    contrasts,
    describe,
    factors,
    inputs,
    one_at_a_time,
    outliers,
    risk_map,
    screening,
    transport,
    tree,
    variants,
)
from riskglass.analyses.result import AnalysisResult, PrimaryAnalysis
from riskglass.analyses.variant_fits import Arm, blamed_on
from riskglass.core.cohort import Cohort
from riskglass.core.errors import InputError
from riskglass.core.messages import setting
from riskglass.core.sampling import ranks_only
from riskglass.execution.workers import Workers
from riskglass.spec.plan import Plan

# Each raises InputError, before anything is fitted, for what its analysis could not honour.
_CHECKS = (
    transport.check,
    describe.check,
    factors.check,
    compare.check,
    screening.check,
    contrasts.check,
    one_at_a_time.check,
    as_published.check,
)
# In the order of their sections. Each returns None unless the run's plan asks for it.
_ANALYSES = (
    added.analyse,
    transport.reweighted,
    transport.temporal,
    describe.analyse,
    factors.analyse,
    outliers.analyse,
    tree.analyse,
    risk_map.analyse,
    compare.analyse,
    screening.analyse,
    contrasts.analyse,
    one_at_a_time.analyse,
    variants.analyse,
    inputs.analyse,
    as_published.analyse,
)
_SECTIONS = (
    "describe", "factors", "compare", "screening", "contrasts", "one_at_a_time", "variants",
    "as_published", "reweight", "temporal",
)  # fmt: skip


def check_analyses(plan: Plan, cohort: Cohort, arms: Sequence[Arm] = ()) -> None:
    for section in _SECTIONS if plan.follow_up else ():
        if getattr(plan, section):
            raise InputError(f"[{section}] is not available for a time to an event. Remove it.")
    for section in _SECTIONS if ranks_only(cohort.dataset.design) else ():
        if getattr(plan, section):
            raise InputError(
                f"In a case-control sample, [{section}] needs " + setting("prevalence") + "."
            )
    for check in _CHECKS:
        check(plan, cohort)
    for arm in arms:
        with blamed_on(arm.name):
            contrasts.check(arm.plan, arm.cohort)
            describe.check(arm.plan, arm.cohort)


def run_analyses(primary: PrimaryAnalysis, workers: Workers) -> dict[str, AnalysisResult]:
    """What the plan asks for, by the name of its section."""
    if primary.evaluation.ranking_only:
        return {}
    # The others count responses, so they would take censored patients as free of the event.
    asked = (added.analyse,) if primary.plan.follow_up else _ANALYSES
    found = (analyse(primary, workers) for analyse in asked)
    return {analysis.section.name: analysis for analysis in found if analysis}
