"""The exact likelihood that the spikes of any population carry, on a grid of stimuli and gains."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from scipy.fft import next_fast_len
from torch import Tensor

from ppcnet.errors import InputError
from ppcnet.numerics.quadrature import gauss_legendre
from ppcnet.populations import Population, fisher_information
from ppcnet.runtime import limits
from ppcnet.spaces import Space

PIECE = 2**17
"""Values of the likelihood that are worked on at once."""
SETTLED = 3e-8
"""The change in an answer below which a finer grid is not worth its cost."""
TOLERABLE = 1e-3


class Gains(NamedTuple):
    """The gains that the observer thinks possible."""

    values: Tensor
    log_prior: Tensor

    @classmethod
    def equally_likely(cls, gains: tuple[float, ...]) -> "Gains":
        values, counts = torch.tensor(gains, dtype=torch.float64).unique(return_counts=True)
        return cls(values, (counts / len(gains)).double().log())

    @classmethod
    def between(cls, low: float, high: float, even_in_log: bool, spikes: float) -> "Gains":
        """Nodes for a continuous range, in the root of the gain, where a count has an even SD.

        Args:
            spikes: The mean total count at the highest gain.
        """
        ends = torch.tensor([low, high], dtype=torch.float64).sqrt()
        nodes = 4 * math.sqrt(spikes) * (1 - math.sqrt(low / high)) + 5 * (high / low) ** 0.25 + 4
        root, log_weight = gauss_legendre(ends[0], ends[1], min(math.ceil(nodes), 400))
        log_density = -root.log() if even_in_log else root.log()
        return cls(root.square(), (log_weight + log_density).log_softmax(0))


class Decoder:
    """``log p(r | s, g) = Σ_j r_j·log λ_j − Σ_j λ_j``, or its mean over a gamma factor."""

    def __init__(self, population: Population, space: Space, gains: Gains, size: int) -> None:
        self.population, self.gains, self.grid = population, gains, space.grid(size)
        values = size * len(gains.values) * population.neurons
        advice = "lower the highest gain, or the number of gains"
        limits.require_at_most(limits.GRID_VALUES, values, "rates on the observer's grid", advice)
        rates = population.rates(self.grid.stimuli, gains.values[:, None]).clamp_min(1e-300)
        self._totals = rates.sum(-1)
        # Either way the log likelihood is linear in the counts: a weight for each, and a constant.
        each_spike, constant = torch.zeros_like(self._totals), -self._totals
        if population.gain_sd:
            each_spike = -(self._totals * population.gain_sd**2).log1p()
            constant = each_spike / population.gain_sd**2
        self._each_spike, self._constant, self._log_rates = each_spike, constant, rates.log()
        weights = torch.cat([self._log_rates + each_spike[..., None], constant[..., None]], -1)
        self._weights = weights.flatten(0, 1).T

    def by_gain(self, counts: Tensor) -> Tensor:
        """``(stimuli, gains, ...)`` from counts ``(..., neurons)``, up to a constant for each."""
        both = self._at_each_gain(counts.double()).movedim((-1, -2), (0, 1))
        return self.grid.blur(both, self.population.differential)

    def without_gain(self, by_gain: Tensor) -> Tensor:
        return self._summed(by_gain.movedim((0, 1), (-1, -2))).movedim(-1, 0)

    def decode(self, counts: Tensor) -> Tensor:
        """``(stimuli, ...)``, with the gain summed out and a peak at 0."""
        r = counts.reshape(-1, counts.shape[-1]).double()
        if self.population.baseline or self.population.sharpening:
            size, found = max(1, PIECE // self._totals.numel()), r.new_empty(len(r), self.grid.size)
            for piece, into in zip(r.split(size), found.split(size), strict=True):
                into.copy_(self._summed(self._at_each_gain(piece)))
        else:
            found = self._with_separate_gain(r)
        found = found.sub_(found.amax(-1, keepdim=True)).view(*counts.shape[:-1], -1).movedim(-1, 0)
        return self.grid.blur(found, self.population.differential)

    def _at_each_gain(self, r: Tensor) -> Tensor:
        terms = torch.cat([r, torch.ones_like(r[..., :1])], -1)
        return (terms @ self._weights).unflatten(-1, self._totals.shape)

    def _with_separate_gain(self, r: Tensor) -> Tensor:
        """The gain then matters through the total count alone, which takes few values."""
        totals, index = r.sum(-1).unique(return_inverse=True)
        log_ratio = (self.gains.values / self.gains.values[0]).log()[:, None]
        of_total = [
            self._summed(self._constant + some[:, None, None] * (self._each_spike + log_ratio))
            for some in totals.split(max(1, PIECE // self._totals.numel()))
        ]
        return (r @ self._log_rates[0].T).add_(torch.cat(of_total)[index])

    def _summed(self, by_gain: Tensor) -> Tensor:
        """Over the second axis from the end. Far terms are floored, since they are slow."""
        if by_gain.shape[-2] == 1:
            return by_gain[..., 0, :]
        terms = by_gain + self.gains.log_prior[:, None]
        top = terms.amax(-2, keepdim=True)
        return terms.sub_(top).clamp_min_(-50).exp_().sum(-2).log_().add_(top.squeeze(-2))


@dataclass(frozen=True)
class Resolution:
    """Finds how fine a grid must be, by refining it until an observer's answers stop changing.

    Attributes:
        gain: The highest.
    """

    population: Population
    space: Space
    gain: float

    def size(self, answers: Callable[[int], Tensor]) -> int:
        """The coarsest that will do, given the answers to some fixed trials at each size."""
        first = size = self._coarsest
        before, best = answers(size), (math.inf, size)
        while (finer := _quick_size(1.12 * size)) <= limits.GRID_NODES:
            after = answers(finer)
            change = float((after - before).nan_to_num(0, 0, 0).abs().flatten().quantile(0.995))
            best = min(best, (change, size))
            # Tuning with kinks converges slowly, and past some point nothing is gained.
            if change < SETTLED or (finer > 4 * first and best[0] < TOLERABLE / 100):
                return best[1]
            size, before = finer, after
        if best[0] < TOLERABLE:
            return best[1]
        raise InputError(
            f"these neurons need a grid of more than {limits.GRID_NODES:,} stimuli; lower the "
            "highest gain, or widen the tuning"
        )

    @property
    def _coarsest(self) -> int:
        """About one node to a standard deviation of the narrowest likelihood."""
        stimuli = self.space.grid(721).stimuli
        gain = torch.full_like(stimuli, self.gain)
        rates = partial(self.population.rates, gain=gain)
        information = float(fisher_information(rates, stimuli).max())
        size = max(25, math.ceil(float(stimuli[-1] - stimuli[0]) * math.sqrt(information)))
        limits.require_at_most(
            limits.GRID_NODES, size, "stimuli on the observer's grid", "lower the highest gain"
        )
        return _quick_size(size)


def _quick_size(least: float) -> int:
    """Odd, and with only small factors, which keeps Fourier transforms fast."""
    size = next_fast_len(math.ceil(least))
    return size if size % 2 else _quick_size(size + 1)
