"""Independent Poisson neurons: their rates, their spikes, and exact decoding."""

import math
from abc import abstractmethod
from typing import Annotated, Literal

import torch
from numpy.random import Generator
from numpy.typing import ArrayLike
from pydantic import Field
from torch import Tensor

from ppcnet.errors import InputError
from ppcnet.evidence import Evidence
from ppcnet.runtime import limits
from ppcnet.spaces import CIRCLE, LINE, Circle, Space
from ppcnet.spec import Spec, Spread

RIPPLE_TOLERANCE = 1e-4
WIDTHS_PAST_STIMULI = 4.5


class Population(Spec):
    """Neurons whose log tuning is linear in the statistics of the space.

    While the summed rate is the same for every stimulus, the likelihood has natural parameters
    ``η = Σ_j r_j·kernel_j``, whatever the gain.
    """

    kind: str
    neurons: int = Field(20, ge=2, le=limits.NEURONS)
    """Neurons in the population of each item."""

    @property
    @abstractmethod
    def space(self) -> Space: ...

    @property
    @abstractmethod
    def preferred(self) -> Tensor:
        """Preferred stimuli in degrees, ``(neurons,)``."""

    @property
    @abstractmethod
    def kernel(self) -> Tensor:
        """What one spike of each neuron adds to η, ``(2, neurons)``."""

    @abstractmethod
    def tuning(self, stimuli: Tensor) -> Tensor:
        """Mean counts at gain 1, ``(*stimuli.shape, neurons)``."""

    @abstractmethod
    def require_exact(self, span: float, drift: float = 0.0) -> None:
        """Refuse a population that decodes inexactly for stimuli within ``±span`` degrees.

        Args:
            drift: Standard deviation of any later shift of the activity, in degrees.
        """

    @property
    def spikes_per_gain(self) -> float:
        """The mean total count at gain 1."""
        return float(self.tuning(torch.zeros((), dtype=torch.float64)).sum())

    @property
    def information_per_gain(self) -> float:
        """Fisher information at gain 1, in 1/degrees²."""
        below, above = self.tuning(torch.tensor([-0.005, 0.005], dtype=torch.float64)).sqrt()
        return float(4 * ((above - below) / 0.01).square().sum())

    def sample(self, stimuli: Tensor, gain: Tensor, rng: Generator) -> Tensor:
        """Spike counts in float32, ``(*stimuli.shape, neurons)``, on the device of the stimuli."""
        rates = self.tuning(stimuli.float()).mul_(gain.float()[..., None])
        if rates.is_cpu:  # where NumPy draws twice as fast
            return torch.from_numpy(rng.poisson(rates.numpy())).float()
        seed = int(rng.integers(2**63))
        generator = None if rates.is_meta else torch.Generator(rates.device).manual_seed(seed)
        return torch.poisson(rates, generator)

    def decode(self, counts: Tensor | ArrayLike, mask: Tensor | None = None) -> Evidence:
        """The exact likelihood carried by counts of shape ``(trials, items, ..., neurons)``."""
        r = torch.as_tensor(counts, dtype=torch.float64)
        if r.ndim < 3 or r.shape[-1] != self.neurons:
            raise InputError(
                f"counts have shape {tuple(r.shape)}; expected (trials, items, {self.neurons})"
            )
        natural = torch.tensordot(self.kernel.to(r.device), r, dims=([1], [-1]))
        return Evidence.from_natural(self.space, natural, mask)

    def encode(
        self, space: Space, stimuli: Tensor, reliability: Tensor, mask: Tensor, rng: Generator
    ) -> tuple[Tensor, Evidence]:
        """Where a location is seen twice, its two populations lie in a row."""
        counts = self.sample(stimuli, reliability, rng)
        return counts.flatten(2), Evidence(space, self.decode(counts).natural, mask)

    def _require_even_rate(self, spacing: float, fix: str) -> None:
        total = self.tuning(torch.linspace(0, spacing, 9, dtype=torch.float64)).sum(-1)
        ripple = float(1 - total.min() / total.max())
        if not ripple <= RIPPLE_TOLERANCE:
            raise InputError(
                f"the summed rate of {self.neurons} neurons varies by {ripple:.2%} with the "
                f"stimulus, so decoding would be inexact; raise population.neurons or {fix}"
            )


class CirclePopulation(Population):
    """Orientation tuning ``g·exp(κ·(cos 2(s − s_j) − 1))`` (Ma et al. 2011)."""

    kind: Literal["circle"] = "circle"
    """circle (orientations, von Mises tuning) or line (Gaussian tuning)."""
    concentration: Spread = 2.0
    """Sharpness of tuning: the rate is gain * exp(concentration * (cos 2(s - s_j) - 1))."""
    period: int = Field(180, exclude=True)
    """Degrees in the circle. A task sets this to its own. With 360, the angle is not doubled."""

    @property
    def space(self) -> Circle:
        return CIRCLE if self.period == CIRCLE.period else Circle(self.period)

    @property
    def preferred(self) -> Tensor:
        return torch.arange(self.neurons, dtype=torch.float64) * (self.period / self.neurons)

    @property
    def kernel(self) -> Tensor:
        return self.concentration * self.space.statistics(self.preferred)

    def tuning(self, stimuli: Tensor) -> Tensor:
        offset = stimuli[..., None] - self.preferred.to(stimuli)
        return offset.mul_(self.space.radians).cos_().sub_(1).mul_(self.concentration).exp_()

    def require_exact(self, span: float, drift: float = 0.0) -> None:
        self._require_even_rate(self.period / self.neurons, "lower population.concentration")


class LinePopulation(Population):
    """Gaussian tuning ``g·exp(−(s − s_j)²/2σ²)``: ``J = Σr/σ²`` and ``x = Σ r_j·s_j / Σr``."""

    kind: Literal["line"] = "line"
    """circle (orientations, von Mises tuning) or line (Gaussian tuning)."""
    width: Spread = 15.0
    """Standard deviation of a tuning curve, in degrees."""
    reach: Spread = 133.0
    """Preferred values lie evenly within +-reach degrees, well past every stimulus."""

    @property
    def space(self) -> Space:
        return LINE

    @property
    def spacing(self) -> float:
        return 2 * self.reach / (self.neurons - 1)

    @property
    def preferred(self) -> Tensor:
        steps = torch.arange(self.neurons, dtype=torch.float64) - (self.neurons - 1) / 2
        return steps * self.spacing

    @property
    def kernel(self) -> Tensor:
        return LINE.natural(self.preferred, torch.full_like(self.preferred, self.width**-2))

    def tuning(self, stimuli: Tensor) -> Tensor:
        offset = stimuli[..., None] - self.preferred.to(stimuli)
        # The floor keeps far neurons out of the slow, subnormal range of float32.
        return offset.square_().mul_(-0.5 / self.width**2).clamp_min_(-60).exp_()

    def require_exact(self, span: float, drift: float = 0.0) -> None:
        needed = math.ceil(span + WIDTHS_PAST_STIMULI * math.hypot(self.width, drift))
        if self.reach < needed:
            raise InputError(
                f"stimuli span ±{span:.3g}°, so exact decoding needs population.reach of at least "
                f"{needed}, not {self.reach:g}, and at this width "
                f"{math.ceil(2 * needed / (1.3 * self.width)) + 1} neurons or more"
            )
        self._require_even_rate(self.spacing, "population.width")


AnyPopulation = Annotated[CirclePopulation | LinePopulation, Field(discriminator="kind")]
