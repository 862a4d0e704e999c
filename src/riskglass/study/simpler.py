"""A run's equation and points score as models of their own, each with a card and a background."""

from contextlib import suppress

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.errors import InputError
from riskglass.core.findings import gravest_first
from riskglass.core.records import Floats
from riskglass.evaluation.findings import performance_findings
from riskglass.evaluation.simpler import SimplerModel, observed_at_totals
from riskglass.explain.background import RISK_TOLERANCE, composite_background
from riskglass.explain.copula import cohort_copula
from riskglass.model.riskmodel import Background, RiskModel
from riskglass.model.saved import SavedModel
from riskglass.monitor.reference import reference_of
from riskglass.study.model import Model

_OF_THE_FULL_MODEL = (
    "no-better-than-chance", "suspiciously-perfect", "miscalibrated", "candidate-failed",
    "search-cut-short", "stability-unknown", "large-table",
)  # fmt: skip


def as_model(simpler: SimplerModel, full: SavedModel, dataset: Dataset, *, seed: int) -> Model:
    model, card = simpler.model, full.card
    risk = model.risk(dataset.values)
    findings = [each for each in card.findings if each.code not in _OF_THE_FULL_MODEL]
    findings += (
        each
        for each in performance_findings(simpler.performance)
        if not (card.ranking_only and each.code == "miscalibrated")
    )
    changes = {
        "title": card.title and f"{card.title}: {'points score' if model.items else 'equation'}",
        "validated": simpler.result.validated,
        "findings": gravest_first(findings),
        "copula": cohort_copula(model, dataset),
        "reference": reference_of(model, dataset, risk=risk, held_out=simpler.held_out),
        "totals": observed_at_totals(model, dataset),
    }
    background = _background(model, full.risk_model.background, dataset, risk, seed)
    return Model(
        model.model_copy(update={"background": background}), card.model_copy(update=changes)
    )


def _background(
    model: RiskModel, shared: Background | None, dataset: Dataset, risk: Floats, seed: int
) -> Background | None:
    """The full model's, if it has this model's mean risk too. Else its own, if one is safe."""
    if shared is not None:
        gap = shared.weights @ model.risk(shared.values) - dataset.mean(risk)
        if np.abs(gap).max() <= RISK_TOLERANCE:
            return shared
    with suppress(InputError):
        return composite_background(
            model, dataset.values, dataset.patient, seed=seed, risk=risk, weight=dataset.weight
        )
    return None
