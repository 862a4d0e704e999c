"""Each library's trees as `Trees`, splitting exactly where the library does."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskglass.core.records import Flags, Floats, Ints
from riskglass.model.parts import LEAF, Trees

_LARGEST = float(np.finfo(np.float64).max)
# LightGBM reads anything this close to zero as zero.
_LIGHTGBM_ZERO = float(np.float32(1e-35))


@dataclass(frozen=True)
class Tree:
    """One tree, with children numbered within it and features numbered as the library saw them."""

    feature: Ints
    threshold: Floats
    left: Ints
    right: Ints
    missing_left: Flags
    value: Floats


def joined(trees: Sequence[Tree], columns: Ints, *, single_precision: bool) -> Trees:
    def gathered(field: str) -> NDArray[Any]:
        return np.concatenate([getattr(tree, field) for tree in trees])

    sizes = np.array([len(tree.feature) for tree in trees])
    starts = np.cumsum(sizes) - sizes
    shift = np.repeat(starts, sizes)
    split = gathered("feature") >= 0
    threshold = gathered("threshold")
    if single_precision:
        threshold = _last_double_rounding_below(threshold)
    return Trees(
        starts=starts,
        column=np.where(split, columns[np.where(split, gathered("feature"), 0)], LEAF),
        threshold=np.where(split, np.clip(threshold, -_LARGEST, _LARGEST), 0.0),
        left=np.where(split, gathered("left") + shift, 0),
        right=np.where(split, gathered("right") + shift, 0),
        missing_left=split & gathered("missing_left"),
        value=np.where(split[:, None], 0.0, gathered("value")),
    )


def _last_double_rounding_below(threshold: Floats) -> Floats:
    """The largest x for which float32(x) <= threshold."""
    up = np.float32(np.inf)
    with np.errstate(over="ignore"):
        single = threshold.astype(np.float32)
        single = np.where(single > threshold, np.nextafter(single, -up), single)
        halfway = (single.astype(float) + np.nextafter(single, up).astype(float)) / 2
        ties_down = halfway.astype(np.float32) == single
    last: Floats = np.where(ties_down, halfway, np.nextafter(halfway, -np.inf))
    return last


def for_output(leaves: Floats, output: int, outputs: int) -> Floats:
    value = np.zeros((len(leaves), outputs))
    value[:, output] = leaves
    return value


def _sklearn_tree(estimator: Any, value: Floats) -> Tree:
    tree = estimator.tree_
    missing_left = tree.missing_go_to_left.astype(bool)
    return Tree(
        tree.feature, tree.threshold, tree.children_left, tree.children_right, missing_left, value
    )


def sklearn_trees(estimators: Sequence[Any], columns: Ints, outputs: int) -> Trees:
    """Classification trees whose sum is their average vote. `columns` are those they were given."""
    trees = []
    for estimator in estimators:
        votes = estimator.tree_.value[:, 0, -outputs:]
        trees.append(_sklearn_tree(estimator, votes / len(estimators)))
    return joined(trees, columns, single_precision=True)


def sklearn_boosted_trees(booster: Any, columns: Ints) -> Trees:
    """The trees of a GradientBoostingClassifier, round by round."""
    outputs = booster.estimators_.shape[1]
    trees = [
        _sklearn_tree(
            estimator,
            for_output(booster.learning_rate * estimator.tree_.value[:, 0, 0], output, outputs),
        )
        for round_ in booster.estimators_
        for output, estimator in enumerate(round_)
    ]
    return joined(trees, columns, single_precision=True)


def xgboost_trees(booster: Any, columns: Ints) -> Trees:
    """The trees of an xgboost.Booster, without its base score."""
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    outputs = max(model["tree_info"]) + 1
    trees = []
    for tree, output in zip(model["trees"], model["tree_info"], strict=True):
        left = np.array(tree["left_children"])
        # A split's condition and a leaf's value share one array. XGBoost tests x < condition.
        numbers = np.array(tree["split_conditions"], dtype=np.float32)
        trees.append(
            Tree(
                feature=np.where(left < 0, LEAF, tree["split_indices"]),
                threshold=np.nextafter(numbers, np.float32(-np.inf)).astype(float),
                left=left,
                right=np.array(tree["right_children"]),
                missing_left=np.array(tree["default_left"], dtype=bool),
                value=for_output(numbers.astype(float), output, outputs),
            )
        )
    return joined(trees, columns, single_precision=True)


def lightgbm_trees(booster: Any, columns: Ints) -> Trees:
    """The trees of a lightgbm.Booster. Its text form is several times quicker to get than JSON."""
    outputs = booster.num_model_per_iteration()
    blocks = booster.model_to_string().split("\nend of trees")[0].split("\nTree=")[1:]
    trees = [_lightgbm_tree(block, place % outputs, outputs) for place, block in enumerate(blocks)]
    return joined(trees, columns, single_precision=False)


def _lightgbm_tree(block: str, output: int, outputs: int) -> Tree:
    fields = dict(line.split("=") for line in block.splitlines() if "=" in line)
    leaves = [float(word) for word in fields["leaf_value"].split()]
    splits = len(leaves) - 1

    def per_node(field: str, kind: type) -> NDArray[Any]:
        return np.array([*map(kind, fields[field].split()), *[kind(-1)] * len(leaves)])

    def children(field: str) -> Ints:
        child = per_node(field, int)
        return np.where(child < 0, splits + ~child, child)

    threshold, decision = per_node("threshold", float), per_node("decision_type", int)
    threshold[threshold == -_LIGHTGBM_ZERO] = np.nextafter(-_LIGHTGBM_ZERO, -1)
    # Bit 3 says that training had missing values, bit 1 their side. Otherwise they count as zero.
    missing_left = np.where(decision & 8, (decision & 2) > 0, threshold >= 0)
    return Tree(
        feature=per_node("split_feature", int),
        threshold=threshold,
        left=children("left_child"),
        right=children("right_child"),
        missing_left=missing_left,
        value=for_output(np.array([0.0] * splits + leaves), output, outputs),
    )
