import json

import numpy as np
import pandas as pd
import pytest
from support.samples import of_numbers

from riskglass.core.settings.procedure import Steps
from riskglass.learners.catalogue import LEARNERS
from riskglass.search.design import learn_design

NAMES = ["npreg", "glu", "bp", "skin", "bmi", "ped", "age"]


@pytest.mark.parametrize(
    ("learner", "path"), [("logistic", ["full"]), ("backward", ["backward", "final"])]
)
def test_risks_equal_those_of_rs_glm(shared, learner, path):
    folder = shared / "reference" / "oracles"
    pima = pd.read_csv(folder / "pima.csv")
    expected = json.loads((folder / "logistic.json").read_text())["all_rows"]
    for key in path:
        expected = expected[key]
    terms = pima.assign(**{"(Intercept)": 1.0})
    log_odds = sum(row["estimate"] * terms[row["term"]] for row in expected["coefficients"])

    sample = of_numbers(pima[NAMES].to_numpy(float), pima.y)
    training = learn_design(sample, Steps()).training(sample)
    member = LEARNERS[learner].fit(training, {}, 0).stages.member(0)
    np.testing.assert_allclose(member.score(training.columns)[:, 0], log_odds, atol=1e-4)
