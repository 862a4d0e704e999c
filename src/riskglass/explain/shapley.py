"""Shapley values of the risk that the patient is told."""

from collections.abc import Callable
from math import comb

import numpy as np

from riskglass.core.progress import Progress, silent
from riskglass.core.records import Floats
from riskglass.core.schema import Schema
from riskglass.explain.explanation import Explanation, Scale
from riskglass.model.riskmodel import Background, RiskModel


def shapley_values(
    model: RiskModel,
    patients: Floats,
    *,
    background: Background | None = None,
    scale: Scale = "risk",
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Explanation:
    """Interventional Shapley values of the calibrated risk."""
    background = background or model.background
    if background is None:
        raise ValueError("the model has no background")
    return agnostic_values(
        model.risk, model.variables, patients, background=background, scale=scale, seed=seed
    )


def affordable_patients(model: RiskModel, *, background: Background | None = None) -> int:
    """How many patients can be explained in about eight seconds of one core."""
    return 20


def agnostic_values(
    risk: Callable[[Floats], Floats],
    schema: Schema,
    patients: Floats,
    *,
    background: Background,
    scale: Scale = "risk",
    seed: int = 0,
) -> Explanation:
    """Shapley values of any function from coded values to risks."""

    def predict(values: Floats) -> Floats:
        p = risk(values)
        return p if scale == "risk" else np.log(p / (1 - p))

    d = patients.shape[1]
    exact = d <= 12
    places = np.random.default_rng(seed).random((8, d)).argsort(axis=1)
    places = np.concatenate([places, d - 1 - places])
    masks = np.arange(2**d if exact else 0)
    own = masks[:, None] >> np.arange(d) & 1 > 0
    if not exact:
        own = (places[:, None] < np.arange(d + 1)[:, None]).reshape(-1, d)
    prediction = predict(patients)
    values = np.zeros((len(patients), d, prediction.shape[1]))
    errors = np.zeros_like(values)
    for row, patient in enumerate(patients):
        worth = predict(np.where(own[:, None], patient, background.values).reshape(-1, d))
        worth = background.weights @ worth.reshape(len(own), len(background.weights), -1)
        if exact:
            for j in range(d):
                without = masks[~own[:, j]]
                shares = np.array([1 / (d * comb(d - 1, s)) for s in own[without].sum(axis=1)])
                values[row, j] = shares @ (worth[without | 1 << j] - worth[without])
        else:
            gains = np.diff(worth.reshape(16, d + 1, -1), axis=1)
            gains = np.take_along_axis(gains, places[:, :, None], axis=1)
            gains = (gains[:8] + gains[8:]) / 2
            values[row], errors[row] = gains.mean(axis=0), gains.std(axis=0, ddof=1) / 8**0.5
    baseline = background.weights @ predict(background.values)
    size = len(background.weights)
    return Explanation(schema, patients, values, errors, baseline, prediction, scale, exact, size)
