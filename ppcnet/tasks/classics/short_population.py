"""What the four benchmarks share: a population that ends near the stimuli."""

from typing import ClassVar

import torch
from torch import Tensor

from ppcnet.errors import InputError
from ppcnet.evidence import Evidence
from ppcnet.numerics.quadrature import gauss_legendre
from ppcnet.populations import AnyPopulation, LinePopulation
from ppcnet.tasks.display import DisplayTask


class ShortPopulationTask(DisplayTask):
    """The summed rate F(s) varies, so the exact likelihood keeps ``Σ_g g^R·exp(−g·F(s))``."""

    needs_even_rate: ClassVar[bool] = False
    items: ClassVar[int] = 2

    set_sizes: tuple[int, ...] = (2,)
    """The number of populations, which is part of the task."""
    population: AnyPopulation = LinePopulation(neurons=50, width=10, reach=40)
    """The neurons of each population."""

    def check(self) -> None:
        if self.set_sizes != (self.items,) or self.noise or self.population.kind != "line":
            raise InputError(f"{self.kind} takes spikes of {self.items} populations on the line")
        if self.probes:
            raise InputError(f"{self.kind} has no probes")

    def on_grid(
        self, evidence: Evidence, reach: float, nodes: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Stimuli within ``±reach``, their log weights, and the log likelihood of each.

        The likelihood is ``(trials, hypotheses, items, nodes)``. If the items share a gain, each
        gain is a hypothesis. Otherwise each item's gain is summed out, and there is one.
        """
        assert isinstance(self.population, LinePopulation)
        end = torch.tensor(reach, dtype=torch.float64)
        s, log_weight = gauss_legendre(-end, end, nodes)
        spikes = (evidence.precision * self.population.width**2).round().long()
        gain = torch.tensor(self.gains).double()[:, None]
        of_total = torch.arange(int(spikes.max()) + 1)[:, None, None] * gain.log()
        of_total = of_total - gain * self.population.tuning(s).sum(-1)
        if not self.shared_reliability:
            of_total = of_total.logsumexp(1, keepdim=True)
        tuned = torch.tensordot(evidence.natural, self.space.statistics(s), dims=([0], [0]))
        return s, log_weight, tuned[:, None] + of_total[spikes].transpose(1, 2)
