"""Riley's minimum sample sizes for developing and for validating a risk model.

Where R's pmsampsize and pmvalsampsize simulate, these integrate, so they need no seed.
"""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.special import betaincinv, chdtri, expit, logit, ndtri

from riskglass.core.records import Floats

SHRINKAGE, OPTIMISM, MARGIN = 0.9, 0.05, 0.05
# Riley's advice when nothing is known: 15% of the largest possible R-squared.
UNKNOWN_R2 = 0.15
# The published formulas use 1.96, and sizes must match them to the patient.
_Z = 1.96
_QUANTILES = (np.arange(50_000) + 0.5) / 50_000

# Values of logit(risk), and the share of patients at each.
Scores = tuple[Floats, Floats]


def largest_r2(shares: Sequence[float]) -> float:
    """The Cox-Snell R-squared of a perfect model, for these shares of the outcome's levels."""
    return -math.expm1(2 * sum(share * math.log(share) for share in shares))


def r2_from_nagelkerke(nagelkerke: float, shares: Sequence[float]) -> float:
    """Cox-Snell's R-squared, to three figures as in pmsampsize."""
    return float(f"{nagelkerke * largest_r2(shares):.3g}")


def normal_scores(mean: float, sd: float) -> Scores:
    return mean + sd * ndtri(_QUANTILES), np.full(len(_QUANTILES), 1 / len(_QUANTILES))


def beta_scores(first: float, second: float) -> Scores:
    """For risks that follow a beta distribution."""
    quantiles = _QUANTILES.reshape(-1, 5).mean(axis=1)
    risks = betaincinv(first, second, quantiles).clip(1e-15, 1 - 1e-15)
    return logit(risks), np.full(len(risks), 1 / len(risks))


def scores_from_auroc(auroc: float, prevalence: float) -> Scores:
    """For a calibrated model whose score is normal, with one variance, in both classes."""
    gap = math.sqrt(2) * float(ndtri(auroc))
    others, shares = normal_scores(float(logit(prevalence)) - gap**2 / 2, gap)
    return np.r_[others, others + gap**2], np.r_[(1 - prevalence) * shares, prevalence * shares]


def r2_from_auroc(auroc: float, prevalence: float) -> float:
    scores, shares = scores_from_auroc(auroc, prevalence)
    loss = float(shares @ (np.logaddexp(0, scores) - expit(scores) * scores))
    return 1 - (1 - largest_r2([prevalence, 1 - prevalence])) * math.exp(2 * loss)


def _for_shrinkage(parameters: int, r2: float, shrinkage: float) -> float:
    return parameters / ((shrinkage - 1) * math.log1p(-r2 / shrinkage))


def for_overfitting(parameters: int, r2: float) -> int:
    """Criterion 1: effects need shrinking by at most 10%."""
    return math.ceil(_for_shrinkage(parameters, r2, SHRINKAGE))


def for_overfitting_of_pairs(parameters: int, nagelkerke: float, shares: Sequence[float]) -> int:
    """Criterion 1 for each pair of classes, among the patients in that pair (Pate's extension)."""
    needs = []
    for first, second in combinations(shares, 2):
        both = first + second
        r2 = r2_from_nagelkerke(nagelkerke, [first / both, second / both])
        needs.append(_for_shrinkage(parameters, r2, SHRINKAGE) / both)
    return math.ceil(max(needs))


def for_optimism(parameters: int, r2: float, shares: Sequence[float]) -> int:
    """Criterion 2: Nagelkerke's apparent R-squared is at most 0.05 too high."""
    shrinkage = r2 / (r2 + OPTIMISM * largest_r2(shares))
    return math.ceil(_for_shrinkage(parameters * (len(shares) - 1), r2, shrinkage))


def for_overall_risk(shares: Sequence[float]) -> int:
    """Criterion 3: the share of every class is known to within 0.05, all at once."""
    critical = _Z**2 if len(shares) == 2 else float(chdtri(1, 0.05 / len(shares)))
    return math.ceil(max(critical * share * (1 - share) for share in shares) / MARGIN**2)


def for_observed_over_expected(prevalence: float, *, width: float) -> int:
    """Validation: a 95% interval of this width about an O/E of 1."""
    return math.ceil((1 - prevalence) / (prevalence * (math.asinh(width / 2) / _Z) ** 2))


def for_slope(scores: Scores, *, width: float) -> int:
    """Validation: a 95% interval of this width about a calibration slope of 1."""
    score, shares = scores
    information = shares * expit(score) * expit(-score)
    centred = score - information @ score / information.sum()
    return math.ceil((2 * _Z / width) ** 2 / float(information @ centred**2))


def for_auroc(auroc: float, prevalence: float, *, width: float) -> int:
    """Validation: a 95% interval of this width, by Newcombe's variance solved for n."""
    shape = (1 - auroc) / (2 - auroc) + auroc / (1 + auroc)
    scale = auroc * (1 - auroc) / (prevalence * (1 - prevalence) * (width / (2 * _Z)) ** 2)
    half = scale * shape / 4
    return math.ceil(half + math.sqrt(half**2 + scale * (1 - shape)))


def largest_r2_of_rate(rate: float, mean_follow_up: float) -> float:
    """The Cox-Snell R-squared of a perfect model of time to an event, at this rate per time."""
    events = rate * mean_follow_up
    return -math.expm1(2 * events * (math.log(events) - 1))


def r2_from_concordance(concordance: float, events: float) -> float:
    """From Harrell's C and the share with an event, by Royston's D and O'Quigley's R-squared."""
    separation = 5.5 * (concordance - 0.5) + 10.26 * (concordance - 0.5) ** 3
    return -math.expm1(-events * math.log1p(math.pi / 8 * separation**2))


def for_time_to_event(
    parameters: int, r2: float, *, rate: float, mean_follow_up: float, horizon: float
) -> tuple[int, int, int]:
    """The three criteria for a time-to-event outcome. The third is for the risk at the horizon."""
    shrinkage = r2 / (r2 + OPTIMISM * largest_r2_of_rate(rate, mean_follow_up))
    # The risk is concave in the rate, so its lower limit lies further off than its upper.
    room = math.log1p(MARGIN * math.exp(rate * horizon)) / horizon
    return (
        for_overfitting(parameters, r2),
        math.ceil(_for_shrinkage(parameters, r2, shrinkage)),
        math.ceil(rate * (_Z / room) ** 2 / mean_follow_up),
    )


def for_share(share: float, *, width: float) -> int:
    """Enough to know a sensitivity or a specificity with a Wald interval this wide (Buderer)."""
    return math.ceil(share * (1 - share) * (2 * _Z / width) ** 2)


def for_share_above(share: float, least: float, *, power: float) -> int:
    """Enough for a two-sided score test at 5% to find that a share is above `least`."""
    spread = _Z * math.sqrt(least * (1 - least)) + ndtri(power) * math.sqrt(share * (1 - share))
    return math.ceil(float(spread / (share - least)) ** 2)
