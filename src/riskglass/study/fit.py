"""The main job: a patient table in, a validated and explained risk model out."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskglass.analyses.catalogue import check_analyses, run_analyses
from riskglass.analyses.variant_fits import fit_arms, prepare_arms
from riskglass.cohort.build import prepare_cohort
from riskglass.cohort.fingerprint import fingerprint
from riskglass.core.cohort import Cohort, Dataset
from riskglass.core.errors import InputError
from riskglass.core.files import refuse_to_replace
from riskglass.core.findings import Finding, gravest_first
from riskglass.core.progress import Progress, silent
from riskglass.core.seeds import seed_for
from riskglass.evaluation.describe import summarise
from riskglass.evaluation.development import Development, develop
from riskglass.evaluation.findings import could_not_rebuild, development_findings
from riskglass.evaluation.reference import reference_of
from riskglass.evaluation.sample_size import sample_size_findings
from riskglass.evaluation.stability import study_stability
from riskglass.evaluation.subgroups import check_subgroups
from riskglass.execution.checkpoints import kept_beside
from riskglass.execution.cluster import Cluster, connected
from riskglass.execution.software import versions
from riskglass.execution.workers import Workers, default_jobs
from riskglass.explain.background import composite_background
from riskglass.explain.explanation import Explanation
from riskglass.explain.shapley import affordable_patients, shapley_values
from riskglass.model.card import ModelCard
from riskglass.model.riskmodel import RiskModel
from riskglass.read.sources import Source
from riskglass.spec.file import is_study_file, make_plan, read_study
from riskglass.spec.plan import Plan
from riskglass.spec.procedure import Effort
from riskglass.study.analysis import label_findings
from riskglass.study.folder import require_free, require_shareable, write_run
from riskglass.study.run import Run
from riskglass.training import portfolio, schemes
from riskglass.training.budget import REPORTING_COSTS, depth_of, search_deadline
from riskglass.training.settings import refuse_unworkable

_NOT_THE_MODEL = {"data", "variants", "compare", "as_published"}


def fit(
    data: Source,
    outcome: str | None = None,
    *,
    out: str | Path | None = None,
    event: str | int | bool | None = None,
    id: str | None = None,
    predictors: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    effort: Effort | None = None,
    learners: Sequence[str] | None = None,
    time_budget: float | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    **sections: Any,
) -> Run:
    """Fit a risk model, validate the procedure that made it, and explain it.

    `data` is a DataFrame, the path of a table, or the path of a study.toml. Any other key of
    study.toml can be given too, such as `validation={"scheme": "holdout"}`. With `out`, the run
    folder is written as well, and a fit that was interrupted resumes. `scheduler` is the address
    of a Dask cluster to send the work, and the patients' values, to. The result predicts and
    explains as a loaded model does.
    """
    started = time.monotonic()
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be 1 or more, not {jobs}.")
    search = {"effort": effort, "learners": learners, "time_budget": time_budget}
    settings = {
        **sections,
        "outcome": outcome,
        "event": str(event) if isinstance(event, bool | np.generic) else event,
        "id": id,
        "predictors": predictors,
        "exclude": exclude,
        "seed": seed,
        "search": dict(sections.get("search") or {})
        | {key: value for key, value in search.items() if value is not None},
    }
    source, plan = _source_and_plan(data, settings)
    return fit_plan(
        source, plan, out=out, jobs=jobs, scheduler=scheduler, overwrite=overwrite,
        progress=progress, started=started,
    )  # fmt: skip


def fit_plan(
    source: Source,
    plan: Plan,
    *,
    out: str | Path | None,
    jobs: int | None,
    overwrite: bool,
    progress: Progress,
    scheduler: str | None = None,
    started: float | None = None,
    keep_data: bool = False,
) -> Run:
    """Do all that a plan asks. With `keep_data`, its tables are copied into private/."""
    started = time.monotonic() if started is None else started
    if out is not None:
        require_free(Path(out), overwrite=overwrite)
        refuse_to_replace([source, *(variant.data for variant in plan.variants)], Path(out))
    progress("Reading and checking the table", 0, 1)
    cohort = prepare_cohort(source, plan)
    arms = prepare_arms(source, plan, cohort, resolve)
    check_analyses(plan, cohort)
    if out is not None:
        require_shareable(cohort, plan)
    progress("Reading and checking the table", 1, 1)
    dataset, learners = cohort.dataset, _learners_named([plan, *(arm.plan for arm in arms)])
    with (
        connected(scheduler, resident=dataset, learners=learners, progress=progress) as cluster,
        kept_beside(None if out is None else Path(out), dataset, progress) as checkpoints,
        Workers(
            dataset,
            jobs=jobs or default_jobs(cohort.dataset.values.size),
            killable=plan.search.time_budget is not None,
            cluster=cluster,
            checkpoints=checkpoints,
        ) as workers,
    ):
        run = fit_cohort(cohort, plan, workers, started=started, progress=progress)
        run = replace(run, variants=fit_arms(arms, workers, progress))
        run = replace(run, addenda=run_analyses(run, workers))
        if out is not None:
            write_run(
                run, Path(out), workers, overwrite=overwrite, progress=progress, keep_data=keep_data
            )
    return run


def _learners_named(plans: Sequence[Plan]) -> set[str]:
    """An optional learner is used only where it is named."""
    return {
        name
        for plan in plans
        for name in (*(plan.search.learners or ()), *plan.search.grids, plan.steps.selector)
    }


def _source_and_plan(data: Source, settings: dict[str, Any]) -> tuple[Source, Plan]:
    if is_study_file(data):
        return read_study(data, **settings)
    if settings["outcome"] is None:
        raise InputError("Name the column to predict with --outcome (outcome= in Python).")
    return data, make_plan(**settings, data=None if isinstance(data, pd.DataFrame) else str(data))


def resolve(plan: Plan, dataset: Dataset) -> Plan:
    """The plan with every setting that depends on the dataset filled in, or a refusal."""
    plan = plan.model_copy(
        update={
            "search": portfolio.resolved(plan.search),
            "validation": schemes.resolved(plan, dataset),
        }
    )
    refuse_unworkable(plan, dataset.schema)
    return plan


def fit_cohort(
    cohort: Cohort, plan: Plan, workers: Workers[Dataset], *, started: float, progress: Progress
) -> Run:
    dataset = cohort.dataset
    plan = resolve(plan, dataset)
    check_subgroups(cohort, plan.subgroups)
    deadline = search_deadline(
        plan.search, started=started, jobs=workers.jobs, cells=dataset.values.size
    )
    development = develop(workers, plan, deadline=deadline, progress=progress)
    if plan.search.effort != "quick":
        # Idle, they would hold half a gigabyte to save a few seconds of drawing.
        workers.stop()
    if deadline is not None:
        plan = _recording_what_finished(plan, development)
    background = composite_background(
        development.model,
        dataset.values,
        dataset.patient,
        seed=plan.seed,
        risk=development.own_risk,
    )
    model = development.model.model_copy(update={"background": background})
    findings = (*cohort.table.findings, *sample_size_findings(dataset, plan))
    findings += development_findings(development, plan.validation) + label_findings(cohort, plan)
    # A time budget keeps as many seconds for this as this machine needs.
    cluster = workers.cluster if deadline is None else None
    explanation = explain_cohort(model, dataset, plan, workers.jobs, progress, cluster)
    stability = None
    if plan.validation.instability:
        try:
            stability = study_stability(workers, plan, development, progress=progress)
        except InputError as error:
            findings += (could_not_rebuild(str(error)),)
    card = _card(cohort, plan, development, findings, explanation)
    return Run(model, card, plan, cohort, development, explanation, stability)


def _recording_what_finished(plan: Plan, development: Development) -> Plan:
    rows = development.leaderboard
    finished = sorted(row.name for row in rows if row.status in ("candidate", "failed"))
    search = plan.search.model_copy(update={"finished": tuple(finished)})
    return plan.model_copy(update={"search": search})


def explain_cohort(
    model: RiskModel,
    dataset: Dataset,
    plan: Plan,
    jobs: int,
    progress: Progress,
    cluster: Cluster | None = None,
) -> Explanation:
    finish = REPORTING_COSTS[depth_of(plan.search)]
    affordable = affordable_patients(model, seconds=finish.explaining)
    # Fewer would say little of the cohort, and a model this slow had a far longer search. An
    # outside engine takes seconds a patient, and a time budget has kept no time for more.
    fewest = 100 if model.portable and plan.search.time_budget is None else 20
    count = min(len(dataset), finish.patients, max(affordable, fewest))
    generator = np.random.default_rng(seed_for(plan.seed, "explained"))
    rows = np.sort(generator.choice(len(dataset), count, replace=False))
    found = shapley_values(
        model, dataset.values[rows], seed=plan.seed, jobs=jobs, cluster=cluster, progress=progress
    )
    return replace(found, patient=dataset.patient[rows])


def _card(
    cohort: Cohort,
    plan: Plan,
    development: Development,
    findings: Sequence[Finding],
    explanation: Explanation,
) -> ModelCard:
    return ModelCard(
        title=plan.title,
        population=plan.population,
        identifier=cohort.identifier,
        cohort=summarise(cohort),
        validated=development.performance.measures,
        findings=gravest_first(findings),
        settings=plan.model_dump(mode="json", exclude=_NOT_THE_MODEL, exclude_none=True),
        versions=versions(plan.search.learners or ()),
        fingerprint=fingerprint(cohort.dataset),
        reference=reference_of(
            development.model,
            cohort.dataset,
            risk=development.own_risk,
            held_out=development.held_out.risk,
            explanation=explanation,
        ),
    )
