"""Every learner by name. A learner's library is imported only when it trains."""

from dataclasses import dataclass, field
from importlib import import_module

from riskglass.core.errors import InputError, suggestion
from riskglass.learners.training import Fitted, Settings, Training
from riskglass.model.engines.installation import TITLES, EngineName, interpreter, require_extra
from riskglass.spec.procedure import Effort, Setting


@dataclass(frozen=True)
class Learner:
    """`adapter` is "module.function" in this package, and `defaults` lists every setting.

    `regression` marks the models that bootstrap validation does not flatter. `monotone`,
    `multiclass` and `weighted` say what the learner can honour. An optional learner names its
    `extra` with the module that this brings, or is an outside `engine`, whose own search grows
    `at_effort`. A learner of `hazards` reads the follow-up of a time to an event. The others get
    the status at the horizon, weighted for censoring. An `ordinal` one needs an ordered outcome.
    """

    title: str
    adapter: str
    defaults: dict[str, Setting] = field(default_factory=dict)
    regression: bool = False
    monotone: bool = True
    multiclass: bool = True
    weighted: bool = True
    hazards: bool = False
    ordinal: bool = False
    extra: tuple[str, str] | None = None
    engine: EngineName | None = None
    at_effort: dict[Effort, dict[str, Setting]] = field(default_factory=dict)

    @property
    def optional(self) -> bool:
        return bool(self.extra or self.engine)

    def require(self) -> None:
        """Say how to get an optional learner that is not installed."""
        if self.extra:
            require_extra(self.extra[0], module=self.extra[1], title=self.title)
        if self.engine:
            interpreter(self.engine)

    def fit(self, training: Training, settings: Settings, seed: int) -> Fitted:
        if training.status is not None and not self.hazards:
            training = training.kind.uncensored(training).take(training.kind.known(training))
        if training.weight is not None and not self.weighted:
            raise ValueError("it takes no weights")
        module, function = self.adapter.rsplit(".", 1)
        adapter = getattr(import_module(f"{__package__}.{module}"), function)
        fitted: Fitted = adapter(training, {**self.defaults, **settings}, seed)
        return fitted


_BOOSTING: dict[str, Setting] = {
    "rounds": 300,
    "learning_rate": 0.05,
    "row_share": 0.7,
    "column_share": 0.5,
}
_HISTOGRAM = {**_BOOSTING, "l2": 5.0, "bins": 255, "start": "prevalence"}
_LEAFWISE = {**_HISTOGRAM, "leaves": 8, "min_leaf": 10, "random_splits": False, "l1": 0.0}
_FOREST: dict[str, Setting] = {
    "trees": 200,
    "depth": 0,
    "min_leaf": 5,
    "row_share": 1.0,
    "column_share": 0.33,
}
_COX: dict[str, Setting] = {"competing": "fine-gray", "reach": 2.0}

# In order of simplicity: how readily a clinician can check the model by hand.
LEARNERS = {
    "cart": Learner(
        "Decision tree",
        "trees.fit_cart",
        {"depth": "path", "min_leaf": 0.01, "criterion": "entropy"},
    ),
    "backward": Learner(
        "Backward Wald logistic regression",
        "regression.fit_backward",
        {"p_to_stay": 0.05},
        regression=True,
        monotone=False,
        multiclass=False,
    ),
    "ordinal": Learner(
        "Proportional odds regression", "ordinal.fit_ordinal", regression=True, ordinal=True
    ),
    "ridge_ordinal": Learner(
        "Ridge proportional odds regression",
        "ordinal.fit_ridge",
        {"penalty": "path"},
        regression=True,
        ordinal=True,
    ),
    "spline_ordinal": Learner(
        "Spline proportional odds regression",
        "ordinal.fit_spline",
        {"penalty": "path", "knots": 7, "bend": 0.5},
        regression=True,
        ordinal=True,
    ),
    "logistic": Learner("Logistic regression", "regression.fit_logistic", regression=True),
    "lasso": Learner(
        "Lasso logistic regression", "regression.fit_lasso", {"penalty": "path"}, regression=True
    ),
    "ridge": Learner(
        "Ridge logistic regression", "regression.fit_ridge", {"penalty": "path"}, regression=True
    ),
    "spline": Learner(
        "Spline logistic regression",
        "regression.fit_spline",
        {"penalty": "path", "knots": 7, "bend": 0.5},
        regression=True,
    ),
    "cox": Learner("Cox regression", "cox.fit_cox", _COX, regression=True, hazards=True),
    "ridge_cox": Learner(
        "Ridge Cox regression",
        "cox.fit_ridge",
        {**_COX, "penalty": "path"},
        regression=True,
        hazards=True,
    ),
    "spline_cox": Learner(
        "Spline Cox regression",
        "cox.fit_spline",
        {**_COX, "penalty": "path", "knots": 6, "bend": 0.5},
        regression=True,
        hazards=True,
    ),
    "additive": Learner("Additive boosting", "lightgbm.fit_additive", {**_LEAFWISE, "leaves": 3}),
    "forest": Learner("Random forest", "trees.fit_forest", _FOREST),
    "extra_trees": Learner(
        "Extra trees", "trees.fit_extra_trees", {**_FOREST, "column_share": 0.7}
    ),
    "gradient_boosting": Learner(
        "Gradient boosting",
        "trees.fit_gradient_boosting",
        {**_BOOSTING, "depth": 3, "min_leaf": 10},
        monotone=False,
    ),
    "xgboost": Learner(
        "XGBoost", "xgboost.fit_xgboost", {**_HISTOGRAM, "depth": 3, "min_weight": 1.5}
    ),
    "lightgbm": Learner("LightGBM", "lightgbm.fit_lightgbm", _LEAFWISE),
    "boosted_cox": Learner(
        "Boosted Cox", "cox.fit_boosted", {**_LEAFWISE, "reach": 2.0}, hazards=True
    ),
    "catboost": Learner(
        "CatBoost",
        "catboost.fit_catboost",
        {**_HISTOGRAM, "rounds": 500, "depth": 4},
        extra=("catboost", "catboost"),
    ),
    "mlp": Learner(
        "Neural network",
        "network.fit_mlp",
        {"width": 32, "layers": 1, "l2": 0.3, "learning_rate": 0.003, "epochs": 60},
        monotone=False,
    ),
    "tabnet": Learner(
        "TabNet",
        "tabnet.fit_tabnet",
        {
            "width": 8,
            "steps": 3,
            "relaxation": 1.3,
            "sparsity": 0.001,
            "learning_rate": 0.02,
            "epochs": 40,
        },
        monotone=False,
        weighted=False,
        extra=("tabnet", "pytorch_tabnet"),
    ),
    "h2o": Learner(
        TITLES["h2o"],
        "engines.fit_h2o",
        {"models": 6, "seconds": 0, "folds": 3, "deep_learning": False},
        monotone=False,
        weighted=False,
        engine="h2o",
        at_effort={"quick": {"models": 2}, "thorough": {"models": 20}},
    ),
    "autosklearn": Learner(
        TITLES["autosklearn"],
        "engines.fit_autosklearn",
        {"models": 10, "seconds": 0, "folds": 3},
        monotone=False,
        weighted=False,
        engine="autosklearn",
        at_effort={"quick": {"models": 4}, "thorough": {"models": 40}},
    ),
}


def learner_named(name: str) -> Learner:
    if name not in LEARNERS:
        raise InputError(f"There is no learner '{name}'. {suggestion(name, LEARNERS)}")
    return LEARNERS[name]
