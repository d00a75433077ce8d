"""Orhan & Ma's binary categorization."""

from typing import ClassVar

import torch
from numpy.random import Generator
from pydantic import PositiveFloat
from torch import Tensor

from ppcnet.distributions import Gaussian
from ppcnet.evidence import Evidence
from ppcnet.spec import Several
from ppcnet.tasks.classics.benchmark import Benchmark
from ppcnet.tasks.decision import DecisionTask

CATEGORIES = Gaussian(sd=3), Gaussian(sd=12)
SDS = torch.tensor([category.sd for category in CATEGORIES], dtype=torch.float64)


class BinaryCategorization(Benchmark, DecisionTask):
    """Was the stimulus drawn from N(0, 3²) or from N(0, 12²)? (Qamar et al. 2013.)"""

    items: ClassVar[int] = 1

    kind: str = "binary-categorization"
    set_sizes: tuple[int, ...] = (1,)
    gains: Several[PositiveFloat] = (0.148, 0.36, 0.724, 1.128, 1.428, 1.6)

    def stimuli(self, label: Tensor, mask: Tensor, rng: Generator) -> Tensor:
        return SDS[label, None] * torch.from_numpy(rng.standard_normal(mask.shape))

    @property
    def span(self) -> float:
        return CATEGORIES[1].span

    def log_likelihood_ratio(self, evidence: Evidence) -> Tensor:
        narrow, wide = (c.log_marginal(self.space, evidence.natural[..., 0]) for c in CATEGORIES)
        return wide - narrow
