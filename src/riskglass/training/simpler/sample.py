"""The training rows as a likelihood, and what the equation and the score both do with it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.observations import count_patients
from riskglass.core.records import Floats
from riskglass.outcomes.time_to_event import ends
from riskglass.outcomes.views import patients_of
from riskglass.stats.cox import RiskSets, Ties
from riskglass.stats.likelihoods import Cox, Likelihood, Logistic
from riskglass.stats.survival import CENSORED, COMPETING
from riskglass.stats.uncertainty import Clusters
from riskglass.training.design import FEWEST_MISSING
from riskglass.training.simpler.predictors import Predictor, predictors_in

# Terms are chosen on at most so many rows of each outcome, and among so many predictors.
MOST_ROWS, _MOST_PREDICTORS = 10_000, 30
_SCREENING_BANDS = 4
# On a large table everything is significant, so a column must also cut the deviance by this share.
_MATERIAL = 0.0002
_LEAST_SHRINKAGE = 0.05
_SIGNS = {"increasing": 1, "decreasing": -1, None: 0}


def likelihood_of(dataset: Dataset, weight: Floats, *, until: float = math.inf) -> Likelihood:
    """Follow-up after `until` is not learned from."""
    if (follow_up := dataset.schema.outcome.follow_up) is None:
        return Logistic(dataset.response.astype(float), weight)
    time, status = ends(dataset)
    ties: Ties = "efron" if dataset.weight is None and math.isinf(until) else "breslow"
    sets = RiskSets(time, np.where(time > until, CENSORED, status), weight, ties=ties)
    return Cox(sets, follow_up.horizons[0])


def robust_for(dataset: Dataset) -> Clusters | None:
    """The patients, where weights, repeated rows or competing events need a robust variance."""
    patients = patients_of(dataset)
    competing = dataset.status is not None and (dataset.status == COMPETING).any()
    return patients if patients.clustered or competing else None


@dataclass(frozen=True)
class Sample:
    """`flags_missing` allows a term for being missing. `monotone` is as in study.toml."""

    dataset: Dataset
    flags_missing: bool
    monotone: Mapping[str, str]

    def thinned(self, seed: int) -> Self:
        """At most `MOST_ROWS` rows of each outcome, weighted to stand for all."""
        dataset, generator = self.dataset, np.random.default_rng(seed)
        share = np.minimum(MOST_ROWS / np.bincount(dataset.response).clip(1), 1)[dataset.response]
        if share.min() == 1:
            return self
        kept = generator.random(len(dataset)) < share
        thin = replace(dataset.take(kept), weight=(dataset.counts / share)[kept])
        return replace(self, dataset=thin)

    def _likelihood(self, weight: Floats) -> Likelihood:
        follow_up = self.dataset.schema.outcome.follow_up
        until = max(follow_up.horizons) if follow_up else math.inf
        return likelihood_of(self.dataset, weight, until=until)

    @cached_property
    def likelihood(self) -> Likelihood:
        """Scaled so that, even with weights or repeated patients, noise gives a chi-square."""
        weight, patients = self.dataset.counts, patients_of(self.dataset)
        if self.dataset.weight is None and not patients.clustered:
            return self._likelihood(weight)
        _, residual, curvature = _without_predictors(self._likelihood(weight), len(weight))
        effect = max(np.square(patients.totals(residual)).sum(), residual @ residual)
        return self._likelihood(weight * curvature.sum() / effect)

    @cached_property
    def null(self) -> tuple[float, Floats, Floats]:
        return _without_predictors(self.likelihood, len(self.dataset))

    @cached_property
    def events(self) -> int:
        """How many patients had the rarer outcome."""
        dataset = self.dataset
        return min(count_patients(dataset.patient[dataset.response == each]) for each in (0, 1))

    @cached_property
    def material(self) -> float:
        """The least gain in the likelihood ratio that is worth a line in print."""
        return _MATERIAL * 8 * float(self.null[2].sum())

    @property
    def entry(self) -> float:
        """What a predictor must gain: Akaike's 2, and more among many candidates."""
        return max(2.0, 2 * math.log(len(self.dataset.schema.modelled) / 5))

    @cached_property
    def predictors(self) -> list[Predictor]:
        """Of many, those that are most strongly associated with the outcome on their own."""
        found = predictors_in(self.dataset)
        if len(found) <= _MOST_PREDICTORS:
            return found
        order = np.argsort([-self._association(each) for each in found], kind="stable")
        return [found[at] for at in sorted(order[:_MOST_PREDICTORS])]

    def _association(self, predictor: Predictor) -> float:
        """The score test across its levels or quartiles, less its degrees of freedom."""
        band = predictor.values
        if not predictor.variable.levels and not predictor.missing.all():
            cuts = np.nanquantile(band, np.arange(1, _SCREENING_BANDS) / _SCREENING_BANDS)
            band = np.searchsorted(cuts, band).astype(float)
        group = np.where(predictor.missing, 0, band + 1).astype(np.int64)
        residual, curvature = (np.bincount(group, each) for each in self.null[1:])
        held = curvature > 0
        return float((residual[held] ** 2 / curvature[held]).sum() - held.sum())

    def direction(self, predictor: Predictor) -> int:
        return _SIGNS[self.monotone.get(predictor.variable.name)]

    def flags(self, predictor: Predictor) -> bool:
        """Whether being missing is common enough to learn from."""
        common = int(predictor.missing.sum()) >= FEWEST_MISSING
        return self.flags_missing and common and predictor.parts(predictor.missing)

    def searched(self, *, spent: float, kept: int) -> float:
        """The degrees of freedom `spent` by `kept` predictors, and by those left out (Stein)."""
        each = math.sqrt(2 * self.entry / math.pi) * math.exp(-self.entry / 2)
        return spent + each * (len(self.dataset.schema.modelled) - kept)

    def shrinkage(self, score: Floats, degrees_of_freedom: float) -> float:
        """Van Houwelingen's factor."""
        chi_squared = max(2 * (self.likelihood.at(score)[0] - self.null[0]), 1e-9)
        return max(1 - degrees_of_freedom / chi_squared, _LEAST_SHRINKAGE)


def _without_predictors(likelihood: Likelihood, rows: int) -> tuple[float, Floats, Floats]:
    return likelihood.at(np.full(rows, likelihood.intercept(np.zeros(rows))))


def with_intercept(
    columns: Sequence[Floats], rows: int, scales: Floats | None = None
) -> tuple[Floats, Floats]:
    """A design of centred, scaled columns, and the map from its coefficients to the columns'."""
    design = np.ones((rows, len(columns) + 1), order="F")
    back = np.diag(np.r_[1.0, np.ones(len(columns)) if scales is None else 1 / scales])
    for at, column in enumerate(columns, start=1):
        back[0, at] = -column.mean() * back[at, at]
        design[:, at] = column * back[at, at] + back[0, at]
    return design, back
