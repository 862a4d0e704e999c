"""CatBoost, with its oblivious trees written out as ordinary ones."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import catboost
import numpy as np

from riskglass.core.records import Floats, Ints
from riskglass.learners.boosting import Rounds, round_counts, starting_point
from riskglass.learners.export import Tree, for_output, joined
from riskglass.learners.training import Fitted, Settings, Training
from riskglass.model.parts import LEAF, Trees
from riskglass.outcomes.links import Link

_LOSSES = {Link.LOGIT: "Logloss", Link.SOFTMAX: "MultiClass"}


def fit_catboost(training: Training, settings: Settings, seed: int) -> Fitted:
    inputs = training.inputs(missing_allowed=True)
    counts = round_counts(settings)
    start = starting_point(training, settings["start"])
    booster = catboost.CatBoost(
        {
            "monotone_constraints": inputs.direction.tolist() if inputs.direction.any() else {},
            # Constraints would otherwise turn on a shrinking of the starting point.
            "model_shrink_rate": 0,
            "loss_function": _LOSSES[training.kind.link],
            "iterations": counts[-1],
            "learning_rate": settings["learning_rate"],
            "depth": settings["depth"],
            "l2_leaf_reg": settings["l2"],
            "bootstrap_type": "Bernoulli",
            "subsample": settings["row_share"],
            "rsm": settings["column_share"],
            "border_count": settings["bins"],
            "random_seed": seed,
            "thread_count": 1,
            "allow_writing_files": False,
            "logging_level": "Silent",
        }
    )
    baseline = start.margin(training.columns)
    plain = inputs.plain(training.columns)
    # CatBoost refuses a table in which nothing varies.
    if (plain == plain[0]).all():
        flat = _written_out({"splits": [], "leaf_values": [0.0] * training.outputs}, {})
        return Fitted(
            Rounds(start, joined(flat, inputs.columns, single_precision=True), counts),
            lambda columns: training.class_risks(start.margin(columns)),
        )
    booster.fit(
        catboost.Pool(
            plain, training.response, weight=training.weight, baseline=baseline, thread_count=1
        )
    )

    def original(columns: Floats) -> Floats:
        gain = booster.predict(inputs.plain(columns), "RawFormulaVal", thread_count=1)
        return training.class_risks(start.margin(columns) + gain.reshape(len(columns), -1))

    trees = catboost_trees(booster, inputs.columns)
    return Fitted(
        Rounds(start, trees, counts),
        original,
        lambda: inputs.by_feature(booster.get_feature_importance(thread_count=1)),
    )


def catboost_trees(booster: Any, columns: Ints) -> Trees:
    """The trees of a CatBoost model that was given a baseline: one per round and output."""
    # Only a file gives the borders in full precision.
    with TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        booster.save_model(str(path), format="json")
        model = json.loads(path.read_bytes())
    missing_left = {
        feature["feature_index"]: feature["nan_value_treatment"] != "AsTrue"
        for feature in model["features_info"]["float_features"]
    }
    trees = [each for tree in model["oblivious_trees"] for each in _written_out(tree, missing_left)]
    return joined(trees, columns, single_precision=True)


def _written_out(tree: dict[str, Any], missing_left: dict[int, bool]) -> list[Tree]:
    """Split i sets bit i of the leaf's number where value > border, so the last is the root."""
    splits = (tree["splits"] or [])[::-1]
    count = 1 << len(splits)
    leaves = np.reshape(tree["leaf_values"], (count, -1))
    on_level = [1 << level for level in range(len(splits) + 1)]
    features = [split["float_feature_index"] for split in splits]
    borders = np.array([*(split["border"] for split in splits), 0], dtype=np.float32)
    node = np.arange(2 * count - 1)
    return [
        Tree(
            feature=np.repeat([*features, LEAF], on_level),
            threshold=np.repeat(borders.astype(float), on_level),
            left=2 * node + 1,
            right=2 * node + 2,
            missing_left=np.repeat([*(missing_left[each] for each in features), False], on_level),
            value=for_output(np.append(np.zeros(count - 1), values), output, leaves.shape[1]),
        )
        for output, values in enumerate(leaves.T)
    ]
