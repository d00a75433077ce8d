"""Orhan & Ma's coordinate transformation."""

import torch
from numpy.random import Generator
from pydantic import PositiveFloat
from torch import Tensor

from ppcnet.evidence import Evidence
from ppcnet.spec import Several
from ppcnet.tasks.classics.benchmark import WITHIN_20, EstimationBenchmark


class CoordinateTransformation(EstimationBenchmark):
    """Two populations see two stimuli, each uniform within ±20°. What is their sum?"""

    kind: str = "coordinate-transformation"
    gains: Several[PositiveFloat] = (0.25, 0.5, 0.75, 1.0, 1.25)

    def stimuli_and_value(self, mask: Tensor, rng: Generator) -> tuple[Tensor, Tensor]:
        s = torch.from_numpy(rng.uniform(-20, 20, mask.shape))
        return s, s.sum(-1)

    def given_the_gains(self, evidence: Evidence) -> Tensor:
        return WITHIN_20.posterior_mean(self.space, evidence.natural).sum(-1)

    def log_reference(self, evidence: Evidence) -> Tensor:
        return WITHIN_20.log_marginal(self.space, evidence.natural).sum(-1)
