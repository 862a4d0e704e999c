"""One model's answers."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from fastapi.exceptions import RequestValidationError

from riskglass.cohort.new.patients import NO_RISK
from riskglass.explain.shapley import Explainer
from riskglass.explain.words import likeliest, patient_sentences
from riskglass.outcomes.kinds import kind_of
from riskglass.study.model import Model
from riskglass.web.service.coding import CodedPatient, Coder
from riskglass.web.service.shapes import (
    BatchRequest,
    Explained,
    PatientRequest,
    Prediction,
    expected,
)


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
        result = {
            "risk": risk[0] if kind.has_event else None,
            "risks": dict(zip(outcome.levels, kind.class_risks(row)[0].tolist(), strict=True)),
            "at_or_above_threshold": threshold and bool(called),
            "most_probable": None if kind.has_event else outcome.levels[called],
        }
        return {
            **(result if patient.known else dict.fromkeys(result) | {"risks": {}}),
            "event": outcome.event,
            "threshold": threshold and threshold.risk,
            "flags": patient.flags,
            "cautions": [*(each.message for each in self.model.cautions), *doubts],
            "version": self.version,
        }
