"""Runs pure tasks: here, in processes that can be killed, or on a cluster."""

import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from multiprocessing import Pipe, resource_tracker
from multiprocessing.connection import Connection
from multiprocessing.synchronize import Lock
from typing import Any, Self, TypeVar

import cloudpickle
import loky
from loky.backend import get_context
from threadpoolctl import threadpool_limits

from riskglass.core.collector import collect_less_often
from riskglass.core.errors import InputError
from riskglass.core.messages import setting
from riskglass.execution.checkpoints import Checkpoints, digest
from riskglass.execution.cluster import Cluster
from riskglass.model.threads import default_threads

# One thread per task: the order of a sum, and so the model, must not depend on --jobs.
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# loky would take a large table's fit for a leak, restart the worker and send the cohort again.
_SETTINGS = _ONE_THREAD | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
_in_worker: dict[str, Any] = {}


class Processes:
    """They start with the first tasks, if not before. What those share goes to each one once."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._resident: object = None
        self._pool: Any = None
        self._to_workers: Connection | None = None

    @property
    def running(self) -> bool:
        return self._pool is not None

    def start(self, module: str = __name__) -> None:
        """The processes import `module` while they wait for the first tasks."""
        # Only this process has the writing end, so the pipe closes however this process ends.
        self._pipe = Pipe(duplex=False)
        residents, self._to_workers = Pipe(duplex=False)
        with residents, _starting_deaf():
            self._pool = loky.ProcessPoolExecutor(
                self.count,
                initializer=_start,
                initargs=(module, residents, get_context().Lock(), self._pipe[0]),
                env=_SETTINGS,
            )
            # loky starts no process until it has a task.
            self._pool.submit(int)

    def stop(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)
            self._pool = self._to_workers = None

    def _send(self, shared: object) -> None:
        if self._to_workers is not None:
            packed = cloudpickle.dumps(shared)
            for _ in range(self.count):
                self._to_workers.send_bytes(packed)
            self._resident, self._to_workers = shared, None

    def run(
        self,
        function: Callable[[Any, Any], Any],
        shared: object,
        tasks: Sequence[object],
        deadline: float | None = None,
    ) -> Generator[tuple[int, Any], None, None]:
        """Each task's place and result, as it finishes."""
        try:
            if self._pool is None:
                self.start()
            self._send(shared)
            resident = shared is self._resident
            call = partial(_with_resident, function) if resident else partial(function, shared)
            places = {self._pool.submit(call, task): at for at, task in enumerate(tasks)}
            left = None if deadline is None else max(0.0, deadline - time.monotonic())
            for future in as_completed(places, timeout=left):
                yield places[future], future.result()
        except (BrokenExecutor, BrokenPipeError) as error:
            self.stop()
            raise InputError(
                "A worker process was killed, most likely because the computer ran out of "
                "memory. Close other programs, or use fewer processes with " + setting("jobs") + "."
            ) from error
        except BaseException:
            self.stop()
            raise


@contextmanager
def started_ahead(jobs: int, module: str) -> Iterator[Processes | None]:
    """Processes that import `module` while the caller prepares their work. One job needs none."""
    processes = Processes(jobs)
    try:
        if jobs > 1:
            processes.start(module)
        yield processes if jobs > 1 else None
    finally:
        processes.stop()


@contextmanager
def _starting_deaf() -> Iterator[None]:
    """Ctrl-C reaches the whole process group, also a worker that is still importing."""
    if sys.platform == "win32":
        yield
        return
    # Python's tracker of semaphores unblocks the signal as it starts, so it starts first.
    resource_tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start(module: str, residents: Connection, turn: Lock, parent: Connection) -> None:
    collect_less_often()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_leave_with, args=(parent,), daemon=True).start()
    import_module(module)
    with suppress(EOFError), residents:
        with turn:
            packed = residents.recv_bytes()
        _in_worker["resident"] = pickle.loads(packed)


def _leave_with(parent: Connection) -> None:
    """Wait for the pipe to close. On Windows, os.getppid() stays the same when the parent dies."""
    with suppress(EOFError, OSError):
        parent.recv_bytes()
    os._exit(1)


def _with_resident(function: Callable[[Any, Any], Any], task: object) -> Any:
    return function(_in_worker["resident"], task)


Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")

