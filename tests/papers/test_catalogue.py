"""Every study whole, by its documented command: each section and variant, on fewer people."""

import json
import re
import shutil
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import riskglass
from riskglass.analyses import contrasts
from riskglass.cli.app import app
from riskglass.papers import catalogue
from riskglass.papers.catalogue import study_file, study_tables
from riskglass.spec.file import read_plan
from riskglass.training import selection

pytestmark = pytest.mark.slow
PAGES = Path(__file__).parents[2] / "docs/studies"
FEWER_FOLDS = {"validation": {"folds": 3}, "as_published": {"repeats": 1}}


def files_on_page(name, *, without):
    """The run's files that the study's page names, but for lines about options not given."""
    lines = (PAGES / f"{name}.md").read_text("utf-8").splitlines()
    text = " ".join(line for line in lines if not any(option in line for option in without))
    return set(re.findall(r"`((?:figures|tables|private)/[\w.-]+)`", text))


@pytest.fixture
def study(shared, tmp_path, monkeypatch):
    def run(name, *, rows, more=None, **sections):
        tables, folder = {}, tmp_path / "run"

        def sampled(*arguments, **options):
            tables.update(study_tables(*arguments, **options))
            return {f: t.sample(min(rows, len(t)), random_state=0) for f, t in tables.items()}

        monkeypatch.setattr(catalogue, "study_tables", sampled)
        monkeypatch.setattr(catalogue, "run_study", partial(catalogue.run_study, **sections))
        command = ["study", name, "--data", shared / "data/cdc", "--out", folder]
        command += ["--effort", "quick", "--jobs", 1]
        if more:
            command += ["--more", shared / "data" / more]
        done = CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False)
        assert done.exit_code == 0
        written, replay = read_plan(study_file(name)), read_plan(folder / "study.toml")
        assert Path(replay.data) == (folder / "private" / Path(written.data).name).resolve()
        for section in ("steps", "contrasts", "one_at_a_time", "factors", "describe"):
            assert getattr(replay, section) == getattr(written, section)
        results = json.loads((folder / "results.json").read_text("utf-8"))
        assert "candidate-failed" not in {finding["code"] for finding in results["findings"]}
        ran = {each["name"] for each in results.get("variants", ())}
        skipped = [each.name for each in written.variants if each.name not in ran]
        said = " ".join(done.output.split())
        assert ("Not run: " in said) == bool(skipped)
        assert all(f"'{each}'" in said for each in skipped)
        named = files_on_page(name, without=["--engines"] if more else ["--engines", "--more"])
        assert [file for file in sorted(named) if not (folder / file).exists()] == []
        return SimpleNamespace(
            named=named,
            tables=tables,
            folder=folder,
            results=results,
            figures={path.stem for path in (folder / "figures").iterdir()},
            skipped=skipped,
            said=said,
        )

    return run


def test_each_study_has_a_whole_run_here():
    assert all(f"test_{name.replace('-', '_')}" in globals() for name in catalogue.studies())


def test_mets_dental(study):
    few = {"forest": {"trees": [20]}, "extra_trees": {"trees": [20]}, "mlp": {"epochs": [20]}}
    few |= {name: {"rounds": [40]} for name in ("xgboost", "gradient_boosting")}
    run = study("mets-dental", rows=600, search={"grids": few}, **FEWER_FOLDS)
    assert run.tables["dental.csv"].dmft.max() == 28
    assert not run.skipped
    assert len(run.named) > 15
    for importance in run.results["compare"]["leaders"]["importance"].values():
        assert importance["cv_risk"] > max(importance["dmft"], importance["cpi"])
    assert run.results["variants"][1]["against_main"]["differences"]["auroc"]["estimate"] < 0


