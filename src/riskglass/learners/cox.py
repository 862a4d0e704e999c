"""Cox regression: plain, penalised, spline and boosted.

Members of an ensemble add up on the log-odds of the risk at the horizon. So a Cox model joins as
the line in its linear predictor that comes closest to the log-odds of its own risks.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from riskglass.core.records import Floats, Ints
from riskglass.learners.regression import design_matrix, path_stages, penalties_in
from riskglass.learners.terms import Basis, directions, lines, splines, starting_terms
from riskglass.learners.training import Fitted, Settings, Stages, Training
from riskglass.model.member import Member
from riskglass.outcomes.links import Link
from riskglass.outcomes.time_to_event import TimeToEvent, ends
from riskglass.stats.cox import RiskSets, ridge_path
from riskglass.stats.logistic import maximise
from riskglass.stats.survival import CENSORED, COMPETING, EVENT

_PATH = (3000, 1000, 300, 100, 30, 10, 3, 1)
# Too slight to move an estimate, yet it keeps every hazard ratio finite.
_NO_PENALTY = 1e-2
_INTERVALS = 25
_FLOOR = 1e-9


@dataclass(frozen=True)
class Hazards:
    """The risk sets of each cause that is modelled, the event's first."""

    causes: tuple[RiskSets, ...]
    horizon: float

    @classmethod
    def of(cls, training: Training, settings: Settings) -> "Hazards":
        """`reach` is how much follow-up is learned from, in multiples of the horizon."""
        assert isinstance(training.kind, TimeToEvent)
        if settings["competing"] not in ("fine-gray", "cause-specific"):
            raise ValueError("competing must be 'fine-gray' or 'cause-specific'")
        (time, status), horizon = ends(training), training.kind.horizon
        status = np.where(time > horizon * max(settings["reach"], 1), CENSORED, status)
        each: list[Ints] = [status]
        if settings["competing"] == "cause-specific" and (status == COMPETING).any():
            each = [np.where(status == cause, EVENT, CENSORED) for cause in (EVENT, COMPETING)]
        return cls(tuple(RiskSets(time, own, training.weight) for own in each), horizon)

    def baselines(self, scores: Floats) -> Floats:
        """From the training rows' scores, each cause's hazard in each interval to the horizon."""
        edges = np.linspace(0, self.horizon, _INTERVALS + 1 if len(self.causes) > 1 else 2)[1:]
        pairs = zip(self.causes, scores.T, strict=True)
        return np.diff([sets.baseline_hazard(own).at(edges) for sets, own in pairs], prepend=0).T

    def log_odds_line(self, scores: Floats) -> Floats:
        """The intercept and a slope for each cause's score, fitted to the model's own risks."""
        risk, weight = incidence(scores, self.baselines(scores)), self.causes[0].weight
        terms = np.c_[np.ones(len(scores)), scores]

        def likelihood(line: Floats) -> tuple[float, Floats, Floats]:
            margin = terms @ line
            fitted = expit(margin)
            height = float(weight @ (risk * margin - np.logaddexp(0, margin)))
            information = (terms.T * (weight * fitted * (1 - fitted))) @ terms
            return height, (weight * (risk - fitted)) @ terms, information

        start = np.zeros(terms.shape[1])
        start[:1] = Link.LOGIT.score(np.average(risk, weights=weight, keepdims=True), floor=_FLOOR)
        return maximise(likelihood, start).parameters


def incidence(scores: Floats, baselines: Floats) -> Floats:
    """The first cause's risk, from (rows, causes) scores and (intervals, causes) hazards."""
    relative = np.exp(scores.clip(max=300))
    risk, free = np.zeros(len(scores)), np.ones(len(scores))
    for baseline in baselines[baselines.any(axis=1)]:
        total = (relative @ baseline).clip(1e-300)
        ended = -free * np.expm1(-total)
        risk += ended * relative[:, 0] * baseline[0] / total
        free -= ended
    return risk


def fit_cox(training: Training, settings: Settings, seed: int) -> Fitted:
    return _regression(training, settings, lines(training), (_NO_PENALTY,), ("no penalty",))


def fit_ridge(training: Training, settings: Settings, seed: int) -> Fitted:
    return _regression(training, settings, lines(training), penalties_in(settings, _PATH))


def fit_spline(training: Training, settings: Settings, seed: int) -> Fitted:
    terms = splines(training, knots=settings["knots"], bend=settings["bend"])
    return _regression(training, settings, terms, penalties_in(settings, _PATH))


def _path(
    design: Floats, terms: Sequence[Basis], hazards: Hazards, penalties: Sequence[float]
) -> list[Floats]:
    """For each penalty, the log hazard ratios: (columns, causes)."""
    direction = directions(terms)
    paths = [ridge_path(design, each, penalties, direction=direction) for each in hazards.causes]
    return [np.column_stack(slopes) for slopes in zip(*paths, strict=True)]


