"""Marks and skips for tests that really run an extra, and a stand-in for those that do not."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

import pytest

from riskglass.core.errors import InputError
from riskglass.learners.catalogue import LEARNERS
from riskglass.model.engines import session
from riskglass.model.engines.saved import EngineModel


def marks_of(learner):
    return [pytest.mark.engines] if LEARNERS[learner].optional else []


def need(learner):
    # On tiny tables, Java's optimising compiler costs more than it saves.
    os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")
    try:
        LEARNERS[learner].require()
    except InputError as error:
        if os.environ.get("RISKGLASS_REQUIRE_ENGINES"):
            pytest.fail(str(error))
        pytest.skip(str(error))


STAND_IN = """
import os, subprocess, sys, time
from pathlib import Path
import numpy as np
from serving import serve

class Engine:
    def start(self):
        print("chatter")
        child = subprocess.Popen(["sleep", "60"], stdin=subprocess.DEVNULL)
        Path("child").write_text(str(child.pid))
        return "1.0"
    def load(self):
        self.slope = float(Path("model").read_text())
    def predict(self):
        risk = 1 / (1 + np.exp(-self.slope * (np.load("values.npy")[:, 0] - 95).clip(-99, 99)))
        np.save("risks.npy", np.nan_to_num(np.column_stack([1 - risk, risk]), nan=0.5))
    def crash(self):
        print("out of memory", flush=True)
        os._exit(1)
    def wait(self):
        time.sleep(60)

serve(Engine())
"""


@contextmanager
def stand_in(folder):
    """A quick imitation of H2O with a child process. Its saved model is a slope on the waist."""
    scripts = shutil.copytree(session._SCRIPTS, folder / "scripts")
    (scripts / "serve_h2o.py").write_text(STAND_IN)
    session.shut_down()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(session, "_SCRIPTS", scripts)
        patch.setattr(session, "interpreter", lambda engine: Path(sys.executable))
        yield
        session.shut_down()


def saved_slope(slope, *, version="1.0"):
    saved = str(slope).encode()
    digest = sha256(saved).hexdigest()
    return EngineModel(
        name="h2o", version=version, columns=[0], outputs=1, sha256=digest, saved=saved
    )


def processes_in(group):
    """The living processes of a process group."""
    listing = subprocess.check_output(["ps", "-A", "-o", "pid=,pgid=,stat="], text=True)
    rows = map(str.split, listing.splitlines())
    return [int(pid) for pid, pgid, state in rows if int(pgid) == group and state[0] != "Z"]


def leaves_nothing(group, scratch):
    for _ in range(300):
        if not scratch.exists() and not processes_in(group):
            return True
        time.sleep(0.1)
    return False
