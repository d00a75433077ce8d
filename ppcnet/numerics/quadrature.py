"""Integrals of peaked functions, in logs, with nodes placed where the mass is."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import roots_legendre
from torch import Tensor

from ppcnet.spaces import Circle

NEGLIGIBLE = 25.0
"""An integrand is cut off where its log has fallen by this much."""


@cache
def legendre_rule(nodes: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Gauss–Legendre nodes and log weights on [0, 1]."""
    x, w = roots_legendre(nodes)
    return (x + 1) / 2, np.log(w / 2)


def gauss_legendre(low: Tensor, high: Tensor, nodes: int) -> tuple[Tensor, Tensor]:
    """Nodes and log weights on each interval, along a new last axis."""
    x, log_w = (torch.from_numpy(part).to(low) for part in legendre_rule(nodes))
    length = (high - low)[..., None]
    return low[..., None].addcmul(length, x), length.clamp_min(1e-300).log() + log_w


def log_half_circle(
    circle: Circle,
    log_f: Callable[[Tensor], Tensor],
    cutoff: Callable[[Tensor], Tensor],
    peak: Tensor,
    side: int,
) -> Tensor:
    """``log ∫ f(s) ds / period`` over the stimuli on one side of 0°.

    Args:
        log_f: A rising function of the cosine of the phase from the peak, given with one more
            axis than ``peak``.
        cutoff: Maps a cosine to the lower one at which ``log_f`` is ``NEGLIGIBLE`` less.
    """
    angle = circle.wrap(side * peak) * circle.radians
    distances = torch.stack([angle.abs(), math.pi - angle.abs()])
    halves = []
    for distance in distances:  # seen from the peak, the half circle is two falling arcs
        near = distance.where(angle < 0, 0.0)
        far = distance.where(angle >= 0, math.pi)
        far = far.minimum(cutoff(near.cos()).clamp(-1, 1).acos())
        t, log_w = gauss_legendre(near, far, 24)
        halves.append((log_f(t.cos()) + log_w).logsumexp(-1))
    return torch.logaddexp(*halves) - math.log(2 * math.pi)


def log_integral(log_f: Callable[[Tensor, Tensor], Tensor], low: Tensor, high: Tensor) -> Tensor:
    """``log ∫ f`` over each interval, for a peak of any width at an unknown place.

    Each interval is narrowed to the nodes that are not negligible, until that gains little.

    Args:
        log_f: Is given the indices of some intervals, and ``(intervals, nodes)`` places in them.
    """
    total, rows = torch.empty_like(low), torch.arange(len(low), device=low.device)
    for _ in range(8):  # each round can narrow them tenfold
        x, log_w = gauss_legendre(low, high, 32)
        heights = log_f(rows, x)
        total[rows] = (heights + log_w).logsumexp(-1)
        matters = heights >= heights.amax(-1, keepdim=True) - NEGLIGIBLE
        below = torch.cat([low[:, None], x[:, :-1]], -1).where(matters, torch.inf).amin(-1)
        above = torch.cat([x[:, 1:], high[:, None]], -1).where(matters, -torch.inf).amax(-1)
        again = (below < above) & (above - below < 0.7 * (high - low))
        if not again.any():
            break
        rows, low, high = rows[again], below[again], above[again]
    return total
