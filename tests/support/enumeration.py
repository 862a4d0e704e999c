"""Shapley values from their definition, as the truth that faster methods must match."""

from math import factorial

import numpy as np


def brute_force(predict, patients, background):
    """Predict every mixture of each patient and each entry: (rows, predictors, outputs)."""
    count = patients.shape[1]
    coalitions = np.arange(2**count)
    held = (coalitions[:, None] >> np.arange(count) & 1).astype(bool)
    share = np.array([factorial(s) * factorial(count - s - 1) for s in range(count)])
    share = share / factorial(count)
    found = []
    for patient in patients:
        mixtures = np.where(held[:, None], patient, background.values).reshape(-1, count)
        worth = background.weights @ predict(mixtures).reshape(
            2**count, len(background.weights), -1
        )
        rows = []
        for place in range(count):
            without = coalitions[~held[:, place]]
            gain = worth[without + 2**place] - worth[without]
            rows.append(share[held[without].sum(axis=1)] @ gain)
        found.append(rows)
    return np.array(found)
