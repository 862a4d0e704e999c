"""A published equation through every command."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from support.serving import client_of
from typer.testing import CliRunner

import riskglass
from riskglass.calculator.page import calculator_page
from riskglass.cli.app import app
from riskglass.study.upkeep.starting import start_registry
from riskglass.study.upkeep.tending import keep_up
from riskglass.web.service.api import model_app

EQUATION = Path(__file__).parents[1] / "model" / "saved" / "equation.toml"
pytestmark = pytest.mark.filterwarnings("ignore::riskglass.RiskglassWarning")


def log_odds(table):
    return (
        -3.2
        + 0.57 * (table["size"] == "large")
        + 0.3 * table.nodes.fillna(2).clip(upper=19)
        - 1.1 * np.log(table.chol / 50)
        + 0.06 * (table.age - 55)
        + 0.4 * ((table.age >= 65) & (table["size"] != "small"))
    )


def patients(rows=400, seed=0):
    """Their log-odds are higher than the equation's by 1. The first three have no HDL."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "size": rng.choice(["small", "medium", "large"], rows),
            "nodes": np.where(rng.random(rows) < 0.1, np.nan, rng.geometric(0.2, rows)),
            "chol": rng.lognormal(np.log(50), 0.2, rows).round(1),
            "age": rng.integers(30, 81, rows),
        }
    )
    table["ill"] = (rng.random(rows) < expit(log_odds(table) + 1)).astype(int)
    table.loc[:2, "chol"] = np.nan
    return table


@pytest.fixture(scope="module")
def model():
    return riskglass.import_equation(EQUATION)


@pytest.fixture(scope="module")
def validation(model):
    return model.validate(patients(), update="intercept")


def command(*words):
    result = CliRunner().invoke(app, [*map(str, words)], catch_exceptions=False)
    assert result.exit_code == 0, result.output


def test_the_commands_give_the_equations_risks(tmp_path):
    table, folder, data = patients(40), tmp_path / "model", tmp_path / "patients.csv"
    table.to_csv(data, index=False)
    command("import", EQUATION, "--out", folder)
    command("predict", folder, data, "--out", tmp_path / "risks.csv")
    found = pd.read_csv(tmp_path / "risks.csv")
    np.testing.assert_allclose(found.risk, expit(log_odds(table)), atol=1e-6)
    assert list(found) == ["risk", "flags"]
    assert found["flags"][:3].str.contains(r"no risk\..*chol: missing").all()
    assert found["flags"][table.nodes.isna()].str.contains("nodes: missing, assumed to be 2").all()
    assert not found["flags"].str.contains("imputed").any()


@pytest.mark.slow
def test_the_commands_write_their_reports(tmp_path):
    table, folder, data = patients(), tmp_path / "model", tmp_path / "patients.csv"
    table.to_csv(data, index=False)
    command("import", EQUATION, "--out", folder)
    command("explain", folder, data, "--background", data, "--out", tmp_path / "why")
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "why/shap.csv").risk, expit(log_odds(table)), atol=1e-6
    )
    command("validate", folder, data, "--update", "slope", "--out", tmp_path / "checked")
    report = (tmp_path / "checked/report.html").read_text(encoding="utf-8")
    assert "a published equation (A made-up paper)" in report
    assert not [words for words in ("in development", "were imputed") if words in report.lower()]
    results = json.loads((tmp_path / "checked/results.json").read_bytes())
    assert (results["cohort"]["rows_read"], results["cohort"]["rows_used"]) == (400, 397)


def test_another_unit_or_coding_stops_the_batch(model):
    table = patients()
    with pytest.raises(riskglass.InputError, match="mmol/L"):
        model.risk(table.assign(chol=table.chol / 38.67))
    with pytest.raises(riskglass.InputError, match="It knows the levels"):
        model.risk(table.assign(size=table["size"].map({"small": 1, "medium": 2, "large": 3})))


def test_explanations_need_a_background_and_then_add_up(model):
    table = patients(30)
    with pytest.raises(riskglass.InputError, match=r"stores no background.*recalibrate"):
        model.explain(table)
    values, risk = model.explain(table, background=table).values, expit(log_odds(table))
    np.testing.assert_allclose(values.sum(axis=1, skipna=False), risk - risk.mean(), atol=1e-9)


def test_a_validation_judges_the_rows_that_have_a_risk(validation):
    table = patients().dropna(subset="chol")
    risk = expit(log_odds(table))
    assert validation.validated["auroc"].estimate == pytest.approx(roc_auc_score(table.ill, risk))
    ratio = validation.validated["observed_over_expected"].estimate
    assert ratio == pytest.approx(table.ill.mean() / risk.mean())
    called = risk[table.ill == 1] >= validation.results.threshold.risk
    assert validation.validated["sensitivity"].estimate == pytest.approx(called.mean())


