"""[[eligibility]]: who is studied."""

from datetime import date
from typing import Literal, Self

from pydantic import model_validator

from riskglass.core.settings.section import Level, Section


class Criterion(Section):
    """One condition on one column that a row must meet to be studied.

    Bounds are in the column's unit, or are dates. `keep` and `exclude` list values.
    `reason` replaces the generated words in the participant flow.
    """

    column: str
    at_least: float | date | None = None
    above: float | date | None = None
    at_most: float | date | None = None
    below: float | date | None = None
    keep: tuple[Level, ...] | None = None
    exclude: tuple[Level, ...] | None = None
    if_missing: Literal["exclude", "keep"] = "exclude"
    reason: str | None = None

    @model_validator(mode="after")
    def _asks_one_thing(self) -> Self:
        if self.at_least is not None and self.above is not None:
            raise ValueError("give at_least or above, not both")
        if self.at_most is not None and self.below is not None:
            raise ValueError("give at_most or below, not both")
        if self.keep is not None and self.exclude is not None:
            raise ValueError("give keep or exclude, not both")
        if self.keep == () or self.exclude == ():
            raise ValueError("list at least one value")
        low = self.above if self.at_least is None else self.at_least
        high = self.below if self.at_most is None else self.at_most
        if type(low) is type(high) and low is not None and low > high:  # type: ignore[operator]
            raise ValueError(f"no value lies between {low} and {high}")
        return self
