import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.samples import built, of_numbers, planted

from riskglass.spec.procedure import Steps
from riskglass.training.design import learn_design
from riskglass.training.filters import least_variable, well_clustered, with_sampled_controls


def training_of(values, outcome):
    sample = of_numbers(values, outcome)
    return learn_design(sample, Steps()).training(sample)


def test_k_means_removes_exactly_the_mislabelled_rows_of_two_clear_groups():
    group = np.arange(200) % 2
    values = np.random.default_rng(0).normal(size=(200, 3)) + 10 * group[:, None]
    labels = np.r_[1 - group[:12], group[12:]]
    assert well_clustered(training_of(values, labels), 0.8, 0).tolist() == list(range(12, 200))


@settings(max_examples=20)
@given(st.integers(0, 999), st.floats(0.05, 0.99), st.integers(2, 50))
def test_every_class_retains_its_share(seed, retain, events):
    outcome = (np.arange(100) < events).astype(int)
    training = training_of(np.random.default_rng(seed).normal(size=(100, 2)), outcome)
    kept = np.bincount(outcome[well_clustered(training, retain, seed)])
    assert (kept >= retain * np.bincount(outcome) - 1e-6).all()


def test_the_variance_filter_removes_the_rows_furthest_out():
    values = np.random.default_rng(0).normal(size=(100, 3))
    values[:5] += 15
    kept = least_variable(training_of(values, np.arange(100) % 2), 0.05)
    assert kept.tolist() == list(range(5, 100))


@pytest.mark.parametrize("seed", range(4))
def test_risks_are_calibrated_after_the_k_means_filter(seed):
    """Recalibration alone, without rescaling each fit, is off by up to 9 points here."""
    model = built(planted(2500, seed=seed), steps={"kmeans_filter": 0.8}).model
    new = planted(20_000, seed=99)
    risk = model.risk(new.values)[:, 0]
    for fifth in np.array_split(np.argsort(risk), 5):
        assert new.response[fifth].mean() == pytest.approx(risk[fifth].mean(), abs=0.05)


def test_sampled_controls_keep_every_event_and_stand_for_all_the_others():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(20_000, 1))
    whole = training_of(values, rng.logistic(size=20_000) < values[:, 0] - 5)
    part = with_sampled_controls(whole, 20, seed=0)
    assert len(part) == 21 * whole.response.sum() == 21 * part.response.sum()
    assert np.bincount(part.response, part.weight) == pytest.approx(np.bincount(whole.response))
    assert part.mean(part.columns) == pytest.approx(whole.mean(whole.columns), abs=0.05)
