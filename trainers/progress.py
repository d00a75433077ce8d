"""Progress during training."""

import math
from typing import Any

from lightning.pytorch import Callback, Trainer

from ppcnet.runtime.progress import progress_bar
from ppcnet.trainers.monitor import Monitor

EVERY = 20


class Progress(Callback):
    """Shows the live loss, the latest information loss and the time left."""

    def __init__(self, monitor: Monitor) -> None:
        self.monitor = monitor
        self.bar: Any = None

    def on_train_start(self, trainer: Trainer, *_: Any) -> None:
        self.bar = progress_bar(
            total=trainer.max_steps, initial=trainer.global_step, disable=not trainer.is_global_zero
        )

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        if trainer.global_step % EVERY == 0 or trainer.global_step == trainer.max_steps:
            loss, lost = self.monitor.learner.last_loss, 100 * self.monitor.information_loss
            scored = f", information loss {float(f'{lost:.2g}'):g}%" if math.isfinite(lost) else ""
            self.bar.set_postfix_str(f"loss {loss:.4f}{scored}", False)
            self.bar.update(trainer.global_step - self.bar.n)

    def on_train_end(self, *_: Any, **__: Any) -> None:
        if self.bar is not None:
            self.bar.close()

    on_exception = on_train_end
