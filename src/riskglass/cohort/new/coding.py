"""One predictor's cells, coded as a model takes them. A bad cell flags its own row only."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from riskglass.clinical.measurements import MEASUREMENTS
from riskglass.core.records import Flags, Floats, Ints
from riskglass.core.schema import Schema, Variable
from riskglass.core.summary import CohortSummary
from riskglass.read.cells import Cells, RawColumn, brief
from riskglass.read.conventions import Conventions
from riskglass.read.levels import LevelMatcher, yes_or_no
from riskglass.read.missing import (
    NO_NUMBER,
    any_of,
    code_value,
    coded_missing,
    means_no_number,
    spelt_missing,
)
from riskglass.read.numbers import number_text
from riskglass.read.units import units_conflict

# A value is far outside the training range when it is beyond it by this share of its width.
FAR_OUTSIDE = 0.25
# A column with more distinct cells than this is not a set of codes that a message could list.
MOST_CODES = 12
# The fault of a value that is outside the training range, but not far.
JUST_OUTSIDE = "just-outside"
# A stored range ends at most this many times the middle 90% of the cohort beyond that middle.
_LONGEST_TAIL = 50

# For each distinct text with something wrong: the finding's code and the row's flag.
_Faults = dict[int, tuple[str, str]]


@dataclass(frozen=True)
class Coded:
    """Each row's value; the rows that are `flagged`, and their `flags`; rows by finding's code.

    An `unusable` row had a cell, which was set aside. `numbers` are the values with the impossible
    ones kept, since these may show another unit. `codes` counts the cells of a category.
    """

    values: Floats
    numbers: Floats
    unusable: Flags
    flagged: Ints
    flags: NDArray[Any]
    counts: Counter[str]
    codes: Counter[str]


def two_codes(variable: Variable) -> tuple[str, ...]:
    """The two values of a number that had no others, such as 0 and 1, or else nothing."""
    coded = variable.observed in ((0, 1), (1, 2)) and not variable.decimals
    return tuple(map(number_text, variable.observed or ())) if coded else ()


def without_outliers(schema: Schema, cohort: CohortSummary | None) -> Schema:
    """The schema with each training range cut back where a stray value has stretched it."""
    if cohort is None:
        return schema
    centiles = {each.name: each.centiles or {} for each in cohort.predictors}

    def trimmed(variable: Variable) -> Variable:
        middle = sorted(centiles.get(variable.name, {}).values())
        if variable.observed is None or not middle or middle[0] == middle[-1]:
            return variable
        reach = _LONGEST_TAIL * (middle[-1] - middle[0])
        low, high = (float(f"{end:.3g}") for end in (middle[0] - reach, middle[-1] + reach))
        if not low < middle[0] < middle[-1] < high:
            return variable
        observed = max(variable.observed[0], low), min(variable.observed[1], high)
        return variable.model_copy(update={"observed": observed})

    return schema.model_copy(update={"predictors": tuple(map(trimmed, schema.predictors))})


def code_column(variable: Variable, column: RawColumn, file: Conventions) -> Coded:
    """A row's value depends on its cell and the file's habits, and on no other row."""
    stored = column.content
    if isinstance(stored, Cells) or column.value_labels or variable.kind == "categorical":
        return _code_cells(variable, column, file)
    if stored.type == pa.float32() or two_codes(variable):
        # A float32's text is what it means: 5.1, not 5.0999999.
        return _code_cells(variable, column, file)
    # Ordinary stored numbers need not be turned into text and back.
    values = np.array(stored.cast(pa.float64(), safe=False)) + 0.0
    low, high = ordinary_range(variable)
    codes = [code_value(code) for code in (*variable.missing_codes, *column.missing_codes)]
    usual = np.isfinite(values) & ((np.abs(values) > 1e-78) | (values == 0))
    odd = np.flatnonzero(~(usual & (values >= low) & (values <= high)) | np.isin(values, codes))
    rest = replace(column, content=stored.take(odd))
    coded = _code_cells(variable, rest, Conventions(file.raw, file.reading, file.surveyed))
    numbers, unusable = values.copy(), np.zeros(len(values), dtype=bool)
    values[odd], numbers[odd], unusable[odd] = coded.values, coded.numbers, coded.unusable
    flagged = odd[coded.flagged]
    return replace(coded, values=values, numbers=numbers, unusable=unusable, flagged=flagged)


def _code_cells(variable: Variable, column: RawColumn, file: Conventions) -> Coded:
    read = _levels if variable.kind == "categorical" else _numbers
    numbers, faults = read(variable, column, file)
    low, high = variable.plausible or (-np.inf, np.inf)
    impossible = ((numbers < low) | (numbers > high)) & (variable.kind != "categorical")
    coded, given = np.where(impossible, np.nan, numbers), ~np.isnan(numbers)
    given[list(faults)] = True
    for at in np.flatnonzero(np.isnan(coded)).tolist():
        faults.setdefault(at, ("predictor-imputed", "missing, imputed"))
    rows, counts = column.cells.rows, Counter[str]()
    faulty, flags = np.zeros(len(coded), dtype=bool), np.empty(len(coded), dtype=object)
    for at, (code, flag) in faults.items():
        faulty[at], flags[at] = True, f"{variable.name}: {flag}"
        counts[code] += int(column.cells.counts[at])
    flagged = np.flatnonzero(faulty[rows])
    codes = Counter[str]()
    if variable.levels or two_codes(variable):
        for at, text in islice(column.cells.picked(given).items(), MOST_CODES + 1):
            codes[text] += int(column.cells.counts[at])
    unusable = (given & np.isnan(coded))[rows]
    return Coded(coded[rows], numbers[rows], unusable, flagged, flags[rows[flagged]], counts, codes)


def _missing(variable: Variable, column: RawColumn, file: Conventions) -> Flags:
    codes = (*variable.missing_codes, *column.missing_codes)
    coded = coded_missing(column.cells, file.values(column), codes)
    levels = (*variable.levels, *variable.spellings, *file.habits(column).answers)
    spelt = spelt_missing(column.cells, levels=levels)
    return any_of([spelt, *coded.values()], len(spelt))


def _levels(variable: Variable, column: RawColumn, file: Conventions) -> tuple[Floats, _Faults]:
    missing = _missing(variable, column, file)
    matcher = LevelMatcher(variable.levels, variable.spellings)
    coded = np.full(len(missing), np.nan)
    faults: _Faults = {}
    for at, text in column.cells.picked(~missing).items():
        label = column.value_labels.get(text)
        position = matcher.position(text) if label is None else matcher.labelled(text, label)
        if position is None:
            shown = brief(label or text)
            faults[at] = ("unseen-level", f"'{shown}' is a level unseen in training, imputed")
        else:
            coded[at] = position
    return coded, faults


def _numbers(variable: Variable, column: RawColumn, file: Conventions) -> tuple[Floats, _Faults]:
    cells, numbers = column.cells, file.numbers(column)
    missing = _missing(variable, column, file) | cells.saying(NO_NUMBER)
    if column.value_labels:
        refusals = [code for code, label in column.value_labels.items() if means_no_number(label)]
        missing |= np.isin(cells.texts, refusals)
    coded = np.where(missing, np.nan, file.values(column))
    faults: _Faults = {}

    def fault(chosen: Flags, code: str, problem: str) -> None:
        for at, text in cells.picked(chosen).items():
            faults.setdefault(at, (code, f"'{brief(text)}' {problem}"))

    _settle(coded, ~missing, variable, column, file)
    other_unit = np.zeros_like(missing)
    units = numbers.units_beside(variable.unit)
    other_unit[[at for at, unit in units.items() if units_conflict(variable.unit, unit)]] = True
    fault(other_unit & ~missing, "unreadable-predictor", f"is not in {variable.unit}, imputed")
    coded[other_unit] = np.nan
    unread = ~missing & np.isnan(coded)
    fault(
        unread & numbers.ambiguous, "unreadable-predictor", "has an unclear decimal mark, imputed"
    )
    fault(unread, "unreadable-predictor", "is not a number, imputed")
    if variable.plausible:
        low, high = variable.plausible
        impossible = (coded < low) | (coded > high)
        fault(impossible, "impossible-predictor", f"is impossible ({_span(low, high)}), imputed")
    if variable.observed:
        low, high = variable.observed
        problem = f"outside the training range ({_span(low, high)}), used as it is"
        fault(_far_outside(coded, variable), "outside-training-range", f"is far {problem}")
        fault((coded < low) | (coded > high), JUST_OUTSIDE, f"is {problem}")
    return coded, faults


def _settle(
    coded: Floats, present: Flags, variable: Variable, column: RawColumn, file: Conventions
) -> None:
    """Fill in the values that the model's own range makes plain."""
    numbers = file.numbers(column)
    if variable.observed == (0, 1) and not variable.decimals:
        for at, text in column.cells.picked(present & ~numbers.found).items():
            coded[at] = {True: 1.0, False: 0.0, None: np.nan}[yes_or_no(text)]
    if variable.observed and not file.reading.decimal:
        # A row by itself may not show whether 1,234 is about one or about a thousand.
        either = np.array([numbers.with_point, numbers.with_comma])
        near = ~_far_outside(either, variable)
        settled = present & np.isnan(coded) & numbers.ambiguous & (near[0] != near[1])
        coded[settled] = np.where(near[0], either[0], either[1])[settled]


