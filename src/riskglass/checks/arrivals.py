"""Is a new cohort's column in the unit, and in the coding, that the model was made with?"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from riskglass.clinical.measurements import MEASUREMENTS
from riskglass.clinical.mixups import mix_ups
from riskglass.clinical.units import Measurement
from riskglass.core.errors import quoted
from riskglass.core.findings import Finding, column_finding
from riskglass.core.records import Floats
from riskglass.core.schema import SMALLEST_GROUP, Variable
from riskglass.core.summary import VariableSummary
from riskglass.core.wording import counted

# The findings that mean a column was not understood. They stop a validation, and alarm a monitor.
MISREAD = ("unit-differs", "units-mixed", "coding-differs")
# Where the measurement is not known, medians must be this many times apart, and quartiles too.
_OTHER_SCALE = 2.0

_finding = partial(column_finding, severity="serious")


def measurement_of(variable: Variable) -> Measurement | None:
    """What the variable measures, if its unit is one that can be converted."""
    known = MEASUREMENTS.get(variable.role)
    return known if known and variable.unit and variable.unit in known.unit_names else None


def _likelier_unit(variable: Variable, median: float, then: dict[int, float]) -> str | None:
    known = measurement_of(variable)
    if known is None:
        return None
    low, high = variable.observed or (then[25], then[75])
    converted = {unit: known.convert(median, unit, variable.unit) for unit in known.unit_names}
    unit = min(converted, key=lambda each: abs(converted[each] - then[50]))
    fits = then.get(5, low) <= converted[unit] <= then.get(95, high)
    return unit if fits and unit != variable.unit else None


def other_unit(
    variable: Variable, stored: VariableSummary, values: Floats, *, column: str, stated: bool
) -> Iterator[Finding]:
    """A column whose middle half lies clear of the development cohort's, as another unit would.

    Where the user has `stated` the unit it is believed, and the finding stops nothing.
    """
    values, then = values[~np.isnan(values)], stored.centiles or {}
    if len(values) < SMALLEST_GROUP or not {25, 50, 75} <= then.keys():
        return
    lower, median, upper = np.percentile(values, (25, 50, 75)).tolist()
    if lower <= then[75] and upper >= then[25]:
        return
    unit = _likelier_unit(variable, median, then)
    near, far = sorted((median, then[50]))
    low, high = variable.observed or (-np.inf, np.inf)
    scaled = near > 0 and far > near * (2.5 if low <= median <= high else 1) * _OTHER_SCALE
    if unit is None and (not scaled or measurement_of(variable)):
        return
    message = (
        f"'{column}' has a median of {median:.3g}, against {then[50]:.3g} {variable.unit}".strip()
        + f" when the model was made. It looks as if it is in {unit or 'another unit'}."
    )
    if stated:
        remedy = "It was used in the unit that was stated. Check that unit."
        yield _finding("unit-doubtful", [variable.name], message, remedy)
        return
    option = f'--map "{variable.name}={column}'
    fix, same = (unit, variable.unit) if unit else ("*FACTOR", "*1")
    remedy = f'To convert it, add {option}:{fix}". If the patients really differ: {option}:{same}".'
    yield _finding("unit-differs", [variable.name], message, remedy)


def mixed_units(
    variable: Variable, stored: VariableSummary, values: Floats, *, column: str
) -> Iterator[Finding]:
    """A group of values that stand apart as another unit's, and that the model never met."""
    known = measurement_of(variable)
    if known is None or variable.observed is None or stored.centiles is None:
        return
    low, high = variable.observed
    for mix_up in mix_ups(values, known, variable.unit):
        unmet = int((mix_up.rows & ((values < low) | (values > high))).sum())
        if mix_up.clear and unmet >= max(SMALLEST_GROUP, 0.02 * len(values)):
            yield _finding(
                "units-mixed",
                [variable.name],
                f"'{column}' should be in {variable.unit}, but has {counted(unmet, 'value')} that "
                f"would be ordinary in {mix_up.unit}.",
                f"Convert them in the file. If they are real, add "
                f'--map "{variable.name}={column}:{variable.unit}".',
            )


def other_coding(
    variable: Variable, stored: VariableSummary, values: Floats, *, column: str, filled: int
) -> Iterator[Finding]:
    """A column that has `filled` cells, of which too few became `values` that the model knows."""
    ticked = variable.observed == (0, 1) and not variable.decimals
    read = int((np.isin(values, (0, 1)) if ticked else ~np.isnan(values)).sum())
    if not filled:
        yield _finding(
            "predictor-absent",
            [variable.name],
            f"'{column}' is empty for every patient, so the model worked without it.",
            "The results hold only for use without this predictor.",
        )
    many = filled - read >= max(SMALLEST_GROUP, filled / 4)
    # The development table may have had as many unusable cells.
    as_before = 1 - read / len(values) < stored.missing_share + 0.1
    if not filled or (read and (as_before or not many)):
        return
    message = f"The model could use only {read:,} of the {counted(filled, 'value')} in '{column}'."
    remedy = f'Check its unit. Name any code with --map "{variable.name}={column}:CODE=missing".'
    if levels := variable.levels or ("0", "1") * ticked:
        message += f" It knows the levels {quoted(levels)}."
        pairs = ",".join(f"VALUE={level}" for level in levels[:2])
        remedy = (
            f'Say what each value means: --map "{variable.name}={column}:{pairs}". '
            "A value with no counterpart can be given as VALUE=missing."
        )
    yield _finding("coding-differs", [variable.name], message, remedy)
