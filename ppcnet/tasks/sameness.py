"""Are all the items the same? (van den Berg et al. 2012, in Ma et al. 2015.)"""

from typing import cast

import torch
from numpy.random import Generator
from torch import Tensor

from ppcnet.distributions import AnyDistribution, Gaussian, PointMasses, Uniform, VonMises
from ppcnet.errors import InputError
from ppcnet.evidence import Evidence
from ppcnet.grids import on_grid
from ppcnet.observers.rules import DEGREES, Rule, max_difference
from ppcnet.spaces import Circle, Line
from ppcnet.spec import Spread
from ppcnet.tasks.decision import DecisionTask
from ppcnet.tasks.trials import Layout


class Sameness(DecisionTask):
    """Are the items of a display all the same, or scattered about a common mean?"""

    kind: str = "sameness"
    """search, change, sameness, self-consistent, or a task of your own."""
    mean: AnyDistribution = Uniform()
    """Where the common mean comes from."""
    scatter: Spread = 10.0
    """Spread of unlike items in degrees: Gaussian, or the von Mises of equal information."""

    @property
    def span(self) -> float:
        return self.mean.span + self._scatter.span

    @property
    def answer(self) -> tuple[str, tuple[int, ...]]:
        return "same", (0, 1)

    @property
    def layout(self) -> Layout:
        return Layout(centre=None)

    @property
    def rules(self) -> dict[str, Rule]:
        return {"max_difference": Rule(max_difference, unit=DEGREES)}

    @property
    def _scatter(self) -> Gaussian | VonMises:
        space = self.population.space
        if space.is_line:
            return Gaussian(sd=self.scatter)
        information = torch.tensor([self.scatter**-2], dtype=torch.float64)
        return VonMises(kappa=float(space.precision_of(information)))

    def check(self) -> None:
        self.mean.require_space(self.space, "mean")
        if self.probes:
            raise InputError("sameness is about all the items, and has no probes")

    def stimuli(self, label: Tensor, mask: Tensor, rng: Generator) -> Tensor:
        mean = self.mean.sample(self.space, (len(mask), 1), rng)
        offsets = self._scatter.sample(self.space, mask.shape, rng)
        return self.space.wrap(mean + offsets * (label[:, None] == 0))

    def log_likelihood_ratio(self, evidence: Evidence) -> Tensor:
        eta = evidence.natural
        return self.mean.log_marginal(self.space, eta.sum(-1)) - self.log_reference(evidence)

    def log_reference(self, evidence: Evidence) -> Tensor:
        eta, scatter = evidence.natural, self._scatter
        if isinstance(scatter, Gaussian):
            line = cast(Line, self.space)
            blurred = line.blur(eta, scatter.sd) * evidence.shown
            about_mean = self.mean.log_marginal(line, blurred.sum(-1))
            # Natural parameters hold no constant factor.
            return about_mean + (0 if on_grid(eta) else scatter.log_marginal(line, eta).sum(-1))

        circle = self.space
        assert isinstance(circle, Circle)

        def given(mean: float) -> Tensor:
            return VonMises(mean=mean, kappa=scatter.kappa).log_marginal(circle, eta).sum(-1)

        if isinstance(self.mean, PointMasses):
            return self.mean.log_average(circle, given)
        smooth = self.mean if isinstance(self.mean, VonMises) else VonMises(kappa=0)
        return smooth.log_average(circle, given, eta.shape[-1] * scatter.kappa)
