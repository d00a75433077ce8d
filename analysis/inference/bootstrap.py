"""Intervals from refits to resampled trials."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.random import Generator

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
