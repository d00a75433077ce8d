"""Adaptive multiple importance sampling (Cornuet et al. 2012), within the bounds of the priors."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.special import logsumexp, softmax

from ppcnet.analysis.inference.mixture import Mixture
from ppcnet.analysis.inference.priors import Prior
from ppcnet.numerics.statistics import Array

MANY = 200


def effective_size(log_weights: Array) -> float:
    """How many independent draws some weighted ones are worth."""
    return float(1 / (softmax(log_weights) ** 2).sum())


class Pool:
    """Points from a series of proposals, each weighted as if it had come from their mixture.

    Attributes:
        points: ``(points, parameters)``, in the priors' coordinates.
        log_weights: Of each. The weights add up to the marginal likelihood.
    """

    def __init__(self, priors: list[Prior], log_likelihood: Callable[[Array], Array]) -> None:
        self.priors, self._function = priors, log_likelihood
        self.points, self.log_likelihood = np.empty((0, len(priors))), np.empty(0)
        self.log_weights = np.empty(0)
        self._proposals: list[tuple[Mixture, int]] = []

    @property
    def effective_size(self) -> float:
        """Among many points, with outlying weights cut down as smoothing will (Ionides 2008)."""
        n = len(self.points)
        most = logsumexp(self.log_weights) - np.log(n) / 2 if n > MANY else np.inf
        return effective_size(self.log_weights.clip(max=most))

    def add(self, mixture: Mixture, n: int, rng: Generator) -> None:
        """So many points within the bounds. Those beyond cost nothing, but count as drawn."""
        low, high = np.transpose([prior.bounds for prior in self.priors])
        proposal, kept = mixture.widened(), np.empty(0, int)
        for tries in (4 * n, 64 * n, 1024 * n):
            points = proposal.sample(tries, rng)
            if len(kept := np.flatnonzero(((low < points) & (points < high)).all(1))[:n]) == n:
                break
        self._proposals.append((proposal, kept[-1] + 1 if len(kept) == n else tries))
        self.points = np.concatenate([self.points, points[kept]])
        heights = np.nan_to_num(self._function(points[kept]), nan=-1e300, neginf=-1e300)
        self.log_likelihood = np.append(self.log_likelihood, heights)
        log_prior = sum(p.log_density(x) for p, x in zip(self.priors, self.points.T, strict=True))
        proposed = [np.log(drawn) + q.log_density(self.points) for q, drawn in self._proposals]
        self.log_weights = self.log_likelihood + log_prior - logsumexp(proposed, 0)

    def improved(self, mixture: Mixture, rng: Generator) -> Mixture:
        """A proposal nearer the posterior. While few points carry it, their weights are evened."""
        wanted, power = min(len(self.points) / 4, 10 + 6 * len(self.priors)), 1.0
        while effective_size(power * self.log_weights) < wanted and power > 1e-6:
            power *= 0.7
        weights = softmax(power * self.log_weights) + 1e-12
        return mixture.refitted(self.points, weights / weights.sum(), rng)
