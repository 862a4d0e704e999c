"""Runs pure tasks: here, in processes that can be killed, or on a cluster."""

import copy
import pickle
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from typing import Any, Generic, Self, TypeVar

from threadpoolctl import threadpool_limits

from riskglass.model.threads import default_threads
from riskglass.search.checkpoints import Checkpoints, digest
from riskglass.search.cluster import Cluster
from riskglass.search.processes import Processes

Shared = TypeVar("Shared")
Other = TypeVar("Other")
Task = TypeVar("Task")
Result = TypeVar("Result")

_MOST_BY_DEFAULT = 8
# As measured, in this process and in a worker.
_IDLE_BYTES, _BYTES_PER_CELL = 250 * 10**6, (32, 52)


def default_jobs(cells: int = 0) -> int:
    """Every core, but no more processes than keep a fit of so many cells within 4 GB, or two."""
    own, each = (_IDLE_BYTES + cells * size for size in _BYTES_PER_CELL)
    return min(default_threads(), _MOST_BY_DEFAULT, max(2, (4 * 10**9 - own) // each))


class Workers(Generic[Shared]):
    """Calls function(shared, task) for many tasks. `shared` goes to each process once.

    `jobs` counts this machine's cores. One job runs in this process, unless it must be `killable`
    to meet a deadline. Tasks go to the `cluster` if there is one, and those whose results are
    among the `checkpoints` are not run again. The results are the same in every case.
    """

    def __init__(
        self,
        shared: Shared,
        *,
        jobs: int = 1,
        killable: bool = False,
        cluster: Cluster | None = None,
        checkpoints: Checkpoints | None = None,
    ) -> None:
        self.shared, self.jobs = shared, jobs
        self._processes = Processes(shared, jobs) if killable or jobs > 1 else None
        self._cluster, self._checkpoints = cluster, checkpoints
        self._shared_digest = b""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    @property
    def cluster(self) -> Cluster | None:
        """The cluster, unless it is still busy with tasks that missed a deadline."""
        return None if self._cluster is None or self._cluster.overdue else self._cluster

    def sharing(self, other: Other) -> "Workers[Other]":
        """The same processes and cluster, for tasks about something else."""
        borrowed: Workers[Any] = copy.copy(self)
        borrowed.shared, borrowed._shared_digest = other, b""
        return borrowed

    def nearby(self) -> "Workers[None]":
        """For work too brief to send away or save: on this machine's processes, if they are up."""
        local = Workers(None)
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
        tasks: Sequence[Task],
        *,
        deadline: float | None = None,
        after_each: Callable[[], None] = lambda: None,
    ) -> list[Result]:
        """Results in the order of the tasks.

        Past `deadline` (on the time.monotonic clock) the work is given up and TimeoutError raised.
        """
        keys, results = self._keys(function, tasks), dict[int, Result]()
        for place, key in keys.items():
            if self._checkpoints and (found := self._checkpoints.recall(key)):
                (results[place],) = found
                after_each()
        left = [place for place in range(len(tasks)) if place not in results]
        with closing(self._run(function, [tasks[place] for place in left], deadline)) as finishing:
            for at, result in finishing:
                results[left[at]] = result
                if self._checkpoints and left[at] in keys:
                    self._checkpoints.save(keys[left[at]], result)
                after_each()
        return [results[place] for place in range(len(tasks))]

    def _keys(self, function: object, tasks: Sequence[object]) -> dict[int, bytes]:
        """What each task's result depends on. A local function has no name that would tell."""
        if self._checkpoints is not None:
            with suppress(pickle.PicklingError, AttributeError):
                self._shared_digest = self._shared_digest or digest(self.shared)
                common = self._shared_digest + digest(function)
                return {place: common + digest(task) for place, task in enumerate(tasks)}
        return {}

    def _run(
        self,
        function: Callable[[Shared, Task], Result],
        tasks: Sequence[Task],
        deadline: float | None,
    ) -> Generator[tuple[int, Result], None, None]:
        if not tasks:
            return
        if elsewhere := self.cluster or self._processes:
            yield from elsewhere.run(function, self.shared, tasks, deadline)
            return
        with threadpool_limits(1):
            for place, task in enumerate(tasks):
                yield place, function(self.shared, task)
