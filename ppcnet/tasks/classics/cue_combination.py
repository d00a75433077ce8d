"""Two populations see one stimulus, uniform within ±20°. What is it?"""

import torch
from numpy.random import Generator
from pydantic import PositiveFloat
from torch import Tensor

from ppcnet.evidence import Evidence
from ppcnet.spec import Several
from ppcnet.tasks.classics.short_population import ShortPopulationTask
from ppcnet.tasks.estimation import EstimationTask


class CueCombination(ShortPopulationTask, EstimationTask):
    kind: str = "cue-combination"
    gains: Several[PositiveFloat] = (0.25, 0.5, 0.75, 1.0, 1.25)

    def stimuli_and_value(self, mask: Tensor, rng: Generator) -> tuple[Tensor, Tensor]:
        s = torch.from_numpy(rng.uniform(-20, 20, len(mask)))
        return s[:, None].expand(mask.shape), s

    def optimal(self, evidence: Evidence) -> Tensor:
        s, log_weight, log_likelihood = self.on_grid(evidence, 20, 96)
        return (log_likelihood.sum(2).logsumexp(1) + log_weight).softmax(-1) @ s
