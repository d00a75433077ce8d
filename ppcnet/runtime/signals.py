"""Ctrl-C and SIGTERM, in this process and in those that it starts."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from multiprocessing import active_children
from multiprocessing.process import BaseProcess

from ppcnet.errors import Interrupted
from ppcnet.runtime.memory import keep_freed_memory

SIGNALS = (signal.SIGINT, signal.SIGTERM)
GRACE = 15
"""Seconds that stopped workers have in which to save."""

_received: list[int] = []
"""In a worker, the signals that have come so far."""
CALLED_OFF: ContextVar[Callable[[], bool]] = ContextVar("called_off", default=lambda: False)
"""Says whether a job is no longer wanted, where it runs in a thread and no signal can reach it."""


def stop_requested() -> int | None:
    """The signal to act on, if the job at hand has been called off."""
    return signal.SIGTERM if CALLED_OFF.get()() else None


@contextmanager
def handled_by(handler: Callable[[int], None]) -> Iterator[None]:
    """Only the main thread gets signals, so in any other this does nothing."""
    own = SIGNALS if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda n, _: handler(n)) for number in own}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


@contextmanager
def interruptible() -> Iterator[None]:
    """Either signal raises ``Interrupted``, whatever a library that it cuts short makes of that."""
    stops = []

    def stop(number: int) -> None:
        stops.append(Interrupted("stopped", number))
        raise stops[-1]

    try:
        with handled_by(stop):
            yield
    except Exception:
        if stops:
            raise stops[0] from None
        raise


@contextmanager
def passed_on(wait: Callable[[set[BaseProcess]], object]) -> Iterator[None]:
    """If this process is stopped, stop those that it starts here, and wait while they save."""
    others = set(active_children())
    try:
        yield
    except (Interrupted, KeyboardInterrupt):
        children = set(active_children()) - others
        for child in children:
            child.terminate()
        wait(children)
        raise


def start_worker(parent: int) -> None:
    """A worker outlives a signal, or its pool would kill the rest before they had saved."""
    keep_freed_memory()
    for number in SIGNALS:
        signal.signal(number, lambda n, _: _received.append(n))

    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def unless_stopped[T](job: Callable[[], T]) -> T:
    """In a worker, a signal ends the job at hand and every later one."""
    try:
        with interruptible():
            if _received:
                raise Interrupted("stopped", _received[0])
            return job()
    except Interrupted as stop:
        _received.append(stop.signal)
        raise
