"""Models whose truth is a formula, and quick fits on made-up clinics."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

import riskglass
from riskglass.core.cohort import Dataset
from riskglass.core.schema import Outcome, Schema, Variable

LONG = "Do you think that you might have had $gum$ disease <b>now</b>, or in the last 12 months?"


class Formula:
    """Stands in for a RiskModel. `risk` takes one array for each variable."""

    outputs, dropped, threshold, background = 1, (), None, None

    def __init__(self, risk, *variables):
        self._risk = risk
        predictors = [
            Variable(name=each, kind="numeric", decimals=2) if isinstance(each, str) else each
            for each in variables
        ]
        outcome = Outcome(name="ill", levels=("no", "yes"))
        self.variables = Schema(predictors=tuple(predictors), outcome=outcome)
        self.used_predictors = self.variables.names

    def risk(self, values):
        return (self._risk(*values.T) + np.zeros(len(values)))[:, None]

    def sample(self, values, seed=0):
        ill = np.random.default_rng(seed).random(len(values)) < self.risk(values)[:, 0]
        return Dataset(
            schema=self.variables,
            values=values,
            response=ill.astype(np.int64),
            patient=np.arange(len(values)),
        )


def category(name, *levels):
    return Variable(name=name, kind="categorical", levels=levels)


def normal(rows, columns, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, columns)).round(2)


def ward(rows=400, seed=0):
    """Waist raises risk, sport lowers it, and pulse and site do nothing."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "code": [f"P{number:04}" for number in range(rows)],
            "waist": rng.normal(95, 12, rows).round(1),
            "sport": rng.choice(["no", "yes"], rows),
            "pulse": rng.integers(50, 100, rows),
            "site": rng.choice(["north wing of the old hospital", "south", "east"], rows),
        }
    )
    score = 0.1 * (frame.waist - 95) - 1.5 * (frame.sport == "yes")
    frame["ill"] = np.where(rng.random(rows) < expit(score), "yes", "no")
    stage = np.digitize(score + rng.logistic(size=rows), [-1, 1])
    frame["stage"] = np.array(["none", "mild", "severe, with loss of several teeth"])[stage]
    frame["coin"] = rng.choice(["no", "yes"], rows)
    frame.loc[rng.random(rows) < 0.05, "waist"] = np.nan
    return frame


def quick_fit(frame, outcome, **settings):
    return riskglass.fit(frame, outcome, effort="quick", learners=["logistic"], jobs=1, **settings)


@cache
def ward_run(outcome="ill"):
    columns = {
        "waist": {"label": "Waist", "unit": "cm", "modifiable": True},
        "sport": {"label": LONG},
    }
    predictors = ["waist", "sport", "pulse", "site"]
    return quick_fit(ward(), outcome, id="code", predictors=predictors, columns=columns)
