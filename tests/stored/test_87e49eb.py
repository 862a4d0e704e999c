"""What commit 87e49eb wrote opens whole. make.py says how 87e49eb.zip was made."""

import json
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from support.serving import client_of
from support.workbench import QUICK, ended, use

import riskglass
from riskglass.calculator.page import calculator_page
from riskglass.study.upkeep.registry import Registry
from riskglass.study.upkeep.starting import start_registry
from riskglass.study.upkeep.tending import keep_up
from riskglass.web.service.api import model_app
from riskglass.web.workbench.app import workbench_app
from riskglass.web.workbench.store import Store

MODELS = {"binary": "developed", "classes": "developed", "recalibrated": "recalibrated"}
pytestmark = pytest.mark.filterwarnings("ignore::riskglass.RiskglassWarning")


@pytest.fixture
def old(tmp_path):
    with ZipFile(Path(__file__).with_name("87e49eb.zip")) as archive:
        archive.extractall(tmp_path)
    return tmp_path


def assert_same_risks(model, old, name):
    risks = model.predict(old / "second.csv").table.filter(regex="^risk")
    expected = pd.read_csv(old / f"{name}.csv")
    assert list(risks) == list(expected)
    np.testing.assert_allclose(risks, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_scores_the_same_before_and_after_it_is_saved_again(old, name):
    model = riskglass.load(old / name)
    assert model.card.provenance == MODELS[name]
    assert_same_risks(model, old, name)
    model.save(old / "again.riskglass")
    assert_same_risks(riskglass.load(old / "again.riskglass"), old, name)
    assert "Telling patients apart" in calculator_page(model.risk_model, model.card)
    assert not model.monitor(old / "second.csv").drifted


def test_the_binary_model_has_a_forests_vote_and_splines(old):
    members = riskglass.load(old / "binary").risk_model.members
    assert any(member.trees and member.vote for member in members)
    assert any(len(curve.breaks) for member in members for curve in member.curves)


@pytest.mark.parametrize(
    ("name", "table"),
    [("binary", "first"), ("classes", "first"), ("ridge", "later"), ("recalibrated", "second")],
)
def test_a_model_still_knows_the_patients_that_it_learned_from(old, name, table):
    with pytest.raises(riskglass.InputError, match="fitted or recalibrated on"):
        riskglass.load(old / name).validate(old / f"{table}.csv")


def test_a_run_folder_starts_a_registry_that_knows_its_patients(old):
    assert start_registry(old / "new", old / "ridge").trained_on(1)
    tables = [old / "first.csv", old / "second.csv"]
    assert start_registry(old / "other", old / "recalibrated", trained_on=tables).trained_on(1)


@pytest.mark.slow
def test_a_study_file_fits_again_and_with_its_numbers_declared_gives_the_same_model(old):
    study = old / "ridge" / "study.toml"
    numbers = "".join(f'\n[columns.{name}]\nkind = "numeric"\n' for name in ("sex", "smoker"))
    as_written = riskglass.fit(study, jobs=1)
    assert as_written.validated["auroc"].estimate == pytest.approx(
        riskglass.load(old / "ridge").card.validated["auroc"].estimate, abs=0.01
    )
    study.write_text(study.read_text() + numbers)
    risks = riskglass.fit(study, jobs=1).risk(old / "second.csv")
    np.testing.assert_allclose(risks, pd.read_csv(old / "ridge.csv").risk, atol=1e-6)


def test_a_registry_keeps_its_history_and_serves_each_version(old):
    registry = start_registry(old / "clinic", old / "ridge")
    assert [each.status for each in registry.versions()] == ["serving", "proposed"]
    assert registry.proposal().contest.better
    (check,) = registry.checks()
    again = keep_up(registry, old / "later.csv", min_events=20, jobs=1)
    assert (again.check, again.retraining.status) == (check, "waiting")
    registry.confirm(2, by="a reviewer")
    assert "marker" in registry.load().predictors
    registry.rollback(by="a reviewer")
    patient = pd.read_csv(old / "second.csv").iloc[0][list(registry.load().predictors)]
    body = {"patient": json.loads(patient.to_json())}
    answer = client_of(model_app(registry.load(), version=1)).post("/predict", json=body).json()
    assert answer["risk"] == pytest.approx(pd.read_csv(old / "ridge.csv").risk[0], abs=1e-12)


def test_a_registry_tells_fresh_patients_from_its_own_and_retrains(old):
    before = Registry(old / "clinic")
    found = keep_up(old / "untended", old / "later.csv", min_events=20, jobs=1)
    assert found.check.summary == before.checks()[0].summary
    assert found.retraining.status == "proposed"
    then, now = before.proposal().contest, found.retraining.decision.contest
    assert (now.patients, now.events) == (then.patients, then.events)


def test_a_workbench_lists_and_shows_its_tables_and_runs(old):
    with closing(Store(old / "bench")) as store:
        client = client_of(workbench_app(store, most_bytes=10**6, jobs=1))
        runs = [(each.task, each.state) for each in store.runs()[::-1]]
        assert runs == [
            ("fit", "done"),
            ("score", "done"),
            ("validate", "done"),
            ("fit", "cancelled"),
        ]
        pages = {
            "/": "first.csv",
            "/runs/1": "AUROC",
            "/runs/2": "150",
            "/runs/3": "AUROC",
            "/runs/4": "was cancelled",
            "/compare?run=1&run=3": "AUROC",
            "/tables/1/outcome": "ill",
            "/tables/1/review": "smoker",
        }
        for address, words in pages.items():
            page = client.get(address)
            assert (address, page.status_code, words in page.text) == (address, 200, True)


@pytest.mark.slow
def test_a_workbench_rebuilds_a_run_and_scores_with_an_old_one(old):
    with (
        closing(Store(old / "bench")) as store,
        client_of(workbench_app(store, most_bytes=10**6, jobs=1)) as client,
    ):
        client.post("/runs/4/again")
        use(client, 1, "score", pd.read_csv(old / "second.csv"))
        # Exactly half of these patients are cases, which a fit now asks about.
        assert "case-control" in ended(client, 4)
        ended(client, 5)
        for then in ("answer.2", "next"):
            client.post("/tables/1/review", data=QUICK | {"then": then})
        assert "AUROC" in ended(client, 6)
        then, now = (pd.read_csv(store.results_of(run) / "risks.csv").risk for run in (2, 5))
        np.testing.assert_allclose(now, then, rtol=0, atol=1e-12)
