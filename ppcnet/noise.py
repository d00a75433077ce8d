"""The papers' scalar measurements: one noisy number for each item, in place of spikes."""

from functools import cache
from typing import TypeVar

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor

from ppcnet.evidence import Evidence
from ppcnet.spaces import Circle, Space
from ppcnet.spec import Levels, Spec, Spread, SpreadOrZero

T = TypeVar("T", float, Tensor)


class MeasurementNoise(Spec):
    """Equal, unequal or variable precision: ``J ~ Gamma(mean σ⁻²·N^−α, scale τ)``."""

    sigmas: Levels[Spread] = (3.0,)
    """Noise in degrees at set size 1, as 1/sqrt(mean precision). Each item draws one."""
    alpha: float = Field(0.0, ge=-4, le=4)
    """Mean precision falls with set size N as N^-alpha."""
    tau: SpreadOrZero = 0.0
    """Scale of the gamma distribution of precision, in 1/degrees^2. 0 keeps precision fixed."""

    def measure(
        self, space: Space, stimuli: Tensor, reliability: Tensor, mask: Tensor, rng: Generator
    ) -> Evidence:
        """Measure each stimulus at its reliability, ``1/σ²``. The observer knows each precision."""
        set_size = mask.sum(-1).double().view(-1, *[1] * (stimuli.ndim - 1))
        information = mean_information(reliability, set_size, self.alpha)
        if self.tau:
            information = torch.from_numpy(rng.gamma(information.numpy() / self.tau, self.tau))
        precision = precision_of(space, information)
        measurement = space.scatter(stimuli, precision, rng)
        return Evidence.from_measurements(space, measurement, precision, mask)


def mean_information(reliability: T, set_size: T, alpha: float) -> T:
    """Of one item among several, from that of an item alone: ``σ⁻²·N^−α``."""
    return reliability * set_size**-alpha


def precision_of(space: Space, information: Tensor) -> Tensor:
    """The precision that carries a Fisher information, given in 1/degrees².

    On the circle this solves ``J = κ·I₁(κ)/I₀(κ)``, with J in radians of the phase.
    """
    information = information.clamp_min(1e-100)  # a gamma draw can underflow to 0
    if not isinstance(space, Circle):
        return information
    j = information / space.radians**2
    correction = np.interp(j.log().numpy(), *_kappa_table())
    return _rough_kappa(j) * torch.from_numpy(correction)


def _rough_kappa(j: Tensor) -> Tensor:
    """Right in both limits: ``√(2J)`` for small J, and J for large."""
    return (j * (j + 2)).sqrt()


@cache
def _kappa_table() -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    kappa = torch.logspace(-4, 8, 8192, dtype=torch.float64)
    j = kappa * torch.special.i1e(kappa) / torch.special.i0e(kappa)
    return j.log().numpy(), (kappa / _rough_kappa(j)).numpy()
