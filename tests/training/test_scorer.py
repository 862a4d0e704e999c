import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.metrics import log_loss, roc_auc_score
from support.kinds import scorer_of, to_risk


@pytest.fixture(params=[1, 3])
def judged(request):
    rng = np.random.default_rng(0)
    outcome = rng.integers(max(2, request.param), size=60)
    scores = rng.normal(size=(60, request.param)).round(1)
    return scorer_of(outcome, request.param, weight=rng.uniform(0.2, 3, 60)), scores


def test_losses_agree_with_scikit_learn(judged):
    scorer, scores = judged
    risk = to_risk(scores)
    expected = log_loss(scorer.response, scorer.kind.class_risks(risk), sample_weight=scorer.weight)
    assert scorer.loss(scores, "log_loss") == pytest.approx(expected)
    expected = roc_auc_score(
        scorer.response, risk.squeeze(), multi_class="ovr", sample_weight=scorer.weight
    )
    assert scorer.loss(scores, "auroc") == pytest.approx(1 - expected)


@pytest.mark.parametrize("metric", ["log_loss", "brier"])
def test_gradients_agree_with_finite_differences(judged, metric):
    scorer, scores = judged
    numeric = approx_fprime(scores.ravel(), lambda x: scorer.loss(x.reshape(scores.shape), metric))
    np.testing.assert_allclose(scorer.gradient(scores, metric).ravel(), numeric, atol=1e-6)
