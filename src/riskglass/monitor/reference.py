"""Summarising a cohort for the model file, so that later patients can be compared with it."""

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.observations import count_patients
from riskglass.core.records import Floats, Ints
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.evaluation.characteristics import decimals_for
from riskglass.explain.explanation import Explanation
from riskglass.model.card import Attribution, CentileBands, Reference, RiskBands
from riskglass.model.riskmodel import RiskModel
from riskglass.stats.uncertainty import Clusters

_CENTILES = (5, 15, 30, 50, 70, 85, 95)


def worth(patient: Ints) -> float:
    """How many independent patients some rows are worth, at the least."""
    return Clusters.of(patient).effective(np.ones(len(patient), dtype=bool))


def shares_below(values: Floats, cuts: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(float((values < cut).mean()) for cut in cuts)


def cuts_of(values: Floats, patient: Ints) -> tuple[float, ...]:
    """Rounded centiles that leave five patients or more in every band."""
    if count_patients(patient) < 2 * SMALLEST_GROUP or not np.ptp(values):
        return ()
    marks = np.percentile(values, _CENTILES, method="lower")
    # A cut goes between two values, so ties stay whole and a unit conversion cannot tip them.
    distinct = np.unique(values)
    above = np.clip(np.searchsorted(distinct, marks, side="right"), 1, len(distinct) - 1)
    spread = float(np.ptp(marks[1:-1]) / 2 or values.std())
    between = ((distinct[above - 1] + distinct[above]) / 2).round(decimals_for(spread) + 1)
    cuts, start = [], -np.inf
    for cut in np.unique(between).tolist():
        bands = ((values >= start) & (values < cut), values >= cut)
        if min(count_patients(patient[band]) for band in bands) >= SMALLEST_GROUP:
            cuts.append(start := cut)
    return tuple(cuts)


def _bands(values: Floats, cuts: tuple[float, ...]) -> CentileBands:
    return CentileBands(
        cuts=cuts, below=tuple(round(each, 4) for each in shares_below(values, cuts))
    )


def _figures(values: Floats) -> tuple[float, ...]:
    return tuple(float(f"{value:.3g}") for value in values)


def reference_of(
    model: RiskModel, dataset: Dataset, *, risk: Floats, held_out: Floats, explanation: Explanation
) -> Reference:
    """`risk` is the model's for each row, `held_out` are out-of-sample risks, and `explanation`
    covers a random part of the dataset.
    """
    values = {}
    for variable, column in zip(dataset.schema.predictors, dataset.values.T, strict=True):
        known = ~np.isnan(column)
        if variable.kind == "numeric" and variable.name not in model.dropped:
            values[variable.name] = _bands(
                column[known], cuts_of(column[known], dataset.patient[known])
            )
    risks = {}
    levels = dataset.schema.outcome.risk_levels
    for level, own, other in zip(levels, risk.T, held_out.T, strict=True):
        cuts = cuts_of(own, dataset.patient)
        risks[level] = RiskBands(
            mean=float(f"{own.mean():.3g}"), own=_bands(own, cuts), held_out=_bands(other, cuts)
        )
    size, rows = worth(dataset.patient), len(explanation.patients)
    each = explanation.contributions.transpose(1, 0, 2)
    return Reference(
        size=round(size, 1),
        values=values,
        risks=risks,
        explained=round(1 / (1 / rows + 1 / size - 1 / len(dataset)), 1),
        attributions={
            name: Attribution(mean=_figures(part.mean(axis=0)), sd=_figures(part.std(axis=0)))
            for name, part in zip(dataset.schema.names, each, strict=True)
            if name in model.used_predictors
            and count_patients(explanation.owners) >= 4 * SMALLEST_GROUP
        },
    )
