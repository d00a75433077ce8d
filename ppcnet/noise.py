"""The papers' scalar measurements: one noisy number for each item, in place of spikes."""

import torch
from numpy.random import Generator
from pydantic import Field
from torch import Tensor

from ppcnet.evidence import Evidence
from ppcnet.spaces import Space
from ppcnet.spec import Levels, Spec, Spread, SpreadOrZero


class MeasurementNoise(Spec):
    """Equal, unequal or variable precision: ``J ~ Gamma(mean σ⁻²·N^−α, scale τ)``."""

    sigmas: Levels[Spread] = (3.0,)
    """Noise in degrees at set size 1, as 1/sqrt(mean precision). Each item draws one."""
    alpha: float = Field(0.0, ge=-4, le=4)
    """Mean precision falls with set size N as N^-alpha."""
    tau: SpreadOrZero = 0.0
    """Scale of the gamma distribution of precision, in 1/degrees^2. 0 keeps precision fixed."""

    def encode(
        self, space: Space, stimuli: Tensor, reliability: Tensor, mask: Tensor, rng: Generator
    ) -> tuple[None, Evidence]:
        """Measure each stimulus at its reliability, ``1/σ²``. The observer knows each precision."""
        set_size = mask.sum(-1).double().view(-1, *[1] * (stimuli.ndim - 1))
        information = mean_information(reliability, set_size, self.alpha)
        if self.tau:
            information = torch.from_numpy(rng.gamma(information.numpy() / self.tau, self.tau))
        precision = space.precision_of(information)
        measurement = space.scatter(stimuli, precision, rng)
        return None, Evidence.from_measurements(space, measurement, precision, mask)


def mean_information[T: (float, Tensor)](reliability: T, set_size: T, alpha: float) -> T:
    """Of one item among several, from that of an item alone: ``σ⁻²·N^−α``."""
    return reliability * set_size**-alpha
