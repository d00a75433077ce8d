"""The network that chooses a side, and then estimates from memory."""

from typing import NamedTuple, Unpack

import torch
from torch import Tensor

from ppcnet.errors import InputError
from ppcnet.layers import Memory
from ppcnet.networks.base import Architecture, Network, Stage, Wiring


class SequentialWiring(Wiring):
    bins: int
    reach: float
    """The posterior covers ``±reach`` degrees, in ``bins`` steps."""
    memory: float | None
    """Standard deviation of the shift in memory, in neurons; None if they are not in even steps."""


class ChoiceAndEstimate(NamedTuple):
    log_odds: Tensor
    """Of clockwise, ``(trials,)``."""
    choice: Tensor
    """+1 for clockwise or −1, ``(trials,)``."""
    log_posterior: Tensor
    """Over the network's ``grid``, up to a constant, ``(trials, bins)``."""
    estimate: Tensor
    """Degrees from the boundary, ``(trials,)``."""


class SequentialNetwork(Network):
    """Chooses a side, then estimates from the remembered population and its own choice."""

    def __init__(self, architecture: Architecture, **wiring: Unpack[SequentialWiring]) -> None:
        super().__init__(architecture, wiring)
        a, neurons = architecture, wiring["neurons"]
        self.sensory = Stage(architecture, neurons, a.units, a.item_layers)
        self.choice_readout = architecture.readout(a.units, 1)
        self.memory = Memory(wiring["memory"] or 0)
        self.recall = Stage(architecture, neurons + 2, a.units, a.depth)
        self.readout = architecture.readout(self.recall.outputs, 1 + wiring["bins"])

    @property
    def grid(self) -> Tensor:
        return bin_centres(self.wiring["reach"], self.wiring["bins"])

    @property
    def outline(self) -> list[str]:
        fed_back = "the choice, and " if self.architecture.choice_feedback else ""
        return [
            *self.sensory.in_words(),
            "linear readout: the choice",
            f"{fed_back}the counts as they are remembered",
            *self.recall.in_words(),
            "linear readout: the posterior and the estimate",
        ]

    def one_item(self, counts: Tensor) -> tuple[Tensor, ...]:
        return counts, counts

    def forward(
        self, counts: Tensor, remembered: Tensor | None = None, category: Tensor | None = None
    ) -> ChoiceAndEstimate:
        """Respond to counts ``(trials, neurons)``.

        Args:
            remembered: The population after memory noise. If None, the network draws the noise.
            category: ±1 for each trial, to stand in for the choice where the side is given.
        """
        x = self.scaled(counts, ("trials",))
        if remembered is None and self.wiring["memory"] is None:
            raise InputError(
                "these neurons have no bump to shift; give the task's remembered counts"
            )
        log_odds = self.choice_readout(self.sensory(x)).squeeze(-1)
        clockwise = ((log_odds if category is None else category.to(x)) > 0).to(x)
        held = self.memory(x) if remembered is None else self.scaled(remembered, ("trials",))
        choice_units = torch.stack([1 - clockwise, clockwise], -1) * float(
            self.architecture.choice_feedback
        )
        output = self.readout(self.recall(torch.cat([held, choice_units], -1)))
        estimate = output[:, 0] * (self.wiring["reach"] / 2)
        log_posterior = output[:, 1:] * self.architecture.posterior_scale
        return ChoiceAndEstimate(log_odds, 2 * clockwise - 1, log_posterior, estimate)


def bin_centres(reach: float, bins: int) -> Tensor:
    return (torch.arange(bins, dtype=torch.float64) - (bins - 1) / 2) * (2 * reach / bins)