def ordinary_range(variable: Variable) -> tuple[float, float]:
    """The numbers that get no flag."""
    bounds = filter(None, (variable.plausible, variable.observed, near_training_range(variable)))
    lows, highs = zip(*bounds, strict=True)
    return max(lows), min(highs)


def near_training_range(variable: Variable) -> tuple[float, float]:
    """The values that are not far outside the training range."""
    if variable.observed is None:
        return -np.inf, np.inf
    low, high = variable.observed
    margin = FAR_OUTSIDE * (high - low)
    lowest, known = low - margin, MEASUREMENTS.get(variable.role)
    # A wide range reaches below zero, and would let an HDL of 1.2 mmol/L pass as mg/dL.
    if known and len(known.units) > 1 and variable.unit in (unit.name for unit in known.units):
        usual = known.expressed(known.usual, variable.unit)[0]
        lowest = max(lowest, min(usual, low) if low > 0 else usual)
    return lowest, high + margin


def _far_outside(values: Floats, variable: Variable) -> Flags:
    low, high = near_training_range(variable)
    return (values < low) | (values > high)


def _span(low: float, high: float) -> str:
    # A range that was converted to the file's unit has endless decimals.
    return "expected " + " to ".join(number_text(float(f"{end:.6g}")) for end in (low, high))