def test_mets_checkup(study):
    few = {"forest": {"trees": [20]}, "xgboost": {"rounds": [60], "learning_rate": [0.2]}}
    run = study("mets-checkup", rows=400, search={"grids": few}, **FEWER_FOLDS)
    table = run.tables["checkup.csv"]
    labels = riskglass.derive(table, add="mets_atp3_2005").mets_atp3_2005
    assert (len(labels), (labels == "yes").sum()) == (2406 + 2119 + 2198, 944 + 776 + 808)
    assert np.ptp(table.groupby("cycle").rdw.median()) < 0.15
    assert not run.skipped
    assert len(run.named) > 10
    assert len(run.results["compare"]["pairs"]) == 3
    assert len({row["predictor"] for row in run.results["explained"]["dependence"]}) == 10
    assert "accuracy" in pd.read_csv(run.folder / "tables/figure_elimination.csv")
    assert run.results["variants"][0]["against_main"]["differences"]["auroc"]["high"] < 0


def test_mets_riskmap(study, monkeypatch):
    monkeypatch.setattr(selection, "_LIGHT", {"penalty": 10, "rounds": 10, "trees": 5, "epochs": 2})
    monkeypatch.setattr(selection, "_SUBSET_SIZES", range(3, 6))
    run = study("mets-riskmap", rows=3000, **FEWER_FOLDS)
    assert not run.skipped
    assert len(run.named) > 15
    zones = run.results["risk_map"]["held_out"]
    rates = {each["colour"]: each["rate"]["estimate"] for each in zones if each["group"] == "All"}
    assert rates["green"] < rates["yellow"] < rates["red"]
    five = next(each for each in run.results["variants"] if len(each["candidates"]) == 5)
    body, _, together, last = five["members"][0]["selection"]["rounds"]
    assert "cun_bae" in body["offered"]
    assert {*last["offered"]} - {*together["kept"]} == {
        "wc_us", "bp", "bpwc_add_us", "bpwc_mul_us", "bpwc_dif_us",
    }  # fmt: skip
    again = riskglass.fit(run.folder / "study.toml", jobs=1, variants=[])
    assert again.validated["auroc"].estimate == run.results["validated"]["auroc"]["estimate"]


@pytest.mark.parametrize("more", [None, "nhanes"])
def test_perio_screen(study, more, monkeypatch):
    fit = contrasts._contrasts

    def on_fewer_resamples(cohort, asked, *rest):
        return fit(cohort, asked.model_copy(update={"resamples": 5}), *rest)

    monkeypatch.setattr(contrasts, "_contrasts", on_fewer_resamples)
    few = {"search": {"grids": {"forest": {"trees": [15], "depth": [6]}}}}
    run = study("perio-screen", rows=600, more=more, validation={"repeats": 2}, **few)
    assert len(run.tables["questionnaire.csv"]) == 3743  # As in Eke and colleagues, 2013.
    pooled = run.tables["questionnaire_to_2014.csv"]
    ill = np.average(pooled.periodontitis != "none", weights=pooled.survey_weight)
    assert (len(pooled), round(ill, 3)) == (10683, 0.422)  # As in Eke and colleagues, 2018.
    assert run.results["temporal"]["since"] == "2011"
    assert len(run.skipped) == (0 if more else 3)
    assert ("without bleeding.csv" in run.said) == (not more)
    assert len(run.named) > (25 if more else 12)
    groupings = run.results["screening"]["groupings"].values()
    assert [len(each["levels"]) for each in groupings] == ([3, 3, 3, 6] if more else [3])
    assert all(all(each["care"].values()) for each in groupings)
    (apparent,) = run.results["as_published"]["splits"]
    assert apparent["measures"]["auroc"] > run.results["validated"]["auroc"]["estimate"] + 0.05
    kept = {each["contrast"]: each["kept"] for each in run.results["contrasts"]}
    assert all("age" in kept[name] for name in ["Any periodontitis", *(["Health"] if more else [])])


