"""Rubin's rules: one estimate and its uncertainty from the fits to several imputed tables."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from riskglass.core.records import Estimate, Floats
from riskglass.stats.uncertainty import t_widening


@dataclass(frozen=True)
class Pooled:
    """Any model's coefficients, with their covariance `within` and `between` imputations.

    `complete_df` is the residual degrees of freedom had nothing been missing. From a single fit,
    intervals and tests are the usual Wald ones, with a survey's `design_df` if it has one.

    >>> pooled = pool([np.array([0.4]), np.array([0.6])], [np.array([[0.01]])] * 2)
    >>> pooled.estimates.tolist(), pooled.variances.round(6).tolist()
    ([0.5], [0.04])
    """

    estimates: Floats
    within: Floats
    between: Floats
    imputations: int
    complete_df: float = math.inf
    design_df: float = math.inf

    @property
    def _added(self) -> Floats:
        """The covariance that is due to the missing values."""
        return (1 + 1 / self.imputations) * self.between

    @property
    def variances(self) -> Floats:
        return np.diag(self.within + self._added)

    def _share_added(self, place: int) -> float:
        return float(self._added[place, place] / self.variances[place])

    def df(self, place: int) -> float:
        """Barnard and Rubin's degrees of freedom."""
        if self.imputations == 1:
            return self.design_df
        share, complete = self._share_added(place), self.complete_df
        inverse = share**2 / (self.imputations - 1)
        if math.isfinite(complete):
            inverse += (complete + 3) / ((complete + 1) * complete * (1 - share))
        return 1 / inverse if inverse else math.inf

    def missing_information(self, place: int) -> float:
        """The fraction of the information on a coefficient that the missing values took away."""
        share = self._share_added(place)
        return share + (1 - share) * 2 / (self.df(place) + 3)

    def interval(self, place: int) -> Estimate:
        value = float(self.estimates[place])
        reach = stats.t.ppf(0.975, self.df(place)) * math.sqrt(self.variances[place])
        return Estimate(estimate=value, low=value - reach, high=value + reach)

    def p(self, places: Sequence[int]) -> float:
        """That these coefficients are all 0: a t test, or Li, Raghunathan and Rubin's D1."""
        if len(places) == 1:
            (place,) = places
            size = abs(self.estimates[place]) / math.sqrt(self.variances[place])
            return float(2 * stats.t.sf(size, self.df(place)))
        tested, count = np.ix_(places, places), len(places)
        errors = np.sqrt(np.diag(self.within[tested]))
        scale, z = np.outer(errors, errors), self.estimates[list(places)] / errors
        precision = np.linalg.pinv(self.within[tested] / scale)
        increase = float(np.trace(self._added[tested] / scale @ precision)) / count
        statistic, spare = z @ precision @ z / (1 + increase), count * (self.imputations - 1)
        if count > self.design_df:
            return math.nan
        if increase < 1e-6 and math.isinf(self.design_df):
            return float(stats.chi2.sf(statistic, count))
        if increase < 1e-6:
            return float(stats.f.sf(statistic / count, count, self.design_df))
        df = spare * (1 + 1 / count) * (1 + 1 / increase) ** 2 / 2
        if spare > 4:
            df = 4 + (spare - 4) * (1 + (1 - 2 / spare) / increase) ** 2
        return float(stats.f.sf(statistic / count, count, min(df, self.design_df)))


def pool(
    estimates: Sequence[Floats],
    covariances: Sequence[Floats],
    *,
    complete_df: float = math.inf,
    design_df: float = math.inf,
) -> Pooled:
    """From each imputation's vector of coefficients and their covariance matrix.

    A survey's covariances come widened for its `design_df`, as `Clusters` gives them.
    """
    mean = np.mean(estimates, axis=0)
    spread = np.array(estimates) - mean
    between = spread.T @ spread / max(len(spread) - 1, 1)
    within = np.mean(covariances, axis=0) / t_widening(design_df)
    return Pooled(mean, within, between, len(spread), min(complete_df, design_df), design_df)
