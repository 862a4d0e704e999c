"""Developing a model, and validating the whole procedure that made it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.errors import InputError
from riskglass.core.observations import HeldOut
from riskglass.core.progress import Progress, silent
from riskglass.core.records import Estimate, Floats, Ints, Record
from riskglass.evaluation.performance import Comparison, Performance, compare, headline, measure
from riskglass.execution.workers import Workers
from riskglass.model.riskmodel import RiskModel
from riskglass.outcomes.links import Link
from riskglass.spec.plan import Plan
from riskglass.stats.optimism import corrected_by, optimism_of, plain_measures
from riskglass.training.ensemble import CandidateScores, FittedProcedure, TunedCandidate
from riskglass.training.procedure import ProcedureResult, run_procedure
from riskglass.training.schemes import outer_splits
from riskglass.training.splits import OuterSplit

# Out-of-bag risks from this many resamples are enough for curves and comparisons.
_MOST_OUT_OF_BAG = 20
# Resamples hold most of the rows that they are tested on, so overfitting survives the correction.
_MOST_ABOVE_OUT_OF_BAG = 0.05
_APPARENT = ("auroc", "log_loss", "brier", "calibration_slope")


class LeaderboardRow(Record):
    """One model on the held-out rows. `against_final` is this model minus the final one.

    A candidate is shown tuned but not recalibrated, and `choice` is its part in the final model.
    """

    name: str
    status: Literal["final", "baseline", "candidate", "beaten", "failed", "unfinished"]
    measures: dict[str, Estimate] = {}
    against_final: Comparison | None = None
    choice: TunedCandidate | None = None
    reason: str = ""


@dataclass(frozen=True)
class Fold:
    """A model that the procedure built, and the rows that it never saw."""

    model: RiskModel
    held_out: Ints


@dataclass(frozen=True)
class Development:
    """`model` is fitted to every row. `performance` is out of sample for the whole procedure.

    `against_baseline` is the procedure minus plain logistic regression. `apparent` is the
    model on its own training rows, which flatters it; `own_risk` is its risk for each of them.
    """

    model: RiskModel
    own_risk: Floats
    folds: tuple[Fold, ...]
    held_out: HeldOut
    baseline: HeldOut
    performance: Performance
    apparent: dict[str, float]
    against_baseline: Comparison
    leaderboard: tuple[LeaderboardRow, ...]
    candidates: dict[str, HeldOut] = field(default_factory=dict)


def develop(
    workers: Workers[Dataset],
    plan: Plan,
    *,
    outers: Sequence[OuterSplit] | None = None,
    deadline: float | None = None,
    progress: Progress = silent,
) -> Development:
    """Run the procedure on the workers' dataset, for a plan whose settings are resolved."""
    dataset = workers.shared
    outers = outers or outer_splits(dataset, plan.validation, seed=plan.seed)
    searched = run_procedure(workers, plan, outers, deadline=deadline, progress=progress)
    *resampled, final = searched.built
    bootstrap = plan.validation.scheme == "bootstrap"
    tested = resampled[:_MOST_OUT_OF_BAG] if bootstrap else resampled
    held_out = held_out_of(dataset, tested)
    baseline = _held_out_by(dataset, tested, lambda each: each.baseline)
    own_risk = final.model.risk(dataset.values, jobs=workers.jobs)
    apparent = plain_measures(dataset.response, own_risk, weight=dataset.weight)
    performance = measure(held_out, dataset.schema.outcome)
    if bootstrap:
        performance = _optimism_corrected(performance, apparent, dataset, resampled)
    candidates = {
        contender.choice.name: _held_out_by(
            dataset,
            tested,
            lambda each, at=at: each.contenders[at],  # type: ignore[misc]
        )
        for at, contender in enumerate(final.contenders)
    }
    return Development(
        model=final.model,
        own_risk=own_risk,
        folds=tuple(Fold(each.model, each.outer.held_out) for each in tested),
        held_out=held_out,
        baseline=baseline,
        performance=performance,
        apparent={name: apparent[name] for name in _APPARENT},
        against_baseline=compare(held_out, baseline),
        leaderboard=_leaderboard(searched, candidates, held_out, baseline),
        candidates=candidates,
    )


