"""A network on a fixed set of trials, for the figures of what it has learned."""

from typing import Any, cast

import pandas as pd
from torch import Tensor, nn

from ppcnet.networks.base import Network, values_per_trial
from ppcnet.networks.calling import testing
from ppcnet.networks.recording import activity, along_time, recorded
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
        self.trials: Any = task.sample_alike(next(task.chunks(n)), stream(0, "inside"))
        if task.unfolds_in_time:
            self.output, self.rates = self._in_time()
        else:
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
        """What is read out, ``(trials, units)``: of the first item, or at the last step."""
        rates = list(self.rates.values())[-1]
        return rates if rates.ndim == 2 else rates[:, -1 if self.task.unfolds_in_time else 0]

    @property
    def labels(self) -> pd.DataFrame:
        """For each trial, what the network concluded, and the gain."""
        labels = self.task.conclusion(self.trials, self.output) | {"gain": self.trials.gain}
        return pd.DataFrame({name: values.double().numpy() for name, values in labels.items()})

    def _in_time(self) -> tuple[Any, dict[str, Tensor]]:
        """Of the layers that have rates at every step. If a module is run twice, the last time."""
        with testing(self.network, seed=0), recorded(self.network) as calls:
            output = self.task.call(self.network, *self.trials.inputs)
        trials, steps = output.shape[:2]
        found = {
            name: along_time(own)
            for name, own in calls.items()
            if all(
                x.ndim in (2, 3) and len(x) == trials and x.shape[-1] == own[0].shape[-1]
                for x in own
            )
        }
        return output, {name: x[:, -steps:] for name, x in found.items() if x.shape[1] % steps == 0}
