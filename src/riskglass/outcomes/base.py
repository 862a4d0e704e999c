"""What a kind of outcome must supply."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.observations import HeldOut, Observations, Rows
from riskglass.core.records import Estimate, Flags, Floats, Ints
from riskglass.core.schema import Outcome
from riskglass.outcomes.links import Link
from riskglass.outcomes.views import BinaryView, patients_of
from riskglass.stats import roc
from riskglass.stats.uncertainty import Clusters


@dataclass(frozen=True)
class Phrases:
    """Parts of sentences that differ by kind. The defaults are those of a yes/no outcome."""

    noun: str = "risk"
    pair: str = "one patient with the outcome and one without"
    calls: str = "at the threshold"
    auroc: str = "AUROC"
    # Follows the name of the outcome, such as " by 5 years".
    by_when: str = ""
    # These follow a figure that sums up several views.
    averaged: str = ""
    worst: str = ""
    least_stable: str = ""
    each_view: str = ""


@dataclass(frozen=True)
class OutcomeKind(ABC):
    """Scores and risks are (rows, outputs), with an output for each of the `risk_levels`."""

    outcome: Outcome
    # The calibrator maps scores to risks through it.
    link: ClassVar[Link]
    # Whether risks are of one named event, which is called from a threshold. If not, each level
    # has a probability, and the likeliest is called.
    has_event: ClassVar[bool]
    # Whether the levels run from better to worse.
    ranked: ClassVar[bool]
    # The measures that sum up how right the calls are.
    call_measures: ClassVar[tuple[str, ...]]

    # Coding

    @property
    def classes(self) -> int:
        return len(self.outcome.levels)

    @property
    def outputs(self) -> int:
        return len(self.outcome.risk_levels)

    @property
    def codes(self) -> list[int]:
        """The position, among the outcome's levels, of what each output is the risk of."""
        return [self.outcome.levels.index(level) for level in self.outcome.risk_levels]

    def strata(self, observed: Observations) -> Ints:
        """The groups that every fold should have its share of."""
        return observed.response

    def events(self, observed: Observations) -> Flags:
        """Whether each row had what each output is the risk of: (rows, outputs)."""
        events: Flags = observed.response[:, None] == self.codes
        return events

    def prevalence(self, observed: Observations) -> Floats:
        """The risks of a patient about whom nothing is known."""
        return np.average(self.events(observed), axis=0, weights=observed.weight)

    @abstractmethod
    def class_risks(self, risk: Floats) -> Floats:
        """The probability of every level, the absence of an event included: (rows, classes)."""

    # Censoring, which only a time to an event has

    def known(self, observed: Observations) -> Flags:
        """Whether each row's response was seen."""
        return np.ones(len(observed), dtype=bool)

    def with_censoring_model(self, dataset: Dataset) -> Dataset:
        """The dataset, with `censoring` learned from its own rows alone."""
        return dataset

    def uncensored(self, observed: Rows) -> Rows:
        """The same rows without follow-up, weighted so that their responses can be counted."""
        return observed

    def by_status(self, dataset: Dataset) -> Dataset:
        """The same rows, in classes that a table may count. The event keeps its position."""
        return dataset

    # Loss

    @abstractmethod
    def log_losses(self, observed: Observations, scores: Floats) -> Floats:
        """Each row's log loss, from scores, where it stays finite."""

    @abstractmethod
    def losses(self, observed: Observations, risk: Floats) -> dict[str, Floats]:
        """Each row's `log_loss` and `brier`, from risks."""

    def patients(self, observed: Observations) -> Clusters:
        """The weights, and the variance, that go with `losses` and with the headline."""
        return patients_of(observed)

    # Decisions

    @abstractmethod
    def calls(self, risk: Floats, threshold: Floats | float) -> Ints:
        """The level that each row is called."""

    def severity(self, risk: Floats) -> Floats:
        """What orders patients from the best off to the worst, if the levels are `ranked`."""
        return risk[:, 0]

    def main_output(self, spread: Floats, average: Floats) -> int:
        """The output to show where there is room for one, given each one's spread and mean."""
        return 0

    @property
    def worst_output(self) -> int:
        """The output that "high risk" refers to, if the levels are `ranked`."""
        return 0

    def likeliest(self, risk: Floats) -> int:
        """The output to speak of for one patient."""
        return 0

    def at_least(self, risk: Floats) -> dict[str, Floats]:
        """The risk of each grade or worse, for all but the mildest. Empty unless it has grades."""
        return {}

    # Measures

    def views(self, observed: Observations, risk: Floats) -> list[BinaryView]:
        """By default, one for each output."""
        patients = self.patients(observed)
        each = zip(self.outcome.risk_levels, self.codes, self.events(observed).T, strict=True)
        return [
            BinaryView(level, (code,), event, np.ascontiguousarray(risk[:, output]), patients)
            for output, (level, code, event) in enumerate(each)
        ]

    def cut_views(self, observed: Observations, risk: Floats) -> list[BinaryView]:
        """One for each risk of `at_least`."""
        return []

    @abstractmethod
    def area(self, held_out: HeldOut) -> roc.Area:
        """The headline AUROC, with each entry's influence on it."""

    @abstractmethod
    def slope(self, held_out: HeldOut) -> Estimate:
        """The calibration slope."""

    @abstractmethod
    def headline(self, held_out: HeldOut) -> dict[str, Estimate]:
        """`auroc`, `log_loss` and `brier`."""

    @abstractmethod
    def measures(self, held_out: HeldOut) -> dict[str, Estimate]:
        """The headline, then every other measure of the whole outcome."""

    def view_measures(self, held_out: HeldOut) -> dict[str, dict[str, Estimate]]:
        """The measures of each view, where they add to those of the whole."""
        return {}

    def cut_measures(self, held_out: HeldOut) -> dict[str, dict[str, Estimate]]:
        called = self.calls(held_out.risk, held_out.threshold)
        views = self.cut_views(held_out, held_out.risk)
        return {view.level: view.measures(held_out.fold, called) for view in views}

    # Names

    @property
    def phrases(self) -> Phrases:
        return Phrases()

    @property
    def class_names(self) -> tuple[str, ...]:
        """What each level is called, once rows are weighted for any censoring."""
        return self.outcome.levels

    @property
    def cut_names(self) -> list[str]:
        """What each risk of `at_least` is called."""
        return []

    @property
    @abstractmethod
    def risk_columns(self) -> list[str]:
        """The heading of each output in a table of risks."""

    def risk_name(self, output: int = 0) -> str:
        """What an output is the risk of."""
        return f"{self.outcome.title} = {self.outcome.risk_levels[output]}"

    @property
    def title(self) -> str:
        """The outcome, with its event where it has one."""
        return self.risk_name() if self.has_event else self.outcome.title

    @property
    def subject(self) -> str:
        """What all the outputs together are the risk of."""
        return self.title if self.has_event else f"each level of {self.title}"
