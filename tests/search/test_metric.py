import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.metrics import log_loss, roc_auc_score
from support.kinds import judge_of, to_risk


@pytest.fixture(params=[1, 3])
def judged(request):
    rng = np.random.default_rng(0)
    outcome = rng.integers(max(2, request.param), size=60)
    scores = rng.normal(size=(60, request.param)).round(1)
    return judge_of(outcome, request.param, weight=rng.uniform(0.2, 3, 60)), scores


def test_losses_agree_with_scikit_learn(judged):
    judge, scores = judged
    risk = to_risk(scores)
    expected = log_loss(judge.outcome, judge.kind.class_risks(risk), sample_weight=judge.weight)
    assert judge.loss(scores, "log_loss") == pytest.approx(expected)
    expected = roc_auc_score(
        judge.outcome, risk.squeeze(), multi_class="ovr", sample_weight=judge.weight
    )
    assert judge.loss(scores, "auroc") == pytest.approx(1 - expected)


@pytest.mark.parametrize("metric", ["log_loss", "brier"])
def test_gradients_agree_with_finite_differences(judged, metric):
    judge, scores = judged
    numeric = approx_fprime(scores.ravel(), lambda x: judge.loss(x.reshape(scores.shape), metric))
    np.testing.assert_allclose(judge.gradient(scores, metric).ravel(), numeric, atol=1e-6)
