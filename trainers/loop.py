"""Lightning's loop, set up for many tiny steps."""

import logging
import multiprocessing
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import repeat
from multiprocessing.connection import wait
from tempfile import TemporaryDirectory
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from torch.multiprocessing.spawn import ProcessRaisedException

from ppcnet.errors import DivergenceError, Interrupted, PpcnetError
from ppcnet.runtime.cores import threads
from ppcnet.runtime.signals import GRACE, passed_on
from ppcnet.trainers.checkpoints import AtomicCheckpointIO, Checkpoints
from ppcnet.trainers.devices import cuda_hidden
from ppcnet.trainers.module import Learner
from ppcnet.trainers.monitor import Monitor
from ppcnet.trainers.progress import Progress
from ppcnet.trainers.runs import Checkpoint, Run


def optimize(
    learner: Learner, device: torch.device, callbacks: list[Callback], **fit_options: Any
) -> None:
    """Take the steps that are left."""
    train, on_gpu = learner.experiment.train, device.type == "cuda"
    with (
        _settings(train.threads),
        nullcontext() if on_gpu else cuda_hidden(train.processes > 1),
        torch.random.fork_rng(devices=[]),
        TemporaryDirectory() as empty,
    ):
        trainer = (_WithRanks if train.processes > 1 else Trainer)(
            accelerator=device.type,
            devices=[device.index or 0] if on_gpu and train.processes == 1 else train.processes,
            strategy="ddp_spawn" if train.processes > 1 else "auto",
            max_steps=train.steps,
            callbacks=callbacks,
            plugins=[AtomicCheckpointIO(), LightningEnvironment()],  # not Slurm's, which requeues
            default_root_dir=empty,  # under Slurm, Lightning would load any hpc_ckpt_N.ckpt there
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        try:
            with passed_on(lambda ranks: [wait([rank.sentinel], GRACE) for rank in ranks]):
                trainer.fit(learner, _Endless(), **fit_options)
        except ProcessRaisedException:
            if not isinstance(trainer, _WithRanks) or trainer.errors.empty():
                raise
            raise trainer.errors.get() from None


class _Endless:
    """Stands for a loader, as each step fetches its own batch. Unlike ``repeat``, it pickles."""

    def __iter__(self) -> Iterator[int]:
        return repeat(0)


class _WithRanks(Trainer):
    """Hands a rank's error to the parent, which would otherwise get only its traceback."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.errors = multiprocessing.get_context("spawn").SimpleQueue()

    def _fit_impl(self, model: Any, *arguments: Any, **options: Any) -> None:
        """A rank calls no public hook."""
        try:
            with _settings(model.experiment.train.threads):
                super()._fit_impl(model, *arguments, **options)
        except (PpcnetError, OSError) as error:
            self.errors.put(error)
            raise


def train_run(learner: Learner, run: Run, device: torch.device, progress: bool) -> Checkpoint:
    """Train into a run folder, from its checkpoint if it has one."""
    monitor, checkpoints = Monitor(learner, run.folder), Checkpoints(learner, run)
    callbacks = [checkpoints, monitor, *([Progress(monitor)] if progress else [])]
    own = learner.network if learner.experiment.network.kind == "own" else None
    try:
        resume_from = run.checkpoint if run.checkpoint.exists() else None
        optimize(learner, device, callbacks, ckpt_path=resume_from, weights_only=True)
    except DivergenceError as error:
        kept = run.checkpoint.exists() and run.read(own).steps
        where = f"; the checkpoint of step {kept} is kept in {run.folder}" if kept else ""
        raise DivergenceError(f"{error}{where}; try a lower train.learning_rate") from None
    saved = run.read(own)
    if checkpoints.signal or saved.steps < learner.experiment.train.steps:
        message = f"stopped and saved at step {saved.steps}"
        raise Interrupted(message, checkpoints.signal or signal.SIGTERM)
    return saved


@contextmanager
def _settings(cpu_threads: int) -> Iterator[None]:
    """Of a process that trains, whether it is the user's own or a rank."""
    with threads(cpu_threads), _numerics(), _quiet(), _within_memory():
        yield


@contextmanager
def _within_memory() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        on_gpu = isinstance(error, torch.OutOfMemoryError)
        if not (on_gpu or isinstance(error, MemoryError) or "allocate memory" in str(error)):
            raise
        raise PpcnetError(
            f"training ran out of {'GPU ' if on_gpu else ''}memory; lower train.batch_size or "
            "network.units, or in a sweep --jobs"
        ) from None


@contextmanager
def _numerics() -> Iterator[None]:
    """No TF32, whose rounding exceeds our errors, and no slow subnormal numbers."""
    backends: list[Any] = [torch.backends.cuda.matmul, torch.backends.mkldnn.matmul]  # type: ignore[attr-defined]
    by_backend, overall = [backend.fp32_precision for backend in backends], "highest"
    with suppress(RuntimeError):  # it has no value once a backend has been set on its own
        overall = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_float32_matmul_precision(overall)
        for backend, precision in zip(backends, by_backend, strict=True):
            backend.fp32_precision = precision


@contextmanager
def _quiet() -> Iterator[None]:
    """Lightning's advice is about loaders and hardware that this loop has chosen on purpose."""
    loggers = [logging.getLogger(f"lightning.{part}") for part in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        try:
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
