"""The section [explain] of study.toml."""

from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import Field, field_validator

from riskglass.spec.section import StudySection

Grouping = Literal["auto", "none"] | Mapping[str, Sequence[str]]


class ExplainSettings(StudySection):
    """How the report explains correlated predictors.

    `groups` names the predictors that are explained together. With "auto", they are those of
    which every pair has a `correlation` this strong. `conditional` adds conditional values.
    """

    correlation: float = Field(default=0.7, gt=0, le=1)
    conditional: bool = False
    groups: dict[str, tuple[str, ...]] | Literal["auto", "none"] = "auto"

    @field_validator("groups", mode="before")
    @classmethod
    def _has_lists(cls, given: object) -> object:
        """One plain message, in place of one for each form that groups may take."""
        named = isinstance(given, Mapping) and not any(isinstance(v, str) for v in given.values())
        if not named and given not in ("auto", "none"):
            raise ValueError('give "auto", "none", or named lists, as in size = ["waist", "bmi"]')
        return given
