"""Numbers as clinicians write them."""

import math

from riskglass.core.estimate import Estimate
from riskglass.core.schema import Variable


def number(value: float, digits: int = 2) -> str:
    """A fixed number of decimals, with a true minus sign and no negative zero.

    >>> number(-0.004), number(-1234.5, 1), number(float("nan"))
    ('0.00', '−1,234.5', 'n/a')
    """
    return f"{value:z,.{digits}f}".replace("-", "−") if math.isfinite(value) else "n/a"


def percent(share: float, digits: int = 0) -> str:
    """A share as a percentage that is never rounded to impossible or certain.

    >>> percent(0.456), percent(0.002), percent(0.9991, 1), percent(0.9999), percent(1.0)
    ('46%', '<1%', '99.9%', '>99%', '100%')
    """
    if not math.isfinite(share):
        return "n/a"
    smallest = 10.0**-digits
    shown = round(100 * share, digits)
    if shown == 0 and share > 0:
        return f"<{smallest:.{digits}f}%"
    if shown == 100 and share < 1:
        return f">{100 - smallest:.{digits}f}%"
    return f"{number(100 * share, digits)}%"


def with_interval(value: Estimate, digits: int = 2) -> str:
    """An estimate and its 95% interval.

    >>> with_interval(Estimate(estimate=0.7, low=0.641, high=0.759))
    '0.70 (0.64 to 0.76)'
    """
    if not math.isfinite(value.estimate):
        return "n/a"
    low, high = number(value.low, digits), number(value.high, digits)
    return f"{number(value.estimate, digits)} ({low} to {high})"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """A count with its noun.

    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def value_of(variable: Variable, coded: float) -> str:
    """A coded value as the user would write it: its level, or the number and unit.

    >>> value_of(Variable(name="waist", kind="numeric", unit="cm"), 101.2)
    '101 cm'
    """
    if math.isnan(coded):
        return "missing"
    if variable.kind == "categorical":
        return variable.levels[int(coded)]
    return f"{number(coded, variable.decimals)} {variable.unit}".strip()
