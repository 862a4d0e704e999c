"""Long work, in a process of its own that can be killed and that never outlives the server."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Literal

from riskglass.core.errors import InputError
from riskglass.core.progress import Progress
from riskglass.web.privacy import fault

# A function of a module, or a partial of one. It returns a sentence about what it did.
Work = Callable[[Progress], str]


@dataclass(frozen=True)
class Ending:
    """How a job ended. The `message` of a refusal may quote cells, so it is never logged."""

    state: Literal["done", "refused", "failed", "interrupted"]
    message: str = ""


class Job:
    """Starts at once. `stages` has the parts done and the parts in all of each stage so far."""

    def __init__(self, work: Work) -> None:
        self.stages: dict[str, tuple[int, int]] = {}
        context = multiprocessing.get_context("spawn")
        self._news, sender = context.Pipe(duplex=False)
        self._process = context.Process(target=_perform, args=(work, sender))
        self._process.start()
        sender.close()

    def wait(self) -> Ending:
        """Follow the job to its end. One thread waits; any may kill."""
        ending = Ending("interrupted")
        with self._news, suppress(EOFError, OSError):
            # A killed job's own workers may hold the pipe open a while longer.
            while (ready := self._news.poll(0.5)) or self._process.is_alive() or self._news.poll():
                news = self._news.recv() if ready else None
                if isinstance(news, Ending):
                    ending = news
                    break
                if news is not None:
                    self.stages = {**self.stages, news[0]: news[1:]}
        self._process.join(10)
        self.kill()
        self._process.join()
        return ending

    def kill(self) -> None:
        self._process.kill()


def _perform(work: Work, news: Connection) -> None:
    _step_aside()
    try:
        ending = Ending("done", work(lambda stage, done, total: news.send((stage, done, total))))
    except InputError as error:
        ending = Ending("refused", str(error))
    except Exception as error:  # noqa: BLE001 - a traceback could quote a patient's values.
        ending = Ending("failed", fault(error))
    news.send(ending)


def _step_aside() -> None:
    """Leave the terminal, Ctrl-C and first call on the processor to the server."""
    silence = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):
        os.dup2(silence, stream)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(5)
    threading.Thread(target=_leave_with_server, daemon=True).start()


def _leave_with_server() -> None:
    server = multiprocessing.parent_process()
    assert server is not None
    server.join()
    os._exit(1)
