import os
import time

import pytest

from riskglass.execution.workers import Workers, default_jobs


def test_results_keep_the_order_of_the_tasks_and_a_deadline_kills_the_work():
    with Workers(jobs=2) as workers:
        results = workers.map(lambda shared, task: (shared * task, os.getpid()), 10, range(6))
        assert [value for value, _ in results] == [0, 10, 20, 30, 40, 50]
        with pytest.raises(TimeoutError):
            workers.map(lambda *_: time.sleep(600), 10, [0], deadline=time.monotonic() + 0.1)
    for _, process in results:
        with pytest.raises(ProcessLookupError):
            os.kill(process, 0)


@pytest.mark.parametrize(
    ("cells", "jobs"), [(200_000, 8), (5_000_000, 7), (20_000_000, 2), (10**9, 2)]
)
def test_a_large_table_gets_fewer_processes_by_default(cells, jobs, monkeypatch):
    monkeypatch.setattr("riskglass.execution.workers.default_threads", lambda: 64)
    assert default_jobs(cells) == jobs
