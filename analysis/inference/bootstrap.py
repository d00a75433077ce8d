"""Intervals from refits to resampled trials."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.random import Generator

from ppcnet.analysis.inference.draws import Draws
from ppcnet.analysis.inference.optimize import Peak, Surface, highest
from ppcnet.numerics.statistics import Array
from ppcnet.parameters import Values


def bootstrap(
    surface: Surface, starts: list[Array], trials: int, samples: int, rng: Generator
) -> Iterator[Values]:
    """Refits to trials drawn with replacement. Each takes the highest peak above the starts."""
    for _ in range(samples):
        counts = torch.from_numpy(rng.multinomial(trials, np.full(trials, 1 / trials))).double()
        peaks: list[Peak] = []
        for start in starts:
            peaks.append(surface.climb(start, weights=counts, known=peaks))
        yield surface.values(highest(peaks).position)


def linear_bootstrap(draws: Draws, peak: Values, samples: int, rng: Generator) -> Iterator[Values]:
    """The same to first order, where a refit would take seconds of simulation.

    A trial that counts once more moves a parameter by their covariance under the posterior
    (Giordano & Broderick 2023).
    """
    assert draws.by_trial is not None
    apart = draws.positions - draws.weights @ draws.positions
    pull = (draws.weights[:, None] * apart).T @ draws.by_trial.clip(-1e3)
    trials = pull.shape[1]
    for _ in range(samples):
        moves = pull @ (rng.multinomial(trials, np.full(trials, 1 / trials)) - 1)
        yield peak | {
            p.name: float(np.clip(p.value(float(p.position(peak[p.name])) + move), p.low, p.high))
            for p, move in zip(draws.free, moves.tolist(), strict=True)
        }
