"""From one outer split's fits to its risk model: the candidates' weights, then calibration."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.optimize import minimize

from riskglass.core.cohort import Dataset
from riskglass.core.records import Floats, Record
from riskglass.learners.catalogue import LEARNERS
from riskglass.model.riskmodel import RiskModel
from riskglass.outcomes.time_to_event import TimeToEvent
from riskglass.spec.plan import Plan
from riskglass.spec.procedure import Metric, Search, Setting, Steps
from riskglass.training.calibration import choose_threshold, learn_calibrator, learn_incidence
from riskglass.training.scorer import Scorer
from riskglass.training.selection import Selection
from riskglass.training.splits import OuterSplit
from riskglass.training.trainer import CandidateFits

# In log-likelihood units, so that the pull toward equal weights fades as the table grows.
_PULL = 20.0
# A lighter member costs more time to explain than it adds.
_LEAST_WEIGHT = 0.04
_GREEDY_PICKS = 20
DEFAULT_MARGINS: dict[Metric, float] = {"auroc": 0.01, "log_loss": 0.01, "brier": 0.003}


@dataclass(frozen=True)
class Trial:
    """One candidate's inner cross-validation. `scores` is (stages, entries, outputs).

    `losses` and `measurements` have one value per stage.
    """

    learner: str
    scores: Floats
    losses: Floats
    measurements: Floats

    @property
    def best_stage(self) -> int:
        return int(self.losses.argmin())


def combine(trials: Sequence[Trial], scorer: Scorer, search: Search) -> tuple[list[int], Floats]:
    """Each trial's stage and weight. The weights are not negative and add up to 1."""
    stages = [trial.best_stage for trial in trials]
    alone = np.eye(len(trials))
    if search.ensemble == "simplest":
        margin = DEFAULT_MARGINS[search.metric] if search.margin is None else search.margin
        winner, stage = _simplest(trials, margin)
        stages[winner] = stage
        return stages, alone[winner]
    if search.ensemble == "best" or len(trials) == 1:
        return stages, alone[np.argmin([trial.losses.min() for trial in trials])]
    scores = np.stack([trial.scores[trial.best_stage] for trial in trials], axis=-1)
    if search.ensemble == "greedy":
        return stages, _greedy(scores, scorer, search.metric)
    return stages, _stack(scores, scorer, search.metric)


def _simplest(trials: Sequence[Trial], margin: float) -> tuple[int, int]:
    """Of the models within the margin: fewest raw measurements, then the plainest learner."""
    limit = min(trial.losses.min() for trial in trials) + margin
    plainness = list(LEARNERS).index
    *_, winner, stage = min(
        (round(trial.measurements[stage]), plainness(trial.learner), loss, place, stage)
        for place, trial in enumerate(trials)
        for stage, loss in enumerate(trial.losses)
        if loss <= limit
    )
    return winner, stage


def _greedy(scores: Floats, scorer: Scorer, metric: Metric) -> Floats:
    """Caruana's ensemble selection: add whichever helps most, with replacement; keep the best."""
    picks = np.zeros(scores.shape[-1])
    history = []
    for count in range(1, _GREEDY_PICKS + 1):
        total = scores @ picks
        losses = [
            scorer.loss((total + each) / count, metric) for each in np.moveaxis(scores, -1, 0)
        ]
        picks[np.argmin(losses)] += 1
        history.append((min(losses), picks / count))
    return min(history, key=lambda step: step[0])[1]


def _stack(scores: Floats, scorer: Scorer, metric: Metric) -> Floats:
    """The Super Learner on the log-odds scale, pulled toward equal weights."""
    prior = np.full(scores.shape[-1], 1 / scores.shape[-1])
    # Near a risk of a half, a change in Brier score is half the change in log loss.
    pull = _PULL / scorer.patients * (0.5 if metric == "brier" else 1.0)

    def objective(weights: Floats) -> tuple[float, Floats]:
        blend, gap = scores @ weights, weights - prior
        gradient = np.tensordot(scorer.gradient(blend, metric), scores, axes=2)
        return scorer.loss(blend, metric) + pull * float(gap @ gap), gradient + 2 * pull * gap

    weights: Floats = minimize(
        objective,
        prior,
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * len(prior),
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1, "jac": np.ones_like},
        options={"ftol": 1e-9, "maxiter": 200},
    ).x
    weights[weights < min(_LEAST_WEIGHT, weights.max())] = 0
    weights /= weights.sum()
    return weights


class TunedCandidate(Record):
    """What the procedure settled on for one candidate. `stage` is its penalty, depth or rounds."""

    name: str
    learner: str
    settings: dict[str, Setting]
    stage: str
    weight: float
    selection: Selection | None = None


@dataclass(frozen=True)
class Standalone:
    """One candidate as a model of its own, with its own calibration and threshold.

    `risks` are those of the held-out rows under each calibration. "uncorrected" also leaves out
    the correction for undersampling.
    """

    model: RiskModel
    risks: dict[str, Floats]


@dataclass(frozen=True)
class CandidateScores:
    """A candidate at its chosen stage, scoring the outer split's held-out rows.

    `scores` is (rows, outputs); `without_a_fold` has the same from each inner fit. `standalone`
    is made only where [compare] needs it.
    """

    choice: TunedCandidate
    scores: Floats
    without_a_fold: Floats
    standalone: Standalone | None = None


