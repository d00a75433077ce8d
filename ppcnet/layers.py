"""The operations of a population code network: linear maps, squares and division.

Each layer keeps its weights in one matrix. SOAP's cost is mostly per tensor, and it can then
precondition a bias together with the weights.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

FEWEST_SPIKES = 0.1
"""Added to a variance, or the rare spike of a quiet unit would have a huge gradient."""

_HELD: ContextVar[dict[Any, Any] | None] = ContextVar("held", default=None)


@contextmanager
def weights_held() -> Iterator[None]:
    """Work out each layer's weights from their stored form once, for all the steps of a trial."""
    token = _HELD.set({})
    try:
        yield
    finally:
        _HELD.reset(token)


def _may_be_held[T](method: Callable[[Any], T]) -> Callable[[Any], T]:
    @wraps(method)
    def weights(layer: nn.Module) -> T:
        if (held := _HELD.get()) is None:
            return method(layer)
        if layer not in held:
            held[layer] = method(layer)
        found: T = held[layer]
        return found

    return weights


class Linear(nn.Module):
    """``W·x + b``.

    Args:
        nonnegative: Store W and b as square roots, so that rates in give rates out.
        spread: Scales the random initial weights; 0 starts the output at zero.
    """

    def __init__(
        self, inputs: int, outputs: int, *, nonnegative: bool = False, spread: float = 1.0
    ) -> None:
        super().__init__()
        self.nonnegative = nonnegative
        weight = torch.randn(outputs, inputs) / inputs**0.5
        self.matrix = nn.Parameter(spread * torch.cat([weight, torch.randn(outputs, 1) / 2], 1))

    @_may_be_held
    def weight_and_bias(self) -> tuple[Tensor, Tensor]:
        matrix = self.matrix.square() if self.nonnegative else self.matrix
        weight, bias = matrix.split_with_sizes([matrix.shape[1] - 1, 1], 1)  # one gradient, not two
        return weight, bias.squeeze(1)

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, *self.weight_and_bias())


class Quadratic(Linear):
    """``(W·x + b)²``."""

    def forward(self, x: Tensor) -> Tensor:
        drive = super().forward(x)
        return drive * drive


class ExcitedAndInhibited(Linear):
    """``W·x + b`` under Dale's law. The inputs excite, both directly and through inhibitory units.

    No weight is negative: all are stored as square roots. Only the thresholds have either sign.

    Args:
        power: The drive is rectified and raised to this; 2 is half-squaring. None leaves it be.
    """

    def __init__(
        self, inputs: int, outputs: int, inhibitory: int, power: int | None, spread: float = 1.0
    ) -> None:
        super().__init__(inputs + inhibitory, outputs)
        self.power, self.sizes = power, [inputs, inhibitory, 1]
        self.inhibitory = Linear(inputs, inhibitory, nonnegative=True)
        with torch.no_grad():  # excitation and inhibition begin in balance
            self.inhibitory.matrix.copy_(
                (torch.rand(inhibitory, inputs + 1) * 2 / inputs**0.5).sqrt()
            )
            direct = -torch.rand(outputs, inputs).log() / inputs**0.5
            indirect = torch.rand(outputs, inhibitory) * 2 / inhibitory * 0.8
            self.matrix[:, :-1] = (spread * torch.cat([direct, indirect], 1)).sqrt()
            self.matrix[:, -1] = spread * (0.5 + self.matrix[:, -1].abs())

    def weights(self) -> tuple[Tensor, Tensor, Tensor]:
        """From the inputs, from the inhibitory units, and the bias."""
        direct, indirect, bias = self.matrix.split(self.sizes, 1)
        return direct.square(), indirect.square(), bias[:, 0]

    @_may_be_held
    def weight_and_bias(self) -> tuple[Tensor, Tensor]:
        """The net effect of both paths."""
        (direct, indirect, bias), (onto, resting) = (
            self.weights(),
            self.inhibitory.weight_and_bias(),
        )
        return direct - indirect @ onto, bias - indirect @ resting

    def forward(self, x: Tensor) -> Tensor:
        drive = super().forward(x)
        return drive if self.power is None else drive.relu() ** self.power


