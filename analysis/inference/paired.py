"""A quicker way to simulate the likelihood of choices near its peak, for the evidence alone."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from ppcnet.analysis.inference.joined import Joined
from ppcnet.analysis.inference.priors import Prior
from ppcnet.analysis.inference.targets import SimulatedTarget
from ppcnet.analysis.models.simulation import Simulation
from ppcnet.numerics.statistics import Array
from ppcnet.parameters import Values

COSTLY = 1e6
NEAR = 0.31
"""In the priors' coordinates. Further off, the same draws would no longer give the same errors."""
FEWER = 8
BLURRED = 0.1
"""The share of the draws over which the criterion is blurred, so that they all tell of a change."""
SURE = 0.002


class PairedTarget(SimulatedTarget):
    """Many trials make each simulation costly, but they also make the posterior narrow.

    So near the peak, a brief simulation is compared with one at the peak that has the same draws.
    Their errors cancel, and the difference is added to what is precisely known at the peak.

    Args:
        by_trial, error: Each trial's log likelihood at the peak, and the standard error of the sum.
    """

    def __init__(
        self, likelihood: Joined, fixed: Values, priors: list[Prior], by_trial: Tensor, error: float
    ) -> None:
        super().__init__(likelihood, fixed, priors)
        self._by_trial, self._error = by_trial, error
        self._centre: Array | None = None

    def prepare(self, peak: Values, noise: float, rng: Generator) -> None:
        super().prepare(peak, noise, rng)
        if self.cost < COSTLY or not self._is_choice:
            return
        self._seed, lapse = int(rng.integers(2**63)), self._lapse
        # The simulations that measured the noise make the search's own more precise.
        searched = (self._by_trial.exp() - lapse * self._guess) / (1 - lapse).clamp_min(1e-9)
        trust = self.noise**2 / (self.noise**2 + len(self._repeats) * self._error**2 + 1e-12)
        self._precise = torch.lerp(self._repeats.mean(0), searched.clamp(0, 1), trust).logit(1e-9)
        self.shared_error = self._error * trust**0.5
        brief = self._briefly(peak)
        self._blurs = [
            min(max(drawn.margin(part.decision(own), BLURRED), 1e-6), part.rule.unit)
            for (part, own), drawn in zip(self.likelihood.at(peak), brief, strict=True)
        ]
        self._at_peak, self._centre = self._log_odds(peak, brief), self._located(peak, brief)

    def locate(self, values: Values) -> Array:
        return (
            super().locate(values)
            if self._centre is None
            else self._located(values, self._briefly(values))
        )

    def _responses(self, point: Array) -> tuple[Values, Tensor]:
        if self._centre is None or (abs(point - self._centre)[self.shaping] > NEAR).any():
            return super()._responses(point)
        brief = self._briefly(self._values(point))
        values = self._with_criteria(point, brief)
        return values, (self._precise + self._log_odds(values, brief) - self._at_peak).sigmoid()

    def _briefly(self, values: Values) -> list[Simulation]:
        same = np.random.default_rng(self._seed)
        return [
            part.simulator.afresh(part.setting(own), [-(-n // FEWER) for n in rows], same).kept()
            for (part, own), rows in zip(self.likelihood.at(values), self._rows, strict=True)
        ]

    def _log_odds(self, values: Values, simulations: list[Simulation]) -> Tensor:
        parts = zip(self.likelihood.at(values), simulations, self._blurs, strict=True)
        return torch.cat(
            [part.probability(drawn, own, blur) for (part, own), drawn, blur in parts]
        ).logit(SURE)
