import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import riskglass
from riskglass.study.planfile import read_plan
from riskglass.study.published.catalogue import study_file, study_tables

pytestmark = pytest.mark.slow


def small_run(name, table, folder, *, rows, **sections):
    file = Path(read_plan(study_file(name)).data).name
    run = riskglass.run_study(
        name,
        out=folder,
        tables={file: table.sample(rows, random_state=0)},
        jobs=1,
        effort="quick",
        validation={"folds": 3},
        **sections,
    )
    assert read_plan(folder / "study.toml").data == str((folder / "private" / file).resolve())
    assert not [row for row in run.development.leaderboard if row.status == "failed"]
    figures = {path.stem for path in (folder / "figures").iterdir()}
    return run, json.loads((folder / "results.json").read_text()), figures


def test_mets_dental(shared, tmp_path):
    (table,) = study_tables("mets-dental", shared / "data/cdc").values()
    assert table.dmft.max() == 28
    way, search = {"repeats": 1}, {"learners": ["ridge", "mlp", "lasso"], "grids": {}}
    _, results, figures = small_run(
        "mets-dental", table, tmp_path / "run", rows=450, as_published=way, search=search
    )
    assert {"leaders", "variants"} <= figures
    for importance in results["compare"]["leaders"]["importance"].values():
        assert importance["cv_risk"] > 2 * max(importance["dmft"], importance["cpi"])
    assert results["variants"][1]["against_main"]["differences"]["auroc"]["estimate"] < 0


def test_mets_checkup(shared, tmp_path):
    (table,) = study_tables("mets-checkup", shared / "data/cdc").values()
    labels = riskglass.derive(table, add="mets_atp3_2005").mets_atp3_2005
    assert (len(labels), (labels == "yes").sum()) == (2406 + 2119 + 2198, 944 + 776 + 808)
    way = {"repeats": 1}
    run, results, figures = small_run(
        "mets-checkup", table, tmp_path / "run", rows=400, as_published=way
    )
    assert "learners_roc" in figures
    assert run.results.making.members[0].selection.curve
    assert len(results["compare"]["pairs"]) == 3
    assert results["variants"][0]["against_main"]["differences"]["auroc"]["high"] < 0


def test_mets_riskmap(shared, tmp_path):
    (table,) = study_tables("mets-riskmap", shared / "data/cdc").values()
    *variants, five, selected = (
        v.model_dump() for v in read_plan(study_file("mets-riskmap")).variants
    )
    # The search of subsets doubles with each predictor, so the small version has fewer.
    blocks = {"anthropometric": ["age", "waist"], "survey": ["smoking"]}
    selected["predictors"] = ["age", "waist", "smoking", "bp", "bpwc_mul_us"]
    selected["steps"]["blocks"], selected["search"] = blocks, None
    folder = tmp_path / "run"
    run, results, figures = small_run(
        "mets-riskmap",
        table,
        folder,
        rows=3000,
        variants=[*variants, five, selected],
        as_published={"repeats": 2},
    )
    assert {
        "tree",
        "risk_map",
        "risk_map_zones",
        "risk_map_rmrs",
        "variants_1_calibration",
    } <= figures
    rates = {
        r["colour"]: r["rate"]["estimate"]
        for r in results["risk_map"]["held_out"]
        if r["group"] == "All"
    }
    assert rates["green"] < rates["yellow"] < rates["red"]
    again = riskglass.fit(folder / "study.toml", jobs=1, variants=[], as_published={"repeats": 1})
    assert again.validated == run.validated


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
    template = shutil.copy(Path(__file__).parents[3] / "docs/studies/dental-clinic.toml", tmp_path)
    run = riskglass.fit(template, learners=["ridge", "cart"], effort="quick", jobs=1)
    assert len(run.schema.modelled) == 10
    assert {*five} < {*run.predictors}
    assert run.cohort.table.coded("eq5d_romania")[:2] == pytest.approx([-0.323, 1], abs=5e-4)
