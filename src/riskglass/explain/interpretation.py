"""All that is said about a fitted model and its cohort, within the work that effort allows.

Work is bounded by counts of operations, so the result is the same on every machine.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from operator import call
from typing import Any, get_args

import numpy as np
import pandas as pd

from riskglass.core.cohort import Dataset
from riskglass.core.errors import InputError, quoted
from riskglass.core.progress import Progress
from riskglass.core.records import Floats, Ints
from riskglass.core.seeds import seed_for
from riskglass.execution.cluster import Cluster
from riskglass.explain import overview
from riskglass.explain.background import example_patients
from riskglass.explain.correlated import CorrelatedValues, correlated_values
from riskglass.explain.dependence import Dependence, Surface, leading_curves, surface_of
from riskglass.explain.explanation import Explanation
from riskglass.explain.grid import some_rows
from riskglass.explain.groups import Group
from riskglass.explain.importance import (
    SHAPLEY,
    Permutation,
    Ranking,
    permutation_importance,
    rank_predictors,
    ranking_sentences,
)
from riskglass.explain.lime import Lime, lime
from riskglass.explain.overview import Correlations, Histogram, Joint, OutcomeBands
from riskglass.explain.shapley import Explainer, affordable_patients, shapley_values
from riskglass.explain.trends import NONE_CONFIRMED, leading_sentence, trend_of
from riskglass.explain.whatif import question_for
from riskglass.explain.words import NO_BETTER_THAN_CHANCE, likeliest, patient_sentences
from riskglass.model.riskmodel import Background, RiskModel
from riskglass.model.saved import SavedModel
from riskglass.model.threads import in_threads
from riskglass.spec.analyses import FigureName, FigureSettings
from riskglass.spec.plan import Plan
from riskglass.spec.procedure import Effort
from riskglass.training.budget import REPORTING_COSTS, depth_of


@dataclass(frozen=True)
class Examples:
    """Composite patients, who are nobody. Each has a name, and sentences about one output."""

    names: tuple[str, ...]
    outputs: tuple[int, ...]
    explanation: Explanation
    sentences: tuple[tuple[str, ...], ...]
    lime: Lime | None


@dataclass(frozen=True)
class Overview:
    """The data beside the model. What the data are too few for is absent."""

    correlations: Correlations | None = None
    histograms: tuple[Histogram, ...] = ()
    bands: tuple[OutcomeBands, ...] = ()
    joint: Joint | None = None


@dataclass(frozen=True)
class Interpretation:
    """`explanation`, `lime` and the ICE curves cover real patients: share `summary()` instead.

    A model is `trusted` if it beat chance on held-out patients; otherwise nothing is claimed.
    `curves` are those of the leading predictors in order, or of those that the study names.
    `figures` are the optional ones to draw, of which the study itself `asked` for some.
    `removed` are predictors that it names for a curve, and that selection left out of the model.
    """

    effort: Effort
    figures: frozenset[FigureName]
    asked: tuple[FigureName, ...]
    removed: tuple[str, ...]
    trusted: bool
    sentences: tuple[str, ...]
    explanation: Explanation
    permutation: Permutation
    ranking: Ranking
    curves: tuple[Dependence, ...]
    surface: Surface | None
    lime: Lime | None
    examples: Examples
    overview: Overview
    correlated: CorrelatedValues

    def summary(self) -> dict[str, Any]:
        """Aggregated numbers, fit for results.json. Risks and contributions are from 0 to 1."""
        explanation, levels = self.explanation, self.explanation.schema.outcome.risk_levels
        sizes = zip(explanation.schema.names, explanation.importance.tolist(), strict=True)
        return {
            "better_than_chance": self.trusted,
            "sentences": list(self.sentences),
            "shapley": {
                "scale": explanation.scale,
                "exact": explanation.exact,
                "patients": len(explanation.patients),
                "background_size": explanation.background_size,
                "baseline": dict(zip(levels, explanation.baseline.tolist(), strict=True)),
                "mean_absolute": {name: dict(zip(levels, s, strict=True)) for name, s in sizes},
            },
            **self.correlated.summary(),
            "permutation": {
                "log_loss": self.permutation.loss,
                "rows": self.permutation.rows,
                "shuffles": self.permutation.shuffles,
                "predictors": _records(self.permutation.frame()),
            },
            "ranks": _records(self.ranking.frame()),
            "dependence": [row for curve in self.curves for row in _records(curve.frame())],
        }


def _records(table: pd.DataFrame) -> Any:
    return json.loads(table.to_json(orient="records"))


@dataclass(frozen=True, repr=False, eq=False)
class FittedCohort(SavedModel):
    """A model beside the rows that it was fitted to. Each of `folds` is a model of the
    validation with its held-out rows, and `inflation` widens intervals over those rows.
    """

    dataset: Dataset
    plan: Plan
    own_risk: Floats
    explanation: Explanation
    folds: Sequence[tuple[RiskModel, Ints]]
    inflation: float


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
_FIGURES: dict[Effort, tuple[FigureName, ...]] = {
    "quick": (),
    "standard": (
        "two-way-dependence", "permutation-importance", "ranks", "lime", "correlations", "heatmap",
    ),
    "thorough": get_args(FigureName),
}  # fmt: skip
_OF_THE_DATA = {"correlations", "histograms", "densities", "joint-outcome", "joint-predictors"}
_FEWEST_LIME_PATIENTS = 8
_FOLD_ENTRIES, _FOLD_ORDERINGS = 16, 64
_LIME_DRAWS = 1000


def interpretation_of(fit: FittedCohort, effort: Effort | None, jobs: int) -> Interpretation:
    effort = effort or depth_of(fit.plan.search)
    if effort not in _ALLOWANCES:
        raise InputError(f"There is no effort '{effort}'. Use {quoted(get_args(Effort))}.")
    allowed, settings = _ALLOWANCES[effort], fit.plan.figures or FigureSettings()
    figures = frozenset((*_FIGURES[effort], *settings.add))
    if "lime-heat-map" in figures and not allowed.lime_patients:
        allowed = replace(allowed, lime_patients=_FEWEST_LIME_PATIENTS)
    size = fit.explanation.importance.mean(axis=1)
    order = np.argsort(-size, kind="stable")[: np.count_nonzero(size)].tolist()
    wanted, dropped = dict.fromkeys(settings.dependence or ()), fit.risk_model.dropped
    named = [fit.dataset.schema.names.index(name) for name in wanted if name not in dropped]
    drawn = replace(allowed, curves=len(named) or allowed.curves)
    steps: list[Callable[[], Any]] = [
        partial(_permutation, fit, allowed),
        partial(_curves, fit, drawn, named or order),
        partial(_lime, fit, allowed),
        partial(_importance_by_fold, fit, allowed),
    ]
    # An outside engine answers one request at a time.
    threads = jobs if fit.risk_model.portable else 1
    permutation, curves, local, by_fold = in_threads(call, steps, threads)
    ranking = _ranking(fit, allowed, permutation, local, by_fold)
    correlated = CorrelatedValues()
    if fit.beats_chance and not fit.card.ranking_only:
        correlated = correlated_values(
            fit, fit.plan, fit.explanation, seconds=allowed.seconds, jobs=jobs
        )
    return Interpretation(
        effort=effort,
        figures=figures,
        asked=settings.add,
        removed=tuple(name for name in wanted if name in dropped),
        trusted=fit.beats_chance,
        sentences=(
            *_sentences(fit, allowed, order, permutation, ranking, () if named else curves),
            *correlated.sentences(permutation.confirmed),
        ),
        explanation=fit.explanation,
        permutation=permutation,
        ranking=ranking,
        curves=curves,
        surface=_surface(fit, allowed, curves) if "two-way-dependence" in figures else None,
        lime=local,
        examples=_examples(fit, correlated.groups, with_lime="lime" in figures, jobs=jobs),
        overview=_overview(fit, order, figures) if figures & _OF_THE_DATA else Overview(),
        correlated=correlated,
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


def _permutation(fit: FittedCohort, allowed: _Allowance) -> Permutation:
    """Rows come before shuffles, since only more rows narrow the intervals much."""
    folds = fit.folds[: allowed.folds]
    # A long search earns more work here, and has weaker predictors to confirm.
    longer = 1 if fit.plan.search.time_budget else np.clip(fit.dataset.values.size / 1e6, 1, 12)
    rows = _affordable_rows(fit.risk_model, 2 * allowed.seconds * longer) // len(
        fit.predictors or [0]
    )
    held = sum(len(rows) for _, rows in folds)
    share, seed = min(max(rows, 500) / held, 1), seed_for(fit.plan.seed, "permutation")

    def some(held_out: Ints) -> Ints:
        return held_out[some_rows(len(held_out), max(round(share * len(held_out)), 2), seed)]

    return permutation_importance(
        [(model, some(rows)) for model, rows in folds],
        fit.dataset,
        shuffles=int(np.clip(rows // held, 1, allowed.shuffles)),
        inflation=fit.inflation,
        seed=seed,
    )


def _lime(fit: FittedCohort, allowed: _Allowance) -> Lime | None:
    if not allowed.lime_patients:
        return None
    draws = max(_LIME_DRAWS, 25 * len(fit.predictors))
    count = max(_affordable_rows(fit.risk_model, allowed.seconds) // draws, _FEWEST_LIME_PATIENTS)
    rows = some_rows(len(fit.dataset), min(count, allowed.lime_patients), fit.plan.seed)
    patients, background = fit.dataset.values[rows], fit.stored_background
    return lime(fit.risk_model, patients, background, cohort=fit.card.cohort, draws=draws)


def _ranking(
    fit: FittedCohort,
    allowed: _Allowance,
    permutation: Permutation,
    local: Lime | None,
    by_fold: Floats,
) -> Ranking:
    importance = {
        SHAPLEY: fit.explanation.importance.mean(axis=1),
        # What shuffling does not harm has no order worth the name.
        "permutation": np.maximum(permutation.importance, 0),
    }
    if local is not None:
        importance["LIME"] = np.abs(local.weights).mean(axis=(0, 2))
    folds, dataset = fit.folds[: allowed.folds], fit.dataset
    held_share = float(np.mean([len(rows) for _, rows in folds])) / len(dataset)
    return rank_predictors(dataset.schema, importance, by_fold, held_share=held_share)


def _importance_by_fold(fit: FittedCohort, allowed: _Allowance) -> Floats:
    """Every fold's model explains the same patients, so that only the training differs."""
    models = [model for model, _ in fit.folds[: allowed.folds]]
    dataset, seed = fit.dataset, seed_for(fit.plan.seed, "ranks")
    entries = dataset.take(some_rows(len(dataset), _FOLD_ENTRIES, seed))
    background = Background(values=entries.values, weights=entries.counts / entries.total_weight)
    explainer = partial(Explainer, background=background, orderings=_FOLD_ORDERINGS, exact_up_to=8)
    count = explainer(fit.risk_model).affordable_patients(allowed.seconds / len(models))
    patients = dataset.take(
        some_rows(len(dataset), min(max(count, 16), allowed.patients), seed + 1)
    )
    found = (explainer(model).explain(patients.values, jobs=1) for model in models)
    return np.array(
        [replace(each, weight=patients.weight).importance.mean(axis=1) for each in found]
    )


