"""Drawing from a posterior, until the draws are worth enough."""

from collections.abc import Iterator
from itertools import count, product
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.random import Generator

from ppcnet.analysis.inference.draws import Draws
from ppcnet.analysis.inference.importance import Pool
from ppcnet.analysis.inference.mixture import Mixture
from ppcnet.analysis.inference.targets import PerTrial, SimulatedTarget, Target
from ppcnet.numerics.statistics import Array
from ppcnet.parameters import Values

EMULATED = 400
"""Points at which the emulator is asked at a time."""
FEWEST_ROUNDS, RIDGE_ROUNDS = 2, 7
"""In any case, and to follow a ridge to its end."""
CHEAP = 110_000
"""The cost of a design with so few displays that they may well leave a long, bent ridge."""
RIDGE, FRONTIER = 1.5, 0.2
"""The length from which a ridge is followed, and the share of draws that go to its ends."""
WALK = (0.3, 1.0, 2.5, 6.0)
PLATEAU = 10.0
"""Log units below the peak at which such a walk ends."""


class Effort(NamedTuple):
    """
    Attributes:
        wanted, least: Effective draws: at which to stop, and that will do once ``work`` is spent.
        work: In the units of a target's ``cost``.
        most: Evaluations after which to give up, once the work is spent.
        noise: Of each evaluation of a simulated log likelihood.
    """

    wanted: float
    least: float
    work: float
    most: int
    noise: float

    @classmethod
    def for_draws(cls, draws: int) -> "Effort":
        return cls(draws, draws / 5, 6e5 * draws, 4 * draws, 0.7)

    @classmethod
    def for_evidence(cls, parameters: int) -> "Effort":
        """Enough for a marginal likelihood well within 1, and for telling a ridge."""
        return cls(20, min(20, 2 + 2 * parameters), 4e7, 300, 0.9)


WANTED_IF_EXACT = 60
"""Such draws cost little, and there is no emulator to find their way."""


class Sampler:
    """Draws in rounds, each from a better proposal than the last.

    Args:
        by_trial: Keep each trial's log likelihood at each draw.
    """

    def __init__(self, target: Target, effort: Effort, rng: Generator, by_trial: bool) -> None:
        self.target, self.rng, self.by_trial = target, rng, by_trial
        self.is_simulated = isinstance(target, SimulatedTarget)
        wanted = effort.wanted if self.is_simulated else max(effort.wanted, WANTED_IF_EXACT)
        self.effort, self.pool = effort._replace(wanted=wanted), Pool(target.priors, self._evaluate)
        self._values: list[Values] = []
        self._terms: list[torch.Tensor] = []

    def run(self, peaks: list[Values]) -> Draws:
        """Begin about some peaks, of which the first is the highest."""
        target, pool, rng = self.target, self.pool, self.rng
        mixture, size = self._begin(peaks)
        for finished in count(1):
            if len(pool.points) and pool.effective_size > 15 * len(target.priors):
                mixture = pool.improved(mixture, rng)
            elif emulator := target.emulator():
                mixture = _matched(mixture, emulator, target, EMULATED, rng)
            ends = _ends_of_ridges(pool, target)
            pool.add(
                mixture.joined(_about(ends, target, 0.25), FRONTIER) if len(ends) else mixture,
                size,
                rng,
            )
            follows = len(ends) > 0 and self.is_simulated and target.cost < CHEAP
            if finished >= FEWEST_ROUNDS and self._is_enough(follows and finished < RIDGE_ROUNDS):
                break
            size = self._next_size(size, follows)
        return Draws(
            [target.likelihood.parameters[prior.name] for prior in target.priors],
            pd.DataFrame(self._values, columns=list(target.likelihood.parameters)),
            pool.log_likelihood,
            pool.log_weights,
            target.noise,
            self.is_simulated,
            torch.stack(self._terms).numpy() if self.by_trial else None,
            target.shared_error,
        )

    @property
    def _affordable(self) -> float:
        return self.effort.work / self.target.cost

    def _begin(self, peaks: list[Values]) -> tuple[Mixture, int]:
        """The first proposal, and how many points to draw from it."""
        target, wanted = self.target, self.effort.wanted
        target.prepare(peaks[0], self.effort.noise, self.rng)
        centres = np.array([target.locate(values) for values in peaks])
        mixture = _about(np.array([*centres, *_along_the_axes(target, centres)]), target)
        if self.is_simulated:
            return mixture, int(np.clip(self._affordable / 8, 10, wanted))
        # A proposal would flatter the few points that it was fitted to, so those are not kept.
        size = int(np.clip(wanted / 2, 20 + 6 * len(target.priors), EMULATED))
        return _matched(mixture, target.per_trial, target, size, self.rng), size

    def _is_enough(self, is_on_a_ridge: bool) -> bool:
        n, worth = len(self.pool.points), self.pool.effective_size
        if n >= self._affordable:
            return worth >= self.effort.least or n >= self.effort.most
        return worth >= self.effort.wanted and not is_on_a_ridge

    def _next_size(self, size: int, is_on_a_ridge: bool) -> int:
        """Half as many again, but no more than seem to be needed."""
        n = len(self.pool.points)
        for_each = n / self.pool.effective_size
        in_all = min(
            for_each * self.effort.wanted, max(self._affordable, for_each * self.effort.least)
        )
        needed = max(in_all - n, 50) if is_on_a_ridge else in_all - n
        return int(np.clip(1.1 * needed, min(size, 12 + n / 4), 1.5 * size))

    def _evaluate(self, points: Array) -> Array:
        totals = []
        for values, terms in map(self.target.evaluate, points):
            self._values.append(values)
            totals.append(float(terms.sum()))
            if self.by_trial:
                self._terms.append(terms.float())
        return np.array(totals)


