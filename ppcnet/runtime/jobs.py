"""How sweeps, studies and fits run their jobs: here, in local processes, or on Dask."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, as_completed, wait
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from joblib import cpu_count

from ppcnet.errors import DivergenceError, InputError, Interrupted, PpcnetError
from ppcnet.runtime import cluster, limits, signals
from ppcnet.runtime.cores import ON_ONE_CORE, threads
from ppcnet.runtime.processes import local_processes
from ppcnet.runtime.progress import progress_bar

_TURN = threading.Lock()


@dataclass(frozen=True)
class Failure:
    """Why a job failed. The exception itself might not survive the way back from a worker."""

    message: str
    diverged: bool

    @classmethod
    def of(cls, error: BaseException) -> Self:
        kind = "" if isinstance(error, PpcnetError) else f"{type(error).__name__}: "
        return cls(f"{kind}{error}", isinstance(error, DivergenceError))

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True)
class Outcome[T]:
    """By name, the jobs that finished and those that failed."""

    results: dict[str, T]
    failures: dict[str, Failure]


@dataclass(frozen=True)
class Workers:
    """Where jobs run.

    Attributes:
        jobs: Local processes, one core each. None takes every core.
        scheduler: The address of a Dask scheduler, to use in their place.
    """

    jobs: int | None = None
    scheduler: str | None = None
    progress: bool = True

    def __post_init__(self) -> None:
        if self.jobs is not None and self.scheduler is not None:
            raise InputError("give either --jobs or --scheduler: a cluster has its own workers")
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"jobs must be at least 1, not {self.jobs}")
        limits.require_at_most(limits.PROCESSES, self.jobs or 0, "jobs at a time")

    def run[T](self, jobs: Mapping[str, Callable[[], T]]) -> Outcome[T]:
        """A job that fails does not stop the others."""
        with progress_bar(total=len(jobs), disable=not self.progress) as bar:
            ended = self._ended(jobs, bar.update)
        return Outcome(
            {name: ended[name] for name in jobs if not isinstance(ended[name], Failure)},
            {name: ended[name] for name in jobs if isinstance(ended[name], Failure)},
        )

    def _ended[T](
        self, jobs: Mapping[str, Callable[[], T]], count: Callable[[], object]
    ) -> dict[str, Any]:
        attempts = {name: partial(_attempt, job) for name, job in jobs.items()}
        processes, ended = min(len(jobs), self.jobs or cpu_count()), {}
        if self.scheduler is None and processes <= 1:
            for name, attempt in attempts.items():
                ended[name] = attempt()
                count()
            return ended
        futures: dict[Future[Any], str] = {}
        with (
            cluster.connected(self.scheduler)
            if self.scheduler
            else local_processes(processes) as executor,
            signals.passed_on(lambda workers: workers and wait(futures, signals.GRACE)),
        ):
            for name, attempt in attempts.items():
                watched = cluster.until_cancelled if self.scheduler else signals.unless_stopped
                futures[executor.submit(watched, attempt)] = name
            for future in as_completed(futures):
                error = future.exception()  # such as the death of its process
                if isinstance(error, Interrupted):
                    raise Interrupted("stopped", error.signal)
                ended[futures[future]] = Failure.of(error) if error else future.result()
                count()
        return ended


def report_failures(failures: Mapping[str, Failure | str], kept: str) -> None:
    if failures:
        listed = "".join(f"\n  {name}: {message}" for name, message in failures.items())
        raise PpcnetError(f"{len(failures)} of the jobs failed; {kept}{listed}")


def _attempt[T](job: Callable[[], T]) -> T | Failure:
    # Torch's thread count and generator belong to the process, and a Dask worker may have threads.
    with _TURN, threads(1):
        if number := signals.stop_requested():
            raise Interrupted("stopped", number)
        token = ON_ONE_CORE.set(True)
        try:
            return job()
        except Exception as error:
            return Failure.of(error)
        finally:
            ON_ONE_CORE.reset(token)
