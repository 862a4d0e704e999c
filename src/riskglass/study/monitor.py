"""Watching a model in use: new patients against the summaries that it stores."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from riskglass.cohort.design.questions import unmodelled_design
from riskglass.cohort.new.follow_up import patients_by_outcome
from riskglass.cohort.new.matching import MatchedCohort, match_cohort
from riskglass.cohort.new.settings import Patients, as_table
from riskglass.core.errors import InputError
from riskglass.core.files import refuse_if_taken, refuse_to_replace
from riskglass.core.findings import Finding, gravest_first
from riskglass.core.messages import setting
from riskglass.core.observations import count_patients
from riskglass.core.sampling import of_ranking
from riskglass.core.wording import counted
from riskglass.evaluation.external import origins_in, scored
from riskglass.evaluation.performance import Performance, measure
from riskglass.evaluation.subgroups import FEWEST_PER_OUTCOME
from riskglass.explain.shapley import affordable_patients, shapley_values
from riskglass.model.card import Reference
from riskglass.model.saved import SavedModel
from riskglass.monitor import drift
from riskglass.monitor.drift import DriftResults, drift_findings, limit
from riskglass.monitor.report import monitoring_json, monitoring_report
from riskglass.outcomes.views import patients_of
from riskglass.report.document import Document
from riskglass.report.page import notebook_html
from riskglass.spec.data import AS_FOUND, Map, Reading
from riskglass.spec.file import make_plan
from riskglass.spec.plan import Plan
from riskglass.study.folder import REPORT_FILES, Evaluated, FolderContents, write_folder

FEWEST_PATIENTS = 10
_FEW_PATIENTS = 100
_MOST_EXPLAINED = 500


@dataclass(frozen=True, repr=False, eq=False)
class Monitoring(Evaluated):
    """One run. `results.shifts` has every test."""

    model: SavedModel
    patients: MatchedCohort
    evaluation: DriftResults

    def __repr__(self) -> str:
        return f"<Monitoring: {self.evaluation.headline}>"

    @property
    def drifted(self) -> bool:
        return self.evaluation.drifted

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.evaluation.findings

    @cached_property
    def report(self) -> Document:
        return monitoring_report(self.evaluation, self.model.schema, self.model.card)

    def _repr_html_(self) -> str:
        return notebook_html(self.report)

    def _results_json(self) -> bytes:
        return monitoring_json(self.evaluation, self.model.schema)

    def write(self, folder: str | Path, *, overwrite: bool = False) -> None:
        schema, card = self.model.schema, self.model.card
        # Patients whose outcome is awaited must not be named either.
        everyone = replace(self.patients, outcome=np.nan_to_num(self.patients.outcome))
        contents = FolderContents(
            holds=REPORT_FILES,
            report=self.report,
            results=self._results_json(),
            cohort=everyone.cohort,
            plan=Plan(outcome=schema.outcome.name, title=card.title, population=card.population),
        )
        write_folder(contents, Path(folder), overwrite=overwrite)


def monitor(
    model: SavedModel,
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
    false_alarm: float = drift.FALSE_ALARM,
    reading: Reading = AS_FOUND,
    overwrite: bool = False,
) -> Monitoring:
    """Test new patients for drift, as `Model.monitor` describes."""
    data = as_table(model, data, map)
    if out is not None:
        refuse_if_taken(Path(out), overwrite=overwrite, holds=REPORT_FILES)
        refuse_to_replace([data], Path(out))
    matched = match_cohort(
        model,
        data,
        reading=reading,
        map=map,
        outcome=outcome,
        event=event,
        id=id,
        outcome_required=False,
        sampling=make_plan(
            outcome=model.schema.outcome.name, weight=weight, strata=strata, psu=psu
        ),
    )
    own = bool(origins_in(model, data, matched.cohort, reading))
    results = check_drift(model, matched, false_alarm=false_alarm, own_patients=own)
    found = Monitoring(model, matched, results)
    if out is not None:
        found.write(out, overwrite=overwrite)
    return found


def check_drift(
    model: SavedModel,
    matched: MatchedCohort,
    *,
    false_alarm: float = drift.FALSE_ALARM,
    own_patients: bool = False,
) -> DriftResults:
    """Every test, judged together. A model is never scored on its `own_patients`."""
    model.require_cohort("Monitoring")
    if not model.risk_model.imputes:
        # Its summaries are of patients who had a risk. A finding counts the others.
        matched = matched.with_a_risk
    reference, patients = model.card.reference, count_patients(matched.patient)
    if not 0 < false_alarm < 1:
        raise InputError(
            setting("false_alarm") + f" is a chance between 0 and 1, not {false_alarm:g}."
        )
    if reference is None:
        raise InputError("This model stores no summaries to monitor against. Fit it again.")
    if patients < FEWEST_PATIENTS:
        raise InputError(
            f"{matched.table.source} has {counted(patients, 'new patient')}, and monitoring needs "
            f"{FEWEST_PATIENTS} or more. Give it a longer period."
        )
    values, clusters = matched.values, patients_of(matched.observations)
    risk = model.risk_model.risk(values)
    performance, notes = _performance(model, matched.with_a_risk, own_patients)
    shifts = [
        *drift.input_shifts(model.schema, model.card, model.predictors, values, clusters),
        *drift.risk_shifts(reference, risk, clusters),
        *_attribution_shifts(model, reference, matched),
        *(drift.performance_shifts(model.card, performance) if performance else ()),
    ]
    measures = performance.measures if performance else {}
    if model.card.ranking_only:
        shifts = [each for each in shifts if each.aspect in ("values", "missing", "discrimination")]
        measures, notes = of_ranking(measures), [*notes, *model.cautions]
    judged = drift.judged(shifts, false_alarm=false_alarm)
    if patients < _FEW_PATIENTS:
        message = f"With {patients} patients, only a large shift could be detected."
        notes.append(limit("monitoring-size-small", message, "Monitor a longer period as well."))
    return DriftResults(
        rows=len(values),
        patients=patients,
        with_outcome=int(matched.has_outcome.sum()),
        false_alarm=false_alarm,
        shifts=judged,
        misread=len(matched.misread),
        measures=measures,
        findings=gravest_first([*matched.table.findings, *drift_findings(judged), *notes]),
    )


def _attribution_shifts(
    model: SavedModel, reference: Reference, matched: MatchedCohort
) -> Iterator[drift.Shift]:
    if reference.attributions:
        count = min(_MOST_EXPLAINED, affordable_patients(model.risk_model))
        rows = np.random.default_rng(0).permutation(len(matched.values))[:count]
        explanation = shapley_values(model.risk_model, matched.values[rows])
        patients = patients_of(matched.observations).take(rows)
        yield from drift.attribution_shifts(reference, explanation, patients)


def _performance(
    model: SavedModel, matched: MatchedCohort, own_patients: bool
) -> tuple[Performance | None, list[Finding]]:
    cohort, untested = matched.cohort, "Calibration and discrimination were not tested"
    dataset = cohort.dataset
    rarest = int(patients_by_outcome(dataset).min())
    if own_patients:
        message = f"{untested}: the table may hold patients that the model was fitted to."
        return None, [limit("training-table", message, "Monitor the new patients alone.")]
    if any(each.columns[0] not in model.predictors for each in matched.misread):
        message = f"{untested}: the follow-up or its status may have been misread."
        return None, [limit("outcomes-awaited", message)]
    if not len(dataset):
        message = f"{untested}: the table has no outcome '{model.schema.outcome.name}' yet."
        remedy = "If it is there under another name, use " + setting("outcome") + "."
        return None, [limit("outcomes-awaited", message, remedy)]
    if rarest < FEWEST_PER_OUTCOME:
        message = f"{untested}: that needs {FEWEST_PER_OUTCOME} patients with each outcome."
        if follow_up := model.schema.outcome.follow_up:
            when = follow_up.duration(follow_up.horizons[0])
            message += f" Only patients who were followed to {when} count as free of the event."
        return None, [limit("outcomes-awaited", message)]
    held_out = scored(model.risk_model, dataset)
    notes = [each for each in cohort.table.findings if each.code == "outcome-missing"]
    return measure(held_out), notes + unmodelled_design(cohort)
