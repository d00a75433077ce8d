"""Statistics of independent trials, each with its standard error."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Array = NDArray[np.float64]
CALIBRATION_BINS = 10


class Estimate(NamedTuple):
    value: float
    se: float


UNDEFINED = Estimate(np.nan, np.nan)


def kl_divergence(log_p: Tensor, log_q: Tensor) -> Tensor:
    """``KL(p ‖ q)`` in nats, along the last axis."""
    return (log_p.exp() * (log_p - log_q)).where(log_p > -torch.inf, 0.0).sum(-1)


def mean(values: Array) -> Estimate:
    n = len(values)
    return Estimate(float(values.mean()), float(values.std(ddof=1) / n**0.5) if n > 1 else np.nan)


def ratio(numerator: Array, denominator: Array) -> Estimate:
    """A ratio of means, such as information loss, with the error by the delta method."""
    scale = float(denominator.mean())
    if not scale > 1e-12:
        return UNDEFINED
    value = float(numerator.mean()) / scale
    return Estimate(value, mean(numerator - value * denominator).se / scale)


def rms(values: Array) -> Estimate:
    square = mean(values**2)
    root = square.value**0.5
    return Estimate(root, square.se / (2 * root) if root else 0.0)


def auc(score: Array, truth: Array) -> Estimate:
    """Area under the ROC curve, with ties counted as half and DeLong's standard error."""
    yes, no = np.sort(score[truth > 0]), np.sort(score[truth == 0])
    if not (len(yes) and len(no)):
        return UNDEFINED

    def share_below(others: Array, values: Array) -> Estimate:
        ranks = others.searchsorted(values, "left") + others.searchsorted(values, "right")
        return mean(ranks / (2 * len(others)))

    area = share_below(no, yes)
    return Estimate(area.value, float(np.hypot(area.se, share_below(yes, no).se)))


def roc(score: Array, truth: Array) -> tuple[Array, Array]:
    """False-alarm and hit rates along a falling criterion."""
    criteria = np.append(np.quantile(score, np.linspace(1, 0, 200)), -np.inf)
    no, yes = (np.sort(score[truth == label]) for label in (0, 1))
    false_alarms, hits = (1 - s.searchsorted(criteria, "right") / max(len(s), 1) for s in (no, yes))
    return false_alarms, hits


def probability_bin(probability: Array) -> NDArray[np.int_]:
    return np.minimum(probability * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)


def calibration_error(probability: Array, truth: Array) -> Estimate:
    """The mean gap between stated probability and frequency, over equal bins of probability.

    Sampling noise alone keeps it above 0: the optimal observer's value shows that floor.
    """
    if np.isnan(probability).any():
        return UNDEFINED
    gap, bins = truth - probability, probability_bin(probability)
    return mean(gap * np.where(np.bincount(bins, gap) < 0, -1, 1)[bins])
