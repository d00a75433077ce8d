"""One training step."""

import math
from contextlib import nullcontext
from typing import Any

import cloudpickle
import torch
from lightning.pytorch import LightningModule
from torch import Tensor, nn

from ppcnet.errors import DivergenceError, InputError
from ppcnet.experiment.schema import Experiment
from ppcnet.networks.calling import is_plain, testing
from ppcnet.networks.recording import recorded
from ppcnet.responses.base import Columns
from ppcnet.runtime.fingerprint import is_built_in
from ppcnet.runtime.seeds import stream
from ppcnet.trainers.batches import Batches
from ppcnet.trainers.replay import Replayed
from ppcnet.trainers.runs import describe
from ppcnet.trainers.soap import Soap

WARM_UP_STEPS = 50
BY_VALUE = ("experiment", "_modules")


class Learner(LightningModule):
    """Lightning counts the steps; each step fetches its own batch by its number.

    Attributes:
        task_code: The fingerprint of the task's code, for the checkpoints.
    """

    def __init__(
        self, experiment: Experiment, task_code: str = "", network: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.experiment = experiment
        self.network = (experiment.initial_network() if network is None else network).train()
        self.has_noise = not is_plain(self.network)
        self.task_code = task_code
        self.automatic_optimization = False
        self._last_loss = torch.tensor(math.nan)

    def __getstate__(self) -> dict[str, Any]:
        """A rank of DDP cannot import a user's classes, so they travel by value."""
        state = super().__getstate__()
        return state | {key: cloudpickle.dumps(state[key]) for key in BY_VALUE}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state | {key: cloudpickle.loads(state[key]) for key in BY_VALUE})

    def setup(self, stage: str) -> None:
        device = self.trainer.strategy.root_device
        self.batches = Batches(self.experiment, self.global_rank, device)
        replays = device.type == "cuda" and self.trainer.world_size == 1 and self._can_be_replayed
        self._learn = Replayed(self.learn_from) if replays else self.learn_from

    def teardown(self, stage: str) -> None:
        self.batches.close()
        del self.batches, self._learn  # which hold memory on a GPU

    def configure_optimizers(self) -> Soap:
        weights = (weight for weight in self.parameters() if weight.requires_grad)
        self.soap = Soap(weights, self.experiment.train.brisk)
        return self.soap

    def loss(self, batch: Columns) -> Tensor:
        task, cost = self.experiment.task, self.experiment.train.spike_cost
        recording: Any = recorded(self.network) if cost else nullcontext()
        with recording as calls:
            loss = task.loss(task.call(self.network, *task.inputs(batch)), batch)
        if cost:
            rates = [part.flatten() for own in calls.values() for part in own]
            if not rates:
                raise InputError("train.spike_cost needs a network that is made of layers")
            loss = loss + cost * torch.cat(rates).abs().mean()
        return loss

    @property
    def last_loss(self) -> float:
        """That of the latest step. Asking for it waits for the device."""
        return _finite(self._last_loss, self.global_step - 1)

    def require_finite(self, step: int) -> None:
        """Try the next step's trials, and leave no trace in a module that keeps statistics."""
        with testing(self.network, seed=0):
            _finite(self.loss(self.batches[step]), step)

    def training_step(self, *_: Any) -> None:
        step, train = self.global_step, self.experiment.train
        left = 1 - step / train.steps
        schedule = min(1, (step + 1) / WARM_UP_STEPS) * (min(1, 2 * left) if train.brisk else left)
        self.soap.schedule(train.learning_rate * schedule)
        if self.has_noise:  # or may have: a resumed run must draw what an unbroken one would
            seed = int(
                stream(self.experiment.seed, "noise", self.global_rank, step).integers(2**63)
            )
            (torch.cuda.manual_seed if self.on_gpu else torch.default_generator.manual_seed)(seed)
        self._last_loss = self._learn(self.batches[step])
        optimizer: Any = self.optimizers()
        optimizer.step()

    def learn_from(self, batch: Columns) -> Tensor:
        """Change the weights, and give the loss. On a GPU nothing here waits for the host."""
        train, weights = self.experiment.train, self.soap.weights
        for weight in weights:
            weight.grad = None
        loss = self.loss(batch)
        if loss.is_cpu:  # a GPU's is checked whenever it is logged, and before each checkpoint
            _finite(loss, self.global_step)
        self.manual_backward(loss)
        if train.gradient_limit:
            nn.utils.clip_grad_norm_(weights, train.gradient_limit)
        if train.weight_decay:  # ahead of SOAP, whose own decay would not be a penalty on the loss
            for weight in weights:
                if weight.grad is not None:
                    weight.grad.add_(weight.detach(), alpha=train.weight_decay)
        if train.brisk:
            self.soap.rescale_gradient()
        self.soap.update()
        return loss.detach()

    @property
    def _can_be_replayed(self) -> bool:
        """A user's code may branch or count in Python, which a recording would miss."""
        task = type(self.experiment.task)
        parts = {type(part) for part in self.network.modules()} - {
            nn.Sequential,
            nn.ReLU,
            nn.Identity,
        }
        is_ours = all(
            map(
                is_built_in,
                [*parts, task.call, task.loss, task.inputs, type(self.experiment.task.response)],
            )
        )
        return is_ours and self.experiment.network.kind != "own"

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint |= describe(self.network, self.experiment)
        checkpoint |= {
            "config": self.experiment.model_dump(mode="json"),
            "task_code": self.task_code,
        }


def _finite(loss: Tensor, step: int) -> float:
    if not math.isfinite(value := loss.item()):
        raise DivergenceError(
            f"the loss turned NaN or infinite {'at' if loss.is_cpu else 'by'} step {step}"
        )
    return value
