"""A network on a fixed set of trials, for the figures of what it has learned."""

from typing import Any, cast

import pandas as pd
from torch import Tensor, nn

from ppcnet.networks.base import Network, values_per_trial
from ppcnet.networks.recording import activity
from ppcnet.runtime.seeds import stream
from ppcnet.tasks import Task

TRIALS = 1500
MOST_RATES = 2**24


class Probe:
    """Runs the trials once.

    Attributes:
        has_our_layers: If not, only the rates can be recorded.
        output, rates: What the network gave, and the rates of each layer by name.
    """

    def __init__(self, task: Task, network: nn.Module) -> None:
        self.task, self.network = task, cast(Network, network)
        self.has_our_layers = isinstance(network, Network) and bool(network.layers)
        n = min(TRIALS, max(2, MOST_RATES // values_per_trial(network, task.counts_per_trial)))
        self.trials: Any = task.sample(next(task.chunks(n)), stream(0, "inside"))
        self.output = task.respond(network, self.trials, stream(0, "inside"))
        self.rates = activity(network, *self.trials.inputs)

    def respond(self, stimuli: Tensor, gain: Tensor) -> Tensor:
        """Rates ``(stimuli, units)`` of the first stage's top layer, to one item's mean counts."""
        counts = self.task.population.rates(stimuli, gain).float()
        repeats = 64 if self.network.architecture.spikes else 1  # a rate is a mean count
        rates = activity(self.network, *self.network.one_item(counts.repeat(repeats, 1)))
        top = list(rates.values())[len(self.network.first_stage) - 1]
        return top.reshape(repeats, len(counts), -1, top.shape[-1])[:, :, 0].mean(0)

    @property
    def last(self) -> Tensor:
        """The rates that are read out, ``(trials, units)``; for a location, the first item's."""
        rates = list(self.rates.values())[-1]
        return rates if rates.ndim == 2 else rates[:, 0]

    @property
    def labels(self) -> pd.DataFrame:
        """For each trial, what the network concluded, and the gain."""
        labels = self.task.response.concluded(self.output) | {"gain": self.trials.gain}
        return pd.DataFrame({name: values.double().numpy() for name, values in labels.items()})
