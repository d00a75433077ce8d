"""Sharing the cores of one process. No result depends on how many there are."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from threadpoolctl import threadpool_limits

ON_ONE_CORE = ContextVar("on_one_core", default=False)
"""True inside a job, which must leave the other cores to other jobs."""
MOST_THREADS = 8
"""Each holds a chunk of trials in memory."""


@contextmanager
def threads(n: int) -> Iterator[None]:
    """A fixed number of threads, which also fixes the rounding of sums."""
    before = torch.get_num_threads()
    torch.set_num_threads(n)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        torch.set_num_threads(before)


def has_a_spare_core() -> bool:
    """By PyTorch's count, which a job or the user may have lowered."""
    return torch.get_num_threads() > 1


def in_order[T](calls: Iterable[Callable[[], T]]) -> Iterator[T]:
    """The result of each call, made a few ahead on as many threads as PyTorch may use."""
    allowed = torch.get_num_threads()
    if allowed == 1:
        yield from (call() for call in calls)
        return
    size = min(allowed, MOST_THREADS)
    pool = ThreadPoolExecutor(size, initializer=_on_one_thread)
    running: deque[Future[T]] = deque()
    try:
        for call in calls:
            running.append(pool.submit(call))
            if len(running) > size:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(allowed)


def _on_one_thread() -> None:
    torch.get_num_threads()  # a thread's first call into PyTorch would undo the next line
    torch.set_num_threads(1)
