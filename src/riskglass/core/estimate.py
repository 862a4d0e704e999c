"""A number and how sure it is."""

import math
from typing import Annotated

from pydantic import BeforeValidator

from riskglass.core.records import Record

Number = Annotated[float, BeforeValidator(lambda value: math.nan if value is None else value)]


class Estimate(Record):
    """An estimate with its 95% interval. What the data cannot determine is NaN (null in JSON)."""

    estimate: Number
    low: Number
    high: Number
