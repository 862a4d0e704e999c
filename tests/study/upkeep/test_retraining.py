import json
import signal
import subprocess
import sys

import pandas as pd
import pytest
from support.arrivals import fitted, training, visits

from riskglass import InputError
from riskglass.model.saved import MODEL_FILE
from riskglass.study.run import Run
from riskglass.study.upkeep import retraining
from riskglass.study.upkeep.retraining import retrain
from riskglass.study.upkeep.starting import start_registry
from riskglass.study.upkeep.tending import check, keep_up


@pytest.fixture
def registry(tmp_path):
    return start_registry(tmp_path / "clinic", fitted(), trained_on=[training()])


@pytest.fixture
def challengers(monkeypatch):
    """The runs that were fitted. Their reports, which take seconds to draw, are left out."""
    runs = []

    def write_model(run, path, **_):
        runs.append(run)
        run.save(path / MODEL_FILE)

    monkeypatch.setattr(Run, "contents", lambda run, *_: run)
    monkeypatch.setattr(retraining, "write_folder", write_model)
    return runs


def export(*new):
    return pd.concat([training(), *new], ignore_index=True)


def changed(rows=500, seed=1):
    return visits(rows, seed, intercept=1, marker=0.8)


def test_a_better_challenger_is_proposed_on_patients_that_neither_model_saw(registry, challengers):
    returning = changed(100, 2).assign(patient_id=training().patient_id[:100])
    table = export(changed(), returning)
    found = retrain(registry, table, jobs=1)
    assert (found.status, registry.current().number) == ("proposed", 1)
    learned = set(challengers[0].cohort.table.frame.patient_id)
    judges = table[~table.patient_id.isin(learned)]
    assert set(judges.patient_id) < set(changed().patient_id)
    contest = found.decision.contest
    assert contest.patients == len(judges)
    for number, measures in ((1, contest.served), (2, contest.challenger)):
        again = registry.load(number).validate(judges).validated["log_loss"]
        assert measures["log_loss"].estimate == pytest.approx(again.estimate)
    assert retrain(registry, table, jobs=1).status == "waiting"
    assert retrain(registry, table, jobs=1, promote=True).status == "promoted"
    assert retrain(registry, table, jobs=1).status == "waiting"
    assert (len(challengers), registry.current().number) == (1, 2)
    for path in (each for each in registry.folder.rglob("*") if each.is_file()):
        assert b"P0-00001" not in path.read_bytes().upper()


def test_a_challenger_that_is_no_better_is_kept_but_not_served(registry, challengers):
    found = retrain(registry, export(visits(400)), jobs=1, promote=True)
    assert (found.status, registry.current().number, registry.proposal()) == ("not-better", 1, None)
    assert challengers[0].card.settings["search"] == fitted().card.settings["search"]


def test_a_mapped_table_trains_a_challenger_in_the_served_models_terms(registry, challengers):
    table = export(changed())
    foreign = table.assign(WC=table.waist / 2.54).drop(columns="waist")
    found = keep_up(registry, foreign, map={"waist": "WC:in"}, jobs=1)
    assert found.retraining.status == "proposed"
    learned = challengers[0].cohort.table.frame
    waists = table.set_index("patient_id").waist[learned.patient_id.astype(str)]
    assert learned.waist.tolist() == pytest.approx(waists.tolist())


def test_old_patients_under_new_identifiers_are_not_fresh(registry, challengers):
    renamed = training().assign(patient_id=visits(600, 7).patient_id)
    found = retrain(registry, renamed, jobs=1)
    assert (found.status, challengers) == ("waiting", [])
    assert "there are 0" in found.message


def test_retraining_needs_to_know_the_training_table(tmp_path):
    registry = start_registry(tmp_path / "clinic", fitted())
    with pytest.raises(InputError, match=r"Fresh patients cannot be told.*--trained-on"):
        retrain(registry, changed())
    with pytest.raises(InputError, match="not a table that this model was trained on"):
        start_registry(registry.folder, fitted(), trained_on=[training()[1:]])
    start_registry(registry.folder, fitted(), trained_on=[training()])
    assert retrain(registry, changed(40)).status == "waiting"


def test_upkeep_monitors_only_new_patients_once_and_never_learns_a_wrong_unit(registry):
    assert check(registry, training()) is None
    new = visits(200)
    table = export(new.assign(waist=new.waist / 2.54))
    first, second = keep_up(registry, table), keep_up(registry, table)
    assert (first.drifted, first.retraining.status) == (True, "refused")
    assert (first, len(registry.checks())) == (second, 1)
    assert json.loads((first.check.folder / "results.json").read_text())["patients"] == 200


KILLED_WHILE_RETRAINING = """
import os, signal, sys
from riskglass.study import folder
from riskglass.study.upkeep.retraining import retrain

def kill(*arguments):
    os.kill(os.getpid(), signal.SIGKILL)

def progress(stage, done, total):
    if done and sys.argv[3] == "fitting":
        kill()

folder.word_file = kill
retrain(sys.argv[1], sys.argv[2], jobs=1, promote=True, progress=progress)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_kill_during_a_fit_changes_nothing_and_the_next_run_finishes(registry, tmp_path):
    export(changed()).to_csv(data := tmp_path / "export.csv", index=False)
    served = registry.current()
    for stage in ("fitting", "writing"):
        command = [sys.executable, "-c", KILLED_WHILE_RETRAINING, registry.folder, data, stage]
        assert subprocess.run(command).returncode == -signal.SIGKILL
        assert registry.versions() == (served,)
        assert registry.load().risk(changed()).equals(fitted().risk(changed()))
    assert len([*(registry.folder / "versions").iterdir()]) == 2
    assert retrain(registry, data, jobs=1).status == "proposed"
    assert {*(registry.folder / "versions").iterdir()} == {v.folder for v in registry.versions()}
    report = (registry.version(2).folder / "report.html").read_text()
    assert "Against the served model" in report
    assert "explained" in json.loads((registry.version(2).folder / "results.json").read_text())


def test_a_version_that_the_database_has_forgotten_is_kept(registry):
    forgotten = registry.new_folder("versions")
    forgotten.mkdir()
    (forgotten / "model.riskglass").write_text("made after the backup")
    with registry.exclusively():
        assert (registry.folder / "unlisted" / forgotten.name / "model.riskglass").exists()
