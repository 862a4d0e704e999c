"""Which measurement each column holds, from its name and its values together."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from riskglass.clinical.declarations import Source
from riskglass.clinical.fit import (
    Ages,
    contradicts,
    fitting_units,
    has_its_shape,
    look_like_codes,
    measured,
)
from riskglass.clinical.measurements import MEASUREMENTS
from riskglass.clinical.naming import is_called, unit_written
from riskglass.clinical.units import Measurement, Range
from riskglass.core.errors import InputError, quoted
from riskglass.core.records import Floats
from riskglass.core.schema import Variable
from riskglass.core.settings.reading import ColumnSettings
from riskglass.core.table import Table

ADULT = 18
_GOES_WITH = {"cm": ("kg", "cm"), "m": ("kg", "cm"), "in": ("lb", "in"), "ft": ("lb", "in")}


@dataclass(frozen=True)
class Recognition:
    """A column that is named or declared as a measurement, and what its values say to that.

    `units` are those that the values can be in: one if that is settled, and none if there is a
    `problem`. `stated` is the unit that the file or the user gives.
    """

    column: str
    measurement: Measurement
    declared: bool
    stated: str = ""
    units: tuple[str, ...] = ()
    problem: Literal["values-do-not-fit", "unit-contradicted"] | None = None

    @property
    def role(self) -> str:
        return self.measurement.role

    @property
    def unit(self) -> str | None:
        return self.units[0] if len(self.units) == 1 else None

    @property
    def plausible(self) -> Range:
        """What is possible in any of the units that the column may be in."""
        ranges = [self.measurement.expressed(self.measurement.plausible, u) for u in self.units]
        return min(low for low, _ in ranges), max(high for _, high in ranges)


def level_numbers(variable: Variable) -> list[float] | None:
    """The number that each level is, or is the label of; None unless all have one."""
    codes = {level: code for code, level in variable.spellings.items() if code.isdigit()}
    try:
        return [float(codes.get(level, level)) for level in variable.levels]
    except ValueError:
        return None


def numbers_in(table: Table, column: str) -> Floats | None:
    """A column as numbers, or None where it holds something else."""
    variable = table.variable(column)
    if variable.kind == "numeric":
        return table.coded(column)
    if table.frame[column].isna().all():
        return np.full(len(table.frame), np.nan)
    if variable.kind != "categorical" or (numbers := level_numbers(variable)) is None:
        return None
    return np.asarray(np.take([*numbers, np.nan], table.frame[column].cat.codes), dtype=float)


def recognise(
    table: Table,
    sought: Iterable[Measurement],
    declared: Sequence[Source],
    settings: Mapping[str, ColumnSettings],
) -> dict[str, Recognition]:
    """Judge every column that is declared as a measurement, or named as one of those sought."""
    claims = _claims(table, list(sought), declared, settings)
    # Ages and heights come first, because they tell how to read the rest.
    claims.sort(key=lambda claim: (claim.role != "age", bool(claim.measurement.follows)))
    # In g/L, lipids look much as they do in mmol/L, so one such column puts the others in doubt.
    by_mass = any(claim.stated == "g/L" and claim.role != "haemoglobin" for claim in claims)
    found: dict[str, Recognition] = {}
    ages: Ages = "unknown"
    for claim in claims:
        values = numbers_in(table, claim.column)
        if values is None or not _can_hold(table, claim.column, claim.measurement):
            raise InputError(
                f"Column '{claim.column}' of {table.source} is declared as {claim.role}, but it "
                f"does not hold numbers: {quoted(table.frame[claim.column].dropna().unique()[:3])}."
                " Correct its cells, or name another column."
            )
        judged = _judged(claim, values, ages, also="g/L" if by_mass else "")
        found[claim.column] = _following(judged, found.values())
        if claim.role == "age" and ages == "unknown":
            ages = _ages(judged, values)
    return {name: found[name] for name in table.variables if name in found}


def _claims(
    table: Table,
    sought: Sequence[Measurement],
    declared: Sequence[Source],
    settings: Mapping[str, ColumnSettings],
) -> list[Recognition]:
    sources = {column: source for source in declared for column in source.columns}
    denied = {source.role for source in declared if not source.columns}
    claims = []
    for name, variable in table.variables.items():
        setting, source = settings.get(name, ColumnSettings()), sources.get(name)
        variable = variable.model_copy(update={"unit": setting.unit}) if setting.unit else variable
        if source is not None and source.role in MEASUREMENTS:
            measurement = MEASUREMENTS[source.role]
            unit = source.unit or unit_written(variable, measurement)
            claims.append(Recognition(name, measurement, True, _checked(name, measurement, unit)))
        elif source is None and setting.role is None:
            named = (m for m in sought if m.role not in denied and is_called(variable, m.names))
            for measurement in named:
                unit = unit_written(variable, measurement)
                if unit in ("", *measurement.unit_names) and _can_hold(table, name, measurement):
                    claims.append(Recognition(name, measurement, False, unit))
                    break
    return claims


def _can_hold(table: Table, column: str, measurement: Measurement) -> bool:
    """Labelled codes are the answers of a scale, but never years or centimetres."""
    labelled = any(any(map(str.isalpha, level)) for level in table.variable(column).levels)
    return numbers_in(table, column) is not None and (measurement.is_scale or not labelled)


def _checked(column: str, measurement: Measurement, unit: str) -> str:
    try:
        return measurement.unit(unit).name if unit and measurement.units[0].name else ""
    except InputError as error:
        raise InputError(f"Column '{column}': {error}") from error


def _judged(claim: Recognition, values: Floats, ages: Ages, *, also: str) -> Recognition:
    measurement = claim.measurement
    if not claim.declared and look_like_codes(values, measurement, has_unit=bool(claim.stated)):
        return replace(claim, problem="values-do-not-fit")
    if claim.stated:
        if contradicts(values, measurement, claim.stated, ages=ages):
            return replace(claim, problem="unit-contradicted")
        return replace(claim, units=(claim.stated,))
    units = fitting_units(values, measurement, ages=ages, also=also)
    if np.isnan(values).all() and claim.declared:
        units = measurement.unit_names[:1]
    elif not claim.declared or claim.role == "age":
        units = units if any(has_its_shape(values, measurement, unit) for unit in units) else ()
    return replace(claim, units=units, problem=None if units else "values-do-not-fit")


def _following(claim: Recognition, earlier: Iterable[Recognition]) -> Recognition:
    """Settle a tie by a related column's unit; or open one, for kilograms beside inches."""
    leads = {other.unit for other in earlier if other.role == claim.measurement.follows}
    if claim.stated or len(leads) != 1 or (lead := leads.pop()) is None:
        return claim
    if claim.units == ("kg",) and "lb" in _GOES_WITH.get(lead, ()):
        return replace(claim, units=("kg", "lb"))
    matching = tuple(unit for unit in claim.units if unit in _GOES_WITH.get(lead, (lead,)))
    return replace(claim, units=matching or claim.units)


