"""XGBoost."""

import xgboost

from riskglass.core.records import Floats
from riskglass.learners.boosting import Rounds, round_counts, starting_point
from riskglass.learners.export import xgboost_trees
from riskglass.learners.training import Fitted, Settings, Training
from riskglass.outcomes.links import Link

_OBJECTIVES = {Link.LOGIT: "binary:logistic", Link.SOFTMAX: "multi:softprob"}


def fit_xgboost(training: Training, settings: Settings, seed: int) -> Fitted:
    inputs = training.inputs(missing_allowed=True)
    start = starting_point(training, settings["start"])

    def matrix(columns: Floats) -> xgboost.DMatrix:
        return xgboost.DMatrix(inputs.plain(columns), base_margin=start.margin(columns), nthread=1)

    parameters = {
        "objective": _OBJECTIVES[training.kind.link],
        "num_class": training.outputs,
        "tree_method": "hist",
        "learning_rate": settings["learning_rate"],
        "max_depth": settings["depth"],
        # A row weighs at most 1/4 in the logistic loss, so less could be four patients'.
        "min_child_weight": max(settings["min_weight"], training.smallest_leaf / 4),
        "lambda": settings["l2"],
        "colsample_bynode": settings["column_share"],
        "subsample": settings["row_share"],
        "max_bin": settings["bins"],
        "seed": seed,
        "nthread": 1,
    }
    if inputs.direction.any():
        parameters["monotone_constraints"] = tuple(inputs.direction.tolist())
    rows = matrix(training.columns)
    rows.set_info(label=training.response, weight=training.weight)
    counts = round_counts(settings)
    booster = xgboost.train(parameters, rows, counts[-1])

    def importance() -> dict[int, float]:
        gains = booster.get_score(importance_type="total_gain")
        return inputs.by_feature([gains.get(f"f{at}", 0.0) for at in range(len(inputs.columns))])

    return Fitted(
        Rounds(start, xgboost_trees(booster, inputs.columns), counts),
        lambda columns: training.kind.class_risks(
            booster.predict(matrix(columns)).reshape(len(columns), -1)
        ),
        importance,
    )
