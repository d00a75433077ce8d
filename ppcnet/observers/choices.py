"""From a decision variable to a choice.

A variable is ``(trials,)`` where there are two alternatives, and positive favours the second. It
is ``(trials, alternatives)`` where there are more, or where the answer is a location.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression
from torch import Tensor


def log_posterior(log_odds: Tensor) -> Tensor:
    """Normalized log probabilities, ``(trials, alternatives)``."""
    if log_odds.ndim == 1:
        log_odds = torch.stack([-log_odds.clamp_min(0), log_odds.clamp_max(0)], -1)
    return log_odds.log_softmax(-1)


def choose(variable: Tensor, criterion: float | None = None, noise: float = 0.0) -> Tensor:
    """The probability of each choice, ``(trials, alternatives)``. See ``mean_choice``."""
    p = mean_choice(variable[:, None], criterion, noise)
    if variable.ndim == 1:
        return p
    p = p * (variable > -torch.inf)  # padding
    return p / p.sum(-1, keepdim=True)


def mean_choice(draws: Tensor, criterion: float | None, noise: float) -> Tensor:
    """The same for several draws of each trial's variable, along the second axis.

    Args:
        criterion: If None, the largest wins, and ties are broken at random. Among locations, one
            of those over the criterion is picked at random, or else one of them all.
        noise: The standard deviation of noise on the variable; for the largest of several, the
            temperature of a soft maximum.
    """
    scale = 1 / max(noise, 1e-12)
    if criterion is None and draws.ndim > 2:
        weight = ((draws - draws.amax(-1, keepdim=True)) * scale).clamp_min(-30).exp()
    else:
        weight = (((criterion or 0) - draws) * (scale * 0.5**0.5)).clamp(-6, 6).erfc() / 2
        if draws.ndim == 2:
            second = weight.mean(1)
            return torch.stack([1 - second, second], -1)
        if noise:  # an item that is hardly ever over the criterion counts as under it
            weight = weight + 1e-6
    return (weight / weight.sum(-1, keepdim=True)).mean(1)


def draw(probabilities: Tensor, rng: Generator) -> Tensor:
    """One index for each row of ``(trials, alternatives)``."""
    cumulative = probabilities.cumsum(-1)
    u = torch.from_numpy(rng.random((len(cumulative), 1))) * cumulative[:, -1:]
    return (cumulative <= u).sum(-1)


def by_set_size(set_size: Tensor, work: Callable[[int, Tensor], Tensor]) -> Tensor:
    """Gather what some work gives for each set size and the indices of its trials."""
    rows = {size: (set_size == size).nonzero()[:, 0] for size in set_size.unique().tolist()}
    parts = torch.cat([work(size, own) for size, own in rows.items()])
    return torch.empty_like(parts).index_copy_(0, torch.cat(list(rows.values())), parts)


@dataclass(frozen=True)
class Calibration:
    """The best use of a decision variable: a criterion, and log odds that rise with it.

    Attributes:
        knots, probabilities: The probability of the second alternative along the variable.
            Empty where the answer is a location.
    """

    criterion: float
    knots: NDArray[np.float64]
    probabilities: NDArray[np.float64]

    @classmethod
    def fit(cls, variable: Tensor, optimal_log_odds: Tensor) -> Self:
        """Regress the true posterior on the variable. Accuracy is best where that crosses 1/2."""
        if variable.ndim > 1:
            return cls(_best_item_criterion(variable, optimal_log_odds), np.empty(0), np.empty(0))
        values, group, n = np.unique(variable.numpy(), return_inverse=True, return_counts=True)
        p = np.bincount(group, optimal_log_odds.sigmoid().numpy()) / n
        rising = isotonic_regression(p, weights=n).x
        edges = np.concatenate([[-np.inf], (values[1:] + values[:-1]) / 2, [np.inf]])
        thinned = np.unique(np.linspace(0, len(values) - 1, 2048).astype(int))
        criterion = float(edges[np.searchsorted(rising, 0.5)])
        return cls(criterion, values[thinned], rising[thinned].clip(1e-6, 1 - 1e-6))

    def log_odds(self, variable: Tensor) -> Tensor:
        return torch.from_numpy(np.interp(variable.numpy(), self.knots, self.probabilities)).logit()


def _best_item_criterion(variable: Tensor, optimal: Tensor) -> float:
    """The criterion that makes a random pick among the items above it most often right."""
    posterior = optimal.softmax(-1)
    top = variable.topk(min(2, variable.shape[-1])).values.numpy()
    # Spike counts give the same value again and again, and a criterion must not split those.
    candidates = np.quantile(top, np.linspace(0.01, 0.99, 50)) + 1e-9
    accuracy = [float((choose(variable, k) * posterior).sum()) for k in candidates]
    return float(candidates[np.argmax(accuracy)])
