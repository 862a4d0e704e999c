"""Patients from a known risk, before and after it changes, and one small model fitted to them."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

import riskglass

QUICK = {"learners": ["ridge"], "effort": "quick", "jobs": 1, "validation": {"repeats": 1}}


def true_risk(frame, *, intercept=0.0, slope=1.0, marker=0.0):
    usual = (frame.waist - 95) / 10 + (frame.sex == "male") * 0.8 - 0.8
    return expit(intercept + slope * usual + marker * (frame.marker - 10)).to_numpy()


def visits(rows=400, seed=1, **change):
    """Each seed gives other patients, with IDs of their own."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "patient_id": [f"P{seed}-{row:05}" for row in range(rows)],
            "sex": rng.choice(["female", "male"], rows),
            "waist": rng.normal(95, 12, rows).round(1),
            "marker": rng.normal(10, 2, rows).round(2),
        }
    )
    return frame.assign(ill=np.where(rng.random(rows) < true_risk(frame, **change), "yes", "no"))


def graded(rows, seed, shift=0.0):
    frame = visits(rows, seed)
    latent = (frame.waist - 95) / 8 + shift + np.random.default_rng(seed).logistic(size=rows)
    return frame.assign(ill=np.array(["none", "mild", "severe"])[np.digitize(latent, [-0.8, 1])])


def training():
    return visits(600, seed=0)


@cache
def fitted():
    return riskglass.fit(training(), "ill", **QUICK).model


@cache
def fitted_to_grades():
    return riskglass.fit(graded(400, 0), "ill", **QUICK).model


def codes(found):
    return {finding.code for finding in found.findings}
