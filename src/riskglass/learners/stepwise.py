"""Logistic regression with backward elimination by Wald tests."""

import numpy as np

from riskglass.learners.training import Alternatives, Fitted, Settings, Training
from riskglass.model.member import Member
from riskglass.model.parts import Curve
from riskglass.stats.logistic import backward_wald
from riskglass.stats.uncertainty import Clusters


def fit_backward(training: Training, settings: Settings, seed: int) -> Fitted:
    """A predictor's levels and its missing flag stay or go together."""
    inputs = training.inputs()
    groups = [np.flatnonzero(inputs.feature == place) for place in range(len(training.features))]
    selection = backward_wald(
        inputs.plain(training.columns),
        training.response,
        groups,
        Clusters.independent(len(training), weight=training.weight),
        alpha=settings["p_to_stay"],
    )
    kept = inputs.columns[selection.columns]
    intercept, *slopes = selection.fit.coefficients
    curves = [
        Curve.line(int(c), slope) for c, slope in zip(kept, slopes, strict=True) if slope.any()
    ]
    member = Member(name="regression", intercept=intercept, curves=tuple(curves))
    return Fitted(
        Alternatives((f"p to stay {settings['p_to_stay']:g}",), (member,)),
        lambda columns: training.kind.class_risks(selection.fit.risk(columns[:, kept])),
    )
