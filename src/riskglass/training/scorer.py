"""What the search minimises."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.observations import Observations, count_patients
from riskglass.core.records import Floats, Ints
from riskglass.outcomes.base import OutcomeKind
from riskglass.outcomes.kinds import kind_of
from riskglass.spec.procedure import Metric
from riskglass.training.splits import Split


@dataclass(frozen=True, kw_only=True)
class Scorer(Observations):
    """The observations behind out-of-fold scores, laid end to end over `fold`s."""

    kind: OutcomeKind
    fold: Ints

    @classmethod
    def of(cls, dataset: Dataset, splits: tuple[Split, ...]) -> Self:
        rows = np.concatenate([split.test for split in splits])
        fold = np.repeat(np.arange(len(splits)), [len(split.test) for split in splits])
        kind = kind_of(dataset.schema.outcome)
        scored = kind.with_censoring_model(dataset.take(rows))
        return kind.uncensored(cls(**scored.observed(), kind=kind, fold=fold))

    @cached_property
    def patients(self) -> int:
        """How many independent patients the entries amount to."""
        return count_patients(self.patient)

    @cached_property
    def events(self) -> Floats:
        return self.kind.events(self).astype(float)

    def loss(self, scores: Floats, metric: Metric) -> float:
        """Lower is better, so AUROC is counted down from 1."""
        if metric == "log_loss":
            return float(self.mean(self.kind.log_losses(self, scores)))
        risk = self.kind.link.risk(scores)
        if metric == "auroc":
            return 1 - self._auroc(risk)
        return float(self.mean(((risk - self.events) ** 2).sum(axis=1)))

    def gradient(self, scores: Floats, metric: Metric) -> Floats:
        """Of the log loss or the Brier score, with respect to each score."""
        risk = self.kind.link.risk(scores)
        error = (risk - self.events) * self.counts[:, None] / self.total_weight
        if metric == "log_loss":
            return error
        gradient: Floats = 2 * risk * (error - (error * risk).sum(axis=1, keepdims=True))
        return gradient

    def _auroc(self, risk: Floats) -> float:
        views = self.kind.views(self, risk)
        wins, pairs = np.zeros((2, len(views)))
        for fold in (self.fold == number for number in np.unique(self.fold)):
            for place, view in enumerate(views):
                rank = np.unique(view.risk[fold], return_inverse=True)[1]
                cases, others = (
                    np.bincount(rank, (view.weight * x)[fold]) for x in (view.event, ~view.event)
                )
                wins[place] += cases @ (others.cumsum() - others / 2)
                pairs[place] += cases.sum() * others.sum()
        return float((wins[pairs > 0] / pairs[pairs > 0]).mean()) if pairs.any() else 0.5
