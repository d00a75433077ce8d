"""Visual search (Ma et al. 2015, eqs. 6 to 19)."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import torch
from numpy.random import Generator
from pydantic import Field
from torch import Tensor

from ppcnet.distributions import (
    GAUSSIAN_SPAN,
    AnyDistribution,
    Distribution,
    Fixed,
    Gaussian,
    Uniform,
)
from ppcnet.errors import InputError
from ppcnet.evidence import Evidence, GridEvidence
from ppcnet.grids import on_grid
from ppcnet.responses.base import Columns
from ppcnet.spaces import LINE, Line
from ppcnet.spec import SpreadOrZero
from ppcnet.tasks.targets import TargetTask
from ppcnet.tasks.trials import Layout

SAME = 0.01
"""Degrees within which two stimuli are taken to be equal."""


class Search(TargetTask):
    """Targets from one distribution, among distractors from another."""

    kind: str = "search"
    """search, change, sameness, self-consistent, or a task of your own."""
    target: AnyDistribution = Fixed()
    """Where targets come from."""
    distractor: AnyDistribution = Uniform()
    """Where distractors come from."""
    homogeneous: bool = False
    """All the distractors of a display share one value."""
    correlation: float = Field(0.0, ge=0, le=1)
    """Between any two gaussian distractors: 0 is independent, and 1 is homogeneous."""
    external_noise: SpreadOrZero = 0.0
    """Standard deviation in degrees of Gaussian noise added to every stimulus (line only)."""

    @property
    def target_distribution(self) -> Distribution:
        return self.target

    @property
    def span(self) -> float:
        widest = max(self.target.span, self.distractor.span)
        return math.hypot(widest, GAUSSIAN_SPAN * self.external_noise)

    @property
    def mean_is_enough(self) -> bool:
        return super().mean_is_enough and not self._are_related

    @property
    def own_figures(self) -> tuple[str, ...]:
        has_external_noise = self.question == "detect" and isinstance(self.distractor, Gaussian)
        return (*super().own_figures, "auc") if has_external_noise else super().own_figures

    @property
    def layout(self) -> Layout:
        layout = super().layout._replace(centre=self.distractor.centre)
        if self.external_noise:
            return layout
        can_differ = not self.distractor.points and self.targets == 1 and not self.correlation
        return layout._replace(
            values={"target": self.target.points, "distractor": self.distractor.points},
            homogeneous=self.homogeneous if self.homogeneous or can_differ else None,
        )

    def plotted_against(self, evidence: Evidence) -> Columns:
        x = evidence.measurement
        if self.question == "categorize":
            target, others = self.likeliest_target(evidence)
            common = {"distractor (°)": (x * others).sum(-1) / others.sum(-1)}
            return {"target (°)": target} | (common if self.homogeneous else {})
        if self.question != "2afc" and isinstance(self.target, Fixed):
            gap = self.space.wrap(x - self.target.value).abs()
            nearest = gap.where(evidence.mask & (gap > SAME), torch.inf).amin(-1)
            return {"nearest distractor (°)": nearest}
        return super().plotted_against(evidence)

    def check(self) -> None:
        self.target.require_space(self.space, "target")
        self.distractor.require_space(self.space, "distractor")
        if self.external_noise and not self.space.is_line:
            raise InputError("external_noise needs population.kind=line")
        if self._are_related and self.targets != 1:
            raise InputError("homogeneous or correlated distractors need targets=1")
        if self.correlation and (self.homogeneous or self.distractor.kind != "gaussian"):
            raise InputError("correlation needs gaussian distractors, and homogeneous=false")
        super().check()

    def items(self, is_target: Tensor, side: Tensor, rng: Generator) -> Tensor:
        common, scatter = self._distractors
        shape = (len(is_target), 1) if self._are_related else is_target.shape
        stimuli = common.sample(self.space, shape, rng).expand_as(is_target).clone()
        if scatter:
            stimuli += scatter.sample(LINE, stimuli.shape, rng)
        stimuli[is_target] = self.target_values(is_target, side, rng)
        if self.external_noise:
            stimuli += torch.from_numpy(rng.normal(0, self.external_noise, stimuli.shape))
        return stimuli

    def local_llr(self, evidence: Evidence, side: int = 0) -> Tensor:
        """Eqs. 7 and 17; with homogeneous or correlated distractors, eq. 12."""
        space, eta = self.space, self._natural(evidence)
        as_target, (common, scatter) = self._as_target(eta, side), self._distractors
        if not self._are_related:
            return as_target - common.log_marginal(space, eta)
        if scatter:  # what is left of each item's evidence is about the common value
            if not on_grid(eta):  # natural parameters hold no constant factor
                as_target = as_target - scatter.log_marginal(space, eta)
            eta = self._blur(eta, scatter.sd) * evidence.shown
        together = eta.sum(-1, keepdim=True)
        others = common.log_marginal(space, together - eta)
        return as_target + others - common.log_marginal(space, together)

    def log_absent(self, evidence: Evidence) -> Tensor:
        eta, (common, scatter) = self._natural(evidence), self._distractors
        if not self._are_related:
            return common.log_marginal(self.space, eta).sum(-1)
        eta = self._blur(eta, scatter.sd if scatter else 0) * evidence.shown
        return common.log_marginal(self.space, eta.sum(-1))

    def arrays(self, evidence: Evidence) -> Sequence[Evidence]:
        """A location has one gain, so a distractor in the other array tells of it."""
        if not isinstance(evidence, GridEvidence) or len(evidence.log_gain_prior) == 1:
            return evidence.views()
        if self._are_related and not self.shared_reliability:
            raise InputError("with these neurons, 2afc among related distractors needs one gain")
        by_gain = self._blur(evidence.by_gain, self.external_noise)
        other = self.distractor.log_marginal(self.space, by_gain).flip(-1)
        weight = other + evidence.log_gain_prior.view(-1, 1, 1, 1)
        natural = (evidence.by_gain + weight).logsumexp(1) * evidence.shown[..., None]
        return replace(evidence, natural=natural).views()

    def shared_llr(self, evidence: Evidence, side: int = 0) -> Tensor:
        eta = self._natural(evidence) * evidence.mask
        as_distractors = self.distractor.log_marginal(self.space, eta).sum(-1)
        return self._as_target(eta.sum(-1), side) - as_distractors

    def measurements(self, evidence: Evidence) -> tuple[Tensor, Tensor]:
        return evidence.measurement, evidence.measured

    def salience(self, evidence: Evidence) -> tuple[Tensor, Tensor]:
        """On the line, x counted toward the target's side; on the circle, nearness to it."""
        x, valid = self.measurements(evidence)
        if self.space.is_line:
            toward = -1 if self.target.centre < self.distractor.centre else 1
            return toward * (x - self.distractor.centre) * valid, valid
        return -self.space.wrap(x - self.target.centre).abs().where(valid, self.period / 4), valid

    @property
    def _are_related(self) -> bool:
        return self.homogeneous or self.correlation > 0

    @property
    def _distractors(self) -> tuple[Distribution, Gaussian | None]:
        """Correlated ones are a common value, and a scatter of their own about it."""
        if not (self.correlation and isinstance(self.distractor, Gaussian)):
            return self.distractor, None
        mean, sd = self.distractor.mean, self.distractor.sd
        return (  # either may have no spread at all, which a config could not state
            Gaussian.model_construct(mean=mean, sd=sd * math.sqrt(self.correlation)),
            Gaussian.model_construct(mean=0.0, sd=sd * math.sqrt(1 - self.correlation)),
        )

    def _natural(self, evidence: Evidence) -> Tensor:
        """About each stimulus before external noise."""
        eta = self._blur(evidence.natural, self.external_noise)
        return eta * evidence.shown if self.external_noise and on_grid(eta) else eta

    def _blur(self, eta: Tensor, sd: float) -> Tensor:
        return cast(Line, self.space).blur(eta, sd) if sd else eta

    def _as_target(self, eta: Tensor, side: int) -> Tensor:
        target = self.target
        return target.log_marginal(self.space, eta, side) - target.log_mass(self.space, side)
