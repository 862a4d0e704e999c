"""Running the procedure on parts of a dataset: the final model, and held-out predictions."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.errors import InputError
from riskglass.core.observations import HeldOut, count_patients
from riskglass.core.progress import Progress, silent
from riskglass.core.records import Floats, Ints
from riskglass.core.seeds import seed_for
from riskglass.execution.workers import Workers
from riskglass.model.riskmodel import RiskModel
from riskglass.outcomes.links import Link
from riskglass.spec.plan import Plan
from riskglass.stats.optimism import patient_resamples
from riskglass.training.candidates import Candidate
from riskglass.training.ensemble import CandidateScores, FittedProcedure, TunedCandidate
from riskglass.training.procedure import ProcedureResult, run_procedure
from riskglass.training.schemes import can_learn, outer_splits, with_tuning
from riskglass.training.splits import OuterSplit, deal_patients, strata_of, with_folds

# Out-of-bag risks from this many resamples are enough for curves and comparisons.
_MOST_OUT_OF_BAG = 20
# A size on the learning curve trains on this many eighths of each outer fold's patients.
_EIGHTHS = (1, 2, 4, 6, 8)


class Fold(NamedTuple):
    """A model that the procedure built, and the rows that it never saw."""

    model: RiskModel
    held_out: Ints


@dataclass(frozen=True)
class HeldOutPredictions:
    """`model` is fitted to every row, and `own_risk` is its risk for each of them.

    `held_out` is out of sample for the whole procedure. `baseline` (plain logistic regression)
    and each of `candidates` predict the same rows.
    """

    procedure: ProcedureResult
    model: RiskModel
    own_risk: Floats
    folds: tuple[Fold, ...]
    held_out: HeldOut
    baseline: HeldOut
    candidates: dict[str, HeldOut]


def cross_validate(
    dataset: Dataset,
    plan: Plan,
    workers: Workers,
    *,
    outers: Sequence[OuterSplit] | None = None,
    deadline: float | None = None,
    progress: Progress = silent,
) -> HeldOutPredictions:
    """Run the procedure on each outer split of a resolved plan, and then on every row."""
    outers = outers or outer_splits(dataset, plan.validation, seed=plan.seed)
    procedure = run_procedure(dataset, plan, outers, workers, deadline=deadline, progress=progress)
    *resampled, final = procedure.fitted
    tested = resampled[:_MOST_OUT_OF_BAG] if plan.validation.scheme == "bootstrap" else resampled
    by_candidate = zip(*(each.contenders for each in tested), strict=True)
    return HeldOutPredictions(
        procedure=procedure,
        model=final.model,
        own_risk=final.model.risk(dataset.values, jobs=workers.jobs),
        folds=tuple(Fold(each.model, each.outer.held_out) for each in tested),
        held_out=held_out_of(dataset, tested),
        baseline=_held_out_by(dataset, tested, [each.baseline for each in tested]),
        candidates={
            contender.choice.name: _held_out_by(dataset, tested, scores)
            for contender, scores in zip(final.contenders, by_candidate, strict=True)
        },
    )


def held_out_of(dataset: Dataset, tested: Sequence[FittedProcedure]) -> HeldOut:
    """Each outer split's model, as it would be deployed, on the rows that it held out."""
    risks = [each.model.risk(dataset.recorded[each.outer.held_out]) for each in tested]
    return _held_out(dataset, tested, risks, [_blend(each.contenders) for each in tested])


def _blend(contenders: Sequence[CandidateScores]) -> Floats:
    blend: Floats = np.sum([each.choice.weight * each.without_a_fold for each in contenders], 0)
    return blend


def _held_out_by(
    dataset: Dataset,
    tested: Sequence[FittedProcedure],
    picked: Sequence[CandidateScores],
) -> HeldOut:
    risks = [tested[0].model.kind.link.risk(each.scores) for each in picked]
    return _held_out(dataset, tested, risks, [each.without_a_fold for each in picked])


