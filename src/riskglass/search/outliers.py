"""Training rows with a value so far out that it is more likely an error than a patient."""

import numpy as np

from riskglass.core.records import Flags
from riskglass.learners.training import Training
from riskglass.stats.summaries import mean_and_variance


def outlying(training: Training, deviations: float) -> Flags:
    """(rows, features): where a number is more than so many standard deviations from its mean.

    The outcome plays no part. A 0/1 column has no outliers, however rare its 1s are.
    """
    far = np.zeros((len(training), len(training.features)), dtype=bool)
    for place, feature in enumerate(training.features):
        values = training.columns[:, feature.raw]
        known = ~np.isnan(values)
        if feature.numeric and len(np.unique(values[known])) > 2:
            counts = training.counts[known]
            mean, variance = mean_and_variance(values[known], weight=counts)
            spread = np.sqrt(variance * counts.sum() / (counts.sum() - 1))
            far[:, place] = np.abs(values - mean) > deviations * spread
    return far


def without_outliers(training: Training, deviations: float | None) -> Training:
    if deviations is None:
        return training
    return training.take(np.flatnonzero(~outlying(training, deviations).any(axis=1)))
