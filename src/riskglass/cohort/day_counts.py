"""Dates that are written as numbers: 19550520, a spreadsheet's serial, or days since 1960."""

from collections.abc import Iterable

import numpy as np
from scipy.stats import chisquare

from riskglass.clinical.naming import words
from riskglass.cohort.names import names_a_date
from riskglass.core.records import Floats
from riskglass.core.table import Table
from riskglass.read.dates import calendar_dates

_FEWEST_DAYS = 10
_YEAR = 365.25
_SECONDS = 86_400
# From 2000 counted from 1970 (R), through 1960 (SAS, Stata), to 2036 counted from 1900 (Excel).
_RECENT = (10_950, 50_000)
_LONGEST_RECRUITMENT = 20 * _YEAR


def numeric_dates(table: Table, names: Iterable[str]) -> list[str]:
    """Those of these columns whose numbers are dates."""
    numbers = {
        name: table.coded(name)
        for name, variable in table.variables.items()
        if variable.kind == "numeric" and table.frame[name].nunique() >= _FEWEST_DAYS
    }
    # An age in days looks just like a day count, and only its heading tells.
    offered = [name for name in names if name in numbers and not _is_measured(table, name)]
    counted = [name for name in offered if _counts_days(table, name, numbers)]
    return [
        name
        for name in offered
        if name in counted
        or calendar_dates(numbers[name]) is not None
        or any(_keeps_step(numbers[name], numbers[other]) for other in counted)
    ]


def _is_measured(table: Table, name: str) -> bool:
    variable = table.variable(name)
    return bool(variable.role or variable.unit or "age" in words(name)) and not names_a_date(
        variable
    )


def _counts_days(table: Table, name: str, numbers: dict[str, Floats]) -> bool:
    days = numbers[name][~np.isnan(numbers[name])]
    low, high = np.quantile(days, [0.01, 0.99])
    if (days % _SECONDS == 0).all():
        return True
    if names_a_date(table.variable(name)):
        # A year of birth is a fair predictor, and so are the days since some date.
        return bool(np.median(np.abs(days)) > 3000 or (low < -_YEAR and high - low > 10 * _YEAR))
    if (days % 1 != 0).any() or (days % 10 == 0).mean() > 0.3 or high - low < 60:
        return False
    if high > _RECENT[1] or low < -_RECENT[1]:
        return False
    return (
        _is_recruitment(days)
        or (low > 3000 and _avoids_weekends(days))
        or (high - low > 10 * _YEAR and any(_is_birth(numbers[name], x) for x in numbers.values()))
    )


def _is_recruitment(days: Floats) -> bool:
    """Spread evenly between two recent days, where a measurement would tail off at each end."""
    low, first, third, high = np.quantile(days, [0.01, 0.25, 0.75, 0.99])
    if low < _RECENT[0] or high - low > _LONGEST_RECRUITMENT or len(days) < 30:
        return False
    # The middle half takes up 0.51 of an even spread, and 0.29 of a bell curve.
    return bool((third - first) / (high - low) > 0.38 or high - low < 0.15 * low)


def _avoids_weekends(days: Floats) -> bool:
    weekdays = np.bincount((np.unique(days) % 7).astype(int), minlength=7)
    weekend = (weekdays + np.roll(weekdays, 1)).min() / weekdays.sum()
    return bool(weekend < 0.15 and chisquare(weekdays).pvalue < 1e-4)


def _is_birth(days: Floats, age: Floats) -> bool:
    """Whether the number falls by 365 for each year of what must then be an age."""
    both = ~np.isnan(days + age)
    if both.sum() < _FEWEST_DAYS or not np.ptp(age[both]) or not np.ptp(days[both]):
        return False
    (spread, shared), (_, own) = np.cov(age[both], days[both])
    return bool(abs(shared / spread / _YEAR + 1) < 0.15 and shared**2 > 0.7 * spread * own)


def _keeps_step(values: Floats, days: Floats) -> bool:
    """Whether it comes on or after a known date in nearly every row, as a discharge does."""
    later = (values - days)[~np.isnan(values + days)]
    if len(later) < _FEWEST_DAYS or (later % 1 != 0).any():
        return False
    one_way = max((later >= 0).mean(), (later <= 0).mean()) > 0.97
    gaps = np.abs(later)
    return bool(one_way and np.quantile(gaps, 0.1) < 3 * _YEAR and gaps.max() < 30 * _YEAR)
