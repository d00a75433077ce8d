"""The probability of a choice and a report, for the observers of Luu & Stocker 2018.

With the remembered measurement x integrated out by quadrature, a report is a mixture of Gaussians:

    p(report, c | θ) = ∫ N(x; θ, σ_t²) · Φ(c·z(θ, x)) · N(report; θ̂(x, c), σ_0²) dx

Everything is mirrored so that the choice is clockwise. If the boundary is recalled with an error
b ~ N(0, σ_b²), then x is the measurement less b, and the report gains b. All the noises are jointly
Gaussian, so the one integral remains, with a mean and a probit that also depend on b.

People stray from the paper's model in three more ways. They favour one choice, they turn every
report by some degrees, and now and then they guess.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr
from torch import Tensor

from ppcnet.numerics.quadrature import legendre_rule
from ppcnet.numerics.special import log_phi
from ppcnet.observers import conditioned
from ppcnet.observers.conditioned import ReadoutProfile, TaperedPrior
from ppcnet.spaces import LINE, Line

LEAST_MOTOR_NOISE = 0.5
"""Degrees. Below this a density needs more nodes than is reasonable."""
LEAST_MEMORY_NOISE = 0.001
"""Degrees. This stands for none, and keeps the probit finite."""
REACH = 6.0
"""Standard deviations that the quadrature covers."""
GUESS_REACH = 90.0
"""A guessed report is uniform within so many degrees of the boundary."""
BLIND = 0.5
"""The share of guessed reports whose choice is a guess too."""


class Habits(NamedTuple):
    """How a person strays from the paper's model, as float64 tensors.

    Attributes:
        bias_choice: Degrees added to the measurement, for the choice alone.
        bias_report: Degrees added to every report.
        guess: The share of reports that are guesses.
    """

    bias_choice: Tensor
    bias_report: Tensor
    guess: Tensor


@dataclass(frozen=True)
class Observer:
    """One observer. Its noises are standard deviations in degrees, as float64 tensors.

    Attributes:
        rule: self-consistent, independent or full.
        sigma_sensory: One for each noise level.
        profile: If given, the estimate is read out through it, whatever the rule and the prior.
    """

    rule: str
    sigma_sensory: Tensor
    sigma_memory: Tensor
    sigma_motor: Tensor
    sigma_boundary: Tensor
    prior: TaperedPrior
    habits: Habits | None = None
    profile: ReadoutProfile | None = None

    @property
    def reach(self) -> float:
        """How far from the boundary its estimates can lie."""
        return GUESS_REACH if self.profile else self.prior.reach

    def p_clockwise(self, theta: NDArray[Any], sigma: NDArray[Any]) -> NDArray[Any]:
        """Of its choice before lapses, at some stimuli and levels of sensory noise."""
        lean, _, guess = map(float, self.habits or (0, 0, 0))
        return np.asarray(_with_blind_guesses(ndtr((theta + lean) / sigma), guess))

    def estimate(
        self, remembered: Tensor, choice: Tensor | int, given: bool, line: Line = LINE
    ) -> Tensor:
        """Before motor noise and habits, from the natural parameters of what it remembers."""
        if self.profile:
            recalled = line.summary(line.blur(remembered, self.sigma_memory))
            return self.profile.estimate(recalled, choice if given else None)
        rule = conditioned.rule_of(self.rule, given)
        return conditioned.estimate(rule, remembered, choice, self.sigma_memory, self.prior, line)


def _with_blind_guesses(p_choice: Any, guess: float) -> Any:
    return p_choice + BLIND * guess * (0.5 - p_choice)


class Design(NamedTuple):
    """How a trial was run.

    Attributes:
        given: The category was given, and not chosen.
        remembered: The boundary was taken away before the estimate.
    """

    given: bool = False
    remembered: bool = False


class Reports:
    """Trials of one design, arranged once so that each evaluation shares all that it can.

    Args:
        theta, choice, report: Degrees from the original boundary, and ±1.
        level: An index into the observer's ``sigma_sensory``.
        shift: How far the boundary moved between the choice and the estimate.
        symmetric: The observer has no habits, so that the two choices can share their work.
    """

    def __init__(
        self,
        design: Design,
        theta: ArrayLike,
        level: ArrayLike,
        choice: ArrayLike,
        report: ArrayLike,
        shift: ArrayLike = 0.0,
        symmetric: bool = True,
    ) -> None:
        self.design = design
        theta, level, c, report, shift = (
            np.ravel(a).astype(float)
            for a in np.broadcast_arrays(theta, level, choice, report, shift)
        )
        rows = np.stack([level, c * shift, 0 * c if symmetric else c, c * theta], 1)
        self.guessable = torch.from_numpy(abs(report) <= GUESS_REACH)
        self.report = torch.from_numpy(c * (report - shift))
        if design.remembered:  # the probit depends on the report, so no two trials share work
            cells, cell = rows, np.arange(len(rows))
        else:  # the other choice is needed too, for the chance of a consistent trial
            both = rows if design.given else np.concatenate([rows, rows * [1, -1, -1, -1]])
            cells, cell = np.unique(both + 0.0, axis=0, return_inverse=True)
        groups, group = np.unique(cells[:, :3] + 0.0, axis=0, return_inverse=True)
        self.cell, self.mirror = torch.from_numpy(cell.ravel()).tensor_split([len(rows)])
        self.theta, self.group = torch.from_numpy(cells[:, 3:]), torch.from_numpy(group.ravel())
        self.level = torch.from_numpy(groups[:, 0]).long()
        self.shift, self.side = torch.from_numpy(groups[:, 1:]).split(1, -1)
        self._extent = cells[:, 3].min(), cells[:, 3].max(), (c * report).max()

    def log_density(self, observer: Observer, consistent_only: bool = False) -> Tensor:
        """``log p(report, choice | θ)`` for each trial, per degree.

        Args:
            consistent_only: Divide by the probability that the report falls on the chosen side
                of the boundary. Not for a remembered boundary.
        """
        jump = None
        if observer.profile and not self.design.given:  # from one side's read-out to the other's
            jump = self.shift + self.side * (observer.habits.bias_choice if observer.habits else 0)
        x, log_weight = self._nodes(observer, jump)
        if jump is not None:  # the nodes move with it, so that the gradient knows of the jump
            x = x + (jump - jump.detach())
        var_s = observer.sigma_sensory[self.level, None].square()
        theta, habits = self.theta, observer.habits
        if habits is None:
            estimate = self._estimate(observer, x - self.shift, var_s)
        else:  # x is counted from where the choice turns, and the estimate from the boundary
            lean = self.side * habits.bias_choice
            theta = theta + lean.index_select(0, self.group)
            estimate = self._estimate(observer, x - lean - self.shift, var_s)
            estimate = estimate + self.side * habits.bias_report
        var_b = observer.sigma_boundary.square() if self.design.remembered else 0.0
        var_x = var_s + (observer.sigma_memory.square() + var_b)
        by_cell = torch.stack([var_x, var_s / var_x]).index_select(1, self.group)
        var_x, share = by_cell.unbind()  # share: of the error in x, how much is sensory
        error = x.index_select(0, self.group) - theta
        log_weight = (
            log_weight.index_select(0, self.group)
            - (error.square() / var_x + (2 * math.pi * var_x).log()) / 2
        )
        mean, var_r = estimate.index_select(0, self.group), observer.sigma_motor.square()
        mean_m, var_m = theta + share * error, var_x * share * (1 - share)
        if self.design.remembered:
            mean, var_r = mean - var_b / var_x * error, var_r + var_b * (1 - var_b / var_x)
            slope = share * var_b / var_r
            mean_m = mean_m + slope * (self.report[:, None] - mean)
            var_m = var_m - slope * share * var_b
        if not self.design.given:
            log_weight = log_weight + log_phi(mean_m * var_m.rsqrt())
        var_r = var_r.expand(len(mean), 1)
        log_p: Tensor = _Mixture.apply(log_weight, mean, var_r, self.cell, self.report)
        if habits is not None:
            guessed = habits.guess * self._guessed_choice(theta, var_s) / (2 * GUESS_REACH)
            log_meant = (-habits.guess).log1p()
            log_guessed = guessed.log()[self.cell].where(self.guessable, -torch.inf)
            log_p = torch.logaddexp(log_meant + log_p, log_guessed)
        if not consistent_only:
            return log_p
        same_side = log_phi(estimate / observer.sigma_motor).index_select(0, self.group)
        kept = (log_weight + same_side).logsumexp(-1)
        if habits is not None:
            room = (GUESS_REACH - self.shift[self.group, 0]).clamp_min(1e-9)
            kept = torch.logaddexp(log_meant + kept, (guessed * room).log())
        if self.design.given:
            return log_p - kept[self.cell]
        return log_p - torch.logaddexp(kept[self.cell], kept[self.mirror])

    def _guessed_choice(self, theta: Tensor, var_s: Tensor) -> Tensor:
        """The probability of each cell's choice on a trial whose report is a guess."""
        if self.design.given:
            return theta.new_ones(len(theta))
        seen = torch.special.ndtr(theta * var_s.rsqrt().index_select(0, self.group))[:, 0]
        return torch.as_tensor(_with_blind_guesses(seen, guess=1))

    def _estimate(self, observer: Observer, x: Tensor, var_s: Tensor) -> Tensor:
        return observer.estimate(torch.stack([x, torch.ones_like(x)]) / var_s, 1, self.design.given)

    @torch.no_grad()
    def _nodes(self, observer: Observer, jump: Tensor | None) -> tuple[Tensor, Tensor]:
        """One panel about 0, where the probit can be steep, and one beyond it; cut at any jump.

        There are as many nodes as the narrowest feature needs: the spread of x, or the motor
        noise seen through the slope of the estimator.
        """
        boundary = float(observer.sigma_boundary) * self.design.remembered
        drift, reach = math.hypot(float(observer.sigma_memory), boundary), observer.reach
        sd = np.hypot(observer.sigma_sensory[self.level, None].numpy(), drift)
        lowest, highest, furthest_report = self._extent
        if observer.habits is not None:
            lean, turn = (abs(float(bias)) for bias in observer.habits[:2])
            lowest, highest, furthest_report = lowest - lean, highest + lean, furthest_report + turn
        low = np.minimum(lowest, 0) - REACH * sd if self.design.given else 0 * sd - REACH * drift
        high = max(highest, min(furthest_report, reach), 0) + REACH * sd
        middle = np.minimum(-low, high)
        two_sided = conditioned.rule_of(observer.rule, self.design.given) != "self-consistent"
        slope = np.minimum(1, reach**2 / (3 if two_sided else 12) / sd**2)
        width = (sd**-2 + (slope / float(observer.sigma_motor)) ** 2) ** -0.5
        nodes, log_weights = [], []
        panels = [(low, middle - low, 20), (middle, high - middle, 4)]
        if jump is not None:
            edges = np.sort([low, middle, jump.numpy().clip(low, high), high], axis=0)
            panels = [(start, end - start, 20) for start, end in pairwise(edges)]
        for start, length, fewest in panels:
            count = np.clip(4 * math.ceil(0.3 * (length / width).max() + 1), fewest, 400)
            unit, log_w = legendre_rule(int(count))
            nodes.append(start + length * unit)
            log_weights.append(np.log(length + 1e-300) + log_w)
        return torch.from_numpy(np.hstack(nodes)), torch.from_numpy(np.hstack(log_weights))


