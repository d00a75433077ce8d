"""Lightning's loop, set up for many tiny steps."""

import logging
import shlex
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import repeat
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment

from ppcnet.errors import DivergenceError, InputError, Interrupted
from ppcnet.experiment.schema import Training
from ppcnet.parallel import threads
from ppcnet.trainers.checkpoints import AtomicCheckpointIO, Checkpoints
from ppcnet.trainers.module import Learner
from ppcnet.trainers.monitor import Monitor
from ppcnet.trainers.progress import Progress
from ppcnet.trainers.runs import Run


def accelerator(train: Training) -> str:
    """CUDA or the CPU. Lightning's own choice would include MPS, which has no float64."""
    if train.device == "cuda" and not torch.cuda.is_available():
        raise InputError("train.device is cuda, but PyTorch finds no CUDA device")
    return "cuda" if train.device != "cpu" and torch.cuda.is_available() else "cpu"


def optimize(learner: Learner, callbacks: list[Callback], **fit_options: Any) -> None:
    """Take the steps that are left."""
    train = learner.experiment.train
    with threads(train.threads), _numerics(), _quiet():
        trainer = Trainer(
            accelerator=accelerator(train),
            devices=1,
            max_steps=train.steps,
            callbacks=callbacks,
            plugins=[AtomicCheckpointIO(), LightningEnvironment()],  # not Slurm's, which requeues
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        try:
            trainer.fit(learner, repeat(0), **fit_options)
        finally:
            learner.batches.close()


def train_run(learner: Learner, run: Run, progress: bool) -> None:
    """Train into a run folder, from its checkpoint if it has one."""
    monitor, checkpoints = Monitor(learner, run.folder), Checkpoints(learner, run.checkpoint)
    callbacks = [checkpoints, monitor, *[Progress(monitor)] * progress]
    try:
        resume_from = run.checkpoint if run.checkpoint.exists() else None
        optimize(learner, callbacks, ckpt_path=resume_from, weights_only=True)
    except DivergenceError as error:
        kept = f"the checkpoint of step {checkpoints.saved_step} is kept in {run.folder}"
        advice = "try a lower train.learning_rate"
        raise DivergenceError(
            f"{error}; {kept}; {advice}" if run.checkpoint.exists() else f"{error}; {advice}"
        ) from None
    if checkpoints.signal is not None:
        again = ["ppcnet", "train", str(run.config), "--out", str(run.folder), "--resume"]
        raise Interrupted(
            f"stopped and saved at step {checkpoints.saved_step}; to go on: {shlex.join(again)}",
            checkpoints.signal,
        )


@contextmanager
def _numerics() -> Iterator[None]:
    """No TF32, whose rounding exceeds our errors, and no slow subnormal numbers."""
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_float32_matmul_precision(before)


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
