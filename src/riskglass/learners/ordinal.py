"""Proportional odds regression of an ordered outcome: plain, ridge and spline."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from riskglass.core.records import Floats
from riskglass.learners.regression import NO_PENALTY, design_matrix, path_stages, penalties_in
from riskglass.learners.terms import Basis, lines, splines
from riskglass.learners.training import Alternatives, Fitted, Settings, Training
from riskglass.stats.proportional_odds import ridge_path


def fit_ordinal(training: Training, settings: Settings, seed: int) -> Fitted:
    return _regression(training, lines(training), (NO_PENALTY,), ("no penalty",))


def fit_ridge(training: Training, settings: Settings, seed: int) -> Fitted:
    return _regression(training, lines(training), penalties_in(settings))


def fit_spline(training: Training, settings: Settings, seed: int) -> Fitted:
    terms = splines(training, knots=settings["knots"], bend=settings["bend"])
    return _regression(training, terms, penalties_in(settings))


def _regression(
    training: Training,
    terms: Sequence[Basis],
    penalties: Sequence[float],
    labels: tuple[str, ...] | None = None,
) -> Fitted:
    if not training.kind.prevalence(training).all():
        raise ValueError("a grade of the outcome has no weight in a training fold")
    design = design_matrix(terms, training.columns)
    path = ridge_path(design, training.response, training.counts, penalties)
    margins = [(np.zeros(1), slopes[:, None]) for _, slopes in path]
    stages = path_stages(terms, margins, penalties, labels)
    members = tuple(
        member.model_copy(update={"cuts": cuts})
        for member, (cuts, _) in zip(stages.members, path, strict=True)
    )

    def original(columns: Floats) -> Floats:
        cuts, slopes = path[-1]
        at_most = expit(cuts - (design_matrix(terms, columns) @ slopes)[:, None])
        return np.asarray(np.diff(at_most, prepend=0, append=1))

    return Fitted(Alternatives(stages.labels, members), original)
