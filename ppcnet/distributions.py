"""Stimulus distributions, each of which can be sampled and integrated against a likelihood."""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import reduce
from typing import Annotated, Literal, Self

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field, model_validator
from torch import Tensor

from ppcnet.errors import InputError
from ppcnet.grids import on_grid
from ppcnet.numerics.quadrature import NEGLIGIBLE, gauss_legendre, log_half_circle
from ppcnet.numerics.special import log_i0, log_phi
from ppcnet.runtime import limits
from ppcnet.spaces import LINE, Circle, Space
from ppcnet.spec import Degrees, Several, Spec, Spread

GAUSSIAN_SPAN = 5.0
"""Standard deviations from the mean that a population has to cover."""
GRID_SPAN = 7.0
"""The same for a grid."""


class Distribution(Spec):
    """A distribution of stimuli, in degrees.

    Examples:
        >>> from ppcnet.distributions import Gaussian
        >>> Gaussian(mean=0, sd=5).log_marginal(evidence.space, evidence.natural).shape
        torch.Size([1, 2])
    """

    kind: str

    @property
    @abstractmethod
    def centre(self) -> float:
        """The mean."""

    @property
    @abstractmethod
    def span(self) -> float:
        """How far from 0° stimuli can fall."""

    @abstractmethod
    def sample(self, space: Space, shape: tuple[int, ...], rng: Generator) -> Tensor:
        """Independent draws, in float64."""

    @abstractmethod
    def log_marginal(self, space: Space, eta: Tensor, side: int = 0) -> Tensor:
        """``log ∫ p(s)·exp(η·T(s)) ds``: over all s, or over ``side·s > 0`` for side ±1."""

    @property
    def points(self) -> list[float]:
        """The values that it can take; none if they form a continuum."""
        return []

    def lives_on(self, space: Space) -> bool:
        return True

    def require_space(self, space: Space, role: str) -> None:
        if not self.lives_on(space):
            half = space.period // 2 if isinstance(space, Circle) else 90
            raise InputError(
                f"{role} is a {self.kind} distribution that is not defined on the {space}; the "
                f"line takes gaussian or uniform, the circle von-mises or uniform from -{half} to "
                f"{half}, and both take fixed or discrete"
            )

    def log_mass(self, space: Space, side: int) -> float:
        """The log probability of one side of 0°, or 0 for ``side=0``."""
        return float(self.log_marginal(space, torch.zeros(2, 1, dtype=torch.float64), side))

    def sample_sides(self, space: Space, side: Tensor, rng: Generator) -> Tensor:
        """One draw for each entry of ``side``: of that sign, or of either where it is 0."""
        values = self.sample(space, side.shape, rng)
        while (wrong := (side != 0) & (values * side <= 0)).any():
            values[wrong] = self.sample(space, (int(wrong.sum()),), rng)
        return values


class PointMasses(Distribution):
    """Finitely many values."""

    @property
    @abstractmethod
    def masses(self) -> list[tuple[float, float]]:
        """Each value with its probability."""

    @property
    def points(self) -> list[float]:
        return [value for value, _ in self.masses]

    @property
    def centre(self) -> float:
        return sum(value * p for value, p in self.masses)

    @property
    def span(self) -> float:
        return max(map(abs, self.points))

    def sample(self, space: Space, shape: tuple[int, ...], rng: Generator) -> Tensor:
        values, p = np.array(self.masses).T
        return space.wrap(torch.from_numpy(rng.choice(values, shape, p=p)))

    def log_marginal(self, space: Space, eta: Tensor, side: int = 0) -> Tensor:
        return self.log_average(space, lambda s: space.log_likelihood(eta, s), side)

    def log_average(self, space: Space, log_f: Callable[[float], Tensor], side: int = 0) -> Tensor:
        """``log Σ p(s)·f(s)``, over all values or those on one side."""
        terms = (
            log_f(s)
            + (-math.inf if side and side * space.wrap(torch.tensor(s)) <= 0 else math.log(p))
            for s, p in self.masses
        )
        return reduce(torch.logaddexp, terms)


class Fixed(PointMasses):
    kind: Literal["fixed"] = "fixed"
    """fixed, discrete, uniform, gaussian (line) or von-mises (circle)."""
    value: Degrees = 0.0
    """Degrees."""

    @property
    def masses(self) -> list[tuple[float, float]]:
        return [(self.value, 1.0)]


class Discrete(PointMasses):
    kind: Literal["discrete"] = "discrete"
    """fixed, discrete, uniform, gaussian (line) or von-mises (circle)."""
    values: Several[Degrees] = (-5.0, 5.0)
    """Degrees, all equally likely. Repeat a value to make it likelier."""

    @property
    def masses(self) -> list[tuple[float, float]]:
        return [(value, 1 / len(self.values)) for value in self.values]


