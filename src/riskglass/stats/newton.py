"""Newton's method for the concave likelihoods of logistic models."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from riskglass.core.records import Floats

# Under separation each step adds about 1 to a logit, and rounding hides the drift beyond 35.
STEPS = 30

Likelihood = Callable[[Floats], tuple[float, Floats, Floats]]


@dataclass(frozen=True)
class Maximum:
    """`converged` is false if the likelihood has no single, finite maximum."""

    parameters: Floats
    log_likelihood: float
    covariance: Floats
    converged: bool


def maximise(likelihood: Likelihood, start: Floats) -> Maximum:
    """Climb a function that returns the log likelihood, its gradient and the information."""
    at = start
    height, gradient, information = likelihood(at)
    converged = False
    for _ in range(STEPS):
        step, _, rank, _ = np.linalg.lstsq(information, gradient, rcond=1e-13)
        if np.abs(step).max(initial=0) < 1e-9 * (1 + np.abs(at).max(initial=0)):
            converged = bool(rank == len(at))
            break
        for _ in range(40):
            tried = likelihood(at + step)
            if tried[0] >= height - 1e-12 * abs(height):
                at, (height, gradient, information) = at + step, tried
                break
            step = step / 2
        else:
            break
    covariance = np.linalg.inv(information) if converged else np.full_like(information, np.nan)
    return Maximum(at, height, np.asarray(covariance, dtype=float), converged)
