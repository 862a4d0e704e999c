"""Tasks for workers. Another process finds them by name, and it cannot import a test module."""

import os
import signal
import sys
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

from riskglass.execution.workers import Failure

ran = []


class Counted:
    """A stand-in for a cohort. Each process that unpacks it signs the `book`."""

    def __init__(self, book, *, arrived=False):
        self.book, self.packed, self.values = Path(book), 0, np.arange(100_000.0)
        if arrived:
            with self.book.open("a") as file:
                print(os.getpid(), file=file)

    def __reduce__(self):
        self.packed += 1
        return _arrive, (self.book, self.values)

    @property
    def arrivals(self):
        return sorted(map(int, self.book.read_text().split()))


def _arrive(book, values):
    return Counted(book, arrived=True)


def times(shared, task):
    ran.append(task)
    return shared * task


def plus(shared, task):
    return shared + task


def fails(shared, task):
    ran.append(task)
    return Failure("out of memory")


def raises(shared, task):
    raise KeyError(task)


def meet(shared, task):
    """Wait until so many processes have the shared value. Gives this one and its threads."""
    while len(shared.arrivals) < task:
        time.sleep(0.02)
    np.ones((2, 2)) @ np.ones((2, 2))
    return os.getpid(), {pool["num_threads"] for pool in threadpool_info()}


def wait_for(shared, path):
    while not Path(path).exists():
        time.sleep(0.02)


def kill(shared, process):
    """Kill that process, or this one, as the system does when memory runs out."""
    os.kill(process or os.getpid(), signal.SIGKILL)


def imported(module, _):
    return os.getpid(), module in sys.modules
