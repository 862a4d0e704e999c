"""From scores to risks and back. A model stores the name of its link."""

from enum import StrEnum

import numpy as np
from scipy.special import expit, logit, softmax

from riskglass.core.records import Floats

# A forest can vote unanimously; its log-odds must stay finite.
VOTE_FLOOR = 1e-3
# A log cumulative hazard at which the risk is 1, and its exponential still finite.
_CERTAIN = 40.0


class Link(StrEnum):
    """Scores and risks have one entry for each risk along their last axis.

    >>> Link.LOGIT.risk(np.array([0.0])).tolist(), Link.SOFTMAX.risk(np.zeros(4)).tolist()
    ([0.5], [0.25, 0.25, 0.25, 0.25])
    """

    LOGIT = "logit"
    SOFTMAX = "softmax"
    # The complementary log-log of a published Cox model: the log of the cumulative hazard.
    CLOGLOG = "cloglog"

    def risk(self, scores: Floats) -> Floats:
        if self is Link.CLOGLOG:
            return np.asarray(-np.expm1(-np.exp(np.minimum(scores, _CERTAIN))))
        if self is Link.SOFTMAX:
            # NumPy is many times slower to sum a few neighbouring numbers than a few long rows.
            return np.ascontiguousarray(softmax(np.asfortranarray(scores), axis=-1))
        return np.asarray(expit(scores))

    def score(self, risk: Floats, *, floor: float = VOTE_FLOOR) -> Floats:
        """The inverse of `risk`, after keeping risks at least `floor` from 0 and 1."""
        risk = np.clip(risk, floor, 1 - floor)
        if self is Link.CLOGLOG:
            return np.asarray(np.log(-np.log1p(-risk)))
        score: Floats = np.log(risk) if self is Link.SOFTMAX else logit(risk)
        return score

    def against_first(self, scores: Floats) -> Floats:
        """Scores on the first axis, less the first, where only their differences count."""
        return scores[1:] - scores[0] if self is Link.SOFTMAX else scores

    def from_first(self, scores: Floats) -> Floats:
        """The same risks, from scores of which the first is 0 where only differences count."""
        shifted: Floats = scores - scores[0] if self is Link.SOFTMAX else scores
        return shifted

    def centred(self, scores: Floats) -> Floats:
        """A copy of the scores without any shift that changes no risk."""
        shift = scores.mean(axis=-1, keepdims=True) if self is Link.SOFTMAX else 0.0
        return scores - shift
