"""An engine is started once, and never outlives its use."""

import os
import signal
import threading

import numpy as np
import pytest
from scipy.special import expit
from support.engines import leaves_nothing, processes_in, saved_slope, stand_in

from riskglass.core.errors import InputError
from riskglass.model.engines import session
from riskglass.model.engines.session import running

WAISTS = np.array([[85.0], [95.0], [100.0]])


@pytest.fixture(autouse=True)
def engine(tmp_path):
    with stand_in(tmp_path):
        yield


def started():
    with running("h2o") as engine:
        assert len(processes_in(engine.process.pid)) == 2
        return engine.process.pid, engine.scratch


def test_one_engine_serves_several_models_in_turn():
    first = started()
    for slope in (0.1, -0.3, 0.1):
        np.testing.assert_allclose(saved_slope(slope).total(WAISTS), expit(slope * (WAISTS - 95)))
    assert saved_slope(0.1).total(WAISTS[:0]).shape == (0, 1)
    assert started() == first
    assert first[1].stat().st_mode & 0o077 == 0
    session.shut_down()
    assert not first[1].exists()
    assert leaves_nothing(*first)


@pytest.mark.parametrize(
    ("verb", "message"),
    [
        ("load", "H2O AutoML could not load: .*No such file"),
        ("crash", "H2O AutoML stopped unexpectedly. out of memory"),
    ],
)
def test_a_failure_is_named_and_shuts_the_engine_down(verb, message):
    place = started()
    with pytest.raises(InputError, match=message), running("h2o") as engine:
        engine.ask(verb)
    assert leaves_nothing(*place)


def test_ctrl_c_shuts_a_busy_engine_down():
    place, earlier = started(), signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt), running("h2o") as engine:
        engine.ask("wait")
    signal.signal(signal.SIGINT, earlier)
    assert leaves_nothing(*place)


def test_an_idle_engine_is_shut_down(monkeypatch):
    monkeypatch.setattr(session, "IDLE_SECONDS", 0.05)
    assert leaves_nothing(*started())


def test_a_model_from_another_version_is_refused():
    with pytest.raises(InputError, match=r"made by H2O AutoML 0\.9.*1\.0 is installed"):
        saved_slope(0.1, version="0.9").total(WAISTS)
