"""Choosing predictors from training rows alone: recursive elimination and subset search."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, islice

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.records import Floats, Record
from riskglass.learners.catalogue import LEARNERS
from riskglass.learners.training import Feature, Fitted, Training
from riskglass.model.member import Member
from riskglass.spec.procedure import Metric, SelectionMetric, Setting, Steps
from riskglass.training.design import Design
from riskglass.training.fitting import rows_to_learn_from
from riskglass.training.scorer import Scorer
from riskglass.training.splits import OuterSplit, Split, with_folds

Features = tuple[Feature, ...]

# Selection fits thousands of models, so each is a light one.
_LIGHT: dict[str, Setting] = {
    "penalty": 10.0, "rounds": 80, "learning_rate": 0.1, "trees": 50, "epochs": 15,
}  # fmt: skip
# With few cuts to choose from, a number has little more chance of a lucky split than a category.
_SCREENING: dict[str, Setting] = {
    "rounds": 100, "learning_rate": 0.1, "bins": 15, "column_share": 0.3, "row_share": 1.0,
}  # fmt: skip
_CURVE_FOLDS = 3
_ROWS_FOR_IMPORTANCE = 400
# Above this many, predictors are dropped a fifth at a time.
_ONE_AT_A_TIME = 30
_SUBSET_SIZES = range(3, 11)


class SelectionRound(Record):
    name: str
    offered: tuple[str, ...]
    kept: tuple[str, ...]


class Selection(Record):
    """`curve` gives recursive elimination's cross-validated `metric` by number of predictors.

    `importance` is each kept predictor's share of the learner's built-in importance, if that
    ranked them.
    """

    kept: tuple[str, ...]
    metric: SelectionMetric
    curve: dict[int, float] = {}
    rounds: tuple[SelectionRound, ...] = ()
    importance: dict[str, float] = {}


@dataclass(frozen=True)
class _LightFit:
    """The selecting learner on some `features` and the training rows of `split`."""

    features: Features
    split: Split
    member: Member
    built_in: Callable[[], Floats]


def built_in_importance(fitted: Fitted, training: Training) -> Floats:
    """Of each feature, at the last stage.

    A regression's is the standard deviation of the feature's terms, which for a line is the size
    of its standardised coefficient.
    """
    if fitted.importance is not None:
        sizes = fitted.importance()
        return np.array([sizes.get(place, 0.0) for place in range(len(training.features))])
    member = fitted.stages.member(len(fitted.stages.labels) - 1)

    def spread(feature: Feature) -> float:
        terms = np.zeros((len(training), len(member.intercept)))
        for curve in (each for each in member.curves if each.column in feature.filled):
            curve.add_to(terms, training.columns[:, curve.column])
        return float(np.sqrt(training.mean(np.square(terms - training.mean(terms))).sum()))

    return np.array([*map(spread, training.features)])


@dataclass(frozen=True)
class _Selector:
    dataset: Dataset
    training: Training
    learner: str
    steps: Steps
    metric: SelectionMetric
    seed: int

    def fit(self, features: Features, split: Split) -> _LightFit:
        learner = LEARNERS[self.learner]
        light = {name: value for name, value in _LIGHT.items() if name in learner.defaults}
        if self.learner == "cart":
            light["depth"] = 5
        training = replace(self.training.take(split.train), features=features)
        training, offset = rows_to_learn_from(training, self.steps, self.seed)
        fitted = learner.fit(training, light, self.seed)
        member = fitted.stages.member(len(fitted.stages.labels) - 1)
        member = member.model_copy(update={"offset": offset})
        return _LightFit(features, split, member, partial(built_in_importance, fitted, training))

    def loss(self, fit: _LightFit) -> float:
        """On the split's test rows. Accuracy, of the likeliest level, is counted down from 1."""
        scores = fit.member.score(np.asfortranarray(self.training.columns[fit.split.test]))
        scorer = Scorer.of(self.dataset, (fit.split,))
        if self.metric != "accuracy":
            return scorer.loss(scores, self.metric)
        likeliest = self.training.class_risks(scores).argmax(axis=1)
        return float(scorer.mean((likeliest != scorer.response).astype(float)))

    def ranked(self, fit: _LightFit) -> Features:
        """Most important first."""
        sizes = fit.built_in() if self.steps.ranking == "built_in" else self._movements(fit)
        return tuple(fit.features[place] for place in np.argsort(-sizes, kind="stable"))

    def _movements(self, fit: _LightFit) -> Floats:
        """How far shuffling each predictor moves the score."""
        rows = np.random.default_rng(self.seed).permutation(fit.split.train)[:_ROWS_FOR_IMPORTANCE]
        columns = np.asfortranarray(self.training.columns[rows])
        scores = fit.member.score(columns)

        def movement(feature: Feature) -> float:
            shuffled = columns.copy(order="F")
            own = [*{*feature.routed, *feature.filled}]
            shuffled[:, own] = np.roll(columns[:, own], 1, axis=0)
            return float(np.square(fit.member.score(shuffled) - scores).mean())

        return np.array([*map(movement, fit.features)])

    def eliminate(self, features: Features, split: Split) -> Iterator[_LightFit]:
        """Ever smaller sets, each without the least important of the last."""
        while features:
            yield (fit := self.fit(features, split))
            count = len(features)
            left = count - 1 if count <= _ONE_AT_A_TIME else max(_ONE_AT_A_TIME, count * 4 // 5)
            cap = self.steps.max_predictors or 0
            features = self.ranked(fit)[: cap if left < cap < count else left]

    def down_to(self, count: int, features: Features, split: Split) -> Features:
        sets = (fit.features for fit in self.eliminate(features, split))
        return next(kept for kept in sets if len(kept) <= count)

    def best_subset(self, features: Features, split: Split, *, most: int) -> Features:
        """The top 30, eliminated down to 10, then the best subset. Ties go to the smaller."""
        if len(features) > _ONE_AT_A_TIME:
            features = self.ranked(self.fit(features, split))[:_ONE_AT_A_TIME]
        most = min(most, len(features))
        sizes = [size for size in _SUBSET_SIZES if size <= most] or [most]
        if self.steps.subsets == "nested":
            path = self.eliminate(features, split)
            passed = islice(path, len(features) - sizes[-1], len(features) - sizes[0] + 1)
            return min(reversed(list(passed)), key=self.loss).features
        features = self.down_to(_SUBSET_SIZES[-1], features, split)
        subsets = (subset for size in sizes for subset in combinations(features, size))
        return min((self.fit(subset, split) for subset in subsets), key=self.loss).features


def select_predictors(
    dataset: Dataset, design: Design, *, learner: str, steps: Steps, metric: Metric, seed: int
) -> Selection:
    judged_by = steps.selection_metric or metric
    selector = _Selector(dataset, design.training(dataset), learner, steps, judged_by, seed)
    in_rounds = steps.selection == "three_round"
    folds = 5 if in_rounds else _CURVE_FOLDS
    outer = with_folds(dataset, np.arange(len(dataset)), folds=folds, seed=seed)
    found = _three_rounds(selector, outer.inner[0]) if in_rounds else _eliminated(selector, outer)
    if steps.ranking != "built_in":
        return found
    kept = tuple(feature for feature in design.features if feature.name in found.kept)
    sizes = selector.fit(kept, outer.whole).built_in()
    shares = dict(zip(_names(kept), (sizes / (sizes.sum() or 1)).tolist(), strict=True))
    return found.model_copy(update={"importance": shares})


def screened(dataset: Dataset, design: Design, count: int, *, seed: int) -> Design:
    """With only the `count` predictors that gain most in a short run of boosting."""
    training = design.training(dataset)
    fitted = LEARNERS["lightgbm"].fit(training, _SCREENING, seed)
    best = np.argsort(-built_in_importance(fitted, training), kind="stable")[:count]
    return replace(design, features=tuple(design.features[place] for place in np.sort(best)))


def _eliminated(selector: _Selector, outer: OuterSplit) -> Selection:
    features, steps = selector.training.features, selector.steps
    count = steps.max_predictors or len(features)
    curve = _curve(selector, outer.inner) if steps.selection == "rfe" else {}
    if curve:
        count = min((size for size in sorted(curve) if size <= count), key=curve.__getitem__)
    from_one = selector.metric in ("auroc", "accuracy")
    return Selection(
        kept=_names(selector.down_to(count, features, outer.whole)),
        metric=selector.metric,
        curve={size: 1 - loss if from_one else loss for size, loss in curve.items()},
    )


def _curve(selector: _Selector, splits: Sequence[Split]) -> dict[int, float]:
    losses: dict[int, list[float]] = {}
    for split in splits:
        for fit in selector.eliminate(selector.training.features, split):
            losses.setdefault(len(fit.features), []).append(selector.loss(fit))
    return {size: float(np.mean(found)) for size, found in losses.items()}


def _three_rounds(selector: _Selector, split: Split) -> Selection:
    """Each block alone, then their winners together, then with derived predictors in no block."""
    by_name = {feature.name: feature for feature in selector.training.features}
    blocks = dict(selector.steps.blocks)
    placed = {name for block in blocks.values() for name in block}
    made = (each.variable.name for each in selector.dataset.schema.derived)
    derived = tuple(name for name in made if name not in placed)
    placed |= set(derived)
    blocks["other predictors" if blocks else "measured predictors"] = tuple(
        name for name in by_name if name not in placed
    )
    blocks = {name: block for name, block in blocks.items() if block}
    offers = [*blocks.items()]
    if len(blocks) > 1:
        offers.append(("winners together", ()))
    if derived:
        offers.append(("with derived predictors", derived))
    rounds: list[SelectionRound] = []
    for place, (title, offered) in enumerate(offers):
        if place >= len(blocks):
            earlier = rounds if place == len(blocks) else rounds[-1:]
            offered = tuple(dict.fromkeys([*(n for each in earlier for n in each.kept), *offered]))
        cap = selector.steps.max_predictors if place == len(offers) - 1 else None
        features = tuple(by_name[name] for name in offered)
        kept = selector.best_subset(features, split, most=cap or len(features))
        rounds.append(SelectionRound(name=title, offered=offered, kept=_names(kept)))
    return Selection(kept=rounds[-1].kept, metric=selector.metric, rounds=tuple(rounds))


def _names(features: Features) -> tuple[str, ...]:
    return tuple(feature.name for feature in features)
