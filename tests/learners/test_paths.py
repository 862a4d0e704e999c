"""scikit-learn, on the whole design matrix, is the truth."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from support.kinds import to_risk
from support.samples import planted

from riskglass.learners import regression
from riskglass.learners.catalogue import LEARNERS
from riskglass.learners.ridge import newton_path
from riskglass.learners.tabulated import tabulated_path
from riskglass.learners.terms import directions, lines, splines
from riskglass.spec.procedure import Steps
from riskglass.training.design import learn_design


def training_for(classes=2, rows=1500, **steps):
    sample = planted(rows, classes=classes, missing=0.1)
    return learn_design(sample, Steps(**steps)).training(sample)


def penalised(estimator, penalty):
    """scikit-learn 1.10, which Python 3.11 cannot have, replaced C by its inverse, alpha."""
    if "alpha" in estimator.get_params():
        return estimator.set_params(alpha=penalty)
    return estimator.set_params(C=1 / penalty)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("weighted", [False, True])
def test_newtons_method_finds_scikit_learns_risks_at_every_penalty(classes, weighted):
    training = training_for(classes, rows=600)
    if weighted:
        training = replace(training, weight=np.random.default_rng(0).uniform(0.2, 4, 600))
    terms = splines(training, knots=6, bend=0.5)
    design, penalties = regression.design_matrix(terms, training.columns), (1000, 30, 1, 0.01)
    path = newton_path(training, design, penalties, directions(terms))
    for penalty, (intercept, slopes) in zip(penalties, path, strict=True):
        truth = penalised(LogisticRegression(solver="newton-cholesky", tol=1e-10), penalty)
        expected = truth.fit(design, training.response, training.weight).predict_proba(design)
        found = training.class_risks(design @ slopes + intercept)
        assert found == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
def test_classes_that_separate_on_repeated_columns_get_finite_slopes(classes):
    training = training_for(classes, rows=300)
    design = np.tile(np.eye(classes)[training.response] * 1000, 2)
    ((intercept, slopes),) = newton_path(training, design, [1e-4], np.zeros(2 * classes))
    risks = training.class_risks(design @ slopes + intercept)
    assert risks[np.arange(300), training.response].min() > 0.999


def both_ways(learner, training, monkeypatch):
    usual = LEARNERS[learner].fit(training, {}, 0)
    monkeypatch.setattr(regression, "MOST_DESIGN_CELLS", 0)
    return usual, LEARNERS[learner].fit(training, {}, 0)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("learner", ["logistic", "ridge", "spline"])
def test_every_penalty_gives_the_risks_of_the_whole_design(learner, classes, monkeypatch):
    training = training_for(classes)
    usual, tabulated = both_ways(learner, training, monkeypatch)
    scores = [each.stages.scores(training.columns) for each in (usual, tabulated)]
    for expected, found in zip(*scores, strict=True):
        assert to_risk(found) == pytest.approx(to_risk(expected), abs=2e-3)
    last = to_risk(scores[1][-1])
    assert tabulated.original(training.columns)[:, -last.shape[1] :] == pytest.approx(last)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_lasso_keeps_and_drops_the_same_columns(classes):
    training = training_for(classes, rows=600)
    terms = lines(training)
    design = np.hstack([term.block(training.columns) for term in terms])
    truth = LogisticRegression(l1_ratio=1, solver="saga", tol=1e-8, max_iter=5000)
    expected = penalised(truth, 25).fit(design, training.response).coef_.T
    ((_, slopes),) = tabulated_path(training, terms, [25], lasso=True)
    assert 0 < np.count_nonzero(expected) < expected.size
    assert (slopes != 0).tolist() == (expected != 0).tolist()
    assert slopes == pytest.approx(expected, abs=3e-3)


def test_a_forbidden_sign_is_held_at_zero(monkeypatch):
    training = training_for(monotone={"waist": "decreasing", "hdl": "decreasing"})
    usual, tabulated = both_ways("ridge", training, monkeypatch)
    waist, hdl = (feature.columns[0] for feature in training.features[:2])
    for fitted in (tabulated, LEARNERS["lasso"].fit(training, {}, 0)):
        assert waist not in fitted.stages.member(-1).columns
        assert hdl in fitted.stages.member(-1).columns
    expected = usual.original(training.columns)
    assert tabulated.original(training.columns) == pytest.approx(expected, abs=2e-3)
