"""Random counts in float32, on the device of their parameters. On the CPU, NumPy is faster."""

import torch
from numpy.random import Generator
from torch import Tensor


def poisson(rates: Tensor, rng: Generator) -> Tensor:
    if rates.is_cpu:
        return torch.from_numpy(rng.poisson(rates.numpy())).float()
    return torch.poisson(rates, _generator(rates, rng))


def binomial(totals: Tensor, chance: Tensor, rng: Generator) -> Tensor:
    if totals.is_cpu:
        return torch.from_numpy(rng.binomial(totals.long().numpy(), chance.numpy())).float()
    return torch.binomial(totals, chance.to(totals).expand_as(totals), _generator(totals, rng))


def multinomial(totals: Tensor, shares: Tensor, rng: Generator) -> Tensor:
    """Each total, dealt out along a new last axis by shares that add up to 1."""
    if totals.is_cpu:
        return torch.from_numpy(rng.multinomial(totals.long().numpy(), shares.numpy())).float()
    of_the_rest = (shares / shares.flip(-1).cumsum(-1).flip(-1)).nan_to_num(0).to(totals)
    dealt = []
    for chance in of_the_rest.unbind(-1):
        dealt.append(binomial(totals, chance, rng))
        totals = totals - dealt[-1]
    return torch.stack(dealt, -1)


def _generator(like: Tensor, rng: Generator) -> torch.Generator | None:
    seed = int(rng.integers(2**63))
    return None if like.is_meta else torch.Generator(like.device).manual_seed(seed)
