"""Validating a column of risks or points, with no model behind it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack, get_args

import pandas as pd

from riskglass.cohort.build import prepare_cohort
from riskglass.cohort.fingerprint import fingerprint
from riskglass.core.cohort import Cohort
from riskglass.core.errors import InputError, suggestion
from riskglass.core.files import refuse_if_taken, refuse_to_replace
from riskglass.core.findings import Finding, gravest_first
from riskglass.core.messages import setting, settings_in
from riskglass.core.observations import HeldOut
from riskglass.core.progress import Progress, silent
from riskglass.core.records import Estimate
from riskglass.core.sampling import ranks_only
from riskglass.evaluation.external import at_each_horizon, compare_column, scored
from riskglass.evaluation.findings import performance_findings, score_finding
from riskglass.evaluation.performance import headline, measure
from riskglass.evaluation.results import Results, evaluate
from riskglass.evaluation.sample_size import validation_size, validation_size_findings
from riskglass.evaluation.score import (
    JudgedScore,
    ScoreScale,
    default_threshold,
    edge_findings,
    risk_by_total,
    scale_of,
    score_model,
)
from riskglass.execution.software import versions
from riskglass.model.riskmodel import RiskModel
from riskglass.model.saved import SavedModel
from riskglass.outcomes.kinds import kind_of
from riskglass.read.sources import Source
from riskglass.report.private import held_out_risks
from riskglass.report.validation import External
from riskglass.spec.file import make_plan
from riskglass.spec.keywords import ScoreKeywords, spelled_out
from riskglass.spec.plan import Plan
from riskglass.study.folder import VALIDATION_FOLDER
from riskglass.study.validate import Validation

# What can be said of a ranking and its threshold.
_OF_POINTS = ("auroc", "c_index", "uno_c", "observed_risk", "sensitivity", "specificity")


class PointsValidation(Validation[SavedModel]):
    """The risks in `held_out` only put the patients in the order of their points."""

    @property
    def private_tables(self) -> dict[str, pd.DataFrame]:
        table = held_out_risks(self.cohort, self.held_out)
        table = table.drop(columns=["fold", "risk", "score", "threshold"], errors="ignore")
        return {"points": table.assign(points=self.cohort.dataset.recorded[:, 0])}


@spelled_out
def validate_score(
    data: Source,
    score: str,
    outcome: str,
    *,
    threshold: float | None = None,
    compare: str | Sequence[str] = (),
    out: str | Path | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    **settings: Unpack[ScoreKeywords],
) -> Validation[SavedModel]:
    """Test a column of risks or points against an outcome.

    Parameters
    ----------
    score : str
        The column. Add ":%", ":probability" or ":points" to say what it holds.
    threshold : float
        On the column's own scale. By default, its mean.
    compare : str or list of str
        Columns that hold other scores.

    Returns
    -------
    Validation
        The score's performance.

    Examples
    --------
    >>> found = riskglass.validate_score("other_patients.csv", "age:points", "raised_hba1c")
    """
    if out is not None:
        refuse_if_taken(Path(out), overwrite=overwrite, holds=VALIDATION_FOLDER)
        refuse_to_replace([data], Path(out))
    progress("Scoring the patients", 0, 1)
    said = next((each for each in get_args(ScoreScale) if score.endswith(f":{each}")), None)
    column = score.removesuffix(f":{said}")
    plan = _plan(column, outcome, settings)
    cohort = _cohort(data, plan)
    scale, notes = scale_of(cohort, said)
    judged, model, held_out = _scored(cohort, scale, threshold)
    ranks = scale == "points" or ranks_only(cohort.dataset.design)
    rivals = dict.fromkeys([compare] if isinstance(compare, str) else compare)
    scores = tuple(compare_column(held_out, cohort, t, plan.seed, ranks=ranks) for t in rivals)
    notes += [*edge_findings(cohort, scale), *(score_finding(s, len(held_out)) for s in scores)]
    results = _results(model, cohort, held_out, plan, notes, points=scale == "points")
    external = External(scores=scores, seed=plan.seed, score=judged)
    progress("Scoring the patients", 1, 1)
    kind = PointsValidation if scale == "points" else Validation[SavedModel]
    found = kind(cohort, held_out, results, external, None)
    if out is not None:
        found.write(out, overwrite=overwrite, progress=progress)
    return found


def _plan(column: str, outcome: str, settings: Mapping[str, Any]) -> Plan:
    known = ScoreKeywords.__annotations__
    for key in sorted(settings.keys() - known.keys()):
        if key in Plan.model_fields:
            raise InputError(f"A score is validated without '{key}'. Leave it out.")
        raise InputError(f"{key} is not a setting. {suggestion(key, known)}")
    if column == outcome:
        raise InputError(f"'{column}' is given as both the score and the outcome.")
    plan = make_plan(
        outcome=outcome,
        predictors=(column,),
        ordinary=(column,),
        columns={column: {"kind": "numeric"}},
        eligibility=({"column": column},),
        **settings,
    )
    if len(plan.horizon) > 1:
        raise InputError("A score is judged at one time. Give one " + setting("horizon") + ".")
    return plan


def _cohort(data: Source, plan: Plan) -> Cohort:
    """A site may be missing here, since no fold is made of it."""
    groups = (*plan.subgroups, *filter(None, [plan.site]))
    cohort = prepare_cohort(data, plan.model_copy(update={"site": None, "subgroups": groups}))
    if not kind_of(cohort.schema.outcome).has_event:
        raise InputError(
            "One score cannot rank several classes. Name one with " + setting("event") + "."
        )
    # Advice on choosing predictors or patients, and notes on other columns, are for a fit.
    kept = tuple(
        each
        for each in cohort.table.findings
        if each.code != "eligibility-unknown"
        and not (each.severity == "note" and each.columns and cohort.unused >= {*each.columns})
        and "predictors" not in {named.key for named in settings_in(each.remedy)}
    )
    return replace(cohort, table=replace(cohort.table, findings=kept))


def _scored(
    cohort: Cohort, scale: ScoreScale, threshold: float | None
) -> tuple[JudgedScore, RiskModel, HeldOut]:
    """Points are read the other way up only if they are clearly worse than chance as they stand."""
    values = cohort.dataset.recorded
    for reverse in (False, True):
        usual = default_threshold(cohort, scale, reverse=reverse)
        judged = JudgedScore(
            column=cohort.schema.names[0],
            scale=scale,
            reversed=reverse,
            whole=not (values % 1).any(),
            threshold=usual if threshold is None else threshold,
        )
        model = score_model(cohort, judged, given=threshold is not None)
        held_out = scored(model, cohort.dataset, risk=model.risk(values))
        if scale != "points" or not headline(held_out)["auroc"].high < 0.5:
            break
    if scale == "points" and not ranks_only(cohort.dataset.design):
        totals = risk_by_total(held_out, values[:, 0], reverse=reverse)
        judged = judged.model_copy(update={"totals": totals})
    return judged, model, held_out


def _results(
    model: RiskModel,
    cohort: Cohort,
    held_out: HeldOut,
    plan: Plan,
    notes: Sequence[Finding],
    *,
    points: bool,
) -> Results:
    dataset, performance = cohort.dataset, measure(held_out)
    findings = (
        *cohort.table.findings,
        *notes,
        *(() if points else validation_size_findings(dataset, auroc=None)),
        *performance_findings(performance),
    )
    results = evaluate(
        model,
        cohort,
        held_out,
        plan,
        performance=performance,
        ranking_only=points,
        title=f"Validation of {cohort.schema.predictors[0].title}",
        tested_on="patients",
        follow_up=at_each_horizon(dataset, held_out, [(model, held_out.row)]),
        sample_size=None if points else validation_size(dataset, auroc=None),
        findings=gravest_first(findings),
        versions=versions(),
        fingerprint=fingerprint(dataset),
    )
    return _of_points(results, performance.measures) if points else results


def _of_points(results: Results, measures: Mapping[str, Estimate]) -> Results:
    """Without any figure that takes the points for risks."""

    def kept(found: Mapping[str, Estimate]) -> dict[str, Any]:
        return {"measures": {name: each for name, each in found.items() if name in _OF_POINTS}}

    def pruned(records: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(each.model_copy(update=kept(each.measures)) for each in records)

    timed, groupings = results.follow_up, results.subgroups
    changes = {
        "performance": results.performance.model_copy(update=kept(measures)),
        "subgroups": tuple(e.model_copy(update={"groups": pruned(e.groups)}) for e in groupings),
        "follow_up": timed
        and timed.model_copy(update={"horizons": pruned(timed.horizons), "groups": ()}),
    }
    return results.model_copy(update=changes)
