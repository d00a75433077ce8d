"""The two special functions that observers spend their time in.

PyTorch evaluates both one number at a time on the CPU. These are several times faster.
"""

import math
from functools import cache

import torch
from torch import Tensor

KNOTS = 2**15


def log_i0(kappa: Tensor) -> Tensor:
    """``log I₀(κ)`` for κ ≥ 0, to within 1e-8."""
    value, slope = _bessel_table(kappa.dtype, kappa.device)
    dense = kappa + 1
    t = dense.as_strided((dense.numel(),), (1,)).reciprocal()  # in the order of memory
    place = t * KNOTS
    knot = place.int().clamp_(0, KNOTS)
    rest = value.index_select(0, knot).addcmul_(slope.index_select(0, knot), place.frac())
    return rest.add_(t.log(), alpha=0.5).as_strided(dense.shape, dense.stride()).add_(kappa)


@cache
def _bessel_table(dtype: torch.dtype, device: torch.device) -> tuple[Tensor, Tensor]:
    """``log I₀(κ) − κ − ½·log t`` is smooth and bounded in ``t = 1/(1 + κ)``."""
    t = (torch.arange(KNOTS + 1, dtype=torch.float64) / KNOTS).clamp_min(1e-30)
    value = torch.special.i0e(1 / t - 1).log() - t.log() / 2
    return value.to(device, dtype), value.diff(append=value[-1:]).to(device, dtype)


def log_phi(z: Tensor) -> Tensor:
    """The log of the standard normal distribution function."""
    if not z.is_cpu:  # looking for far values would make a GPU wait
        return torch.special.log_ndtr(z)
    underflow = -30.0 if z.dtype == torch.float64 else -12.0
    near = ((z.clamp_min(underflow) * -math.sqrt(0.5)).erfc() * 0.5).log()
    if z.numel() == 0 or z.min() >= underflow:
        return near
    far = z < underflow
    return near.masked_scatter(far, torch.special.log_ndtr(z[far]))
