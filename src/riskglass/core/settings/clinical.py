"""[derive]: clinical definitions."""

from typing import Literal

from pydantic import PositiveFloat

from riskglass.core.settings.section import Section


class Derive(Section):
    """Columns to compute from the measurements.

    `map` gives a role its column as "COLUMN" or "COLUMN:UNIT"; for sex and yes/no roles, as
    "COLUMN:1=male,2=female". `insulin_cutoff` is EGIR's upper quartile of fasting insulin, in
    the unit of the insulin column.
    """

    add: tuple[str, ...] = ()
    map: dict[str, str] = {}
    tooth_numbering: Literal["fdi", "universal"] | None = None
    insulin_cutoff: PositiveFloat | None = None
