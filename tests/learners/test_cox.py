"""Hazard learners: their risks against a known truth, and their export."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from riskglass.core.cohort import Dataset
from riskglass.core.schema import FollowUp, Outcome, Schema, Variable
from riskglass.learners.catalogue import LEARNERS
from riskglass.learners.cox import fit_comparator
from riskglass.spec.procedure import Steps
from riskglass.training.design import learn_design

OUTCOME = Outcome(
    name="status", levels=("no", "yes"), follow_up=FollowUp(columns=("years",), horizons=(5,))
)


def simulated(rows):
    """A dataset with a competing event and censoring, and each row's true risk by 5."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 2))
    event, other = 0.08 * np.exp(0.8 * x[:, 0]), 0.08 * np.exp(0.6 * x[:, 1])
    times = rng.exponential(1 / np.array([np.full(rows, 0.1), event, other]))
    time, status = times.min(axis=0), times.argmin(axis=0)
    predictors = tuple(Variable(name=name, kind="numeric") for name in "ab")
    dataset = Dataset(
        schema=Schema(predictors=predictors, outcome=OUTCOME),
        values=x,
        response=((status == 1) & (time <= 5)).astype(int),
        patient=np.arange(rows),
        follow_up=time,
        status=status,
    )
    return dataset, event / (event + other) * -np.expm1(-5 * (event + other))


def training_of(dataset):
    return learn_design(dataset, Steps()).training(dataset)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("cox", {}),
        ("ridge_cox", {"competing": "cause-specific"}),
        ("spline_cox", {}),
        ("boosted_cox", {"rounds": 40, "start": "spline"}),
        ("ridge", {}),
    ],
)
def test_an_exported_member_gives_the_cumulative_incidence(name, settings):
    dataset, truth = simulated(4000)
    training = training_of(dataset)
    fitted = LEARNERS[name].fit(training, settings, 0)
    risk = expit(fitted.stages.member(len(fitted.stages.labels) - 1).score(training.columns))
    assert risk[:, 0] == pytest.approx(fitted.original(training.columns)[:, 1])
    assert risk == pytest.approx(expit(fitted.stages.scores(training.columns)[-1]))
    assert abs(np.mean(risk[:, 0] - truth)) < 0.015
    assert np.abs(risk[:, 0] - truth).mean() < 0.04


def test_the_comparator_finds_the_truth_when_its_model_is_true():
    dataset, truth = simulated(20_000)
    training = training_of(dataset)
    risk = expit(fit_comparator(training).scores(training.columns).ravel())
    assert np.abs(risk - truth).mean() < 0.007


@pytest.mark.parametrize("name", ["cox", "spline_cox", "ridge"])
def test_whole_weights_fit_as_repeated_rows(name):
    dataset = simulated(400)[0]
    copies = 1 + 3 * ((dataset.values[:, 0] > 0) & (dataset.status == 2))
    columns = training_of(dataset).columns

    def risks(of):
        return expit(LEARNERS[name].fit(training_of(of), {}, 0).stages.scores(columns)[-1])

    weighted = risks(replace(dataset, weight=copies * 1.0))
    assert weighted == pytest.approx(risks(dataset.take(np.arange(400).repeat(copies))), abs=5e-3)
    assert np.abs(weighted - risks(dataset)).max() > 0.05