class Spiking(nn.Module):
    """A layer whose units fire Poisson counts, so many in all on an average trial.

    The rates are scaled by one constant, which training keeps up to date.
    """

    mean_total: Tensor

    def __init__(self, layer: nn.Module, budget: float) -> None:
        super().__init__()
        self.layer, self.budget = layer, budget
        self.register_buffer("mean_total", torch.zeros(()))

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        rates = self.layer(x)
        totals = rates.sum(-1)
        total = totals.mean() if mask is None else (totals * mask).sum() / mask.sum()
        is_known = self.mean_total > 0
        if self.training:
            self.mean_total.lerp_(total.detach(), torch.where(is_known, 0.25, 1.0).to(total))
        else:  # no trial may depend on the others, once there is a constant to go by
            total = self.mean_total.where(is_known, total)
        return fire(rates * (self.budget / total.clamp_min(1e-30)))


def fire(mean: Tensor, relative_noise: Tensor | float = 1.0) -> Tensor:
    """Poisson counts. The gradient goes through their mean and SD, with the draw held fixed.

    Args:
        relative_noise: Has the value 1, and carries any further gradient of the SD.
    """
    counts = torch.poisson(mean.detach().nan_to_num(0, 0))
    if not mean.requires_grad:
        return counts + 0 * mean  # rates that are not finite must show
    sd = (mean + FEWEST_SPIKES).sqrt() * relative_noise
    through = mean + sd * ((counts - mean) / sd).detach()
    return counts + (through - through.detach())


class DivisiveNormalization(nn.Module):
    """``y / (1 + V·x + P·y)``, where ``y = drive(x)``.

    V and P are stored as square roots. With non-negative x and y, the denominator is at least 1.

    Args:
        drive: A ``Quadratic`` layer, or a non-negative ``Linear`` one.

    Examples:
        >>> from ppcnet.layers import DivisiveNormalization, Quadratic
        >>> DivisiveNormalization(Quadratic(20, 8))(torch.ones(5, 20)).shape
        torch.Size([5, 8])
    """

    def __init__(self, drive: Linear) -> None:
        super().__init__()
        self.drive = drive
        units, inputs = drive.weight_and_bias()[0].shape
        self.pool_sizes = [inputs, units]
        roots = [(1 + torch.rand(units, size)) / (2 * size**0.5) for size in self.pool_sizes]
        self.roots = nn.Parameter(torch.cat(roots, 1))

    @_may_be_held
    def pools(self) -> tuple[Tensor, ...]:
        """V and P."""
        return tuple(self.roots.square().split_with_sizes(self.pool_sizes, 1))

    def forward(self, x: Tensor) -> Tensor:
        rows = x.reshape(-1, x.shape[-1])  # once, or each product would do it
        y, (v, p) = self.drive(rows), self.pools()
        pooled = linear(rows, v, v.new_ones(len(v))).addmm_(y, p.T)
        return (y / pooled).view(*x.shape[:-1], len(v))


class Memory(nn.Module):
    """Working memory that shifts a whole bump of activity along the line by ``N(0, σ²)``.

    Each count is split between two neighbours, which keeps the total and moves the mean exactly.

    Args:
        sigma: Standard deviation of the shift, in neurons.
    """

    def __init__(self, sigma: float) -> None:
        super().__init__()
        self.sigma = sigma

    def forward(self, counts: Tensor, noise: Tensor | None = None) -> Tensor:
        """Shift ``(..., neurons)`` by standard normal ``noise``, drawn here if not given."""
        if noise is None:
            noise = torch.randn_like(counts[..., 0])
        shift = self.sigma * noise.to(counts)[..., None]
        whole = shift.floor()
        last = counts.shape[-1] - 1
        below = torch.arange(last + 1, device=counts.device) + whole.long()
        upper_share = counts * (shift - whole)
        return (
            torch.zeros_like(counts)
            .scatter_add(-1, below.clamp(0, last), counts - upper_share)
            .scatter_add(-1, (below + 1).clamp(0, last), upper_share)
        )