class _Mixture(torch.autograd.Function):
    """``log Σ_k w_k·N(report; mean_k, variance)``, with the row of each trial's cell.

    This is the only work of size trials × nodes, so it is done in place, with its own gradient.
    """

    @staticmethod
    def forward(
        ctx: Any, log_weight: Tensor, mean: Tensor, variance: Tensor, cell: Tensor, report: Tensor
    ) -> Tensor:
        sd = variance.sqrt().index_select(0, cell)
        z = mean.index_select(0, cell).sub_(report[:, None]).mul_(1 / sd)
        terms = log_weight.index_select(0, cell).addcmul_(z, z, value=-0.5)
        top = terms.amax(-1, keepdim=True)
        total = terms.sub_(top).clamp_min_(-80).exp_().sum(-1, keepdim=True)
        ctx.save_for_backward(terms, z, total, sd, cell)
        ctx.cells = len(mean)
        return (top + (total / (math.sqrt(2 * math.pi) * sd)).log()).squeeze(-1)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        terms, z, total, sd, cell = ctx.saved_tensors

        def by_cell(values: Tensor) -> Tensor:
            return values.new_zeros(ctx.cells, values.shape[1]).index_add_(0, cell, values)

        share = terms * (upstream[:, None] / total)
        of_weight = by_cell(share)
        of_mean = by_cell(share.mul_(z).mul_(-1 / sd))
        spread = share.mul_(z).sum(-1, keepdim=True) * sd + upstream[:, None]
        return of_weight, of_mean, by_cell(spread / (-2 * sd.square())), None, None
