import html

import numpy as np
import psutil
import pytest
from support.clinic import clinic
from support.faults import until
from support.planted import ward
from support.serving import client_of, served

import riskglass
from riskglass.core.records import Estimate
from riskglass.monitor.history import ChallengerComparison
from riskglass.study.upkeep.registry import Registry
from riskglass.web.service.registry import RegistryService
from riskglass.web.service.shapes import example_of
from riskglass.web.service.upkeep import UpkeepSchedule


@pytest.fixture
def registry(model, graded, tmp_path):
    """Version 2, which asks for other fields, awaits a decision."""
    registry = Registry.create(tmp_path / "registry", model, by="test")
    folder = registry.new_folder("versions")
    graded.save(folder / "model.riskglass")
    better = dict.fromkeys(("log_loss", "auroc"), Estimate(estimate=-0.2, low=-0.3, high=-0.1))
    contest = ChallengerComparison(
        patients=200, events=60, served=better, challenger=better, differences=better,
        recognised_by="identifier",
    )  # fmt: skip
    registry.record_challenger(folder, contest, against=1, trained_on=[], test_patients=[])
    return registry


def version(client):
    return client.get("/model").json()["version"]


def decide(client, action, number, by="<b>Kim</b>"):
    return client.post("/versions/decide", data={"action": action, "version": number, "by": by})


def test_a_person_confirms_and_rolls_back(registry, graded):
    client = client_of(RegistryService(registry))
    assert "Version 2 did better" in client.get("/versions").text
    assert "Give your name" in decide(client, "confirm", 2, by=" ").text
    assert version(client) == 1
    page = decide(client, "confirm", 2).text
    assert "Version 2 is being served" in page
    assert "&lt;b&gt;Kim" in page
    assert client.post("/predict", json={"patient": example_of(graded)}).json()["version"] == 2
    decide(client, "rollback", 1)
    assert version(client) == registry.current().number == 1
    assert "Version 2 restored" in decide(client, "rollback", 2).text
    assert [each.action for each in registry.decisions()[-2:]] == ["rolled-back", "restored"]
    assert version(client) == 2
    assert registry.rollback(by="Kim").version == 1


@pytest.mark.slow
def test_a_watched_table_in_another_unit_is_told_the_option_that_serve_has(tmp_path):
    from riskglass.study.upkeep.starting import start_registry

    old, table = ward(200)[["code", "waist", "ill"]], tmp_path / "export.csv"
    first = riskglass.fit(old, "ill", learners=["ridge"], effort="quick", jobs=1).model
    registry = start_registry(tmp_path / "registry", first, trained_on=[old])
    new = ward(200, seed=1).assign(code=lambda table: "N" + table.code)
    new.assign(waist=(new.waist / 2.54).round(1)).to_csv(table, index=False)
    upkeep = UpkeepSchedule(registry.folder, table, hours=24)
    upkeep.run()
    service = RegistryService(registry, upkeep=upkeep)
    advice = '<code>riskglass serve --map "waist=waist:in"</code>'
    assert advice in html.unescape(client_of(service).get("/versions").text)


def test_a_declined_version_is_never_served(registry):
    client = client_of(RegistryService(registry))
    assert "Version 2 declined" in decide(client, "decline", 2).text
    assert "is 'declined'" in decide(client, "confirm", 2).json()["message"]
    assert version(client) == 1
    assert client.get("/versions/2/private.html").status_code == 422
    assert "--watch" in client.post("/versions/tend").text


def test_a_promotion_from_elsewhere_is_taken_up_unasked(registry):
    with client_of(RegistryService(registry)) as client:
        Registry(registry.folder).confirm(2, by="Kim")
        assert until(lambda: version(client) == 2, seconds=60)


def test_a_version_that_cannot_be_loaded_leaves_the_last_one_serving(registry):
    client = client_of(RegistryService(registry))
    registry.confirm(2, by="Kim")
    (registry.current().folder / "model.riskglass").write_text("damaged")
    assert "could not be loaded" in client.get("/versions").text
    assert version(client) == 1


def drifting(rows, seed, *, changed):
    """Once `changed`, the marker decides the outcome."""
    patients = clinic(rows, seed)[["age", "marker", "ill"]]
    if changed:
        noise = np.random.default_rng(seed).logistic(size=rows)
        patients["ill"] = np.where(noise < patients.marker - 10, "yes", "no")
    return patients.assign(patient_id=[f"P{seed}-{row}" for row in range(rows)])


@pytest.mark.slow
def test_scheduled_retraining_survives_a_kill_and_waits_for_a_person(tmp_path):
    from riskglass.study.upkeep.starting import start_registry

    old, table = drifting(200, 0, changed=False), tmp_path / "export.csv"
    first = riskglass.fit(old, "ill", learners=["ridge"], effort="quick", jobs=1).model
    registry = start_registry(tmp_path / "registry", first, trained_on=[old])
    drifting(500, 1, changed=True).to_csv(table, index=False)
    with served(registry.folder, "--watch", table, "--jobs", 1) as server:
        client, body = server.client, {"patient": example_of(first)}
        before = client.post("/predict", json=body).json()
        until(lambda: "Fitting" in client.get("/versions/progress").text)
        for child in psutil.Process(server.process.pid).children():
            if "--multiprocessing-fork" in child.cmdline():
                child.kill()
        until(lambda: "was interrupted" in client.get("/versions").text)
        assert len(registry.versions()) == 1
        client.post("/versions/tend")
        until(registry.proposal)
        assert client.post("/predict", json=body).json() == before
        for report in ("/versions/2/report.html", "/versions/checks/1/report.html"):
            assert client.get(report).status_code == 200
        decide(client, "confirm", 2)
        after = client.post("/predict", json=body).json()
        assert (after["version"], after["risk"] != before["risk"]) == (2, True)
        assert "Version 2 is now served" in server.stop()
