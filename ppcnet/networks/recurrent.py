"""Networks that answer at every step of a trial, from what they have seen so far."""

from collections.abc import Iterator
from typing import Unpack

import torch
from torch import Tensor, nn

from ppcnet.layers import weights_held
from ppcnet.networks.base import Architecture, Network, Stage, Wiring
from ppcnet.recurrence import SpikingInTime

WINDOW = 64
"""Steps that the layers outside the loop take at once, which keeps memory flat in a long trial."""
CHOICE_CUES = 3
"""A circuit's last inputs: a given category as ccw and cw, and the moment for its own choice."""


class RecurrentWiring(Wiring):
    outputs: int


class RecurrentNetwork(Network):
    """A step goes through the item layers, joins the carried rates in a loop, and is read out."""

    withheld, fed_back = 0, 0
    """How many inputs do not go to the item layers, and how many others go to the loop."""

    def __init__(self, architecture: Architecture, **wiring: Unpack[RecurrentWiring]) -> None:
        super().__init__(architecture, wiring)
        a, units = architecture, architecture.units
        self.items = Stage(a, wiring["neurons"] - self.withheld, units, a.item_layers, in_time=True)
        inputs = self.items.outputs + self.fed_back + units
        self.loop = Stage(a, inputs, units, a.recurrent_layers - 1, in_time=True)
        self.state = a.recurrent(self.loop.outputs, units)
        self.pooled = Stage(a, units, units, a.pooled_layers, in_time=True)
        self.readout = a.readout(units, wiring["outputs"])

    @property
    def layers(self) -> dict[str, nn.Module]:
        """The carried rates are named ``state``."""
        staged = super().layers
        after = {name: layer for name, layer in staged.items() if name.startswith("pooled")}
        layers = {name: staged[name] for name in staged if name not in after}
        layers |= {"state": self.state} | after
        return {
            name: layer.counts if isinstance(layer, SpikingInTime) else layer
            for name, layer in layers.items()
        }

    @property
    def outline(self) -> list[str]:
        a = self.architecture
        return [
            *self.items.in_words(", the same at each step"),
            "with the rates of the step before" + (", and the choice" if self.fed_back else ""),
            *self.loop.in_words(),
            f"{a.units} {a.kind} units, whose rates are carried to the next step",
            *self.pooled.in_words(),
            "linear readout: the answer at each step",
        ]

    def forward(self, counts: Tensor) -> Tensor:
        """Map counts ``(trials, steps, neurons)`` to the task's output at every step."""
        outputs = []
        state = next(self.parameters()).new_zeros(len(counts), self.architecture.units)
        loop, carry = self.loop if len(self.loop) else None, self.state
        with weights_held():
            for window in torch.as_tensor(counts).split(WINDOW, min(1, counts.ndim - 1)):
                states = []
                for inputs in self._steps(self.scaled(window, ("trials", "steps"))):
                    x = torch.cat([*self._received(inputs, state), state], -1)
                    state = carry(x if loop is None else loop(x), state)
                    states.append(state)
                outputs.append(self._read(torch.stack(states, 1)))
        return torch.cat(outputs, 1).squeeze(-1)

    def values_per_trial(self, counts: int) -> int:
        each_step = super().values_per_trial(counts) + 6 * self.architecture.units
        return each_step * (counts // int(self.wiring["neurons"]))

    def _steps(self, x: Tensor) -> Iterator[tuple[Tensor, ...]]:
        return zip(self.items(x).unbind(1))

    def _received(self, inputs: tuple[Tensor, ...], state: Tensor) -> tuple[Tensor, ...]:
        return inputs

    def _read(self, states: Tensor) -> Tensor:
        return self.readout(self.pooled(states))


class TrackingNetwork(RecurrentNetwork):
    """Its two readouts are an estimate and the log of its standard deviation."""

    def forward(self, counts: Tensor, uncertainty: bool = False) -> Tensor:
        """Estimates ``(trials, steps)``; with ``uncertainty``, each with its SD on a last axis."""
        estimate, log_sd = super().forward(counts).unbind(-1)
        return torch.stack([estimate, log_sd.clamp(-15, 15).exp()], -1) if uncertainty else estimate


class CircuitNetwork(RecurrentNetwork):
    """Its first output is the log odds of a choice, which two choice units feed back for a step."""

    withheld, fed_back = CHOICE_CUES, 2

    def __init__(self, architecture: Architecture, **wiring: Unpack[RecurrentWiring]) -> None:
        super().__init__(architecture, **wiring)
        self.choice_readout = architecture.readout(architecture.units, 1)

    def _steps(self, x: Tensor) -> Iterator[tuple[Tensor, ...]]:
        """With what the choice units would do after either choice."""
        seen, cues = (
            x[..., :-CHOICE_CUES],
            x[..., -CHOICE_CUES:] * self.architecture.choice_feedback,
        )
        ccw, cw = (choice_units(cues, cues.new_full((), sign)).unbind(1) for sign in (-1.0, 1.0))
        return zip(self.items(seen).unbind(1), ccw, cw, strict=True)

    def _received(self, inputs: tuple[Tensor, ...], state: Tensor) -> tuple[Tensor, ...]:
        seen, ccw, cw = inputs
        return seen, torch.where(self.choice_readout(state.detach()) > 0, cw, ccw)

    def _read(self, states: Tensor) -> Tensor:
        return torch.cat([self.choice_readout(states), super()._read(states)], -1)


def choice_units(cues: Tensor, log_odds: Tensor) -> Tensor:
    """The rates of the ccw and the cw unit, from the three choice cues and a choice."""
    chosen = torch.stack([log_odds <= 0, log_odds > 0], -1)
    return cues[..., :2] + cues[..., 2:] * chosen
