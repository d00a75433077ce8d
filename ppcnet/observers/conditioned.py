"""The observers of Luu & Stocker 2018, who choose a side of a boundary and then estimate.

Angles are degrees from the boundary. The likelihood is given by its natural parameters on the
line, ``η = (J·m, J)``, of shape ``(2, ...)``; or on a grid over a given ``line``.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import torch
from numpy.random import Generator
from torch import Tensor

from ppcnet.grids import on_grid
from ppcnet.numerics.quadrature import NEGLIGIBLE, gauss_legendre
from ppcnet.numerics.special import log_phi
from ppcnet.spaces import LINE, Line

NODES = 24
OBSERVERS = ("self-consistent", "independent", "full", "no-memory")


def rule_of(observer: str, category_given: bool = False) -> str:
    """The rule that a named observer estimates by. A given category is a fact to all of them."""
    return observer if has_memory(observer) and not category_given else "self-consistent"


def has_memory(observer: str) -> bool:
    return observer != "no-memory"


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
        return torch.as_tensor(self.alpha + self.beta, dtype=torch.float64).item()

    @property
    def half_height(self) -> float:
        """Where the density has fallen to half: ``α + β/2``, or ``α + 2β/3`` for power 1."""
        return float(self.alpha + self.beta * math.acos(0.5 ** (1 / self.power)) / (math.pi / 2))

    def log_height(self, theta: Tensor) -> Tensor:
        """The log density, less its value at the boundary."""
        share = (theta.abs() - self.alpha) / (self.beta + 1e-100)
        return self.power * (share.clamp(0, 1) * (math.pi / 2)).cos().log()

    def sample(self, n: int, rng: Generator) -> Tensor:
        kept = torch.empty(0, dtype=torch.float64)
        while len(kept) < n:
            theta = torch.from_numpy(rng.uniform(-self.reach, self.reach, n))
            accept = torch.from_numpy(rng.random(n)).log() < self.log_height(theta)
            kept = torch.cat([kept, theta[accept]])
        return kept[:n]


@dataclass(frozen=True)
class ReadoutProfile:
    """The selective read-out of Jazayeri & Movshon 2007, which takes no account of the choice.

    Neurons are weighted by a gamma function of their distance from the boundary, and the estimate
    is the peak of the weighted activity. The activity is the likelihood of what is remembered.

    Attributes:
        peak: The distance in degrees at which the weight is greatest.
        sharpness: The power of the weight ``(θ·exp(−θ/peak))^sharpness``. At 0 there is no bias.
    """

    peak: Tensor
    sharpness: Tensor

    def estimate(self, recalled: Tensor, given: Tensor | int | None) -> Tensor:
        """If a category is given, only its side is read out."""
        h, j = recalled
        side = torch.ones_like(h).copysign(h.detach()) if given is None else given
        # The log of the weighted activity is flat where j·θ² − pull·θ − sharpness = 0.
        pull = side * h - self.sharpness / self.peak
        return side * 2 * self.sharpness / ((pull.square() + 4 * j * self.sharpness).sqrt() - pull)


def clockwise_moments(
    eta: Tensor,
    prior: TaperedPrior,
    log_factor: Callable[[Tensor], Tensor] | None = None,
    line: Line = LINE,
) -> tuple[Tensor, Tensor]:
    """The log mass and the mean of ``prior · likelihood`` over θ > 0.

    Args:
        log_factor: A further, smooth log likelihood of θ, which has one more axis than ``eta[0]``.
    """
    theta, terms = _over_a_grid(eta, prior, line) if on_grid(eta) else _about_the_peak(eta, prior)
    if log_factor is not None:
        terms = terms + log_factor(theta)
    top = terms.detach().amax(-1, keepdim=True)
    weights = (terms - top).clamp_min(-700).exp()
    mass = weights.sum(-1)
    return top.squeeze(-1) + mass.log(), (weights * theta).sum(-1) / mass


def _about_the_peak(eta: Tensor, prior: TaperedPrior) -> tuple[Tensor, Tensor]:
    """Nodes, and the log of the weighted integrand at each.

    The flat part and the taper each get their own, placed where the likelihood is not negligible,
    so that the result holds for any precision.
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
    terms = log_w.addcmul(theta, h.addcmul(-j / 2, theta))
    terms[..., NODES:] += prior.log_height(theta[..., NODES:])
    return theta, terms


def _over_a_grid(eta: Tensor, prior: TaperedPrior, line: Line) -> tuple[Tensor, Tensor]:
    edges, step = eta.new_tensor([0, float(prior.alpha), prior.reach]), line.grid(len(eta)).step
    panels = [
        gauss_legendre(a, b, math.ceil(1.6 * (b - a) / step) + 10) for a, b in pairwise(edges)
    ]
    theta, log_w = map(torch.cat, zip(*panels, strict=True))
    return theta, line.log_likelihoods(eta, theta) + log_w + prior.log_height(theta)


def mirrored(eta: Tensor, side: Tensor | int) -> Tensor:
    """The evidence as it looks with the given side called clockwise."""
    if on_grid(eta):
        last, clockwise = eta.movedim(0, -1), torch.as_tensor(side)[..., None] > 0
        return last.where(clockwise, last.flip(-1)).movedim(-1, 0)
    return torch.stack(torch.broadcast_tensors(eta[0] * side, eta[1]))


def choice_log_odds(sensory: Tensor, prior: TaperedPrior, line: Line = LINE) -> Tensor:
    """Log posterior odds of clockwise (eqs. 2 and 3)."""
    cw, ccw = (clockwise_moments(e, prior, line=line)[0] for e in (sensory, mirrored(sensory, -1)))
    return cw - ccw


def estimate(
    rule: str,
    remembered: Tensor,
    choice: Tensor | int,
    sigma_memory: float | Tensor,
    prior: TaperedPrior,
    line: Line = LINE,
) -> Tensor:
    """The posterior mean of θ after a choice.

    Args:
        rule: ``self-consistent`` keeps the chosen side alone (eq. 5). ``independent`` ignores the
            choice (eq. 9). ``full`` takes it as evidence: ``p(θ)·p(m_m, c | θ)``.
        remembered: The remembered measurement, with its sensory precision.
    """
    recalled = line.blur(remembered, sigma_memory)
    if rule == "self-consistent":
        return choice * clockwise_moments(mirrored(recalled, choice), prior, line=line)[1]
    sides = recalled.new_tensor([1, -1]).view(2, *[1] * (recalled.ndim - 1))

    def log_choice(theta: Tensor) -> Tensor:
        m, ratio = line.measurement(remembered), sigma_memory**2 * line.precision(remembered)
        scale = (choice / ((sigma_memory + 1e-6) * (1 + ratio).sqrt()))[..., None]
        return log_phi(scale * ((sides * ratio)[..., None] * theta + m[..., None]))

    both = mirrored(recalled, sides)
    log_mass, mean = clockwise_moments(both, prior, log_choice if rule == "full" else None, line)
    return torch.lerp(-mean[1], mean[0], (log_mass[0] - log_mass[1]).sigmoid())
