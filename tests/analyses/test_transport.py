import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from support.clinic import GENUINE, clinic

import riskglass
from riskglass import InputError
from riskglass.spec.file import read_plan

QUICK = {"learners": ["logistic"], "effort": "quick", "jobs": 1, "validation": {"folds": 3}}
DESIGN = {"weight": "wt", "strata": "stratum", "psu": "unit"}


def survey(rows=480):
    """The ill are sampled three times as often. A few rows stand for nobody."""
    frame, place = clinic(rows), np.arange(rows)
    weight = np.where(frame.ill == "yes", 1000.0, 3000.0) * (place % 40 != 7)
    return frame.assign(
        wt=weight, stratum=place % 12, unit=place // 12 % 2, year=np.where(place < 320, 2009, 2013)
    )


PATIENTS = survey()
LATER = PATIENTS.year == 2013


def fitted(frame=PATIENTS, **settings):
    settings = {"reweight": DESIGN, "temporal": {"time": "year"}, **QUICK} | settings
    return riskglass.fit(frame, "ill", **settings)


@pytest.fixture(scope="module")
def run():
    return fitted()


def test_the_model_is_that_of_a_table_without_the_design(run):
    plain = riskglass.fit(PATIENTS[[*GENUINE, "ill"]], "ill", **QUICK)
    assert run.schema.names == plain.schema.names
    assert run.validated == plain.validated == run.analyses["reweight"].results.sample.measures
    assert not {"reweight", "temporal"} & {*run.card.settings}


def test_weighted_figures_are_those_of_scikit_learn(run):
    held, found = run.development.held_out, run.analyses["reweight"].results.weighted
    weight, risk = PATIENTS.wt.to_numpy()[held.row], held.risk[:, 0]
    assert found.rows == (weight > 0).sum() < len(PATIENTS)
    brier = np.average((risk - held.response) ** 2, weights=weight)
    assert found.measures["brier"].estimate == pytest.approx(brier)
    folds = [held.fold == fold for fold in range(3)]
    areas = [roc_auc_score(held.response[f], risk[f], sample_weight=weight[f]) for f in folds]
    assert found.measures["auroc"].estimate == pytest.approx(np.mean(areas), abs=0.002)
    assert found.predicted["yes"] == pytest.approx(np.average(risk, weights=weight))
    # The sample has too many ill people, so its model's risks are too high for the population.
    assert found.measures["observed_over_expected"].high < 0.7


def test_the_weighted_interval_is_taylors(run):
    held, found = run.development.held_out, run.analyses["reweight"].results
    rows = PATIENTS.iloc[held.row].assign(loss=(held.risk[:, 0] - held.response) ** 2)
    brier = found.weighted.measures["brier"]
    score = rows.wt * (rows.loss - brier.estimate) / rows.wt.sum()
    totals = score.groupby([rows.stratum, rows.unit]).sum().unstack()
    error = np.sqrt(((totals[0] - totals[1]) ** 2).sum() * held.inflation)
    assert found.design.units.degrees_of_freedom == 12
    assert not found.design.units.in_one_fold
    assert (brier.high - brier.low) / 2 == pytest.approx(2.179 * error, rel=0.02)


def test_later_patients_are_scored_by_a_model_of_the_earlier(run):
    found, later = run.analyses["temporal"].results, PATIENTS[LATER]
    assert (found.since, found.earlier_rows, found.later.rows) == ("2013", 320, 160)
    risk = riskglass.fit(PATIENTS.loc[~LATER, [*GENUINE, "ill"]], "ill", **QUICK).risk(later)
    for own, weight in ((found.later, None), (found.weighted, later.wt)):
        area = roc_auc_score(later.ill == "yes", np.ravel(risk), sample_weight=weight)
        assert own.measures["auroc"].estimate == pytest.approx(area, abs=1e-6)


def test_later_outcomes_change_no_risk(run):
    turned = PATIENTS.ill.mask(LATER, PATIENTS.ill.map({"yes": "no", "no": "yes"}))
    before, after = (
        each.analyses["temporal"].results.later
        for each in (run, fitted(PATIENTS.assign(ill=turned)))
    )
    assert after.predicted == pytest.approx(before.predicted)
    assert after.measures["auroc"].estimate == pytest.approx(1 - before.measures["auroc"].estimate)


@pytest.mark.slow
def test_a_longer_table_serves_the_later_validation_and_is_replayed(run, tmp_path):
    PATIENTS[~LATER].to_csv(tmp_path / "first.csv", index=False)
    PATIENTS.to_csv(tmp_path / "all years.csv", index=False)
    temporal, out = {"time": "year", "data": str(tmp_path / "all years.csv")}, tmp_path / "run"
    fitted(tmp_path / "first.csv", temporal=temporal, out=out)
    results = json.loads((out / "results.json").read_text("utf-8"))
    auroc = run.analyses["temporal"].results.weighted.measures["auroc"].estimate
    assert results["temporal"]["weighted"]["measures"]["auroc"]["estimate"] == pytest.approx(auroc)
    assert results["cohort"]["rows_used"] == 320
    assert read_plan(out / "study.toml").temporal.data == temporal["data"]
    assert "all years" not in (out / "report.html").read_text("utf-8")


def test_the_date_of_one_patient_is_not_shown():
    dated = PATIENTS.assign(year=pd.date_range("2020-01-01", periods=len(PATIENTS)))
    assert fitted(dated, reweight=DESIGN).analyses["temporal"].results.since is None


@pytest.mark.parametrize(
    ("changes", "settings", "message"),
    [
        ({}, {"reweight": {"weight": "wtt"}}, "no column 'wtt'"),
        ({}, {"temporal": {"time": "yr"}, "exclude": ["year"]}, "no column 'yr'"),
        ({}, {"temporal": {"time": "sex"}}, "must hold dates or numbers"),
        ({}, DESIGN, "every figure already follows the design"),
        ({}, {"time_budget": 100}, r"cannot cover \[temporal\]"),
        ({"wt": PATIENTS.wt.mask(PATIENTS.index == 3)}, {}, "'wt' is empty in 1 row"),
        ({"wt": PATIENTS.wt * (PATIENTS.ill == "no")}, {}, "patients with a weight have 'ill'"),
        ({"ill": PATIENTS.ill.mask(LATER, "no")}, {}, "Under 5 of the later patients"),
    ],
)
def test_what_cannot_be_honoured_is_refused(changes, settings, message):
    with pytest.raises(InputError, match=message):
        fitted(PATIENTS.assign(**changes), **settings)
