"""Measurement noise as a smooth function of standard normal draws.

The same draws then serve every value of the parameters, and they can be quasi-random.
"""

from functools import cache

import numpy as np
import torch
from scipy.special import gammaincinv, ndtr
from torch import Tensor
from torch.nn.functional import grid_sample

from ppcnet.spaces import Circle, Space

Z_LIMIT = 5.2
LOG_KAPPA_LIMIT = 9.0


def precision_at(space: Space, mean: float, tau: float, z: Tensor) -> Tensor:
    """The precision at quantile ``Φ(z)``, for a gamma Fisher information of mean and scale τ."""
    knots = np.linspace(-Z_LIMIT, Z_LIMIT, 257)
    information = tau * gammaincinv(mean / tau, ndtr(knots)) if tau else np.full(1, mean)
    log_precision = space.precision_of(torch.from_numpy(information).clamp_min(1e-16)).log()
    value, slope = log_precision.to(z), log_precision.diff(append=log_precision[-1:]).to(z)
    place = (z.flatten().clamp(-Z_LIMIT, Z_LIMIT) + Z_LIMIT).mul_((len(value) - 1) / (2 * Z_LIMIT))
    knot = place.int()
    found = value.index_select(0, knot).addcmul_(slope.index_select(0, knot), place.frac_())
    return found.exp_().view(z.shape)


def error_at(space: Space, precision: Tensor, z: Tensor) -> Tensor:
    """The measurement error in degrees at quantile ``Φ(z)``."""
    if not isinstance(space, Circle):
        return z * precision.rsqrt()
    scaled = _look_up(_von_mises_table().to(z), z / Z_LIMIT, precision.log() / LOG_KAPPA_LIMIT)
    return scaled * (1 + precision).rsqrt() / space.radians


def _look_up(table: Tensor, column: Tensor, row: Tensor) -> Tensor:
    """Bilinear interpolation, with both coordinates running from −1 to 1."""
    # Six times as fast as to stack them along a last axis.
    places = torch.view_as_real(torch.complex(column, row)).reshape(1, 1, -1, 2)
    found = grid_sample(table[None, None], places, padding_mode="border", align_corners=True)
    return found.view(column.shape)


@cache
def _von_mises_table() -> Tensor:
    """Quantiles times ``√(1 + κ)``, which tends to a limit at both ends of κ."""
    p, rows = ndtr(np.linspace(-Z_LIMIT, Z_LIMIT, 513)), []
    for kappa in np.exp(np.linspace(-LOG_KAPPA_LIMIT, LOG_KAPPA_LIMIT, 361)):
        edges = min(np.pi, 7 / np.sqrt(kappa)) * np.linspace(-1, 1, 2001)
        mass = np.exp(kappa * (np.cos((edges[1:] + edges[:-1]) / 2) - 1)).cumsum()
        rows.append(np.interp(p, np.append(0, mass / mass[-1]), edges) * np.sqrt(1 + kappa))
    return torch.from_numpy(np.stack(rows)).float()
