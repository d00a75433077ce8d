"""What the four benchmarks share."""

from abc import abstractmethod
from typing import ClassVar

import torch
from torch import Tensor

from ppcnet.distributions import Uniform
from ppcnet.errors import InputError
from ppcnet.evidence import Evidence
from ppcnet.populations import AnyPopulation, LinePopulation
from ppcnet.tasks.display import DisplayTask
from ppcnet.tasks.estimation import EstimationTask

WITHIN_20 = Uniform(low=-20, high=20)


class Benchmark(DisplayTask):
    """The population ends near the stimuli, so its summed rate varies and the gain matters."""

    items: ClassVar[int] = 2

    set_sizes: tuple[int, ...] = (2,)
    """The number of populations, which is part of the task."""
    population: AnyPopulation = LinePopulation(neurons=50, width=10, reach=40)
    """The neurons of each population."""

    @property
    def architecture(self) -> dict[str, int]:
        return {}  # the code departs from a Poisson-like one only at its ends

    def check(self) -> None:
        if self.set_sizes != (self.items,) or self.probes or not self.space.is_line:
            raise InputError(f"{self.kind} has {self.items} populations on the line, and no probes")


class EstimationBenchmark(Benchmark, EstimationTask):
    @property
    def span(self) -> float:
        return WITHIN_20.span

    @abstractmethod
    def given_the_gains(self, evidence: Evidence) -> Tensor:
        """The posterior mean, where the gains are known or independent."""

    def optimal(self, evidence: Evidence) -> Tensor:
        if not (parts := self.across_gains(evidence)):
            return self.given_the_gains(evidence)
        means = torch.stack([self.given_the_gains(part) for part, _ in parts])
        return (torch.stack([weight for _, weight in parts]).softmax(0) * means).sum(0)
