"""Two populations see two stimuli, each uniform within ±20°. What is their sum?"""

import torch
from numpy.random import Generator
from pydantic import PositiveFloat
from torch import Tensor

from ppcnet.evidence import Evidence
from ppcnet.spec import Several
from ppcnet.tasks.classics.short_population import ShortPopulationTask
from ppcnet.tasks.estimation import EstimationTask


class CoordinateTransformation(ShortPopulationTask, EstimationTask):
    kind: str = "coordinate-transformation"
    gains: Several[PositiveFloat] = (0.25, 0.5, 0.75, 1.0, 1.25)

    def stimuli_and_value(self, mask: Tensor, rng: Generator) -> tuple[Tensor, Tensor]:
        s = torch.from_numpy(rng.uniform(-20, 20, mask.shape))
        return s, s.sum(-1)

    def optimal(self, evidence: Evidence) -> Tensor:
        s, log_weight, log_likelihood = self.on_grid(evidence, 20, 96)
        log_joint = log_likelihood + log_weight
        hypotheses = log_joint.logsumexp(-1).sum(-1).softmax(-1)
        return (hypotheses * (log_joint.softmax(-1) @ s).sum(-1)).sum(-1)
