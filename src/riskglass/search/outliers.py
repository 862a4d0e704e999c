"""Training rows with a value so far out that it is more likely an error than a patient."""

import numpy as np

from riskglass.core.records import Flags
from riskglass.learners.training import Training


def outlying(training: Training, deviations: float) -> Flags:
    """(rows, features): where a number is more than so many standard deviations from its mean.

    The outcome plays no part. A 0/1 column has no outliers, however rare its 1s are.
    """
    far = np.zeros((len(training), len(training.features)), dtype=bool)
    for place, feature in enumerate(training.features):
        values = training.columns[:, feature.raw]
        seen = values[~np.isnan(values)]
        if feature.numeric and len(np.unique(seen)) > 2:
            far[:, place] = np.abs(values - seen.mean()) > deviations * seen.std(ddof=1)
    return far


def without_outliers(training: Training, deviations: float | None) -> Training:
    if deviations is None:
        return training
    return training.take(np.flatnonzero(~outlying(training, deviations).any(axis=1)))
