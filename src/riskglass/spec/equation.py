"""EQUATION.toml: a published model, typed in from its paper."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, StrictFloat, field_validator, model_validator

from riskglass.core.wording import listed
from riskglass.spec.file import read_settings
from riskglass.spec.section import Level, StudySection, validated


class EquationColumn(StudySection):
    """A column with `levels` is a category, and any other a number.

    `range` is what the paper's patients had. `assume` stands in for a missing value. A number
    beyond its `limits` counts as that limit.
    """

    label: str = ""
    unit: str = ""
    role: str = ""
    levels: tuple[Level, ...] = ()
    missing_codes: tuple[float | str, ...] = ()
    plausible: tuple[float, float] | None = None
    range: tuple[float, float] | None = None
    limits: tuple[float, float] | None = None
    assume: Level | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len(self.levels) == 1 or len({each.casefold() for each in self.levels}) < len(
            self.levels
        ):
            raise ValueError("levels must list two or more different values")
        for limits in filter(None, (self.plausible, self.range, self.limits)):
            if self.levels or limits[0] >= limits[1]:
                raise ValueError("plausible, range and limits are for numbers, the lower end first")
        return self


class EquationFile(StudySection):
    """Each term times its coefficient, summed. With the "logit" link, the log-odds of the event
    are `intercept` + sum. With "cox", its risk by `horizon` is 1 - `baseline_survival` ** exp(sum).
    A paper may give that baseline at a mean sum, the `centre`, which is then subtracted.

    `source` cites the paper. `event` is the outcome's value whose risk this is, if not yes or 1.
    """

    title: str | None = None
    source: str | None = None
    population: str | None = None
    outcome: str = Field(min_length=1)
    event: Level | None = None
    link: Literal["logit", "cox"]
    intercept: StrictFloat | None = None
    baseline_survival: StrictFloat | None = Field(default=None, gt=0, lt=1)
    centre: StrictFloat | None = None
    horizon: StrictFloat | None = Field(default=None, gt=0)
    follow_up: tuple[str, ...] = Field(default=(), max_length=2)
    follow_up_unit: Literal["days", "weeks", "months", "years"] | None = None
    competing: tuple[Level, ...] = ()
    threshold: float | None = Field(default=None, gt=0, lt=1)
    columns: dict[str, EquationColumn] = {}
    terms: dict[str, StrictFloat] = Field(min_length=1)

    @field_validator("follow_up", "competing", mode="before")
    @classmethod
    def _one_or_several(cls, given: object) -> object:
        return given if isinstance(given, list | tuple) else [given]

    @model_validator(mode="after")
    def _suits_its_link(self) -> Self:
        needed = {"logit": ["intercept"], "cox": ["baseline_survival", "horizon", "follow_up"]}
        foreign = {
            "logit": [*needed["cox"], "centre", "follow_up_unit", "competing"],
            "cox": ["intercept"],
        }
        if absent := [key for key in needed[self.link] if getattr(self, key) in (None, ())]:
            raise ValueError(f'link = "{self.link}" needs {listed(absent)}')
        if extra := [key for key in foreign[self.link] if key in self.model_fields_set]:
            raise ValueError(f'link = "{self.link}" takes no {listed(extra)}')
        return self


def read_equation(path: Path) -> EquationFile:
    return validated(EquationFile, read_settings(path), where=f"In {path}: ")
