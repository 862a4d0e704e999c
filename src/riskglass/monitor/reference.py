"""Summarising a cohort for the model file, so that later patients can be compared with it."""

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.observations import HeldOut, count_patients
from riskglass.core.records import Flags, Floats, Ints
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.evaluation.characteristics import decimals_for
from riskglass.explain.explanation import Explanation
from riskglass.model.card import Attribution, CentileBands, Reference, RiskBands
from riskglass.model.riskmodel import RiskModel
from riskglass.outcomes.views import patients_of
from riskglass.stats.summaries import mean_and_variance
from riskglass.stats.uncertainty import NO_VARIANCE, Clusters, ratio

_CENTILES = (5, 15, 30, 50, 70, 85, 95)


def worth(patients: Clusters, values: Floats | Flags) -> float:
    """How many independent patients some rows are worth, at the least, for the mean of `values`.

    In a survey, that depends on how alike the values are within its PSUs.
    """
    size = patients.effective(patients.counted)
    known = ~np.isnan(values)
    if patients.survey is None or not known.any():
        return size
    found = ratio(np.where(known, values, 0), known, patients)
    spread = ratio(np.where(known, values - found.value, 0) ** 2, known, patients).value
    variance = patients.variance(found.influence) * known.mean()
    return min(size, float(spread / variance)) if variance > NO_VARIANCE else size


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


def _bands(values: Floats, cuts: tuple[float, ...], weight: Floats | None) -> CentileBands:
    below = (np.average(values < cut, weights=weight) for cut in cuts)
    return CentileBands(cuts=cuts, below=tuple(round(float(each), 4) for each in below))


def _figures(values: Floats) -> tuple[float, ...]:
    return tuple(float(f"{value:.3g}") for value in values)


def _attribution(contributions: Floats, weight: Floats | None) -> Attribution:
    mean, variance = mean_and_variance(contributions, weight=weight)
    return Attribution(mean=_figures(mean), sd=_figures(np.sqrt(variance)))


def reference_of(
    model: RiskModel,
    dataset: Dataset,
    *,
    risk: Floats,
    held_out: HeldOut,
    explanation: Explanation | None = None,
) -> Reference:
    """`risk` is the model's for each row, `held_out` are out-of-sample risks, and `explanation`
    covers a random part of the dataset. Without it, contributions are not monitored.
    """
    values = {}
    for variable, column in zip(dataset.schema.predictors, dataset.values.T, strict=True):
        known = ~np.isnan(column)
        if variable.kind == "numeric" and variable.name not in model.dropped:
            cuts = cuts_of(column[known], dataset.patient[known])
            values[variable.name] = _bands(column[known], cuts, dataset.weight_of(known))
    risks = {}
    levels = dataset.schema.outcome.risk_levels
    for level, own, other in zip(levels, risk.T, held_out.risk.T, strict=True):
        cuts = cuts_of(own, dataset.patient)
        risks[level] = RiskBands(
            mean=float(f"{dataset.mean(own):.3g}"),
            own=_bands(own, cuts, dataset.weight),
            held_out=_bands(other, cuts, held_out.weight),
        )
    patients, rows = patients_of(dataset), len(explanation.patients if explanation else dataset)
    size = min(worth(patients, own) for own in risk.T)
    columns = zip(dataset.schema.names, dataset.values.T, strict=True) if patients.survey else ()
    return Reference(
        size=round(size, 1),
        sizes={name: round(worth(patients, column), 1) for name, column in columns},
        values=values,
        risks=risks,
        explained=round(1 / (1 / rows + 1 / size - 1 / len(dataset)), 1),
        attributions={} if explanation is None else _attributions(model, explanation),
    )


def _attributions(model: RiskModel, explanation: Explanation) -> dict[str, Attribution]:
    each = explanation.contributions.transpose(1, 0, 2)
    return {
        name: _attribution(part, explanation.weight)
        for name, part in zip(model.variables.names, each, strict=True)
        if name in model.used_predictors
        and count_patients(explanation.owners) >= 4 * SMALLEST_GROUP
    }
