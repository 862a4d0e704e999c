"""What each variable is. The schema drives parsing, tables and forms; the model stores it."""

import math
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from riskglass.core.records import Record
from riskglass.core.transforms import Step, column_sources

Kind = Literal["numeric", "categorical", "date", "text"]

# Nothing that is shared may describe fewer patients than this.
SMALLEST_GROUP = 5

DAYS_IN = {"days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}
_TIME_UNIT = re.compile(r"(?<![a-z])(day|week|month|year)s?(?![a-z])")


def time_unit_in(text: str) -> str:
    """The key of `DAYS_IN` that a heading names, or "".

    >>> time_unit_in("Follow_up_day"), time_unit_in("birthday")
    ('days', '')
    """
    named = _TIME_UNIT.search(text.casefold())
    return f"{named[1]}s" if named else ""


class ColumnPart(Record):
    """One `value` of a `column` whose cells hold several: "systolic" of "120/80", or an answer.

    Answers to "tick all that apply" have `separators`. `answers` are all that became columns.
    """

    column: str
    value: str
    separators: str = ""
    answers: tuple[str, ...] = ()
    has_rare_answers: bool = False


class Variable(Record):
    """One column of a patient table.

    `levels` are a categorical variable's values as users see them; arrays hold a level's position.
    `spellings` maps other ways to write a level, such as SPSS codes, to that level.
    `reference` is the level to compare the others with, if the user chose one.
    `role` names a measurement that riskglass knows, such as "waist".
    `plausible` bounds what is possible; `observed` is the training range, rounded.
    `modifiable` is None unless the study says whether a patient can change it.
    """

    name: str
    kind: Kind
    label: str = ""
    unit: str = ""
    role: str = ""
    levels: tuple[str, ...] = ()
    reference: str | None = Field(default=None, exclude_if=lambda level: level is None)
    spellings: dict[str, str] = {}
    missing_codes: tuple[float | str, ...] = ()
    plausible: tuple[float, float] | None = None
    observed: tuple[float, float] | None = None
    decimals: int = 0
    part: ColumnPart | None = None
    modifiable: bool | None = None

    @property
    def title(self) -> str:
        """The label where there is one, else the column's name."""
        return self.label or self.name

    @property
    def title_with_unit(self) -> str:
        """The title for an axis or a table row."""
        shown = not self.unit or f"({self.unit})" in self.title
        return self.title if shown else f"{self.title} ({self.unit})"

    @property
    def missing_numbers(self) -> tuple[float, ...]:
        """Those of the missing codes that could be typed as a number."""
        numbers = []
        for code in self.missing_codes:
            with suppress(ValueError):
                numbers.append(float(code))
        return tuple(filter(math.isfinite, numbers))


# The level, beside the event, of a time-to-event outcome.
NO_EVENT_SEEN = "no event seen"


class FollowUp(Record):
    """What makes an outcome a time to an event.

    `columns` are the time, or the first date and the last. Risks are by the first of the
    `horizons`, which are in `unit`. `competing` and `censored` are values of the outcome's column.
    `upper_quartile` is that of the training cohort's times, rounded, to tell another unit by.
    """

    columns: tuple[str, ...]
    unit: str = ""
    horizons: tuple[PositiveFloat, ...] = Field(min_length=1)
    competing: tuple[str, ...] = ()
    censored: tuple[str, ...] = ()
    upper_quartile: float | None = Field(default=None, exclude_if=lambda time: time is None)

    def duration(self, time: float) -> str:
        """Such as "5 years"."""
        unit = self.unit.removesuffix("s") if time == 1 else self.unit
        return f"{time:g} {unit}" if unit else f"time {time:g}"


class Outcome(Record):
    """What is predicted. Of two levels, the second is the event."""

    name: str
    label: str = ""
    levels: tuple[str, ...]
    spellings: dict[str, str] = {}
    missing_codes: tuple[float | str, ...] = ()
    ordered: bool = False
    follow_up: FollowUp | None = Field(default=None, exclude_if=lambda given: given is None)

    @model_validator(mode="after")
    def _has_distinct_levels(self) -> Self:
        if len(self.levels) < 2 or len(set(self.levels)) != len(self.levels):
            raise ValueError("an outcome needs two or more distinct levels")
        return self

    @property
    def title(self) -> str:
        return self.label or self.name

    @property
    def binary(self) -> bool:
        return len(self.levels) == 2

    @property
    def event(self) -> str | None:
        return self.levels[1] if self.binary else None

    @property
    def risk_levels(self) -> tuple[str, ...]:
        """The level behind each column of risks: the event alone, or every class."""
        return self.levels[1:] if self.binary else self.levels


class DerivedPredictor(Record):
    """A predictor that the model computes itself, found in `column` of the schema's steps."""

    variable: Variable
    column: NonNegativeInt


class Schema(Record):
    """The raw predictors that a model asks for, what it derives from them, and the outcome.

    `components_only` names predictors that feed a derived one but are not modelled themselves.
    """

    predictors: tuple[Variable, ...]
    outcome: Outcome
    steps: tuple[Step, ...] = ()
    derived: tuple[DerivedPredictor, ...] = ()
    components_only: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        columns = len(column_sources(len(self.predictors), self.steps))
        if any(derived.column >= columns for derived in self.derived):
            raise ValueError("a derived predictor has no column")
        if len(set(self.names)) != len(self.names):
            raise ValueError("two predictors have the same name")
        return self

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.predictors)

    @property
    def modelled(self) -> tuple[tuple[int, Variable], ...]:
        """Each raw or derived predictor that learners are given, with its column."""
        raw = [
            (column, variable)
            for column, variable in enumerate(self.predictors)
            if variable.name not in self.components_only
        ]
        return (*raw, *((derived.column, derived.variable) for derived in self.derived))

    def only(self, names: Collection[str]) -> "Schema":
        """These raw predictors and the outcome, with nothing derived."""
        predictors = tuple(variable for variable in self.predictors if variable.name in names)
        return Schema(predictors=predictors, outcome=self.outcome)
