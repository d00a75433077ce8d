"""Was the stimulus drawn from N(0, 3²) or from N(0, 12²)? (Qamar et al. 2013.)"""

from typing import ClassVar

import torch
from numpy.random import Generator
from pydantic import PositiveFloat
from torch import Tensor

from ppcnet.evidence import Evidence
from ppcnet.spec import Several
from ppcnet.tasks.classics.short_population import ShortPopulationTask
from ppcnet.tasks.decision import DecisionTask

SDS = torch.tensor([3.0, 12.0], dtype=torch.float64)


class BinaryCategorization(ShortPopulationTask, DecisionTask):
    items: ClassVar[int] = 1

    kind: str = "binary-categorization"
    set_sizes: tuple[int, ...] = (1,)
    gains: Several[PositiveFloat] = (0.148, 0.36, 0.724, 1.128, 1.428, 1.6)

    def stimuli(self, label: Tensor, mask: Tensor, rng: Generator) -> Tensor:
        return SDS[label, None] * torch.from_numpy(rng.standard_normal(mask.shape))

    def log_likelihood_ratio(self, evidence: Evidence) -> Tensor:
        s, log_weight, log_likelihood = self.on_grid(evidence, 72, 256)
        joint = log_likelihood[:, :, 0].logsumexp(1) + log_weight
        narrow, wide = ((joint - (s / sd) ** 2 / 2).logsumexp(-1) - sd.log() for sd in SDS)
        return wide - narrow
