"""Jobs on a Dask cluster. They stop, and save, when the command that sent them does."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Any

from ppcnet.errors import InputError, Interrupted, PpcnetError
from ppcnet.runtime import signals
from ppcnet.runtime.memory import keep_freed_memory


@contextmanager
def connected(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client, Future
    except ImportError:
        raise InputError("--scheduler needs Dask: install ppcnet with its dask extra") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(f"no Dask scheduler answers at {address}") from None
    with client:
        try:
            yield client.get_executor(pure=False)
        except (Interrupted, KeyboardInterrupt):
            keys, deadline = set(client.futures), time.monotonic() + signals.GRACE
            client.cancel([Future(key, client) for key in keys])
            while time.monotonic() < deadline and any(
                client.run(_is_at_work, keys, on_error="ignore").values()
            ):
                time.sleep(0.1)
            raise


def until_cancelled[T](job: Callable[[], T]) -> T:
    """On a worker. Dask cancels a job when its client does, or is gone, but lets it run on."""
    from distributed import get_worker

    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    keep_freed_memory()
    token = signals.CALLED_OFF.set(lambda: task.state == "cancelled")
    try:
        return job()
    except Interrupted as stop:
        raise PpcnetError(str(stop)) from None
    finally:
        signals.CALLED_OFF.reset(token)


def _is_at_work(keys: set[Any], dask_worker: Any) -> bool:
    return any(task.key in keys for task in dask_worker.state.executing)
