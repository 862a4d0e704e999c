"""The stages of a fit, from the table to the run folder."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from riskglass.analyses.catalogue import check_analyses, run_analyses
from riskglass.analyses.result import PrimaryAnalysis
from riskglass.analyses.variant_fits import Arm, fit_arms, prepare_arms
from riskglass.cohort.build import prepare_cohort
from riskglass.cohort.fingerprint import fingerprint
from riskglass.cohort.shape.patients import parted, shaped
from riskglass.core.cohort import Cohort, Dataset
from riskglass.core.errors import InputError
from riskglass.core.files import refuse_if_taken, refuse_to_replace
from riskglass.core.findings import Finding, gravest_first
from riskglass.core.messages import setting
from riskglass.core.progress import Progress
from riskglass.core.sampling import of_ranking, ranks_only
from riskglass.evaluation.describe import summarise
from riskglass.evaluation.development import Development, evaluate_procedure
from riskglass.evaluation.findings import could_not_rebuild, development_findings
from riskglass.evaluation.results import development_results
from riskglass.evaluation.sample_size import sample_size_findings
from riskglass.evaluation.simpler import develop_simpler
from riskglass.evaluation.stability import Stability, stability_of
from riskglass.evaluation.subgroups import check_subgroups
from riskglass.execution.checkpoints import kept_beside
from riskglass.execution.cluster import connected
from riskglass.execution.software import versions
from riskglass.execution.workers import Processes, Workers, default_jobs
from riskglass.explain.background import composite_background
from riskglass.explain.copula import cohort_copula
from riskglass.explain.correlated import check_explain
from riskglass.explain.explanation import Explanation
from riskglass.explain.interpretation import explain_cohort
from riskglass.explain.precompile import compiling_meanwhile
from riskglass.model.card import ModelCard
from riskglass.model.riskmodel import RiskModel
from riskglass.monitor.reference import reference_of
from riskglass.read.sources import Source
from riskglass.report.disclosure import require_shareable
from riskglass.report.figures.labels import label_findings
from riskglass.spec.file import is_study_file, make_plan, read_study
from riskglass.spec.plan import Plan
from riskglass.spec.shape import paths_in, without_paths
from riskglass.study.folder import RUN_FOLDER, write_folder
from riskglass.study.model import Model
from riskglass.study.run import Run
from riskglass.training.budget import search_deadline
from riskglass.training.resampling import HeldOutPredictions, cross_validate, refit
from riskglass.training.settings import require_named_terms, resolve

_NOT_THE_MODEL = {
    "data",
    "simpler",
    "added",
    "variants",
    "compare",
    "as_published",
    "reweight",
    "temporal",
}
# With a larger table, idle workers would hold gigabytes to save a few seconds of drawing.
_MOST_CELLS_KEPT = 2_000_000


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
    waiting: Processes | None = None,
) -> Run:
    """Table to cohort, cohort to run, run to files.

    `keep_data` copies the tables into private/. `waiting` are workers that were started ahead.
    """
    started = time.monotonic() if started is None else started
    folder = None if out is None else Path(out)
    if folder:
        further = [*paths_in(plan.model_dump()), *(variant.data for variant in plan.variants)]
        refuse_to_replace([source, *further], folder)
        refuse_if_taken(folder, overwrite=overwrite, holds=RUN_FOLDER)
    progress("Reading and checking the table", 0, 1)
    source, plan = shaped(source, plan)
    cohort = prepare_cohort(source, plan)
    require_named_terms(plan, cohort.schema)
    arms = prepare_arms(source, plan, cohort)
    check_analyses(plan, cohort, arms)
    if folder:
        require_shareable(cohort, plan)
    progress("Reading and checking the table", 1, 1)
    dataset, learners = cohort.dataset, _learners_named([plan, *(arm.plan for arm in arms)])
    with (
        connected(scheduler, resident=dataset, learners=learners, progress=progress) as cluster,
        kept_beside(folder, dataset, progress) as checkpoints,
        Workers(
            jobs=jobs or default_jobs(dataset.values.size),
            killable=plan.search.time_budget is not None,
            cluster=cluster,
            checkpoints=checkpoints,
            waiting=waiting,
        ) as workers,
    ):
        run = fit_cohort(cohort, plan, workers, arms=arms, started=started, progress=progress)
        if folder:
            progress("Analysing the results", 0, 1)
            contents = run.contents(folder, keep_data=keep_data)
            progress("Analysing the results", 1, 1)
            write_folder(
                contents, folder, overwrite=overwrite, workers=workers.nearby(), progress=progress
            )
    return run


def fit_cohort(
    cohort: Cohort,
    plan: Plan,
    workers: Workers,
    *,
    arms: Sequence[Arm] = (),
    started: float,
    progress: Progress,
) -> Run:
    """The procedure and its held-out predictions, then the model, the results and the analyses."""
    dataset = cohort.dataset
    plan = resolve(plan, dataset)
    check_subgroups(cohort, plan.subgroups)
    check_explain(plan, dataset)
    deadline = search_deadline(
        plan.search,
        started=started,
        jobs=workers.jobs,
        rows=len(dataset),
        cells=dataset.values.size,
    )
    with compiling_meanwhile(workers.jobs):
        predictions = cross_validate(dataset, plan, workers, deadline=deadline, progress=progress)
        # After a deadline the processes may be gone, and restarting them takes longer than this.
        helping = workers if deadline is None else workers.nearby()
        simpler = develop_simpler(dataset, plan, predictions, helping, progress)
        if dataset.values.size > _MOST_CELLS_KEPT:
            workers.stop()
        development = evaluate_procedure(dataset, plan, predictions)
        if deadline is not None:
            plan = _recording_what_finished(plan, development)
        risk_model = _with_background(predictions, dataset, plan.seed)
    # A time budget keeps as many seconds for this as this machine needs.
    cluster = workers.cluster if deadline is None else None
    explanation = explain_cohort(risk_model, dataset, plan, workers.jobs, progress, cluster)
    stability, notes = _stability(dataset, plan, development, workers, progress)
    model = Model(risk_model, _card(cohort, plan, development, notes, explanation))
    results = development_results(model, cohort, plan, development, stability, simpler)
    variants = fit_arms(arms, workers, progress)
    primary = PrimaryAnalysis(model, plan, cohort, development, explanation, results, variants)
    return Run(
        **vars(primary), simpler=simpler, analyses=run_analyses(primary, workers), jobs=workers.jobs
    )


def _with_background(predictions: HeldOutPredictions, dataset: Dataset, seed: int) -> RiskModel:
    background = composite_background(
        predictions.model,
        dataset.values,
        dataset.patient,
        seed=seed,
        risk=predictions.own_risk,
        weight=dataset.weight,
    )
    return predictions.model.model_copy(update={"background": background})


def _stability(
    dataset: Dataset, plan: Plan, development: Development, workers: Workers, progress: Progress
) -> tuple[Stability | None, list[Finding]]:
    if not plan.validation.instability:
        return None, []
    try:
        refits = refit(dataset, plan, development.members, workers, progress)
    except InputError as error:
        return None, [could_not_rebuild(str(error))]
    return stability_of(dataset, development.model, refits), []


def _learners_named(plans: Sequence[Plan]) -> set[str]:
    """An optional learner is used only where it is named."""
    return {
        name
        for plan in plans
        for name in (*(plan.search.learners or ()), *plan.search.grids, plan.steps.selector)
    }


def source_and_plan(data: Source, settings: dict[str, Any]) -> tuple[Source, Plan]:
    if is_study_file(data):
        return read_study(data, **settings)
    if settings["outcome"] is None:
        raise InputError("Name the column to predict with " + setting("outcome") + ".")
    first, _ = parted(data)
    return data, make_plan(**settings, data=str(first) if isinstance(first, str | Path) else None)


def _recording_what_finished(plan: Plan, development: Development) -> Plan:
    rows = development.leaderboard
    finished = sorted(row.name for row in rows if row.status in ("candidate", "failed"))
    search = plan.search.model_copy(update={"finished": tuple(finished)})
    return plan.model_copy(update={"search": search})


def _card(
    cohort: Cohort,
    plan: Plan,
    development: Development,
    notes: Sequence[Finding],
    explanation: Explanation,
) -> ModelCard:
    findings: tuple[Finding, ...] = (
        *cohort.table.findings,
        *sample_size_findings(cohort.dataset, plan),
        *development_findings(development, plan.validation),
        *label_findings(cohort, plan),
        *notes,
    )
    measures = development.performance.measures
    if ranks_only(cohort.dataset.design):
        measures = of_ranking(measures)
        findings = tuple(each for each in findings if each.code != "miscalibrated")
    return ModelCard(
        title=plan.title,
        population=plan.population,
        identifier=cohort.identifier,
        cohort=summarise(cohort),
        design=cohort.dataset.design,
        validated=measures,
        findings=gravest_first(findings),
        settings=without_paths(
            plan.model_dump(mode="json", exclude=_NOT_THE_MODEL, exclude_none=True)
        ),
        versions=versions(plan.search.learners or ()),
        fingerprint=fingerprint(cohort.dataset),
        copula=cohort_copula(development.model, cohort.dataset),
        reference=reference_of(
            development.model,
            cohort.dataset,
            risk=development.own_risk,
            held_out=development.held_out,
            explanation=explanation,
        ),
    )
