"""[as_published]: what a paper's own way of evaluating would report."""

from riskglass.core.cohort import Cohort, Sample
from riskglass.core.errors import InputError
from riskglass.core.plan import Plan
from riskglass.report.comparisons import as_published_section
from riskglass.search.workers import Workers
from riskglass.study.analyses.addendum import Addendum
from riskglass.study.run import Run
from riskglass.validate.shortcuts import as_published, courses_for


def check(plan: Plan, cohort: Cohort) -> None:
    if plan.as_published is None:
        return
    if plan.search.time_budget:
        raise InputError("A time budget cannot cover [as_published]. Remove one of the two.")
    courses_for(cohort.sample, plan.as_published, plan.seed)


def analyse(run: Run, workers: Workers[Sample]) -> Addendum | None:
    if run.plan.as_published is None:
        return None
    found = as_published(workers, run.plan, run.plan.as_published)
    return Addendum(as_published_section(run.results, found), found)
