"""Orhan & Ma's causal inference."""

import torch
from numpy.random import Generator
from pydantic import PositiveFloat
from torch import Tensor

from ppcnet.distributions import Gaussian
from ppcnet.evidence import Evidence
from ppcnet.spec import Several
from ppcnet.tasks.classics.benchmark import Benchmark
from ppcnet.tasks.decision import DecisionTask

SOURCE = Gaussian(sd=10)


class CausalInference(Benchmark, DecisionTask):
    """Do two populations see one source or two? Sources are drawn from N(0, 10²)."""

    kind: str = "causal-inference"
    gains: Several[PositiveFloat] = (0.5, 1.0, 1.5, 2.0, 2.5)

    def stimuli(self, label: Tensor, mask: Tensor, rng: Generator) -> Tensor:
        sources = torch.from_numpy(rng.normal(0, 10, mask.shape))
        return sources.where(label[:, None] == 0, sources[:, :1])

    @property
    def span(self) -> float:
        return SOURCE.span

    def log_likelihood_ratio(self, evidence: Evidence) -> Tensor:
        one = SOURCE.log_marginal(self.space, evidence.natural.sum(-1))
        return one - self.log_reference(evidence)

    def log_reference(self, evidence: Evidence) -> Tensor:
        return SOURCE.log_marginal(self.space, evidence.natural).sum(-1)
