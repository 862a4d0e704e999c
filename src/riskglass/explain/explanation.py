"""Shapley values, with what they are values of."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from riskglass.core.records import Floats
from riskglass.core.schema import Schema

Scale = Literal["risk", "log-odds"]


@dataclass(frozen=True)
class Explanation:
    """Interventional Shapley values per raw predictor: baseline + contributions = prediction.

    `patients` is (rows, predictors), coded. `contributions` and `standard_errors` are
    (rows, predictors, outputs), `baseline` is (outputs,) and `prediction` is (rows, outputs);
    the outputs are the outcome's `risk_levels`. Standard errors are zero when `exact`.
    """

    schema: Schema
    patients: Floats
    contributions: Floats
    standard_errors: Floats
    baseline: Floats
    prediction: Floats
    scale: Scale
    exact: bool
    background_size: int

    @property
    def importance(self) -> Floats:
        """Mean absolute contribution: (predictors, outputs)."""
        importance: Floats = np.abs(self.contributions).mean(axis=0)
        return importance
