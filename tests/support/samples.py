"""Simulated samples whose true risks are known, and short ways to run the procedure on them."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from riskglass.analyses.variant_fits import develop
from riskglass.core.cohort import Dataset
from riskglass.core.schema import Outcome, Schema, Variable
from riskglass.execution.workers import Workers
from riskglass.spec.file import make_plan
from riskglass.training.procedure import run_procedure
from riskglass.training.settings import resolve
from riskglass.training.splits import with_folds

PREDICTORS = (
    Variable(name="waist", kind="numeric"),
    Variable(name="hdl", kind="numeric"),
    Variable(name="smoking", kind="categorical", levels=("never", "former", "current")),
    Variable(name="sex", kind="categorical", levels=("female", "male")),
    Variable(name="noise", kind="numeric"),
    Variable(name="change", kind="numeric"),
)


def true_log_odds(values):
    waist, hdl, smoking = values.T[:3]
    return -1.2 + (waist - 95) / 10 - (hdl - 1.3) / 0.5 + (smoking == 2)


def true_risk(values):
    return expit(true_log_odds(values))


def planted(rows=400, *, classes=2, ordered=False, missing=0.0, seed=0):
    """Risk rises with waist and current smoking and falls with HDL. The rest is noise."""
    rng = np.random.default_rng(seed)
    values = np.column_stack(
        [
            rng.normal(95, 12, rows).round(1),
            rng.normal(1.3, 0.3, rows).round(2),
            rng.integers(0, 3, rows),
            rng.integers(0, 2, rows),
            rng.lognormal(0, 1, rows),
            rng.integers(-3, 4, rows),
        ]
    )
    latent = true_log_odds(values) + rng.logistic(size=rows)
    outcome = np.digitize(latent, [0] if classes == 2 else [-1.5, 0.3])
    values[:, 1:4][rng.random((rows, 3)) < missing] = np.nan
    levels = ("no", "yes") if classes == 2 else ("none", "mild", "severe")
    schema = Schema(
        predictors=PREDICTORS, outcome=Outcome(name="ill", levels=levels, ordered=ordered)
    )
    return Dataset(
        schema=schema, values=values, response=outcome.astype(np.int64), patient=np.arange(rows)
    )


def of_numbers(values, outcome):
    predictors = tuple(Variable(name=f"x{i}", kind="numeric") for i in range(values.shape[1]))
    schema = Schema(predictors=predictors, outcome=Outcome(name="ill", levels=("no", "yes")))
    return Dataset(
        schema=schema,
        values=values,
        response=np.asarray(outcome, dtype=np.int64),
        patient=np.arange(len(values)),
    )


def shuffled(sample, seed=0):
    return replace(sample, response=np.random.default_rng(seed).permutation(sample.response))


def plan_for(sample, learners=("ridge",), *, search=None, **sections):
    search = {"effort": "quick", "learners": learners, **(search or {})}
    return resolve(make_plan(outcome="ill", search=search, **sections), sample)


def built(sample, learners=("ridge",), **sections):
    """The procedure on every row, without validation."""
    plan = plan_for(sample, learners, **sections)
    outer = with_folds(sample, np.arange(len(sample)), folds=3, seed=plan.seed)
    return run_procedure(sample, plan, [outer], Workers()).fitted[0]


def developed(sample, learners=("ridge",), *, jobs=1, **sections):
    with Workers(jobs=jobs) as workers:
        return develop(sample, plan_for(sample, learners, **sections), workers)
