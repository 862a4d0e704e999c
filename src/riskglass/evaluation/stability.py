"""How much the model would differ with other patients, and whether more of them would help.

Both rebuild the model many times, so they try only the candidates that are in the final model.
Selection, stages, weights, calibration and the threshold are learned afresh each time.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.errors import InputError
from riskglass.core.observations import count_patients
from riskglass.core.progress import Progress, silent
from riskglass.core.records import Estimate, FloatArray, Record
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.core.seeds import seed_for
from riskglass.evaluation.development import Development, held_out_of
from riskglass.evaluation.performance import headline
from riskglass.execution.workers import Workers
from riskglass.model.riskmodel import RiskModel
from riskglass.spec.plan import Plan
from riskglass.stats.optimism import patient_resamples
from riskglass.training.candidates import Candidate
from riskglass.training.ensemble import FittedProcedure
from riskglass.training.procedure import run_procedure
from riskglass.training.schemes import can_learn
from riskglass.training.splits import OuterSplit, deal_patients, strata_of, with_folds

_MOST_BANDS = 20
_MOST_CALIBRATION_GROUPS = 10
# A size on the learning curve trains on this many eighths of each outer fold's patients.
_EIGHTHS = (1, 2, 4, 6, 8)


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


def study_stability(
    workers: Workers[Dataset], plan: Plan, development: Development, *, progress: Progress = silent
) -> Stability:
    dataset, folds = workers.shared, plan.validation.folds
    choices = [row.choice for row in development.leaderboard if row.choice and row.choice.weight]
    members = [Candidate(choice.name, choice.learner, choice.settings) for choice in choices]

    def rebuild(stage: str, outers: Sequence[OuterSplit]) -> tuple[FittedProcedure, ...]:
        def report(_: str, done: int, total: int) -> None:
            progress(stage, done, total)

        searched = run_procedure(workers, plan, outers, only=members, progress=report)
        for candidate, failure in searched.failed:
            raise InputError(f"{candidate.name} failed because {failure.reason}.")
        return searched.built

    seed = seed_for(plan.seed, "instability")
    drawn = patient_resamples(
        dataset.patient, resamples=plan.validation.instability or 1, seed=seed
    )
    outers = [
        with_folds(dataset, rows, folds=folds, split=plan.validation.splits, seed=seed)
        for rows in drawn
    ]
    rebuilt = rebuild("Rebuilding on resamples", [c for c in outers if can_learn(dataset, c)])
    points = []
    for eighths, smaller in _smaller_splits(dataset, plan):
        # The curve starts at the smallest size that can be fitted.
        with suppress(InputError):
            stage = f"Learning curve, {eighths}/8 of the patients"
            points.append(_point(dataset, rebuild(stage, smaller)))
    return Stability(
        resamples=len(rebuilt),
        candidates=tuple(member.name for member in members),
        instability=tuple(_instability(dataset, development.model, [b.model for b in rebuilt])),
        learning_curve=tuple(points),
    )


def _smaller_splits(dataset: Dataset, plan: Plan) -> Iterator[tuple[int, list[OuterSplit]]]:
    folds, seed = plan.validation.folds, seed_for(plan.seed, "learning curve")
    tested = with_folds(dataset, np.arange(len(dataset)), folds=folds, seed=seed).inner
    for eighths in _EIGHTHS:
        outers = []
        for split in tested:
            place = deal_patients(
                strata_of(dataset)[split.train], dataset.patient[split.train], seed=seed
            )
            outer = with_folds(dataset, split.train[place % 8 < eighths], folds=folds, seed=seed)
            outers.append(replace(outer, held_out=split.test))
        rarest = min(
            np.bincount(dataset.response[c.rows], minlength=dataset.classes).min() for c in outers
        )
        if rarest >= folds and all(can_learn(dataset, outer) for outer in outers):
            yield eighths, outers


def _point(dataset: Dataset, built: Sequence[FittedProcedure]) -> LearningPoint:
    patients = np.mean([count_patients(dataset.patient[each.outer.rows]) for each in built])
    return LearningPoint(patients=round(patients), measures=headline(held_out_of(dataset, built)))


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
