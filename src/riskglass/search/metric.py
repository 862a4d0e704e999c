"""What the search minimises."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import log_softmax
from scipy.stats import rankdata

from riskglass.core.cohort import Sample
from riskglass.core.patients import count_patients
from riskglass.core.records import Floats, Ints
from riskglass.core.settings.procedure import Metric
from riskglass.model.member import to_risk
from riskglass.search.course import Split


@dataclass(frozen=True)
class Judge:
    """The outcomes behind out-of-fold scores, laid end to end over `fold`s.

    `patients` is how many independent patients those entries amount to.
    """

    outcome: Ints
    fold: Ints
    outputs: int
    patients: int

    @classmethod
    def of(cls, sample: Sample, splits: tuple[Split, ...]) -> Self:
        rows = np.concatenate([split.test for split in splits])
        fold = np.repeat(np.arange(len(splits)), [len(split.test) for split in splits])
        outputs = len(sample.schema.outcome.risk_levels)
        return cls(sample.outcome[rows], fold, outputs, count_patients(sample.patient[rows]))

    @cached_property
    def observed(self) -> Floats:
        """1 where an entry has that column's level: (entries, outputs)."""
        levels = np.arange(self.outputs) + (self.outputs == 1)
        observed: Floats = (self.outcome[:, None] == levels).astype(float)
        return observed

    def loss(self, scores: Floats, metric: Metric) -> float:
        """Lower is better, so AUROC is counted down from 1."""
        if metric == "auroc":
            return 1 - self._auroc(to_risk(scores))
        if metric == "brier":
            return float(((to_risk(scores) - self.observed) ** 2).sum(axis=1).mean())
        if self.outputs == 1:
            return float(np.logaddexp(0, scores * (1 - 2 * self.observed)).mean())
        return float(-(log_softmax(scores, axis=1) * self.observed).sum(axis=1).mean())

    def gradient(self, scores: Floats, metric: Metric) -> Floats:
        """Of the log loss or the Brier score, with respect to each score."""
        risk = to_risk(scores)
        error = (risk - self.observed) / len(risk)
        if metric == "log_loss":
            return error
        gradient: Floats = 2 * risk * (error - (error * risk).sum(axis=1, keepdims=True))
        return gradient

    def _auroc(self, risk: Floats) -> float:
        wins, pairs = np.zeros(self.outputs), np.zeros(self.outputs)
        for fold in np.unique(self.fold):
            observed = self.observed[self.fold == fold]
            events = observed.sum(axis=0)
            ranks = rankdata(risk[self.fold == fold], axis=0)
            wins += (ranks * observed).sum(axis=0) - events * (events + 1) / 2
            pairs += events * (len(observed) - events)
        return float((wins[pairs > 0] / pairs[pairs > 0]).mean()) if pairs.any() else 0.5