def held_out_of(dataset: Dataset, tested: Sequence[FittedProcedure]) -> HeldOut:
    """Each outer split's model, as it would be deployed, on the rows that it held out."""
    risks = [each.model.risk(dataset.values[each.outer.held_out]) for each in tested]
    return _held_out(dataset, tested, risks, [_blend(each.contenders) for each in tested])


def _blend(contenders: Sequence[CandidateScores]) -> Floats:
    blend: Floats = np.sum([each.choice.weight * each.without_a_fold for each in contenders], 0)
    return blend


def _held_out_by(
    dataset: Dataset,
    tested: Sequence[FittedProcedure],
    pick: Callable[[FittedProcedure], CandidateScores],
) -> HeldOut:
    picked = [pick(each) for each in tested]
    risks = [tested[0].model.calibrator.link.risk(each.scores) for each in picked]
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
    outcomes, link = [dataset.response[part] for part in rows], tested[0].model.calibrator.link
    return HeldOut(
        **dataset.observed(row),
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


def _optimism_corrected(
    out_of_bag: Performance,
    apparent: dict[str, float],
    dataset: Dataset,
    resampled: Sequence[FittedProcedure],
) -> Performance:
    """Harrell's estimates in place of the out-of-bag ones, with their intervals moved along."""
    optimisms = [
        optimism_of(
            dataset.response,
            each.outer.rows,
            each.model.risk(dataset.values),
            weight=dataset.weight,
        )
        for each in resampled
    ]
    corrected = corrected_by(apparent, optimisms)
    measures = dict(out_of_bag.measures)
    auroc, unseen = corrected["auroc"].corrected, measures["auroc"].estimate
    if auroc > unseen + _MOST_ABOVE_OUT_OF_BAG:
        raise InputError(
            f"Bootstrap correction fails on this table: it gives an AUROC of {auroc:.2f}, but "
            f"patients left out of each resample score {unseen:.2f}. There are too many predictors "
            'for so few patients. Use scheme = "nested", or fewer predictors.'
        )
    for name in _APPARENT:
        value, earlier = corrected[name].corrected, measures[name]
        # The interval still covers the out-of-bag one: the correction is known to err upward.
        shift = value - earlier.estimate
        low, high = earlier.low + min(shift, 0), earlier.high + max(shift, 0)
        if name != "calibration_slope":
            low, high = max(low, 0.0), min(high, 1.0) if name == "auroc" else high
        measures[name] = Estimate(estimate=value, low=low, high=high)
    return out_of_bag.model_copy(update={"measures": measures})


def _leaderboard(
    searched: ProcedureResult, candidates: dict[str, HeldOut], final: HeldOut, baseline: HeldOut
) -> tuple[LeaderboardRow, ...]:
    def row(
        status: Literal["baseline", "candidate"], held: HeldOut, choice: TunedCandidate
    ) -> LeaderboardRow:
        return LeaderboardRow(
            name=choice.name,
            status=status,
            measures=headline(held),
            against_final=compare(held, final),
            choice=choice,
        )

    deployed = searched.built[-1]
    scored = [row("baseline", baseline, deployed.baseline.choice)]
    scored += (row("candidate", candidates[c.choice.name], c.choice) for c in deployed.contenders)
    return (
        LeaderboardRow(name="Final model", status="final", measures=headline(final)),
        *sorted(scored, key=lambda each: each.measures["log_loss"].estimate),
        *(
            LeaderboardRow(name=c.name, status="beaten", reason=f"raced on {b.rows:,} rows")
            for c, b in sorted(searched.beaten, key=lambda each: -each[1].rows)
        ),
        *(
            LeaderboardRow(name=c.name, status="failed", reason=f.reason)
            for c, f in searched.failed
        ),
        *(
            LeaderboardRow(name=c.name, status="unfinished", reason="stopped by the time budget")
            for c in searched.unfinished
        ),
    )
