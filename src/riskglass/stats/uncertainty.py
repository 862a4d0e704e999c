"""Intervals whose unit is the patient.

A statistic's influence says how far each entry moves it. Summed within patients, its sum of
squares is the variance that a bootstrap of patients would find (the infinitesimal jackknife),
without the resampling. `Clusters.covariance` is the one place where that sum is taken. An entry's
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
from scipy.special import chdtrc, expit, fdtrc, logit, stdtr, stdtrit

from riskglass.core.records import Estimate, Flags, Floats, Ints
from riskglass.stats.proportions import UNDETERMINED, Z, wilson

# With fewer patients than this on one side, an observed variance is not to be trusted.
FEW = 5
# A variance below this is rounding error.
NO_VARIANCE = 1e-24


def as_counts(weights: Floats) -> Floats:
    """Weights in a unit in which no row stands for less than one."""
    return np.asarray(weights / weights.min(where=weights > 0, initial=1), dtype=float)


def t_widening(df: float) -> float:
    """What a variance is multiplied by for a normal 95% interval to become Student's."""
    return 1.0 if math.isinf(df) else float(stdtrit(df, 0.975) / Z) ** 2


@dataclass(frozen=True)
class SurveyDesign:
    """Each entry's stratum and primary sampling unit, and that stratum's number of PSUs.

    The number is the whole survey's, so any of the entries are a subpopulation of it.
    """

    stratum: Ints
    psu: Ints
    stratum_size: Ints

    def take(self, entries: Ints | Flags) -> "SurveyDesign | None":
        """None within a single PSU, where only patients vary."""
        psu = self.psu[entries]
        if not len(psu) or not np.ptp(psu):
            return None
        return SurveyDesign(self.stratum[entries], psu, self.stratum_size[entries])

    @cached_property
    def _layout(self) -> tuple[sparse.csr_array, Ints, Ints]:
        """Which entries each PSU has, each PSU's stratum, and each stratum's size."""
        _, first, psu = np.unique(self.psu, return_index=True, return_inverse=True)
        _, own, stratum = np.unique(self.stratum[first], return_index=True, return_inverse=True)
        return membership(psu), stratum, self.stratum_size[first][own]

    @cached_property
    def degrees_of_freedom(self) -> int:
        """PSUs minus strata. A stratum costs none if it has one PSU, or one that is empty."""
        _, stratum, size = self._layout
        each = np.minimum(np.bincount(stratum), np.maximum(size - 1, 1))
        return max(min(int(each.sum()), len(stratum) - 1), 1)

    def covariance(self, influence: Floats | sparse.csr_array, *, linear_map: Floats) -> Floats:
        """Taylor linearisation, for PSUs drawn with replacement within strata.

        A lone PSU is set against the whole sample, as with R's survey.lonely.psu = "adjust".
        """
        members, stratum, size = self._layout
        totals = np.asarray((members @ influence) @ linear_map.T)
        means = (membership(stratum) @ totals) * ((size > 1) / size)[:, None]
        centred, factor = totals - means[stratum], size / np.maximum(size - 1, 1)
        # A PSU with none of these entries has a total of zero.
        empty = factor * (size - np.bincount(stratum))
        return np.asarray((centred.T * factor[stratum]) @ centred + (means.T * empty) @ means)


def membership(group: Ints, groups: int | None = None) -> sparse.csr_array:
    """(groups, rows): the matrix that adds up the rows of each group."""
    shape = None if groups is None else (groups, len(group))
    return sparse.csr_array((np.ones(len(group)), (group, np.arange(len(group)))), shape)


@dataclass(frozen=True)
class Clusters:
    """Whose each entry is, and how much it counts.

    An entry is one prediction for a row. A row that was predicted in several `repeats` of a
    validation shares its `row_weight` among them. Every variance is multiplied by `inflation`.
    With a `survey`, variances are between its PSUs, and are widened for its degrees of freedom.
    """

    number: Ints
    row_weight: Floats
    repeats: Ints
    inflation: float = 1.0
    survey: SurveyDesign | None = None

    @classmethod
    def of(
        cls,
        patient: Ints,
        *,
        row: Ints | None = None,
        weight: Floats | None = None,
        inflation: float = 1.0,
        survey: SurveyDesign | None = None,
    ) -> Self:
        """For each entry: its patient, its row and that row's sampling or censoring weight."""
        number = np.unique(patient, return_inverse=True)[1]
        row_weight = np.ones(len(patient)) if weight is None else as_counts(weight)
        repeats = np.ones_like(number) if row is None else np.bincount(row)[row]
        return cls(number, row_weight, repeats, inflation, survey)

    @classmethod
    def independent(cls, rows: int, *, weight: Floats | None = None) -> Self:
        return cls.of(np.arange(rows), weight=weight)

    def take(self, entries: Ints | Flags) -> "Clusters":
        taken = self.number[entries], self.row_weight[entries], self.repeats[entries]
        return Clusters(*taken, self.inflation, self.survey and self.survey.take(entries))

    @cached_property
    def weight(self) -> Floats:
        """How much each entry counts."""
        return self.row_weight / self.repeats

    @cached_property
    def counted(self) -> Flags:
        return self.row_weight > 0

    @property
    def clustered(self) -> bool:
        """Whether any patient counts as more than one row, or was sampled by a survey's design."""
        return bool(self.survey or self.totals(self.weight).max() > 1 + 1e-9)

    @property
    def design_df(self) -> float:
        """A survey's degrees of freedom. Without one, intervals are normal."""
        return self.survey.degrees_of_freedom if self.survey else math.inf

    @property
    def degrees_of_freedom(self) -> int:
        """For an F test: a survey's, or one fewer than there are patients."""
        return self.survey.degrees_of_freedom if self.survey else self.count(self.counted) - 1

    @property
    def bessel(self) -> float:
        """n / (n - 1) for the patients. A survey's variance has that factor for its PSUs."""
        return 1.0 if self.survey else 1 + 1 / max(self.degrees_of_freedom, 1)

    def totals(self, values: Floats) -> Floats:
        """The sum over each patient's entries."""
        return np.asarray(np.bincount(self.number, values), dtype=float)

    @cached_property
    def _members(self) -> sparse.csr_array:
        return membership(self.number)

    def covariance(self, influence: Floats | sparse.csr_array, *, linear_map: Floats) -> Floats:
        """The covariance of `linear_map` @ statistics, from their (entries, statistics) influence.

        The map is applied last, so that a sparse influence never becomes a large dense one.
        """
        if self.survey:
            between = self.survey.covariance(influence, linear_map=linear_map)
            return self.inflation * t_widening(self.design_df) * between
        totals = self._members @ influence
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


def two_sided_p(z: float, design_df: float = math.inf) -> float:
    """From a variance of `Clusters`. With a survey's degrees of freedom, it is Student's."""
    return float(2 * stdtr(design_df, -abs(z) * math.sqrt(t_widening(design_df))))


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
    def of(cls, chi_squared: float, df: int, design_df: float = math.inf) -> Self:
        """With a survey's degrees of freedom, the P value is that of an F test."""
        if df and math.isfinite(design_df):
            statistic = max(chi_squared, 0) * t_widening(design_df) / df
            return cls(
                chi_squared,
                df,
                float(fdtrc(df, design_df, statistic)) if df <= design_df else math.nan,
            )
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
