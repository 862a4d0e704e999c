"""One time-to-event peer on one table, where scikit-survival is installed. survival.py calls this.

    python run_survival_peer.py PEER TRAIN.csv TEST.csv HORIZON RISKS.csv

The tables end with `years` and `status`: 0 censored, 1 the event, 2 a competing event.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.preprocessing import SplineTransformer, StandardScaler
from sksurv.ensemble import GradientBoostingSurvivalAnalysis, RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

MODELS = {
    "Cox": lambda: CoxPHSurvivalAnalysis(alpha=5),
    "spline Cox": lambda: CoxPHSurvivalAnalysis(alpha=5),
    "survival forest": lambda: RandomSurvivalForest(200, min_samples_leaf=15, random_state=0),
    "boosted Cox": lambda: GradientBoostingSurvivalAnalysis(random_state=0),
}


def columns(train, test, *, splines):
    """Indicators for categories, and the median for a gap."""
    both = pd.get_dummies(pd.concat([train, test]), drop_first=True).astype(float)
    both = both.fillna(both.iloc[: len(train)].median()).to_numpy()
    both = StandardScaler().fit(both[: len(train)]).transform(both)
    if splines:
        many = np.array([len(np.unique(column)) > 10 for column in both[: len(train)].T])
        basis = SplineTransformer(n_knots=4, knots="quantile").fit(both[: len(train), many])
        both = np.c_[basis.transform(both[:, many]), both[:, ~many]]
    return both[: len(train)], both[len(train) :]


def incidence(peer, x, time, status, new, horizon):
    """The event's cumulative incidence, from a model of each cause's hazard."""
    times, steps = np.unique(time[(status > 0) & (time <= horizon)]), []
    for cause in np.unique(status[status > 0]):
        model = MODELS[peer]().fit(x, Surv.from_arrays(status == cause, time))
        total = model.predict_cumulative_hazard_function(new, return_array=True)
        total = total[:, np.searchsorted(model.unique_times_, times)]
        steps.append(np.diff(total, prepend=0))
    ending = sum(steps)
    free = np.exp(ending - ending.cumsum(axis=1))
    return (free * -np.expm1(-ending) * steps[0] / ending.clip(1e-300)).sum(axis=1)


if __name__ == "__main__":
    peer, train_file, test_file, horizon, risks_file = sys.argv[1:]
    train = pd.read_csv(train_file)
    time, status = train.pop("years").to_numpy(), train.pop("status").to_numpy()
    x, new = columns(train, pd.read_csv(test_file)[train.columns], splines=peer == "spline Cox")
    risk = incidence(peer, x, time, status, new, float(horizon))
    pd.DataFrame({"risk": risk}).to_csv(risks_file, index=False)