class Continuous(Distribution):
    """A distribution with a density, which is integrated numerically where no formula serves."""

    @abstractmethod
    def log_density(self, space: Space, s: Tensor) -> Tensor: ...

    @abstractmethod
    def support(self, space: Space) -> tuple[float, float]:
        """Where the density is not negligible."""

    @abstractmethod
    def smoothness(self, space: Space) -> float:
        """The degrees over which the density changes; infinite if it is flat."""

    def posterior_mean(self, space: Space, eta: Tensor) -> Tensor:
        """On the line."""
        step = space.grid(len(eta)).step if on_grid(eta) else (float(eta[1].max()) + 1) ** -0.5
        s, log_weight = self._quadrature(space, step, 0)
        return (space.log_likelihoods(eta, s) + log_weight.to(eta)).softmax(-1) @ s.to(eta)

    def _on_grid(self, space: Space, eta: Tensor, side: int) -> Tensor:
        grid, (low, high) = space.grid(len(eta)), self.support(space)
        has_edges = side or (space.is_line and self.smoothness(space) == math.inf)
        if low == high:
            return space.log_likelihood(eta, low)
        if has_edges or self.smoothness(space) < 1.5 * grid.step:
            s, log_weight = self._quadrature(space, grid.step, side)
            values = space.log_likelihoods(eta, s)
        else:
            values, log_weight = eta.movedim(0, -1), self.log_density(space, grid.stimuli)
            log_weight = log_weight + math.log(grid.step)
        terms = values + log_weight.to(eta)
        top = terms.amax(-1, keepdim=True).nan_to_num(neginf=0)
        return terms.sub_(top).clamp_min_(-700).exp_().sum(-1).log() + top[..., 0]

    def _quadrature(self, space: Space, step: float, side: int) -> tuple[Tensor, Tensor]:
        low, high = self.support(space)
        ends = torch.tensor([low, high], dtype=torch.float64)
        ends = ends.clamp_min(0) if side > 0 else ends.clamp_max(0) if side < 0 else ends
        nodes = (
            math.ceil(1.6 * float(ends.diff()) * math.hypot(1 / step, 1 / self.smoothness(space)))
            + 12
        )
        limits.require_at_most(limits.NODES, nodes, "nodes in an integral")
        s, log_weight = gauss_legendre(ends[0], ends[1], nodes)
        return s, log_weight + self.log_density(space, s)


class Gaussian(Continuous):
    kind: Literal["gaussian"] = "gaussian"
    """fixed, discrete, uniform, gaussian (line) or von-mises (circle)."""
    mean: Degrees = 0.0
    """Degrees."""
    sd: Spread = 10.0
    """Standard deviation in degrees."""

    @property
    def centre(self) -> float:
        return self.mean

    @property
    def span(self) -> float:
        return abs(self.mean) + GAUSSIAN_SPAN * self.sd

    def lives_on(self, space: Space) -> bool:
        return space.is_line

    def sample(self, space: Space, shape: tuple[int, ...], rng: Generator) -> Tensor:
        return torch.from_numpy(rng.normal(self.mean, self.sd, shape))

    def log_density(self, space: Space, s: Tensor) -> Tensor:
        return -(((s - self.mean) / self.sd) ** 2) / 2 - math.log(self.sd * math.sqrt(2 * math.pi))

    def support(self, space: Space) -> tuple[float, float]:
        return self.mean - GRID_SPAN * self.sd, self.mean + GRID_SPAN * self.sd

    def smoothness(self, space: Space) -> float:
        return self.sd

    def log_marginal(self, space: Space, eta: Tensor, side: int = 0) -> Tensor:
        if on_grid(eta):
            return self._on_grid(space, eta, side)
        h, j = eta
        shrink = 1 + j * self.sd**2
        pull = h * self.sd**2 + self.mean  # the posterior mean, times shrink
        whole = ((h * (pull + self.mean) - j * self.mean**2) / shrink - shrink.log()) / 2
        return whole + log_phi(side / self.sd * pull * shrink.rsqrt()) if side else whole


