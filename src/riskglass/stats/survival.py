"""Censored follow-up: Kaplan-Meier, Aalen-Johansen, and weights that make up for censoring.

A `status` says how follow-up ended. An event comes before a censoring at the same time.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from riskglass.core.records import Flags, Floats, Ints
from riskglass.stats.summaries import quantile
from riskglass.stats.uncertainty import Clusters

CENSORED, EVENT, COMPETING = 0, 1, 2
# A model of censoring can give one patient a weight that swamps the rest. None gets more than this
# multiple of the Kaplan-Meier weight.
_MOST_RELATIVE_WEIGHT = 10.0
# Hazards of censoring are seldom proportional: a study closes on one day. So each fifth of the
# scores has its own baseline, or larger parts do if that leaves too few followed to the horizon.
_MOST_STRATA, _LEAST_FOLLOWED = 5, 10


@dataclass(frozen=True)
class StepFunction:
    """`values[0]` until the first of the rising `times`, then each further value from its time."""

    times: Floats
    values: Floats

    def at(self, time: Floats | float) -> Floats:
        return np.asarray(self.values[np.searchsorted(self.times, time, side="right")])

    def before(self, time: Floats | float) -> Floats:
        return np.asarray(self.values[np.searchsorted(self.times, time)])


def _onward(totals: Floats) -> Floats:
    """The sum of each total and all later ones."""
    return np.asarray(totals[::-1].cumsum(axis=0)[::-1])


def _earlier(totals: Floats, starts: Ints) -> Floats:
    """The sum of the totals before each in its stratum. A new stratum begins at `starts`."""
    parts = np.split(totals, starts)
    return np.concatenate([np.r_[0 * part[:1], part[:-1].cumsum(axis=0)] for part in parts])


def _later(totals: Floats, starts: Ints) -> Floats:
    return _earlier(totals[::-1], len(totals) - starts[::-1])[::-1]


def _over(above: Floats, below: Floats) -> Floats:
    return np.asarray(np.divide(above, below, out=np.zeros(len(above)), where=below > 0))


def _hazards(time: Floats, status: Ints, weight: Floats | None) -> tuple[Floats, Floats]:
    """The times, and the share of those at risk who end at each with each status: (3, times)."""
    weight = np.ones(len(time)) if weight is None else weight
    counted = weight > 0
    times, place = np.unique(time[counted], return_inverse=True)
    cells = np.bincount(status[counted] * len(times) + place, weight[counted], 3 * len(times))
    censored, events, competing = cells.reshape(3, -1).astype(float)
    at_risk = _onward(censored + events + competing)
    left = np.r_[at_risk[1:], 0.0] + censored
    return times, np.array([_over(censored, left), events / at_risk, competing / at_risk])


def _product_limit(times: Floats, hazard: Floats) -> StepFunction:
    return StepFunction(times, np.r_[1.0, np.cumprod((1 - hazard).clip(0))])


def kaplan_meier(time: Floats, status: Ints, *, weight: Floats | None = None) -> StepFunction:
    """The share of patients who have had no event of any kind.

    >>> float(kaplan_meier(np.array([1.0, 2, 3, 4]), np.array([1, 0, 1, 0])).at(3))
    0.375
    """
    times, hazards = _hazards(time, status, weight)
    return _product_limit(times, hazards[EVENT] + hazards[COMPETING])


def aalen_johansen(time: Floats, status: Ints, *, weight: Floats | None = None) -> StepFunction:
    """The cumulative incidence of the event. Without competing events, 1 - Kaplan-Meier."""
    times, hazards = _hazards(time, status, weight)
    free = _product_limit(times, hazards[EVENT] + hazards[COMPETING]).values[:-1]
    return StepFunction(times, np.r_[0.0, np.cumsum(free * hazards[EVENT])].clip(max=1))


def reverse_kaplan_meier(
    time: Floats, status: Ints, *, weight: Floats | None = None
) -> StepFunction:
    """The share of patients who would still be followed, had none had an event."""
    times, hazards = _hazards(time, status, weight)
    return _product_limit(times, hazards[CENSORED])


def median_follow_up(time: Floats, status: Ints, *, weight: Floats | None = None) -> float:
    """By reverse Kaplan-Meier. NaN if that curve stays above a half."""
    followed = reverse_kaplan_meier(time, status, weight=weight)
    reached = followed.times[followed.values[1:] <= 0.5 + 1e-12]
    return float(reached[0]) if len(reached) else math.nan


@dataclass(frozen=True)
class Censoring:
    """Inverse probability of censoring weights for the status at a horizon.

    `weights` is 0 for a row that was `lost` before the horizon. Any other row also stands for the
    like rows that were lost. The other fields serve `with_estimation`.
    """

    weights: Floats
    lost: Flags
    # The times are listed stratum by stratum, and each but the first begins at one of `starts`.
    starts: Ints
    # The row's place among the times, its hazard of censoring against others', and its own weight.
    place: Ints
    relative: Floats
    counts: Floats
    # At each time: the hazard of censoring, and what one more censoring would add to its total.
    hazard: Floats
    leverage: Floats

    def with_estimation(self, influence: Floats) -> Floats:
        """Add what each row does to (rows, statistics) through the weights of the other rows.

        The coefficients of a Cox model of censoring count as known, which errs on the wide side.
        """
        rows = np.arange(len(self.place))
        by_time = sparse.csr_array((self.relative, (self.place, rows))) @ influence
        later = _later(by_time, self.starts) * self.leverage[:, None]
        expected = later * self.hazard[:, None]
        passed = _earlier(expected, self.starts)[self.place]
        own = self.lost[:, None] * (later[self.place] - (self.relative * expected[self.place].T).T)
        return np.asarray(influence + self.counts[:, None] * (own - (self.relative * passed.T).T))


def _strata(score: Floats, followed: Flags, counts: Floats) -> Ints:
    for parts in range(_MOST_STRATA, 1, -1):
        cuts = quantile(score, np.arange(1, parts) / parts, weight=counts)
        stratum = np.unique(np.searchsorted(cuts, score), return_inverse=True)[1]
        if np.bincount(stratum, followed * counts).min() >= _LEAST_FOLLOWED:
            return stratum
    return np.zeros(len(score), dtype=np.int64)


def censoring(
    time: Floats,
    status: Ints,
    *,
    horizon: float,
    weight: Floats | None = None,
    score: Floats | None = None,
) -> Censoring:
    """By reverse Kaplan-Meier or, given each row's `score` in one, by a Cox model of censoring.

    >>> censoring(np.array([1.0, 2, 3, 4]), np.array([1, 0, 1, 0]), horizon=4).weights
    array([1. , 0. , 1.5, 1.5])
    """
    counts = np.ones(len(time)) if weight is None else weight
    lost, end = (status == CENSORED) & (time < horizon), time.clip(max=horizon)
    place = np.unique(end, return_inverse=True)[1]
    relative, starts, most = np.ones(len(time)), np.zeros(0, dtype=np.int64), np.inf
    if score is not None:
        relative, stratum = np.exp(score - score.max()), _strata(score, time >= horizon, counts)
        cells, place = np.unique(stratum * len(time) + place, return_inverse=True)
        starts = np.flatnonzero(np.diff(cells // len(time))) + 1
        followed = reverse_kaplan_meier(time, status, weight=weight).before(end)
        most = np.log(_MOST_RELATIVE_WEIGHT / followed.clip(1e-12))

    def total(mass: Floats) -> Floats:
        return np.bincount(place, mass).astype(float)

    plain, scored = (
        _later(total(m), starts) + total(m * lost) for m in (counts, counts * relative)
    )
    leaving = total(counts * lost)
    staying = 1 - _over(leaving, plain)
    steps = -np.log(staying, out=np.zeros(len(staying)), where=staying > 0)
    logs = np.minimum(relative * _earlier(steps * _over(plain, scored), starts)[place], most)
    hazard, leverage = _over(leaving, scored), _over(np.ones(len(scored)), scored * staying)
    return Censoring(np.exp(logs) * ~lost, lost, starts, place, relative, counts, hazard, leverage)


@dataclass(frozen=True, kw_only=True)
class CensoredClusters(Clusters):
    """Rows weighted for censoring, whose variances allow for the weights' being estimated.

    Given these, every estimator of a yes/no outcome estimates its measure at the horizon.
    `sampled` are the same rows before they were weighted, for estimators that take the follow-up.
    """

    censoring: Censoring
    time: Floats
    status: Ints
    horizon: float
    sampled: Clusters

    @classmethod
    def at_horizon(
        cls,
        time: Floats,
        status: Ints,
        patients: Clusters,
        *,
        horizon: float,
        score: Floats | None = None,
    ) -> Self:
        found = censoring(time, status, horizon=horizon, weight=patients.weight, score=score)
        held = {name: getattr(patients, name) for name in Clusters.__dataclass_fields__}
        held["row_weight"] = patients.row_weight * found.weights
        return cls(
            **held, censoring=found, time=time, status=status, horizon=horizon, sampled=patients
        )

    def covariance(self, influence: Floats | sparse.csr_array, *, linear_map: Floats) -> Floats:
        whole = self.censoring.with_estimation(np.asarray(influence @ linear_map.T))
        return super().covariance(whole, linear_map=np.eye(len(linear_map)))


def vickers_net_benefit(called: Flags, threshold: float, patients: CensoredClusters) -> float:
    """From the cumulative incidence among those who are called positive, with no weighting."""
    weight = patients.sampled.weight
    if not (share := float(weight @ called / weight.sum())):
        return 0.0
    incidence = aalen_johansen(patients.time, patients.status, weight=weight * called)
    return share * (float(incidence.at(patients.horizon)) - threshold) / (1 - threshold)
