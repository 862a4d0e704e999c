"""A published Cox model, against R and against its own formula."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support.calculators import answer
from support.enumeration import brute_force
from support.follow_up import simulated
from support.oracles import oracle
from support.serving import client_of

import riskglass
from riskglass.model.riskmodel import Background
from riskglass.web.service.api import model_app

pytestmark = pytest.mark.filterwarnings("ignore::riskglass.RiskglassWarning")
HEAD = 'outcome = "status"\nfollow_up = "years"\nlink = "cox"\nhorizon = 5\n'
SMALL = HEAD + 'event = "relapse"\nbaseline_survival = 0.8\n[terms]\nmarker = 0.45\nscore = 0.2\n'
# "Assessing Performance and Clinical Usefulness in Prediction Models With Survival Outcomes".
# The last term is a restricted cubic spline with knots at 0, 1 and 9 nodes.
ROTTERDAM = """baseline_survival = {baseline}
[columns]
size = {{ levels = ["small", "medium", "large"] }}
[terms]
"size == 'medium'" = {sizemedium}
"size == 'large'" = {sizelarge}
grade3 = {grade3}
"min(nodes, 19)" = {nodes2}
"({n} ** 3 - 9 / 8 * max({n} - 1, 0) ** 3 + max({n} - 9, 0) ** 3 / 8) / 81" = {nodes3}
"""


def imported(folder, text):
    (folder / "equation.toml").write_text(text)
    riskglass.import_equation(folder / "equation.toml", out=folder / "model")
    return riskglass.load(folder / "model")


def formula(table):
    return 1 - 0.8 ** np.exp(0.45 * table.marker + 0.2 * table.score)


def test_the_rotterdam_model_validates_as_in_r(shared, tmp_path):
    r = oracle(shared, "followup")["one_event"]
    numbers = r["cox_efron"]["coefficient"] | {"baseline": r["survival_at_5_with_all_terms_zero"]}
    model = imported(tmp_path, HEAD + ROTTERDAM.format(n="min(nodes, 19)", **numbers))
    table = pd.read_csv(shared / "data" / "followup" / "breast_test.csv")
    theirs = pd.read_csv(shared / "reference" / "oracles" / "followup_predictions.csv")
    assert_allclose(model.risk(table), theirs.risk, atol=1e-8)
    found = model.validate(table.assign(nodes_only=theirs.risk_nodes_only), compare="nodes_only")
    ours = found.validated | {
        "cox_slope": found.results.curves.classes[0].calibration.cox_slope,
        "gain": found.external.scores[0].comparison.differences["auroc"],
    }
    slope, brier, gain = r["calibration_slope"], r["brier"][1], r["auc_contrast"][0]
    expected = {
        "observed_risk": (r["observed_risk"], None),
        "observed_over_expected": (r["observed_over_expected"], None),
        "scaled_brier": (brier["IPA"], None),
        "brier": (brier["Brier"], brier["se"]),
        "auroc": (r["auc"][0]["AUC"], r["auc"][0]["se"]),
        "gain": (-gain["delta.AUC"], gain["se"]),
        "c_index": tuple(r["harrell_c"].values()),
        "uno_c": tuple(r["uno_c"].values()),
        "cox_slope": (slope["coefficient"]["cll"], slope["se"]["cll"]),
    }
    for name, (value, error) in expected.items():
        assert ours[name].estimate == pytest.approx(value, abs=1e-6), name
        if error:
            assert (ours[name].high - ours[name].low) / 3.92 == pytest.approx(error, rel=0.03), name
    curves = found.results.curves.classes[0]
    assert curves.calibration.spline_ici == pytest.approx(r["ici_rcs3"], abs=1e-4)
    benefits = {row.threshold: row.vickers_net_benefit / 1000 for row in curves.thresholds}
    for point in r["decision_curve"][2:]:
        assert benefits[point["threshold"]] == pytest.approx(point["net_benefit"])
    assert found.results.follow_up.median == round(r["median_follow_up_reverse_km"], 1)


def test_risks_and_contributions_are_those_of_the_formula(tmp_path):
    model, table = imported(tmp_path, SMALL), simulated(20)[["marker", "score"]] * 4
    assert_allclose(model.risk(table), formula(table), rtol=1e-13)
    expected = brute_force(
        lambda rows: formula(pd.DataFrame(rows, columns=table.columns)).to_numpy(),
        table.to_numpy(),
        Background.of(table.to_numpy()),
    )
    assert_allclose(model.explain(table, table).values, expected[..., 0], atol=1e-10)


@pytest.mark.slow
def test_recalibration_finds_the_true_cox_model_and_its_curve(tmp_path):
    table = simulated(4000).assign(score=0.0)
    rng = np.random.default_rng(1)
    hazard = 0.08 * np.exp(0.9 * table.marker)
    event, lost = rng.exponential(1 / hazard), rng.exponential(10, len(table))
    table = table.assign(
        years=np.minimum(event, lost), status=np.where(event < lost, "relapse", "alive")
    )
    found = imported(tmp_path, SMALL).validate(table, update="slope")
    assert found.external.update.slope == pytest.approx(2, abs=0.15)
    risks, curve = found.updated.risk(table), found.updated.risk_model.incidence
    assert (risks + np.expm1(-5 * hazard)).abs().mean() < 0.015
    truth = [-np.expm1(-time * hazard).mean() for time in curve.times]
    assert len(truth) == 10
    assert_allclose(curve.risks(risks.to_numpy()[:, None]).mean(axis=0), truth, atol=0.02)


def test_codes_1_and_2_are_not_taken_for_an_event_and_a_competing_one(tmp_path):
    model = imported(tmp_path, SMALL.replace('"relapse"', "1\ncompeting = 2"))
    table = simulated(200)
    with pytest.raises(riskglass.InputError, match="codes may mean something else"):
        model.validate(table.assign(status=1 + (table.status == "relapse")))


def test_fhir_is_refused_without_a_unit_of_time(tmp_path):
    client = client_of(model_app(imported(tmp_path, SMALL.replace('"years"', '"time"'))))
    body = {"subject": "Patient/1", "patient": {"marker": 0, "score": 0}}
    refused = client.post("/fhir/RiskAssessment", json=body)
    assert (refused.status_code, "unit of its horizons" in refused.text) == (422, True)


@pytest.mark.browser
def test_the_calculator_follows_the_formula(page, tmp_path):
    imported(tmp_path, SMALL)
    page.goto((tmp_path / "model" / "calculator.html").as_uri())
    answer(page, marker="1.5", score="-2")
    expected = formula(pd.Series({"marker": 1.5, "score": -2}))
    assert page.evaluate("App.current().risks[0]") == pytest.approx(expected, rel=1e-12)
    assert "Baseline survival" in page.locator("#equation").inner_text()


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("horizon = 5\n", "", "needs horizon"),
        ("0.8", "80", "baseline_survival"),
        ("horizon = 5\n", "horizon = 5\nintercept = 1\n", "takes no intercept"),
        ('"cox"', '"logit"\nintercept = 1', "takes no baseline_survival"),
        ("score =", "years =", "is the follow-up"),
        ("horizon = 5\n", 'horizon = 5\ncompeting = "relapse"\n', "is the event"),
    ],
)
def test_a_faulty_cox_equation_is_refused(tmp_path, old, new, says):
    with pytest.raises(riskglass.InputError, match=says):
        imported(tmp_path, SMALL.replace(old, new))
    assert not (tmp_path / "model").exists()
