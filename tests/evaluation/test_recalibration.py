from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.special import expit, logit
from support.arrivals import fitted, visits
from support.oracles import logistic_line

from riskglass import InputError
from riskglass.cohort.new.matching import match_cohort
from riskglass.evaluation.recalibration import followed_by, recalibrate
from riskglass.model.riskmodel import Calibrator
from riskglass.spec.data import AS_FOUND
from riskglass.spec.procedure import ThresholdRule


def updated(sample, method="slope", **rule):
    return recalibrate(fitted().risk_model, sample, method, rule=ThresholdRule(**rule), seed=0)


@pytest.fixture(scope="module")
def sample():
    return match_cohort(
        fitted(), visits(300, intercept=0.7, slope=0.5), reading=AS_FOUND
    ).cohort.dataset


def test_the_update_is_logistic_regression_on_the_log_odds(sample):
    score = logit(fitted().risk_model.risk(sample.values)[:, 0])
    intercept, slope = logistic_line(score, sample.response)
    level = brentq(lambda shift: (expit(score + shift) - sample.response).sum(), -5, 5)
    found, alone = updated(sample), updated(sample, "intercept").update
    assert [*found.update.intercept, found.update.slope] == pytest.approx(
        [intercept, slope], abs=1e-5
    )
    assert [*alone.intercept, alone.slope] == pytest.approx([level, 1], abs=1e-5)
    np.testing.assert_allclose(
        found.model.risk(sample.values)[:, 0], expit(intercept + slope * score), atol=1e-5
    )


def test_a_held_out_risk_comes_from_the_other_folds_and_patients_stay_together(sample):
    held_out = updated(replace(sample, patient=np.arange(300) // 2)).held_out
    assert (held_out.fold[::2] == held_out.fold[1::2]).all()
    score = logit(fitted().risk_model.risk(sample.values)[:, 0])
    test = held_out.fold == 3
    intercept, slope = logistic_line(score[~test], sample.response[~test])
    np.testing.assert_allclose(
        held_out.risk[test, 0], expit(intercept + slope * score[test]), atol=1e-5
    )


def test_a_threshold_set_in_advance_stays(sample):
    assert updated(sample, rule="fixed", value=0.2).model.threshold.risk == 0.2


def test_a_threshold_that_is_learned_again_says_where(sample):
    assert updated(sample, rule="youden").model.threshold.rule.endswith("after recalibration")


def test_a_model_that_ranks_backwards_gets_no_slope(sample):
    with pytest.raises(InputError, match="do not rise with the outcome"):
        updated(replace(sample, response=1 - sample.response))


@given(st.floats(-3, 3), st.floats(0.1, 3), st.booleans())
def test_two_calibrators_compose(intercept, slope, isotonic):
    points = np.array([[0.1, 0.5, 0.9], [0.2, 0.3, 0.8]])
    first = Calibrator(
        link="logit", intercept=[0.3], slope=0.8, isotonic=points if isotonic else None
    )
    scores = (logit(points[:1].T) - 0.3) / 0.8
    both = followed_by(first, Calibrator(link="logit", intercept=[intercept], slope=slope))
    expected = expit(intercept + slope * logit(first.risk(scores)))
    np.testing.assert_allclose(both.risk(scores), expected)
