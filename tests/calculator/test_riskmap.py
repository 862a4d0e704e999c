import numpy as np
import pytest
from support.calculators import answer, clinic_model, visit
from support.maps import screened, tree_run

import riskglass

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def run():
    return tree_run(screened())


def enter(page, patient):
    answer(page, **{name: str(patient[name]) for name in ("sex", "waist", "sbp", "dbp")})


def test_the_region_and_its_risk_are_pythons(page, tmp_path, run):
    patients = screened(400, seed=1)
    located = riskglass.risk_map(run).locate(patients)
    visit(page, tmp_path, run.risk_model, run.card)
    for row in located.drop_duplicates("region").index:
        enter(page, patients.loc[row])
        shown = page.evaluate("({...document.getElementById('risk-map').dataset})")
        assert int(shown["region"]) == located.region[row]
        risks = [float(shown["risk"]), page.evaluate("App.current().risks[0]")]
        assert np.allclose(risks, run.risk(patients.loc[[row]]).item(), rtol=0, atol=1e-12)


def test_visits_make_a_path_that_the_next_patient_does_not_inherit(page, tmp_path, run):
    visit(page, tmp_path, run.risk_model, run.card)
    for waist in (100, 92, 80):
        enter(page, {"sex": "male", "waist": waist, "sbp": waist + 35, "dbp": 75})
        page.get_by_role("button", name="Keep as a visit").click()
    assert len(page.locator("#risk-map polyline").get_attribute("points").split()) == 3
    assert page.locator("#risk-map-visits li").count() == 3
    page.locator("#clear").click()
    assert page.locator("#risk-map-visits li").count() == 0


def test_other_models_have_no_map(page, tmp_path):
    visit(page, tmp_path, clinic_model())
    assert page.locator("#panels > section").count() > 0
    assert page.locator("#risk-map").count() == 0
