"""Search where contrast also sharpens tuning, so that the code is not Poisson-like."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from numpy.random import Generator
from torch import Tensor

from ppcnet.errors import InputError
from ppcnet.evidence import Evidence
from ppcnet.populations import CirclePopulation
from ppcnet.spec import Several, Spread
from ppcnet.tasks.display import Displays, Trials
from ppcnet.tasks.search import Search


@dataclass(frozen=True)
class CountedEvidence(Evidence):
    """The total count of each item now says how sharp its tuning was."""

    spikes: Tensor

    def __getitem__(self, index: Any) -> Self:
        return replace(super().__getitem__(index), spikes=self.spikes[index])


class ContrastSearch(Search):
    kind: str = "search-contrast"
    concentrations: Several[Spread] = (1.0, 4.0)
    """The sharpness of tuning that goes with each gain."""

    def check(self) -> None:
        plain = self.question == "detect" and not (
            self.homogeneous
            or self.noise
            or self.shared_reliability
            or self.probes
            or self.shared_target
        )
        if (
            not plain
            or self.population.kind != "circle"
            or len(self.gains) != len(self.concentrations)
        ):
            raise InputError(
                f"{self.kind} is plain search on the circle, with a concentration for each gain"
            )
        for population in self._populations:
            population.require_exact(self.span)
        super().check()

    def show(self, displays: Displays, rng: Generator) -> Trials:
        stimuli, label, level, mask, _ = displays
        reliability = torch.tensor(self.gains, dtype=torch.float64)[level] * mask
        counts = sum(
            population.sample(stimuli, reliability * (reliability == gain), rng)
            for gain, population in zip(self.gains, self._populations, strict=True)
        )
        assert isinstance(counts, Tensor)
        natural = self.population.decode(counts).natural
        evidence = CountedEvidence(self.space, natural, mask, counts.sum(-1).double())
        return Trials(stimuli, label, reliability, counts, evidence)

    def local_llr(self, evidence: Evidence, side: int = 0) -> Tensor:
        """Each contrast is weighted by how well it explains the total count."""
        assert isinstance(self.population, CirclePopulation)
        if not isinstance(evidence, CountedEvidence):
            raise InputError(f"the observer of {self.kind} needs spike counts")
        terms = []
        for gain, population in zip(self.gains, self._populations, strict=True):
            eta = evidence.natural * population.concentration / self.population.concentration
            weight = (
                evidence.spikes * (math.log(gain) - population.concentration)
                - gain * population.spikes_per_gain
            )
            terms.append(
                torch.stack(
                    [
                        weight + d.log_marginal(self.space, eta)
                        for d in (self.target, self.distractor)
                    ]
                )
            )
        as_target, as_distractor = torch.stack(terms).logsumexp(0)
        return as_target - as_distractor

    @property
    def _populations(self) -> list[CirclePopulation]:
        assert isinstance(self.population, CirclePopulation)
        return [
            self.population.model_copy(update={"concentration": c}) for c in self.concentrations
        ]
