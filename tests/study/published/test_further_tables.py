"""Small versions of the two studies whose variants need further tables."""

import json
import shutil

import pytest

import riskglass
from riskglass.study.planfile import read_plan
from riskglass.study.published.catalogue import left_out, study_tables

pytestmark = pytest.mark.slow


def small_run(name, tables, folder, *, rows, **sections):
    tables = {file: table.head(rows) for file, table in tables.items()}
    run = riskglass.run_study(name, out=folder, tables=tables, jobs=1, effort="quick", **sections)
    replay = read_plan(folder / "study.toml")
    for section in ("steps", "contrasts", "screening", "one_at_a_time", "factors", "describe"):
        assert getattr(replay, section) == getattr(run.plan, section)
    figures = {path.stem for path in (folder / "figures").iterdir()}
    return run, json.loads((folder / "results.json").read_text()), figures


def test_perio_screen(shared, tmp_path):
    tables = study_tables("perio-screen", shared / "data/cdc", more=shared / "data/nhanes")
    people = tables["questionnaire.csv"]
    assert len(people) == 3743  # As in Eke and colleagues, 2013.
    run, results, figures = small_run(
        "perio-screen",
        tables,
        tmp_path / "run",
        rows=600,
        search={"grids": {"forest": {"trees": [10], "depth": [6]}}},
        validation={"repeats": 2},
        contrasts={"resamples": 5, "events": {"Severe": ["severe"]}},
        one_at_a_time={"leave_out": False, "add": ["sex"]},
    )
    assert not left_out("perio-screen", run.plan)
    groupings = results["screening"]["groupings"].values()
    assert [len(each["levels"]) for each in groupings] == [3, 3, 3, 6]
    assert all(all(each["care"].values()) for each in groupings)
    assert {"screening_1_averages", "screening_4_roc", "screening_4_weights"} <= figures
    (apparent,) = results["as_published"]["splits"]
    assert apparent["measures"]["auroc"] > results["validated"]["auroc"]["estimate"] + 0.05
    assert "age" in results["contrasts"][-1]["kept"]


def test_the_bleeding_cohort_is_the_same_from_cdcs_own_tables(shared, tmp_path):
    joined = shared / "data/nhanes"
    for table in ("DEMO", "SMQ", "DIQ", "OHQ", "OHXPER"):
        (source,) = (shared / "data/cdc").glob(f"{table}_F.*")
        shutil.copy(source, tmp_path)
    assert list(study_tables("perio-screen", tmp_path)) == ["questionnaire.csv"]
    names = dict.fromkeys(("DEMO", "SMQ", "DIQ", "HUQ", "OHQ"), "person")
    names |= {"OHXPRU": "perio_bop_upper", "OHXPRL": "perio_bop_lower", "OHXDEN": "dentition"}
    for table, name in names.items():
        shutil.copy(joined / f"{name}_2003_2004.csv.gz", tmp_path / f"{table}_C.csv.gz")
    found = study_tables("perio-screen", tmp_path)["bleeding.csv"]
    assert found.six_classes.value_counts()[["health", "gingivitis"]].tolist() == [483, 200]
    assert len(found) == 3465


def test_hyperinsulinemia(shared, tmp_path):
    tables = study_tables("hyperinsulinemia", shared / "data/cdc", more=shared / "data/cohorts")
    run, results, figures = small_run(
        "hyperinsulinemia",
        tables,
        tmp_path / "run",
        rows=300,
        search={"learners": ["logistic"], "grids": {}},
        validation={"folds": 3},
    )
    assert {"factors_explored", "factors_confirmed", "inputs_1_1", "inputs_6_1"} <= figures
    *_, honest, _, flattered = results["inputs"]["PCA + variance filter + k-means"]["as_published"]
    assert honest["labels"] == flattered["labels"] == "shuffled"
    assert honest["measures"]["auroc"] < 0.6 < 0.95 < flattered["measures"]["accuracy"]
    assert results["variants"][-1]["performance"]["measures"]["auroc"]["estimate"] > 0.95
    without = run.plan.model_copy(update={"variants": run.plan.variants[:3]})
    assert "folder with 'ogtt_curves_adults'" in left_out("hyperinsulinemia", without)