_MOST_BY_DEFAULT = 8
# As measured, in this process and in a worker.
_IDLE_BYTES, _BYTES_PER_CELL = 250 * 10**6, (32, 52)


def default_jobs(cells: int = 0) -> int:
    """Every core, but no more processes than keep a fit of so many cells within 4 GB, or two."""
    own, each = (_IDLE_BYTES + cells * size for size in _BYTES_PER_CELL)
    return min(default_threads(), _MOST_BY_DEFAULT, max(2, (4 * 10**9 - own) // each))


@dataclass(frozen=True)
class Failure:
    """What a task returns when it could not be done, such as a fit."""

    reason: str

    @classmethod
    def of(cls, error: Exception) -> Self:
        lines = str(error).strip().splitlines()
        return cls(lines[0][:300] if lines else type(error).__name__)


class Workers:
    """Calls function(shared, task) for many tasks.

    `jobs` counts this machine's cores. One job runs in this process, unless it must be `killable`
    to meet a deadline. Tasks go to the `cluster` if there is one, and those whose results are
    among the `checkpoints` are not run again. The results are the same in every case.
    Processes that are already `waiting` are used if there are as many as `jobs`.
    """

    def __init__(
        self,
        *,
        jobs: int = 1,
        killable: bool = False,
        cluster: Cluster | None = None,
        checkpoints: Checkpoints | None = None,
        waiting: Processes | None = None,
    ) -> None:
        self.jobs, self._processes = jobs, waiting
        if waiting is None or waiting.count != jobs:
            self.stop()
            self._processes = Processes(jobs) if killable or jobs > 1 else None
        self._cluster, self._checkpoints = cluster, checkpoints
        self._digested: tuple[object, bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    @property
    def cluster(self) -> Cluster | None:
        """The cluster, unless it is still busy with tasks that missed a deadline."""
        return None if self._cluster is None or self._cluster.overdue else self._cluster

    def nearby(self) -> "Workers":
        """For work too brief to send away or save: on this machine's processes, if they are up."""
        local = Workers()
        if self._processes is not None and self._processes.running:
            local._processes = self._processes
        return local

    def stop(self) -> None:
        """End this machine's processes. More tasks would start new ones."""
        if self._processes is not None:
            self._processes.stop()

    def map(
        self,
        function: Callable[[Shared, Task], Result],
        shared: Shared,
        tasks: Sequence[Task],
        *,
        deadline: float | None = None,
        after_each: Callable[[], None] = lambda: None,
    ) -> list[Result]:
        """Results in the order of the tasks.

        Past `deadline` (on the time.monotonic clock) the work is given up and TimeoutError raised.
        """
        keys, results = self._keys(function, shared, tasks), dict[int, Result]()
        for place, key in keys.items():
            if self._checkpoints and (found := self._checkpoints.recall(key)):
                (results[place],) = found
                after_each()
        left = [place for place in range(len(tasks)) if place not in results]
        running = self._run(function, shared, [tasks[place] for place in left], deadline)
        with closing(running) as finishing:
            for at, result in finishing:
                results[left[at]] = result
                # A failure may be the machine's, such as a lack of memory, so it is tried again.
                if self._checkpoints and left[at] in keys and not isinstance(result, Failure):
                    self._checkpoints.save(keys[left[at]], result)
                after_each()
        return [results[place] for place in range(len(tasks))]

    def _keys(self, function: object, shared: object, tasks: Sequence[object]) -> dict[int, bytes]:
        """What each task's result depends on. A local function has no name that would tell."""
        if self._checkpoints is not None:
            with suppress(pickle.PicklingError, AttributeError):
                if self._digested is None or self._digested[0] is not shared:
                    self._digested = shared, digest(shared)
                common = self._digested[1] + digest(function)
                return {place: common + digest(task) for place, task in enumerate(tasks)}
        return {}

    def _run(
        self,
        function: Callable[[Shared, Task], Result],
        shared: Shared,
        tasks: Sequence[Task],
        deadline: float | None,
    ) -> Generator[tuple[int, Result], None, None]:
        if not tasks:
            return
        if elsewhere := self.cluster or self._processes:
            yield from elsewhere.run(function, shared, tasks, deadline)
            return
        with threadpool_limits(1):
            for place, task in enumerate(tasks):
                yield place, function(shared, task)
