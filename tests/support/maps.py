"""Made-up screening patients, and a tree over the risk map's features."""

import numpy as np
import pandas as pd

import riskglass

FEATURES = ["wc", "bp", "bpwc_add", "bpwc_mul", "bpwc_dif"]


def screened(rows=900, seed=0):
    rng = np.random.default_rng(seed)
    male = rng.random(rows) < 0.5
    frame = pd.DataFrame(
        {
            "sex": np.where(male, "male", "female"),
            "waist": rng.normal(np.where(male, 87, 82), 9).round(1),
            "sbp": rng.normal(124, 13, rows).round(),
            "dbp": rng.normal(78, 8, rows).round(),
        }
    )
    logit = -0.7 + 0.13 * (frame.waist - np.where(male, 87, 82)) + 0.06 * (frame.sbp - 124)
    return frame.assign(ill=np.where(rng.logistic(size=rows) < logit, "yes", "no"))


def tree_run(frame, features=FEATURES, **settings):
    return riskglass.fit(
        frame,
        "ill",
        predictors=features,
        derive={"add": features},
        search={"learners": ["cart"], "grids": {"cart": {"depth": [4], "min_leaf": [0.04]}}},
        validation={"folds": 3, "repeats": 1},
        effort="quick",
        jobs=1,
        **settings,
    )