def _curves(
    fit: FittedCohort, allowed: _Allowance, places: Sequence[int]
) -> tuple[Dependence, ...]:
    dataset = fit.dataset
    most = _affordable_rows(fit.risk_model, allowed.seconds) // (36 * allowed.curves)
    return leading_curves(
        fit.risk_model,
        dataset.values,
        places,
        count=allowed.curves,
        patient=dataset.patient,
        weight=dataset.weight,
        most=int(np.clip(most, 100, 2 * allowed.patients)),
        seed=fit.plan.seed,
    )


def _surface(
    fit: FittedCohort, allowed: _Allowance, curves: Sequence[Dependence]
) -> Surface | None:
    if len(curves) < 2:
        return None
    dataset, names = fit.dataset, (curves[0].variable.name, curves[1].variable.name)
    most = int(np.clip(_affordable_rows(fit.risk_model, allowed.seconds / 2) // 100, 50, 500))
    points = 5 if len(dataset) < 500 else 8
    return surface_of(
        fit.risk_model,
        dataset.values,
        names,
        patient=dataset.patient,
        weight=dataset.weight,
        most=most,
        points=points,
    )


def _sentences(
    fit: FittedCohort,
    allowed: _Allowance,
    order: list[int],
    permutation: Permutation,
    ranking: Ranking,
    leading: Sequence[Dependence],
) -> tuple[str, ...]:
    """`leading` are curves that need not be worked out again."""
    if not fit.beats_chance:
        return (NO_BETTER_THAN_CHANCE,)
    confirmed = [place for place in order if permutation.confirmed[place]]
    if not confirmed:
        return (NONE_CONFIRMED,)
    models = [model for model, _ in fit.folds[: allowed.folds]]
    known = {fit.dataset.schema.names.index(each.variable.name): (each,) for each in leading}
    found = (known.get(place) or _curves(fit, allowed, [place]) for place in confirmed[:5])
    curves = islice(chain.from_iterable(found), allowed.curves)
    trends = [trend_of(curve, fit.dataset, models) for curve in curves]
    return (leading_sentence(fit.explanation, confirmed), *trends, *ranking_sentences(ranking))


def _examples(
    fit: FittedCohort, groups: Sequence[Group], *, with_lime: bool, jobs: int
) -> Examples:
    model, background = fit.risk_model, fit.stored_background
    patients = example_patients(model, background)
    explanation = shapley_values(model, patients, groups=groups, seed=fit.plan.seed, jobs=jobs)
    outcome = model.variables.outcome
    count, ranked = len(patients), model.kind.ranked
    names = tuple(f"Example {row + 1}" for row in range(count))
    # "High risk" is of the worst level; unordered levels each have an example of their own.
    outputs = tuple(
        model.kind.worst_output if ranked else likeliest(explanation, r) for r in range(count)
    )
    if ranked and count == 3:
        names = ("Low-risk example", "Middle-risk example", "High-risk example")
    elif not ranked and count == model.outputs:
        names = tuple(f"Example that leans to “{level}”" for level in outcome.levels)
        outputs = tuple(range(count))
    sentences = [
        patient_sentences(explanation, row, trusted=fit.beats_chance, output=output)
        for row, output in enumerate(outputs)
    ]
    if fit.modifiable and model.threshold and fit.beats_chance:
        answers = question_for(model, fit.modifiable).answers(patients, trusted=True)
        sentences = [(*own, each.sentence) for own, each in zip(sentences, answers, strict=True)]
    local = lime(model, patients, background, cohort=fit.card.cohort) if with_lime else None
    return Examples(names, outputs, explanation, tuple(sentences), local)


def _overview(fit: FittedCohort, order: list[int], figures: frozenset[FigureName]) -> Overview:
    dataset = fit.dataset
    places = list(dict.fromkeys([*order, *range(len(dataset.schema.names))]))
    numeric = [p for p in places if dataset.schema.predictors[p].kind != "categorical"]
    banded = numeric[: 9 if "densities" in figures else 1]
    bands = (overview.outcome_bands(dataset, place, fit.own_risk) for place in banded)
    return Overview(
        correlations=overview.correlations(dataset, places, most=12),
        histograms=tuple(filter(None, (overview.histogram(dataset, p) for p in places[:12]))),
        bands=tuple(filter(None, bands)),
        joint=overview.joint(dataset, *numeric[:2]) if len(numeric) > 1 else None,
    )


def explain_cohort(
    model: RiskModel,
    dataset: Dataset,
    plan: Plan,
    jobs: int,
    progress: Progress,
    cluster: Cluster | None = None,
) -> Explanation:
    finish = REPORTING_COSTS[depth_of(plan.search)]
    affordable = affordable_patients(model, seconds=finish.explaining)
    # Fewer would say little of the cohort, and a model this slow had a far longer search. An
    # outside engine takes seconds a patient, and a time budget has kept no time for more.
    fewest = 100 if model.portable and plan.search.time_budget is None else 20
    count = min(len(dataset), finish.patients, max(affordable, fewest))
    generator = np.random.default_rng(seed_for(plan.seed, "explained"))
    rows = np.sort(generator.choice(len(dataset), count, replace=False))
    found = shapley_values(
        model, dataset.values[rows], seed=plan.seed, jobs=jobs, cluster=cluster, progress=progress
    )
    return replace(found, patient=dataset.patient[rows], weight=dataset.weight_of(rows))
