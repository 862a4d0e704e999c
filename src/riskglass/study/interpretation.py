"""Interpreting a finished fit, within the work that its effort allows.

Work is bounded by counts of operations, so the result is the same on every machine.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import get_args

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.errors import InputError, quoted
from riskglass.core.records import Floats, Ints
from riskglass.core.seeds import seed_for
from riskglass.execution.workers import Workers
from riskglass.explain import overview
from riskglass.explain.background import example_patients
from riskglass.explain.dependence import Dependence, Surface, leading_curves, surface_of
from riskglass.explain.grid import some_rows
from riskglass.explain.interpretation import Examples, Interpretation, Overview
from riskglass.explain.lime import Lime, lime
from riskglass.explain.permutation import Permutation, permutation_importance
from riskglass.explain.ranks import SHAPLEY, Ranking, rank_predictors, ranking_sentences
from riskglass.explain.shapley import Explainer, shapley_values
from riskglass.explain.trends import NONE_CONFIRMED, leading_sentence, trend_of
from riskglass.explain.whatif import question_for
from riskglass.explain.words import NO_BETTER_THAN_CHANCE, likeliest, patient_sentences
from riskglass.model.riskmodel import Background, RiskModel
from riskglass.spec.procedure import Effort
from riskglass.study.run import Run
from riskglass.training.budget import depth_of


@dataclass(frozen=True)
class _Allowance:
    """`seconds` is the estimated work of each method; the others are upper limits."""

    seconds: float
    folds: int
    shuffles: int
    curves: int
    patients: int
    lime_patients: int


_ALLOWANCES: dict[Effort, _Allowance] = {
    "quick": _Allowance(0.2, folds=5, shuffles=3, curves=3, patients=200, lime_patients=0),
    "standard": _Allowance(0.8, folds=15, shuffles=5, curves=6, patients=500, lime_patients=40),
    "thorough": _Allowance(5, folds=25, shuffles=10, curves=9, patients=1000, lime_patients=100),
}
_FOLD_ENTRIES, _FOLD_ORDERINGS = 16, 64
_LIME_DRAWS = 1000


def interpret(
    run: Run, workers: Workers[Dataset] | None = None, *, effort: Effort | None = None
) -> Interpretation:
    """Importance by several methods, the shape of each association, examples and sentences.

    `effort` is the run's own unless given; more of it adds methods and figures.
    """
    effort = effort or depth_of(run.plan.search)
    if effort not in _ALLOWANCES:
        raise InputError(f"There is no effort '{effort}'. Use {quoted(get_args(Effort))}.")
    allowed, jobs = _ALLOWANCES[effort], workers.jobs if workers else 1
    size = run.explanation.importance.mean(axis=1)
    order = np.argsort(-size, kind="stable")[: np.count_nonzero(size)].tolist()
    permutation, local = _permutation(run, allowed), _lime(run, allowed)
    ranking = _ranking(run, allowed, permutation, local, jobs)
    curves = _curves(run, allowed, order)
    return Interpretation(
        effort=effort,
        trusted=run.beats_chance,
        sentences=_sentences(run, allowed, order, permutation, ranking),
        explanation=run.explanation,
        permutation=permutation,
        ranking=ranking,
        curves=curves,
        surface=None if effort == "quick" else _surface(run, allowed, curves),
        lime=local,
        examples=_examples(run, with_lime=effort != "quick", jobs=jobs),
        overview=Overview() if effort == "quick" else _overview(run, order),
    )


def _affordable_rows(model: RiskModel, seconds: float) -> int:
    """About how many risks take `seconds`, from the model's size in nanoseconds a row."""
    cost = 200.0 + 10 * (len(model.variables.names) + len(model.steps))
    for member in model.members:
        cost += 30 * model.outputs * len(member.curves)
        if member.trees is not None:
            sizes = np.diff(member.trees.starts, append=len(member.trees.column))
            cost += 3 * np.log2(sizes + 1).sum()
        if member.network is not None:
            cost += 0.3 * sum(weight.size for weight in member.network.weights)
        if member.engine is not None:
            cost += 30_000
    return int(1e9 * seconds / cost)


