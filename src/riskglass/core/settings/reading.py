"""[reading] and [columns.NAME]: how a file is read, where that needs saying."""

from typing import Literal, Self

from pydantic import PositiveInt, field_validator, model_validator

from riskglass.core.schema import Kind
from riskglass.core.settings.section import Section


class Reading(Section):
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


class ColumnSettings(Section):
    """What the user declares about one column."""

    kind: Kind | None = None
    label: str | None = None
    unit: str | None = None
    role: str | None = None
    levels: tuple[str, ...] | None = None
    missing_codes: tuple[float | str, ...] | None = None
    plausible: tuple[float, float] | None = None
    modifiable: bool = False
    tick_all: bool | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.levels is not None:
            if self.kind not in (None, "categorical"):
                raise ValueError(f"a {self.kind} column has no levels")
            if not self.levels or len(set(self.levels)) != len(self.levels):
                raise ValueError("levels must name each level once")
        if self.plausible and self.plausible[0] >= self.plausible[1]:
            raise ValueError("plausible is [lowest, highest]")
        return self