def _regression(
    training: Training,
    settings: Settings,
    terms: Sequence[Basis],
    penalties: Sequence[float],
    labels: tuple[str, ...] | None = None,
) -> Fitted:
    if any(term.direction for term in terms):
        # A cause-specific hazard ratio does not fix the direction of the risk.
        settings = {**settings, "competing": "fine-gray"}
    design, hazards = design_matrix(terms, training.columns), Hazards.of(training, settings)
    path = []
    for ratios in _path(design, terms, hazards, penalties):
        line = hazards.log_odds_line(design @ ratios)
        path.append((line[:1], ratios @ line[1:, None]))
    intercept, slopes = path[-1]
    return Fitted(
        path_stages(terms, path, penalties, labels),
        lambda columns: training.class_risks(design_matrix(terms, columns) @ slopes + intercept),
    )


@dataclass(frozen=True)
class CoxComparator:
    """A Cox model with exactly its own risks. It is only ever scored, never deployed."""

    terms: Sequence[Basis]
    ratios: Floats
    baselines: Floats
    labels: tuple[str, ...] = ("no penalty",)

    def member(self, stage: int) -> Member:
        raise ValueError("the comparator cannot join a model")

    def scores(self, columns: Floats) -> Floats:
        risk = incidence(design_matrix(self.terms, columns) @ self.ratios, self.baselines)
        return Link.LOGIT.score(risk, floor=_FLOOR)[None, :, None]


def fit_comparator(training: Training) -> CoxComparator:
    """Plain Cox regression on all follow-up, with a model for each cause."""
    terms = lines(training)
    design = design_matrix(terms, training.columns)
    hazards = Hazards.of(training, {"competing": "cause-specific", "reach": np.inf})
    (ratios,) = _path(design, terms, hazards, (_NO_PENALTY,))
    return CoxComparator(terms, ratios, hazards.baselines(design @ ratios))


@dataclass(frozen=True)
class Rescaled:
    """Stages of curves and trees, each with an intercept and a slope to apply: (stages, 2)."""

    stages: Stages
    lines: Floats

    @property
    def labels(self) -> tuple[str, ...]:
        return self.stages.labels

    def member(self, stage: int) -> Member:
        member, (intercept, slope) = self.stages.member(stage), self.lines[stage]
        assert member.trees is not None
        return member.model_copy(
            update={
                "intercept": intercept + slope * member.intercept,
                "curves": tuple(
                    curve.model_copy(update={"coefficients": slope * curve.coefficients})
                    for curve in member.curves
                ),
                "trees": member.trees.model_copy(update={"value": slope * member.trees.value}),
            }
        )

    def scores(self, columns: Floats) -> Floats:
        return self.lines[:, :1, None] + self.lines[:, 1:, None] * self.stages.scores(columns)


def fit_boosted(training: Training, settings: Settings, seed: int) -> Fitted:
    """LightGBM's trees on the partial likelihood (Fine and Gray's, with competing events)."""
    import lightgbm

    from riskglass.learners.boosting import Rounds, round_counts
    from riskglass.learners.export import lightgbm_trees
    from riskglass.learners.lightgbm import parameters_of

    hazards = Hazards.of(training, {**settings, "competing": "fine-gray"})
    (sets,), inputs = hazards.causes, training.inputs(missing_allowed=True)
    start = _start(training, hazards, settings["start"])

    def objective(score: Floats, _: object) -> tuple[Floats, Floats]:
        expected = sets.at(score).expected()
        return expected - sets.weight * sets.event, expected

    parameters = parameters_of(settings, training, seed) | {"objective": objective}
    if inputs.direction.any():
        parameters["monotone_constraints"] = inputs.direction.tolist()
    rows = lightgbm.Dataset(
        training.columns[:, inputs.columns],
        training.response,
        init_score=start.margin(training.columns)[:, 0],
    )
    counts = round_counts(settings)
    booster = lightgbm.train(parameters, rows, counts[-1], keep_training_booster=True)
    rounds = Rounds(start, lightgbm_trees(booster, inputs.columns), counts)
    fitted = np.array([hazards.log_odds_line(each) for each in rounds.scores(training.columns)])

    def original(columns: Floats) -> Floats:
        gain = np.asarray(booster.predict(inputs.plain(columns), raw_score=True, num_threads=1))
        margin = start.margin(columns) + gain[:, None]
        return training.class_risks(fitted[-1, 0] + fitted[-1, 1] * margin)

    return Fitted(
        Rescaled(rounds, fitted),
        original,
        lambda: inputs.by_feature(booster.feature_importance("gain")),
    )


def _start(training: Training, hazards: Hazards, start: str) -> Member:
    """No effects, or a firmly penalised Cox model."""
    if start == "prevalence":
        return Member(name="booster", intercept=np.zeros(1))
    terms = starting_terms(training, start)
    (ratios,) = _path(design_matrix(terms, training.columns), terms, hazards, (100.0,))
    return path_stages(terms, [(np.zeros(1), ratios)], (100.0,), None).member(0)
