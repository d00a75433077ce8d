"""Climbing a simulated likelihood: a trust region about a moving anchor."""

import math
from heapq import nlargest
from operator import itemgetter

import numpy as np

from ppcnet.analysis.fitting.parameters import Values, local
from ppcnet.analysis.fitting.rule_likelihood import RuleLikelihood
from ppcnet.analysis.fitting.search import Peak, Surface
from ppcnet.analysis.metrics import Array

FIRST_SIGMAS = (1.5, 4.0, 10.0, 25.0, 60.0)
FIRST_SHAPES = (4.0, 0.3)
"""Variable precision and lapses can stand in for each other, so the search starts from both."""
SCAN_DRAWS = 64
ROUGH = (128, 15, 0.4)
FINE = (1024, 12, 0.1)
"""Draws for each trial, the most steps to take, and the gain below which to stop."""
REACH = {"tau": 1.5, "lapse": np.inf}
"""How far one step may go on the scale of the search, where that is not 0.6."""


class AnchoredSearch:
    def __init__(self, surface: Surface) -> None:
        self.surface = surface
        self.parts = [
            (p, names) for p, names in surface.likelihood.parts if isinstance(p, RuleLikelihood)
        ]
        self.reach = np.array([REACH.get(p.names[1], 0.6) for p in surface.free])
        self.only_lapse = np.where(np.isinf(self.reach), np.inf, 0)  # it needs no simulation
        self.criteria = np.array([p.names[1] == "criterion" for p in surface.free], dtype=bool)

    def run(self, error: float) -> tuple[Peak, float]:
        """The peak, with its height simulated afresh, and the standard error of that."""
        varies = any(p.names[1] == "tau" for p in self.surface.free)
        ends = []
        for shape in FIRST_SHAPES[: 1 + varies]:
            guesses = [self._guess(sigma, shape) for sigma in FIRST_SIGMAS]
            for _, start in nlargest(2, guesses, key=itemgetter(0)):
                ends.append(self._stage(self.surface.position(start), *ROUGH)[0])
        best = max(ends, key=lambda end: self._anchor(end, 2 * ROUGH[0]))
        draws = FINE[0] if varies else FINE[0] // 2  # equal precision has no long ridge to follow
        position, converged = self._stage(best, draws, *FINE[1:])
        values, share = self.surface.values(position), error / math.sqrt(len(self.parts))
        se = math.hypot(*(part.settle(local(values, names), share) for part, names in self.parts))
        return self._climb(position, self.only_lapse)._replace(converged=converged), se

    def _guess(self, sigma: float, shape: float) -> tuple[float, Values]:
        values: Values = {}
        for part, names in self.parts:
            own = part.guess_at(sigma, shape, local(values | self.surface.fixed, names), SCAN_DRAWS)
            values |= {names[name]: value for name, value in own.items()}
        peak = self._climb(self.surface.position(values), self.only_lapse)
        return peak.log_likelihood, self.surface.values(peak.position)

    def _stage(self, position: Array, draws: int, steps: int, enough: float) -> tuple[Array, bool]:
        height, scale = self._anchor(position, draws), 1.0
        free = {p.name: 0.0 for p in self.surface.free}
        for _ in range(steps):
            for part, names in self.parts:
                part.linearize(local(free, names))
            # A criterion on log odds grows with precision, so a large one needs large steps.
            reach = scale * self.reach * np.maximum(1, self.criteria * abs(position))
            proposals = [self._climb(position, reach / 3**k) for k in range(3)]
            if proposals[0].log_likelihood - height < enough:
                return proposals[0].position, True
            for k, proposal in enumerate(proposals):
                reached = self._anchor(proposal.position, draws)
                if reached > height:
                    gain, promised = reached - height, proposal.log_likelihood - height
                    scale = min(scale / 3**k * (1.5 if gain > promised / 2 else 0.6), 2)
                    position, height = proposal.position, reached
                    break
            else:  # what is left to gain is lost in the noise of this many draws
                return position, True
            if gain < enough / 2:
                return position, True
        return position, False

    def _anchor(self, position: Array, draws: int) -> float:
        values = self.surface.values(position)
        for part, names in self.parts:
            part.anchor(local(values, names), draws)
        return self.surface.likelihood.total(values)

    def _climb(self, position: Array, reach: Array) -> Peak:
        low, high = self.surface.bounds.T
        box = np.stack([np.maximum(low, position - reach), np.minimum(high, position + reach)], -1)
        return self.surface.climb(position, box)
