"""Patients with a relapse, a competing death and censoring, and their true risks."""

import numpy as np
import pandas as pd

SETTINGS = {"follow_up": "years", "horizon": 5, "event": "relapse", "competing": "died"}


def rates(frame, factor=1.0):
    relapse = factor * 0.08 * np.exp(0.9 * frame.marker + 0.4 * frame.score)
    return relapse, 0.05 * np.exp(0.5 * frame.score)


def true_risk(frame, time, factor=1.0):
    event, other = rates(frame, factor)
    return event / (event + other) * -np.expm1(-(event + other) * time)


def simulated(rows, *, seed=0, dependence=0.0, factor=1.0):
    """`factor` multiplies the hazard of relapse. `dependence` ties censoring to the marker."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)).round(3), columns=["marker", "score", "noise"])
    hazards = np.array([0.1 * np.exp(dependence * frame.marker), *rates(frame, factor)])
    times = rng.exponential(1 / hazards)
    status = np.array(["alive", "relapse", "died"])[times.argmin(axis=0)]
    return frame.assign(years=times.min(axis=0).round(2), status=status)
