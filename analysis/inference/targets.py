"""The true likelihood as a sampler sees it: at points in the priors' coordinates."""

from collections import deque
from collections.abc import Callable

import numpy as np
import torch
from numpy.random import Generator
from scipy.interpolate import RBFInterpolator
from torch import Tensor

from ppcnet.analysis.inference.joined import Joined, local
from ppcnet.analysis.inference.priors import RATE_STEPS, Prior
from ppcnet.analysis.models.criteria import Spread
from ppcnet.analysis.models.simulation import RUN, Simulation
from ppcnet.numerics.statistics import Array
from ppcnet.parameters import Values

PerTrial = Callable[[Array], Tensor]
"""From points to the log likelihood of each trial, ``(points, trials)``."""

RAREST = 0.003
"""A brief simulation cannot tell a smaller probability from none."""
NODES = 250
"""The most simulations that the emulator is fitted to."""
REMEMBERED = 1_000_000
"""Probabilities of trials, over all the simulations that it chooses among."""
OVERHEAD = 50_000
"""What a set size costs before any draw, in simulated measurements."""
SPREAD_DRAWS = 2**14


class Target:
    """A likelihood that can be computed exactly.

    Attributes:
        noise: The standard deviation of one evaluation of the log likelihood.
        cost: Of one evaluation, in simulated measurements or their equal.
        shared_error: A further one, which all evaluations have in common.
        shaping: The coordinates along which it has no simple form, and must be explored.
    """

    def __init__(self, likelihood: Joined, fixed: Values, priors: list[Prior]) -> None:
        self.likelihood, self.fixed, self.priors = likelihood, fixed, priors
        self.bounds = np.array([prior.bounds for prior in priors])
        self.trials = sum(len(part.trials) for part, _ in likelihood.parts)
        self.noise, self.cost = 0.0, 40_000.0 + 80 * self.trials
        self.shaping, self.shared_error = list(range(len(priors))), 0.0

    def prepare(self, peak: Values, noise: float, rng: Generator) -> None:
        """Get ready to be evaluated with about so much noise."""

    def locate(self, values: Values) -> Array:
        point = [float(prior.scale.position(values[prior.name])) for prior in self.priors]
        return np.clip(point, *self.bounds.T)

    def evaluate(self, point: Array) -> tuple[Values, Tensor]:
        """The parameters there, and the log likelihood of each trial."""
        values = self._values(point)
        return values, self.likelihood.log_prob(values)

    def per_trial(self, points: Array) -> Tensor:
        return torch.stack([self.evaluate(point)[1] for point in points])

    def emulator(self) -> PerTrial | None:
        """A cheap guess at ``per_trial``, which only ever decides where to evaluate next."""
        return None

    def _values(self, point: Array) -> Values:
        free = zip(self.priors, point[:, None], strict=True)
        return self.fixed | {prior.name: float(prior.values(x)[0]) for prior, x in free}


