"""Run long work in a child process, which can be killed and ends when the server does."""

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
class JobResult:
    """How a job ended. The `message` of a refusal may quote cells, so it is never logged."""

    state: Literal["done", "refused", "failed", "interrupted"]
    message: str = ""


class Job:
    """A child process, started at once. `stages` gives each stage's steps done and in total."""

    def __init__(self, work: Work) -> None:
        self.stages: dict[str, tuple[int, int]] = {}
        context = multiprocessing.get_context("spawn")
        self._news, sender = context.Pipe(duplex=False)
        self._process = context.Process(target=_run, args=(work, sender))
        self._process.start()
        sender.close()

    def wait(self) -> JobResult:
        """Wait for the job to end. Only one thread may wait, but any may call `kill`."""
        ending = JobResult("interrupted")
        with self._news, suppress(EOFError, OSError):
            # A killed job's own workers may hold the pipe open a while longer.
            while (ready := self._news.poll(0.5)) or self._process.is_alive() or self._news.poll():
                news = self._news.recv() if ready else None
                if isinstance(news, JobResult):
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


def _run(work: Work, news: Connection) -> None:
    _detach()
    try:
        ending = JobResult("done", work(lambda stage, done, total: news.send((stage, done, total))))
    except InputError as error:
        ending = JobResult("refused", str(error))
    except Exception as error:  # noqa: BLE001 - a traceback could quote a patient's values.
        ending = JobResult("failed", fault(error))
    news.send(ending)


def _detach() -> None:
    """Silence this process, ignore Ctrl-C, and lower its priority below the server's."""
    silence = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):
        os.dup2(silence, stream)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(5)
    threading.Thread(target=_exit_with_server, daemon=True).start()


def _exit_with_server() -> None:
    server = multiprocessing.parent_process()
    assert server is not None
    server.join()
    os._exit(1)
