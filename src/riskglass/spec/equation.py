"""EQUATION.toml: a published model, typed in from its paper."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, StrictFloat, model_validator

from riskglass.core.errors import InputError
from riskglass.spec.file import read_settings
from riskglass.spec.section import Level, StudySection, validated


class EquationColumn(StudySection):
    """A column with `levels` is a category, and any other a number.

    `range` is what the paper's patients had. `assume` stands in for a missing value.
    """

    label: str = ""
    unit: str = ""
    role: str = ""
    levels: tuple[Level, ...] = ()
    missing_codes: tuple[float | str, ...] = ()
    plausible: tuple[float, float] | None = None
    range: tuple[float, float] | None = None
    assume: Level | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len(self.levels) == 1 or len({each.casefold() for each in self.levels}) < len(
            self.levels
        ):
            raise ValueError("levels must list two or more different values")
        for limits in filter(None, (self.plausible, self.range)):
            if self.levels or limits[0] >= limits[1]:
                raise ValueError("plausible and range are for numbers, with the lower end first")
        return self


class EquationFile(StudySection):
    """log-odds of the event = `intercept` + the sum of each term times its coefficient.

    `source` cites the paper. `event` is the outcome's value whose risk this is, if not yes or 1.
    """

    title: str | None = None
    source: str | None = None
    population: str | None = None
    outcome: str = Field(min_length=1)
    event: Level | None = None
    link: Literal["logit"]
    intercept: StrictFloat
    threshold: float | None = Field(default=None, gt=0, lt=1)
    columns: dict[str, EquationColumn] = {}
    terms: dict[str, StrictFloat] = Field(min_length=1)


def read_equation(path: Path) -> EquationFile:
    settings = read_settings(path)
    if settings.get("link") == "cox":
        raise InputError(
            f'In {path}: this version of riskglass cannot import a Cox model (link = "cox"), only '
            'a logistic one (link = "logit").'
        )
    return validated(EquationFile, settings, where=f"In {path}: ")
