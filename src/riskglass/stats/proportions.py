"""95% intervals for a share. `size` may be an effective number of patients, so a fraction."""

import math

from scipy.special import betaincinv

from riskglass.core.records import Estimate

Z = 1.959963984540054
UNDETERMINED = Estimate(estimate=math.nan, low=math.nan, high=math.nan)


def wilson(share: float, size: float) -> Estimate:
    """Wilson's score interval, which keeps its width at 0% and 100%.

    >>> round(wilson(1.0, 10).low, 4)
    0.7225
    """
    if not (size > 0 and math.isfinite(share)):
        return UNDETERMINED
    share = min(max(share, 0.0), 1.0)
    pull = Z**2 / size
    centre = (share + pull / 2) / (1 + pull)
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    low, high = max(centre - half, 0.0), min(centre + half, 1.0)
    return Estimate(estimate=share, low=min(low, share), high=max(high, share))


def clopper_pearson(share: float, size: float) -> Estimate:
    """The exact binomial interval, for groups in which a handful of events is usual.

    >>> round(clopper_pearson(0.0, 10).high, 4)
    0.3085
    """
    if not (size > 0 and math.isfinite(share)):
        return UNDETERMINED
    share = min(max(share, 0.0), 1.0)
    hits, misses = share * size, (1 - share) * size
    low = betaincinv(hits, misses + 1, 0.025) if hits > 0 else 0.0
    high = betaincinv(hits + 1, misses, 0.975) if misses > 0 else 1.0
    return Estimate(estimate=share, low=low, high=high)
