"""What a kind of outcome must supply."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from riskglass.core.observations import Observations
from riskglass.core.records import Flags, Floats, Ints
from riskglass.core.schema import Outcome
from riskglass.outcomes.links import Link


@dataclass(frozen=True)
class BinaryView:
    """One yes/no question about an outcome: who had the `event`, and their `risk` of it.

    ROC curves, calibration, Brier scores and decision curves are all computed on views.
    """

    level: str
    event: Flags
    risk: Floats
    weight: Floats | None


@dataclass(frozen=True)
class OutcomeKind(ABC):
    """Scores and risks are (rows, outputs), with an output for each of the `risk_levels`."""

    outcome: Outcome
    link: ClassVar[Link]
    # Whether a patient is called positive from a threshold, or else called by the likeliest level.
    has_threshold: ClassVar[bool]

    @property
    def classes(self) -> int:
        return len(self.outcome.levels)

    @property
    def outputs(self) -> int:
        return len(self.outcome.risk_levels)

    @property
    @abstractmethod
    def risk_columns(self) -> list[str]:
        """The heading of each output in a table of risks."""

    @abstractmethod
    def class_risks(self, risk: Floats) -> Floats:
        """The probability of every level, the absence of an event included: (rows, classes)."""

    @abstractmethod
    def log_losses(self, observed: Observations, scores: Floats) -> Floats:
        """Each row's log loss, from scores, where it stays finite."""

    @abstractmethod
    def calls(self, risk: Floats, threshold: Floats | float) -> Ints:
        """The level that each row is called."""

    def strata(self, observed: Observations) -> Ints:
        """The groups that every fold should have its share of."""
        return observed.response

    def events(self, observed: Observations) -> Flags:
        """Whether each row had what each output is the risk of: (rows, outputs)."""
        levels = [self.outcome.levels.index(level) for level in self.outcome.risk_levels]
        events: Flags = observed.response[:, None] == levels
        return events

    def prevalence(self, observed: Observations) -> Floats:
        """The risks of a patient about whom nothing is known."""
        return np.average(self.events(observed), axis=0, weights=observed.weight)

    def views(self, observed: Observations, risk: Floats) -> list[BinaryView]:
        """One for each output."""
        columns = zip(self.outcome.risk_levels, self.events(observed).T, risk.T, strict=True)
        return [
            BinaryView(level, event, np.ascontiguousarray(own), observed.weight)
            for level, event, own in columns
        ]
