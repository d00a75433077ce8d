"""What working memory holds of a population's spikes, once they have drifted."""

import torch
from numpy.random import Generator
from torch import Tensor

from ppcnet.layers import Memory
from ppcnet.numerics.counts import binomial, multinomial, poisson
from ppcnet.populations import LinePopulation, Population


def shifted(population: LinePopulation, counts: Tensor, drift: Tensor, rng: Generator) -> Tensor:
    """For evenly spaced neurons: as many spikes, with their mean moved by exactly the drift.

    A bump is moved by splitting its counts between neighbours, and the split shows how far it went.
    So the bump is drawn afresh about 0°, and shows nothing but where it ends up.
    """
    total, preferred = counts.sum(-1), population.preferred
    shares = population.tuning(torch.zeros((), dtype=torch.float64))
    fresh = multinomial(total, shares / shares.sum(), rng)
    way = (counts - fresh).double() @ preferred / total.clamp_min(1) + drift
    return Memory(1 / population.spacing)(fresh, way)


def drifted(
    population: Population, theta: Tensor, gain: Tensor, drift: Tensor, rng: Generator
) -> tuple[Tensor, Tensor]:
    """For any neurons: a response to θ, and one to θ plus the drift that shares what spikes it can.

    A neuron whose rate falls loses spikes at random, and one whose rate rises gains new ones.
    """
    jitter, factor = population.shared_noise(theta, rng)
    before, after = (
        factor * population.rates((theta + jitter + d).float(), gain) for d in (0, drift)
    )
    counts = poisson(before, rng)
    kept = binomial(counts, (after / before.clamp_min(1e-30)).clamp_max(1), rng)
    return counts, kept + poisson((after - before).clamp_min(0), rng)
