"""Saving during training: whole files only, good weights only, and once more on a signal."""

from contextlib import ExitStack
from io import BytesIO
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.plugins.io import TorchCheckpointIO
from lightning.pytorch.utilities import move_data_to_device

from ppcnet.runtime.files import write_atomically
from ppcnet.runtime.signals import handled_by, stop_requested
from ppcnet.trainers.module import Learner
from ppcnet.trainers.runs import Run


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's own stages the file in the system's temporary folder, and hides some errors."""

    def save_checkpoint(self, checkpoint: Any, path: Any, storage_options: Any = None) -> None:
        buffer = BytesIO()
        torch.save(move_data_to_device(checkpoint, "cpu"), buffer)  # to open anywhere
        write_atomically(Path(path), buffer.getvalue())


class Checkpoints(Callback):
    """Saves every so often. SIGINT and SIGTERM end training after the step, with a save.

    Attributes:
        signal: The signal that stopped training, if one did.
    """

    def __init__(self, learner: Learner, run: Run) -> None:
        self.learner, self.run = learner, run
        self.signal: int | None = None
        self._handling = ExitStack()

    def on_train_start(self, trainer: Trainer, *_: Any) -> None:
        self._handling.enter_context(handled_by(self._note))
        self._save(trainer, self.run.checkpoint)

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        train, step = self.learner.experiment.train, trainer.global_step
        self.signal = self.signal or stop_requested()
        trainer.should_stop = trainer.strategy.reduce_boolean_decision(bool(self.signal), all=False)
        if step in (train.snapshots or ()):
            self._save(trainer, self.run.snapshot(step))
        if trainer.should_stop or step % train.checkpoint_every == 0 or step == train.steps:
            self._save(trainer, self.run.checkpoint)

    def on_train_end(self, *_: Any, **__: Any) -> None:
        self._handling.close()

    on_exception = on_train_end

    def _note(self, number: int) -> None:
        self.signal = number

    def _save(self, trainer: Trainer, path: Path) -> None:
        self.learner.require_finite(trainer.global_step)  # before bad weights replace good ones
        trainer.save_checkpoint(path, weights_only=False)
