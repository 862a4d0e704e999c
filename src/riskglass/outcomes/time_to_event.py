"""Time to an event, with censoring and perhaps competing events."""

from dataclasses import replace
from typing import Self

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.observations import HeldOut, Observations, Rows, count_patients
from riskglass.core.records import Estimate, Flags, Floats, Ints
from riskglass.core.schema import SMALLEST_GROUP, FollowUp, Outcome
from riskglass.outcomes.base import Phrases
from riskglass.outcomes.binary import Binary
from riskglass.outcomes.views import patients_of
from riskglass.stats import losses, roc, survival
from riskglass.stats.concordance import concordance
from riskglass.stats.cox import censoring_score
from riskglass.stats.survival import CENSORED, COMPETING, EVENT, CensoredClusters
from riskglass.stats.uncertainty import Clusters, share


def ends(observed: Observations) -> tuple[Floats, Ints]:
    """When each row's follow-up ended, and how."""
    assert observed.follow_up is not None
    assert observed.status is not None
    return observed.follow_up, observed.status


class TimeToEvent(Binary):
    """One output: the log-odds of the event's cumulative incidence by the first horizon.

    A row's `response` is 1 if it had the event by then. A 0 may be a row that was lost before
    then, so count responses only with the weights of `patients`, `views` or `uncensored`.
    """

    @property
    def follow_up(self) -> FollowUp:
        assert self.outcome.follow_up is not None
        return self.outcome.follow_up

    @property
    def horizon(self) -> float:
        return self.follow_up.horizons[0]

    def at(self, horizon: float) -> Self:
        """The same outcome at another horizon. Its rows must be `recoded`."""
        moved = self.follow_up.model_copy(update={"horizons": (horizon,)})
        return replace(self, outcome=self.outcome.model_copy(update={"follow_up": moved}))

    def recoded(self, observed: Rows) -> Rows:
        time, status = ends(observed)
        return replace(observed, response=((status == EVENT) & (time <= self.horizon)).astype(int))

    def known(self, observed: Observations) -> Flags:
        if observed.status is None:
            return super().known(observed)
        time, status = ends(observed)
        return np.asarray((status != CENSORED) | (time >= self.horizon))

    def strata(self, observed: Observations) -> Ints:
        return np.where(self.known(observed), observed.response, 2)

    def with_censoring_model(self, dataset: Dataset) -> Dataset:
        score = censoring_score(
            _covariates(dataset),
            *ends(dataset),
            horizon=max(self.follow_up.horizons),
            weight=dataset.weight,
        )
        return replace(dataset, censoring=score)

    def uncensored(self, observed: Rows) -> Rows:
        if observed.status is None:
            return observed
        found = survival.censoring(
            *ends(observed), horizon=self.horizon, weight=observed.weight, score=observed.censoring
        )
        weight = observed.weight if not found.lost.any() else observed.counts * found.weights
        return replace(observed, weight=weight, follow_up=None, status=None, censoring=None)

    def by_status(self, dataset: Dataset) -> Dataset:
        """A status that under five patients have is counted with the event-free, and named."""
        (time, status), response = ends(dataset), dataset.response.copy()
        competing, levels = (status == COMPETING) & (time <= self.horizon), ["event-free", "event"]
        for name, rows in (("competing event", competing), ("censored", ~self.known(dataset))):
            if count_patients(dataset.patient[rows]) >= SMALLEST_GROUP:
                response[rows] = len(levels)
                levels.append(name)
            elif rows.any():
                levels[0] += f" or {name}"
        label = self.phrases.by_when.replace(" by", "By", 1)
        outcome = Outcome(name=self.outcome.name, label=label, levels=tuple(levels))
        schema = dataset.schema.model_copy(update={"outcome": outcome})
        return replace(dataset, schema=schema, response=response, follow_up=None, status=None)

    def prevalence(self, observed: Observations) -> Floats:
        return super().prevalence(self.uncensored(observed))

    def patients(self, observed: Observations) -> Clusters:
        if observed.status is None:
            return patients_of(observed)
        return CensoredClusters.at_horizon(
            *ends(observed), patients_of(observed), horizon=self.horizon, score=observed.censoring
        )

    def measures(self, held_out: HeldOut) -> dict[str, Estimate]:
        found, patients = super().measures(held_out), patients_of(held_out)
        for name, uno in (("c_index", False), ("uno_c", True)):
            pairs = concordance(
                *ends(held_out), held_out.risk[:, 0], patients,
                horizon=self.horizon, uno=uno, fold=held_out.fold,
            )  # fmt: skip
            found[name] = roc.area_interval(pairs, patients)
        view = self.views(held_out, held_out.risk)[0]
        return found | {
            "scaled_brier": losses.scaled_brier(view.event, view.risk, view.patients),
            "observed_risk": share(view.event, np.ones_like(view.event), view.patients),
        }

    @property
    def phrases(self) -> Phrases:
        by_when = f" by {self.follow_up.duration(self.horizon)}"
        pair = f"one patient who has the event{by_when} and one who does not"
        return Phrases(pair=pair, auroc=f"AUROC{by_when}", by_when=by_when)

    @property
    def class_names(self) -> tuple[str, ...]:
        return "no event", "event"

    def risk_name(self, output: int = 0) -> str:
        return super().risk_name(output) + self.phrases.by_when


def _covariates(dataset: Dataset) -> Floats:
    """What censoring may depend on: the predictors, their absence, the site and the period."""
    described = zip(dataset.values.T, dataset.schema.predictors, strict=True)
    sources = [(values, variable.kind == "categorical") for values, variable in described]
    if dataset.site is not None:
        sources.append((dataset.site.astype(float), True))
    if dataset.time is not None:
        sources.append((dataset.time, False))
    columns = [np.zeros(len(dataset))]
    for values, categorical in sources:
        missing = np.isnan(values)
        if missing.any():
            columns.append(missing.astype(float))
        if categorical:
            columns += [(values == level) * 1.0 for level in np.unique(values[~missing])[1:]]
        elif not missing.all():
            low, middle, high = np.quantile(values[~missing], [0.005, 0.5, 0.995])
            columns.append(np.where(missing, middle, values.clip(low, high)))
    return np.column_stack(columns)