def _held_out(
    dataset: Dataset,
    tested: Sequence[FittedProcedure],
    risks: Sequence[Floats],
    refits: Sequence[Floats],
) -> HeldOut:
    rows = [each.outer.held_out for each in tested]
    row, sizes = np.concatenate(rows), [len(part) for part in rows]
    thresholds = [each.model.threshold_risk for each in tested]
    outcomes, link = [dataset.response[part] for part in rows], tested[0].model.kind.link
    return HeldOut(
        **dataset.observed(row),
        outcome=dataset.schema.outcome,
        row=row,
        risk=np.concatenate(risks),
        fold=np.repeat(np.arange(len(tested)), sizes),
        threshold=np.repeat(thresholds, sizes),
        instability=instability(refits, outcomes, link) if len(tested) > 1 else 0.0,
    )


def instability(refits: Sequence[Floats], outcomes: Sequence[Ints], link: Link) -> float:
    """The share of the spread in held-out scores, within a class, that the training sample causes.

    Each of `refits` is (inner folds, rows, outputs): one outer fold's rows, scored by models that
    each lack one inner fold. Their jackknife variance is what another training sample would do.
    Folds covary through that part alone, because each one's rows train the others' models.
    """
    shares = []
    for scores, outcome in zip(refits, outcomes, strict=True):
        centred = link.centred(scores)
        for level in np.unique(outcome):
            centred[:, outcome == level] -= centred[:, outcome == level].mean(axis=1, keepdims=True)
        jackknife = len(scores) * centred.var(axis=0).sum()
        spread = np.square(centred).mean(axis=0).sum()
        shares.append(min(1.0, jackknife / spread) if spread > 1e-20 else 1.0)
    return float(np.average(shares, weights=[len(outcome) for outcome in outcomes]))


@dataclass(frozen=True)
class Refits:
    """The final model's `candidates` again: `models` on bootstrap resamples, and `smaller`, the
    number of training patients and the held-out predictions at each size of a learning curve.
    """

    candidates: tuple[str, ...]
    models: tuple[RiskModel, ...]
    smaller: tuple[tuple[int, HeldOut], ...]


def refit(
    dataset: Dataset,
    plan: Plan,
    choices: Sequence[TunedCandidate],
    workers: Workers,
    progress: Progress,
) -> Refits:
    """Selection, stages, weights, calibration and the threshold are learned afresh each time."""
    members = [Candidate(choice.name, choice.learner, choice.settings) for choice in choices]

    def rebuild(stage: str, outers: Sequence[OuterSplit]) -> tuple[FittedProcedure, ...]:
        def report(_: str, done: int, total: int) -> None:
            progress(stage, done, total)

        searched = run_procedure(dataset, plan, outers, workers, only=members, progress=report)
        for candidate, failure in searched.failed:
            raise InputError(f"{candidate.name} failed because {failure.reason}.")
        return searched.fitted

    seed = seed_for(plan.seed, "instability")
    drawn = patient_resamples(dataset.groups, resamples=plan.validation.instability or 1, seed=seed)
    outers = [with_tuning(dataset, rows, plan.validation, seed=seed) for rows in drawn]
    rebuilt = rebuild("Rebuilding on resamples", [c for c in outers if can_learn(dataset, c)])
    smaller = []
    for eighths, outers in _smaller_splits(dataset, plan):
        # The curve starts at the smallest size that can be fitted.
        with suppress(InputError):
            fitted = rebuild(f"Learning curve, {eighths}/8 of the patients", outers)
            patients = np.mean([count_patients(dataset.patient[outer.rows]) for outer in outers])
            smaller.append((round(patients), held_out_of(dataset, fitted)))
    names = tuple(member.name for member in members)
    return Refits(names, tuple(each.model for each in rebuilt), tuple(smaller))


def _smaller_splits(dataset: Dataset, plan: Plan) -> Iterator[tuple[int, list[OuterSplit]]]:
    folds, seed = plan.validation.folds, seed_for(plan.seed, "learning curve")
    tested = with_folds(dataset, np.arange(len(dataset)), folds=folds, seed=seed).inner
    for eighths in _EIGHTHS:
        outers = []
        for split in tested:
            place = deal_patients(
                strata_of(dataset)[split.train], dataset.patient[split.train], seed=seed
            )
            rows = split.train[place % 8 < eighths]
            outer = with_tuning(dataset, rows, plan.validation, seed=seed)
            outers.append(replace(outer, held_out=split.test))
        rarest = min(
            np.bincount(dataset.response[c.rows], minlength=dataset.classes).min() for c in outers
        )
        if rarest >= folds and all(can_learn(dataset, outer) for outer in outers):
            yield eighths, outers
