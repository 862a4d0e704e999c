"""Outcomes of so many outputs, for tests that have arrays and no table."""

import numpy as np

from riskglass.core.schema import Outcome
from riskglass.outcomes.kinds import kind_of
from riskglass.training.scorer import Scorer


def kind_with(outputs):
    return kind_of(Outcome(name="ill", levels=tuple("abcdefghij"[: max(outputs, 2)])))


def to_risk(scores):
    return kind_with(scores.shape[-1]).link.risk(scores)


def scorer_of(response, outputs=1, *, weight=None):
    """Independent patients in one fold."""
    rows = np.arange(len(response))
    return Scorer(
        response=response.astype(int),
        patient=rows,
        weight=weight,
        kind=kind_with(outputs),
        fold=0 * rows,
    )
