"""Rendering figures in a second process. In a thread, Matplotlib would hold up all the others."""

from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from multiprocessing import current_process
from typing import Any, Self

import cloudpickle
import matplotlib
from matplotlib.font_manager import fontManager

from ppcnet.analysis.figures.canvas import Figure
from ppcnet.runtime.processes import local_processes


@dataclass(frozen=True)
class Rendering[T]:
    """Some work on a figure, which the other process may have been asked to do."""

    work: Callable[[Figure], T]
    figure: Figure
    future: Future[T] | None

    @property
    def is_under_way(self) -> bool:
        return self.future is not None and not self.future.done()

    def result(self) -> T:
        """Work that has not begun there, or that a signal has cut off, is done here."""
        # It is not cancelled, since loky could then no longer shut its process down.
        if self.future is not None and (self.future.running() or self.future.done()):
            with suppress(BrokenExecutor):
                return self.future.result()
        return self.work(self.figure)


class Renderer:
    """Holds the second process, if there is a core to spare for one."""

    def __init__(self, has_a_core: bool) -> None:
        self._open = ExitStack()
        self._executor: Executor | None = None
        if has_a_core and not current_process().daemon:  # a daemon may start no process
            self._executor = self._open.enter_context(local_processes(1))

    def begin[T](self, work: Callable[[Figure], T], figure: Figure) -> Rendering[T]:
        if self._executor is None:
            return Rendering(work, figure, None)
        rc = matplotlib.rcParams
        settings = {key: rc[key] for key in rc if key != "backend"}  # to read that starts pyplot
        # It is packed at once, since this process may go on to draw it too.
        packed = cloudpickle.dumps((work, figure, settings, fontManager.ttflist))
        try:
            return Rendering(work, figure, self._executor.submit(_render, packed))
        except BrokenExecutor:
            return Rendering(work, figure, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()


def _render(packed: bytes) -> Any:
    """In the user's own style, and with any fonts that they have added."""
    work, figure, settings, fontManager.ttflist = cloudpickle.loads(packed)
    with matplotlib.rc_context(settings):
        return work(figure)
