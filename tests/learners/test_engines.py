"""H2O AutoML and auto-sklearn. test_contract.py holds them to what every learner must do."""

import ipaddress
import re
import sys
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.engines import leaves_nothing, need, processes_in
from support.samples import plan_for, planted

import riskglass
from riskglass.core.errors import InputError
from riskglass.execution.workers import Workers
from riskglass.learners.catalogue import LEARNERS
from riskglass.learners.engines import engine_folds
from riskglass.model.engines import installation
from riskglass.model.engines.session import running, shut_down
from riskglass.spec.procedure import Steps
from riskglass.training.design import learn_design


def training_of(sample):
    return learn_design(sample, Steps()).training(sample)


def test_an_engines_folds_keep_each_patient_whole_even_after_rows_are_dropped():
    sample = replace(planted(120), patient=np.arange(120) % 40)
    kept = np.flatnonzero(np.arange(120) % 7)
    fold = engine_folds(training_of(sample).take(kept), 3, 0)
    assert (pd.Series(fold).groupby(sample.patient[kept]).nunique() == 1).all()
    assert (pd.crosstab(fold, sample.response[kept]).to_numpy() > 5).sum() == 6


@pytest.mark.parametrize(
    ("learner", "advice"),
    [
        ("h2o", r'H2O AutoML is not installed.*pip install "\.\[h2o\]"'),
        ("tabnet", r'TabNet is not installed.*pip install "\.\[tabnet\]"'),
        ("catboost", r'CatBoost is not installed.*pip install "\.\[catboost\]"'),
        ("autosklearn", "run `riskglass setup autosklearn`"),
    ],
)
def test_an_absent_extra_is_refused_before_any_fit(learner, advice, monkeypatch, tmp_path):
    monkeypatch.setattr(installation, "find_spec", lambda module: None)
    monkeypatch.setenv("RISKGLASS_ENGINES", str(tmp_path))
    with pytest.raises(InputError, match=advice):
        plan_for(planted(60), ("ridge", learner))


def test_h2o_without_java_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setattr(installation, "find_spec", lambda module: object())
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=r"needs Java.*OpenJDK 17"):
        plan_for(planted(60), ("h2o",))


@pytest.mark.parametrize("selector", ["h2o", "own"])
def test_an_engine_is_not_a_selector(selector, monkeypatch):
    monkeypatch.setattr(type(LEARNERS["h2o"]), "require", lambda learner: None)
    with pytest.raises(InputError, match="each fit of 'h2o' is a whole search"):
        plan_for(planted(60), ("h2o",), steps={"selection": "rfe", "selector": selector})


def test_no_models_is_refused_rather_than_taken_as_no_limit():
    with pytest.raises(ValueError, match="models must be a whole number from 1, not 0"):
        LEARNERS["h2o"].fit(training_of(planted(60)), {"models": 0}, 0)


@pytest.mark.engines
def test_h2o_is_validated_blended_explained_saved_and_loaded(monkeypatch, tmp_path):
    need("h2o")
    h2o = LEARNERS["h2o"]
    light = replace(h2o, defaults={**h2o.defaults, "models": 1, "folds": 2}, at_effort={})
    monkeypatch.setitem(LEARNERS, "h2o", light)
    # Only trees can learn this, so H2O must earn a weight beside ridge regression.
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)).round(2), columns=[*"ab"])
    chance = np.where(table.a.abs() > 0.7, 0.9, 0.1)
    table["ill"] = np.where(np.random.default_rng(1).random(400) < chance, "yes", "no")
    run = riskglass.fit(
        table,
        "ill",
        learners=["h2o", "ridge"],
        effort="quick",
        validation={"scheme": "holdout", "folds": 3, "repeats": 1},
        jobs=1,
    )
    rows = {row.name: row for row in run.development.leaderboard}
    assert rows["H2O AutoML"].choice.weight > 0.5
    assert run.validated["auroc"].estimate > 0.75
    assert run.explanation.importance[0] > 3 * run.explanation.importance[1]
    run.save(tmp_path / "model.riskglass")
    risks = run.risk(table)
    shut_down()
    with pytest.raises(InputError, match="add trust=True"):
        riskglass.load(tmp_path)
    np.testing.assert_allclose(riskglass.load(tmp_path, trust=True).risk(table), risks, atol=1e-12)


@pytest.mark.engines
def test_a_saved_autosklearn_model_predicts_the_same_in_a_new_interpreter():
    need("autosklearn")
    sample = planted(150)
    training = training_of(sample)
    member = LEARNERS["autosklearn"].fit(training, {"models": 1, "folds": 2}, 0).stages.member(0)
    risks = member.margin(training.columns)
    shut_down()
    np.testing.assert_array_equal(member.margin(training.columns), risks)
    assert risks[sample.response == 1].mean() > risks[sample.response == 0].mean() + 0.2
    shut_down()


def addresses_of(pid):
    """The address and port of each of a process's listening sockets."""
    opened = " ".join(str(file.resolve()) for file in Path(f"/proc/{pid}/fd").iterdir())
    own = re.findall(r"socket:\[(\d+)", opened)
    found = set()
    for table in Path(f"/proc/{pid}/net").glob("[tu][cd]p*"):
        for fields in map(str.split, table.read_text().splitlines()[1:]):
            if fields[9] in own and (fields[3] == "0A" or table.name.startswith("udp")):
                host, port = fields[1].split(":")
                words = np.frombuffer(bytes.fromhex(host), ">u4").astype("=u4").tobytes()
                address = ipaddress.ip_address(words)
                found.add((str(getattr(address, "ipv4_mapped", None) or address), int(port, 16)))
    return found


@pytest.mark.engines
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_h2o_keeps_to_itself_repeats_itself_and_dies_with_a_killed_worker():
    need("h2o")

    def search(training, seed):
        fitted = LEARNERS["h2o"].fit(training, {"models": 2, "folds": 2}, seed)
        risks = fitted.original(training.columns)
        with running("h2o") as engine:
            return risks, engine.process.pid, engine.scratch

    training = training_of(planted(150, missing=0.1))
    with Workers(killable=True) as workers:
        ((risks, group, scratch),) = workers.map(search, training, [7])
        (java,) = set(processes_in(group)) - {group}
        port = int((scratch / "up").read_text().split(":")[1])
        assert addresses_of(java) == {("127.0.0.1", port), ("127.0.0.1", port + 1)}
        assert "telemetry.disabled=true" in Path(f"/proc/{java}/cmdline").read_text()
        assert b"DO_NOT_TRACK=1" in Path(f"/proc/{group}/environ").read_bytes()
        without_password = HTTPConnection("127.0.0.1", port)
        without_password.request("GET", "/3/Frames")
        assert without_password.getresponse().status == 401
        without_password.close()
        with pytest.raises(TimeoutError):
            workers.map(search, training, [8], deadline=0)
    assert leaves_nothing(group, scratch)
    np.testing.assert_array_equal(search(training, 7)[0], risks)
    shut_down()
