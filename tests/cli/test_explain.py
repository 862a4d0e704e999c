import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from support.models import random_model, random_patients
from support.planted import ward, ward_run
from typer.testing import CliRunner

from riskglass.cli.app import app
from riskglass.core.errors import InputError
from riskglass.explain.file import Request
from riskglass.study.explain import write_explanations
from riskglass.study.model import Model

pytestmark = pytest.mark.filterwarnings("ignore::riskglass.RiskglassWarning")
PATIENTS = ward(30, seed=2)


@pytest.fixture
def explain(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PATIENTS.to_csv("new.csv", index=False)

    def run(*words, outcome="ill", figures=False):
        ward_run(outcome).save("m.riskglass", overwrite=True)
        words = ["explain", "m.riskglass", "new.csv", "--out", "out", *words]
        words += [] if figures else ["--no-figures"]
        return " ".join(CliRunner().invoke(app, words, catch_exceptions=False).stdout.split())

    return run


def test_every_row_is_explained_in_order(explain):
    said = explain()
    assert "Exact interventional Shapley values of the risk" in said
    assert "These files show single patients" in said
    values, risk = pd.read_csv("out/shap.csv"), ward_run().risk(PATIENTS)
    assert list(values) == ["code", "baseline", "waist", "sport", "pulse", "site", "risk"]
    np.testing.assert_allclose(values.risk, risk)
    np.testing.assert_allclose(values.iloc[:, 1:-1].sum(axis=1), risk)
    sentences = pd.read_csv("out/sentences.csv")
    assert sentences.code.tolist() == PATIENTS.code.tolist()
    assert sentences.explanation.tolist() == ward_run().describe(PATIENTS).tolist()
    assert sentences["flags"].notna().tolist() == PATIENTS.waist.isna().tolist()
    assert pd.read_csv("out/what_if.csv").what_if.tolist() == sentences.what_if.tolist()
    assert {risk.argmin() + 1, risk.argmax() + 1} < set(pd.read_csv("out/lime.csv").row)
    assert not Path("out/shap_standard_errors.csv").exists()


def test_all_of_a_background_is_used_and_log_odds_are_labelled(explain):
    others = ward(150, seed=3)
    others.to_csv("others.csv", index=False)
    assert "all 150 rows of others.csv" in explain(
        "--background", "others.csv", "--scale", "log-odds"
    )
    values, method = pd.read_csv("out/shap.csv"), json.loads(Path("out/method.json").read_text())
    np.testing.assert_allclose(values.baseline, logit(ward_run().risk(others)).mean())
    np.testing.assert_allclose(values.log_odds, logit(ward_run().risk(PATIENTS)))
    assert (method["scale"], method["background_size"], method["exact"]) == ("log-odds", 150, True)
    average = f"the background's average of {ward_run().risk(others).mean():.0%}"
    assert average in pd.read_csv("out/sentences.csv").explanation[0]


def test_a_multiclass_outcome_by_all_levels_or_by_one(explain):
    explain(outcome="stage")
    risk = ward_run("stage").risk(PATIENTS)
    np.testing.assert_allclose(pd.read_csv("out/shap.csv").risk, risk.to_numpy().ravel())
    explain("--level", "mild", "--threshold", "0.3", "--overwrite", outcome="stage")
    for name in ("shap", "what_if"):
        np.testing.assert_allclose(pd.read_csv(f"out/{name}.csv").risk, risk.risk_mild)


def test_sampled_values_come_with_their_standard_errors(tmp_path):
    risk_model = random_model(variables=20, trees=30, background=2)
    values = random_patients(risk_model.variables, 2, missing=0)
    frame = pd.DataFrame(values, columns=risk_model.variables.names)
    for name in frame.columns[2::3]:
        frame[name] = frame[name].map(dict(enumerate("abc")))
    frame.to_csv(tmp_path / "a.csv", index=False)
    model = Model(risk_model, ward_run().card)
    request = Request(tmp_path / "a.csv", background=tmp_path / "a.csv", figures=False)
    found = write_explanations(model, request, tmp_path / "out", overwrite=False)
    errors = pd.read_csv(tmp_path / "out/shap_standard_errors.csv")
    assert found.statement.startswith("Sampled")
    assert errors.to_numpy().max() > 0
    np.testing.assert_allclose(errors, found.sample.errors_for())


def test_the_page_has_the_chosen_patient_and_keeps_labels_as_text(explain):
    PATIENTS[:5].to_csv("new.csv", index=False)
    explain("--ids", "P0003", figures=True)
    page = Path("out/explanations.html").read_text(encoding="utf-8")
    assert "code P0003 (row 4)" in page
    assert "&lt;b&gt;now" in page
    assert "<b>now" not in page
    drawn = {path.stem for path in Path("out/figures").glob("*.png")}
    assert drawn == {"waterfall-row-4", "force-row-4", "lime-row-4"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--rows", "31"], "new.csv has no row 31. Its patients are rows 1 to 30"),
        (["--rows", "5-2"], "such as 1,4-6, not '5-2'"),
        (["--ids", "Q1"], "column 'code': no row has 'Q1'"),
        (["--keep", "stge"], "no column 'stge', which `keep` names. Did you mean 'stage'"),
        (["--modifiable", "wiast"], "Did you mean 'waist'"),
        (["--threshold", "20"], "between 0 and 1"),
        (["--level", "maybe"], "no risk for 'ill' = 'maybe'"),
        (["--out", "."], "which riskglass will not replace"),
    ],
)
def test_a_refusal_writes_nothing(explain, words, message):
    with pytest.raises(InputError, match=message):
        explain(*words)
    assert not Path("out").exists()


