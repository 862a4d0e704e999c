"""A running engine. Each process starts one when it first needs it, and keeps it while in use.

The engine runs in a process group of its own, takes requests as lines of JSON, and passes arrays
and models through a scratch folder. A keeper ends the group and deletes the folder as soon as
this process lets go of it, or dies.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np

from riskglass.core.errors import InputError
from riskglass.core.records import Floats, Ints
from riskglass.model.engines.installation import TITLES, EngineName, interpreter

IDLE_SECONDS = 60.0
_SCRIPTS = Path(__file__).with_name("scripts")
_ENVIRONMENT = {
    "DO_NOT_TRACK": "1",
    # Patients' values go to the engine directly, never through a configured proxy.
    "no_proxy": "*",
    "PYTHONHASHSEED": "0",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}


class EngineError(InputError):
    """An engine could not start, fit or predict."""


class Session:
    """`held` is the hash of the one model that the engine has in memory.

    One at a time, because H2O names models by the clock: two from different processes could
    share a name, and one would silently stand in for the other.
    """

    def __init__(self, engine: EngineName) -> None:
        self.title, self.held, self.version = TITLES[engine], "", ""
        python = interpreter(engine)
        self.scratch = Path(mkdtemp(prefix=f"riskglass-{engine}-"))
        with (self.scratch / "log").open("w") as log:
            self.process = subprocess.Popen(
                [python, _SCRIPTS / f"serve_{engine}.py"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self.scratch,
                env=_environment(python, self.scratch),
                start_new_session=True,
            )
        self._keeper = subprocess.Popen(
            [sys.executable, "-I", _SCRIPTS / "keeper.py", str(self.process.pid), self.scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        # No patient's value is written until the keeper is in place.
        assert self._keeper.stdout is not None
        self._keeper.stdout.readline()

    def ask(self, verb: str, **arguments: Any) -> Any:
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        with suppress(BrokenPipeError):
            self.process.stdin.write(json.dumps([verb, arguments]).encode() + b"\n")
            self.process.stdin.flush()
        line = self.process.stdout.readline()
        if not line:
            last = (self.scratch / "log").read_text(errors="replace").strip().splitlines()[-1:]
            raise EngineError(" ".join([f"{self.title} stopped unexpectedly.", *last]))
        reply = json.loads(line)
        if "error" in reply:
            raise EngineError(f"{self.title} could not {verb}: {reply['error']}")
        return reply["result"]

    def fit(self, values: Floats, outcome: Ints, fold: Ints, **settings: Any) -> tuple[str, bytes]:
        """What the engine chose, in words, and that model in the engine's own saved form."""
        np.savez(self.scratch / "training.npz", values=values, outcome=outcome, fold=fold)
        chosen = self.ask("fit", **settings)
        saved = (self.scratch / "model").read_bytes()
        self.held = sha256(saved).hexdigest()
        return chosen, saved

    def predict(self, saved: bytes, digest: str, values: Floats) -> Floats:
        """The probability of every class: (rows, classes)."""
        if self.held != digest:
            (self.scratch / "model").write_bytes(saved)
            self.ask("load")
            self.held = digest
        np.save(self.scratch / "values.npy", values)
        self.ask("predict")
        risks: Floats = np.load(self.scratch / "risks.npy").astype(float)
        return risks

    def close(self) -> None:
        self._keeper.communicate(b"stop\n")
        with suppress(BrokenPipeError), self.process:
            pass


def _environment(python: Path, scratch: Path) -> dict[str, str]:
    inherited = dict(os.environ)
    if python != Path(sys.executable):
        # This Python's packages would not work in another.
        inherited = {k: v for k, v in inherited.items() if not k.startswith("PYTHON")}
        inherited["PYTHONNOUSERSITE"] = "1"
    return inherited | _ENVIRONMENT | {"TMPDIR": str(scratch)}


class _Sessions:
    """This process's engines. Starting one takes seconds, so it outlives a single call."""

    def __init__(self) -> None:
        self.open: dict[EngineName, Session] = {}
        self.lock = threading.RLock()
        self.timer: threading.Timer | None = None

    def restart_timer(self) -> None:
        if self.timer is not None:
            self.timer.cancel()
        self.timer = threading.Timer(IDLE_SECONDS, self._when_idle)
        self.timer.daemon = True
        self.timer.start()

    def _when_idle(self) -> None:
        with self.lock:
            if self.timer is threading.current_thread():
                shut_down()


# By process, so that a forked child never speaks to its parent's engine.
_by_process: dict[int, _Sessions] = {}


def _sessions() -> _Sessions:
    return _by_process.setdefault(os.getpid(), _Sessions())


@contextmanager
def running(engine: EngineName) -> Iterator[Session]:
    """The engine, for this thread alone. An error or Ctrl-C shuts it down."""
    sessions = _sessions()
    with sessions.lock:
        try:
            if engine not in sessions.open:
                session = sessions.open[engine] = Session(engine)
                session.version = session.ask("start")
            yield sessions.open[engine]
        except BaseException:
            shut_down()
            raise
        sessions.restart_timer()


@atexit.register
def shut_down() -> None:
    """Stop this process's engines and delete their files. The next use starts them again."""
    sessions = _sessions()
    with ExitStack() as closing:
        while sessions.open:
            closing.callback(sessions.open.popitem()[1].close)
