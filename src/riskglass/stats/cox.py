"""Cox regression, and Fine and Gray's where some rows end in a competing event.

For cause-specific hazards, give the competing events as censored.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from riskglass.core.records import Flags, Floats, Ints
from riskglass.stats.logistic import Likelihood, maximise, repeats_earlier
from riskglass.stats.summaries import mean_and_variance
from riskglass.stats.survival import (
    CENSORED,
    COMPETING,
    EVENT,
    StepFunction,
    kaplan_meier,
    reverse_kaplan_meier,
)
from riskglass.stats.uncertainty import ChiSquared, Clusters, membership

Ties = Literal["breslow", "efron"]
# Scores further than this below the highest would leave a risk set with no weight at all.
_WIDEST = 200.0


class RiskSets:
    """Who is at risk at each event. Every sum over them is a cumulative sum over time.

    After a competing event a row stays at risk, with the chance that it would still be followed.
    Efron's method counts tied rows, as R does, so only Breslow's takes a weight as copies.
    """

    def __init__(
        self, time: Floats, status: Ints, weight: Floats | None = None, *, ties: Ties = "breslow"
    ) -> None:
        self.weight = np.ones(len(time)) if weight is None else weight
        self.event: Flags = (status == EVENT) & (self.weight > 0)
        self.times = np.unique(time[self.event])
        # How many of the events' times each row was followed to.
        self._reached = np.searchsorted(self.times, time, side="right")
        self._followed = np.ones(len(self.times))
        self._stays: Floats | None = None
        if (status == COMPETING).any():
            followed = reverse_kaplan_meier(time, status, weight=weight)
            self._followed = followed.before(self.times)
            self._stays = (status == COMPETING) / followed.before(time).clip(1e-12)
        # The likelihood has one term for each event: its time, its mass and Efron's fraction.
        self.rows = np.flatnonzero(self.event)[np.argsort(time[self.event], kind="stable")]
        self.place = self._reached[self.rows] - 1
        tied = np.bincount(self.place)
        self.mass = (np.bincount(self.place, self.weight[self.rows]) / tied)[self.place]
        earlier = np.arange(len(self.rows)) - (tied.cumsum() - tied)[self.place]
        self._fraction = earlier / tied[self.place] if ties == "efron" else None
        self._by_row = membership(self._reached, len(self.times) + 1)
        self._by_term = membership(self.place, len(self.times))

    def totals(self, values: Floats) -> Floats:
        """For each term, the sum of (rows, k) values over its risk set."""
        sums = (self._by_row @ values)[::-1].cumsum(axis=0)[::-1][1:]
        if self._stays is not None:
            gone = (self._by_row @ (values * self._stays[:, None])).cumsum(axis=0)[:-1]
            sums += self._followed[:, None] * gone
        if self._fraction is None:
            return np.asarray(sums[self.place])
        tied = (self._by_term @ values[self.rows])[self.place]
        return np.asarray(sums[self.place] - self._fraction[:, None] * tied)

    def exposures(self, values: Floats) -> Floats:
        """For each row, the sum of (terms, k) values over the risk sets that it is in."""
        by_time, none = self._by_term @ values, np.zeros((1, values.shape[1]))
        sums = np.r_[none, by_time.cumsum(axis=0)][self._reached]
        if self._stays is not None:
            onward = (self._followed[:, None] * by_time)[::-1].cumsum(axis=0)[::-1]
            sums += self._stays[:, None] * np.r_[onward, none][self._reached]
        if self._fraction is not None:
            sums[self.rows] -= (self._by_term @ (self._fraction[:, None] * values))[self.place]
        return np.asarray(sums)

    def at(self, score: Floats) -> "PartialLikelihood":
        shifted = (score - score.max()).clip(-_WIDEST)
        hazard = self.weight * np.exp(shifted)
        return PartialLikelihood(self, shifted, hazard, self.totals(hazard[:, None])[:, 0])

    def baseline_hazard(self, score: Floats) -> StepFunction:
        """Breslow's cumulative hazard at a score of 0."""
        steps = self._by_term @ (self.mass / self.at(score).at_risk) * np.exp(-score.max())
        return StepFunction(self.times, np.r_[0.0, steps.cumsum()])


