import numpy as np
import pytest
from scipy.special import expit, softmax
from support.kinds import scorer_of

from riskglass.spec.procedure import ThresholdRule
from riskglass.training.calibration import choose_threshold, learn_calibrator


@pytest.fixture(scope="module")
def truth():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(-1, 1.5, (20_000, 1))
    return log_odds, scorer_of(rng.logistic(size=20_000) < log_odds[:, 0])


def test_a_calibrated_model_stays_about_unchanged(truth):
    calibrator = learn_calibrator(*truth, "platt")
    assert (calibrator.slope, *calibrator.intercept) == pytest.approx((1, 0), abs=0.04)


@pytest.mark.parametrize(("method", "error"), [("platt", 0.005), ("isotonic", 0.02)])
def test_overconfident_risks_are_repaired(truth, method, error):
    log_odds, scorer = truth
    wrong = 2.5 * log_odds + 1
    risk = learn_calibrator(wrong, scorer, method).risk(wrong)
    assert np.abs(risk - expit(log_odds)).mean() < error
    assert 0 < risk.min() < risk.max() < 1


def test_multiclass_risks_are_repaired():
    rng = np.random.default_rng(1)
    scores = rng.normal(size=(20_000, 3))
    scorer = scorer_of((scores + rng.gumbel(size=scores.shape)).argmax(axis=1), 3)
    wrong = 0.5 * scores + [1, 0, -1]
    risk = learn_calibrator(wrong, scorer, "platt").risk(wrong)
    assert np.abs(risk - softmax(scores, axis=1)).mean() < 0.006


def test_calibration_never_turns_the_ranking_over(truth):
    log_odds, scorer = truth
    assert 0 < learn_calibrator(-log_odds, scorer, "platt").slope < 0.05


def test_each_threshold_rule_does_what_it_says(truth):
    log_odds, scorer = truth
    risk, event = expit(log_odds[:, 0]), scorer.response == 1

    def chosen(rule, value=None):
        return choose_threshold(
            *scorer.kind.views(scorer, risk[:, None]), ThresholdRule(rule=rule, value=value)
        ).risk

    def youden(threshold):
        return (risk[event] >= threshold).mean() - (risk[~event] >= threshold).mean()

    assert chosen("prevalence") == round(event.mean(), 3)
    assert chosen("fixed", 0.123456) == 0.123456
    assert chosen("cost_ratio", 9) == pytest.approx(0.1)
    assert 0.9 <= (risk[event] >= chosen("sensitivity", 0.9)).mean() < 0.903
    assert youden(chosen("youden")) >= max(map(youden, np.linspace(0.01, 0.99, 99))) - 0.002


def test_one_split_adds_less_noise_to_a_sound_model_and_still_repairs_a_poor_one():
    rng = np.random.default_rng(2)
    slopes = []
    for _ in range(60):
        log_odds = rng.normal(-2.7, 1, (4000, 1))
        scorer = scorer_of(rng.logistic(size=4000) < log_odds[:, 0])
        ways = ((log_odds, False), (log_odds, True), (2 * log_odds, True))
        slopes.append([learn_calibrator(x, scorer, "platt", one_split=s).slope for x, s in ways])
    usual, split, poor = np.transpose(slopes)
    assert np.mean((split - 1) ** 2) < 0.4 * np.mean((usual - 1) ** 2)
    assert poor.mean() == pytest.approx(0.5, abs=0.03)