def _about(centres: Array, target: Target, widest: float = np.inf) -> Mixture:
    """Gaussians whose precision is the outer product of the trials' slopes (Berndt et al. 1974)."""
    (low, high), covariances = target.bounds.T, []
    per_trial = target.emulator() or target.per_trial
    for centre in centres:
        steps = np.minimum(0.02, (high - low) / 4) * np.where(centre > (low + high) / 2, -1, 1)
        heights = per_trial(np.vstack([centre, centre + np.diag(steps)])).double().numpy()
        slopes = np.nan_to_num(heights[1:] - heights[0]) / steps[:, None]
        # A slope that is left at a bound narrows the posterior too, and so do the bounds.
        pressure = np.where(np.minimum(centre - low, high - centre) < 0.02, slopes.sum(1), 0)
        precision = slopes @ slopes.T + np.diag(
            pressure**2 / 4 + 12 / (high - low) ** 2 + widest**-2
        )
        covariances.append(np.linalg.inv(precision))
    return Mixture(np.full(len(centres), 1 / len(centres)), centres, np.array(covariances))


def _ends_of_ridges(pool: Pool, target: Target) -> Array:
    """Some draws go about these points, which so creep along a ridge however it bends."""
    if not len(pool.points):
        return pool.points
    good = pool.points[pool.log_likelihood > pool.log_likelihood.max() - 2.5 - target.noise]
    long = np.ptp(good, axis=0) > RIDGE
    return np.asarray(good[np.unique([good.argmin(0)[long], good.argmax(0)[long]])])


def _along_the_axes(target: Target, peaks: Array) -> Iterator[Array]:
    """Walk from the peak along each coordinate, while the likelihood stays high.

    That teaches an emulator its slopes, and shows any plateau, whose points are given.
    """
    top = float(target.per_trial(peaks)[0].sum())
    for axis, sign in product(target.shaping, (-1, 1)):
        for distance in WALK:
            point = peaks[0].copy()
            point[axis] = np.clip(wanted := point[axis] + sign * distance, *target.bounds[axis])
            drop = top - float(target.evaluate(point)[1].sum())
            if distance >= 1 and drop < PLATEAU / 2:
                yield point
            if drop > PLATEAU or point[axis] != wanted:
                break


def _matched(
    mixture: Mixture, per_trial: PerTrial, target: Target, size: int, rng: Generator
) -> Mixture:
    """A proposal for the posterior under a cheap likelihood."""

    def total(points: Array) -> Array:
        pieces = np.array_split(points, 1 + len(points) * target.trials // 2**18)
        return (
            torch.cat([per_trial(piece).sum(1) for piece in pieces if len(piece)]).double().numpy()
        )

    pool = Pool(target.priors, total)
    for finished in range(1, 5):
        pool.add(mixture, size, rng)
        mixture = pool.improved(mixture, rng)
        if finished > 1 and pool.effective_size > size / 3:
            break
    return mixture
