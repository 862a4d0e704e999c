"""Small tables for the tests of clinical definitions."""

import numpy as np
import pandas as pd

from riskglass.cohort.plausibility import screen_values
from riskglass.read.tables import read_table
from riskglass.spec.plan import Plan
from riskglass.study.derive import derive

HEALTHY = {
    "sex": "male",
    "waist_cm": 80.0,
    "sbp": 115.0,
    "dbp": 70.0,
    "glucose_mgdl": 85.0,
    "tg_mgdl": 90.0,
    "hdl_mgdl": 60.0,
}


def derived(name, rows, **options):
    """One derived column as a list, with None where it is empty."""
    column = derive(pd.DataFrame(rows), add=name, **options)[name]
    return [None if pd.isna(value) else value for value in column]


def adults(rows=300, seed=0):
    """A made-up check-up cohort, with no units in its column names."""
    rng = np.random.default_rng(seed)
    size = rng.normal(size=rows)
    columns = {
        "age": rng.integers(25, 85, rows),
        "height": rng.normal(168, 9, rows),
        "weight": 76 * np.exp(0.17 * size),
        "waist": 92 + 10 * size + rng.normal(0, 4, rows),
        "sbp": rng.normal(126, 15, rows) + 4 * size,
        "dbp": rng.normal(78, 9, rows),
        "glucose": rng.lognormal(4.6, 0.14, rows),
        "triglycerides": rng.lognormal(4.8, 0.45, rows),
        "hdl": rng.lognormal(3.9, 0.25, rows),
        "insulin": rng.lognormal(2.3, 0.5, rows),
    }
    frame = pd.DataFrame(columns).round(1).astype(float)
    return frame.assign(sex=rng.choice(["female", "male"], rows))


def screened(source, **settings):
    plan = Plan(**{"outcome": ""} | settings)
    return screen_values(read_table(source, columns=plan.columns), plan)


def changes(table):
    """(column, reason) -> lines, for the cells that were made missing."""
    return {(e.column, e.reason): e.lines for e in table.ledger if e.action == "cells-changed"}


def findings(table):
    return {finding.code: finding for finding in table.findings}
