"""Worker processes on this machine. They import nothing heavy that their work does not need."""

import os
import warnings
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from joblib.externals.loky import ProcessPoolExecutor

from ppcnet.runtime import signals


@contextmanager
def local_processes(processes: int) -> Iterator[Executor]:
    executor = ProcessPoolExecutor(
        processes, initializer=signals.start_worker, initargs=(os.getpid(),)
    )
    try:
        # Between jobs, loky renews a worker whose memory has grown. No work is lost by that.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "A worker stopped while some jobs")
            yield executor
    finally:
        executor.shutdown(kill_workers=True)
