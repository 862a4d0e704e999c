"""[search], [steps], [threshold] and [validation]: how the model is made and judged."""

from riskglass.core.settings.section import Section


class Search(Section):
    """Which candidates are tried, and how they are combined."""
