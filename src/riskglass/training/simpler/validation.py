"""The equation and the points score, each built afresh on the full model's own training parts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.observations import HeldOut
from riskglass.core.progress import Progress
from riskglass.core.records import Floats
from riskglass.core.seeds import seed_for
from riskglass.execution.workers import Workers
from riskglass.model.riskmodel import RiskModel
from riskglass.outcomes.kinds import kind_of
from riskglass.outcomes.time_to_event import TimeToEvent
from riskglass.spec.plan import Plan
from riskglass.spec.procedure import Simpler, Steps, ThresholdRule
from riskglass.training.calibration import choose_threshold, learn_incidence
from riskglass.training.simpler.equation import fit_equation
from riskglass.training.simpler.points import fit_points
from riskglass.training.simpler.sample import Sample
from riskglass.training.splits import Split

Name = Literal["equation", "points"]
_STAGE = "Fitting the equation and the points score"


@dataclass(frozen=True)
class SimplerTask:
    split: Split
    settings: Simpler
    steps: Steps
    threshold: ThresholdRule
    seed: int


def prevalence_in(rows: Dataset) -> Floats:
    kind = kind_of(rows.schema.outcome)
    return kind.prevalence(kind.with_censoring_model(rows))


def with_threshold(
    model: RiskModel, rows: Dataset, risk: Floats, rule: ThresholdRule, *, where: str
) -> RiskModel:
    """The model with the prevalence and the threshold that these rows and their risks give."""
    kind = kind_of(rows.schema.outcome)
    known = kind.uncensored(kind.with_censoring_model(rows))
    threshold = choose_threshold(kind.views(known, risk)[0], rule, where=where)
    return model.model_copy(update={"prevalence": kind.prevalence(known), "threshold": threshold})


def over_time(model: RiskModel, rows: Dataset, risk: Floats) -> RiskModel:
    """For a time to an event, the model with its risks at the other times too."""
    if not isinstance(kind := kind_of(rows.schema.outcome), TimeToEvent):
        return model
    curve = learn_incidence(kind, rows, risk)
    return model.model_copy(update={"variables": rows.schema, "incidence": curve})


def fit_simpler(dataset: Dataset, task: SimplerTask) -> dict[Name, RiskModel]:
    """From the task's training rows alone. The final models are those with no row held out."""
    rows, settings, steps = dataset.take(task.split.train), task.settings, task.steps
    sample = Sample(rows, steps.imputation == "indicator", steps.monotone)
    thinned = sample.thinned(seed_for(task.seed, "simpler", task.split.key))
    allowed, models = steps.max_predictors or len(rows.schema.modelled), dict[Name, RiskModel]()
    if settings.equation:
        most = min(settings.max_predictors, allowed)
        models["equation"] = fit_equation(
            sample, thinned, most_terms=settings.max_terms, most_predictors=most
        )
    if settings.points:
        models["points"] = fit_points(sample, thinned, most_items=min(settings.max_items, allowed))
    for name, model in models.items():
        risk = model.risk(rows.recorded)
        done = with_threshold(model, rows, risk, task.threshold, where="in the training patients")
        models[name] = done if len(task.split.test) else over_time(done, rows, risk)
    return models


def simpler_models(
    dataset: Dataset, plan: Plan, splits: Sequence[Split], workers: Workers, progress: Progress
) -> dict[Name, list[RiskModel]]:
    """Each one's model for each split. A regression fixed in advance is its own equation."""
    settings = plan.simpler.model_copy(update={"equation": False} if plan.terms else {})
    if not (kind_of(dataset.schema.outcome).has_event and (settings.equation or settings.points)):
        return {}
    tasks = [SimplerTask(each, settings, plan.steps, plan.threshold, plan.seed) for each in splits]
    done = iter(range(1, len(tasks) + 1))
    progress(_STAGE, 0, len(tasks))
    fits = workers.map(
        fit_simpler, dataset, tasks, after_each=lambda: progress(_STAGE, next(done), len(tasks))
    )
    return {name: [each[name] for each in fits] for name in fits[0]}


def held_out_by(
    models: Sequence[RiskModel], dataset: Dataset, full: HeldOut, instability: float
) -> HeldOut:
    """The full model's held-out entries, with the risks from these models of the same folds."""
    values, risk = dataset.recorded, np.empty_like(full.risk)
    for fold, model in enumerate(models):
        risk[full.fold == fold] = model.risk(values[full.row[full.fold == fold]])
    threshold = np.array([model.threshold_risk for model in models])[full.fold]
    return replace(full, risk=risk, threshold=threshold, instability=instability)
