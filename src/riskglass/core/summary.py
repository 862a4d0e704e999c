"""A cohort in aggregate: enough to compare another with it, and safe to share."""

from typing import Self

from pydantic import FiniteFloat, NonNegativeInt, model_validator

from riskglass.core.records import Record
from riskglass.core.schema import SMALLEST_GROUP


class Count(Record):
    """A number of rows: exact, or a range where the exact figure would give away a small cell.

    >>> [Count(low=low, high=high).text for low, high in [(12, 12), (1, 4), (96, 99)]]
    ['12', '<5', '96–99']
    """

    low: NonNegativeInt
    high: NonNegativeInt

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.low > self.high:
            raise ValueError("a count's range runs backwards")
        return self

    def __add__(self, other: "Count") -> "Count":
        return Count(low=self.low + other.low, high=self.high + other.high)

    @property
    def exact(self) -> bool:
        return self.low == self.high

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2

    @property
    def text(self) -> str:
        if self.exact:
            return f"{self.low:,}"
        return f"<{SMALLEST_GROUP}" if self.high < SMALLEST_GROUP else f"{self.low:,}–{self.high:,}"


class VariableSummary(Record):
    """One variable in one group of rows.

    A categorical variable has `levels`. A numeric one has a rounded `mean`, `sd` and `centiles`
    (of 5, 25, 50, 75 and 95), as far as there are enough patients for them.
    """

    name: str
    known: Count
    missing: Count
    levels: dict[str, Count] | None = None
    mean: FiniteFloat | None = None
    sd: FiniteFloat | None = None
    centiles: dict[int, FiniteFloat] | None = None

    @property
    def missing_share(self) -> float:
        return self.missing.middle / max(self.missing.middle + self.known.middle, 1)

    @property
    def level_shares(self) -> dict[str, float]:
        """Each level's share of the known values; a range counts as its middle."""
        levels = self.levels or {}
        total = max(sum(count.middle for count in levels.values()), 1)
        return {level: count.middle / total for level, count in levels.items()}


class CohortSummary(Record):
    """`outcome` counts the rows of each level; `predictors` follow the schema's raw predictors."""

    rows: NonNegativeInt
    patients: NonNegativeInt
    outcome: dict[str, NonNegativeInt]
    predictors: tuple[VariableSummary, ...]