@pytest.mark.parametrize("more", [None, "cohorts"])
def test_hyperinsulinemia(study, more):
    few = {"forest": {"trees": [10]}, "xgboost": {"rounds": [15]}}
    few |= {"lightgbm": {"rounds": [15], "l1": [2.0]}}
    run = study("hyperinsulinemia", rows=300, more=more, search={"grids": few}, **FEWER_FOLDS)
    assert len(run.named) > 15
    assert run.tables["adolescents.csv"].fast_food.max() == 22  # CDC writes 5555 for over 21.
    assert run.results["temporal"]["since"] == "2013"
    filtered = run.results["inputs"]["PCA + variance filter + k-means"]
    assert {*list(filtered["components"][0]["loadings"])[:2]} == {"Waist", "Body mass index"}
    assert len(filtered["accuracy"]) == 4
    *_, honest, _, flattered = filtered["as_published"]
    assert honest["labels"] == flattered["labels"] == "shuffled"
    assert honest["measures"]["auroc"] < 0.6 < 0.9 < flattered["measures"]["accuracy"]
    complete = next(each for each in run.results["variants"] if each["group"] == "Missing values")
    sample = pd.read_csv(run.folder / "private/adolescents.csv")
    assert complete["performance"]["rows"] == len(sample[run.results["predictors"]].dropna())
    if more:
        assert not run.skipped
        assert "inputs_6_1" in run.figures
        assert run.results["variants"][-1]["performance"]["measures"]["auroc"]["estimate"] > 0.95
    else:
        assert len(run.skipped) == 4
        assert "folder with 'ogtt_curves_adults'" in run.said


def test_the_bleeding_cohort_is_the_same_from_cdcs_own_tables(shared, tmp_path):
    joined = shared / "data/nhanes"
    for table in ("DEMO", "SMQ", "DIQ", "OHQ", "OHXPER"):
        (source,) = (shared / "data/cdc").glob(f"{table}_F.*")
        shutil.copy(source, tmp_path)
    said = []
    assert list(study_tables("perio-screen", tmp_path, warn=said.append)) == ["questionnaire.csv"]
    assert "has no table DEMO_C" in said[-1]
    names = dict.fromkeys(("DEMO", "SMQ", "DIQ", "HUQ", "OHQ"), "person")
    names |= {"OHXPRU": "perio_bop_upper", "OHXPRL": "perio_bop_lower", "OHXDEN": "dentition"}
    for table, name in names.items():
        shutil.copy(joined / f"{name}_2003_2004.csv.gz", tmp_path / f"{table}_C.csv.gz")
    found = study_tables("perio-screen", tmp_path, warn=said.append)["bleeding.csv"]
    assert found.six_classes.value_counts()[["health", "gingivitis"]].tolist() == [483, 200]
    assert len(found) == 3465


def test_the_dental_template_scores_eq5d_from_its_five_answers(tmp_path):
    rng, rows = np.random.default_rng(0), 200
    five = ["mobility", "self_care", "usual_activities", "pain", "anxiety"]
    columns = {name: rng.integers(1, 6, rows) for name in five}
    columns |= {
        n: rng.integers(0, top, rows) for n, top in [("dmft", 29), ("cpi", 5), ("brushing", 3)]
    }
    columns |= {
        n: rng.uniform(1, 9, rows).round(1) for n in ("pocket_depth", "attachment_loss", "cv_risk")
    }
    answers = ("bleeding", "dental_control", "carotid_atherosclerosis", "mets")
    table = pd.DataFrame(columns | {name: rng.choice(["no", "yes"], rows) for name in answers})
    table.loc[0, five], table.loc[1, five] = 5, 1
    table.to_csv(tmp_path / "patients.csv", index=False)
    template = shutil.copy(PAGES / "dental-clinic.toml", tmp_path)
    run = riskglass.fit(template, learners=["ridge", "cart"], effort="quick", jobs=1)
    assert len(run.schema.modelled) == 10
    assert {*five} < {*run.predictors}
    assert run.cohort.table.coded("eq5d_romania")[:2] == pytest.approx([-0.323, 1], abs=5e-4)
