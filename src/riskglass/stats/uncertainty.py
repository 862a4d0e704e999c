"""Intervals whose unit is the patient.

A statistic's influence says how far each entry moves it. Summed within patients, its sum of
squares is the variance that a bootstrap of patients would find (the infinitesimal jackknife),
without the resampling. `Patients.covariance` is the one place where that sum is taken. An entry's
influence is also the statistic's derivative by the log of its weight, so strata, sampling units
and the error in estimated weights all belong there.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import chdtrc, expit, logit, ndtr

from riskglass.core.records import Estimate, Flags, Floats, Ints
from riskglass.stats.proportions import UNDETERMINED, Z, wilson

# With fewer patients than this on one side, an observed variance is not to be trusted.
FEW = 5
# A variance below this is rounding error.
NO_VARIANCE = 1e-24


def as_counts(weights: Floats) -> Floats:
    """Weights in a unit in which no row stands for less than one."""
    return np.asarray(weights / weights.min(where=weights > 0, initial=1), dtype=float)


@dataclass(frozen=True)
class Clusters:
    """Whose each entry is, and how much it counts.

    An entry is one prediction for a row. A row that was predicted in several `repeats` of a
    validation shares its `row_weight` among them. Every variance is multiplied by `inflation`.
    """

    number: Ints
    row_weight: Floats
    repeats: Ints
    inflation: float = 1.0

    @classmethod
    def of(
        cls,
        patient: Ints,
        *,
        row: Ints | None = None,
        weight: Floats | None = None,
        inflation: float = 1.0,
    ) -> Self:
        """For each entry: its patient, its row and that row's sampling or censoring weight."""
        number = np.unique(patient, return_inverse=True)[1]
        row_weight = np.ones(len(patient)) if weight is None else as_counts(weight)
        repeats = np.ones_like(number) if row is None else np.bincount(row)[row]
        return cls(number, row_weight, repeats, inflation)

    @classmethod
    def independent(cls, rows: int, *, weight: Floats | None = None) -> Self:
        return cls.of(np.arange(rows), weight=weight)

    def take(self, entries: Ints | Flags) -> "Clusters":
        return Clusters(
            self.number[entries], self.row_weight[entries], self.repeats[entries], self.inflation
        )

    @cached_property
    def weight(self) -> Floats:
        """How much each entry counts."""
        return self.row_weight / self.repeats

    @cached_property
    def counted(self) -> Flags:
        return self.row_weight > 0

    @property
    def clustered(self) -> bool:
        """Whether any patient counts as more than one row."""
        return bool(self.totals(self.weight).max() > 1 + 1e-9)

    def totals(self, values: Floats) -> Floats:
        """The sum over each patient's entries."""
        return np.asarray(np.bincount(self.number, values), dtype=float)

    @cached_property
    def _membership(self) -> sparse.csr_array:
        entries = np.arange(len(self.number))
        return sparse.csr_array((np.ones(len(entries)), (self.number, entries)))

    def covariance(self, influence: Floats | sparse.csr_array, *, linear_map: Floats) -> Floats:
        """The covariance of `linear_map` @ statistics, from their (entries, statistics) influence.

        The map is applied last, so that a sparse influence never becomes a large dense one.
        """
        totals = self._membership @ influence
        return np.asarray(self.inflation * linear_map @ ((totals.T @ totals) @ linear_map.T))

    def variance(self, influence: Floats) -> float:
        return float(self.covariance(influence[:, None], linear_map=np.eye(1))[0, 0])

    def design_effect(self, deviations: Floats) -> float:
        """What a variance must be multiplied by, if it was found by counting weights as rows.

        It is the weight of the rows that these deviations come from, times the inflation. So cases
        that were oversampled, and weigh little, keep their precision.
        """
        squares = self.weight * deviations**2
        usual = np.average(self.row_weight, weights=squares) if squares.any() else 1.0
        return self.inflation * float(usual)

    def count(self, among: Flags) -> int:
        """How many patients have one of these entries, with some weight."""
        return int(np.count_nonzero(np.bincount(self.number[among & self.counted])))

    def effective(self, among: Flags) -> float:
        """How many patients these entries are worth if each patient's are all alike (Kish)."""
        totals = self.totals(self.weight * among)
        total = float(totals.sum())
        if not total:
            return 0.0
        alike = total**2 / float(totals @ totals) / self.inflation
        return min(alike, total / self.design_effect(among.astype(float)))

    @property
    def unseen(self) -> float:
        """The largest share of patients of some kind that could have been missed by chance."""
        return wilson(0.0, self.effective(self.counted)).high


@dataclass(frozen=True)
class Statistic:
    """A value, and each entry's influence on it."""

    value: float
    influence: Floats

    def __sub__(self, other: "Statistic") -> "Statistic":
        return Statistic(self.value - other.value, self.influence - other.influence)


def ratio(above: Floats | Flags, below: Floats | Flags, patients: Clusters) -> Statistic:
    """One weighted total divided by another."""
    total = float(patients.weight @ below)
    if total <= 0:
        return Statistic(math.nan, np.zeros(len(below)))
    value = float(patients.weight @ above) / total
    return Statistic(value, patients.weight * (above - value * below) / total)


def mean(values: Floats | Flags, patients: Clusters) -> Statistic:
    return ratio(values, np.ones(len(values)), patients)


def wald(value: float, variance: float) -> Estimate:
    half = Z * math.sqrt(variance)
    return Estimate(estimate=value, low=value - half, high=value + half)


def two_sided_p(z: float) -> float:
    return float(2 * ndtr(-abs(z)))


def holm(p: Sequence[float]) -> list[float]:
    """Holm's p-values, which allow for the number of tests. NaN counts as a test and stays NaN.

    >>> holm([0.04, 0.01, 0.03])
    [0.06, 0.03, 0.06]
    """
    order = np.argsort(p)
    adjusted = np.maximum.accumulate(np.sort(p) * np.arange(len(p), 0, -1)).clip(max=1)
    return [float(each) for each in adjusted[np.argsort(order)]]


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
    patients: Clusters,
    *,
    interval: Callable[[float, float], Estimate] = wilson,
) -> Estimate:
    """The share of hits among some entries, with an interval for their effective number.

    That number is the count itself for independent patients, and never more than it would be if
    a patient's rows were independent.
    """
    found = ratio(hit & among, among, patients)
    if math.isnan(found.value):
        return UNDETERMINED
    variance = patients.variance(found.influence)
    rarer = min(patients.count(hit & among), patients.count(~hit & among))
    size = float(patients.weight @ among) / patients.design_effect(among * (hit - found.value))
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
