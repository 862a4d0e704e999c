"""One predictor's cells, coded as a model takes them. A bad cell flags its own row only."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from riskglass.clinical.measurements import MEASUREMENTS
from riskglass.core.records import Flags, Floats, Ints
from riskglass.core.schema import Variable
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

# For each distinct text with something wrong: the finding's code and the row's flag.
_Faults = dict[int, tuple[str, str]]


@dataclass(frozen=True)
class Coded:
    """Each row's value; the rows that are `flagged`, and their `flags`; rows by finding's code."""

    values: Floats
    flagged: Ints
    flags: NDArray[Any]
    counts: Counter[str]


def code_column(variable: Variable, column: RawColumn, file: Conventions) -> Coded:
    """A row's value depends on its cell and the file's habits, and on no other row."""
    stored = column.content
    if isinstance(stored, Cells) or column.value_labels or variable.kind == "categorical":
        return _code_cells(variable, column, file)
    if stored.type == pa.float32():
        # Its text is what it means: 5.1, not 5.0999999.
        return _code_cells(variable, column, file)
    # Ordinary stored numbers need not be turned into text and back.
    values = np.array(stored.cast(pa.float64(), safe=False)) + 0.0
    low, high = ordinary_range(variable)
    codes = [code_value(code) for code in (*variable.missing_codes, *column.missing_codes)]
    usual = np.isfinite(values) & ((np.abs(values) > 1e-78) | (values == 0))
    odd = np.flatnonzero(~(usual & (values >= low) & (values <= high)) | np.isin(values, codes))
    rest = replace(column, content=stored.take(odd))
    coded = _code_cells(variable, rest, Conventions(file.raw, file.reading, file.surveyed))
    values[odd] = coded.values
    return replace(coded, values=values, flagged=odd[coded.flagged])


def _code_cells(variable: Variable, column: RawColumn, file: Conventions) -> Coded:
    read = _levels if variable.kind == "categorical" else _numbers
    coded, faults = read(variable, column, file)
    for at in np.flatnonzero(np.isnan(coded)).tolist():
        faults.setdefault(at, ("predictor-imputed", "missing, imputed"))
    rows, counts = column.cells.rows, Counter[str]()
    faulty, flags = np.zeros(len(coded), dtype=bool), np.empty(len(coded), dtype=object)
    for at, (code, flag) in faults.items():
        faulty[at], flags[at] = True, f"{variable.name}: {flag}"
        counts[code] += int(column.cells.counts[at])
    flagged = np.flatnonzero(faulty[rows])
    return Coded(coded[rows], flagged, flags[rows[flagged]], counts)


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
    other_unit[
        [at for at, unit in numbers.units.items() if units_conflict(variable.unit, unit)]
    ] = True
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
        coded[impossible] = np.nan
    if variable.observed:
        problem = f"is far outside the training range ({_span(*variable.observed)}), used as it is"
        fault(_far_outside(coded, variable), "outside-training-range", problem)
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
    """The numbers that are neither impossible nor far outside the training range."""
    lowest, highest = variable.plausible or (-np.inf, np.inf)
    low, high = near_training_range(variable)
    return max(lowest, low), min(highest, high)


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
    return f"expected {number_text(low)} to {number_text(high)}"
