"""Risks for rows that the model behind them never saw."""

from dataclasses import dataclass

from riskglass.core.observations import Observations
from riskglass.core.records import Floats, Ints


@dataclass(frozen=True, kw_only=True)
class HeldOut(Observations):
    """Out-of-sample risks, one entry per prediction: a row appears once in each repeat.

    `row` is the position in the sample, and the observations are that row's.
    `risk` is (entries, 1) for a binary outcome, else (entries, classes).
    `fold` numbers the model that predicted, across repeats; risks of different models are
    never ranked against one another. `threshold` is the one that this model chose (NaN for a
    multiclass outcome, where the most probable class is called).

    `instability`, from 0 to 1, is the share of the spread in predictions that comes from the
    training sample. It is 0 for one fixed model.
    """

    row: Ints
    risk: Floats
    fold: Ints
    threshold: Floats
    instability: float = 0.0

    @property
    def inflation(self) -> float:
        """What every variance is multiplied by.

        Folds that train on one another are correlated to the degree of the instability. The final
        model is also luckier or unluckier than theirs, unless it is all signal or all noise.
        """
        return 1 + self.instability + self.instability * (1 - self.instability)