def test_recalibration_gives_it_a_cohort_and_it_still_imputes_nothing(validation, tmp_path):
    validation.updated.save(tmp_path / "model")
    updated, table = riskglass.load(tmp_path / "model"), patients()
    assert updated.card.provenance == "recalibrated"
    risk = updated.risk(table)
    assert risk.isna().sum() == 3
    assert risk.mean() == pytest.approx(table.ill[3:].mean(), abs=1e-6)
    assert updated.explain(table.head()).values.notna().all(axis=1).sum() == 2
    assert not updated.monitor(patients(seed=1)).drifted
    assert updated.monitor(patients(seed=1).assign(age=lambda t: t.age // 2 + 40)).drifted
    assert "Before recalibration" not in str(updated.card.findings)
    with pytest.raises(riskglass.InputError, match="fitted or recalibrated on"):
        updated.validate(table)
    assert start_registry(tmp_path / "registry", updated, trained_on=[table]).trained_on(1)


def test_the_calculator_says_where_it_came_from(model, validation):
    page = calculator_page(model.risk_model, model.card)
    assert "(A made-up paper). It has not been validated here" in page
    assert "Telling patients apart" not in page
    assert "Do not rely on this model" not in page
    page = calculator_page(validation.updated.risk_model, validation.updated.card)
    assert "(A made-up paper), and then recalibrated" in page


def test_what_needs_a_cohort_is_refused_with_the_way_round(model, tmp_path):
    with pytest.raises(riskglass.InputError, match=r"published equation.*recalibrate"):
        model.monitor(patients())
    registry = start_registry(tmp_path / "registry", model)
    assert registry.load().card.provenance == "published"
    with pytest.raises(riskglass.InputError, match=r"published equation.*recalibrate"):
        keep_up(registry, patients())


def test_the_service_gives_a_risk_or_says_why_not(model):
    client = client_of(model_app(model))
    patient = {"size": "large", "nodes": None, "chol": 50, "age": 55}
    answer = client.post("/predict", json={"patient": patient}).json()
    assert answer["risk"] == pytest.approx(expit(-3.2 + 0.57 + 0.6))
    assert answer["flags"] == ["nodes: missing, assumed to be 2"]
    assert client.post("/predict", json={"patient": patient | {"age": None}}).json()["risk"] is None
    refused = client.post("/explain", json={"patient": patient})
    assert (refused.status_code // 100, "no background" in refused.text) == (4, True)
    assert "not tested it" in client.get("/model").json()["cautions"][0]
    assert client.get("/docs").status_code == 200


def test_an_event_with_a_name_of_its_own_is_found_in_a_table(tmp_path, validation):
    (tmp_path / "named.toml").write_text('event = "dead"\n' + EQUATION.read_text())
    table = patients().assign(ill=lambda t: t.ill.map({0: "alive", 1: "dead"}))
    found = riskglass.import_equation(tmp_path / "named.toml").validate(table)
    assert found.validated["auroc"] == validation.validated["auroc"]


@pytest.mark.slow
def test_a_recalibrated_equation_can_be_challenged_by_a_new_fit(validation, tmp_path):
    card = validation.updated.card
    quick = card.settings | {"search": {"effort": "quick", "learners": ["ridge"]}}
    served = replace(validation.updated, card=card.model_copy(update={"settings": quick}))
    registry = start_registry(tmp_path / "registry", served, trained_on=[patients()])
    later = pd.concat([patients(), patients(seed=1), patients(seed=2)], ignore_index=True)
    found = keep_up(registry, later, min_events=20, jobs=1)
    assert found.retraining.status == "not-better", found.retraining.message
    assert np.isfinite(found.retraining.decision.contest.served["log_loss"].estimate)


def test_a_yes_or_no_column_takes_0_and_1_but_not_1_and_2(tmp_path):
    (tmp_path / "smoking.toml").write_text(
        'outcome = "ill"\nlink = "logit"\nintercept = 0\n'
        'columns.smoker.levels = ["no", "yes"]\n[terms]\n"smoker == \'yes\'" = 1\n'
    )
    model, table = riskglass.import_equation(tmp_path / "smoking.toml"), patients(40)
    np.testing.assert_allclose(model.risk(table.assign(smoker=table.ill)), expit(table.ill))
    with pytest.raises(riskglass.InputError, match="It knows the levels"):
        model.risk(table.assign(smoker=table.ill + 1))
