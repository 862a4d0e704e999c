"""An outcome of yes or no."""

import numpy as np

from riskglass.core.observations import Observations
from riskglass.core.records import Floats, Ints
from riskglass.outcomes.base import OutcomeKind
from riskglass.outcomes.links import Link


class Binary(OutcomeKind):
    """One output: the log-odds of the event, which is the second level."""

    link = Link.LOGIT
    has_threshold = True

    @property
    def risk_columns(self) -> list[str]:
        return ["risk"]

    def class_risks(self, risk: Floats) -> Floats:
        return np.hstack([1 - risk, risk])

    def log_losses(self, observed: Observations, scores: Floats) -> Floats:
        losses: Floats = np.logaddexp(0, scores[:, 0] * (1 - 2 * observed.response))
        return losses

    def calls(self, risk: Floats, threshold: Floats | float) -> Ints:
        return (risk[..., 0] >= threshold).astype(np.int64)
