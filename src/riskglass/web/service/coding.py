"""Patients in JSON, coded for the model.

They pass the same gate as a file does. Only for one patient whose values are all ordinary are the
gate's answers looked up, which is many times quicker.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from riskglass.cohort.new.coding import ordinary_range, without_outliers
from riskglass.cohort.new.patients import match_patients
from riskglass.core.messages import worded
from riskglass.core.schema import Outcome, Schema, Variable
from riskglass.read.frames import cell_text
from riskglass.spec.data import Map
from riskglass.study.model import Model
from riskglass.web.controls import as_field

Value = float | str | bool | None
Patient = Mapping[str, Value]

_COMMON = (True, False, 0, 1, "M", "F", "Y", "N")


@dataclass(frozen=True)
class CodedPatient:
    """`unusable` lists the predictors whose given values were set aside."""

    values: list[float]
    flags: list[str]
    unusable: list[Variable]

    @property
    def known(self) -> bool:
        return not all(map(math.isnan, self.values))


def _key(variable: Variable, value: Value) -> Value:
    """A value as a dictionary key. Levels become text, since Python takes True to equal 1."""
    return cell_text(value) if variable.kind == "categorical" else value


def _column(variable: Variable, values: Sequence[Value]) -> pd.Series:
    kind = object if variable.kind == "categorical" else float
    return pd.Series([_key(variable, value) for value in values], dtype=kind)


class _Field:
    """The coded value and the flag of a null, a known level or an ordinary number."""

    def __init__(self, variable: Variable, outcome: Outcome) -> None:
        self.variable = variable
        self._lowest, self._highest = ordinary_range(variable)
        usual: list[Value] = [*variable.missing_numbers]
        if variable.kind == "categorical":
            usual += [*variable.levels, *variable.spellings, *_COMMON]
        frame = _column(variable, [None, *usual]).to_frame(variable.name)
        # With a known value beside it, each cell is flagged as it is in a row that gets a risk.
        other = Variable(name=f"{variable.name}+", kind="numeric")
        frame[other.name] = 0.0
        read = match_patients(frame, Schema(predictors=(variable, other), outcome=outcome))
        cells = zip([None, *usual], read.values[:, 0].tolist(), read.flags, strict=True)
        self._known = {
            _key(variable, value): (coded, flag)
            for value, coded, flag in cells
            if flag in ("", read.flags[0])
        }

    def look_up(self, value: Value) -> tuple[float, str] | None:
        key = _key(self.variable, value)
        if key not in self._known and isinstance(key, float):
            return (key, "") if self._lowest <= key <= self._highest else None
        return self._known.get(key)


class Coder:
    def __init__(self, model: Model) -> None:
        self._model, needed = model, set(model.predictors)
        schema = without_outliers(model.schema, model.card.cohort)
        self._fields = {
            place: _Field(variable, schema.outcome)
            for place, variable in enumerate(schema.predictors)
            if variable.name in needed
        }
        self._between_flags = re.compile(f"; (?=(?:{'|'.join(map(re.escape, needed))}): )")

    def look_up(self, patient: Patient) -> CodedPatient | None:
        """Code a patient from the stored answers. None if any value needs the full checks."""
        coded = CodedPatient([math.nan] * len(self._model.schema.predictors), [], [])
        for place, field in self._fields.items():
            if (cell := field.look_up(patient[field.variable.name])) is None:
                return None
            coded.values[place], flag = cell
            if flag:
                coded.flags.append(flag)
        model = self._model.risk_model
        usual = model.imputes or (not coded.flags and model.gives_risk(np.array([coded.values]))[0])
        return coded if coded.known and usual else None

    def code(self, patients: Sequence[Patient], map: Map) -> tuple[list[CodedPatient], list[str]]:
        """The coded patients, and warnings about any field whose unit is in doubt."""
        if len(patients) == 1 and not map and (usual := self.look_up(patients[0])):
            return [usual], []
        columns = {
            each.name: _column(each, [patient[each.name] for patient in patients])
            for each in (field.variable for field in self._fields.values())
        }
        gate = self._model.stream(pd.DataFrame(columns), map=map)
        (batch,) = gate
        predictors = self._model.schema.predictors
        coded = [
            CodedPatient(
                values,
                self._between_flags.split(flags) if flags else [],
                [each for each, lost in zip(predictors, unusable, strict=True) if lost],
            )
            for values, flags, unusable in zip(
                batch.values.tolist(), batch.flags, batch.unusable.tolist(), strict=True
            )
        ]
        doubts = (each for each in gate.findings if each.code == "unit-doubtful")
        return coded, [worded(each.text, as_field) for each in doubts]
