"""scikit-learn's trees: CART, random forest, extra trees and gradient boosting."""

from typing import Any

import numpy as np
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.tree import DecisionTreeClassifier

from riskglass.core.schema import SMALLEST_GROUP
from riskglass.learners.boosting import Rounds, round_counts
from riskglass.learners.export import sklearn_boosted_trees, sklearn_trees
from riskglass.learners.training import Alternatives, Fitted, Inputs, Settings, Stages, Training
from riskglass.model.member import Member

_DEPTHS = (1, 2, 3, 4, 5, 6)


def fit_cart(training: Training, settings: Settings, seed: int) -> Fitted:
    inputs = _inputs(training)
    depths = _DEPTHS if settings["depth"] == "path" else (settings["depth"],)
    members = []
    for depth in depths:
        tree = DecisionTreeClassifier(
            criterion=settings["criterion"],
            max_depth=depth,
            **_shared(training, inputs, settings, seed),
        ).fit(inputs.plain(training.columns), training.response, training.weight)
        members.append(_vote([tree], training, inputs))
    stages = Alternatives(tuple(f"depth {depth}" for depth in depths), tuple(members))
    return _fitted(stages, tree, inputs)


def fit_forest(training: Training, settings: Settings, seed: int) -> Fitted:
    return _grow(RandomForestClassifier, training, settings, seed)


def fit_extra_trees(training: Training, settings: Settings, seed: int) -> Fitted:
    return _grow(ExtraTreesClassifier, training, settings, seed)


def fit_gradient_boosting(training: Training, settings: Settings, seed: int) -> Fitted:
    inputs = training.inputs()
    counts = round_counts(settings)
    booster = GradientBoostingClassifier(
        n_estimators=counts[-1],
        learning_rate=settings["learning_rate"],
        max_depth=settings["depth"],
        **_leaf_size(settings, training),
        subsample=settings["row_share"],
        max_features=float(settings["column_share"]),
        random_state=seed,
    ).fit(inputs.plain(training.columns), training.response, training.weight)
    start = Member(name="booster", intercept=training.prior)
    stages = Rounds(start, sklearn_boosted_trees(booster, inputs.columns), counts)
    return _fitted(stages, booster, inputs)


def _grow(kind: Any, training: Training, settings: Settings, seed: int) -> Fitted:
    inputs = _inputs(training)
    share = settings["row_share"]
    forest = kind(
        n_estimators=settings["trees"],
        max_depth=settings["depth"] or None,
        max_features=float(settings["column_share"]),
        bootstrap=True,
        max_samples=max(1, round(share * len(training))),
        **_shared(training, inputs, settings, seed),
    ).fit(inputs.plain(training.columns), training.response, training.weight)
    member = _vote(forest.estimators_, training, inputs)
    stages = Alternatives((f"{settings['trees']} trees",), (member,))
    return _fitted(stages, forest, inputs)


def _fitted(stages: Stages, estimator: Any, inputs: Inputs) -> Fitted:
    return Fitted(
        stages,
        lambda columns: estimator.predict_proba(inputs.plain(columns)),
        lambda: inputs.by_feature(estimator.feature_importances_),
    )


def _inputs(training: Training) -> Inputs:
    # scikit-learn cannot both constrain a tree and route missing values.
    constrained = any(feature.direction for feature in training.features)
    return training.inputs(missing_allowed=not constrained)


def _shared(training: Training, inputs: Inputs, settings: Settings, seed: int) -> dict[str, Any]:
    return {
        **_leaf_size(settings, training),
        "monotonic_cst": inputs.direction if inputs.direction.any() else None,
        "random_state": seed,
    }


def _leaf_size(settings: Settings, training: Training) -> dict[str, float]:
    """`min_leaf` is a number of rows or, below 1, a share. A leaf holds five patients or more."""
    least, total = settings["min_leaf"], training.total_weight
    if 1 <= least < SMALLEST_GROUP:
        raise ValueError(f"min_leaf must be at least {SMALLEST_GROUP}, as leaves are shared")
    rows = max(SMALLEST_GROUP, round(least * total)) if least < 1 else int(least)
    if training.weight is None:
        return {"min_samples_leaf": max(rows, training.smallest_leaf)}
    # The size counts weight, and privacy counts patients. Half a row less allows for rounding.
    share = min((rows - 0.5) / total, 0.5)
    return {"min_samples_leaf": training.smallest_leaf, "min_weight_fraction_leaf": share}


def _vote(trees: list[Any], training: Training, inputs: Inputs) -> Member:
    return Member(
        name="trees",
        vote=training.kind.link,
        intercept=np.zeros(training.outputs),
        trees=sklearn_trees(trees, inputs.columns, training.outputs),
    )
