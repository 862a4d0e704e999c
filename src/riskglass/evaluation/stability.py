"""How much the model would differ with other patients, and whether more of them would help."""

from collections.abc import Iterator, Sequence

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.observations import count_patients
from riskglass.core.records import Estimate, FloatArray, Floats, Ints, Record
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.evaluation.performance import headline
from riskglass.model.riskmodel import RiskModel
from riskglass.stats.summaries import quantile
from riskglass.training.resampling import Refits

_MOST_BANDS = 20
_MOST_CALIBRATION_GROUPS = 10


class Instability(Record):
    """Riley and Collins' instability for one level, in bands of patients by their final risk.

    For each band: the mean final `risk`, the 2.5th and 97.5th centiles of rebuilt risks, the
    mean absolute gap between rebuilt and final risk (`mape`), and the share of rebuilt models
    that put a patient on the other side of the threshold (`reclassified`; of the most probable
    class if multiclass). `predicted` and `observed` are (models, groups): each rebuilt model's
    calibration on the original patients.
    """

    level: str
    risk: FloatArray
    low: FloatArray
    high: FloatArray
    mape: FloatArray
    reclassified: FloatArray
    overall_mape: float
    overall_reclassified: float
    predicted: FloatArray
    observed: FloatArray


class LearningPoint(Record):
    """Held-out `auroc`, `log_loss` and `brier` after training on about so many patients."""

    patients: int
    measures: dict[str, Estimate]


class Stability(Record):
    resamples: int
    candidates: tuple[str, ...]
    instability: tuple[Instability, ...]
    learning_curve: tuple[LearningPoint, ...]


def stability_of(dataset: Dataset, final: RiskModel, refits: Refits) -> Stability:
    return Stability(
        resamples=len(refits.models),
        candidates=refits.candidates,
        instability=tuple(_instability(dataset, final, refits.models)),
        learning_curve=tuple(
            LearningPoint(patients=patients, measures=headline(held_out))
            for patients, held_out in refits.smaller
        ),
    )


def _instability(
    dataset: Dataset, final: RiskModel, rebuilt: Sequence[RiskModel]
) -> Iterator[Instability]:
    original = final.risk(dataset.values)
    again = np.stack([model.risk(dataset.values) for model in rebuilt])
    changed = (final.calls(again) != final.calls(original)).mean(axis=0)
    most = max(1, count_patients(dataset.patient) // (2 * SMALLEST_GROUP))
    kind, weight = final.kind, dataset.counts

    def means(values: Floats, parts: Sequence[Ints]) -> Floats:
        return np.array([np.average(values[rows], weights=weight[rows]) for rows in parts])

    views = zip(*(kind.views(dataset, risk) for risk in (original, *again)), strict=True)
    for view, *others in views:
        risks = np.array([other.risk for other in others])
        gap = np.abs(risks - view.risk).mean(axis=0)
        bands = np.array_split(np.argsort(view.risk, kind="stable"), min(most, _MOST_BANDS))
        groups = np.array_split(
            np.argsort(risks, kind="stable"), min(most, _MOST_CALIBRATION_GROUPS), 1
        )
        low, high = np.transpose(
            [
                quantile(
                    risks[:, band].ravel(), [0.025, 0.975], weight=np.tile(weight[band], len(risks))
                )
                for band in bands
            ]
        )
        predicted = [np.average(np.take_along_axis(risks, g, 1), 1, weight[g]) for g in groups]
        yield Instability(
            level=view.level,
            risk=means(view.risk, bands),
            low=low,
            high=high,
            mape=means(gap, bands),
            reclassified=means(changed, bands),
            overall_mape=float(dataset.mean(gap)),
            overall_reclassified=float(dataset.mean(changed)),
            predicted=np.column_stack(predicted),
            observed=np.column_stack(
                [
                    (view.weight * view.event)[g].sum(1) / view.weight[g].sum(1).clip(1e-12)
                    for g in groups
                ]
            ),
        )
