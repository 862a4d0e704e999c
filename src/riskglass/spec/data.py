"""[reading], [columns], [derive] and [[eligibility]]: from a file to the patients studied."""

from collections.abc import Mapping
from datetime import date
from typing import Literal, Self

from pydantic import PositiveFloat, PositiveInt, field_validator, model_validator

from riskglass.core.schema import Kind
from riskglass.spec.section import Level, StudySection


class Reading(StudySection):
    """Overrides for the form of the file. What is left out is worked out from the file."""

    encoding: str | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None
    header_line: PositiveInt | None = None
    day_first: bool | None = None

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError(f"'{encoding}' is not an encoding, such as utf-8 or cp1252") from None
        return encoding

    @field_validator("separator")
    @classmethod
    def _is_one_character(cls, separator: str | None) -> str | None:
        if separator in ("tab", "\\t"):
            return "\t"
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise ValueError('the separator is one character, such as ";", or "tab"')
        return separator


class ColumnSettings(StudySection):
    """What the user declares about one column."""

    kind: Kind | None = None
    label: str | None = None
    unit: str | None = None
    role: str | None = None
    levels: tuple[str, ...] | None = None
    reference: Level | None = None
    missing_codes: tuple[float | str, ...] | None = None
    plausible: tuple[float, float] | None = None
    modifiable: bool | None = None
    tick_all: bool | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        has_levels = self.levels is not None or self.reference is not None
        if has_levels and self.kind not in (None, "categorical"):
            raise ValueError(f"a {self.kind} column has no levels")
        if self.levels is not None and not 0 < len(self.levels) == len(set(self.levels)):
            raise ValueError("levels must name each level once")
        if self.plausible and self.plausible[0] >= self.plausible[1]:
            raise ValueError("plausible is [lowest, highest]")
        return self


class Derive(StudySection):
    """Columns to compute from the measurements.

    `map` gives a role its column as "COLUMN" or "COLUMN:UNIT"; for sex and yes/no roles, as
    "COLUMN:1=male,2=female". `insulin_cutoff` is EGIR's upper quartile of fasting insulin, in
    the unit of the insulin column.
    """

    add: tuple[str, ...] = ()
    map: dict[str, str] = {}
    tooth_numbering: Literal["fdi", "universal"] | None = None
    insulin_cutoff: PositiveFloat | None = None


class Criterion(StudySection):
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


AS_FOUND = Reading()
# As --map: {"waist": "WC:in", "sex": "S:1=male,2=female"}.
Map = Mapping[str, str] | None
