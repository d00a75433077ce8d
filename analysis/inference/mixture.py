"""Mixtures of Gaussians, from which importance sampling draws."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from numpy.random import Generator
from scipy.special import ndtri, softmax
from torch.quasirandom import SobolEngine

from ppcnet.numerics.statistics import Array

MOST_COMPONENTS = 8
WIDE_SHARE, WIDER = 0.2, 2.0
"""Some draws come from wider copies of the components, which guards against long tails."""


@dataclass(frozen=True)
class Mixture:
    """
    Attributes:
        shares, means, covariances: One for each component, along the first axis.
    """

    shares: Array
    means: Array
    covariances: Array

    def joined(self, other: Self, share: float) -> Self:
        return type(self)(
            np.append((1 - share) * self.shares, share * other.shares),
            np.concatenate([self.means, other.means]),
            np.concatenate([self.covariances, other.covariances]),
        )

    def widened(self) -> Self:
        return self.joined(replace(self, covariances=WIDER**2 * self.covariances), WIDE_SHARE)

    def sample(self, n: int, rng: Generator) -> Array:
        """Quasi-random draws, which cover it more evenly than independent ones."""
        sobol = SobolEngine(1 + self.means.shape[1], scramble=True, seed=int(rng.integers(2**31)))
        u = sobol.draw(n, dtype=torch.float64).numpy().clip(1e-9, 1 - 1e-9)
        which = self.shares.cumsum()[:-1].searchsorted(u[:, 0])
        roots = np.linalg.cholesky(self.covariances)[which]
        return np.asarray(self.means[which] + np.einsum("nij,nj->ni", roots, ndtri(u[:, 1:])))

    def log_density(self, points: Array) -> Array:
        return np.asarray(torch.from_numpy(self._by_component(points)).logsumexp(0).numpy())

    def refitted(self, points: Array, weights: Array, rng: Generator) -> Self:
        """To weighted points, by expectation maximization, with as many components as they allow.

        Each covariance leans on their mean, and that on this mixture's, so few points will do.
        """
        k, effective = points.shape[1], 1 / (weights**2).sum()
        count = int(np.clip(effective // (k * (k + 3)), 1, MOST_COMPONENTS))
        before, lean = np.tensordot(self.shares, self.covariances, 1), (k + 2) / effective
        spread = np.cov(points.T, aweights=weights, bias=True).reshape(k, k) + lean * before
        means = points[rng.choice(len(points), count, replace=False, p=weights)]
        mixture = type(self)(np.full(count, 1 / count), means, np.tile(spread, (count, 1, 1)))
        for _ in range(1 if count == 1 else 8):
            held = softmax(mixture._by_component(points), 0) * weights + 1e-300
            shares = held.sum(1)
            means = held @ points / shares[:, None]
            apart = points - means[:, None]
            scatter = (held[..., None] * apart).mT @ apart
            common = (scatter.sum(0) + lean * before) / (1 + lean)
            covariances = (scatter + lean * common) / (shares + lean)[:, None, None]
            mixture = type(self)(shares / shares.sum(), means, covariances)
        return mixture

    def _by_component(self, points: Array) -> Array:
        roots = np.linalg.cholesky(self.covariances)
        z = (points - self.means[:, None]) @ np.linalg.inv(roots).mT
        log_volume = np.log(np.sqrt(2 * np.pi) * roots.diagonal(axis1=1, axis2=2)).sum(1)
        return np.asarray((np.log(self.shares) - log_volume)[:, None] - (z**2).sum(-1) / 2)