def test_earlier_results_are_kept(explain):
    explain()
    with pytest.raises(InputError, match="already exists"):
        explain()
    with pytest.raises(InputError, match="Writing out would destroy"):
        explain("--overwrite", "--background", "out/shap.csv")


@pytest.mark.slow
def test_the_whole_command_loads_no_training_library(explain):
    explain()
    script = (
        "import sys; from riskglass.cli.app import app\n"
        "app('explain m.riskglass new.csv --out all --rows 2'.split(), standalone_mode=False)\n"
        "assert not {'sklearn', 'xgboost', 'lightgbm'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
    drawn = {path.stem for path in Path("all/figures").glob("*.svg")}
    assert {"beeswarm", "heatmap", "ice", "force-row-2"} < drawn


def test_explanations_can_be_matched_by_line_when_the_file_has_an_empty_one(explain):
    lines = PATIENTS.head(3).to_csv(index=False).splitlines()
    Path("new.csv").write_text("\n".join([*lines[:2], "", *lines[2:]]))
    assert "Match results to the table by line" in explain("--rows", "2")
    for name in ("shap", "sentences", "what_if"):
        assert pd.read_csv(f"out/{name}.csv").line.tolist() == [2, 4, 5]
    page = Path("out/explanations.html").read_text(encoding="utf-8")
    assert f"code {PATIENTS.code[1]} (row 2)" in page


def test_groups_and_conditional_values_add_up_to_the_risk(explain):
    PATIENTS[:4].to_csv("new.csv", index=False)
    risk = ward_run().risk(PATIENTS[:4])
    for words in ([], ["--conditional"]):
        said = explain("--groups", "habits=waist,sport", "--overwrite", *words)
        assert f"{'Sampled conditional' if words else 'Exact interventional'} Shapley" in said
        values = pd.read_csv("out/shap.csv")
        assert list(values) == ["code", "baseline", "habits", "pulse", "site", "risk"]
        np.testing.assert_allclose(values.iloc[:, 1:-1].sum(axis=1), risk)
        named = {"habits": ["waist", "sport"]}
        own = ward_run().explain(PATIENTS[:4], groups=named, conditional=bool(words))
        np.testing.assert_allclose(values.habits, own.values.habits)
    assert f"habits (Waist {PATIENTS.waist[0]:g} cm, " in Path("out/sentences.csv").read_text(
        "utf-8"
    )
    assert "No predictors are correlated" in explain("--groups", "auto", "--overwrite")
    with pytest.raises(InputError, match="as in size=waist,bmi"):
        explain("--groups", "waist,sport", "--overwrite")


@pytest.mark.parametrize("options", [{"groups": "auto"}, {"conditional": True}], ids=str)
def test_a_model_with_no_stored_correlations_takes_them_from_the_background(options):
    model = Model(ward_run().risk_model, ward_run().card.model_copy(update={"copula": None}))
    with pytest.raises(InputError, match="does not store how its predictors are correlated"):
        model.explain(PATIENTS[:2], **options)
    with pytest.raises(InputError, match=r"needs 20 patients or more\. It has 10"):
        model.explain(PATIENTS[:2], PATIENTS[:10], **options)
    found = model.explain(PATIENTS[:2], PATIENTS.assign(pulse=PATIENTS.waist - 20), **options)
    assert ("waist + pulse" in found.values) == ("groups" in options)
    assert found.additivity_error < 1e-9


def test_a_recalibrated_model_has_the_correlations_of_its_new_cohort():
    others = ward(150, seed=3)
    others["pulse"] = others.waist.round() - 20
    model = ward_run().validate(others, update="intercept").updated
    assert "waist + pulse" in model.explain(PATIENTS[:2], groups="auto").values
    with pytest.raises(InputError, match="named lists"):
        model.explain(PATIENTS[:2], groups={"size": "waist"})
