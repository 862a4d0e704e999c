"""Predictions and explanations for patients sent as JSON.

They pass the same checks as a file. For one patient whose values are all ordinary, the results of
those checks are looked up, which is many times quicker.

They pass the same gate as a file does. Only for one patient whose values are all ordinary are the
gate's answers looked up, which is many times quicker.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from fastapi.exceptions import RequestValidationError

from riskglass.cohort.new.coding import ordinary_range, without_outliers
from riskglass.cohort.new.patients import NO_RISK, match_patients
from riskglass.core.messages import worded
from riskglass.core.schema import Outcome, Schema, Variable
from riskglass.explain.shapley import Explainer
from riskglass.explain.words import likeliest, patient_sentences
from riskglass.outcomes.kinds import kind_of
from riskglass.read.frames import cell_text
from riskglass.spec.data import Map
from riskglass.study.model import Model
from riskglass.web.controls import as_field
from riskglass.web.service.shapes import (
    BatchRequest,
    Explained,
    Patient,
    PatientRequest,
    Prediction,
    Value,
    expected,
)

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

    def __init__(self, variable: Variable, outcome: Outcome, imputed_how: dict[str, str]) -> None:
        self.variable = variable
        self._lowest, self._highest = ordinary_range(variable)
        usual: list[Value] = [*variable.missing_numbers]
        if variable.kind == "categorical":
            usual += [*variable.levels, *variable.spellings, *_COMMON]
        frame = _column(variable, [None, *usual]).to_frame(variable.name)
        # With a known value beside it, each cell is flagged as it is in a row that gets a risk.
        other = Variable(name=f"{variable.name}+", kind="numeric")
        frame[other.name] = 0.0
        schema = Schema(predictors=(variable, other), outcome=outcome)
        read = match_patients(frame, schema, imputed_how=imputed_how)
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
        imputed_how = model.risk_model.imputed_how
        self._fields = {
            place: _Field(variable, schema.outcome, imputed_how)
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


class PredictionService:
    """Threads may share it. `version` is the model's number in a registry."""

    def __init__(self, model: Model, version: int | None = None) -> None:
        self.model = model
        self.version = version
        self._coder = Coder(model)
        # Compiles the kernels, and shows that the model works, before any request depends on it.
        nobody = [math.nan] * len(model.schema.predictors)
        model.risk_model.risk(np.array([nobody]))

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self.model.risk_model)

    def predict_cached(self, request: PatientRequest) -> Prediction | None:
        """The usual case, quicker than handing it to a thread. None if it needs `predict`."""
        if request.map or not self.model.risk_model.portable:
            return None
        coded = self._coder.look_up(request.patient)
        return self._predicted([coded], [])[0] if coded else None

    def predict(self, request: PatientRequest | BatchRequest) -> list[Prediction]:
        return self._predicted(*self._coded(request))

    def _predicted(self, patients: list[CodedPatient], doubts: list[str]) -> list[Prediction]:
        risks = self.model.risk_model.risk(np.array([each.values for each in patients]))
        pairs = zip(risks.tolist(), patients, strict=True)
        return [Prediction(**self._fields(risk, patient, doubts)) for risk, patient in pairs]

    def explain(self, request: PatientRequest | BatchRequest) -> list[Explained]:
        self.model.require_risks()
        (patients, doubts), schema = self._coded(request), self.model.schema
        found = self._explainer.explain(np.array([each.values for each in patients]), jobs=1)
        places = {name: schema.names.index(name) for name in self.model.predictors}
        explained = []
        for row, patient in enumerate(patients):
            fields = self._fields(found.prediction[row].tolist(), patient, doubts)
            if not patient.known:
                nothing = {"contributions": {}, "standard_errors": {}, "sentences": (NO_RISK,)}
                explained.append(Explained(**fields | nothing, level=None, baseline=None))
                continue
            output = likeliest(found, row)
            parts, errors = (
                found.contributions[row, :, output],
                found.standard_errors[row, :, output],
            )
            explained.append(
                Explained(
                    **fields,
                    level=schema.outcome.risk_levels[output],
                    baseline=found.baseline[output],
                    contributions={name: parts[place] for name, place in places.items()},
                    standard_errors={name: errors[place] for name, place in places.items()},
                    sentences=patient_sentences(found, row, trusted=self.model.beats_chance),
                )
            )
        return explained

    def _coded(
        self, request: PatientRequest | BatchRequest
    ) -> tuple[list[CodedPatient], list[str]]:
        one = isinstance(request, PatientRequest)
        patients, doubts = self._coder.code(
            [request.patient] if isinstance(request, PatientRequest) else request.patients,
            request.map,
        )
        problems = [
            {
                "type": "unusable",
                "loc": ("body", *(("patient",) if one else ("patients", row)), variable.name),
                "msg": f"The model cannot take this value. {expected(variable)}",
            }
            for row, patient in enumerate(patients)
            for variable in patient.unusable
        ]
        if problems and request.if_unusable == "refuse":
            raise RequestValidationError(problems)
        return patients, doubts

    def _fields(
        self, risk: Sequence[float], patient: CodedPatient, doubts: list[str]
    ) -> dict[str, Any]:
        outcome, threshold = self.model.schema.outcome, self.model.risk_model.threshold
        if patient.known and not all(map(math.isfinite, risk)):
            raise ArithmeticError("The risk is not a number.")
        kind, row = kind_of(outcome), np.array([risk])
        called = int(self.model.risk_model.calls(row)[0])
        risk_at = None
        if follow_up := outcome.follow_up:
            by_horizon = self.model.risk_model.at_horizons(row) or {follow_up.horizons[0]: row[0]}
            risk_at = {f"{horizon:g}": each[0] for horizon, each in by_horizon.items()}
        result = {
            "risk_at": risk_at,
            "risk": risk[0] if kind.has_event else None,
            "risks": dict(zip(outcome.levels, kind.class_risks(row)[0].tolist(), strict=True)),
            "at_least": {level: each[0] for level, each in kind.at_least(row).items()} or None,
            "at_or_above_threshold": threshold and bool(called),
            "most_probable": None if kind.has_event else outcome.levels[called],
        }
        if self.model.card.ranking_only:
            scores = zip(outcome.risk_levels, self.model.shown(row)[0].tolist(), strict=True)
            result |= {"risk": None, "risks": {}, "scores": dict(scores)}
        return {
            **(result if patient.known else dict.fromkeys(result) | {"risks": {}}),
            "event": outcome.event,
            "threshold": self.model.shown_threshold,
            "flags": patient.flags,
            "cautions": [*(each.message for each in self.model.cautions), *doubts],
            "version": self.version,
        }
