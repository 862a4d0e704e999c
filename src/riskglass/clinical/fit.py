"""Whether a column's values can be a given measurement, and in which unit."""

from typing import Literal

import numpy as np

from riskglass.clinical.mixups import mix_ups
from riskglass.clinical.units import Measurement, Range
from riskglass.core.records import Floats

# Who the patients are, as far as their ages tell.
Ages = Literal["adults", "children", "unknown"]

# fmt: off
MISSING_CODES = (
    -99999, -9999, -999, -888, -777, -99, -98, -97, -88, -77, -9, -8, -7, -1, 7, 8, 9, 77, 88, 97,
    98, 99, 99.9, 99.99, 777, 888, 997, 998, 999, 999.9, 999.99, 7777, 8888, 9997, 9998, 9999,
    9999.9, 77777, 88888, 99999, 777777, 888888, 999999, 9999999,
)
# fmt: on
# The median of fewer values than this says little about a cohort.
_FEW = 10
_SMALL_COUNTS = ("teeth_lost", "progression")


def measured(values: Floats, measurement: Measurement) -> Floats:
    """The values less blanks, and less the zeros and codes that may stand for blanks."""
    present = values[~np.isnan(values)]
    codes = [code for code in MISSING_CODES if code < 0 or code > 900]
    if measurement.typical[0] > 0:
        codes.append(0)
    rest = present[~np.isin(present, codes)]
    return rest if len(rest) else present


def _holds(measurement: Measurement, bounds: Range, unit: str, values: Floats) -> bool:
    low, high = measurement.expressed(bounds, unit)
    return bool(low <= np.quantile(values, 0.5, method="lower") <= high)


def _with_children(measurement: Measurement, bounds: Range) -> Range:
    return bounds if measurement.smallest is None else (measurement.smallest, bounds[1])


def fitting_units(
    values: Floats, measurement: Measurement, *, ages: Ages = "unknown", also: str = ""
) -> tuple[str, ...]:
    """The units in which the median is that of a real cohort. `also` admits one rare unit."""
    values = measured(values, measurement)
    units = [unit.name for unit in measurement.units if not unit.rare or unit.name == also]
    tiers = [] if ages == "children" else [measurement.typical]
    if ages != "adults":
        tiers.append(_with_children(measurement, measurement.typical))
    if len(values) < _FEW:
        tiers.append(measurement.usual)
    for bounds in tiers if len(values) else ():
        if fitting := tuple(unit for unit in units if _holds(measurement, bounds, unit, values)):
            return fitting
    return ()


def contradicts(values: Floats, measurement: Measurement, unit: str, *, ages: Ages) -> bool:
    """Whether the values cannot be in the unit that is stated for them."""
    values = measured(values, measurement)
    if not len(values):
        return False
    if not _holds(measurement, _with_children(measurement, measurement.usual), unit, values):
        return True
    expected = measurement.usual if len(values) < _FEW else measurement.typical
    if ages == "children":
        expected = _with_children(measurement, expected)
    if measurement.role == "age" or _holds(measurement, expected, unit, values):
        return False
    # An unusual cohort is believed, unless another unit would make it an ordinary one.
    return bool(fitting_units(values, measurement, ages="adults" if ages == "unknown" else ages))


def look_like_codes(values: Floats, measurement: Measurement, *, has_unit: bool) -> bool:
    """Whether a column holds yes and no, grades, or values rescaled to run from 0 to 1."""
    present = values[~np.isnan(values)]
    if not len(present) or measurement.is_scale or measurement.role in _SMALL_COUNTS:
        return False
    if present.min() == 0 and present.max() == 1:
        return True
    graded = np.isin(present, range(6)).all() and len(np.unique(present)) > 1
    return bool(graded and len(present) >= _FEW and not has_unit and measurement.role != "age")


def has_its_shape(values: Floats, measurement: Measurement, unit: str) -> bool:
    """Whether the whole column looks like the measurement, not just its median.

    A mistake stands apart from real values. A tail that runs on into the impossible, as ages in
    months and survey weights do, belongs to something else.
    """
    lowest, highest = measurement.expressed(measurement.plausible, unit)
    low, high = measurement.expressed(_with_children(measurement, measurement.usual), unit)
    has_zeros = lowest > 0 and bool((values == 0).any())
    values = measured(values, measurement)
    for mix_up in mix_ups(values, measurement, unit):
        values = np.where(mix_up.rows & mix_up.clear, np.nan, values)
    values = values[~np.isnan(values) & ~(np.isin(values, MISSING_CODES) & (values > high))]
    if len(np.unique(values[(values < low) | (values > high)])) > max(2, 0.1 * len(values)):
        return False
    rare = max(1, 0.005 * len(values))
    possible = values[(values >= lowest) & (values <= highest)]
    if (has_zeros or (values < lowest).any()) and np.count_nonzero(possible < low) > rare:
        return False
    if not (values > highest).any() or not len(possible):
        return bool(len(possible))
    gap = values[values > highest].min() - possible.max()
    quartiles = np.quantile(possible, (0.25, 0.75))
    return bool(np.count_nonzero(possible > high) <= rare and gap > np.ptp(quartiles) / 2)
