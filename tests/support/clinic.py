"""A small made-up clinic, and short ways to ask what intake made of it."""

import numpy as np
import pandas as pd

from riskglass.cohort.build import prepare_cohort
from riskglass.spec.file import make_plan

GENUINE = ("age", "sex", "bmi", "marker", "smoking")


def clinic(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.integers(30, 80, rows),
            "sex": rng.choice(["female", "male"], rows),
            "bmi": rng.normal(27, 3.5, rows).round(1),
            "marker": rng.normal(10, 2, rows).round(2),
            "smoking": rng.choice(["never", "former", "current"], rows),
        }
    )
    logit = -0.9 + 0.04 * (frame.age - 55) + 0.15 * (frame.bmi - 27)
    return frame.assign(ill=np.where(rng.logistic(size=rows) < logit, "yes", "no"))


def cohort_of(frame, outcome="ill", **settings):
    return prepare_cohort(frame, make_plan(outcome=outcome, **settings))


def findings(cohort, code):
    return [found for found in cohort.table.findings if found.code == code]


def flagged(cohort, code):
    return {column for found in findings(cohort, code) for column in found.columns}


def left_out(cohort):
    return {e.column: e.reason for e in cohort.table.ledger if e.action == "column-excluded"}


def flow(cohort):
    return [(e.reason, len(e.lines)) for e in cohort.table.ledger if e.action == "row-excluded"]


def patients(cohort):
    return len(set(cohort.dataset.patient))
