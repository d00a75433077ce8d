"""Maximizing a likelihood within bounds, from several starts."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from scipy.optimize import minimize
from torch import Tensor

from ppcnet.analysis.inference.joined import Joined
from ppcnet.experiment.schema import Fitting
from ppcnet.numerics.statistics import Array
from ppcnet.parameters import Values

AGREEMENT = 0.5
"""Starts agree if their log likelihoods end this close."""
CLOSE = 0.15
HOPELESS = 3.0
"""A nested model that ends so far behind is not tried with its rivals."""


class Peak(NamedTuple):
    position: Array
    log_likelihood: float
    converged: bool


class _Arrived(Exception):
    def __init__(self, peak: Peak) -> None:
        self.peak = peak


class Surface:
    """The log likelihood over the positions of the parameters that are not fixed.

    Each part of the likelihood has ``chunks(values)``: the log likelihood of each of its trials, in
    any fixed order. A chunk is differentiated before the next is made, so they share no steps.
    """

    def __init__(self, likelihood: Joined, fixed: Values) -> None:
        self.likelihood, self.fixed = likelihood, fixed
        self.free = [p for p in likelihood.parameters.values() if p.name not in fixed]
        self.bounds = np.stack(
            [self.position({p.name: (p.low, p.high)[end] for p in self.free}) for end in (0, 1)], -1
        )

    def values(self, position: Array) -> Values:
        free = {p.name: p.value(u) for p, u in zip(self.free, position.tolist(), strict=True)}
        return {name: (self.fixed | free)[name] for name in self.likelihood.parameters}

    def position(self, values: Values) -> Array:
        return np.array(
            [float(p.position(min(max(values[p.name], p.low), p.high))) for p in self.free]
        )

    def __call__(self, position: Array, weights: Tensor | None = None) -> tuple[float, Array]:
        """The log likelihood and its gradient. Weights say how often each trial counts."""
        values, total, done = self.values(position), 0.0, 0
        leaves = {name: torch.tensor(v, dtype=torch.float64) for name, v in values.items()}
        free = [leaves[p.name].requires_grad_() for p in self.free]
        with torch.enable_grad():
            for each in self.chunks(leaves):
                part = each.sum() if weights is None else each @ weights[done : done + len(each)]
                total, done = total + part.item(), done + len(each)
                if part.requires_grad:
                    part.backward()
        gradient = [0.0 if leaf.grad is None else leaf.grad.item() for leaf in free]
        return total, np.multiply(gradient, [p.slope(values[p.name]) for p in self.free])

    def total(self, values: Values) -> float:
        tensors = {name: torch.tensor(v, dtype=torch.float64) for name, v in values.items()}
        return sum(float(chunk.sum()) for chunk in self.chunks(tensors))

    def chunks(self, values: dict[str, Tensor]) -> Iterator[Tensor]:
        return (chunk for part, own in self.likelihood.at(values) for chunk in part.chunks(own))

    def climb(
        self,
        start: Array,
        bounds: Array | None = None,
        weights: Tensor | None = None,
        known: Sequence[Peak] = (),
        steps: Array | None = None,
    ) -> Peak:
        """The peak above a start. A climb that comes close to a known peak ends there.

        Args:
            steps: A large change in each parameter, where that is not 1.
        """
        first, unit = self(start, weights), np.ones(len(start)) if steps is None else steps
        if not self.free:
            return Peak(start, first[0], True)
        scale = 1 / max(1, math.hypot(*first[1] * unit))  # keeps the first step short

        def cost(away: Array) -> tuple[float, Array]:
            position = start + away * unit
            value, gradient = self(position, weights) if away.any() else first
            for peak in known:
                near = abs(position - peak.position).max() < CLOSE
                if near and peak.converged and 0 <= peak.log_likelihood - value < AGREEMENT:
                    raise _Arrived(peak)
            return -scale * value, -scale * gradient * unit

        limits = self.bounds if bounds is None else bounds
        room = (limits - start[:, None]) / unit[:, None]
        options = {"ftol": 1e-4 * scale, "maxiter": 300}
        try:
            found = minimize(
                cost, 0 * start, jac=True, method="SLSQP", bounds=room, options=options
            )
        except _Arrived as arrival:
            return arrival.peak
        return Peak(
            (start + found.x * unit).clip(*limits.T), -found.fun / scale, bool(found.success)
        )

    def starts(self, n: int, rng: Generator) -> Array:
        """A Latin hypercube, so that each parameter starts low, high and between."""
        shares = rng.permuted(np.tile((np.arange(n)[:, None] + 0.5) / n, len(self.free)), axis=0)
        ranges = {p.name: p.start or (p.low, p.high) for p in self.free}
        low, high = (self.position({k: ends[i] for k, ends in ranges.items()}) for i in (0, 1))
        return low + shares * (high - low)


def highest(peaks: Sequence[Peak]) -> Peak:
    return max(peaks, key=lambda peak: np.nan_to_num(peak.log_likelihood, nan=-np.inf))


class Search:
    """For a likelihood that has a gradient.

    Attributes:
        surface: What is climbed.
        peaks: Where the climbs from the several starts ended.
    """

    def __init__(self, model: Joined, fixed: Values, options: Fitting) -> None:
        self.surface, self.options = Surface(model, fixed), options
        self.peaks: list[Peak] = []

    def run(self, rng: Generator) -> tuple[Peak, dict[str, Any]]:
        """The highest peak, and columns that say how it was found.

        If only one start finds it, the likelihood has several peaks, and as many again are tried.
        """
        exact = self.surface.likelihood.parts
        rough = Surface(
            Joined([(part.rough(), joint) for part, joint in exact]), self.surface.fixed
        )
        peaks: list[Peak] = []
        for _ in range(2):
            for start in rough.starts(self.options.starts, rng):
                peaks.append(rough.climb(start, known=peaks))
            self._climb_rivals(rough, peaks)
            for kinds in exact[0][0].nested:  # the peak must not lie below a simpler model's
                if held := {p.name: max(p.low, 0) for p in rough.free if p.kind in kinds}:
                    peaks += self._from_within(rough, held, highest(peaks))
            best = highest(peaks)
            agreeing = sum(peak.log_likelihood > best.log_likelihood - AGREEMENT for peak in peaks)
            if agreeing > 1:
                break
        self.peaks = peaks
        if rough.likelihood.parts != exact:
            best = self.surface.climb(best.position)
        return best, {"starts": len(peaks), "starts_agreeing": agreeing}

    def rivals(self, values: Values) -> list[Values]:
        """Given one peak, other places where a higher one is known to hide."""
        model = self.surface.likelihood
        by_part = [part.rivals(own) for part, own in model.at(values)]
        return [values | model.joint(list(own)) for own in zip(*by_part, strict=True)]

    def finish(self, start: Array, rng: Generator) -> tuple[Peak, dict[str, Any]]:
        """The last stage of ``run``, from another place."""
        return self.surface.climb(start), {"starts_agreeing": 1}

    def per_trial(self, values: Values) -> Tensor:
        """The terms of the log likelihood at the peak."""
        return self.surface.likelihood.log_prob(values)

    def contenders(self) -> list[Values]:
        """Peaks that may hold some of the posterior, from the highest, each only once."""
        kept: list[Peak] = []
        for peak in sorted(self.peaks, key=lambda peak: -peak.log_likelihood):
            is_new = all(abs(peak.position - other.position).max() > 0.5 for other in kept)
            if is_new and peak.log_likelihood > highest(self.peaks).log_likelihood - 2 * HOPELESS:
                kept.append(peak)
        return [self.surface.values(peak.position) for peak in kept]

    def _climb_rivals(self, surface: Surface, peaks: list[Peak]) -> None:
        for values in self.rivals(surface.values(highest(peaks).position)):
            peaks.append(surface.climb(surface.position(values), known=peaks))

    def _from_within(self, surface: Surface, held: Values, best: Peak) -> list[Peak]:
        """The climb from a nested model's peak, if that is higher than any so far."""
        simpler = Surface(surface.likelihood, surface.fixed | held)
        found = [simpler.climb(simpler.position(surface.values(best.position)))]
        if found[0].log_likelihood > best.log_likelihood - HOPELESS:
            self._climb_rivals(simpler, found)
        if highest(found).log_likelihood <= best.log_likelihood + 0.01:
            return []
        return [surface.climb(surface.position(simpler.values(highest(found).position)))]
