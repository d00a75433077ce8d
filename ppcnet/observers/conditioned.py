"""The observers of Luu & Stocker 2018, who choose a side of a boundary and then estimate.

Angles are degrees from the boundary. The likelihood is given by its natural parameters on the
line, ``η = (J·m, J)``, of shape ``(2, ...)``.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from numpy.random import Generator
from torch import Tensor

from ppcnet.quadrature import NEGLIGIBLE, gauss_legendre
from ppcnet.spaces import LINE
from ppcnet.special import log_phi

NODES = 24


@dataclass(frozen=True)
class TaperedPrior:
    """Flat within ``±alpha``, and falling to zero over a further ``beta``.

    Attributes:
        power: The fall is ``cos^power`` over a quarter period: 2 is the raised cosine of the
            authors' program, and 1 the quarter cosine that their text implies.
    """

    alpha: float | Tensor
    beta: float | Tensor
    power: int = 2

    @property
    def reach(self) -> float:
        return float(self.alpha + self.beta)

    def log_height(self, theta: Tensor) -> Tensor:
        """The log density, less its value at the boundary."""
        return self.log_fall((theta.abs() - self.alpha) / (self.beta + 1e-300))

    def log_fall(self, share: Tensor) -> Tensor:
        """The same, a given share of the way through the taper."""
        return self.power * (share.clamp(0, 1) * (math.pi / 2)).cos().log()

    def sample(self, n: int, rng: Generator) -> Tensor:
        kept = torch.empty(0, dtype=torch.float64)
        while len(kept) < n:
            theta = torch.from_numpy(rng.uniform(-self.reach, self.reach, n))
            accept = torch.from_numpy(rng.random(n)).log() < self.log_height(theta)
            kept = torch.cat([kept, theta[accept]])
        return kept[:n]


def clockwise_moments(
    eta: Tensor, prior: TaperedPrior, log_factor: Callable[[Tensor], Tensor] | None = None
) -> tuple[Tensor, Tensor]:
    """The log mass and the mean of ``prior · likelihood`` over θ > 0.

    The flat part and the taper each get their own nodes, placed where the likelihood is not
    negligible, so that the result holds for any precision.

    Args:
        log_factor: A further, smooth log likelihood of θ, which has one more axis than ``eta[0]``.
    """
    h, j = eta[..., None]
    edges = torch.stack(
        [h.new_zeros(()) + edge for edge in (0, prior.alpha, prior.alpha + prior.beta)]
    )
    with torch.no_grad():
        peak = LINE.measurement(eta)[..., None]
        gap = peak - peak.clamp(edges[:2], edges[1:])
        radius = (gap.square() + 2 * NEGLIGIBLE / j).sqrt()
    low, high = ((peak + r).clamp(edges[:2], edges[1:]) for r in (-radius, radius))
    theta, log_w = (part.flatten(-2) for part in gauss_legendre(low, high, NODES))
    terms = log_w + theta * (h - j / 2 * theta)
    terms[..., NODES:] += prior.log_height(theta[..., NODES:])
    if log_factor is not None:
        terms = terms + log_factor(theta)
    top = terms.detach().amax(-1, keepdim=True)
    weights = (terms - top).clamp_min(-700).exp()
    mass = weights.sum(-1)
    return top.squeeze(-1) + mass.log(), (weights * theta).sum(-1) / mass


def mirrored(eta: Tensor, side: Tensor | int) -> Tensor:
    """The evidence as it looks with the given side called clockwise."""
    return torch.stack([eta[0] * side, eta[1]])


def choice_log_odds(sensory: Tensor, prior: TaperedPrior) -> Tensor:
    """Log posterior odds of clockwise (eqs. 2 and 3)."""
    return clockwise_moments(sensory, prior)[0] - clockwise_moments(mirrored(sensory, -1), prior)[0]


def self_consistent_estimate(recalled: Tensor, choice: Tensor | int, prior: TaperedPrior) -> Tensor:
    """The posterior mean on the chosen side (eq. 5).

    Args:
        recalled: The likelihood ``N(m_m; θ, σ_s² + σ_m²)`` of the remembered measurement.
    """
    return choice * clockwise_moments(mirrored(recalled, choice), prior)[1]


def independent_estimate(recalled: Tensor, prior: TaperedPrior) -> Tensor:
    """The posterior mean, whatever the choice was (eq. 9)."""
    return _mean_of_sides(*(clockwise_moments(mirrored(recalled, c), prior) for c in (1, -1)))


def full_estimate(
    remembered: Tensor, choice: Tensor | int, sigma_memory: float | Tensor, prior: TaperedPrior
) -> Tensor:
    """The posterior mean that takes the choice as evidence: ``p(θ)·p(m_m, c | θ)``.

    Args:
        remembered: The remembered measurement with its sensory precision.
    """
    m, j = LINE.measurement(remembered)[..., None], remembered[1][..., None]
    sign = torch.as_tensor(choice)[..., None]
    recalled = LINE.blur(remembered, sigma_memory)

    def moments(side: int) -> tuple[Tensor, Tensor]:
        return clockwise_moments(
            mirrored(recalled, side),
            prior,
            lambda theta: log_phi(sign * clockwise_probit(side * theta, m, j, sigma_memory)),
        )

    return _mean_of_sides(moments(1), moments(-1))


def clockwise_probit(theta: Tensor, m: Tensor, j: Tensor, sigma_memory: float | Tensor) -> Tensor:
    """``Φ⁻¹ p(clockwise choice | θ, m_m)``, for sensory precision J."""
    ratio = sigma_memory**2 * j
    return (ratio * theta + m) / ((sigma_memory + 1e-4) * (1 + ratio).sqrt())


def _mean_of_sides(clockwise: tuple[Tensor, Tensor], counter: tuple[Tensor, Tensor]) -> Tensor:
    return torch.lerp(-counter[1], clockwise[1], (clockwise[0] - counter[0]).sigmoid())
