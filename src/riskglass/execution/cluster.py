"""Tasks on a Dask cluster. Dask is imported only when there is a scheduler to reach."""

import logging
import pickle
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from uuid import uuid4

import cloudpickle

from riskglass.core.errors import InputError
from riskglass.core.messages import setting
from riskglass.core.progress import Progress, announce, silent
from riskglass.core.wording import counted
from riskglass.execution.software import Software, software
from riskglass.model.engines.installation import TITLES, require_extra

_POLL_SECONDS = 0.25
_DASK_LOGS = ("distributed", "distributed.client")


@contextmanager
def connected(
    address: str | None,
    *,
    resident: object = None,
    learners: Iterable[str] = (),
    progress: Progress = silent,
) -> "Iterator[Cluster | None]":
    """The cluster at `address`, fit to run the `learners`; or None without an address.

    It forgets all that it was sent when this ends, or this process dies.
    """
    if address is None:
        yield None
        return
    wanted = frozenset(learners)
    if engines := [title for name, title in TITLES.items() if name in wanted]:
        raise InputError(
            f"{engines[0]} cannot run on a Dask cluster. Leave out "
            + setting("scheduler")
            + ", or that learner."
        )
    require_extra("dask", module="distributed", title="Dask")
    with _client(address) as client:
        cluster = Cluster(client, address, resident, wanted, progress)
        cluster.check()
        yield cluster


class Cluster:
    """The workers keep `resident` throughout, and any other shared value until the next comes.

    `size` counts the workers. It is `overdue` once a deadline has left tasks running, which
    Dask cannot interrupt.
    """

    def __init__(
        self,
        client: Any,
        address: str,
        resident: object,
        learners: frozenset[str],
        progress: Progress,
    ) -> None:
        self._client, self._address, self._resident = client, address, resident
        self._learners, self._progress = learners, progress
        self._lent: dict[bool, tuple[object, str]] = {}
        self._processors = {software().processor}
        self._staffed = time.monotonic()
        self.size, self.overdue = 1, False

    def check(self) -> None:
        """Refuse a cluster that could not give this machine's result, before it has any data."""
        from riskglass.execution.remote import describe, refuse_if_unlike

        with self._in_touch():
            while not (threads := self._threads()):
                time.sleep(_POLL_SECONDS)
            answers = self._client.run(describe, on_error="return")
            for worker in answers.keys() & self._client.nthreads().keys():
                if not isinstance(answers[worker], Software):
                    raise _without_riskglass(f"worker at {worker}", answers[worker])
                refuse_if_unlike(worker, answers[worker], software(), self._learners)
            try:
                self._client.run_on_scheduler(describe)
            except OSError:
                raise
            except Exception as error:
                raise _without_riskglass(f"scheduler at {self._address}", error) from error
        news = f"Using {counted(len(threads), 'Dask worker')}"
        if max(threads) > 1:
            news += (
                ". Each runs one task at a time: for more, use "
                "`dask worker --nthreads 1 --nworkers N`"
            )
        announce(self._progress, news)

    def run(
        self,
        function: Callable[[Any, Any], Any],
        shared: object,
        tasks: Sequence[object],
        deadline: float | None = None,
    ) -> Generator[tuple[int, Any], None, None]:
        """Each task's place and result, as it finishes. Dask reruns those of a lost worker."""
        from riskglass.execution.remote import perform

        places: dict[Future[bytes], int] = {}
        try:
            with self._in_touch():
                name, executor = self._lend(shared), self._client.get_executor(pure=False)
                for place, task in enumerate(tasks):
                    call = cloudpickle.dumps((function, task))
                    places[executor.submit(perform, name, call)] = place
            self._staffed = time.monotonic()
            while places:
                done, _ = wait(places, _POLL_SECONDS, FIRST_COMPLETED)
                for future in done:
                    yield places.pop(future), self._result(future)
                if places and deadline is not None and time.monotonic() > deadline:
                    self.overdue = True
                    raise TimeoutError
                with self._in_touch():
                    self._threads()
        finally:
            for future in places:
                future.cancel()

    def _lend(self, shared: object) -> str:
        """The name under which every worker has `shared`."""
        from riskglass.execution.remote import SharedData, lend

        resident = shared is self._resident
        if resident in self._lent and self._lent[resident][0] is not shared:
            with suppress(OSError):  # A worker that has just died holds nothing.
                self._client.unregister_worker_plugin(self._lent.pop(resident)[1])
        if resident not in self._lent:
            name = f"riskglass-{uuid4().hex}"
            parcel = pickle.dumps(SharedData(shared, software(), self._learners))
            self._client.run_on_scheduler(lend, name, parcel, self._client.id)
            self._lent[resident] = shared, name
        return self._lent[resident][1]

    def _result(self, future: Future[bytes]) -> Any:
        with self._in_touch():
            result, failure, processor = pickle.loads(future.result())
        if failure is not None:
            raise failure
        if processor not in self._processors:
            self._processors.add(processor)
            announce(
                self._progress,
                "A Dask worker has another kind of processor or system, so the result may differ "
                "slightly from this computer's",
            )
        return result

    def _threads(self) -> list[int]:
        """Each worker's threads. There may be no worker for a while, as when one restarts."""
        if self._client.status != "running":
            raise ConnectionError
        threads = list(self._client.nthreads().values())
        if threads:
            self.size, self._staffed = len(threads), time.monotonic()
        elif time.monotonic() - self._staffed > _patience():
            raise InputError(
                f"The Dask scheduler at {self._address} has had no workers for {_patience():g} "
                f"seconds. Start some with `dask worker {self._address} --nthreads 1`."
            )
        return threads

    @contextmanager
    def _in_touch(self) -> Iterator[None]:
        from distributed import KilledWorker

        try:
            yield
        except KilledWorker as error:
            raise InputError(
                "Dask workers died again and again on the same task, most likely because they "
                "ran out of memory. Give them more with `dask worker --memory-limit`."
            ) from error
        except Exception as error:
            # Dask raises errors of many kinds while it has no connection.
            if self._client.status == "running" and not isinstance(error, OSError | CancelledError):
                raise
            raise InputError(
                f"The connection to the Dask scheduler at {self._address} was lost. Check that "
                "it is running."
            ) from error


