"""How much the model would differ with other patients, and whether more of them would help."""

from collections.abc import Iterator, Sequence

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.observations import count_patients
from riskglass.core.records import Estimate, FloatArray, Record
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.evaluation.performance import headline
from riskglass.model.riskmodel import RiskModel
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
    for output, view in enumerate(final.kind.views(dataset, original)):
        risk, risks = view.risk, again[:, :, output]
        gap = np.abs(risks - risk).mean(axis=0)
        bands = np.array_split(np.argsort(risk, kind="stable"), min(most, _MOST_BANDS))
        groups = np.array_split(
            np.argsort(risks, kind="stable"), min(most, _MOST_CALIBRATION_GROUPS), 1
        )
        low, high = np.array([np.quantile(risks[:, band], [0.025, 0.975]) for band in bands]).T
        yield Instability(
            level=view.level,
            risk=np.array([risk[band].mean() for band in bands]),
            low=low,
            high=high,
            mape=np.array([gap[band].mean() for band in bands]),
            reclassified=np.array([changed[band].mean() for band in bands]),
            overall_mape=float(gap.mean()),
            overall_reclassified=float(changed.mean()),
            predicted=np.column_stack(
                [np.take_along_axis(risks, g, 1).mean(axis=1) for g in groups]
            ),
            observed=np.column_stack([view.event[group].mean(axis=1) for group in groups]),
        )
