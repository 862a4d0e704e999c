"""A candidate: a learner with its settings, or with a way to find them."""

from dataclasses import dataclass, field, replace
from typing import Self

from riskglass.core.schema import Outcome
from riskglass.spec.procedure import Setting


@dataclass(frozen=True)
class Candidate:
    """`name` is unique in a search and is shown on the leaderboard.

    With a `grid` or `trials`, further settings are tuned within each outer split.
    Two `settings` suit any learner: `screened_to` so many predictors, and `controls_per_event`.
    """

    name: str
    learner: str
    settings: dict[str, Setting] = field(default_factory=dict)
    grid: dict[str, tuple[Setting, ...]] = field(default_factory=dict)
    trials: int = 0

    @property
    def tuned(self) -> bool:
        return bool(self.grid or self.trials)

    def with_settings(self, **settings: Setting) -> Self:
        return replace(self, settings=self.settings | settings)


# What every model is compared with. It has all predictors, no penalty and no part in the ensemble.
BASELINE = Candidate("Plain logistic regression", "logistic")
COX_BASELINE = Candidate("Plain Cox regression", "cox")


def baseline_for(outcome: Outcome) -> Candidate:
    return COX_BASELINE if outcome.follow_up else BASELINE
