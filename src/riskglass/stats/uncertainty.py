"""Intervals whose unit is the patient.

A statistic's influence says how far each entry moves it. Summed within patients, its sum of
squares is the variance that a bootstrap of patients would find (the infinitesimal jackknife),
without the resampling.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtrc, expit, logit, ndtr

from riskglass.core.estimate import Estimate
from riskglass.core.records import Flags, Floats, Ints
from riskglass.stats.proportions import UNDETERMINED, Z, wilson

# With fewer patients than this on one side, an observed variance is not to be trusted.
FEW = 5
# A variance below this is rounding error.
NO_VARIANCE = 1e-24


@dataclass(frozen=True)
class Patients:
    """Whose each entry is, and how much it counts: a row's entries have a total `weight` of 1.

    Every variance is multiplied by `inflation`.
    """

    number: Ints
    weight: Floats
    inflation: float = 1.0

    @classmethod
    def of(cls, patient: Ints, *, row: Ints | None = None, inflation: float = 1.0) -> Self:
        number = np.unique(patient, return_inverse=True)[1]
        weight = np.ones(len(patient)) if row is None else 1 / np.bincount(row)[row]
        return cls(number, weight, inflation)

    @classmethod
    def independent(cls, rows: int) -> Self:
        return cls(np.arange(rows), np.ones(rows))

    def totals(self, values: Floats) -> Floats:
        """The sum over each patient's entries."""
        return np.asarray(np.bincount(self.number, values), dtype=float)

    def variance(self, influence: Floats) -> float:
        return self.inflation * float(np.square(self.totals(influence)).sum())

    def count(self, among: Flags) -> int:
        """How many patients have one of these entries."""
        return int(np.count_nonzero(np.bincount(self.number[among])))

    def effective(self, among: Flags) -> float:
        """How many patients these entries are worth if each patient's are all alike (Kish)."""
        totals = self.totals(self.weight * among)
        rows = float(totals.sum())
        return min(rows, rows**2 / float(totals @ totals)) / self.inflation if rows else 0.0

    @property
    def unseen(self) -> float:
        """The largest share of patients of some kind that could have been missed by chance."""
        return wilson(0.0, self.effective(self.weight > 0)).high


@dataclass(frozen=True)
class Statistic:
    """A value, and each entry's influence on it."""

    value: float
    influence: Floats

    def __sub__(self, other: "Statistic") -> "Statistic":
        return Statistic(self.value - other.value, self.influence - other.influence)


def ratio(above: Floats | Flags, below: Floats | Flags, patients: Patients) -> Statistic:
    """One weighted total divided by another."""
    total = float(patients.weight @ below)
    if total <= 0:
        return Statistic(math.nan, np.zeros(len(below)))
    value = float(patients.weight @ above) / total
    return Statistic(value, patients.weight * (above - value * below) / total)


def mean(values: Floats | Flags, patients: Patients) -> Statistic:
    return ratio(values, np.ones(len(values)), patients)


def wald(value: float, variance: float) -> Estimate:
    half = Z * math.sqrt(variance)
    return Estimate(estimate=value, low=value - half, high=value + half)


def two_sided_p(z: float) -> float:
    return float(2 * ndtr(-abs(z)))


@dataclass(frozen=True)
class ChiSquared:
    """A test. With no degrees of freedom there is nothing to test, and `p` is NaN."""

    chi_squared: float
    df: int
    p: float

    @classmethod
    def of(cls, chi_squared: float, df: int) -> Self:
        return cls(chi_squared, df, float(chdtrc(df, max(chi_squared, 0))) if df else math.nan)


def on_log_scale(value: float, variance: float) -> Estimate:
    """A Wald interval that stays above 0."""
    if not value > 0:
        return Estimate(estimate=value, low=value, high=value)
    factor = math.exp(min(Z * math.sqrt(variance) / value, 700))
    return Estimate(estimate=value, low=value / factor, high=value * factor)


def on_logit_scale(value: float, variance: float) -> Estimate:
    """A Wald interval that stays between 0 and 1."""
    if not 0 < value < 1:
        return Estimate(estimate=value, low=value, high=value)
    half = Z * math.sqrt(variance) / (value * (1 - value))
    low, high = expit(logit(value) - half), expit(logit(value) + half)
    return Estimate(estimate=value, low=min(low, value), high=max(high, value))


def mapped(estimate: Estimate, rising: Callable[[float], float]) -> Estimate:
    """The same estimate on another scale."""
    return Estimate(
        estimate=rising(estimate.estimate), low=rising(estimate.low), high=rising(estimate.high)
    )


def share(
    hit: Flags,
    among: Flags,
    patients: Patients,
    *,
    interval: Callable[[float, float], Estimate] = wilson,
) -> Estimate:
    """The share of hits among some entries, with an interval for their effective number.

    That number is the count itself for independent patients, and never more than the rows.
    """
    found = ratio(hit & among, among, patients)
    if math.isnan(found.value):
        return UNDETERMINED
    variance = patients.variance(found.influence)
    rarer = min(patients.count(hit & among), patients.count(~hit & among))
    size = float(patients.weight @ among) / patients.inflation
    if variance > NO_VARIANCE:
        size = min(size, found.value * (1 - found.value) / variance)
    if rarer < FEW or variance <= NO_VARIANCE:
        size = min(size, patients.effective(among))
    return interval(found.value, size)


def average(estimates: Sequence[Estimate]) -> Estimate:
    """The mean of independent estimates, keeping the skew of their intervals (Newcombe's way)."""
    if not estimates:
        return UNDETERMINED
    count = len(estimates)
    value = sum(each.estimate for each in estimates) / count
    below = math.hypot(*(each.estimate - each.low for each in estimates)) / count
    above = math.hypot(*(each.high - each.estimate for each in estimates)) / count
    return Estimate(estimate=value, low=value - below, high=value + above)


def difference(first: Estimate, second: Estimate) -> Estimate:
    """First minus second, for independent estimates, in the same way."""
    value = first.estimate - second.estimate
    below = math.hypot(first.estimate - first.low, second.high - second.estimate)
    above = math.hypot(first.high - first.estimate, second.estimate - second.low)
    return Estimate(estimate=value, low=value - below, high=value + above)
