"""Threads for compiled kernels, which release the interpreter's lock.

A plain pool is used rather than numba's parallel layer, which is not safe everywhere after a
fork or when several threads call it.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


def default_threads() -> int:
    """The cores that this process may use, within its container's limit."""
    from loky import cpu_count

    return int(cpu_count())


def in_threads(
    work: Callable[[Task], Result], tasks: Sequence[Task], threads: int
) -> Iterator[Result]:
    """Each task's result, in order. Few are queued at once, so an interruption is soon obeyed."""
    if min(threads, len(tasks)) <= 1:
        yield from map(work, tasks)
        return
    pool = ThreadPoolExecutor(threads)
    queued: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            queued.append(pool.submit(work, task))
            if len(queued) > 2 * threads:
                yield queued.popleft().result()
        while queued:
            yield queued.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
