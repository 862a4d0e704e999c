"""The queue of runs. They run one at a time, since each can use every core."""

import threading
import time
from functools import partial

from riskglass.core.messages import worded
from riskglass.web.controls import as_control, as_control_of_use
from riskglass.web.jobs import Job, Work
from riskglass.web.privacy import fault, log
from riskglass.web.workbench import tasks
from riskglass.web.workbench.preview import beside
from riskglass.web.workbench.store import RunRecord, State, Store, Upload


class Runner:
    def __init__(self, store: Store, *, jobs: int | None = None) -> None:
        self._store = store
        self._jobs = jobs
        self._changed = threading.Condition()
        self._running: tuple[int, Job] | None = None
        self._stopped_as: State | None = None
        self._started = 0.0
        self._closing = False
        self._thread = threading.Thread(target=self._work_through, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        """Kill what is running. It shows as interrupted, and can be started again."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()
            if self._running:
                self._stop("interrupted")
        self._thread.join()

    def wake(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def stages(self, entry: RunRecord) -> dict[str, tuple[int, int]]:
        running = self._running
        return running[1].stages if running and running[0] == entry.number else {}

    def elapsed(self, entry: RunRecord) -> int | None:
        """The seconds for which a run has been at work, or None if it is not."""
        running = self._running
        at_work = running and running[0] == entry.number
        return int(time.monotonic() - self._started) if at_work else None

    def again(self, entry: RunRecord) -> None:
        with self._changed:
            now = self._store.run(entry.number)
            if now and not now.active and now.state != "done":
                self._store.mark(now, "waiting")
                self._changed.notify_all()

    def cancel(self, entry: RunRecord) -> None:
        """Returns once the run's process has gone."""
        with self._changed:
            if self._running and self._running[0] == entry.number:
                self._stop("cancelled")
            elif (now := self._store.run(entry.number)) and now.active:
                self._store.end(now, "cancelled")

    def delete(self, item: Upload | RunRecord) -> None:
        """Delete a table or a run, once nothing is writing under it."""
        with self._changed:
            # Cancelling lets the next run start, which may be another of those to go.
            while doomed := [e for e in self._store.runs() if e.active and _comes_of(e, item)]:
                self.cancel(doomed[0])
            self._store.delete(item)

    def _stop(self, state: State) -> None:
        running = self._running
        assert running is not None
        self._stopped_as = state
        running[1].kill()
        self._changed.wait_for(lambda: self._running is not running)

    def _work_through(self) -> None:
        while not self._closing:
            try:
                self._run_next()
            except Exception as error:  # noqa: BLE001 - a full disk must not end the queue.
                log.error("A run could not be started or recorded: %s", fault(error))
                with self._changed:
                    self._changed.wait(5)

    def _run_next(self) -> None:
        with self._changed:
            waiting = [entry for entry in self._store.runs() if entry.state == "waiting"]
            if self._closing:
                return
            if not waiting:
                self._changed.wait()
                return
            entry = waiting[-1]
            self._store.mark(entry, "running")
            try:
                job = Job(self._work(entry))
            except OSError:
                self._store.end(entry, "interrupted")
                raise
            self._started = time.monotonic()
            self._running, self._stopped_as = (entry.number, job), None
        ending = job.wait()
        with self._changed:
            self._running = None
            self._changed.notify_all()
            state = self._stopped_as if ending.state == "interrupted" else None
            wording = as_control if entry.model is None else as_control_of_use
            self._store.end(entry, state or ending.state, worded(ending.message, wording))
        log.info("Run %d: %s.", entry.number, state or ending.state)

    def _work(self, entry: RunRecord) -> Work:
        data, out = self._store.file_of(entry), self._store.results_of(entry.number)
        if entry.task == "import":
            return partial(tasks.import_equation, out, entry.settings)
        if entry.model is None:
            return partial(tasks.fit, data, out, beside(data, entry.settings), self._jobs)
        use = tasks.score if entry.task == "score" else tasks.validate
        return partial(use, self._store.model_of(entry), data, out, entry.settings)


def _comes_of(entry: RunRecord, item: Upload | RunRecord) -> bool:
    if isinstance(item, Upload):
        return entry.source == item.number
    return item.number in (entry.number, entry.model)
