"""Choosing predictors from training rows alone: recursive elimination and subset search."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.records import Record
from riskglass.learners.catalogue import LEARNERS
from riskglass.learners.training import Feature, Training
from riskglass.model.member import Member
from riskglass.spec.procedure import Metric, Setting, Steps
from riskglass.training.design import Design
from riskglass.training.fitting import rows_to_learn_from
from riskglass.training.scorer import Scorer
from riskglass.training.splits import Split, with_folds

Features = tuple[Feature, ...]

# Selection fits thousands of models, so each is a light one.
_LIGHT: dict[str, Setting] = {
    "penalty": 10.0, "rounds": 80, "learning_rate": 0.1, "trees": 50, "epochs": 15,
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
    """`curve` gives recursive elimination's cross-validated `metric` by number of predictors."""

    kept: tuple[str, ...]
    metric: Metric
    curve: dict[int, float] = {}
    rounds: tuple[SelectionRound, ...] = ()


@dataclass(frozen=True)
class _Selector:
    dataset: Dataset
    training: Training
    learner: str
    steps: Steps
    metric: Metric
    seed: int

    def fit(self, features: Features, split: Split) -> Member:
        learner = LEARNERS[self.learner]
        light = {name: value for name, value in _LIGHT.items() if name in learner.defaults}
        if self.learner == "cart":
            light["depth"] = 5
        training = replace(self.training.take(split.train), features=features)
        training, offset = rows_to_learn_from(training, self.steps, self.seed)
        stages = learner.fit(training, light, self.seed).stages
        return stages.member(len(stages.labels) - 1).model_copy(update={"offset": offset})

    def loss(self, member: Member, split: Split) -> float:
        scores = member.score(np.asfortranarray(self.training.columns[split.test]))
        return Scorer.of(self.dataset, (split,)).loss(scores, self.metric)

    def ranked(self, member: Member, features: Features, split: Split) -> Features:
        """Most important first: by how far shuffling a predictor moves the score."""
        rows = np.random.default_rng(self.seed).permutation(split.train)[:_ROWS_FOR_IMPORTANCE]
        columns = np.asfortranarray(self.training.columns[rows])
        scores = member.score(columns)

        def movement(feature: Feature) -> float:
            shuffled = columns.copy(order="F")
            own = [*{*feature.routed, *feature.filled}]
            shuffled[:, own] = np.roll(columns[:, own], 1, axis=0)
            return float(np.square(member.score(shuffled) - scores).mean())

        return tuple(sorted(features, key=movement, reverse=True))

    def eliminate(self, features: Features, split: Split) -> Iterator[tuple[Features, Member]]:
        """Ever smaller sets, each without the least important of the last."""
        while features:
            member = self.fit(features, split)
            yield features, member
            count = len(features)
            left = count - 1 if count <= _ONE_AT_A_TIME else max(_ONE_AT_A_TIME, count * 4 // 5)
            cap = self.steps.max_predictors or 0
            features = self.ranked(member, features, split)[: cap if left < cap < count else left]

    def down_to(self, count: int, features: Features, split: Split) -> Features:
        return next(kept for kept, _ in self.eliminate(features, split) if len(kept) <= count)

    def best_subset(self, features: Features, split: Split, *, most: int) -> Features:
        """The top 30, eliminated down to 10, then every subset. Ties go to the smaller."""
        if len(features) > _ONE_AT_A_TIME:
            features = self.ranked(self.fit(features, split), features, split)[:_ONE_AT_A_TIME]
        features = self.down_to(_SUBSET_SIZES[-1], features, split)
        most = min(most, len(features))
        sizes = [size for size in _SUBSET_SIZES if size <= most] or [most]
        subsets = (subset for size in sizes for subset in combinations(features, size))
        return min(subsets, key=lambda subset: self.loss(self.fit(subset, split), split))


def select_predictors(
    dataset: Dataset, design: Design, *, learner: str, steps: Steps, metric: Metric, seed: int
) -> Selection:
    selector = _Selector(dataset, design.training(dataset), learner, steps, metric, seed)
    everyone = np.arange(len(dataset))
    if steps.selection == "three_round":
        return _three_rounds(selector, with_folds(dataset, everyone, folds=5, seed=seed).inner[0])
    outer = with_folds(dataset, everyone, folds=_CURVE_FOLDS, seed=seed)
    count = steps.max_predictors or len(design.features)
    curve = _curve(selector, outer.inner) if steps.selection == "rfe" else {}
    if curve:
        count = min((size for size in sorted(curve) if size <= count), key=curve.__getitem__)
    return Selection(
        kept=_names(selector.down_to(count, design.features, outer.whole)),
        metric=metric,
        curve={size: 1 - loss if metric == "auroc" else loss for size, loss in curve.items()},
    )


def _curve(selector: _Selector, splits: Sequence[Split]) -> dict[int, float]:
    losses: dict[int, list[float]] = {}
    for split in splits:
        for features, member in selector.eliminate(selector.training.features, split):
            losses.setdefault(len(features), []).append(selector.loss(member, split))
    return {size: float(np.mean(found)) for size, found in losses.items()}


def _three_rounds(selector: _Selector, split: Split) -> Selection:
    """Each block alone, then their winners together, then with the derived predictors."""
    by_name = {feature.name: feature for feature in selector.training.features}
    derived = tuple(each.variable.name for each in selector.dataset.schema.derived)
    blocks = dict(selector.steps.blocks)
    placed = {name for block in (*blocks.values(), derived) for name in block}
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
