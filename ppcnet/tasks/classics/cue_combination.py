"""Orhan & Ma's cue combination."""

import torch
from numpy.random import Generator
from pydantic import PositiveFloat
from torch import Tensor

from ppcnet.evidence import Evidence
from ppcnet.spec import Several
from ppcnet.tasks.classics.benchmark import WITHIN_20, EstimationBenchmark


class CueCombination(EstimationBenchmark):
    """Two populations see one stimulus, uniform within ±20°. What is it?"""

    kind: str = "cue-combination"
    gains: Several[PositiveFloat] = (0.25, 0.5, 0.75, 1.0, 1.25)

    def stimuli_and_value(self, mask: Tensor, rng: Generator) -> tuple[Tensor, Tensor]:
        s = torch.from_numpy(rng.uniform(-20, 20, len(mask)))
        return s[:, None].expand(mask.shape), s

    def given_the_gains(self, evidence: Evidence) -> Tensor:
        return WITHIN_20.posterior_mean(self.space, evidence.natural.sum(-1))

    def log_reference(self, evidence: Evidence) -> Tensor:
        return WITHIN_20.log_marginal(self.space, evidence.natural.sum(-1))
