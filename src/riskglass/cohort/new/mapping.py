"""--map: where a model's variables are in another table, and in which unit or coding."""

import csv
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from riskglass.clinical.measurements import MEASUREMENTS
from riskglass.clinical.units import Measurement
from riskglass.cohort.new.coding import two_codes
from riskglass.core.errors import InputError, quoted, suggestion
from riskglass.core.findings import Finding, column_finding
from riskglass.core.messages import setting
from riskglass.core.records import Floats
from riskglass.core.schema import Outcome, Schema, Variable
from riskglass.read.levels import LevelMatcher, level_key
from riskglass.read.missing import code_text
from riskglass.read.units import units_conflict


def measurement_of(variable: Variable) -> Measurement | None:
    """What the variable measures, if its unit is one that can be converted."""
    known = MEASUREMENTS.get(variable.role)
    return known if known and variable.unit and variable.unit in known.unit_names else None


@dataclass(frozen=True)
class Translation:
    """How one column becomes one of the model's variables.

    A number is `offset + factor * value`, from `unit`. `coding` gives a cell's coded value.
    `stated` means that the user or the header has said what the unit is.
    """

    variable: Variable
    column: str
    unit: str = ""
    offset: float = 0.0
    factor: float = 1.0
    coding: Mapping[str, float] = field(default_factory=dict)
    stated: bool = False

    @property
    def as_written(self) -> Variable:
        """The variable as the table has it, so that its cells are judged in their own terms."""
        variable = self.variable
        if self.coding:
            said = {level_key(cell) for cell in self.coding}
            missing = (
                *(
                    code
                    for code in variable.missing_codes
                    if level_key(code_text(code)) not in said
                ),
                *(cell for cell, to in self.coding.items() if math.isnan(to)),
            )
            if not self._recodes:
                return variable.model_copy(update={"missing_codes": missing})
            levels = tuple(self._codes)
            return Variable(
                name=variable.name, kind="categorical", levels=levels, missing_codes=missing
            )
        if (self.offset, self.factor) == (0, 1):
            return variable.model_copy(update={"unit": self.unit or variable.unit})
        ranges = {
            name: bounds and tuple((end - self.offset) / self.factor for end in bounds)
            for name, bounds in (("plausible", variable.plausible), ("observed", variable.observed))
        }
        return variable.model_copy(update={"unit": self.unit, **ranges})

    @property
    def _recodes(self) -> bool:
        return not all(map(math.isnan, self.coding.values()))

    @property
    def _codes(self) -> dict[str, float]:
        """The user's codes come first. A level that they leave alone still stands for itself."""
        recoded = {level_key(cell) for cell in self.coding}
        levels = {level: float(at) for at, level in enumerate(self.variable.levels)}
        levels |= {code: float(code) for code in two_codes(self.variable)}
        own = {level: to for level, to in levels.items() if level_key(level) not in recoded}
        return {cell: to for cell, to in self.coding.items() if not math.isnan(to)} | own

    def apply(self, values: Floats) -> Floats:
        """From values read with `as_written` to the model's."""
        if not self._recodes:
            same = (self.offset, self.factor) == (0, 1)
            return values if same else self.offset + self.factor * values
        codes = np.array([*self._codes.values(), np.nan])
        coded: Floats = codes[np.nan_to_num(values, nan=-1).astype(int)]
        return coded

    @property
    def findings(self) -> tuple[Finding, ...]:
        variable, how = self.variable, ""
        if self.coding:
            pairs = (f"{cell} as {_meaning(variable, to)}" for cell, to in self.coding.items())
            how = f", reading {', '.join(pairs)}"
        elif (self.offset, self.factor) != (0, 1):
            converted = f", converted from {self.unit} to {variable.unit}"
            how = converted if self.unit else f", multiplied by {self.factor:g}"
        if not how and self.column == variable.name:
            return ()
        message = f"The model's '{variable.name}' was taken from the column '{self.column}'{how}."
        columns = (variable.name,)
        note = column_finding("column-mapped", columns, message, severity="note")  # fmt: skip
        return (note,)


def _meaning(variable: Variable, coded: float) -> str:
    if math.isnan(coded):
        return "missing"
    return variable.levels[int(coded)] if variable.levels else f"{coded:g}"


def recorded_outcome(outcome: Outcome) -> Outcome:
    """The outcome with the values that its column holds. The event stays the second."""
    if (follow_up := outcome.follow_up) is None:
        return outcome
    censored, *others = follow_up.censored or ("censored",)
    levels = (censored, outcome.levels[1], *follow_up.competing, *others)
    meanings = {"censored": censored, "event": outcome.levels[1]}
    if follow_up.competing:
        meanings["competing"] = follow_up.competing[0]
    update = {"levels": levels, "spellings": meanings | outcome.spellings, "follow_up": None}
    return outcome.model_copy(update=update)


