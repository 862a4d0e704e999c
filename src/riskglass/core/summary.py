"""A cohort in aggregate: enough to compare another with it, and safe to share."""

from typing import Self

from pydantic import Field, FiniteFloat, NonNegativeInt, model_validator

from riskglass.core.records import Record
from riskglass.core.schema import SMALLEST_GROUP

# Shares of the population, which only rows with weights have.
_IF_WEIGHTED = Field(default=None, exclude_if=lambda value: value is None)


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
    def narrow(self) -> bool:
        """Whether a percentage of it is precise enough to give."""
        return self.low > 10 * (self.high - self.low)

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
    (of 5, 25, 50, 75 and 95), as far as there are enough patients for them. Counts are of rows.
    Where rows have weights, all else is the population's, and so are the `weighted_` shares.
    """

    name: str
    known: Count
    missing: Count
    levels: dict[str, Count] | None = None
    mean: FiniteFloat | None = None
    sd: FiniteFloat | None = None
    centiles: dict[int, FiniteFloat] | None = None
    weighted_levels: dict[str, FiniteFloat] | None = _IF_WEIGHTED
    weighted_missing: FiniteFloat | None = _IF_WEIGHTED

    @property
    def missing_share(self) -> float:
        return self.missing.middle / max(self.denominator(), 1e-9)

    @property
    def level_shares(self) -> dict[str, float]:
        """Each level's share of the known values; a range counts as its middle."""
        if self.weighted_levels is not None:
            return self.weighted_levels
        levels = self.levels or {}
        total = max(sum(count.middle for count in levels.values()), 1)
        return {level: count.middle / total for level, count in levels.items()}

    def denominator(self, level: str | None = None) -> float:
        """What the count of a level, or else of missing values, is divided by to give its share."""
        if level is None:
            count, share = self.missing, self.weighted_missing
            return count.middle / share if share else count.middle + self.known.middle
        share = (self.weighted_levels or {}).get(level)
        return self.levels[level].middle / share if share and self.levels else self.known.middle


class CohortSummary(Record):
    """`outcome` counts the rows of each level; `predictors` follow the schema's raw predictors."""

    rows: NonNegativeInt
    patients: NonNegativeInt
    outcome: dict[str, NonNegativeInt]
    weighted_outcome: dict[str, FiniteFloat] | None = _IF_WEIGHTED
    predictors: tuple[VariableSummary, ...]