def _without_riskglass(who: str, error: object) -> InputError:
    return InputError(
        f"The Dask {who} cannot run riskglass: {error}. Install the same riskglass, with its "
        "'dask' extra, on every machine of the cluster."
    )


def _patience() -> float:
    """Seconds to wait for a scheduler or a worker, from Dask's own setting."""
    import dask.config
    from dask.utils import parse_timedelta

    return float(parse_timedelta(dask.config.get("distributed.comm.timeouts.connect")))


@contextmanager
def _client(address: str) -> Iterator[Any]:
    from distributed import Client

    if not isinstance(address, str) or not address.strip():
        raise InputError(
            "Give " + setting("scheduler") + " an address, such as tcp://127.0.0.1:8786."
        )
    # One that failed to connect must be closed too, or Python would hang on it as it exits.
    client = Client.__new__(Client)
    with _quietly(), ExitStack() as closing:
        closing.callback(_close, client)
        try:
            client.__init__(address, set_as_default=False, name="riskglass")
        except Exception as error:
            reason = str(error.__cause__ or error).split(">: ")[-1].rstrip(".")
            # Dask retries until its time is up, and a last try that is cut short gives no reason.
            reason = reason or "no answer came in time"
            raise InputError(
                f"Could not reach a Dask scheduler at {address}: {reason}. Check the address, "
                "that `dask scheduler` is running there, and that both sides have the same TLS "
                "settings."
            ) from error
        yield client


def _close(client: Any) -> None:
    with suppress(OSError, AttributeError):
        client.close(timeout=5)


@contextmanager
def _quietly() -> Iterator[None]:
    """Dask logs tracebacks and tables about faults that get one clear message here."""
    levels = {log: log.level for log in map(logging.getLogger, _DASK_LOGS)}
    for log in levels:
        log.setLevel(logging.CRITICAL + 1)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"distributed\.")
            yield
    finally:
        for log, level in levels.items():
            log.setLevel(level)