def _ages(age: Recognition, values: Floats) -> Ages:
    values = measured(values, age.measurement)
    if age.unit is None or not len(values):
        return "unknown"
    median = age.measurement.convert(float(np.median(values)), age.unit, "years")
    return "adults" if median >= ADULT else "children"


def years_of_age(table: Table, found: Mapping[str, Recognition]) -> Floats:
    """Each row's age, from the first column that gives it; all missing where none does."""
    for age in found.values():
        values = numbers_in(table, age.column) if age.role == "age" else None
        if values is not None and age.unit is not None:
            return age.measurement.convert(values, age.unit, "years")
    return np.full(len(table.frame), np.nan)


def explained(found: Recognition, values: Floats) -> str:
    """Why a column with a problem was not taken for its measurement."""
    known = found.measurement
    values = measured(values, known)
    median = f"median {np.median(values):.3g}" if len(values) else "all missing"
    if found.problem == "values-do-not-fit":
        units = " or ".join(unit.name for unit in known.units if unit.name and not unit.rare)
        within = f" in {units}" if units else ""
        return f"The values of '{found.column}' ({median}) do not look like {known.title}{within}."
    others = [unit for unit in fitting_units(values, known) if unit != found.stated]
    hint = f" They look like {' or '.join(others)}." if others else ""
    if others and known.smallest is not None:
        hint += " If these are children, add a column with their age."
    return (
        f"'{found.column}' is said to be {known.title} in {found.stated}, "
        f"but its values ({median}) contradict that.{hint}"
    )
