"""Numbers and lists as clinicians write them."""

import math
from collections.abc import Sequence

from riskglass.core.records import Estimate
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


def interval_digits(value: Estimate, least: int = 2, *, scale: float = 1) -> int:
    """Up to two more decimals than `least`, where those would hide what the interval says.

    That is when it spans under two steps of the last decimal, or when a limit that is clear of
    zero would print as zero. `scale` is 100 for percentages.

    >>> interval_digits(Estimate(estimate=0.783, low=0.781, high=0.786))
    3
    """
    low, high = scale * value.low, scale * value.high
    for digits in (least, least + 1):
        step = 10.0**-digits
        narrow = 1e-12 < high - low < 1.999 * step
        if not (narrow or 1e-12 < max(low, -high) < step / 2):
            return digits
    return least + 2


def with_interval(value: Estimate, digits: int = 2) -> str:
    """An estimate and its 95% interval, with at least so many decimals.

    >>> with_interval(Estimate(estimate=0.7, low=0.641, high=0.759))
    '0.70 (0.64 to 0.76)'
    """
    if not math.isfinite(value.estimate):
        return "n/a"
    digits = interval_digits(value, digits)
    low, high = number(value.low, digits), number(value.high, digits)
    return f"{number(value.estimate, digits)} ({low} to {high})"


def counted(count: int, noun: str) -> str:
    """A count with its noun.

    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun if count == 1 else noun + 's'}"


def readable_decimals(value: float) -> int:
    """The decimals that four significant figures need."""
    return max(3 - math.floor(math.log10(abs(value))), 0) if value else 0


def figures(value: float) -> str:
    """Four significant figures at most, and every whole digit.

    >>> figures(101.0), figures(27.34812), figures(123456)
    ('101', '27.35', '123,456')
    """
    text = number(value, readable_decimals(value))
    return text.rstrip("0").rstrip(".") if "." in text else text


def stated(variable: Variable, coded: float) -> str:
    """A coded value as it is read out: its level, or its figures and unit."""
    if math.isnan(coded):
        return "not recorded"
    if variable.kind == "categorical":
        return variable.levels[int(coded)]
    return f"{figures(coded)} {variable.unit}".strip()


def ordinal(rank: int) -> str:
    """A rank as it is written.

    >>> [ordinal(rank) for rank in (1, 2, 11, 23)]
    ['1st', '2nd', '11th', '23rd']
    """
    ending = "th" if rank % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(rank % 10)
    return f"{rank}{ending or 'th'}"


def listed(items: Sequence[str], *, most: int = 30) -> str:
    """Items in a sentence; semicolons part them if any has a comma.

    >>> listed(["age", "sex", "waist"]), listed(["a, b", "c", "d"], most=2)
    ('age, sex and waist', 'a, b; c; and 1 more')
    """
    shown = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most else list(items)
    if len(shown) < 2:
        return "".join(shown)
    mark = ";" if any("," in item for item in shown) else ""
    return ("; " if mark else ", ").join(shown[:-1]) + f"{mark} and {shown[-1]}"
