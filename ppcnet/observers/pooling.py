"""From local log likelihood ratios to global ones, by marginalizing over where the targets are."""

import torch
from torch import Tensor


def one_target(local_llr: Tensor, log_location_prior: Tensor) -> Tensor:
    """``log Σ_i p(L = i)·exp(d_i)`` (Ma et al. 2015, eq. 6).

    Args:
        local_llr: Log likelihood ratio of target to distractor, ``(trials, items)``.
        log_location_prior: Of the same shape, and −∞ for padding.
    """
    return (local_llr + log_location_prior.to(local_llr)).logsumexp(-1)


def several_targets(local_llr: Tensor, mask: Tensor, k: int) -> Tensor:
    """The log mean of ``exp(Σ_{i∈S} d_i)`` over all sets S of k items, in O(items · k).

    The sum is an elementary symmetric polynomial. After j rounds, ``ending[:, i]`` is the log
    sum over the sets of j + 1 items whose last is item i + j.
    """
    d = local_llr.masked_fill(~mask, -torch.inf)
    room = d.shape[-1] - k + 1
    ending = d[:, :room]
    for j in range(1, k):
        ending = ending.logcumsumexp(-1) + d[:, j : j + room]
    n = mask.sum(-1).to(d)
    log_sets = (n + 1).lgamma() - (n - k + 1).lgamma() - d.new_tensor(k + 1).lgamma()
    return ending.logsumexp(-1) - log_sets


def all_targets(local_llr: Tensor, mask: Tensor) -> Tensor:
    """The sum rule, ``Σ d_i``."""
    return local_llr.where(mask, 0.0).sum(-1)
