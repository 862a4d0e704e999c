"""Interpreting a finished fit, within the work that its effort allows."""

import numpy as np

from riskglass.core.cohort import Sample
from riskglass.explain.dependence import dependence_on
from riskglass.explain.interpretation import Interpretation
from riskglass.explain.permutation import permutation_importance
from riskglass.explain.trends import NONE_CONFIRMED, leading_sentence, trend_of
from riskglass.explain.words import NO_BETTER_THAN_CHANCE, beats_chance
from riskglass.search.workers import Workers
from riskglass.study.run import Run


def interpret(run: Run, workers: Workers[Sample]) -> Interpretation:
    """Importance by several methods, the shape of each association, and sentences."""
    sample, folds = run.cohort.sample, run.development.folds
    permutation = permutation_importance(
        [(fold.model, fold.held_out) for fold in folds],
        sample,
        shuffles=2,
        instability=run.development.held_out.instability,
    )
    order = np.argsort(-run.explanation.importance.mean(axis=1), kind="stable")
    confirmed = order[permutation.confirmed[order]].tolist()
    trusted = beats_chance(run.validated)
    sentences = [NONE_CONFIRMED if trusted else NO_BETTER_THAN_CHANCE]
    if trusted and confirmed:
        sentences = [leading_sentence(run.explanation, confirmed)]
        for place in confirmed[:3]:
            name = sample.schema.names[place]
            curve = dependence_on(run.risk_model, sample.values, name, most=200)
            sentences.append(trend_of(curve, sample, [fold.model for fold in folds]))
    return Interpretation(run.explanation, permutation, trusted, tuple(sentences))