def _permutation(run: Run, allowed: _Allowance) -> Permutation:
    """Rows come before shuffles, since only more rows narrow the intervals much."""
    folds = run.development.folds[: allowed.folds]
    # A long search earns more work here, and has weaker predictors to confirm.
    longer = (
        1 if run.plan.search.time_budget else np.clip(run.cohort.dataset.values.size / 1e6, 1, 12)
    )
    rows = _affordable_rows(run.risk_model, 2 * allowed.seconds * longer) // len(
        run.predictors or [0]
    )
    held = sum(len(fold.held_out) for fold in folds)
    share, seed = min(max(rows, 500) / held, 1), seed_for(run.plan.seed, "permutation")

    def some(held_out: Ints) -> Ints:
        return held_out[some_rows(len(held_out), max(round(share * len(held_out)), 2), seed)]

    return permutation_importance(
        [(fold.model, some(fold.held_out)) for fold in folds],
        run.cohort.dataset,
        shuffles=int(np.clip(rows // held, 1, allowed.shuffles)),
        inflation=run.development.held_out.inflation,
        seed=seed,
    )


def _lime(run: Run, allowed: _Allowance) -> Lime | None:
    if not allowed.lime_patients:
        return None
    draws = max(_LIME_DRAWS, 25 * len(run.predictors))
    count = np.clip(_affordable_rows(run.risk_model, allowed.seconds) // draws, 8, None)
    rows = some_rows(len(run.cohort.dataset), min(count, allowed.lime_patients), run.plan.seed)
    patients, background = run.cohort.dataset.values[rows], run.stored_background
    return lime(run.risk_model, patients, background, cohort=run.card.cohort, draws=draws)


def _ranking(
    run: Run, allowed: _Allowance, permutation: Permutation, local: Lime | None, jobs: int
) -> Ranking:
    importance = {
        SHAPLEY: run.explanation.importance.mean(axis=1),
        # What shuffling does not harm has no order worth the name.
        "permutation": np.maximum(permutation.importance, 0),
    }
    if local is not None:
        importance["LIME"] = np.abs(local.weights).mean(axis=(0, 2))
    folds, dataset = run.development.folds[: allowed.folds], run.cohort.dataset
    held_share = float(np.mean([len(fold.held_out) for fold in folds])) / len(dataset)
    by_fold = _importance_by_fold(run, [fold.model for fold in folds], allowed, jobs)
    return rank_predictors(dataset.schema, importance, by_fold, held_share=held_share)


def _importance_by_fold(
    run: Run, models: Sequence[RiskModel], allowed: _Allowance, jobs: int
) -> Floats:
    """Every fold's model explains the same patients, so that only the training differs."""
    values, seed = run.cohort.dataset.values, seed_for(run.plan.seed, "ranks")
    entries = values[some_rows(len(values), _FOLD_ENTRIES, seed)]
    background = Background(values=entries, weights=np.full(len(entries), 1 / len(entries)))
    explainer = partial(Explainer, background=background, orderings=_FOLD_ORDERINGS, exact_up_to=8)
    count = explainer(run.risk_model).affordable_patients(allowed.seconds / len(models))
    patients = values[some_rows(len(values), min(max(count, 16), allowed.patients), seed + 1)]
    return np.array(
        [explainer(model).explain(patients, jobs=jobs).importance.mean(axis=1) for model in models]
    )


def _curves(run: Run, allowed: _Allowance, places: Sequence[int]) -> tuple[Dependence, ...]:
    dataset = run.cohort.dataset
    most = _affordable_rows(run.risk_model, allowed.seconds) // (36 * allowed.curves)
    return leading_curves(
        run.risk_model,
        dataset.values,
        places,
        count=allowed.curves,
        patient=dataset.patient,
        most=int(np.clip(most, 100, 2 * allowed.patients)),
        seed=run.plan.seed,
    )


def _surface(run: Run, allowed: _Allowance, curves: Sequence[Dependence]) -> Surface | None:
    if len(curves) < 2:
        return None
    dataset, names = run.cohort.dataset, (curves[0].variable.name, curves[1].variable.name)
    most = int(np.clip(_affordable_rows(run.risk_model, allowed.seconds / 2) // 100, 50, 500))
    points = 5 if len(dataset) < 500 else 8
    return surface_of(
        run.risk_model, dataset.values, names, patient=dataset.patient, most=most, points=points
    )


def _sentences(
    run: Run, allowed: _Allowance, order: list[int], permutation: Permutation, ranking: Ranking
) -> tuple[str, ...]:
    if not run.beats_chance:
        return (NO_BETTER_THAN_CHANCE,)
    confirmed = [place for place in order if permutation.confirmed[place]]
    if not confirmed:
        return (NONE_CONFIRMED,)
    models = [fold.model for fold in run.development.folds[: allowed.folds]]
    trends = [trend_of(c, run.cohort.dataset, models) for c in _curves(run, allowed, confirmed[:5])]
    return (leading_sentence(run.explanation, confirmed), *trends, *ranking_sentences(ranking))


def _examples(run: Run, *, with_lime: bool, jobs: int) -> Examples:
    model, background = run.risk_model, run.stored_background
    patients = example_patients(model, background)
    explanation = shapley_values(model, patients, seed=run.plan.seed, jobs=jobs)
    outcome = model.variables.outcome
    count, ranked = len(patients), outcome.binary or outcome.ordered
    names = tuple(f"Example {row + 1}" for row in range(count))
    # "High risk" is of the worst level; unordered levels each have an example of their own.
    outputs = tuple(
        model.outputs - 1 if ranked else likeliest(explanation, r) for r in range(count)
    )
    if ranked and count == 3:
        names = ("Low-risk example", "Middle-risk example", "High-risk example")
    elif not ranked and count == model.outputs:
        names = tuple(f"Example that leans to “{level}”" for level in outcome.levels)
        outputs = tuple(range(count))
    sentences = [
        patient_sentences(explanation, row, trusted=run.beats_chance, output=output)
        for row, output in enumerate(outputs)
    ]
    if run.modifiable and model.threshold and run.beats_chance:
        answers = question_for(model, run.modifiable).answers(patients, trusted=True)
        sentences = [(*own, each.sentence) for own, each in zip(sentences, answers, strict=True)]
    local = lime(model, patients, background, cohort=run.card.cohort) if with_lime else None
    return Examples(names, outputs, explanation, tuple(sentences), local)


def _overview(run: Run, order: list[int]) -> Overview:
    dataset = run.cohort.dataset
    places = list(dict.fromkeys([*order, *range(len(dataset.schema.names))]))
    numeric = [p for p in places if dataset.schema.predictors[p].kind != "categorical"]
    bands = None
    if numeric:
        bands = overview.outcome_bands(dataset, numeric[0], run.development.own_risk)
    return Overview(
        correlations=overview.correlations(dataset, places, most=12),
        histograms=tuple(filter(None, (overview.histogram(dataset, p) for p in places[:12]))),
        bands=bands,
        joint=overview.joint(dataset, *numeric[:2]) if len(numeric) > 1 else None,
    )
