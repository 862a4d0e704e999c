"""[derive] and [[eligibility]]: clinical definitions, and who is studied."""

from riskglass.core.settings.section import Section


class Derive(Section):
    """Columns to compute from the measurements."""

    add: tuple[str, ...] = ()


class Criterion(Section):
    """One condition that a row must meet to be studied."""

    column: str
