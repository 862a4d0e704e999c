"""[contrasts], [one_at_a_time], [screening], [factors] and [describe]: further analyses."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Self

from pydantic import Field, PositiveInt, model_validator

from riskglass.core.settings.section import Level, Section
from riskglass.core.settings.variants import Variant

Names = Annotated[tuple[str, ...], Field(min_length=1)]
Levels = Annotated[tuple[Level, ...], Field(min_length=1)]
LEFT_OUT, ADDED_IN = "One predictor left out", "One predictor added in"


class Contrasts(Section):
    """Backward-Wald models of some levels (`events`) against the rest, from each of `blocks`.

    Without `events`, each level has its turn. All predictors together are always a block.
    """

    events: dict[str, Levels] = {}
    blocks: dict[str, Names] = {}
    resamples: int = Field(default=200, ge=5, le=1000)


class OneAtATime(Section):
    """The whole procedure again, without each predictor, and with each column in `add`."""

    leave_out: bool = True
    add: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not (self.leave_out or self.add):
            raise ValueError("with leave_out = false, name columns to add")
        return self

    def variants(self, predictors: tuple[str, ...], titles: Mapping[str, str]) -> Iterator[Variant]:
        for name in predictors if self.leave_out else ():
            rest = tuple(other for other in predictors if other != name)
            yield Variant(name=f"Without {titles[name]}", group=LEFT_OUT, predictors=rest)
        for name in self.add:
            more = (*predictors, name)
            yield Variant(name=f"With {titles[name]}", group=ADDED_IN, predictors=more)


class Screening(Section):
    """How calls go wrong, for an outcome whose levels are in order of severity.

    With a weight, each class counts so many times the one before it when a class is called.
    `care` maps a tier of care to its levels, in the words of `care_source`.
    """

    severity_weights: tuple[Annotated[float, Field(gt=1, le=100)], ...] = ()
    care: dict[str, Levels] = {}
    care_source: str | None = None

    @model_validator(mode="after")
    def _care_is_attributed(self) -> Self:
        if bool(self.care) != bool(self.care_source):
            raise ValueError("care and care_source go together: say whose tiers they are")
        return self


class Factors(Section):
    """`explore` so many factors among `columns`; `confirm` maps each factor to its columns."""

    columns: Names | None = None
    explore: PositiveInt | None = None
    confirm: dict[str, Annotated[tuple[str, ...], Field(min_length=2)]] = {}

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not (self.explore or self.confirm):
            raise ValueError("set explore to a number of factors, or name factors to confirm")
        if self.columns and not self.explore:
            raise ValueError("columns apply only to explore")
        return self


class Describe(Section):
    """Any `columns` compared between the outcome's groups, and again within each level of `by`."""

    columns: Names
    by: str | None = None
