"""LightGBM, and additive boosting made from it."""

from typing import Any

import lightgbm

from riskglass.core.records import Floats
from riskglass.learners.boosting import Rounds, round_counts, starting_point
from riskglass.learners.export import lightgbm_trees
from riskglass.learners.training import Fitted, Settings, Training
from riskglass.outcomes.links import Link

_OBJECTIVES = {Link.LOGIT: "binary", Link.SOFTMAX: "multiclass"}


def fit_lightgbm(training: Training, settings: Settings, seed: int) -> Fitted:
    return _boost(training, settings, seed, additive=False)


def fit_additive(training: Training, settings: Settings, seed: int) -> Fitted:
    """Boosting in the manner of an explainable boosting machine: each tree reads one column."""
    return _boost(training, settings, seed, additive=True)


def _boost(training: Training, settings: Settings, seed: int, *, additive: bool) -> Fitted:
    inputs = training.inputs(missing_allowed=not additive)
    start = starting_point(training, settings["start"])
    parameters = parameters_of(settings, training, seed)
    if additive:
        parameters["interaction_constraints"] = [[place] for place in range(len(inputs.columns))]
    if inputs.direction.any():
        parameters["monotone_constraints"] = inputs.direction.tolist()
    rows = lightgbm.Dataset(
        # Column by column, as they are: LightGBM needs no second copy by rows.
        training.columns[:, inputs.columns],
        training.response,
        weight=training.weight,
        init_score=start.margin(training.columns).ravel(order="F"),
    )
    counts = round_counts(settings)
    booster = lightgbm.train(parameters, rows, counts[-1], keep_training_booster=True)

    def original(columns: Floats) -> Floats:
        gain: Any = booster.predict(inputs.plain(columns), raw_score=True, num_threads=1)
        return training.class_risks(start.margin(columns) + gain.reshape(len(columns), -1))

    trees = lightgbm_trees(booster, inputs.columns)
    return Fitted(
        Rounds(start, trees, counts, additive),
        original,
        lambda: inputs.by_feature(booster.feature_importance("gain")),
    )


def parameters_of(settings: Settings, training: Training, seed: int) -> dict[str, Any]:
    return {
        "objective": _OBJECTIVES[training.kind.link],
        "num_class": training.outputs,
        "learning_rate": settings["learning_rate"],
        "num_leaves": settings["leaves"],
        "min_data_in_leaf": max(settings["min_leaf"], training.smallest_leaf),
        "lambda_l1": settings["l1"],
        "lambda_l2": settings["l2"],
        "feature_fraction_bynode": settings["column_share"],
        "bagging_fraction": settings["row_share"],
        "bagging_freq": 1,
        "extra_trees": settings["random_splits"],
        "max_bin": settings["bins"],
        "min_data_in_bin": 1,
        "feature_pre_filter": False,
        "seed": seed,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,
        "verbosity": -1,
    }
