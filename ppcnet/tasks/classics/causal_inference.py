"""Do two populations see one source or two? Sources are drawn from N(0, 10²)."""

import torch
from numpy.random import Generator
from pydantic import PositiveFloat
from torch import Tensor

from ppcnet.evidence import Evidence
from ppcnet.spec import Several
from ppcnet.tasks.classics.short_population import ShortPopulationTask
from ppcnet.tasks.decision import DecisionTask


class CausalInference(ShortPopulationTask, DecisionTask):
    kind: str = "causal-inference"
    gains: Several[PositiveFloat] = (0.5, 1.0, 1.5, 2.0, 2.5)

    def stimuli(self, label: Tensor, mask: Tensor, rng: Generator) -> Tensor:
        sources = torch.from_numpy(rng.normal(0, 10, mask.shape))
        return sources.where(label[:, None] == 0, sources[:, :1])

    def log_likelihood_ratio(self, evidence: Evidence) -> Tensor:
        s, log_weight, log_likelihood = self.on_grid(evidence, 60, 256)
        log_prior = (log_weight - (s / 10) ** 2 / 2).log_softmax(0)
        one = (log_likelihood.sum(2) + log_prior).logsumexp((1, 2))
        return one - (log_likelihood + log_prior).logsumexp(-1).sum(-1).logsumexp(1)
