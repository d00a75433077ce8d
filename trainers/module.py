"""One training step."""

import math
from contextlib import nullcontext
from typing import Any

import torch
from lightning.pytorch import LightningModule
from pytorch_optimizer import SOAP
from torch import Tensor, nn

from ppcnet.errors import DivergenceError, InputError
from ppcnet.experiment.schema import Experiment
from ppcnet.networks.calling import is_plain, testing
from ppcnet.networks.recording import recorded
from ppcnet.runtime.seeds import stream
from ppcnet.trainers.batches import Batches
from ppcnet.trainers.runs import describe

WARM_UP_STEPS = 50


class Learner(LightningModule):
    """Lightning counts the steps; each step fetches its own batch by its number.

    Attributes:
        task_code: The fingerprint of the task's code, for the checkpoints.
        last_loss: The loss of the latest step.
    """

    def __init__(
        self, experiment: Experiment, task_code: str = "", network: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.experiment = experiment
        self.network = (experiment.initial_network() if network is None else network).train()
        self.has_noise = not is_plain(self.network)
        self.task_code = task_code
        self.last_loss = math.nan
        self.automatic_optimization = False

    def setup(self, stage: str) -> None:
        self.batches = Batches(self.experiment, self.global_rank)

    def teardown(self, stage: str) -> None:
        self.batches.close()

    def configure_optimizers(self) -> SOAP:
        return SOAP(
            [p for p in self.parameters() if p.requires_grad],
            betas=(0.95, 0.99),
            eps=1e-8,  # below this, rounding error walks the weights of neurons that never fire
            weight_decay=0.0,
            precondition_frequency=20,
        )

    def loss(self, step: int) -> Tensor:
        """The loss on one step's trials. If it is not finite, training ends here."""
        task, cost = self.experiment.task, self.experiment.train.spike_cost
        batch = {name: column.to(self.device) for name, column in self.batches[step].items()}
        recording: Any = recorded(self.network) if cost else nullcontext()
        with recording as calls:
            loss = task.loss(task.call(self.network, *task.inputs(batch)), batch)
        if cost:
            rates = [part.flatten() for own in calls.values() for part in own]
            if not rates:
                raise InputError("train.spike_cost needs a network that is made of layers")
            loss = loss + cost * torch.cat(rates).abs().mean()
        self.last_loss = loss.item()
        if not math.isfinite(self.last_loss):
            raise DivergenceError(f"the loss turned NaN or infinite at step {step}")
        return loss

    def require_finite(self, step: int) -> None:
        """Try the next step's trials, and leave no trace in a module that keeps statistics."""
        with testing(self.network, seed=0):
            self.loss(step)

    def training_step(self, *_: Any) -> None:
        step, train = self.global_step, self.experiment.train
        optimizer: Any = self.optimizers()
        schedule = min(1, (step + 1) / WARM_UP_STEPS) * (1 - step / train.steps)
        optimizer.param_groups[0]["lr"] = train.learning_rate * schedule
        if self.has_noise:  # or may have: a resumed run must draw what an unbroken one would
            seed = int(
                stream(self.experiment.seed, "noise", self.global_rank, step).integers(2**63)
            )
            (torch.cuda.manual_seed if self.on_gpu else torch.default_generator.manual_seed)(seed)
        optimizer.zero_grad()
        self.manual_backward(self.loss(step))
        if train.gradient_limit:
            nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], train.gradient_limit)
        if train.weight_decay:  # ahead of SOAP, whose own decay would not be a penalty on the loss
            for weight in optimizer.param_groups[0]["params"]:
                if weight.grad is not None:
                    weight.grad.add_(weight.detach(), alpha=train.weight_decay)
        optimizer.step()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint |= describe(self.network, self.experiment)
        checkpoint |= {
            "config": self.experiment.model_dump(mode="json"),
            "task_code": self.task_code,
        }
