"""Each library's trees as `Trees`, splitting exactly where the library does."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json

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
    nodes = Tree(*map(np.concatenate, zip(*(vars(tree).values() for tree in trees), strict=True)))
    sizes = np.array([len(tree.feature) for tree in trees])
    return _numbered(nodes, sizes, columns, single_precision=single_precision)


def _numbered(nodes: Tree, sizes: Ints, columns: Ints, *, single_precision: bool) -> Trees:
    """`nodes` are those of trees of these `sizes`, one tree after another."""
    starts = np.cumsum(sizes) - sizes
    shift = np.repeat(starts, sizes)
    split = nodes.feature >= 0
    threshold = nodes.threshold
    if single_precision:
        threshold = _last_double_rounding_below(threshold)
    return Trees(
        starts=starts,
        column=np.where(split, columns[np.where(split, nodes.feature, 0)], LEAF),
        threshold=np.where(split, np.clip(threshold, -_LARGEST, _LARGEST), 0.0),
        left=np.where(split, nodes.left + shift, 0),
        right=np.where(split, nodes.right + shift, 0),
        missing_left=split & nodes.missing_left,
        value=np.where(split[:, None], 0.0, nodes.value),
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


def for_output(leaves: Floats, output: int | Ints, outputs: int) -> Floats:
    value = np.zeros((len(leaves), outputs))
    value[np.arange(len(leaves)), output] = leaves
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
    model = from_json(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]

    def per_node(field: str, kind: type) -> NDArray[Any]:
        return np.array([number for tree in model["trees"] for number in tree[field]], dtype=kind)

    sizes = np.array([len(tree["left_children"]) for tree in model["trees"]])
    output, left = np.repeat(model["tree_info"], sizes), per_node("left_children", int)
    # A split's condition and a leaf's value share one array. XGBoost tests x < condition.
    numbers = per_node("split_conditions", np.float32)
    nodes = Tree(
        feature=np.where(left < 0, LEAF, per_node("split_indices", int)),
        threshold=np.nextafter(numbers, np.float32(-np.inf)).astype(float),
        left=left,
        right=per_node("right_children", int),
        missing_left=per_node("default_left", bool),
        value=for_output(numbers.astype(float), output, output.max() + 1),
    )
    return _numbered(nodes, sizes, columns, single_precision=True)


def lightgbm_trees(booster: Any, columns: Ints) -> Trees:
    """The trees of a lightgbm.Booster. Its text form is several times quicker to get than JSON."""
    text, outputs = booster.model_to_string(), booster.num_model_per_iteration()

    def listed(field: str, kind: type) -> NDArray[Any]:
        return np.array(" ".join(re.findall(f"\n{field}=(.*)", text)).split(), dtype=kind)

    # Each tree's splits come before its leaves.
    leaves = listed("num_leaves", int)
    sizes = 2 * leaves - 1
    split = np.repeat(np.tile([True, False], len(leaves)), np.c_[leaves - 1, leaves].ravel())

    def per_node(field: str, kind: type, nodes: Flags = split) -> NDArray[Any]:
        numbers: NDArray[Any] = np.full(len(split), LEAF, dtype=kind)
        numbers[nodes] = listed(field, kind)
        return numbers

    def children(field: str) -> Ints:
        child = per_node(field, int)
        return np.where(child < 0, np.repeat(leaves - 1, sizes) + ~child, child)

    threshold, decision = per_node("threshold", float), per_node("decision_type", int)
    threshold[threshold == -_LIGHTGBM_ZERO] = np.nextafter(-_LIGHTGBM_ZERO, -1)
    output = np.repeat(np.arange(len(leaves)) % outputs, sizes)
    nodes = Tree(
        feature=per_node("split_feature", int),
        threshold=threshold,
        left=children("left_child"),
        right=children("right_child"),
        # Bit 3 says that training had missing values, bit 1 their side. If not, they count as zero.
        missing_left=np.where(decision & 8, (decision & 2) > 0, threshold >= 0),
        value=for_output(per_node("leaf_value", float, ~split), output, outputs),
    )
    return _numbered(nodes, sizes, columns, single_precision=False)
