"""SCORE2 and Framingham as models, against the columns that `derive` gives."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support.calculators import answer

import riskglass
from riskglass.clinical.cardiovascular import EQUATIONS

pytestmark = pytest.mark.filterwarnings("ignore::riskglass.RiskglassWarning")
IN_MMOL = {"cholesterol": "cholesterol:mmol/L", "hdl": "hdl:mmol/L"}


def adults(rows=200):
    rng = np.random.default_rng(0)
    answers = {
        name: rng.choice(["no", "yes"], rows) for name in ("smoker", "diabetes", "bp_treated")
    }
    table = pd.DataFrame(answers).assign(
        sex=rng.choice(["F", "M"], rows),
        age=rng.integers(25, 90, rows),
        sbp=rng.integers(100, 180, rows).astype(float),
        cholesterol=rng.uniform(3.5, 8, rows).round(1),
        hdl=rng.uniform(0.8, 2.2, rows).round(1),
        bmi=rng.uniform(19, 38, rows).round(1),
    )
    table.loc[::17, "sbp"] = np.nan
    return table


@pytest.mark.parametrize("name", EQUATIONS)
def test_a_named_model_agrees_with_derive_on_every_risk_and_every_gap(name):
    table, model = adults(), riskglass.load(name)
    risk = model.risk(table, map={k: v for k, v in IN_MMOL.items() if k in model.predictors})
    derived = riskglass.derive(table, add=name)[name]
    assert 50 < risk.notna().sum() < len(table) - 20
    assert_allclose(100 * risk, derived, atol=0.051)


def test_score2_is_explained_although_a_mixture_of_two_patients_may_not_be_covered():
    table, model = adults(30), riskglass.load("SCORE2_high")
    found, risk = model.explain(table, table, jobs=1), model.risk(table)
    assert ((table.diabetes == "yes") & risk.notna()).any()
    assert_allclose(found.values.sum(axis=1, min_count=1) + found.baseline[0], risk, atol=1e-9)
    assert "no known cardiovascular disease" in model.predict(table).table.caution[0]


def test_score2_needs_its_region():
    with pytest.raises(riskglass.InputError, match="score2_very_high"):
        riskglass.load("score2")


@pytest.mark.slow
def test_recalibration_finds_a_doubled_hazard_and_still_covers_the_same_people(tmp_path):
    table, model = adults(4000), riskglass.load("score2_low")
    risk, rng = model.risk(table), np.random.default_rng(1)
    years = rng.exponential(10 / (-2 * np.log1p(-risk.fillna(0.1))))
    table = table.assign(years=years.clip(0.01, 12).round(2), cvd_event=1 * (years < 12))
    model.validate(table, update="intercept", out=tmp_path / "out")
    updated = riskglass.load(tmp_path / "out").risk(table)
    assert_allclose(np.log1p(-updated) / np.log1p(-risk), risk * 0 + 2, rtol=0.12)


@pytest.mark.browser
def test_the_calculator_gives_the_same_risk_and_none_where_score2_has_none(page, tmp_path):
    model = riskglass.import_equation("score2_low", out=tmp_path / "score2")
    page.goto((tmp_path / "score2/calculator.html").as_uri())
    patient = {"sex": "male", "age": "50", "smoker": "yes", "diabetes": "no", "sbp": "140"}
    patient |= {"cholesterol": "5.5", "hdl": "1.3"}
    titles = {each.name: each.title for each in model.schema.predictors}
    answer(page, **{titles[name]: text for name, text in patient.items()})
    risk = page.evaluate("App.current().risks[0]")
    # The example in the abstract of the SCORE2 paper.
    assert risk == pytest.approx(0.059, abs=5e-4)
    assert risk == pytest.approx(model.risk(pd.DataFrame([patient]))[0], rel=1e-12)
    assert not page.locator("#equation").count()
    answer(page, **{titles["diabetes"]: "yes"})
    assert page.evaluate("App.current()") is None
