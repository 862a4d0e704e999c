"""Patients in JSON, coded for the model.

An ordinary number, a known level or a null is looked up. Any other value goes through the reader
of `Model.predict`, which also filled the look-up, so the two cannot disagree.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from riskglass.core.schema import Outcome, Schema, Variable
from riskglass.read.coding import ordinary_range
from riskglass.read.frames import cell_text
from riskglass.read.patients import match_patients
from riskglass.study.model import Model

Value = float | str | bool | None
Patient = Mapping[str, Value]

_COMMON = (True, False, 0, 1, "M", "F", "Y", "N")


class Cell(NamedTuple):
    """An `unusable` value was given, and the model cannot take it."""

    coded: float
    flag: str = ""
    unusable: bool = False


@dataclass(frozen=True)
class Coded:
    """One patient. `unusable` lists the predictors whose given values were set aside."""

    values: list[float]
    flags: list[str]
    unusable: list[Variable]


class _Field:
    def __init__(self, variable: Variable, outcome: Outcome) -> None:
        self.variable = variable
        self._schema = Schema(predictors=(variable,), outcome=outcome)
        self._missing = self._read([None])[0][1]
        known: list[Value] = [None]
        self._lowest, self._highest = math.inf, -math.inf
        if variable.kind == "categorical":
            known += [*variable.levels, *variable.spellings, *_COMMON]
        else:
            known += variable.missing_numbers
            self._lowest, self._highest = ordinary_range(variable)
        self._known = dict(zip(map(self._key, known), self.read(known), strict=True))

    def _key(self, value: Value) -> Value:
        """Python takes True for 1, and a level's spelling must not."""
        return cell_text(value) if self.variable.kind == "categorical" else value

    def look_up(self, value: Value) -> Cell | None:
        cell = self._known.get(self._key(value))
        if cell is None and isinstance(value, float) and self._lowest <= value <= self._highest:
            return Cell(value)
        return cell

    def read(self, values: Sequence[Value]) -> list[Cell]:
        return [
            Cell(coded, flag, unusable=math.isnan(coded) and flag != self._missing)
            for coded, flag in self._read(values)
        ]

    def _read(self, values: Sequence[Value]) -> list[tuple[float, str]]:
        kind = object if self.variable.kind == "categorical" else float
        column = pd.Series([self._key(value) for value in values], dtype=kind)
        patients = match_patients(column.to_frame(self.variable.name), self._schema)
        return list(zip(patients.values[:, 0].tolist(), patients.flags, strict=True))


class Coder:
    def __init__(self, model: Model) -> None:
        schema, needed = model.schema, set(model.predictors)
        self._width = len(schema.predictors)
        self._fields = [
            (place, _Field(variable, schema.outcome))
            for place, variable in enumerate(schema.predictors)
            if variable.name in needed
        ]

    def look_up(self, patient: Patient) -> Coded | None:
        """Quick, but None if some value has to be read."""
        cells = [field.look_up(patient[field.variable.name]) for _, field in self._fields]
        return None if None in cells else self._joined(cells)

    def code(self, patients: Sequence[Patient]) -> list[Coded]:
        columns = []
        for _, field in self._fields:
            values = [patient[field.variable.name] for patient in patients]
            cells = list(map(field.look_up, values))
            if odd := [row for row, cell in enumerate(cells) if cell is None]:
                for row, cell in zip(odd, field.read([values[row] for row in odd]), strict=True):
                    cells[row] = cell
            columns.append(cells)
        return [self._joined(cells) for cells in zip(*columns, strict=True)]

    def _joined(self, cells: Sequence[Cell | None]) -> Coded:
        coded = Coded([math.nan] * self._width, [], [])
        for (place, field), cell in zip(self._fields, cells, strict=True):
            assert cell is not None
            coded.values[place] = cell.coded
            if cell.flag:
                coded.flags.append(cell.flag)
            if cell.unusable:
                coded.unusable.append(field.variable)
        return coded
