import numpy as np
import pytest
from scipy.special import expit
from sklearn.decomposition import PCA
from sklearn.preprocessing import MinMaxScaler
from support.samples import built, of_numbers, plan_for, planted

from riskglass.core.errors import InputError
from riskglass.model.equation import equation_of
from riskglass.spec.procedure import Steps
from riskglass.training.design import learn_design

CURVE = {"waist": 0, "hdl": 1, "noise": 2}


def scores_of(values, **steps):
    sample = of_numbers(values, np.arange(len(values)) % 2)
    design = learn_design(sample, Steps(**steps))
    training = design.training(sample)
    return training.inputs().plain(training.columns), design.bases[-1]


@pytest.mark.parametrize("keep", [3, 0.8])
def test_components_are_scikit_learns(keep):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(200, 6)) @ rng.normal(size=(6, 6)) * [1, 10, 100, 1, 1, 1]
    scores, basis = scores_of(values, components=keep, scaling="minmax")
    peer = PCA(keep, svd_solver="full")
    expected = peer.fit_transform(MinMaxScaler().fit_transform(values))
    assert np.abs(scores) == pytest.approx(np.abs(expected))
    assert basis.shares == pytest.approx(peer.explained_variance_ratio_)


def test_functional_components_recover_planted_functions_from_uneven_times():
    """Most points are early, where plain PCA would find the second function the larger."""
    times = np.r_[np.linspace(0, 0.1, 60), np.linspace(0.11, 1, 30)]
    functions = np.sqrt(2) * np.array([np.sin(np.pi * times), np.cos(np.pi * times)])
    truth = np.linalg.qr(np.c_[np.ones(300), np.random.default_rng(0).normal(size=(300, 2))])[0]
    truth = truth[:, 1:] * np.sqrt(300) * [3, 2]
    points = {f"x{at}": times[at] for at in reversed(range(len(times)))}
    scores, basis = scores_of(50 + truth @ functions, curves={"curve": points})
    assert basis.shares == pytest.approx([9 / 13, 4 / 13], abs=0.002)
    assert np.abs(scores) == pytest.approx(np.abs(truth), abs=0.02)
    assert np.abs(basis.shapes) == pytest.approx(np.abs(functions.T * [3, 2]), abs=0.02)


def test_the_equation_of_a_model_on_components_gives_its_risks():
    sample = planted(300, missing=0.1)
    model = built(sample, steps={"components": 4, "curves": {"visits": CURVE}}).model
    equation = equation_of(model)
    terms = equation.values(dict(enumerate(sample.values.T)), equation.terms)
    score = equation.intercept[0] + terms @ [term.coefficients[0] for term in equation.terms]
    assert {len(term.predictors) for term in equation.terms} == {1}
    assert expit(score) == pytest.approx(model.risk(sample.values)[:, 0])


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ({"components": 9}, "at most 7 components"),
        ({"components": 2, "selection": "rfe"}, "cannot be combined"),
        ({"curves": {"a": CURVE | {"sex": 5}}}, "'sex' in curves is not a numeric predictor"),
        ({"curves": {"a": CURVE | {"change": 1}}}, "have the same time"),
        ({"curves": {"a": CURVE, "b": CURVE}}, "a point of two curves"),
        ({"kmeans_filter": 0.8, "calibration": "none"}, "needs a calibration"),
    ],
)
def test_what_cannot_be_honoured_is_refused(steps, message):
    with pytest.raises(InputError, match=message):
        plan_for(planted(100), steps=steps)
