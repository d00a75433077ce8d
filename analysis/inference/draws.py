"""What weighted draws from a posterior say: evidence, ridges and intervals."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import logsumexp, softmax

from ppcnet.analysis.inference.importance import effective_size
from ppcnet.numerics.statistics import Array
from ppcnet.parameters import Parameter, Values

VAGUE = 0.6
"""A posterior SD past this, on a parameter's scale, leaves it unidentified."""
ON_THE_RIDGE = 0.3
"""So does this share of its variance, if an unidentified parameter explains it; more if the
draws are few."""
ENDS = [0.025, 0.975]


@dataclass(frozen=True)
class Draws:
    """
    Attributes:
        values: A row for each draw.
        log_weights: They add up to the marginal likelihood.
        noise: The standard deviation of each ``log_likelihood``.
        by_trial: Its terms, ``(draws, trials)``, if they were kept.
        shared_error: The standard error of what all of ``log_likelihood`` have in common.
    """

    free: list[Parameter]
    values: pd.DataFrame
    log_likelihood: Array
    log_weights: Array
    noise: float
    is_simulated: bool = False
    by_trial: Array | None = None
    shared_error: float = 0.0

    @cached_property
    def weights(self) -> Array:
        return np.asarray(softmax(self.log_weights))

    @property
    def effective_size(self) -> float:
        return effective_size(self.log_weights)

    @property
    def evidence(self) -> tuple[float, float]:
        """The log marginal likelihood, and its standard error."""
        variance = 1 / self.effective_size - 1 / len(self.values)
        return float(logsumexp(self.log_weights)), (max(variance, 0) + self.shared_error**2) ** 0.5

    @cached_property
    def positions(self) -> Array:
        """On each free parameter's scale, ``(draws, parameters)``."""
        return np.stack(
            [p.position(self.values[p.name].to_numpy(copy=True)).numpy() for p in self.free], 1
        )

    @property
    def not_identified(self) -> list[str]:
        """Those that the data leave vague, and those that follow a vague one along its ridge."""
        vague = self.weights @ (self.positions - self.weights @ self.positions) ** 2 > VAGUE**2
        # A ridge is traced by the draws that fit well, however little weight its ends have.
        good = self.positions[
            self.log_likelihood > self.weights @ self.log_likelihood - 1 - self.noise
        ]
        apart, n, flagged = good - good.mean(0), len(good), vague.copy()
        variance = apart.var(0) + 1e-300
        for u in (apart / np.sqrt(variance)).T[vague] if n > 6 else ():
            curve = np.vander(u, 4)
            left = apart - curve @ np.linalg.lstsq(curve, apart)[0]
            flagged |= 1 - (left**2).sum(0) / (n - 4) / variance > ON_THE_RIDGE + 4 / n
            # A long flat stretch can hide the bend at its end from that share, but not from this.
            width = np.subtract(*np.quantile(left, [0.84, 0.16], axis=0))
            flagged |= (n > 100) & (np.ptp(apart, axis=0) > 4 * width)
        return [p.name for p, flag in zip(self.free, flagged, strict=True) if flag]

    @property
    def best(self) -> Values:
        return dict(self.values.iloc[self.log_likelihood.argmax()])

    def lie_above(self, height: float) -> bool:
        """Whether one is plainly higher. Away from the peak, a simulation can be noisier."""
        return bool(
            self.log_likelihood.max()
            > height + (max(2, 0.5 + 3.5 * self.noise) if self.is_simulated else 0.5)
        )

    def smoothed(self) -> tuple[Self, float]:
        """By Pareto-smoothed importance sampling, and its diagnostic k (Vehtari et al. 2024)."""
        from arviz_stats.base import array_stats  # which is slow to import

        with warnings.catch_warnings(action="ignore"):  # k says the same
            log_weights, k = array_stats.psislw(
                -self.log_weights.clip(self.log_weights.max() - 600)
            )
        log_weights = log_weights - logsumexp(log_weights) + logsumexp(self.log_weights)
        return replace(self, log_weights=log_weights), float(k)

    def interval(self, values: pd.Series) -> Array:
        """The central 95% of some quantity that has a value at each draw."""
        order = np.argsort(values.to_numpy())
        shares = self.weights[order].cumsum() - self.weights[order] / 2
        return np.interp(ENDS, shares, values.to_numpy()[order])

    def evenly_weighted(self, n: int, rng: Generator) -> Array:
        """The rows of n draws, by systematic resampling, in a random order."""
        rows = self.weights.cumsum()[:-1].searchsorted((rng.random() + np.arange(n)) / n)
        return rng.permutation(rows)
