"""External validation: a saved model on a new cohort, with recalibration and rival scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar, get_args

import pandas as pd

from riskglass.cohort.design.questions import unmodelled_design
from riskglass.cohort.fingerprint import fingerprint
from riskglass.cohort.new.follow_up import patients_by_outcome
from riskglass.cohort.new.matching import match_cohort
from riskglass.cohort.new.settings import Patients, as_table, stored_plan
from riskglass.cohort.outcome import FEWEST_PATIENTS
from riskglass.core.cohort import Cohort
from riskglass.core.errors import InputError
from riskglass.core.files import refuse_if_taken, refuse_to_replace
from riskglass.core.findings import Finding, gravest_first
from riskglass.core.messages import setting
from riskglass.core.observations import HeldOut
from riskglass.core.progress import Progress, silent
from riskglass.core.records import Estimate
from riskglass.core.sampling import ranks_only
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.core.wording import counted
from riskglass.evaluation.describe import compare_cohorts, summarise
from riskglass.evaluation.external import (
    ScoreComparison,
    at_each_horizon,
    compare_column,
    horizon_findings,
    origins_in,
    scored,
    with_threshold,
)
from riskglass.evaluation.findings import (
    performance_findings,
    score_finding,
    transport_findings,
    update_finding,
)
from riskglass.evaluation.performance import measure
from riskglass.evaluation.recalibration import Method, Recalibration, recalibrate
from riskglass.evaluation.results import Results, evaluate, results_json
from riskglass.evaluation.sample_size import validation_size, validation_size_findings
from riskglass.evaluation.simpler import observed_at_totals
from riskglass.execution.software import versions
from riskglass.explain.background import composite_background
from riskglass.explain.copula import cohort_copula
from riskglass.explain.interpretation import explain_cohort
from riskglass.model.card import ModelCard
from riskglass.model.saved import SavedModel
from riskglass.monitor.reference import reference_of
from riskglass.read.sources import Source
from riskglass.report.document import Document, Verdict
from riskglass.report.figures.labels import label_findings
from riskglass.report.private import private_tables
from riskglass.report.validation import External, validation_report, validation_verdict
from riskglass.spec.data import AS_FOUND, Map, Reading
from riskglass.spec.file import make_plan
from riskglass.spec.plan import Plan
from riskglass.study.folder import (
    VALIDATION_FOLDER,
    FolderContents,
    Reported,
    write_folder,
)

# A recalibrated model is of the same class as the one that it came from.
AnyModel = TypeVar("AnyModel", bound=SavedModel)
# These were about the earlier calibration or figures, which the new ones replace.
_REPLACED = (
    "miscalibrated",
    "no-better-than-chance",
    "validation-size-small",
    "not-validated",
    "case-control",
)
_EARLIER = "Before recalibration: "


def updated_model(
    model: AnyModel, cohort: Cohort, method: Method, plan: Plan
) -> tuple[AnyModel, Recalibration]:
    """Its cohort, figures, prevalence, threshold, background and reference are the new cohort's."""
    dataset, card = cohort.dataset, model.card
    if ranks_only(dataset.design):
        raise InputError(
            "A case-control sample cannot set the level of risk. Give the population's with "
            + setting("prevalence")
            + ", or leave out "
            + setting("update")
            + "."
        )
    counts = patients_by_outcome(dataset)
    if counts.min() < FEWEST_PATIENTS:
        raise InputError(
            f"Recalibration needs {FEWEST_PATIENTS} patients with each outcome, and "
            f"{cohort.table.source} has {counted(int(counts.min()), 'patient')} with "
            f"'{dataset.schema.outcome.levels[counts.argmin()]}'. Leave out "
            + setting("update")
            + "."
        )
    found = recalibrate(model.risk_model, dataset, method, rule=plan.threshold, seed=plan.seed)
    risk = found.model.risk(dataset.values)
    background = composite_background(
        found.model,
        dataset.values,
        dataset.patient,
        seed=plan.seed,
        risk=risk,
        weight=dataset.weight,
    )
    risk_model = found.model.model_copy(update={"background": background})
    explanation = explain_cohort(risk_model, dataset, plan, 1, silent)
    population = plan.population or f"A cohort of {found.update.performance.patients:,} patients"
    before = f", from a model made for: {card.population}" if card.population else ""
    changes = {
        "population": f"{population} (by recalibration{before})",
        "identifier": cohort.identifier or card.identifier,
        "cohort": summarise(cohort),
        "design": dataset.design,
        "validated": found.update.performance.measures,
        "findings": _findings(card, cohort, found.update),
        "settings": {key: value for key, value in card.settings.items() if key != "population"}
        | ({"population": plan.population} if plan.population else {}),
        "versions": card.versions | {"riskglass": versions()["riskglass"]},
        "fingerprint": fingerprint(dataset),
        "totals": observed_at_totals(risk_model, dataset),
        "copula": cohort_copula(risk_model, dataset),
        "reference": reference_of(
            risk_model, dataset, risk=risk, held_out=found.held_out, explanation=explanation
        ),
        "updated_from": card.origins,
    }
    return replace(model, risk_model=risk_model, card=card.model_copy(update=changes)), found.update


