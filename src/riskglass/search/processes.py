"""Tasks in processes on this machine, which can be killed and never outlive their parent."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from contextlib import contextmanager
from functools import partial
from multiprocessing import resource_tracker
from typing import Any

import loky

from riskglass.core.errors import InputError

# One thread per task: the order of a sum, and so the model, must not depend on --jobs.
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# loky would take a large table's fit for a leak, restart the worker and send the cohort again.
_SETTINGS = _ONE_THREAD | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
_in_worker: dict[str, Any] = {}


class Processes:
    """They start with the first task. `resident` goes to each once."""

    def __init__(self, resident: object, count: int) -> None:
        self._resident, self._count = resident, count
        self._pool: Any = None

    @property
    def running(self) -> bool:
        return self._pool is not None

    def stop(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)
            self._pool = None

    def run(
        self,
        function: Callable[[Any, Any], Any],
        shared: object,
        tasks: Sequence[object],
        deadline: float | None = None,
    ) -> Generator[tuple[int, Any], None, None]:
        """Each task's place and result, as it finishes."""
        if self._pool is None:
            self._pool = loky.ProcessPoolExecutor(
                self._count,
                initializer=_start,
                initargs=(self._resident, os.getpid()),
                env=_SETTINGS,
            )
        resident = shared is self._resident
        call = partial(_with_resident, function) if resident else partial(function, shared)
        try:
            with _starting_deaf():
                places = {self._pool.submit(call, task): at for at, task in enumerate(tasks)}
            left = None if deadline is None else max(0.0, deadline - time.monotonic())
            for future in as_completed(places, timeout=left):
                yield places[future], future.result()
        except (BrokenExecutor, BrokenPipeError) as error:
            self.stop()
            raise InputError(
                "A worker process was killed, most likely because the computer ran out of "
                "memory. Close other programs, or use fewer --jobs."
            ) from error
        except BaseException:
            self.stop()
            raise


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


def _start(resident: object, parent: int) -> None:
    _in_worker["resident"] = resident
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_leave_with, args=(parent,), daemon=True).start()


def _leave_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _with_resident(function: Callable[[Any, Any], Any], task: object) -> Any:
    return function(_in_worker["resident"], task)
