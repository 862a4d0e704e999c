"""A number and how sure it is."""

from riskglass.core.records import Record


class Estimate(Record):
    """An estimate with its 95% interval. What the data cannot determine is NaN (null in JSON)."""

    estimate: float
    low: float
    high: float
