"""Runs pure tasks, here or in processes that can be killed."""

import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import as_completed
from typing import Any, Generic, Self, TypeVar

import loky
from threadpoolctl import threadpool_limits

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")

# One thread per task: the order of a sum, and so the model, must not depend on --jobs.
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_MOST_BY_DEFAULT = 8
_in_worker: dict[str, Any] = {}


def default_jobs() -> int:
    return min(int(loky.cpu_count()), _MOST_BY_DEFAULT)


class Workers(Generic[Shared]):
    """Calls function(shared, task) for many tasks. `shared` goes to each process once.

    One job runs in this process, unless it must be `killable` to meet a deadline.
    """

    def __init__(self, shared: Shared, *, jobs: int = 1, killable: bool = False) -> None:
        self.shared = shared
        self.jobs = jobs
        self._separate = killable or jobs > 1
        self._pool: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    @property
    def running(self) -> bool:
        return self._pool is not None

    def stop(self) -> None:
        """End the processes. More tasks would start new ones."""
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)
            self._pool = None

    def map(
        self,
        function: Callable[[Shared, Task], Result],
        tasks: Sequence[Task],
        *,
        deadline: float | None = None,
        after_each: Callable[[], None] = lambda: None,
    ) -> list[Result]:
        """Results in the order of the tasks.

        Past `deadline` (on the time.monotonic clock) the work is killed and TimeoutError raised.
        """
        if not self._separate:
            results = []
            with threadpool_limits(1):
                for task in tasks:
                    results.append(function(self.shared, task))
                    after_each()
            return results
        if self._pool is None:
            self._pool = loky.ProcessPoolExecutor(
                self.jobs, initializer=_start, initargs=(self.shared,), env=_ONE_THREAD
            )
        futures = [self._pool.submit(_call, function, task) for task in tasks]
        try:
            left = None if deadline is None else max(0.0, deadline - time.monotonic())
            for future in as_completed(futures, timeout=left):
                future.result()
                after_each()
        except BaseException:
            self.stop()
            raise
        return [future.result() for future in futures]


def _start(shared: object) -> None:
    _in_worker["shared"] = shared
    # Ctrl-C reaches the whole process group; the parent alone answers it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_leave_with, args=(os.getppid(),), daemon=True).start()


def _leave_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _call(function: Callable[[Any, Task], Result], task: Task) -> Result:
    return function(_in_worker["shared"], task)
