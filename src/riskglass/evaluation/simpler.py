"""The equation and the points score, judged beside the full model on its held-out patients."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.observations import HeldOut
from riskglass.core.progress import Progress
from riskglass.core.records import Estimate, Flags, Floats, Record
from riskglass.core.sampling import of_ranking, ranks_only
from riskglass.core.summary import Count
from riskglass.evaluation.performance import Comparison, Performance, compare, measure
from riskglass.execution.workers import Workers
from riskglass.model.printed import TotalsRow
from riskglass.model.riskmodel import RiskModel
from riskglass.spec.plan import Plan
from riskglass.stats.uncertainty import share
from riskglass.training.resampling import HeldOutPredictions, instability
from riskglass.training.simpler.predictors import has_five
from riskglass.training.simpler.validation import Name, held_out_by, simpler_models
from riskglass.training.splits import Split

_ENOUGH_ROWS = 2000


class SimplerResult(Record):
    """`against_full` is this model minus the full one. `size` counts its terms or its items."""

    predictors: tuple[str, ...]
    size: int
    validated: dict[str, Estimate]
    against_full: Comparison


@dataclass(frozen=True)
class SimplerModel:
    """`model` is fitted to every row, and has no background yet."""

    model: RiskModel
    held_out: HeldOut
    performance: Performance
    result: SimplerResult


def develop_simpler(
    dataset: Dataset, plan: Plan, full: HeldOutPredictions, workers: Workers, progress: Progress
) -> dict[Name, SimplerModel]:
    """None where the outcome has several classes, or no predictor has anything to offer."""
    outers = [each.outer for each in full.procedure.fitted]
    splits: list[Split] = [outer.whole for outer in (*outers[: len(full.folds)], outers[-1])]
    judged = {}
    for name, (*tested, final) in simpler_models(dataset, plan, splits, workers, progress).items():
        if not final.used_predictors:
            continue
        unstable = _instability(tested[: plan.validation.folds], dataset)
        held_out = held_out_by(tested, dataset, full.held_out, unstable)
        performance = measure(held_out)
        measures, inputs = performance.measures, final.regression and final.regression.inputs
        result = SimplerResult(
            predictors=tuple(each.name for each in inputs or final.items),
            size=len(final.members[0].curves),
            validated=of_ranking(measures) if ranks_only(dataset.design) else measures,
            against_full=compare(held_out, full.held_out),
        )
        judged[name] = SimplerModel(final, held_out, performance, result)
    return judged


def _instability(models: Sequence[RiskModel], dataset: Dataset) -> float:
    """From how the folds' models differ on the same rows. It only widens the intervals."""
    if len(models) < 2:
        return 0.0
    rows, link = slice(None, None, -(-len(dataset) // _ENOUGH_ROWS)), models[0].kind.link
    scores = np.stack([link.score(model.risk(dataset.values[rows])) for model in models])
    return instability([scores], [dataset.response[rows]], link)


def observed_at_totals(model: RiskModel, dataset: Dataset) -> tuple[TotalsRow, ...]:
    """The cohort by its total points. With weights or censoring, the risks are the population's."""
    if not model.items or ranks_only(dataset.design):
        return ()
    total, risk = model.score(dataset.recorded)[:, 0], model.risk(dataset.recorded)
    view, rows = model.kind.views(dataset, risk)[0], []
    without = ~view.event & model.kind.known(dataset)
    highest = sum(max(*item.points, item.missing) for item in model.items)
    for low, high in _ranges(total, highest, dataset, view.event, without):
        among = (total >= low) & (total <= high)
        patients, events = int(among.sum()), int(view.event[among].sum())
        row = TotalsRow(
            low=low,
            high=high,
            patients=Count(low=patients, high=patients),
            events=Count(low=events, high=events),
            observed=share(view.event, among, view.patients),
            predicted=round(float(np.average(risk[among, 0], weights=dataset.counts[among])), 4),
        )
        rows.append(row)
    return tuple(rows)


def _ranges(
    total: Floats, highest: int, dataset: Dataset, *sides: Flags
) -> Iterator[tuple[int, int]]:
    """Ranges that cover every total, each with five patients on every one of the `sides`."""

    def enough(among: Flags) -> bool:
        return all(has_five(dataset.patient[among & side]) for side in sides)

    low = 0
    for high in range(highest):
        if enough((total >= low) & (total <= high)) and enough(total > high):
            yield low, high
            low = high + 1
    if enough(total >= low):
        yield low, highest