def _earlier_auroc(card: ModelCard) -> float | None:
    return card.validated["auroc"].estimate if card.validated else None


def _findings(card: ModelCard, cohort: Cohort, update: Recalibration) -> tuple[Finding, ...]:
    earlier = [
        each
        if each.code == "model-scope"
        else each.model_copy(update={"message": _EARLIER + each.message.removeprefix(_EARLIER)})
        for each in card.findings
        if each.severity != "note" and each.code not in _REPLACED
    ]
    findings = (
        update_finding(update, card),
        *horizon_findings(cohort),
        *performance_findings(update.performance),
        *validation_size_findings(cohort.dataset, auroc=_earlier_auroc(card)),
        *(each for each in cohort.table.findings if each.severity != "note"),
        *earlier,
    )
    return gravest_first(findings)


@dataclass(frozen=True, repr=False, eq=False)
class Validation(Reported, Generic[AnyModel]):
    """A model or a score, tested on a cohort.

    Attributes
    ----------
    updated : Model or None
        The recalibrated model.
    results, findings, verdict, report, figures, tables
        As for `Run`.
    """

    cohort: Cohort
    held_out: HeldOut
    evaluation: Results
    external: External
    updated: AnyModel | None

    def __repr__(self) -> str:
        return f"<Validation: {self.verdict.headline}>"

    @property
    def validated(self) -> dict[str, Estimate]:
        """The unchanged model's measures, with 95% intervals."""
        return self.evaluation.performance.measures

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.evaluation.findings

    @property
    def verdict(self) -> Verdict:
        return validation_verdict(self.evaluation, self.external)

    @cached_property
    def report(self) -> Document:
        return validation_report(self.evaluation, self.external)

    @property
    def private_tables(self) -> dict[str, pd.DataFrame]:
        return private_tables(self.cohort, self.held_out)

    def _results_json(self) -> bytes:
        extra = {"external": self.external.model_dump(mode="json")}
        return results_json(self.evaluation, self.verdict, extra=extra)

    def write(
        self, folder: str | Path, *, overwrite: bool = False, progress: Progress = silent
    ) -> None:
        """Write the report folder, with any recalibrated model."""
        outcome, external = self.cohort.schema.outcome.name, self.external
        contents = FolderContents(
            holds=VALIDATION_FOLDER,
            report=self.report,
            results=self._results_json(),
            cohort=self.cohort,
            plan=Plan(outcome=outcome, population=external.population, seed=external.seed),
            models={".": self.updated} if self.updated else {},
            private_tables=self.private_tables,
        )
        write_folder(contents, Path(folder), overwrite=overwrite, progress=progress)


