"""One training step."""

import math
from typing import Any

from lightning.pytorch import LightningModule
from pytorch_optimizer import SOAP
from torch import Tensor

from ppcnet.errors import DivergenceError
from ppcnet.experiment.schema import Experiment
from ppcnet.trainers.batches import Batches
from ppcnet.trainers.runs import describe

WARM_UP_STEPS = 50


class Learner(LightningModule):
    """Lightning counts the steps; each step fetches its own batch by its number.

    Attributes:
        task_code: The fingerprint of the task's code, for the checkpoints.
        last_loss: The loss of the latest step.
    """

    def __init__(self, experiment: Experiment, task_code: str = "") -> None:
        super().__init__()
        self.experiment = experiment
        self.network = experiment.initial_network()
        self.task_code = task_code
        self.last_loss = math.nan
        self.automatic_optimization = False

    def setup(self, stage: str) -> None:
        self.batches = Batches(self.experiment, self.global_rank)

    def teardown(self, stage: str) -> None:
        self.batches.close()

    def configure_optimizers(self) -> SOAP:
        return SOAP(
            self.parameters(),
            betas=(0.95, 0.99),
            eps=1e-8,  # below this, rounding error walks the weights of neurons that never fire
            weight_decay=0.0,
            precondition_frequency=20,
        )

    def loss(self, step: int) -> Tensor:
        """The loss on one step's trials. If it is not finite, training ends here."""
        task = self.experiment.task
        batch = {name: column.to(self.device) for name, column in self.batches[step].items()}
        loss = task.loss(self.network(*task.inputs(batch)), batch)
        self.last_loss = loss.item()
        if not math.isfinite(self.last_loss):
            raise DivergenceError(f"the loss turned NaN or infinite at step {step}")
        return loss

    def training_step(self, *_: Any) -> None:
        step, train = self.global_step, self.experiment.train
        optimizer: Any = self.optimizers()
        schedule = min(1, (step + 1) / WARM_UP_STEPS) * (1 - step / train.steps)
        optimizer.param_groups[0]["lr"] = train.learning_rate * schedule
        optimizer.zero_grad()
        self.manual_backward(self.loss(step))
        optimizer.step()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint |= describe(self.network, self.experiment.task)
        checkpoint |= {
            "config": self.experiment.model_dump(mode="json"),
            "task_code": self.task_code,
        }
