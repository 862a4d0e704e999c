from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from support.enumeration import brute_force
from support.planted import quick_fit
from support.samples import built, planted

from riskglass.evaluation.recalibration import recalibrate
from riskglass.explain.shapley import shapley_values
from riskglass.model.marginal import MOST_COMBINATIONS, LevelShares, averaged, completions
from riskglass.model.riskmodel import Background, RiskModel
from riskglass.spec.procedure import ThresholdRule

SMOKING, SEX = 2, 3
TRAINING = planted(400)


@pytest.fixture(scope="module")
def model():
    grids = {"forest": {"trees": [10]}, "lightgbm": {"rounds": [20]}}
    found = built(TRAINING, ["ridge", "forest", "lightgbm"], search={"grids": grids}).model
    assert any(member.trees for member in found.members)
    return found


def test_an_unknown_category_gets_the_mean_risk_of_its_levels(model):
    patient, expected = TRAINING.values[:1].copy(), 0
    shares = [np.bincount(TRAINING.values[:, at].astype(int)) / 400 for at in (SMOKING, SEX)]
    for smoking, sex in product(*(range(len(each)) for each in shares)):
        patient[0, [SMOKING, SEX]] = smoking, sex
        expected += shares[0][smoking] * shares[1][sex] * model.risk(patient).item()
    patient[0, [SMOKING, SEX]] = np.nan
    assert model.risk(patient).item() == pytest.approx(expected, abs=1e-12)
    reloaded = RiskModel.model_validate_json(model.model_dump_json())
    assert reloaded.risk(patient).item() == model.risk(patient).item()


def test_shapley_values_are_exact_with_unknown_categories_on_either_side(model):
    patients, entries = TRAINING.values[:4].copy(), TRAINING.values[4:10].copy()
    patients[:2, SMOKING], patients[1:3, SEX] = np.nan, np.nan
    entries[:2, SMOKING], entries[1:4, SEX] = np.nan, np.nan
    found = shapley_values(model, patients, background=Background.of(entries))
    assert found.exact
    expected = brute_force(model.risk, patients, Background.of(entries))
    np.testing.assert_allclose(found.contributions, expected, atol=1e-10)


def test_recalibration_starts_from_the_averaged_risks(model):
    cohort = planted(300, missing=0.3, seed=2)
    found = recalibrate(model, cohort, "intercept", rule=ThresholdRule(), seed=0)
    assert found.model.risk(cohort.values).mean() == pytest.approx(cohort.response.mean(), abs=2e-3)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(1, 9))
def test_any_number_of_unknown_categories_is_averaged_closely_and_cheaply(seed, count):
    random = np.random.default_rng(seed)
    shares = [random.dirichlet([2] * random.integers(2, 4)) for _ in range(count)]
    marginal = [LevelShares(place=at, shares=each) for at, each in enumerate(shares)]
    slopes, unknown = random.normal(0, 0.5, (count, 1)), np.full((1, count), np.nan)
    levels = np.array(list(product(*(range(len(each)) for each in shares))))
    weights = np.prod([each[own] for each, own in zip(shares, levels.T, strict=True)], axis=0)
    found = averaged(lambda values: expit(values @ slopes), unknown, marginal)
    tolerance = 1e-12 if len(levels) <= MOST_COMBINATIONS else 0.01
    assert found.item() == pytest.approx((weights @ expit(levels @ slopes)).item(), abs=tolerance)
    assert len(completions(unknown, marginal).row) <= MOST_COMBINATIONS


def test_a_model_that_fills_in_one_level_names_it(model):
    commonest = np.bincount(TRAINING.values[:, SMOKING].astype(int)).argmax()
    level = TRAINING.schema.predictors[SMOKING].levels[commonest]
    assert model.averaging_over(()).imputed_how["smoking"] == f"as {level}"


@pytest.mark.slow
def test_not_recorded_is_no_reason_for_a_risk():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"age": random.normal(50, 10, 600).round()})
    frame["group"] = random.choice(["a", "b", "c"], 600, p=[0.5, 0.3, 0.2])
    score = (frame.age - 50) / 20 + np.where(frame.group == "a", -1, 1)
    model = quick_fit(frame.assign(ill=random.random(600) < expit(score)), "ill").model
    patients = pd.DataFrame({"age": 60, "group": ["a", None]})
    reasons = model.explain(patients).values.group
    assert reasons[0] < -0.15
    assert abs(reasons[1]) < 0.02
    assert "imputed by averaging over its levels" in model.predict(patients).table["flags"][1]
