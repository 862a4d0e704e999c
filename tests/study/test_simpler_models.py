"""A run's equation/ and points/ folders, as a user meets them."""

import json

import numpy as np
import pandas as pd
import pytest
from support.follow_up import SETTINGS, simulated, true_risk

import riskglass
from riskglass.core.errors import InputError
from riskglass.core.records import Estimate
from riskglass.model.exporting import equation_text
from riskglass.report.simpler import to_publish
from riskglass.study.importing import import_equation

QUICK = {"effort": "quick", "jobs": 1}


def patients(rows, seed=0):
    """Sodium lies far from 0, so that a baseline survival at 0 could not be written down."""
    frame = simulated(rows, seed=seed)
    frame["serum sodium"] = (140 - 3 * frame.pop("marker")).round(1)
    frame["grade"] = np.where(frame.pop("score") > 0, "it's high", "low")
    frame.loc[::9, "grade"] = None
    return frame


@pytest.fixture(scope="module")
def timed():
    settings = SETTINGS | {"horizon": [5, 2]}
    return riskglass.fit(patients(700), "status", learners=["cox"], **settings, **QUICK)


@pytest.fixture(scope="module")
def fixed():
    frame = patients(400).assign(ill=lambda rows: np.where(rows.status == "relapse", "yes", "no"))
    return riskglass.fit(frame, "ill", terms="spline(`serum sodium`, 3)*grade", **QUICK)


def test_risks_are_the_cumulative_incidence_at_each_horizon(timed):
    new, truth = patients(2000, seed=1), simulated(2000, seed=1)
    for model in (timed.equation, timed.points):
        first = model.risk(new).to_numpy()
        assert first.mean() == pytest.approx(true_risk(truth, 5).mean(), abs=0.04)
        assert np.corrcoef(first, true_risk(truth, 5))[0, 1] > 0.8
        earlier = model.risk_model.at_horizons(first[:, None])[2]
        assert earlier.mean() == pytest.approx(true_risk(truth, 2).mean(), abs=0.03)


@pytest.mark.filterwarnings("ignore:.*outside the training range")
@pytest.mark.parametrize("name", ["timed", "fixed"])
def test_an_equation_imports_again_with_the_same_risks(name, request, tmp_path):
    equation, new = request.getfixturevalue(name).equation, patients(200, seed=1)
    new.loc[1:2, "serum sodium"] = [np.nan, new["serum sodium"].min() - 1]
    (tmp_path / "equation.toml").write_text(equation_text(equation), encoding="utf-8")
    imported = import_equation(tmp_path / "equation.toml")
    np.testing.assert_allclose(imported.risk(new), equation.risk(new), rtol=1e-9)


def test_terms_name_the_predictors_and_are_the_model(fixed):
    assert fixed.predictors == ("serum sodium", "grade")
    assert fixed.equation is fixed.model
    assert not fixed.risk_model.regression.selected
    assert fixed.results.sample_size.parameters == 5
    assert "Publish the regression, as planned." in str(fixed.verdict.answers)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"terms": "nois + grade"}, r"no column 'nois' \(given as terms\).*noise"),
        ({"terms": "noise + grade", "exclude": ["grade"]}, "'grade' is in `terms`"),
        ({"terms": "noise", "event": None}, "needs two"),
    ],
)
def test_terms_that_cannot_be_fitted_are_refused(settings, message):
    frame = patients(200).drop(columns="years")
    with pytest.raises(InputError, match=message):
        riskglass.fit(frame, "status", **{"event": "died"} | settings, **QUICK)


@pytest.mark.parametrize(
    ("gap", "choice"),
    [
        ((-0.002, -0.004, -0.001), "equation"),
        ((-0.015, -0.04, 0.01), "equation"),
        ((-0.03, -0.08, 0.02), "full"),
        ((-0.015, -0.02, -0.01), "full"),
    ],
)
def test_the_full_model_is_advised_only_for_a_loss_that_matters(timed, gap, choice):
    development = timed.results.development
    found, (estimate, low, high) = development.simpler["equation"], gap
    gaps = found.against_full.differences | {
        "auroc": Estimate(estimate=estimate, low=low, high=high)
    }
    found = found.model_copy(
        update={"against_full": found.against_full.model_copy(update={"differences": gaps})}
    )
    development = development.model_copy(update={"simpler": {"equation": found}})
    assert to_publish(timed.results.model_copy(update={"development": development})) == choice


def test_recalibration_renews_the_observed_rates_and_drops_the_errors(timed):
    new = patients(400, seed=3)
    points = timed.points.validate(new, update="intercept").updated
    assert sum(row.patients.low for row in points.card.totals) == 400
    equation = timed.equation.validate(new, update="intercept").updated
    assert equation.risk_model.regression.covariance is None


@pytest.mark.slow
def test_the_folders_work_as_run_folders_and_replay(tmp_path):
    table, new = tmp_path / "patients.csv", patients(300, seed=1)
    patients(500).to_csv(table, index=False)
    run = riskglass.fit(
        table, "status", out=tmp_path / "run", learners=["cox"], **SETTINGS, **QUICK
    )
    again = riskglass.fit(tmp_path / "run" / "study.toml", jobs=2)
    figures = json.loads((tmp_path / "run" / "results.json").read_text())["simpler"]
    assert "Which model to publish?" in (tmp_path / "run" / "report.html").read_text()
    for name in ("equation", "points"):
        model = riskglass.load(tmp_path / "run" / name)
        pd.testing.assert_series_equal(model.risk(new), getattr(again, name).risk(new))
        assert (
            model.card.validated["auroc"].estimate
            == figures[name]["validated"]["auroc"]["estimate"]
        )
        assert model.card.validated != run.validated
        explained = model.explain(new[:20])
        total = explained.values.sum(axis=1) - model.risk(new[:20])
        assert np.ptp(total) < 1e-9
        assert model.validate(new).results.performance.measures["auroc"].low > 0.6
    assert (tmp_path / "run" / "equation" / "equation.toml").exists()