def validate(
    model: AnyModel,
    data: Patients,
    *,
    out: str | Path | None = None,
    map: Map = None,
    outcome: str | None = None,
    event: str | int | bool | None = None,
    id: str | None = None,
    weight: str | None = None,
    strata: str | None = None,
    psu: str | None = None,
    prevalence: float | str | None = None,
    sampling: str | None = None,
    update: Method | None = None,
    compare: str | Sequence[str] = (),
    subgroups: Sequence[str] = (),
    site: str | None = None,
    population: str | None = None,
    seed: int = 0,
    reading: Reading = AS_FOUND,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Validation[AnyModel]:
    """Judge a model on new patients, as `Model.validate` describes."""
    data = as_table(model, data, map)
    if update not in (None, *get_args(Method)):
        raise InputError(f"update is 'intercept' or 'slope', not '{update}'.")
    if out is not None:
        refuse_if_taken(Path(out), overwrite=overwrite, holds=VALIDATION_FOLDER)
        refuse_to_replace([data], Path(out))
    progress("Scoring the patients", 0, 1)
    design = make_plan(
        outcome=model.schema.outcome.name,
        weight=weight,
        strata=strata,
        psu=psu,
        prevalence=prevalence,
        sampling=sampling,
    )
    matched = match_cohort(
        model, data, reading=reading, map=map, outcome=outcome, event=event, id=id, sampling=design
    )
    matched.refuse_if_misread()
    cohort = matched.with_a_risk.cohort
    _require_outcomes(cohort)
    cohort = replace(cohort, table=cohort.table.noting(*unmodelled_design(cohort)))
    _require_external(model, data, matched.cohort, reading)
    chosen = {"subgroups": tuple(subgroups), "site": site, "population": population, "seed": seed}
    plan = stored_plan(model, reading).model_copy(update=chosen)
    model = replace(model, risk_model=with_threshold(model.risk_model, cohort.dataset))
    held_out = scored(model.risk_model, cohort.dataset)
    rivals = dict.fromkeys([compare] if isinstance(compare, str) else compare)
    ranks = model.card.ranking_only or ranks_only(cohort.dataset.design)
    scores = tuple(compare_column(held_out, cohort, text, seed, ranks=ranks) for text in rivals)
    results = _results(model, cohort, held_out, plan, scores)
    updated, recalibration = updated_model(model, cohort, update, plan) if update else (None, None)
    card = model.card
    external = External(
        population=model.card.population,
        development=model.card.validated,
        model_fingerprint=model.card.fingerprint,
        cohorts=card.cohort and compare_cohorts(card.cohort, _used(model, cohort)),
        scores=scores,
        update=recalibration,
        developed_on=card.developed_on and card.developed_on.rows,
        published=card.published,
        recalibrated=card.provenance == "recalibrated",
        seed=seed,
    )
    progress("Scoring the patients", 1, 1)
    found = Validation(cohort, held_out, results, external, updated)
    if out is not None:
        found.write(out, overwrite=overwrite, progress=progress)
    return found


def _require_outcomes(cohort: Cohort) -> None:
    dataset, source, outcome = cohort.dataset, cohort.table.source, cohort.schema.outcome
    counts = patients_by_outcome(dataset)
    if outcome.follow_up and len(dataset) and counts.min() < SMALLEST_GROUP:
        when = outcome.follow_up.duration(outcome.follow_up.horizons[0])
        lack = f"had '{outcome.event}' by" if counts[0] else "were followed to"
        raise InputError(
            f"Too few patients in {source} {lack} {when}, the model's horizon, to validate it. If "
            "follow-up is in another unit, use "
            + setting("map", "COLUMN:UNIT", of=outcome.follow_up.columns[-1]) + "."
        )  # fmt: skip
    if (counts >= SMALLEST_GROUP).sum() < 2:
        pairs = zip(outcome.levels, counts.tolist(), strict=True)
        have = ", ".join(f"'{level}' for {counted(n, 'patient')}" for level, n in pairs)
        raise InputError(
            f"In {source}, '{outcome.name}' is {have}. A validation needs at least "
            f"{SMALLEST_GROUP} with each of two outcomes. If a blank means 'no', write that in."
        )


def _require_external(model: SavedModel, data: Source, cohort: Cohort, reading: Reading) -> None:
    if origins_in(model, data, cohort, reading):
        raise InputError(
            f"{cohort.table.source} holds the patients that this model was fitted or recalibrated "
            "on, so scoring them would flatter it and would not be a validation. Give a table of "
            "other patients. The honest figures for these are in the model's own report."
        )


def _used(model: SavedModel, cohort: Cohort) -> Cohort:
    """The cohort without the predictors that selection dropped, which were never read."""
    if not model.risk_model.dropped:
        return cohort
    schema = cohort.schema.only(model.predictors)
    values = cohort.dataset.values[:, [cohort.schema.names.index(name) for name in schema.names]]
    return replace(cohort, dataset=replace(cohort.dataset, schema=schema, values=values))


def _of_the_model(model: SavedModel) -> list[Finding]:
    """That it can only rank, if so."""
    remedy = "For risks, recalibrate it on this cohort with " + setting("update", "intercept") + "."
    return [
        each.model_copy(update={"message": f"In development: {each.message}", "remedy": remedy})
        for each in model.cautions
        if each.code == "case-control"
    ]


def _results(
    model: SavedModel,
    cohort: Cohort,
    held_out: HeldOut,
    plan: Plan,
    scores: Sequence[ScoreComparison],
) -> Results:
    dataset, used = cohort.dataset, _used(model, cohort)
    performance, auroc = measure(held_out), _earlier_auroc(model.card)
    findings = (
        *cohort.table.findings,
        *(() if ranks_only(dataset.design) else _of_the_model(model)),
        *horizon_findings(cohort),
        *validation_size_findings(dataset, auroc=auroc),
        *performance_findings(performance),
        *transport_findings(model.card.validated, performance.measures),
        *(score_finding(score, len(dataset)) for score in scores),
        *label_findings(cohort, plan),
    )
    return evaluate(
        model.risk_model,
        used,
        held_out,
        plan,
        performance=performance,
        ranking_only=model.card.ranking_only,
        title=model.card.title,
        tested_on="patients of a separate cohort",
        follow_up=at_each_horizon(dataset, held_out, [(model.risk_model, held_out.row)]),
        sample_size=validation_size(dataset, auroc=auroc),
        findings=gravest_first(findings),
        versions=versions(),
        fingerprint=fingerprint(dataset),
    )
