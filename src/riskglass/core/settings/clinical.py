"""[derive]: clinical definitions."""

from riskglass.core.settings.section import Section


class Derive(Section):
    """Columns to compute from the measurements."""

    add: tuple[str, ...] = ()
