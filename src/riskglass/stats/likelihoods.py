"""Logistic and Cox regression behind one interface, for models that are printed as one sum.

A design's first column is the intercept. For a time to an event that is the log of the baseline
cumulative hazard by the horizon, so the risk is 1 - exp(-exp(sum)).
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from riskglass.core.records import Floats
from riskglass.stats.cox import RiskSets
from riskglass.stats.logistic import Maximum, maximise
from riskglass.stats.uncertainty import Clusters


class Likelihood(ABC):
    @abstractmethod
    def at(self, score: Floats) -> tuple[float, Floats, Floats]:
        """The log likelihood, and each row's residual and curvature."""

    @abstractmethod
    def derivatives(self, design: Floats, score: Floats) -> tuple[float, Floats, Floats]:
        """The log likelihood, its gradient and the information."""

    @abstractmethod
    def intercept(self, score: Floats) -> float:
        """What must be added to these scores for their risks to be right on average."""

    @abstractmethod
    def covariance(
        self, design: Floats, score: Floats, precision: Floats, patients: Clusters | None
    ) -> Floats:
        """Of all coefficients. With `patients`, it is the robust one."""

    def fit(
        self,
        design: Floats,
        precision: Floats,
        start: Floats | None = None,
        *,
        tolerance: float = 1e-9,
    ) -> Maximum:
        """Each coefficient has a normal prior about 0 with this `precision`, or none at 0."""

        def penalised(slopes: Floats) -> tuple[float, Floats, Floats]:
            height, gradient, information = self.derivatives(design, design @ slopes)
            pull = precision * slopes
            penalty = float(pull @ slopes) / 2
            return height - penalty, gradient - pull, information + np.diag(precision)

        start = np.zeros(len(precision)) if start is None else start
        return maximise(penalised, start, tolerance=tolerance)


@dataclass(frozen=True)
class Logistic(Likelihood):
    event: Floats
    weight: Floats

    def at(self, score: Floats) -> tuple[float, Floats, Floats]:
        risk = expit(score)
        losses = np.maximum(score, 0) + np.log1p(np.exp(-np.abs(score))) - self.event * score
        spread = self.weight * risk * (1 - risk)
        return -float(self.weight @ losses), self.weight * (self.event - risk), spread

    def derivatives(self, design: Floats, score: Floats) -> tuple[float, Floats, Floats]:
        height, residual, curvature = self.at(score)
        return height, residual @ design, products(design, curvature)

    def intercept(self, score: Floats) -> float:
        def shifted(shift: Floats) -> tuple[float, Floats, Floats]:
            return self.derivatives(np.ones((len(score), 1)), score + shift)

        return float(maximise(shifted, -score.mean(keepdims=True)).parameters[0])

    def covariance(
        self, design: Floats, score: Floats, precision: Floats, patients: Clusters | None
    ) -> Floats:
        _, residual, curvature = self.at(score)
        information = products(design, curvature) + np.diag(precision)
        inverse = np.asarray(np.linalg.pinv(information, hermitian=True), dtype=float)
        if patients is None:
            return inverse
        return patients.bessel * patients.covariance(design * residual[:, None], linear_map=inverse)


@dataclass(frozen=True)
class Cox(Likelihood):
    """Fine and Gray's, where the risk sets have competing events. `fit` leaves the intercept 0."""

    sets: RiskSets
    horizon: float

    def at(self, score: Floats) -> tuple[float, Floats, Floats]:
        here = self.sets.at(score)
        expected = here.expected()
        return here.height, self.sets.weight * self.sets.event - expected, expected

    def derivatives(self, design: Floats, score: Floats) -> tuple[float, Floats, Floats]:
        here = self.sets.at(score)
        gradient, information = here.gradient(design), here.information(design)
        gradient[0], information[0], information[:, 0], information[0, 0] = 0, 0, 0, 1
        return here.height, gradient, information

    def intercept(self, score: Floats) -> float:
        top = float(score.max())
        hazard = self.sets.baseline_hazard(score - top).at(np.array([self.horizon]))
        return math.log(hazard[0]) - top

    def covariance(
        self, design: Floats, score: Floats, precision: Floats, patients: Clusters | None
    ) -> Floats:
        """The baseline varies with its own events, and with the coefficients (Tsiatis)."""
        sets, here, columns = self.sets, self.sets.at(score), design[:, 1:]
        inverse = np.linalg.pinv(here.information(columns) + np.diag(precision[1:]), hermitian=True)
        share = (sets.times[sets.place] <= self.horizon) / here.at_risk
        share /= sets.mass @ share
        spread = np.eye(len(precision))
        spread[0, 1:] = -(sets.mass * share) @ here.means(columns)
        if patients is None:
            apart = np.zeros_like(spread)
            apart[0, 0], apart[1:, 1:] = sets.mass @ share**2, inverse
            return np.asarray(spread @ apart @ spread.T)
        baseline = -here.expected(share)
        baseline[sets.rows] += sets.mass * share
        influence = np.column_stack([baseline, here.score_residuals(columns) @ inverse])
        return patients.covariance(influence, linear_map=spread)


def products(design: Floats, curvature: Floats) -> Floats:
    """The weighted cross-products of the columns."""
    rooted = design * np.sqrt(curvature)[:, None]
    return np.asarray(rooted.T @ rooted)
