import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks
from support.clinic import clinic

from riskglass import RiskClassifier


@pytest.fixture(autouse=True)
def _array_api_check_runs_too(monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")


def _differences(estimator):
    why = "a sampling weight is no count of rows: copies would be dealt to different folds"
    return {"check_sample_weight_equivalence_on_dense_data": why}


@parametrize_with_checks(
    [RiskClassifier(learners=["logistic"])], expected_failed_checks=_differences
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
@parametrize_with_checks([RiskClassifier()], expected_failed_checks=_differences)
def test_scikit_learns_checks_at_the_defaults(estimator, check):
    check(estimator)


def test_a_frame_with_categories_and_gaps_cross_validates():
    frame = clinic(400)
    frame.loc[:30, ["bmi", "smoking"]] = np.nan
    patients, outcome = frame.drop(columns="ill"), frame.ill
    scores = cross_val_score(
        RiskClassifier(learners=["ridge"]), patients, outcome, cv=3, scoring="roc_auc"
    )
    assert scores.mean() > 0.62
