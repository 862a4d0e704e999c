import numpy as np
import pytest
from support.oracles import PREDICTORS, from_r, reference_patients
from support.samples import of_numbers

from riskglass.learners.catalogue import LEARNERS
from riskglass.spec.procedure import Steps
from riskglass.training.design import learn_design


@pytest.mark.parametrize(("learner", "model"), [("logistic", "full"), ("backward", "backward")])
def test_risks_equal_those_of_rs_glm(learner, model):
    data, expected = reference_patients(), from_r("logistic")[model]
    log_odds = np.c_[np.ones(len(data)), data[expected["terms"]]] @ expected["coefficients"]
    sample = of_numbers(data[PREDICTORS].to_numpy(float), data.y)
    training = learn_design(sample, Steps()).training(sample)
    member = LEARNERS[learner].fit(training, {}, 0).stages.member(0)
    np.testing.assert_allclose(member.score(training.columns)[:, 0], log_odds, atol=1e-4)