@dataclass(frozen=True)
class PartialLikelihood:
    """At one score for each row. `hazard` is each row's, weighted; `at_risk` each term's total."""

    sets: RiskSets
    score: Floats
    hazard: Floats
    at_risk: Floats

    @property
    def height(self) -> float:
        sets = self.sets
        own = sets.weight[sets.rows] @ self.score[sets.rows]
        return float(own - sets.mass @ np.log(self.at_risk))

    def expected(self, factor: Floats | float = 1.0) -> Floats:
        """The events expected of each row, with each term multiplied by its `factor`."""
        steps = factor * self.sets.mass / self.at_risk
        return np.asarray(self.hazard * self.sets.exposures(steps[:, None])[:, 0])

    def means(self, columns: Floats) -> Floats:
        """The mean of each column over each term's risk set."""
        return np.asarray(self.sets.totals(self.hazard[:, None] * columns) / self.at_risk[:, None])

    def gradient(self, columns: Floats) -> Floats:
        return np.asarray((self.sets.weight * self.sets.event - self.expected()) @ columns)

    def information(self, columns: Floats, factor: Floats | float = 1.0) -> Floats:
        means = self.means(columns)
        within = (columns.T * self.expected(factor)) @ columns
        return np.asarray(within - (means.T * (factor * self.sets.mass)) @ means)

    def score_residuals(self, columns: Floats, factor: Floats | float = 1.0) -> Floats:
        """Each row's share of the gradient, with each term times its `factor`: (rows, columns)."""
        sets, means = self.sets, self.means(columns)
        steps = (factor * sets.mass / self.at_risk)[:, None]
        residuals = self.hazard[:, None] * sets.exposures(steps * means)
        residuals -= self.expected(factor)[:, None] * columns
        tied = membership(sets.place, len(sets.times)) @ means / np.bincount(sets.place)[:, None]
        own = columns[sets.rows] - tied[sets.place]
        residuals[sets.rows] += (factor * sets.weight[sets.rows])[:, None] * own
        return np.asarray(residuals)


def _likelihood(sets: RiskSets, columns: Floats) -> Likelihood:
    def likelihood(slopes: Floats) -> tuple[float, Floats, Floats]:
        here = sets.at(columns @ slopes)
        return here.height, here.gradient(columns), here.information(columns)

    return likelihood


def ridge_path(
    columns: Floats, sets: RiskSets, penalties: Sequence[float], *, direction: Ints | None = None
) -> list[Floats]:
    """The coefficients of scaled columns, for each penalty on half their sum of squares.

    A `direction` of 1 or -1 fixes a coefficient's sign.
    """
    from scipy.optimize import Bounds, minimize

    def objective(slopes: Floats, penalty: float) -> tuple[float, Floats]:
        here, scale = sets.at(columns @ slopes), sets.mass.sum() + penalty
        return (
            (penalty * float(slopes @ slopes) / 2 - here.height) / scale,
            (penalty * slopes - here.gradient(columns)) / scale,
        )

    bounds = None
    if direction is not None and direction.any():
        bounds = Bounds(np.where(direction > 0, 0, -np.inf), np.where(direction < 0, 0, np.inf))
    path, options = [np.zeros(columns.shape[1])], {"gtol": 2e-4, "ftol": 1e-12, "maxiter": 300}
    for penalty in penalties:
        found = minimize(
            objective, path[-1], (penalty,), "L-BFGS-B", jac=True, bounds=bounds, options=options
        )
        path.append(found.x)
    return path[1:]


@dataclass(frozen=True)
class CoxFit:
    """Log hazard ratios. An `aliased` column is constant or repeats earlier ones, and has 0.

    If the fit has not `converged`, some ratio is infinite, and the covariance is NaN.
    `chi_squared` is the likelihood ratio against no effects.
    """

    coefficients: Floats
    covariance: Floats
    inverse_information: Floats
    aliased: Flags
    converged: bool
    chi_squared: float

    @property
    def standard_errors(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))


def _standardised(columns: Floats, weight: Floats) -> tuple[Floats, Floats, Flags]:
    """The columns that are not aliased, their scales, and which were aliased."""
    centre, variance = mean_and_variance(columns, weight=weight)
    scale = np.where(variance <= (1e-12 * centre) ** 2, np.inf, np.sqrt(variance))
    standard = (columns - centre) / scale
    aliased = repeats_earlier((standard.T * weight) @ standard / weight.sum())
    return standard[:, ~aliased], scale, aliased


