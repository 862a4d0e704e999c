"""[reading] and [columns.NAME]: how a file is read, where that needs saying."""

from typing import Literal

from riskglass.core.schema import Kind
from riskglass.core.settings.section import Section


class Reading(Section):
    """Overrides for the form of the file. What is left out is worked out from the file."""

    encoding: str | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None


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
