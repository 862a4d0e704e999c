import pytest
from support.samples import plan_for, planted

from riskglass.core.errors import InputError


@pytest.mark.parametrize(
    ("classes", "settings", "message"),
    [
        (2, {"learners": ["xgbost"]}, "no learner 'xgbost'. Did you mean 'xgboost'"),
        (2, {"search": {"grids": {"ridge": {"penalti": [1]}}}}, "Did you mean 'penalty'"),
        (2, {"search": {"grids": {"cart": {"depth": [2]}}}}, "not among the learners"),
        (2, {"search": {"metric": "auroc", "ensemble": "stack"}}, "cannot maximise AUROC"),
        (2, {"search": {"margin": 0.01}}, "margin applies only"),
        (2, {"learners": ["forest"], "validation": {"scheme": "bootstrap"}}, "flatters 'forest'"),
        (2, {"learners": ["mlp"], "steps": {"monotone": {"hdl": "increasing"}}}, "cannot keep"),
        (2, {"steps": {"monotone": {"sex": "increasing"}}}, "is a category"),
        (2, {"steps": {"monotone": {"wiast": "increasing"}}}, "Did you mean 'waist'"),
        (2, {"steps": {"max_predictors": 2, "selector": "own"}}, "would exceed max_predictors"),
        (2, {"threshold": {"rule": "sensitivity", "value": 90}}, "between 0 and 1"),
        (2, {"validation": {"holdout": 0.2}}, "holdout applies only"),
        (2, {"search": {"time_budget": 60}, "validation": {"instability": 9}}, "cannot stop"),
        (2, {"steps": {"imputation": "chained"}, "search": {"ensemble": "simplest"}}, "ties the"),
        (3, {"learners": ["backward"]}, "needs an outcome of two levels"),
        (3, {"threshold": {"rule": "youden"}}, "a threshold needs two"),
        (3, {"steps": {"calibration": "isotonic"}}, "isotonic calibration needs two"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused(classes, settings, message):
    with pytest.raises(InputError, match=message):
        plan_for(planted(100, classes=classes), **settings)
