"""Layers whose rates are carried from one step of a trial to the next."""

import torch
from torch import Tensor, nn

from ppcnet.layers import fire

CEILING = 1e4
"""The highest rate. It keeps any loop finite, and lies far above the rates of one that works."""


class Recurrent(nn.Module):
    """``h ← (h + g·y) / (1 + g)``: rates h move toward a layer's y, as a gate g lets them.

    This is a shunting conductance. A gate that squares can shut fully, and the rates then hold.

    Args:
        gate: Gives g, which is never negative. If None, each unit has a constant of its own.
        noise: Gaussian noise on h at every step, with an SD of ``noise·√h``.
        signed: Whether rates may be negative.
    """

    def __init__(
        self, layer: nn.Module, gate: nn.Module | None, units: int, noise: float, signed: bool
    ) -> None:
        super().__init__()
        self.layer, self.gate, self.noise = layer, gate, noise
        self.floor = -CEILING if signed else 0.0
        if gate is None:
            self.log_gate = nn.Parameter(torch.randn(units))

    def forward(self, x: Tensor, rates: Tensor) -> Tensor:
        gate = self.log_gate.exp() if self.gate is None else self.gate(x)
        rates = torch.lerp(self.layer(x).clamp(self.floor, CEILING), rates, (1 + gate).reciprocal())
        return with_noise(rates, self.noise).clamp(self.floor, CEILING) if self.noise else rates


class GatedRecurrentUnit(nn.GRUCell):
    """The outside baseline, with the same noise."""

    def __init__(self, inputs: int, units: int, noise: float) -> None:
        super().__init__(inputs, units)
        self.noise = noise

    def forward(self, x: Tensor, rates: Tensor | None = None) -> Tensor:
        rates = super().forward(x, rates)
        return with_noise(rates, self.noise) if self.noise else rates


def with_noise(rates: Tensor, noise: float) -> Tensor:
    # The root of a silent unit's rate would have an infinite gradient.
    return rates.addcmul((rates.abs() + 1e-4).sqrt(), torch.randn_like(rates), value=noise)


class SpikingInTime(nn.Module):
    """A layer whose units fire Poisson counts, so many in all on an average step.

    It passes on the rates that those counts stand for. The constant between rates and counts can
    then follow training, and change only the noise, never the gain round a loop.

    Attributes:
        counts: Gives the spikes, and is where they are recorded.
    """

    mean_total: Tensor

    def __init__(self, layer: nn.Module, budget: float) -> None:
        super().__init__()
        self.layer, self.budget, self.counts = layer, budget, nn.Identity()
        self.register_buffer("mean_total", torch.ones(()))

    def forward(self, *inputs: Tensor) -> Tensor:
        rates = self.layer(*inputs)
        total = rates.sum(-1).mean()
        if self.training:
            self.mean_total.lerp_(total.detach(), 0.02)
        per_spike = (self.mean_total / self.budget).clamp_min(1e-30)
        # To raise all the rates would gain nothing, since each spike would then stand for more.
        relative_noise = 1 + (total - total.detach()) / (2 * self.budget * per_spike)
        return self.counts(fire(rates / per_spike, relative_noise)) * per_spike