def outcome_variable(schema: Schema) -> Variable:
    shared = recorded_outcome(schema.outcome).model_dump(exclude={"ordered"})
    return Variable(kind="categorical", **shared)


def split_column(text: str, headings: Sequence[str]) -> tuple[str, str]:
    """COLUMN:DETAIL in its two parts. A column's own name may hold a colon."""
    heads = [each for each in headings if f"{text}:".startswith(f"{each}:")]
    column = max(heads, key=len, default=text.partition(":")[0].strip())
    return column, text.strip()[len(column) :].partition(":")[2].strip()


def split_map(
    schema: Schema, mapped: Mapping[str, str], headings: Sequence[str], source: str
) -> dict[str, tuple[str, str]]:
    """Each mapped name's column, and what is said of it.

    A value of `mapped` is COLUMN, COLUMN:UNIT, COLUMN:*FACTOR or COLUMN:CELL=LEVEL,CELL=LEVEL.
    The follow-up is left to `FollowUpColumns`.
    """
    timed = schema.outcome.follow_up.columns if schema.outcome.follow_up else ()
    known, found = (*schema.names, schema.outcome.name, *timed), {}
    for name, text in mapped.items():
        if name not in known:
            raise InputError(
                f"The model does not use '{name}', which is named in "
                + setting("map")
                + f". Write the model's name first, as NAME=COLUMN. {suggestion(name, known)}"
            )
        if name in timed:
            continue
        column, detail = split_column(text, headings)
        if column not in headings:
            raise InputError(f"{source} has no column '{column}'. {suggestion(column, headings)}")
        found[name] = column, detail
    return found


def translation(variable: Variable, column: str, detail: str, written: str = "") -> Translation:
    """`detail` is what the user said of the column, and `written` the unit that the file gives."""
    found = Translation(variable, column)
    if "=" in detail:
        return replace(found, coding=_coding(variable, detail))
    if variable.kind != "numeric":
        if detail:
            raise InputError(
                f"'{variable.name}' is a category, so it has no unit '{detail}'. Say what each "
                f"value means, as in {column}:1={variable.levels[0]},2={variable.levels[-1]}."
            )
        return found
    if detail.startswith("*"):
        return replace(found, factor=factor_in(detail), stated=True)
    if detail or (written and variable.unit):
        # A header that agrees with the model is no reason to believe values that do not.
        found = _converted(found, detail or written)
        return replace(found, stated=bool(detail) or found.factor != 1)
    return found


def factor_in(text: str) -> float:
    try:
        factor = float(text[1:])
    except ValueError:
        factor = math.nan
    if not 0 < factor < math.inf:
        raise InputError(f"'{text}' is not a factor above zero. Write it like *0.1.")
    return factor


def _converted(found: Translation, unit: str) -> Translation:
    variable = found.variable
    if variable.unit and not units_conflict(unit, variable.unit):
        return replace(found, unit=unit)
    known = measurement_of(variable)
    if known is None:
        raise InputError(
            f"'{found.column}' is in {unit}, and riskglass cannot convert that to the model's "
            f"'{variable.name}' ({variable.unit or 'whose unit was not recorded'}). Give the "
            "factor yourself with "
            + setting("map", f"{found.column}:*FACTOR", of=variable.name)
            + "."
        )
    offset, factor = known.conversion(unit, variable.unit)
    return replace(found, unit=unit, offset=offset, factor=factor)


def _coding(variable: Variable, text: str) -> dict[str, float]:
    coding: dict[str, float] = {}
    for pair in next(csv.reader([text], skipinitialspace=True)):
        # A level such as ">=65" has an equals sign of its own.
        splits = [(pair[:at].strip(), pair[at + 1 :]) for at, c in enumerate(pair) if c == "="]
        meant = [
            (cell, to) for cell, level in splits if (to := _coded(variable, level)) is not None
        ]
        if not meant or not meant[0][0] or level_key(meant[0][0]) in map(level_key, coding):
            choices = quoted(variable.levels, most=20) or "a number"
            raise InputError(
                f"Could not read '{pair}' in the map of '{variable.name}'. Name each of the "
                f"table's values once, as VALUE=LEVEL, where LEVEL is {choices} or 'missing'."
            )
        coding[meant[0][0]] = meant[0][1]
    return coding


def _coded(variable: Variable, text: str) -> float | None:
    if (position := LevelMatcher(variable.levels, variable.spellings).position(text)) is not None:
        return float(position)
    if level_key(text) == "missing":
        return math.nan
    try:
        return None if variable.levels or not math.isfinite(float(text)) else float(text)
    except ValueError:
        return None
