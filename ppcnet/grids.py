"""A likelihood of any shape, held as its log at evenly spaced stimuli along the first axis.

As with natural parameters, the evidence of several items about one stimulus is then their sum.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from scipy.fft import next_fast_len
from torch import Tensor

STENCIL = 12
"""Nodes from which a value between them is interpolated."""
ROUNDING = 1e-17
"""Of the peak. Sums of terms with both signs say nothing below this."""


def on_grid(likelihood: Tensor) -> bool:
    """Whether it is held so, and not as two natural parameters."""
    return len(likelihood) > 2


@dataclass(frozen=True)
class Grid:
    """An odd number of stimuli within ``±reach``, of which the middle one is 0°."""

    reach: float
    size: int
    periodic: bool

    @property
    def step(self) -> float:
        return 2 * self.reach / (self.size if self.periodic else self.size - 1)

    @property
    def stimuli(self) -> Tensor:
        return (torch.arange(self.size, dtype=torch.float64) - self.size // 2) * self.step

    def at(self, log_likelihood: Tensor, stimuli: Tensor) -> Tensor:
        """At any other stimuli, which then lie along the last axis."""
        weights = _interpolation(self, tuple(stimuli.tolist()))
        return log_likelihood.movedim(0, -1) @ weights.to(log_likelihood)

    def blur(self, log_likelihood: Tensor, sd: float) -> Tensor:
        """What evidence about ``s + N(0, sd²)`` says about ``s``."""
        if not sd:
            return log_likelihood
        likelihood, top = _scaled(log_likelihood.movedim(0, -1))
        floor = 1e-300 if sd > self.step else ROUNDING
        blurred = (likelihood @ _blurring(self, sd).to(likelihood)).clamp_min(floor)
        return (blurred.log() + top).movedim(-1, 0)

    def turned(self, log_likelihood: Tensor, by: Tensor) -> Tensor:
        """On the circle, with its peak moved by some degrees."""
        spectrum = torch.fft.rfft(log_likelihood.movedim(0, -1))
        frequency = torch.fft.rfftfreq(self.size, self.step, dtype=torch.float64).to(by.device)
        turn = torch.exp(-2j * math.pi * frequency * by[..., None])
        return torch.fft.irfft(spectrum * turn, self.size).movedim(-1, 0)

    def of_change(self, first: Tensor, second: Tensor, mask: Tensor) -> Tensor:
        """``log Σ_s Σ_g exp(first(s, g) + second(s + Δ, g))`` at each Δ, less that at Δ = 0.

        Both are ``(stimuli, gains, trials, items)``. Items outside the mask give 0.
        """
        (x, top_x), (y, top_y) = (_scaled(v.movedim(0, -1)[:, mask]) for v in (first, second))
        x = x.mul_((top_x + top_y).softmax(0))
        length = self.size if self.periodic else next_fast_len(2 * self.size, real=True)
        spectrum = torch.fft.rfft(x, length).conj_physical_().mul_(torch.fft.rfft(y, length))
        sums = torch.fft.irfft(spectrum.sum(0), length).roll(self.size // 2, -1)[..., : self.size]
        # No change may be far less likely than rounding, so its sum is taken directly.
        unchanged = x.mul_(y).sum((0, -1)).clamp_min_(1e-300)[..., None]
        found = sums.new_zeros(*mask.shape, self.size)
        found[mask] = sums.clamp_min(ROUNDING).div_(unchanged).log_()
        return found.movedim(-1, 0)


def _scaled(log_likelihood: Tensor) -> tuple[Tensor, Tensor]:
    """With a peak of 1 along the last axis; and the log of that peak.

    The floor keeps the product of two out of the slow range of subnormal numbers.
    """
    top = log_likelihood.amax(-1, keepdim=True)
    return (log_likelihood - top).clamp_min_(-340).exp_(), top


@lru_cache(maxsize=256)
def _interpolation(grid: Grid, stimuli: tuple[float, ...]) -> Tensor:
    """Lagrange's weights on the nearest nodes, ``(nodes, stimuli)``."""
    place = np.array(stimuli) / grid.step + grid.size // 2
    first = np.floor(place).astype(int) - STENCIL // 2 + 1
    if not grid.periodic:
        place, first = place.clip(0, grid.size - 1), first.clip(0, grid.size - STENCIL)
    weights, offsets = np.zeros((grid.size, len(place))), np.arange(STENCIL)
    for k in offsets:
        others = offsets[offsets != k]
        weight = ((place[:, None] - first[:, None] - others) / (k - others)).prod(1)
        weights[(first + k) % grid.size, np.arange(len(place))] = weight
    return torch.from_numpy(weights)


@lru_cache(maxsize=32)
def _blurring(grid: Grid, sd: float) -> Tensor:
    gap = grid.stimuli[:, None] - grid.stimuli
    if sd > grid.step:
        turns = math.ceil(4 * sd / grid.reach) if grid.periodic else 0
        gaps = gap[..., None] + 2 * grid.reach * torch.arange(-turns, turns + 1)
        return (-((gaps / sd) ** 2) / 2).exp().sum(-1) * grid.step / (sd * math.sqrt(2 * math.pi))
    # Too narrow to sample, so each frequency that the grid holds is damped in its place.
    frequency = 2 * math.pi * torch.fft.rfftfreq(grid.size, grid.step, dtype=torch.float64)
    row = torch.fft.irfft((-((frequency * sd) ** 2) / 2).exp(), grid.size)
    return row[(gap / grid.step).round().long()]
