"""A column of risks or points, judged with no model."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from support.follow_up import SETTINGS, simulated, true_risk
from support.oracles import from_r, reference_patients
from typer.testing import CliRunner

import riskglass
from riskglass.cli.app import app

PATIENTS = reference_patients()[["y", "bold", "age"]].assign(percent=lambda rows: 100 * rows.bold)


def with_points(rows=1000):
    rng = np.random.default_rng(0)
    points = rng.binomial(10, 0.3, rows)
    return pd.DataFrame({"points": points, "ill": 1 * (rng.random(rows) < expit(points / 2 - 3))})


@pytest.mark.parametrize("score", ["bold", "percent:%"])
def test_risks_get_the_figures_of_r_on_either_scale(score):
    found, expected = riskglass.validate_score(PATIENTS, score, "y"), from_r("binary")["bold"]
    for name in ("auroc", "observed_over_expected"):
        assert found.validated[name].estimate == pytest.approx(expected[name])
    slope = found.validated["calibration_slope"].estimate
    assert slope == pytest.approx(expected["calibration_slope"][0])


@pytest.mark.parametrize(
    ("score", "settings", "message"),
    [
        ("percent", {}, "may hold percentages or points"),
        ("percent:probability", {}, "outside 0 to 1"),
        ("bold", {"threshold": 20}, "own scale"),
        ("y", {}, "both the score and the outcome"),
        ("bold", {"added": ["percent"]}, "without 'added'"),
    ],
)
def test_what_could_be_misread_is_refused(score, settings, message):
    with pytest.raises(riskglass.InputError, match=message):
        riskglass.validate_score(PATIENTS, score, "y", **settings)


def test_percentages_that_are_all_under_one_are_not_taken_for_shares():
    rng = np.random.default_rng(0)
    risk = rng.uniform(0.1, 0.9, 4000)
    rare = pd.DataFrame({"risk": risk, "ill": 1 * (rng.random(4000) < risk / 100)})
    with pytest.raises(riskglass.InputError, match="wrong scale"):
        riskglass.validate_score(rare, "risk", "ill")


def test_a_risk_that_was_rounded_to_zero_does_not_wreck_the_slope():
    rounded = PATIENTS.assign(bold=PATIENTS.bold.round(1))
    found = riskglass.validate_score(rounded, "bold", "y")
    assert found.validated["calibration_slope"].estimate > 0.25
    assert any("exactly 0" in each.message for each in found.findings)


@pytest.mark.parametrize("sign", [1, -1])
def test_points_get_the_observed_risk_at_each_total_and_no_calibration(sign):
    table = with_points()
    signed = table.assign(points=sign * table.points)
    found = riskglass.validate_score(signed, "points", "ill", threshold=4 * sign)
    assert set(found.validated) == {"auroc", "sensitivity", "specificity"}
    area, cases = roc_auc_score(table.ill, table.points), table.points[table.ill == 1]
    assert found.validated["auroc"].estimate == pytest.approx(area)
    assert found.validated["sensitivity"].estimate == pytest.approx((cases >= 4).mean())
    totals = found.tables["totals"].set_index("Points")
    assert totals["Observed risk"][f"{3 * sign}".replace("-", "−")] == pytest.approx(
        table.ill[table.points == 3].mean()
    )
    assert (totals.n.sum(), totals.Events.sum()) == (len(table), table.ill.sum())
    assert not set(range(1, 5)) & {*totals.Events, *(totals.n - totals.Events)}
    assert "no calibration" in found.verdict.headline
    assert list(found.private_tables["points"]) == ["line", "outcome", "called", "points"]


@pytest.mark.slow
def test_true_risks_of_a_censored_event_are_calibrated_and_their_totals_unbiased():
    table = simulated(3000)
    table = table.assign(
        risk=true_risk(table, 5), points=(table.marker > 0) + 2 * (table.score > 0)
    )
    ratio = riskglass.validate_score(table, "risk", "status", **SETTINGS).validated
    assert ratio["observed_over_expected"].low < 1 < ratio["observed_over_expected"].high
    bands = riskglass.validate_score(table, "points", "status", **SETTINGS).external.score.totals
    observed = [band.observed.estimate for band in bands]
    assert observed == pytest.approx(table.groupby("points").risk.mean().tolist(), abs=0.045)


@pytest.mark.slow
def test_the_command_writes_no_figure_that_takes_points_for_risks(tmp_path):
    with_points().to_csv(table := tmp_path / "patients.csv", index=False)
    words = ["validate", str(table), "--score", "points", "--outcome", "ill"]
    assert CliRunner().invoke(app, [*words, "--out", str(tmp_path / "out")]).exit_code == 0
    text = (tmp_path / "out/results.json").read_text()
    assert json.loads(text)["external"]["score"]["scale"] == "points"
    assert not [name for name in ("brier", "calibration_slope", "log_loss") if name in text]
    assert (tmp_path / "out/figures/totals.png").exists()
