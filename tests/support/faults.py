"""Real signals and real disks.

`python -m support.faults SIGNAL STAGE ARGUMENTS...` runs riskglass and signals it halfway through
that stage. As from a terminal, Ctrl-C goes to its workers too.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

TESTS = Path(__file__).parents[1]


def until(condition, *, seconds=180):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def python(*arguments):
    """Run to the end in a session of its own, and see that no process of that session stays."""
    path = filter(None, [str(TESTS), os.environ.get("PYTHONPATH")])
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(path)},
        start_new_session=True,
        # A test run in the background inherits an ignored Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            said = process.communicate(timeout=300)[1]
            until(lambda: not _living_in(process.pid))
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    return process.returncode, said


def _living_in(session):
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if os.getsid(process.pid) == session and process.status() != psutil.STATUS_ZOMBIE:
                return True
    return False


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


@contextmanager
def small_disk(folder, size):
    """A disk of that size at `folder`. Yields a function that changes its mount options."""
    import pytest

    folder.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder]
    if sys.platform != "linux" or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    try:
        yield lambda how: subprocess.run(["mount", "-o", f"remount,{how}", folder], check=True)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def _run_and_signal(name, stage, *arguments):
    from riskglass.cli import app, fit

    bars = fit.progress_bars

    @contextmanager
    def watched():
        def report(now, done, total):
            shown(now, done, total)
            if now.startswith(stage) and 2 * done >= total:
                send = os.killpg if name == "SIGINT" else os.kill
                send(os.getpid(), signal.Signals[name])

        with bars() as shown:
            yield report

    fit.progress_bars, sys.argv = watched, ["riskglass", *arguments]
    app.main()


if __name__ == "__main__":
    _run_and_signal(*sys.argv[1:])
