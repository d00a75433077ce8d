"""Recording from the inside of a network."""

from functools import cached_property
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn

from ppcnet.layers import Linear
from ppcnet.networks import Network, Stage
from ppcnet.runtime.seeds import stream
from ppcnet.tasks import EstimationTask, SelfConsistent, Task
from ppcnet.tasks.display import DisplayTask

TRIALS = 1500
MOST_RATES = 2**24


class Probe:
    """A network on a fixed set of trials.

    Attributes:
        gain: Each trial's gain, averaged over its items.
        output, rates: What the network gave, and the rates of each layer by name.
    """

    def __init__(self, task: Task, network: Network) -> None:
        self.task, self.network = task, network
        n = min(TRIALS, max(2, MOST_RATES // network.values_per_trial(task.counts_per_trial)))
        self.trials: Any = task.sample(next(task.chunks(n)), stream(0, "inside"))
        if isinstance(task, SelfConsistent):
            self.gain = task.gain(self.trials.sigma)
            self.gains = sorted(task.gain(torch.tensor(task.sigma_sensory)).tolist())
        else:
            assert isinstance(task, DisplayTask)
            self.gain = self.trials.reliability.sum(-1) / self.trials.evidence.set_size
            self.gains = sorted(set(task.gains))
        self.layers = {
            f"{name}_{i}": layer
            for name, stage in network.named_children()
            for i, layer in enumerate(stage if isinstance(stage, Stage) else (), 1)
        }
        self.output, self.rates = self.record(*self.trials.inputs)

    @torch.no_grad()
    def record(self, *inputs: Tensor) -> tuple[Any, dict[str, Tensor]]:
        rates: dict[str, Tensor] = {}
        hooks = [
            layer.register_forward_hook(lambda _, __, out, name=name: rates.update({name: out}))
            for name, layer in self.layers.items()
        ]
        output = self.network(*inputs)
        for hook in hooks:
            hook.remove()
        return output, rates

    def respond(self, stimuli: Tensor, gain: Tensor) -> Tensor:
        """Rates ``(stimuli, units)`` of the first stage's top layer, to one item's mean counts."""
        counts = (gain[:, None] * self.task.population.tuning(stimuli)).float()
        counts = counts.repeat(1, self.network.wiring["neurons"] // counts.shape[1])
        sequential = isinstance(self.task, SelfConsistent)
        rates = self.record(*((counts, counts) if sequential else (counts[:, None],)))[1]
        return rates[self.item_layer].flatten(1)

    @cached_property
    def item_layer(self) -> str:
        stage = next(iter(self.layers)).partition("_")[0]
        return [name for name in self.layers if name.startswith(stage)][-1]

    @property
    def first_layer(self) -> nn.Module:
        return next(iter(self.layers.values()))

    @property
    def first_weights(self) -> Tensor:
        """Onto the first layer from one item's neurons, ``(units, neurons)``."""
        drive = next(part for part in self.first_layer.modules() if isinstance(part, Linear))
        return drive.weight_and_bias()[0].detach()[:, : self.network.wiring["neurons"]]

    @property
    def last(self) -> Tensor:
        """The rates that are read out, ``(trials, units)``; for a location, the first item's."""
        rates = list(self.rates.values())[-1]
        return rates if rates.ndim == 2 else rates[:, 0]

    @property
    def labels(self) -> pd.DataFrame:
        """For each trial, what the network concluded, and the gain."""
        output = self.output.log_odds if isinstance(self.task, SelfConsistent) else self.output
        if isinstance(self.task, EstimationTask):
            concluded = {"estimate": output}
        else:
            concluded = {
                "posterior": output.sigmoid() if output.ndim == 1 else output.softmax(-1)[:, 0]
            }
        return pd.DataFrame(
            {name: v.double().numpy() for name, v in (concluded | {"gain": self.gain}).items()}
        )