class SimulatedTarget(Target):
    """Each evaluation has fresh draws. Their errors then average out of the posterior, since the
    likelihood itself, unlike its log, is estimated without bias (Beaumont 2003)."""

    def prepare(self, peak: Values, noise: float, rng: Generator) -> None:
        """Give each display as many draws as it needs."""
        self._rng, kept = rng, 60 + REMEMBERED // max(self.trials, 1000)
        self._seen: deque[tuple[Array, Tensor, float]] = deque(maxlen=kept)
        self._guess = torch.cat([part.guess for part, _ in self.likelihood.parts])
        self._is_choice = bool(self.likelihood.parts[0][0].task.answer[1])
        self.shaping = [i for i, p in enumerate(self.priors) if p.scale.kind != "lapse"]
        # Far below the mean precision, tau makes no difference, and the emulator should know that.
        noises = [peak[name] for name, p in self.likelihood.parameters.items() if p.kind == "sigma"]
        flat_below = {"tau": -2 * np.log(max(noises))}
        self._knees = np.array([flat_below.get(p.scale.kind, -np.inf) for p in self.priors])
        risks = [part.risk(own, RAREST) for part, own in self.likelihood.at(peak)]
        # Quasi-random draws do better than plain ones, by a factor that has to be measured.
        self._allot(risks, plain := 4 * noise**2)
        self._repeats = torch.stack(
            [self._probabilities(peak, self._simulate(peak)) for _ in range(3)]
        )
        self._lapse = self._lapses(super().locate(peak)[None])[0].double()
        measured = float(torch.lerp(self._repeats, self._guess, self._lapse).log().var(0).sum())
        factor = float(np.clip((noise**2 / max(measured, 1e-9)) ** 0.8, 0.25, 4))
        # Few displays can have many draws for next to nothing, which a ridge may need further on.
        factor = min(factor, self._drawn / OVERHEAD)
        self._allot(risks, plain * factor)
        self.noise = (measured * factor**1.25) ** 0.5

    def locate(self, values: Values) -> Array:
        return self._located(values, self._simulate(values))

    def _located(self, values: Values, simulations: list[Simulation]) -> Array:
        point = super().locate(values)
        for i, prior in enumerate(self.priors):
            if prior.is_rate:
                spread = self._spread(prior.name, simulations)
                point[i] = RATE_STEPS * spread.share_below(values[prior.name])
        return point

    def evaluate(self, point: Array) -> tuple[Values, Tensor]:
        values, p = self._responses(point)
        each = torch.lerp(p, self._guess, self._lapses(point[None])[0].double()).log()
        self._seen.append((point, p.float(), float(each.sum())))
        return values, each

    def emulator(self) -> PerTrial:
        """Each trial's probability is smooth in the parameters, so a spline through all the
        simulations so far foretells it, and averages their noise too."""
        seen = sorted(self._seen, key=lambda node: -node[2])
        # The likeliest, and some of the others, which show where the likelihood falls off.
        seen = seen[: NODES // 2] + seen[NODES // 2 :: 1 + 2 * len(seen) // NODES]
        nodes = self._shaped(np.array([point for point, _, _ in seen]))
        p = torch.stack([p for _, p, _ in seen])
        heights, weights_at = p.logit(RAREST) if self._is_choice else p, None
        if self.shaping:  # a spline is linear in the heights, so one serves all the trials
            weights_at = RBFInterpolator(nodes, np.eye(len(nodes)), kernel="cubic", smoothing=0.02)

        def per_trial(points: Array) -> Tensor:
            if weights_at is None:
                found = heights.mean(0).expand(len(points), -1)
            else:
                found = torch.from_numpy(weights_at(self._shaped(points))).float() @ heights
            found = found.clamp(-20, 20).sigmoid() if self._is_choice else found.clamp_min(0)
            return torch.lerp(found, self._guess.float(), self._lapses(points)).log_()

        return per_trial

    def _responses(self, point: Array) -> tuple[Values, Tensor]:
        """The parameters, and the probability of each trial's response before lapses."""
        simulations = self._simulate(self._values(point))
        values = self._with_criteria(point, simulations)
        return values, self._probabilities(values, simulations)

    def _probabilities(self, values: Values, simulations: list[Simulation]) -> Tensor:
        parts = zip(self.likelihood.at(values), simulations, strict=True)
        return torch.cat([part.probability(drawn, own) for (part, own), drawn in parts])

    def _with_criteria(self, point: Array, simulations: list[Simulation]) -> Values:
        values = self._values(point)
        for name in (prior.name for prior in self.priors if prior.is_rate):
            values[name] = self._spread(name, simulations).quantile(values[name])
        return values

    def _shaped(self, points: Array) -> Array:
        return np.asarray(np.logaddexp(points, self._knees)[:, self.shaping])

    def _allot(self, risks: list[Tensor], variance: float) -> None:
        simulators = [part.simulator for part, _ in self.likelihood.parts]
        self._rows = [
            s.allot(r, variance / len(risks)) for s, r in zip(simulators, risks, strict=True)
        ]
        self._drawn = sum(
            float(rows.sum()) * RUN * group.stimuli[0].numel()
            for simulator, by_group in zip(simulators, self._rows, strict=True)
            for group, rows in zip(simulator.groups, by_group, strict=True)
        )
        self.cost = self._drawn + OVERHEAD * sum(map(len, self._rows))

    def _simulate(self, values: Values) -> list[Simulation]:
        return [
            part.simulator.afresh(part.setting(own), rows, self._rng).kept()
            for (part, own), rows in zip(self.likelihood.at(values), self._rows, strict=True)
        ]

    def _spread(self, name: str, simulations: list[Simulation]) -> Spread:
        """The distribution of the variable on the trials that a criterion applies to."""
        samples = [
            simulation.sample(share, SPREAD_DRAWS)
            for (part, joint), simulation in zip(self.likelihood.parts, simulations, strict=True)
            for criterion, share in part.criteria.items()
            if joint[criterion.name].name == name
        ]
        return Spread(*map(np.concatenate, zip(*samples, strict=True)))

    def _lapses(self, points: Array) -> Tensor:
        """``(points, trials)``, or ``(points, 1)`` if all trials have the same."""
        lapses = {name: np.full(len(points), value) for name, value in self.fixed.items()}
        for prior, x in zip(self.priors, points.T, strict=True):
            if prior.scale.kind == "lapse":
                lapses[prior.name] = prior.values(x)
        parts = self.likelihood.parts
        by_part = torch.tensor(
            np.stack([local(lapses, joint)["lapse"] for _, joint in parts], 1)
        ).float()
        sizes = torch.tensor([len(part.trials) for part, _ in parts])
        return by_part if len(parts) == 1 else by_part.repeat_interleave(sizes, 1)
