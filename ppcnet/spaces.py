"""Feature spaces: the real line, and the circle of orientations, colours or directions.

On both, a log likelihood is ``η · T(s)``: two natural parameters times two sufficient statistics.
The pair always lies along the first axis, and stimuli are in degrees. Where the code is not
Poisson-like, the values of a ``Grid`` lie there in its place.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from ppcnet.errors import InputError
from ppcnet.grids import Grid, on_grid


class Space(ABC):
    name: ClassVar[str]
    is_line: ClassVar[bool]
    flat: ClassVar[float]
    """A precision up to this is rounding error: the likelihood has no peak."""

    def __repr__(self) -> str:
        return self.name

    @abstractmethod
    def statistics(self, s: Tensor) -> Tensor:
        """``T(s)``, of shape ``(2, *s.shape)``."""

    @abstractmethod
    def natural(self, measurement: Tensor, precision: Tensor) -> Tensor:
        """The ``η`` of a likelihood that peaks at the measurement."""

    @abstractmethod
    def measurement(self, eta: Tensor) -> Tensor:
        """Where the likelihood peaks; 0 if it is flat."""

    @abstractmethod
    def precision(self, eta: Tensor) -> Tensor:
        """``J = 1/σ²`` on the line, and κ of the phase on the circle."""

    @abstractmethod
    def precision_of(self, information: Tensor) -> Tensor:
        """The precision that carries a Fisher information, given in 1/degrees²."""

    @abstractmethod
    def wrap(self, s: Tensor) -> Tensor:
        """The same stimuli, as near to 0 as the space allows."""

    @abstractmethod
    def shift(self, eta: Tensor, by: Tensor) -> Tensor:
        """The same likelihood, with its peak moved by some degrees."""

    @abstractmethod
    def scatter(self, s: Tensor, precision: Tensor, rng: Generator) -> Tensor:
        """Draws around ``s``: Gaussian on the line, von Mises on the circle."""

    @abstractmethod
    def density(self, error: Tensor, precision: Tensor) -> Tensor:
        """Of those draws, per degree."""

    @abstractmethod
    def grid(self, size: int) -> Grid: ...

    @abstractmethod
    def summary(self, eta: Tensor) -> Tensor:
        """The natural parameters themselves; for a grid, those with the same mean and spread."""

    def log_likelihoods(self, eta: Tensor, stimuli: Tensor) -> Tensor:
        """At some stimuli, along a new last axis."""
        if on_grid(eta):
            return self.grid(len(eta)).at(eta, stimuli)
        return torch.tensordot(eta, self.statistics(stimuli).to(eta), dims=([0], [0]))

    def log_likelihood(self, eta: Tensor, s: float) -> Tensor:
        """``η · T(s)``."""
        if on_grid(eta):
            return self.log_likelihoods(eta, torch.tensor([s], dtype=torch.float64))[..., 0]
        first, second = self.statistics(torch.tensor(s, dtype=torch.float64)).tolist()
        return first * eta[0] + second * eta[1]

    def _mean_statistics(self, eta: Tensor) -> Tensor:
        statistics = self.statistics(self.grid(len(eta)).stimuli).to(eta)
        return (eta.movedim(0, -1).softmax(-1) @ statistics.T).movedim(-1, 0)


@dataclass(frozen=True, repr=False)
class Line(Space):
    """``T(s) = (s, −s²/2)`` and ``η = (J·x, J)``.

    Attributes:
        reach: How far from 0° a grid on it goes.
    """

    reach: float = math.inf

    name = "line"
    is_line = True
    flat = 0.0

    def statistics(self, s: Tensor) -> Tensor:
        return torch.stack([s, -s.square() / 2])

    def natural(self, measurement: Tensor, precision: Tensor) -> Tensor:
        return torch.stack([precision * measurement, precision])

    def measurement(self, eta: Tensor) -> Tensor:
        eta = self.summary(eta)
        return eta[0] / eta[1].clamp_min(torch.finfo(eta.dtype).tiny)

    def precision(self, eta: Tensor) -> Tensor:
        return self.summary(eta)[1]

    def grid(self, size: int) -> Grid:
        if self.reach == math.inf:
            raise InputError("evidence on a grid needs the task's own space: use self.space")
        return Grid(self.reach, size, periodic=False)

    def summary(self, eta: Tensor) -> Tensor:
        if not on_grid(eta):
            return eta
        mean, minus_half_square = self._mean_statistics(eta)
        precision = (-2 * minus_half_square - mean.square()).clamp_min(1e-9).reciprocal()
        return self.natural(mean, precision * (eta.amax(0) > eta.amin(0)))

    def precision_of(self, information: Tensor) -> Tensor:
        return information.clamp_min(1e-100)  # a gamma draw can underflow to 0

    def wrap(self, s: Tensor) -> Tensor:
        return s

    def scatter(self, s: Tensor, precision: Tensor, rng: Generator) -> Tensor:
        return s + torch.from_numpy(rng.standard_normal(s.shape)) * precision.rsqrt()

    def density(self, error: Tensor, precision: Tensor) -> Tensor:
        height = (error.square() * (-precision / 2)).clamp_min(-60).exp()
        return height * (precision / (2 * math.pi)).sqrt()

    def shift(self, eta: Tensor, by: Tensor) -> Tensor:
        if on_grid(eta):
            raise InputError("with these neurons space.shift cannot be used; use log_likelihoods")
        return torch.stack([eta[0] + by * eta[1], eta[1]])

    def blur(self, eta: Tensor, sd: float | Tensor) -> Tensor:
        """What evidence about ``s + N(0, sd²)`` says about ``s``."""
        if on_grid(eta):
            return self.grid(len(eta)).blur(eta, float(sd))
        return eta / (1 + eta[1] * sd**2)


@dataclass(frozen=True, repr=False)
class Circle(Space):
    """``T(s)`` is the cosine and sine of the phase of s, and ``η = κ·T(x)``.

    Attributes:
        period: Degrees in the circle. Orientations have 180, so their phase is the doubled angle.
    """

    period: int = 180
    name = "circle"
    is_line = False
    flat = 1e-12

    @property
    def radians(self) -> float:
        """Of phase, for each degree of the stimulus."""
        return 2 * math.pi / self.period

    def statistics(self, s: Tensor) -> Tensor:
        angle = s * self.radians
        return torch.stack([angle.cos(), angle.sin()])

    def natural(self, measurement: Tensor, precision: Tensor) -> Tensor:
        return precision * self.statistics(measurement)

    def measurement(self, eta: Tensor) -> Tensor:
        eta = self.summary(eta)
        return torch.atan2(eta[1], eta[0]) / self.radians

    def precision(self, eta: Tensor) -> Tensor:
        eta = self.summary(eta)
        return torch.hypot(eta[0], eta[1])

    def grid(self, size: int) -> Grid:
        return Grid(self.period / 2, size, periodic=True)

    def summary(self, eta: Tensor) -> Tensor:
        if not on_grid(eta):
            return eta
        mean = self._mean_statistics(eta)
        square = mean.square().sum(0).clamp_max(1 - 1e-12)
        return mean * (2 - square) / (1 - square)  # κ after Banerjee et al. 2005

    def precision_of(self, information: Tensor) -> Tensor:
        """Solves ``J = κ·I₁(κ)/I₀(κ)``, with J in radians of the phase."""
        j = LINE.precision_of(information) / self.radians**2
        correction = np.interp(j.log().numpy(), *_kappa_table())
        return _rough_kappa(j) * torch.from_numpy(correction)

    def wrap(self, s: Tensor) -> Tensor:
        return s - self.period * torch.round(s / self.period)

    def scatter(self, s: Tensor, precision: Tensor, rng: Generator) -> Tensor:
        noise = torch.from_numpy(rng.vonmises(0, precision.numpy(), s.shape))
        return self.wrap(s + noise / self.radians)

    def density(self, error: Tensor, precision: Tensor) -> Tensor:
        height = (
            ((error * (self.radians / 2)).sin().square() * (-2 * precision)).clamp_min(-60).exp()
        )
        return height / (self.period * torch.special.i0e(precision))

    def shift(self, eta: Tensor, by: Tensor) -> Tensor:
        if on_grid(eta):
            return self.grid(len(eta)).turned(eta, by)
        cos, sin = self.statistics(by)
        return torch.stack(
            [(cos * eta[0]).addcmul_(-sin, eta[1]), (sin * eta[0]).addcmul_(cos, eta[1])]
        )


LINE = Line()
CIRCLE = Circle()


def _rough_kappa(j: Tensor) -> Tensor:
    """Right in both limits: ``√(2J)`` for small J, and J for large."""
    return (j * (j + 2)).sqrt()


@cache
def _kappa_table() -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    kappa = torch.logspace(-4, 8, 8192, dtype=torch.float64)
    j = kappa * torch.special.i1e(kappa) / torch.special.i0e(kappa)
    return j.log().numpy(), (kappa / _rough_kappa(j)).numpy()
