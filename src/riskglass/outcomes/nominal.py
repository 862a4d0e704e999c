"""An outcome of three or more classes, with or without an order."""

import numpy as np
from scipy.special import log_softmax

from riskglass.core.observations import Observations
from riskglass.core.records import Floats, Ints
from riskglass.outcomes.base import OutcomeKind
from riskglass.outcomes.links import Link


class Nominal(OutcomeKind):
    """An output for each level, and a view of each against the rest."""

    link = Link.SOFTMAX
    has_threshold = False

    @property
    def risk_columns(self) -> list[str]:
        return [f"risk_{level}" for level in self.outcome.levels]

    def class_risks(self, risk: Floats) -> Floats:
        return risk

    def log_losses(self, observed: Observations, scores: Floats) -> Floats:
        losses: Floats = -log_softmax(scores, axis=1)[np.arange(len(scores)), observed.response]
        return losses

    def calls(self, risk: Floats, threshold: Floats | float) -> Ints:
        return np.asarray(risk.argmax(axis=-1))


class Ordinal(Nominal):
    """The levels are grades, from the least severe to the most."""
