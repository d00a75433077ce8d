"""Detecting, localizing and categorizing changes between two displays (Ma et al. 2015, Fig. 5)."""

import math
from functools import partial
from typing import cast

import torch
from numpy.random import Generator
from torch import Tensor

from ppcnet.distributions import (
    AnyDistribution,
    Continuous,
    Distribution,
    Gaussian,
    PointMasses,
    Uniform,
)
from ppcnet.errors import InputError
from ppcnet.evidence import Evidence, GridEvidence
from ppcnet.numerics.quadrature import NEGLIGIBLE, log_half_circle, log_integral
from ppcnet.numerics.special import log_i0
from ppcnet.responses.base import Columns
from ppcnet.spaces import Circle
from ppcnet.tasks.targets import TargetTask
from ppcnet.tasks.trials import Layout


class Change(TargetTask):
    """Each location is seen twice, at one reliability. The targets are the items that change."""

    kind: str = "change"
    """search, change, sameness, self-consistent, or a task of your own."""
    first: AnyDistribution = Uniform()
    """The first display: uniform on the circle, or gaussian on the line."""
    change: AnyDistribution = Uniform()
    """The size and sign of a change. On the circle: uniform, fixed or discrete."""

    @property
    def target_distribution(self) -> Distribution:
        return self.change

    @property
    def displays(self) -> int:
        return 2

    @property
    def span(self) -> float:
        return self.first.span + self.change.span

    @property
    def layout(self) -> Layout:
        return super().layout._replace(of_changes=True, values={"change": self.change.points})

    def plotted_against(self, evidence: Evidence) -> Columns:
        change = self.likeliest_target(evidence)[0]
        return {"change (°)": change if self.question == "categorize" else change.abs()}

    def check(self) -> None:
        self.first.require_space(self.space, "first")
        self.change.require_space(self.space, "change")
        if not isinstance(self.first, Gaussian if self.space.is_line else Uniform):
            raise InputError("first must be uniform on the circle, or gaussian on the line")
        if not self.space.is_line and not isinstance(self.change, Uniform | PointMasses):
            raise InputError("on the circle, change must be uniform, fixed or discrete")
        if self.question == "2afc":
            raise InputError("a change task can detect, localize or categorize, but not 2afc")
        super().check()

    def items(self, is_target: Tensor, side: Tensor, rng: Generator) -> Tensor:
        first = self.first.sample(self.space, is_target.shape, rng)
        second = first.clone()
        second[is_target] += self.target_values(is_target, side, rng)
        return torch.stack([first, self.space.wrap(second)], -1)

    def local_llr(self, evidence: Evidence, side: int = 0) -> Tensor:
        """``log ∫ p(x, y | Δ)·p(Δ) dΔ − log p(x, y | Δ = 0)`` (the second eq. 20)."""
        if self.space.is_line or isinstance(evidence, GridEvidence):
            ratio = self.change.log_marginal(self.space, self._of_the_change(evidence), side)
        else:
            ratio = self._on_circle(evidence.natural[..., 0], evidence.natural[..., 1], side)
        return ratio - self.change.log_mass(self.space, side)

    def shared_llr(self, evidence: Evidence, side: int = 0) -> Tensor:
        if self.space.is_line or isinstance(evidence, GridEvidence):
            ratio = self.change.log_marginal(
                self.space, self._of_the_change(evidence).sum(-1), side
            )
        else:
            ratio = self._shared_on_circle(evidence.natural[..., 0], evidence.natural[..., 1], side)
        return ratio - self.change.log_mass(self.space, side)

    def measurements(self, evidence: Evidence) -> tuple[Tensor, Tensor]:
        first, second = evidence.measurement.unbind(-1)
        return self.space.wrap(second - first), evidence.measured.all(-1)

    def salience(self, evidence: Evidence) -> tuple[Tensor, Tensor]:
        difference, valid = self.measurements(evidence)
        return difference.abs() * valid, valid

    def log_absent(self, evidence: Evidence) -> Tensor:
        first, second = self._with_priors(cast(GridEvidence, evidence))
        return (first + second).logsumexp((0, 1)).sum(-1)

    def _with_priors(self, evidence: GridEvidence) -> tuple[Tensor, Tensor]:
        """Both views by gain. The first is weighted by the priors of its stimulus and the gain."""
        first, second = evidence.by_gain.unbind(-1)
        stimuli = self.space.grid(len(first)).stimuli
        log_prior = cast(Continuous, self.first).log_density(self.space, stimuli)
        return first + (log_prior[:, None] + evidence.log_gain_prior)[..., None, None], second

    def _of_the_change(self, evidence: Evidence) -> Tensor:
        """The likelihood of Δ against that of none, with the first stimulus integrated out."""
        if isinstance(evidence, GridEvidence):
            first, second = self._with_priors(evidence)
            return self.space.grid(len(first)).of_change(first, second, evidence.mask)
        assert isinstance(self.first, Gaussian)
        x, y = evidence.natural.unbind(-1)
        h, j = x[0] + self.first.mean / self.first.sd**2, x[1] + self.first.sd**-2
        return torch.stack([j * y[0] - y[1] * h, j * y[1]]) / (j + y[1])

    def _log_likelihood(self, x: Tensor, y: Tensor, delta: float | Tensor) -> Tensor:
        """Of Δ on the circle: ``I₀`` of the length of x plus y turned back by Δ."""
        turned = self.space.shift(y, -torch.as_tensor(delta, dtype=y.dtype, device=y.device))
        return log_i0(self.space.precision(x + turned))

    def _shared_on_circle(self, x: Tensor, y: Tensor, side: int) -> Tensor:
        def of_all(delta: float) -> Tensor:
            return self._log_likelihood(x, y, delta).sum(-1)

        def at_nodes(rows: Tensor, delta: Tensor) -> Tensor:
            return self._log_likelihood(
                x[:, rows, :, None], y[:, rows, :, None], delta[:, None]
            ).sum(1)

        unchanged = of_all(0.0)
        if isinstance(self.change, PointMasses):
            return self.change.log_average(self.space, of_all, side) - unchanged
        zero, half = torch.zeros_like(unchanged), self.period / 2
        starts = {1: [0.0], -1: [-half], 0: [0.0, -half]}[side]
        halves = [log_integral(at_nodes, zero + start, zero + start + half) for start in starts]
        return torch.stack(halves).logsumexp(0) - math.log(self.period) - unchanged

    def _on_circle(self, x: Tensor, y: Tensor, side: int) -> Tensor:
        circle = self.space
        assert isinstance(circle, Circle)
        unchanged = log_i0(circle.precision(x + y))
        if isinstance(self.change, PointMasses):
            return (
                self.change.log_average(circle, partial(self._log_likelihood, x, y), side)
                - unchanged
            )
        kx, ky = circle.precision(x), circle.precision(y)
        if not side:
            return log_i0(kx) + log_i0(ky) - unchanged
        a, b = kx.square() + ky.square(), 2 * kx * ky  # the length is √(a + b·cos)

        def cutoff(cos: Tensor) -> Tensor:
            length = (a + b * cos).clamp_min(0).sqrt() - NEGLIGIBLE
            return ((length.square() - a) / b).where(length > 0, -1.0)

        half = log_half_circle(
            circle,
            lambda cos: log_i0((a[..., None] + b[..., None] * cos).clamp_min(0).sqrt()),
            cutoff,
            circle.measurement(y) - circle.measurement(x),
            side,
        )
        return half - unchanged