@dataclass(frozen=True)
class FittedProcedure:
    """The procedure's result for one outer split."""

    outer: OuterSplit
    model: RiskModel
    contenders: tuple[CandidateScores, ...]
    baseline: CandidateScores


def assemble(
    dataset: Dataset,
    plan: Plan,
    outer: OuterSplit,
    fits: Sequence[CandidateFits],
    baseline: CandidateFits,
) -> FittedProcedure:
    scorer = Scorer.of(dataset, outer.inner)
    trials = [_trial(each, outer, scorer, plan) for each in fits]
    stages, weights = combine(trials, scorer, plan.search)
    model_of = partial(_model, dataset, plan, outer, scorer)
    contenders = list(map(contender, fits, [outer] * len(fits), stages, weights.tolist()))
    if plan.compare and (plan.compare.panels or plan.compare.leaders):
        for at, (own, trial, stage) in enumerate(zip(fits, trials, stages, strict=True)):
            risks = _by_calibration(own, trial, stage, outer, scorer, plan.steps)
            alone = Standalone(model_of([own], [trial], [stage], np.ones(1)), risks)
            contenders[at] = replace(contenders[at], standalone=alone)
    model = model_of(fits, trials, stages, weights)
    return FittedProcedure(outer, model, tuple(contenders), contender(baseline, outer, 0, 0.0))


def _by_calibration(
    fits: CandidateFits, trial: Trial, stage: int, outer: OuterSplit, scorer: Scorer, steps: Steps
) -> dict[str, Floats]:
    scores, offsets, risks = fits.whole.at(outer.held_out)[stage], fits.whole.offsets, {}
    if offsets is not None and not steps.kmeans_filter:
        risks["uncorrected"] = scorer.kind.link.risk(scores - offsets[stage])
    one_split = len(outer.inner) == 1
    for method in ("none", "platt", "isotonic") if scorer.kind.has_event else ("none", "platt"):
        calibrator = learn_calibrator(trial.scores[stage], scorer, method, one_split=one_split)
        risks[method] = calibrator.risk(scores)
    return risks


def _model(
    dataset: Dataset,
    plan: Plan,
    outer: OuterSplit,
    scorer: Scorer,
    fits: Sequence[CandidateFits],
    trials: Sequence[Trial],
    stages: Sequence[int],
    weights: Floats,
) -> RiskModel:
    """These candidates blended, calibrated and given a threshold."""
    members = np.flatnonzero(weights).tolist()
    blend = np.sum([weights[m] * trials[m].scores[stages[m]] for m in members], axis=0)
    one_split = len(outer.inner) == 1
    calibrator = learn_calibrator(blend, scorer, plan.steps.calibration, one_split=one_split)
    prevalence = scorer.kind.prevalence(scorer.kind.with_censoring_model(dataset.take(outer.rows)))
    incidence = None
    if isinstance(scorer.kind, TimeToEvent):
        scored = dataset.take(np.concatenate([split.test for split in outer.inner]))
        incidence = learn_incidence(scorer.kind, scored, calibrator.risk(blend))
    threshold = None
    if scorer.kind.has_event:
        where = "in the tuning set" if one_split else "in cross-validation"
        view = scorer.kind.views(scorer, calibrator.risk(blend))[0]
        threshold = choose_threshold(view, plan.threshold, where=where)
    model = RiskModel(
        variables=dataset.schema,
        steps=fits[0].prepared.design.steps,
        members=tuple(fits[m].whole.member(stages[m], fits[m].candidate.name) for m in members),
        weights=weights[members] * [fits[m].whole.slopes[stages[m]] for m in members],
        calibrator=calibrator,
        prevalence=prevalence,
        threshold=threshold,
        incidence=incidence,
    ).averaging_over(fits[0].prepared.design.marginal)
    if plan.steps.selects or plan.search.ensemble == "simplest":
        dropped = tuple(name for name in dataset.schema.names if name not in model.used_predictors)
        model = model.model_copy(update={"dropped": dropped})
    return model


def _trial(fits: CandidateFits, outer: OuterSplit, scorer: Scorer, plan: Plan) -> Trial:
    pairs = zip(fits.inner, outer.inner, strict=True)
    # A learner may have stopped early in some of its fits.
    count = min(len(fit.labels) for fit in (fits.whole, *fits.inner))
    scores = np.concatenate([fit.at(split.test)[:count] for fit, split in pairs], axis=1)
    return Trial(
        learner=fits.candidate.learner,
        scores=scores,
        losses=np.array([scorer.loss(stage, plan.search.metric) for stage in scores]),
        measurements=np.mean([fit.measurements for fit in fits.inner], axis=0),
    )


def contender(fits: CandidateFits, outer: OuterSplit, stage: int, weight: float) -> CandidateScores:
    candidate = fits.candidate
    choice = TunedCandidate(
        name=candidate.name,
        learner=candidate.learner,
        settings={**LEARNERS[candidate.learner].defaults, **candidate.settings},
        stage=fits.whole.labels[stage],
        weight=weight,
        selection=fits.prepared.selection,
    )
    inner = fits.inner[: len(outer.first_repeat)]
    return CandidateScores(
        choice,
        scores=fits.whole.at(outer.held_out)[stage],
        without_a_fold=np.stack([fit.at(outer.held_out)[stage] for fit in inner]),
    )
