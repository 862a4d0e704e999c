"""Judging a procedure by its held-out predictions, beside its candidates and the baseline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.errors import InputError
from riskglass.core.messages import setting
from riskglass.core.observations import HeldOut
from riskglass.core.records import Estimate, Ints, Record
from riskglass.evaluation.external import scored
from riskglass.evaluation.performance import (
    Comparison,
    Performance,
    compare,
    headline,
    measure,
    point_estimates,
)
from riskglass.spec.plan import Plan
from riskglass.stats.optimism import corrected_by
from riskglass.training.ensemble import FittedProcedure, TunedCandidate
from riskglass.training.procedure import ProcedureResult
from riskglass.training.resampling import HeldOutPredictions

# Resamples hold most of the rows that they are tested on, so overfitting survives the correction.
_MOST_ABOVE_OUT_OF_BAG = 0.05


class CorrectionError(InputError):
    """The bootstrap's correction for optimism would flatter this model."""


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
class Development(HeldOutPredictions):
    """The predictions, judged. `against_baseline` is the procedure minus the baseline.

    `apparent` is the final model on its own training rows, which flatters it.
    """

    performance: Performance
    apparent: dict[str, float]
    against_baseline: Comparison
    leaderboard: tuple[LeaderboardRow, ...]

    @property
    def members(self) -> list[TunedCandidate]:
        """The candidates in the final model, best first."""
        return [row.choice for row in self.leaderboard if row.choice and row.choice.weight]


def evaluate_procedure(
    dataset: Dataset, plan: Plan, predictions: HeldOutPredictions
) -> Development:
    held_out, baseline, procedure = (
        predictions.held_out,
        predictions.baseline,
        predictions.procedure,
    )
    apparent = point_estimates(scored(predictions.model, dataset, risk=predictions.own_risk))
    performance = measure(held_out)
    if plan.validation.scheme == "bootstrap":
        performance = _optimism_corrected(performance, apparent, dataset, procedure.fitted[:-1])
    return Development(
        **vars(predictions),
        performance=performance,
        apparent=apparent,
        against_baseline=compare(held_out, baseline),
        leaderboard=_leaderboard(procedure, predictions.candidates, held_out, baseline),
    )


def optimism_of(everyone: HeldOut, rows: Ints) -> dict[str, float]:
    """How much better a model trained on `rows` looks there than on all rows."""
    trained = point_estimates(replace(everyone.take(rows), row=np.arange(len(rows))))
    return {name: trained[name] - tested for name, tested in point_estimates(everyone).items()}


def _optimism_corrected(
    out_of_bag: Performance,
    apparent: dict[str, float],
    dataset: Dataset,
    resampled: Sequence[FittedProcedure],
) -> Performance:
    """Harrell's estimates in place of the out-of-bag ones, with their intervals moved along."""
    optimisms = [optimism_of(scored(each.model, dataset), each.outer.rows) for each in resampled]
    corrected = corrected_by(apparent, optimisms)
    measures = dict(out_of_bag.measures)
    auroc, unseen = corrected["auroc"].corrected, measures["auroc"].estimate
    if auroc > unseen + _MOST_ABOVE_OUT_OF_BAG:
        raise CorrectionError(
            f"Bootstrap correction fails on this table: it gives an AUROC of {auroc:.2f}, but "
            f"patients left out of each resample score {unseen:.2f}. There are too many "
            "predictors for so few patients. Use "
            + setting("validation.scheme", "nested")
            + ", or fewer predictors."
        )
    for name in apparent:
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

    deployed = searched.fitted[-1]
    fitted = [row("baseline", baseline, deployed.baseline.choice)]
    fitted += (row("candidate", candidates[c.choice.name], c.choice) for c in deployed.contenders)
    return (
        LeaderboardRow(name="Final model", status="final", measures=headline(final)),
        *sorted(fitted, key=lambda each: each.measures["log_loss"].estimate),
        *(
            LeaderboardRow(name=c.name, status="beaten", reason=f"raced on {b.rows:,} rows")
            for c, b in sorted(searched.eliminated, key=lambda each: -each[1].rows)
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
