import os
import signal

import pytest
from support import tasks
from support.faults import python

from riskglass.core.errors import InputError
from riskglass.execution.workers import Workers, started_ahead

# The signal comes while the workers are still starting Python.
SIGNALLED = """
import os, signal, sys, time
from riskglass.execution import workers
from support import tasks

def signalled(*_, **__):
    number = signal.Signals[sys.argv[1]]
    time.sleep(0.05)
    (os.killpg if number == signal.SIGINT else os.kill)(os.getpid(), number)

workers.as_completed = signalled
try:
    list(workers.Processes(2).run(tasks.wait_for, 1, ["never"] * 2))
except KeyboardInterrupt:
    sys.exit("stopped")
"""


def test_the_shared_value_goes_once_to_each_process_and_a_killed_one_is_explained(tmp_path):
    cohort = tasks.Counted(tmp_path / "book")
    with Workers(jobs=2) as workers:
        found = workers.map(tasks.meet, cohort, [2] * 9) + workers.map(tasks.meet, cohort, [2] * 9)
        assert len(cohort.arrivals) == 2
        assert all(process in cohort.arrivals and threads == {1} for process, threads in found)
        assert workers.map(tasks.plus, 5, [1, 2]) == [6, 7]
        with pytest.raises(InputError, match=r"worker process was killed.*memory.*fewer.*`jobs`"):
            workers.map(tasks.kill, 1, [0])


def test_workers_that_are_still_starting_end_with_their_parent():
    assert python("-c", SIGNALLED, "SIGINT") == (1, "stopped\n")
    assert python("-c", SIGNALLED, "SIGKILL")[0] == -signal.SIGKILL


# As on Windows, the workers' os.getppid() goes on naming a parent that has died.
ORPHANED = """
import os, signal
from riskglass.execution.workers import Workers

def as_on_windows(parent, task):
    os.getppid = lambda: parent

workers = Workers(killable=True)
workers.map(as_on_windows, os.getpid(), [0])
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_workers_end_with_their_parent_without_asking_for_its_process_id():
    assert python("-c", ORPHANED)[0] == -signal.SIGKILL


def test_processes_started_ahead_have_imported_their_module_and_end_with_the_block():
    with started_ahead(2, "colorsys") as waiting:
        (process, found), *_ = Workers(jobs=2, waiting=waiting).map(tasks.imported, "colorsys", [0])
        assert found
        assert process != os.getpid()
    assert not waiting.running


def test_processes_started_ahead_give_way_to_the_number_that_the_table_allows():
    with started_ahead(2, "colorsys") as waiting:
        ((process, _),) = Workers(jobs=1, waiting=waiting).map(tasks.imported, "colorsys", [0])
        assert process == os.getpid()
        assert not waiting.running
