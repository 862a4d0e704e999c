"""A time-to-event model on new patients: validation, monitoring, upkeep and the service."""

import json
from datetime import date

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support.browser import PHONE, opened
from support.calculators import answer
from support.enumeration import brute_force
from support.follow_up import SETTINGS, simulated, true_risk
from support.serving import client_of

import riskglass
from riskglass.calculator.page import calculator_page
from riskglass.cohort.new.matching import match_cohort
from riskglass.core.errors import InputError
from riskglass.spec.data import AS_FOUND
from riskglass.study.upkeep.starting import start_registry
from riskglass.study.upkeep.tending import keep_up
from riskglass.web.service.api import model_app

pytestmark = pytest.mark.filterwarnings("ignore::riskglass.RiskglassWarning")
OWN, NEW, HORIZONS = simulated(1200), simulated(600, seed=1), (5, 2, 8)
PATIENT = {"marker": 0.8, "score": -0.4, "noise": 0.1}


@pytest.fixture(scope="module")
def model():
    settings = SETTINGS | {"horizon": HORIZONS, "validation": {"folds": 3, "repeats": 1}}
    return riskglass.fit(
        OWN, "status", effort="quick", learners=["ridge_cox"], jobs=1, **settings
    ).model


def followed_for(frame, years):
    status = frame.status.where(frame.years <= years, "alive")
    return frame.assign(status=status, years=frame.years.clip(upper=years))


def codes(found):
    return {finding.code for finding in found.findings}


def test_contributions_are_exact_and_words_name_the_horizon(model):
    patients, risks = NEW.head(3), model.risk_model
    expected = brute_force(risks.risk, model.values(patients), risks.background)[..., 0]
    assert_allclose(model.explain(patients).values, expected, atol=1e-10)
    assert "relapse by 5 years is" in model.describe(patients)[0]
    lowered = model.what_if(pd.DataFrame([PATIENT]), ["marker"]).to_csv()
    assert "relapse by 5 years" in lowered
    assert model.permutation_importance(NEW, shuffles=3).frame().predictor.iloc[0] == "marker"


@pytest.mark.slow
def test_validation_and_recalibration_find_the_truth_at_every_time(model, tmp_path):
    sicker = simulated(3000, seed=2, factor=2, dependence=0.5)
    found = model.validate(sicker, update="slope", out=tmp_path / "out")
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    before, after = (
        each.predict(sicker).table for each in (model, riskglass.load(tmp_path / "out"))
    )
    assert results["follow_up"]["censoring_modelled"]
    for horizon, measured in zip(HORIZONS, results["follow_up"]["horizons"], strict=True):
        truth, name = true_risk(sicker, horizon, 2), f"risk_at_{horizon}"
        ratio = measured["measures"]["observed_over_expected"]
        assert ratio["low"] < truth.mean() / before[name].mean() < ratio["high"]
        assert (before[name] - truth).mean() < -0.08
        assert abs((after[name] - truth).mean()) < 0.025
    curve = found.updated.risk_model.incidence
    means = curve.risks(after[["risk"]].to_numpy()).mean(axis=0)
    assert_allclose(means, [true_risk(sicker, time, 2).mean() for time in curve.times], atol=0.025)
    assert "Recalibration at each horizon" in (tmp_path / "out" / "report.html").read_text()


def test_a_horizon_that_the_cohort_does_not_reach_is_named_and_not_judged(model):
    found = model.validate(followed_for(NEW, 6), update="intercept")
    assert [each.horizon for each in found.results.follow_up.horizons] == [5, 2]
    assert "horizon-not-validated" in codes(found) & codes(found.updated.card)
    with pytest.raises(InputError, match="were followed to 5 years"):
        model.validate(followed_for(NEW, 4))
    with pytest.raises(InputError, match="fitted or recalibrated on"):
        model.validate(OWN)


DAYS = (NEW.years * 365.25).round()
START = pd.Timestamp("2010-01-01") + pd.to_timedelta(np.arange(600) * 7 % 900, unit="D")
CODED = NEW.status.map({"alive": 0, "relapse": 2, "died": 1})


@pytest.mark.parametrize(
    ("columns", "mapped"),
    [
        ({"t": DAYS}, {"years": "t:days"}),
        ({"fu_days": DAYS}, {"years": "fu_days"}),
        ({"years": NEW.years * 12}, {"years": "years:months"}),
        ({"t": NEW.years * 10}, {"years": "t:*0.1"}),
        ({"a": START, "b": START + pd.to_timedelta(DAYS, unit="D")}, {"years": "a,b"}),
        ({"years": NEW.years, "s": CODED}, {"status": "s:2=event,1=competing,0=censored"}),
        ({"years": NEW.years, "s": CODED}, {"status": "s:2=relapse,1=died,0=alive"}),
    ],
)
def test_follow_up_in_other_terms_gives_the_same_cohort(model, columns, mapped):
    table = NEW.drop(columns="years").assign(**columns)
    found = match_cohort(model, table, reading=AS_FOUND, map=mapped)
    assert not found.misread
    assert_allclose(found.cohort.dataset.follow_up, NEW.years, atol=0.002)
    assert (found.ends[1] == NEW.status.map({"alive": 0, "relapse": 1, "died": 2})).all()
    assert_allclose(found.in_model_terms().years, NEW.years, atol=0.002)