def fit_cox(
    columns: Floats,
    time: Floats,
    status: Ints,
    patients: Clusters | None = None,
    *,
    ties: Ties = "efron",
) -> CoxFit:
    """Maximum partial likelihood for complete `columns` (rows, columns).

    With weights, repeated patients or competing events, the covariance is the robust one.
    """
    patients = patients or Clusters.independent(len(time))
    sets = RiskSets(time, status, patients.weight, ties=ties)
    design, scale, aliased = _standardised(columns, patients.weight)
    best = maximise(_likelihood(sets, design), np.zeros(design.shape[1]))
    back = np.diag(1 / scale)[:, ~aliased]
    inverse = back @ best.covariance @ back.T
    covariance = patients.inflation * inverse
    if patients.clustered or (status == COMPETING).any():
        residuals = sets.at(design @ best.parameters).score_residuals(design)
        covariance = patients.covariance(residuals, linear_map=back @ best.covariance)
    gain = best.log_likelihood - sets.at(np.zeros(len(time))).height
    return CoxFit(back @ best.parameters, covariance, inverse, aliased, best.converged, 2 * gain)


def proportional_hazards(
    columns: Floats,
    time: Floats,
    status: Ints,
    groups: Sequence[Sequence[int]],
    *,
    patients: Clusters | None = None,
    ties: Ties = "efron",
) -> list[ChiSquared]:
    """Grambsch and Therneau's score test for each group of columns, and last for all together.

    It asks whether an effect changes with 1 - Kaplan-Meier. Its variance is robust where that of
    `fit_cox` is.
    """
    patients = patients or Clusters.independent(len(time))
    sets = RiskSets(time, status, patients.weight, ties=ties)
    design, _, aliased = _standardised(columns, sets.weight)
    width = design.shape[1]
    here = sets.at(design @ maximise(_likelihood(sets, design), np.zeros(width)).parameters)
    clock = 1 - kaplan_meier(time, status, weight=sets.weight).before(time[sets.rows])
    clock -= np.average(clock, weights=sets.mass)
    drift = (clock * sets.weight[sets.rows]) @ design[sets.rows]
    drift -= (clock * sets.mass) @ here.means(design)
    plain, mixed, timed = (here.information(design, clock**power) for power in range(3))
    explained, design_df = np.linalg.pinv(plain) @ mixed, math.inf
    spread = timed - mixed @ explained
    if patients.clustered or (status == COMPETING).any():
        residuals = here.score_residuals(design, clock) - here.score_residuals(design) @ explained
        spread = patients.covariance(residuals, linear_map=np.eye(width))
        design_df = patients.design_df
    position = np.cumsum(~aliased) - 1

    def test(group: Sequence[int]) -> ChiSquared:
        own = position[[column for column in group if not aliased[column]]]
        inverse = np.linalg.pinv(spread[np.ix_(own, own)])
        return ChiSquared.of(float(drift[own] @ inverse @ drift[own]), len(own), design_df)

    return [test(group) for group in (*groups, range(columns.shape[1]))]


# Censoring is taken to depend on the predictors where a score test has a p below this.
_DEPENDENT = 0.001
_CENSORING_PENALTY = 10.0


def censoring_score(
    columns: Floats, time: Floats, status: Ints, *, horizon: float, weight: Floats | None = None
) -> Floats | None:
    """Each row's score in a Cox model of censoring, or None if censoring ignores these columns."""
    lost = (status == CENSORED) & (time < horizon)
    if not (lost if weight is None else lost * weight).any():
        return None
    sets = RiskSets(time, np.where(lost, EVENT, CENSORED), weight)
    design = _standardised(columns, sets.weight)[0]
    if not design.size:
        return None
    null = sets.at(np.zeros(len(time)))
    gradient = null.gradient(design)
    information = null.information(design) + _CENSORING_PENALTY * np.eye(len(gradient))
    # Sampling weights add no information, so the test counts rows of the usual weight.
    usual = np.average(sets.weight, weights=sets.weight)
    chi_squared = float(gradient @ np.linalg.solve(information, gradient) / usual)
    if ChiSquared.of(chi_squared, len(gradient)).p >= _DEPENDENT:
        return None
    return np.asarray(design @ ridge_path(design, sets, [_CENSORING_PENALTY])[0])
