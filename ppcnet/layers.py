"""The operations of a population code network: linear maps, squares and division.

Each layer keeps its weights in one matrix. SOAP's cost is mostly per tensor, and it can then
precondition a bias together with the weights.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear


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

    def weight_and_bias(self) -> tuple[Tensor, Tensor]:
        matrix = self.matrix.square() if self.nonnegative else self.matrix
        return matrix[:, :-1], matrix[:, -1]

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, *self.weight_and_bias())


class Quadratic(Linear):
    """``(W·x + b)²``."""

    def forward(self, x: Tensor) -> Tensor:
        drive = super().forward(x)
        return drive * drive


class DivisiveNormalization(nn.Module):
    """``y / (1 + V·x + P·y)``, where ``y = drive(x)``.

    V and P are stored as square roots. With non-negative x and y, the denominator is at least 1.

    Args:
        drive: A ``Quadratic`` layer, or a non-negative ``Linear`` one.
    """

    def __init__(self, drive: Linear) -> None:
        super().__init__()
        self.drive = drive
        units, inputs = drive.weight_and_bias()[0].shape
        self.pool_sizes = [inputs, units]
        roots = [(1 + torch.rand(units, size)) / (2 * size**0.5) for size in self.pool_sizes]
        self.roots = nn.Parameter(torch.cat(roots, 1))

    def pools(self) -> tuple[Tensor, ...]:
        """V and P."""
        return self.roots.square().split(self.pool_sizes, 1)

    def forward(self, x: Tensor) -> Tensor:
        y = self.drive(x)
        v, p = self.pools()
        return y / (linear(x, v, v.new_ones(len(v))) + linear(y, p))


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