@pytest.mark.parametrize(
    ("table", "mapped", "says"),
    [
        (NEW.assign(years=DAYS), {}, "in another unit"),
        (NEW.assign(years=NEW.years * 12), {}, "in another unit"),
        (NEW.drop(columns="years"), {}, "no column 'years' for the follow-up"),
        (NEW, {"years": "years:hours"}, "not a unit of follow-up"),
        (NEW.assign(years=NEW.years[1:]), {}, "is empty, .* in 1 row"),
        (NEW.assign(years=-NEW.years), {}, "is negative"),
        (NEW.assign(status=CODED), {}, "not a level of the model's outcome"),
        (NEW.replace("died", "moved"), {}, "'moved' is not a level"),
    ],
)
def test_follow_up_that_cannot_be_trusted_stops_a_validation(model, table, mapped, says):
    with pytest.raises(InputError, match=says):
        model.validate(table, map=mapped)


def test_monitoring_allows_for_censoring_and_waits_for_the_horizon(model):
    def calibration(table):
        shifts = model.monitor(table).results.shifts
        return [each.status == "drift" for each in shifts if each.aspect == "calibration"]

    assert calibration(NEW) == [False, False]
    assert calibration(simulated(1000, seed=3, factor=3))[0]
    assert calibration(followed_for(NEW, 3)) == calibration(NEW.assign(years=DAYS)) == []
    assert "outcomes-awaited" in codes(model.monitor(NEW[[*PATIENT]]))
    assert "competing-event-absent" in codes(model.monitor(NEW.replace("died", "alive")))


@pytest.mark.slow
def test_a_registry_waits_for_follow_up_and_then_retrains(model, tmp_path):
    registry = start_registry(tmp_path / "registry", model, trained_on=[OWN])
    later = simulated(1500, seed=4, factor=3)
    early = keep_up(registry, followed_for(later, 4.5), jobs=1)
    assert early.retraining.status == "waiting"
    in_days = later.assign(years=later.years * 365.25).rename(columns={"years": "t"})
    found = keep_up(registry, in_days, map={"years": "t:days"}, jobs=1)
    assert (found.drifted, found.retraining.status) == (True, "proposed"), found.retraining.message
    risks = registry.load(found.retraining.decision.version).predict(later).table
    assert abs((risks.risk_at_2 - true_risk(later, 2, 3)).mean()) < 0.04


def test_the_service_gives_each_horizon_and_fhir_its_period(model):
    from fhir.resources.R4B.riskassessment import RiskAssessment

    client = client_of(model_app(model))
    row = model.predict(pd.DataFrame([PATIENT])).table.iloc[0]
    expected = {str(horizon): row[f"risk_at_{horizon}"] for horizon in HORIZONS}
    for path in ("/predict", "/explain"):
        given = client.post(path, json={"patient": PATIENT}).json()
        assert given["risk_at"] == pytest.approx(expected)
    body = {"subject": "Patient/1", "patient": PATIENT}
    reply = client.post("/fhir/RiskAssessment", json=body).json()
    RiskAssessment.model_validate(reply)
    entries = reply["prediction"]
    for entry, horizon in zip(entries, HORIZONS, strict=True):
        start, end = map(date.fromisoformat, entry["whenPeriod"].values())
        assert abs((end - start).days - 365.25 * horizon) <= 1
        assert entry["outcome"]["text"].endswith(f"by {horizon} years")
        assert ("threshold" in entry["rationale"]) == (horizon == 5)
        assert entry["probabilityDecimal"] == pytest.approx(100 * expected[str(horizon)])


@pytest.mark.browser
def test_the_calculator_shows_the_curve_that_python_gives(model, chromium, tmp_path):
    path = tmp_path / "calculator.html"
    path.write_text(calculator_page(model.risk_model, model.card), encoding="utf-8")
    row, firsts = model.predict(pd.DataFrame([PATIENT])).table.iloc[0], np.linspace(0, 1, 41)
    with opened(chromium, **PHONE) as page:
        page.goto(path.as_uri())
        answer(page, **{name: str(value) for name, value in PATIENT.items()})
        shown = page.locator(".horizons b").all_inner_texts()
        assert shown == [f"{row[f'risk_at_{horizon}']:.0%}" for horizon in (2, 5, 8)]
        script = "risks => risks.map((risk) => Model.overTime(App.data.over_time.curve, risk))"
        expected = model.risk_model.incidence.risks(firsts[:, None])
        assert_allclose(page.evaluate(script, firsts.tolist()), expected, atol=1e-12)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        page.emulate_media(media="print")
        assert page.locator("#over-time svg").is_visible()
