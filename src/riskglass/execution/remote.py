"""The part of `cluster` that runs on Dask's scheduler and workers."""

import asyncio
import pickle
import threading
from contextlib import suppress
from functools import cached_property
from typing import Any

import cloudpickle
from distributed import WorkerPlugin, get_worker
from threadpoolctl import threadpool_limits

from riskglass.core.errors import InputError
from riskglass.execution.software import Software, software

# Limits on threads, and some libraries' seeds, hold for a whole process.
_one_at_a_time = threading.Lock()


class SharedData(WorkerPlugin):  # type: ignore[misc]
    """What many tasks share. Dask hands a plugin to every worker, also to one that comes later.

    Unlike scattered data, it is never spilled to a worker's disk, nor dropped and sent again.
    """

    def __init__(self, shared: object, needs: Software, learners: frozenset[str]) -> None:
        self.packed, self.needs, self.learners = cloudpickle.dumps(shared), needs, learners

    @cached_property
    def shared(self) -> object:
        shared, self.packed = pickle.loads(self.packed), b""
        return shared


def describe() -> Software:
    """To answer at all, a process must have this module."""
    return software()


def refuse_if_unlike(
    worker: str, found: Software, needed: Software, learners: frozenset[str]
) -> None:
    if differences := needed.differences(found, learners):
        raise InputError(
            f"The Dask worker at {worker} could give a different result: it has "
            f"{', '.join(differences)}. Install the same versions on every machine, and restart "
            "the workers."
        )


async def lend(name: str, parcel: bytes, client: str, dask_scheduler: Any) -> None:
    """Give every worker the parcel, and take it back when the client goes, however it goes."""

    async def take_back() -> None:
        while client in dask_scheduler.clients and name in dask_scheduler.worker_plugins:
            await asyncio.sleep(0.1)
        with suppress(ValueError, OSError):
            await dask_scheduler.unregister_worker_plugin(None, name)

    # As Dask registers a plugin, but not failing because some worker dies just then.
    dask_scheduler.worker_plugins[name] = parcel
    try:
        message = {"op": "plugin-add", "plugin": parcel, "name": name}
        await dask_scheduler.broadcast(msg=message, on_error="ignore")
    finally:
        dask_scheduler.loop.add_callback(take_back)


def perform(name: str, call: bytes) -> bytes:
    """The pickled result, error and processor. Dask would log a failed task with its values."""
    result, failure = None, None
    try:
        with _one_at_a_time:
            worker = get_worker()
            if (parcel := worker.plugins.get(name)) is None:
                raise InputError(f"The data did not reach the Dask worker at {worker.address}.")
            refuse_if_unlike(worker.address, software(), parcel.needs, parcel.learners)
            # Unpickling loads the libraries that the limit must reach.
            (function, task), shared = pickle.loads(call), parcel.shared
            with threadpool_limits(1):
                result = function(shared, task)
    except Exception as error:  # noqa: BLE001 - raised again where the task came from
        failure = error
    answer: bytes = cloudpickle.dumps((result, failure, software().processor))
    return answer
