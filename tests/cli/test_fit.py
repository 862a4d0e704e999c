import json
import subprocess
import sys
import tomllib
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from support.clinic import clinic

from riskglass.cli.app import main
from riskglass.learners.catalogue import LEARNERS

QUICK = ("--learners", "ridge", "--effort", "quick", "--jobs", "1")


def riskglass(*arguments):
    """The exit status of the command, run in this process."""
    command = ["riskglass", *map(str, arguments)]
    with patch.object(sys, "argv", command), pytest.raises(SystemExit) as left:
        main()
    return left.value.code


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    patients = clinic(300)
    patients.loc[:3, "ill"] = None
    patients.assign(treated_after=patients.ill).to_csv(folder / "patients.csv", index=False)
    assert (
        riskglass(
            "fit", folder / "patients.csv", "--outcome", "ill", "--out", folder / "run", *QUICK
        )
        == 0
    )
    return folder / "run"


def test_the_results_have_the_documented_shape(run):
    results = json.loads((run / "results.json").read_text())
    events = (clinic(300).ill[4:] == "yes").sum()
    assert results["outcome"].items() >= {"name": "ill", "event": "yes"}.items()
    assert (
        results["cohort"].items() >= {"rows_read": 300, "rows_used": 296, "events": events}.items()
    )
    assert results["predictors"] == ["age", "sex", "bmi", "marker", "smoking"]
    for name in ("auroc", "log_loss", "brier", "calibration_slope", "sensitivity", "mcc"):
        assert results["validated"][name]["low"] < results["validated"][name]["estimate"]
        assert results["validated"][name]["high"] > results["validated"][name]["estimate"]
    assert ("outcome-leak", ["treated_after"]) in [
        (f["code"], f["columns"]) for f in results["findings"]
    ]


def test_fitting_the_study_file_again_gives_the_same_model_file(run, tmp_path):
    assert riskglass("fit", run / "study.toml", "--out", tmp_path / "again", "--jobs", "1") == 0
    for name in ("model.riskglass", "results.json"):
        assert (tmp_path / "again" / name).read_bytes() == (run / name).read_bytes()


def test_predict_writes_a_row_for_each_row_and_spares_existing_files(run, tmp_path, capsys):
    data, out = run.parent / "patients.csv", tmp_path / "risks.csv"
    assert riskglass("predict", run / "model.riskglass", data, "--out", out) == 0
    assert roc_auc_score(clinic(300).ill, pd.read_csv(out).risk) > 0.65
    assert riskglass("predict", run, data, "--out", out) == 2
    assert riskglass("predict", run, data, "--out", data, "--overwrite") == 2
    assert "would destroy" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "--outcome"),
        (("--outcome", "il"), "Did you mean 'ill'"),
        (("--outcome", "bmi"), "continuous"),
        (("--outcome", "sex"), "--event"),
        (("--outcome", "ill", "--learners", "ridge,tree"), "no learner 'tree'"),
        (("--outcome", "ill", "--time-budget", "0.01"), "time budget"),
    ],
)
def test_a_fault_in_the_input_is_one_message_and_status_2(
    run, tmp_path, capsys, arguments, message
):
    assert riskglass("fit", run.parent / "patients.csv", "--out", tmp_path / "run", *arguments) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert not list(tmp_path.iterdir())


def test_an_existing_run_is_refused_before_any_work(run, capsys):
    assert riskglass("fit", "no-such-file.csv", "--outcome", "ill", "--out", run) == 2
    assert "already exists" in capsys.readouterr().err


def test_a_run_never_replaces_the_table_that_it_reads(tmp_path, capsys):
    data = tmp_path / "private" / "patients.csv"
    data.parent.mkdir()
    clinic().to_csv(data, index=False)
    assert riskglass("fit", data, "--outcome", "ill", "--out", tmp_path, "--overwrite") == 2
    assert "would destroy" in capsys.readouterr().err
    assert data.exists()


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "riskglass", "fit", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in shown.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "scipy", "matplotlib", "sklearn", "numba"}
    assert all(name in shown.stdout for name in LEARNERS)


@pytest.mark.slow
def test_a_run_cut_short_by_its_budget_is_replayed_exactly(run, tmp_path):
    study = tmp_path / "study.toml"
    study.write_text(
        f"data = '{run.parent / 'patients.csv'}'\noutcome = 'ill'\n"
        "[search]\neffort = 'quick'\nlearners = ['ridge', 'forest']\n"
        "grids.forest.trees = [1000000]\n"
    )
    # Ample for ridge on a busy machine, and never enough for the forest.
    budget = ("--time-budget", "60", "--jobs", "1")
    assert riskglass("fit", study, "--out", tmp_path / "first", *budget) == 0
    recorded = tomllib.loads((tmp_path / "first" / "study.toml").read_text())
    assert recorded["search"]["finished"] == ["Ridge logistic regression"]
    assert riskglass("fit", tmp_path / "first" / "study.toml", "--out", tmp_path / "second") == 0
    first, second = ((tmp_path / n / "model.riskglass").read_bytes() for n in ("first", "second"))
    assert first == second


@pytest.mark.slow
def test_mets_korea_comes_within_a_hundredth_of_the_best_peer(shared, tmp_path):
    train, test = (
        shared / "data" / "bench" / f"mets_korea_{part}.csv" for part in ("train", "test")
    )
    assert (
        riskglass("fit", train, "--outcome", "mets", "--effort", "quick", "--out", tmp_path / "run")
        == 0
    )
    assert riskglass("predict", tmp_path / "run", test, "--out", tmp_path / "risks.csv") == 0
    risk, event = pd.read_csv(tmp_path / "risks.csv").risk, pd.read_csv(test).mets == "yes"
    assert roc_auc_score(event, risk) > 0.884 - 0.01
    assert np.mean(risk) == pytest.approx(event.mean(), abs=0.015)
