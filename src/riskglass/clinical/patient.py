"""A patient as a formula sees one: measurements and answers by role, whatever their columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

from riskglass.clinical.declarations import BLANK, Source
from riskglass.clinical.formula import Column, Operand, Truth, mean_of_present, total
from riskglass.clinical.measurements import MEASUREMENTS
from riskglass.clinical.recognition import level_numbers
from riskglass.clinical.units import Measurement
from riskglass.core.schema import Variable
from riskglass.core.transforms import Graph

# A published cut-off, by unit. In any other unit it is converted from the first.
CutOff = Mapping[str, float]


@dataclass(frozen=True)
class Recorded:
    """A measurement in the unit that it was recorded in, for comparing with cut-offs.

    100 mg/dL of glucose is 5.55 mmol/L, so converting first would put it below the same
    definition's 5.6.
    """

    values: Column
    measurement: Measurement
    unit: str

    def _limit(self, cut_off: CutOff) -> float:
        unit = self.unit if self.unit in cut_off else next(iter(cut_off))
        # Unrounded, 94 cm is 0.9400000000000001 m, which a waist of 0.94 would not reach.
        return round(self.measurement.convert(float(cut_off[unit]), unit, self.unit), 9)

    def __ge__(self, cut_off: CutOff) -> Truth:
        return self.values >= self._limit(cut_off)

    def __gt__(self, cut_off: CutOff) -> Truth:
        return self.values > self._limit(cut_off)

    def __lt__(self, cut_off: CutOff) -> Truth:
        return self.values < self._limit(cut_off)


@dataclass(frozen=True)
class Patient:
    """`variables` are the graph's first columns. A role that is not in `sources` is absent."""

    graph: Graph
    variables: Sequence[Variable]
    sources: Mapping[str, Source]
    insulin_cutoff: float | None = None

    def has(self, role: str) -> bool:
        return role in self.sources and bool(self.sources[role].columns)

    def recorded(self, role: str) -> Recorded:
        measurement = MEASUREMENTS[role]
        if not self.has(role):
            return Recorded(Column.unknown(self.graph), measurement, measurement.units[0].name)
        source = self.sources[role]
        values = mean_of_present([self._numbers(name) for name in source.columns])
        return Recorded(values, measurement, source.unit)

    def measure(self, role: str, unit: str = "") -> Column:
        recorded = self.recorded(role)
        offset, factor = recorded.measurement.conversion(recorded.unit, unit)
        return offset + factor * recorded.values

    def meets(self, role: str, criterion: Callable[[Recorded], Truth]) -> Truth:
        """A criterion on an optional measurement, which is not met where the role is absent."""
        return criterion(self.recorded(role)) if self.has(role) else self._never

    def answer(self, role: str) -> Truth:
        """The answer to a yes-or-no question; no where the role is absent."""
        if not self.has(role):
            return self._never
        source = self.sources[role]
        return reduce(Truth.__or__, (self._coded(name, source.coding) for name in source.columns))

    @property
    def male(self) -> Truth:
        return self.answer("sex") if self.has("sex") else Truth(Column(self.graph, constant=0.5))

    def by_sex(self, *, men: Operand, women: Operand) -> Column:
        return self.male.pick(men, women)

    @property
    def bmi(self) -> Column:
        """As recorded, or else from weight and height."""
        if self.has("bmi"):
            return self.measure("bmi", "kg/m²")
        return self.measure("weight", "kg") / self.measure("height", "m") ** 2

    @property
    def _never(self) -> Truth:
        return Truth(Column(self.graph))

    def _raw(self, name: str) -> tuple[Column, Variable]:
        place = [variable.name for variable in self.variables].index(name)
        return Column.at(self.graph, place), self.variables[place]

    def _numbers(self, name: str) -> Column:
        column, variable = self._raw(name)
        if variable.kind == "numeric":
            return column
        numbers = level_numbers(variable)
        if not numbers:
            return Column.unknown(self.graph)
        return total(column.equals(level) * number for level, number in enumerate(numbers))

    def _coded(self, name: str, coding: Mapping[str, bool | None]) -> Truth:
        column, variable = self._raw(name)
        if variable.kind == "numeric":
            cells = {float(cell): coding[cell] for cell in coding if _is_number(cell)}
        else:
            cells = {place: coding.get(level) for place, level in enumerate(variable.levels)}
        degrees = {True: 1.0, False: 0.0, None: 0.5}
        shifts = [column.equals(cell) * (degrees[said] - 0.5) for cell, said in cells.items()]
        return Truth(total([column * 0 + 0.5, *shifts]).otherwise(degrees[coding.get(BLANK)]))


def _is_number(cell: str) -> bool:
    return cell.removeprefix("-").replace(".", "", 1).isdecimal()
