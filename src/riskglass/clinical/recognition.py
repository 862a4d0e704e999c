"""Which measurement each column holds, and in which unit, from its name and its values."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from riskglass.clinical.answers import QUESTIONS
from riskglass.clinical.declarations import Source
from riskglass.clinical.measurements import MEASUREMENTS
from riskglass.clinical.naming import is_called, unit_written, words_of
from riskglass.clinical.units import Measurement, Range, mix_ups
from riskglass.core.errors import InputError, quoted
from riskglass.core.records import Floats
from riskglass.core.schema import Variable
from riskglass.core.table import Table
from riskglass.spec.data import ColumnSettings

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
        raise InputError(f"Column '{column}': " + str(error)) from error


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


# Beside the names that formulas accept, those that are good enough for comparing groups.
_NAMES = {
    "sex": f"{QUESTIONS['sex'].names} sexatbirth genderatbirth 성별 性别 性別",
    "age": f"{MEASUREMENTS['age'].names} agegroup ageband alter 나이 연령 年龄 年齢",
}


def columns_of(role: Literal["sex", "age"], variables: Iterable[Variable]) -> Iterator[str]:
    """The columns that have the role, then those with no role that are named for it.

    >>> list(columns_of("age", [Variable(name="Age at onset", kind="numeric")]))
    ['Age at onset']
    """
    usable = [variable for variable in variables if variable.kind in ("numeric", "categorical")]
    yield from (variable.name for variable in usable if variable.role == role)
    for variable in (variable for variable in usable if not variable.role):
        said = words_of(variable.name)
        if is_called(variable, _NAMES[role]) or (said[:2] == (role, "at") and len(said) == 3):
            yield variable.name
