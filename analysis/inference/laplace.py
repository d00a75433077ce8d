"""Laplace's approximation about a peak: what the data constrain, and the marginal likelihood."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import logsumexp

from ppcnet.analysis.inference.optimize import Surface
from ppcnet.numerics.statistics import Array
from ppcnet.parameters import Values

AT_BOUND = 1e-3
FLAT = 0.04
"""The least curvature: flatter than this, the bounds say more than the data do."""
VAGUE = 1.0
"""A standard error past this, on the scale of the search, leaves a parameter unidentified."""


class Laplace:
    """The log likelihood near a peak, to second order."""

    def __init__(self, surface: Surface, position: Array) -> None:
        self.surface, self.position = surface, position
        low, high = surface.bounds.T
        self.bounded = (position < low + AT_BOUND) | (position > high - AT_BOUND)
        self.gradient = surface(position)[1]
        # Over a part's fine step the gradient is linear, yet far above its own rounding.
        fine = min(part.fine_step for part, _ in surface.likelihood.parts)
        steps = np.where(position > high - AT_BOUND, -fine, fine)
        rows = [
            (self.gradient - surface(position + step)[1]) / step.sum() for step in np.diag(steps)
        ]
        hessian = np.reshape(rows, (len(position),) * 2)
        self.hessian = np.nan_to_num(hessian + hessian.T) / 2
        self.information = _never_flat(self.hessian)

    @property
    def at_bound(self) -> list[str]:
        return [p.name for p, at in zip(self.surface.free, self.bounded, strict=True) if at]

    @property
    def not_identified(self) -> list[str]:
        """A parameter that is pressed against a bound does not blur the others."""
        loose = np.flatnonzero(~self.bounded | (abs(self.gradient) < 1 / VAGUE))
        variances = np.linalg.inv(self.information[np.ix_(loose, loose)]).diagonal()
        return [self.surface.free[i].name for i in loose[variances > VAGUE**2]]

    def log_occam_factor(self, known: Values, rng: Generator, draws: int = 40_000) -> float:
        """The log marginal likelihood less the maximum, by Laplace's method within the bounds.

        The prior is uniform on the scale of the search. The cut-off Gaussian has no closed form,
        so it is integrated by importance sampling.

        Args:
            known: The factors of parameters that have a prior of their own, with all else held.
        """
        rest = np.array([p.name not in known for p in self.surface.free], dtype=bool)
        gradient, hessian = self._integrated(~rest)
        information = _never_flat(hessian[np.ix_(rest, rest)])
        low, high = (self.surface.bounds.T - self.position)[:, rest]
        pressure = np.where(self.bounded, gradient, 0)[rest]
        precision = information + np.diag(pressure**2 / 4 + 4 / (high - low) ** 2)
        root = np.linalg.cholesky(np.linalg.inv(precision))
        z = rng.standard_normal((draws, len(low)))
        step = z @ root.T
        height = step @ pressure - ((step @ information) * step).sum(1) / 2
        log_proposal = -(z**2 + np.log(2 * np.pi)).sum(1) / 2 - np.log(root.diagonal()).sum()
        inside = ((low <= step) & (step <= high)).all(1)
        log_volume = logsumexp((height - log_proposal)[inside]) - np.log(draws)
        return float(log_volume - np.log(high - low).sum() + sum(known.values()))

    def _integrated(self, parameters: NDArray[np.bool_]) -> tuple[Array, Array]:
        """The slope and the curvature that are left when some parameters follow the others."""
        gradient, hessian = self.gradient, self.hessian
        for i in np.flatnonzero(parameters):
            if hessian[i, i] > 1e-5:
                follows = hessian[i] / hessian[i, i]
                gradient = gradient - follows * gradient[i]
                hessian = hessian - np.outer(follows, hessian[i])
        return gradient, hessian


def _never_flat(hessian: Array) -> Array:
    scales, axes = np.linalg.eigh(hessian)
    return np.asarray((axes * scales.clip(FLAT)) @ axes.T)
