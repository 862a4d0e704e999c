import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.metrics import log_loss, roc_auc_score

from riskglass.learners.training import with_every_class
from riskglass.model.member import to_risk
from riskglass.search.metric import Judge


@pytest.fixture(params=[1, 3])
def judged(request):
    rng = np.random.default_rng(0)
    outcome = rng.integers(max(2, request.param), size=60)
    scores = rng.normal(size=(60, request.param)).round(1)
    return Judge(outcome, np.zeros(60, dtype=int), request.param, 60), scores


def test_losses_agree_with_scikit_learn(judged):
    judge, scores = judged
    risk = to_risk(scores)
    expected = log_loss(judge.outcome, with_every_class(risk))
    assert judge.loss(scores, "log_loss") == pytest.approx(expected)
    expected = roc_auc_score(judge.outcome, risk.squeeze(), multi_class="ovr")
    assert judge.loss(scores, "auroc") == pytest.approx(1 - expected)


@pytest.mark.parametrize("metric", ["log_loss", "brier"])
def test_gradients_agree_with_finite_differences(judged, metric):
    judge, scores = judged
    numeric = approx_fprime(scores.ravel(), lambda x: judge.loss(x.reshape(scores.shape), metric))
    np.testing.assert_allclose(judge.gradient(scores, metric).ravel(), numeric, atol=1e-6)
