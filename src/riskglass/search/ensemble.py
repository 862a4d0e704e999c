"""Weights for the candidates, from their out-of-fold scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from riskglass.core.records import Floats
from riskglass.core.settings.procedure import Metric, Search
from riskglass.learners.catalogue import LEARNERS
from riskglass.search.metric import Judge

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


def combine(trials: Sequence[Trial], judge: Judge, search: Search) -> tuple[list[int], Floats]:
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
        return stages, _greedy(scores, judge, search.metric)
    return stages, _stack(scores, judge, search.metric)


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


def _greedy(scores: Floats, judge: Judge, metric: Metric) -> Floats:
    """Caruana's ensemble selection: add whichever helps most, with replacement; keep the best."""
    picks = np.zeros(scores.shape[-1])
    history = []
    for count in range(1, _GREEDY_PICKS + 1):
        total = scores @ picks
        losses = [judge.loss((total + each) / count, metric) for each in np.moveaxis(scores, -1, 0)]
        picks[np.argmin(losses)] += 1
        history.append((min(losses), picks / count))
    return min(history, key=lambda step: step[0])[1]


def _stack(scores: Floats, judge: Judge, metric: Metric) -> Floats:
    """The Super Learner on the log-odds scale, pulled toward equal weights."""
    prior = np.full(scores.shape[-1], 1 / scores.shape[-1])
    # Near a risk of a half, a change in Brier score is half the change in log loss.
    pull = _PULL / judge.patients * (0.5 if metric == "brier" else 1.0)

    def objective(weights: Floats) -> tuple[float, Floats]:
        blend, gap = scores @ weights, weights - prior
        gradient = np.tensordot(judge.gradient(blend, metric), scores, axes=2)
        return judge.loss(blend, metric) + pull * float(gap @ gap), gradient + 2 * pull * gap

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
