"""Pooling over centres, against metafor and against centres whose differences are known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from support.oracles import bounds, from_r

import riskglass
from riskglass.stats.meta_analysis import random_effects

pytestmark = pytest.mark.filterwarnings("ignore::riskglass.RiskglassWarning")
QUICK = {"learners": ["logistic"], "effort": "quick", "jobs": 1, "site": "centre"}


@pytest.mark.parametrize("case", from_r("meta_analysis"), ids=lambda case: len(case["values"]))
def test_random_effects_are_those_of_metafor(case):
    found = random_effects(np.array(case["values"]), np.array(case["errors"]))
    assert_allclose([found.mean.estimate, *bounds(found.mean)], case["mean"], atol=1e-6)
    assert_allclose(bounds(found.prediction), case["prediction"], atol=1e-6)
    assert_allclose([found.tau, found.i_squared], [case["tau"], case["i_squared"]], atol=1e-5)
    assert found.mean.low <= case["hartung_knapp"][0] + 1e-6


def centres(sizes, *, tau=0.0, seed=0):
    """The true log-odds are x - 1, plus each centre's own shift."""
    rng = np.random.default_rng(seed)
    centre = np.arange(len(sizes)).repeat(sizes)
    x, shift = rng.normal(size=len(centre)), rng.normal(0, tau, len(sizes))
    ill = rng.random(len(centre)) < expit(x - 1 + shift[centre])
    return pd.DataFrame({"x": x, "centre": [f"Centre {n}" for n in centre], "ill": ill * 1})


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("centres") / "equation.toml"
    path.write_text('outcome = "ill"\nlink = "logit"\nintercept = -1.0\n[terms]\nx = 1.0\n')
    return riskglass.import_equation(path)


def test_centres_that_differ_in_level_widen_only_that_prediction(model):
    found = model.validate(centres([500] * 8 + [7, 3, 2], tau=0.6), site="centre")
    pooled = found.results.centres.pooled
    ratio, slope = pooled["observed_over_expected"], pooled["calibration_slope"]
    assert ratio.centres == slope.centres == tuple(f"Centre {n}" for n in range(8))
    assert ratio.i_squared > 0.8 > slope.i_squared
    assert ratio.new_centre.low < ratio.mean.low < ratio.mean.high < ratio.new_centre.high
    assert slope.mean.low < 1 < slope.mean.high
    assert "What about a new centre? In a centre like these 8" in str(found.verdict)
    assert {f"centres_{name}" for name in pooled} <= found.figures.keys()
    assert "Centre 9" not in found.results.model_dump_json(include={"centres", "subgroups"})


def test_two_centres_are_not_pooled(model):
    found = model.validate(centres([200, 200]), site="centre")
    assert not found.results.centres.pooled
    assert "takes three centres" in str(found.verdict)


@pytest.mark.slow
def test_a_fit_speaks_of_a_new_centre_only_if_it_held_centres_out():
    table = centres([120] * 4)
    by_site = riskglass.fit(table, "ill", validation={"scheme": "site", "folds": 3}, **QUICK)
    assert len(by_site.results.centres.pooled["auroc"].centres) == 4
    mixed = riskglass.fit(table, "ill", validation={"scheme": "holdout"}, **QUICK)
    assert mixed.results.centres is None