class VonMises(Continuous):
    kind: Literal["von-mises"] = "von-mises"
    """fixed, discrete, uniform, gaussian (line) or von-mises (circle)."""
    mean: Degrees = 0.0
    """Degrees."""
    kappa: float = Field(1.0, ge=0, le=limits.LARGEST**2)
    """Concentration of the phase, which for orientations is the doubled angle. 0 is uniform."""

    @property
    def centre(self) -> float:
        return self.mean

    @property
    def span(self) -> float:
        return 90.0

    def lives_on(self, space: Space) -> bool:
        return isinstance(space, Circle)

    def sample(self, space: Space, shape: tuple[int, ...], rng: Generator) -> Tensor:
        mean = torch.full(shape, self.mean, dtype=torch.float64)
        return space.scatter(mean, torch.tensor(self.kappa, dtype=torch.float64), rng)

    def log_density(self, space: Space, s: Tensor) -> Tensor:
        low, high = self.support(space)
        height = self.kappa * space.statistics(s - self.mean)[0]
        return height - log_i0(s.new_tensor(self.kappa)) - math.log(high - low)

    def support(self, space: Space) -> tuple[float, float]:
        assert isinstance(space, Circle)
        return -space.period / 2, space.period / 2

    def smoothness(self, space: Space) -> float:
        return self.support(space)[1] / (math.pi * math.sqrt(self.kappa + 1))

    def log_marginal(self, space: Space, eta: Tensor, side: int = 0) -> Tensor:
        if on_grid(eta):
            return self._on_grid(space, eta, side)
        assert isinstance(space, Circle)
        kappa = eta.new_tensor(self.kappa)
        if self.kappa:
            own = space.natural(eta.new_tensor(self.mean), kappa)
            eta = eta + own.view(2, *[1] * (eta.ndim - 1))
        k = space.precision(eta)
        if not side:
            return log_i0(k) - log_i0(kappa)
        half = log_half_circle(
            space,
            lambda cos: k[..., None] * cos,
            lambda cos: cos - NEGLIGIBLE / k,
            space.measurement(eta),
            side,
        )
        return half - log_i0(kappa)

    def log_average(
        self, space: Circle, log_f: Callable[[float], Tensor], sharpness: float
    ) -> Tensor:
        """``log ∫ p(s)·f(s) ds``, for an f no more peaked than a von Mises of that κ."""
        nodes = math.ceil(6.5 * math.sqrt(sharpness + self.kappa)) + 10
        advice = "the distributions are too narrow for the circle; use population.kind=line"
        limits.require_at_most(limits.NODES, nodes, "nodes in an integral", advice)
        s = torch.arange(nodes, dtype=torch.float64) * (space.period / nodes)
        log_p = (self.kappa * space.statistics(s - self.mean)[0]).log_softmax(0)
        terms = zip(s.tolist(), log_p.tolist(), strict=True)
        return reduce(torch.logaddexp, (log_f(value) + weight for value, weight in terms))


class Uniform(Continuous):
    kind: Literal["uniform"] = "uniform"
    """fixed, discrete, uniform, gaussian (line) or von-mises (circle)."""
    low: Degrees = -90.0
    """Degrees. On the circle the range is the whole of it: half a period either way."""
    high: Degrees = 90.0
    """Degrees."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high:
            raise InputError(f"low ({self.low:g}) must be below high ({self.high:g})")
        return self

    @property
    def centre(self) -> float:
        return (self.low + self.high) / 2

    @property
    def span(self) -> float:
        return max(-self.low, self.high)

    def lives_on(self, space: Space) -> bool:
        return not isinstance(space, Circle) or self.high - self.low == space.period

    def sample(self, space: Space, shape: tuple[int, ...], rng: Generator) -> Tensor:
        return space.wrap(torch.from_numpy(rng.uniform(self.low, self.high, shape)))

    def log_density(self, space: Space, s: Tensor) -> Tensor:
        return torch.full_like(s, -math.log(self.high - self.low))

    def support(self, space: Space) -> tuple[float, float]:
        return self.low, self.high

    def smoothness(self, space: Space) -> float:
        return math.inf

    def log_marginal(self, space: Space, eta: Tensor, side: int = 0) -> Tensor:
        if isinstance(space, Circle):
            return VonMises(kappa=0).log_marginal(space, eta, side)
        if on_grid(eta):
            return self._on_grid(space, eta, side)
        low = max(self.low, 0) if side > 0 else self.low
        high = min(self.high, 0) if side < 0 else self.high
        if low >= high:
            return eta[0] - math.inf
        middle, half = (low + high) / 2, (high - low) / 2
        x, root = LINE.measurement(eta), eta[1].sqrt()
        away = (x - middle).abs()  # mirrored, so that both ends lie in the accurate lower tail
        near, far = log_phi(root * (half - away)), log_phi(root * (-half - away))
        curved = eta[0] * x / 2 + (math.sqrt(2 * math.pi) / root).log() + near
        curved = curved + (-(far - near).expm1()).log()
        flat = LINE.log_likelihood(eta, middle) + math.log(2 * half)
        return curved.where(root * half > torch.finfo(eta.dtype).eps ** 0.375, flat) - math.log(
            self.high - self.low
        )


AnyDistribution = Annotated[
    Fixed | Discrete | Uniform | Gaussian | VonMises, Field(discriminator="kind")
]
