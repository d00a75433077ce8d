"""A smooth stand-in for a likelihood that can only be simulated.

Simulation is costly and has no gradient. So it is run at an anchor and one small step from it
along each parameter. Near the anchor, each trial's log odds are taken as linear in the parameters,
which gives a smooth likelihood to climb. Nothing that is reported comes from its slopes.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from ppcnet.analysis.models.criteria import Spread
from ppcnet.analysis.models.simulation import Setting, Simulation
from ppcnet.numerics.statistics import Array
from ppcnet.parameters import Parameter, Values

STEP = 0.1
LARGE = 0.15
"""A large step of a criterion passes over this share of the draws."""
MOST_REPLICATES = 40


class Surrogate:
    """Of one model on some trials.

    Attributes:
        criteria: By the name of each such parameter, its share in the criterion of each set size.
    """

    rough_draws = 128

    def __init__(self, model: Any) -> None:
        self.model, self.unit, self.guess = model, model.rule.unit, model.guess
        self.parameters: list[Parameter] = list(model.parameters.values())
        self.criteria = {
            p.name: model.criteria[p] for p in self.parameters if p.kind == "criterion"
        }
        self._size_of_trial = model.simulator.displays.mask.sum(-1).unique(return_inverse=True)[1]
        self._anchor: Values = {}
        self._simulation = Simulation([])
        self._draws = 0
        self._simulated: Setting | None = None
        self._at_anchor = self.guess
        self._slopes: dict[Parameter, Tensor] = {}
        self._carried: dict[str, Spread] = {}

    def chunks(self, values: Mapping[str, Tensor]) -> Iterator[Tensor]:
        p = (self._at_anchor.logit() + self._change(values)).sigmoid()
        yield torch.lerp(p, self.guess, values["lapse"]).log()

    def simulation(self, values: Values, draws: int) -> Simulation:
        """The decision variable at the noise of these values."""
        return self.model.simulator.run(self.model.setting(values), draws).kept()

    def anchor(self, values: Values, draws: int) -> None:
        """Simulate at these values. The slopes stay as they were last measured."""
        self._simulate(values, draws)
        self._anchor = values
        self._hold(self.model.probability(self._simulation, values), 0.2 / draws)

    def linearize(self, names: Collection[str], carried: Collection[str], blurred: float) -> Values:
        """Measure the slopes along some parameters, with the same draws and a blurred criterion.

        Args:
            carried: Criteria that move with the noise, so that the rule says yes as often. At a
                fixed criterion that rate would swamp all else, and the peak lie on a bent ridge.
            blurred: The share of the draws that the blur covers.

        Returns:
            For each criterion, a large step on the scale of the search.
        """
        at = self._anchor
        margin = self._simulation.margin(self.model.decision(at), blurred)
        blur = min(max(margin, 1e-6 * self.unit), self.unit)
        spreads = {name: self._spread(name) for name in self.criteria if name in names}
        self._carried = {name: spreads[name] for name in carried}

        def log_odds(simulation: Simulation, values: Values) -> Tensor:
            return torch.logit(self.model.probability(simulation, values, blur), 0.2 / self._draws)

        base, self._slopes = log_odds(self._simulation, at), {}
        if spreads:  # one step serves them all
            raised = at | {name: at[name] + STEP * blur for name in self.criteria}
            by_criterion = (log_odds(self._simulation, raised) - base) / (STEP * blur / self.unit)
        for p in self.parameters:
            if p.name in spreads:
                self._slopes[p] = by_criterion * self._by_trial(self.criteria[p.name])
            elif p.name in names and p.name != "lapse":
                moved = at | {p.name: p.value(float(p.position(at[p.name])) + STEP)}
                simulation = self._simulation
                if self.model.setting(moved) != self.model.setting(at):
                    simulation = self.simulation(moved, self._draws)
                    moved = self._carry(moved, simulation)
                self._slopes[p] = (log_odds(simulation, moved) - base) / STEP
        return {name: s.step(at[name], LARGE) / self.unit for name, s in spreads.items()}

    def move(self, values: Values, draws: int) -> Values:
        """Anchor where the slopes point. Gives the values with their criteria carried along."""
        self._simulate(values, draws)
        carried = self._carry(values, self._simulation)
        self.anchor(carried, draws)
        return carried

    def guess_at(self, sigma: float, shape: float, fixed: Values, draws: int) -> Values:
        """Anchor at one noise for all levels, saying yes as often as the subject does."""
        usual = {"sigma": sigma, "alpha": 0.3, "tau": sigma**-2 / shape, "lapse": 0.05}
        usual |= {"decision_noise": 0.2 * self.unit, "sigma_motor": max(sigma / 2, 3)}
        values = {p.name: usual.get(p.kind, p.usual) for p in self.parameters} | fixed
        self.anchor(values, draws)
        matched = {name: self._matching(name) for name in self.criteria if name not in fixed}
        if matched:
            self.anchor(values | matched, draws)
        return values | matched

    def refine(self, values: Values, error: float, rng: Generator) -> float:
        """Move the anchor and simulate it precisely; give the standard error.

        The draws are fresh, so the search cannot have exploited them. Replicates are added until
        their scatter, carried through to the log likelihood, is small enough.
        """
        lapse = values["lapse"]

        def sensitivity(q: Tensor) -> Tensor:
            return (1 - lapse) / torch.lerp(q, self.guess, lapse)

        q = self._at_anchor
        simulator, seen = self.model.simulator, []
        risk = self.model.variance(q, values) * sensitivity(q).square()
        rows, setting = simulator.allot(risk, 24 * error**2), self.model.setting(values)
        while True:
            seen.append(self.model.probability(simulator.afresh(setting, rows, rng), values))
            n, q = len(seen), torch.stack(seen).mean(0)
            squares = sum(
                float(group.sum(sensitivity(q) * (one - q)).square().sum())
                for group in simulator.groups
                for one in seen
            )
            se: float = (squares / max(n * (n - 1), 1)) ** 0.5
            if n == MOST_REPLICATES or (n >= 3 and se <= error):
                break
        self._anchor = values
        self._hold(q, 1e-9)
        self._simulation, self._draws = Simulation([]), 0
        self._slopes, self._carried = {}, {}
        return se

    def _change(self, values: Mapping[str, Tensor]) -> Tensor:
        """From the anchor, along the slopes."""
        if not self._slopes:
            return torch.zeros_like(self.guess)
        moved = [
            p.position(values[p.name]) - p.position(self._anchor[p.name]) for p in self._slopes
        ]
        return torch.stack(moved) @ torch.stack(list(self._slopes.values()))

    def _hold(self, p: Tensor, rarest: float) -> None:
        """Take these as the probabilities at the anchor."""
        self._at_anchor = p.clamp(rarest, 1 - rarest)

    def _simulate(self, values: Values, draws: int) -> None:
        if (draws, self.model.setting(values)) != (self._draws, self._simulated):
            self._simulation = self.simulation(values, draws)
            self._draws, self._simulated = draws, self.model.setting(values)

    def _spread(self, name: str, simulation: Simulation | None = None) -> Spread:
        return Spread(*(simulation or self._simulation).sample(self.criteria[name]))

    def _carry(self, values: Values, to: Simulation) -> Values:
        return values | {
            name: spread.carry(values[name], self._spread(name, to))
            for name, spread in self._carried.items()
        }

    def _matching(self, name: str) -> float:
        """The criterion that says no as often as the subject does."""
        weights = self._by_trial(self.criteria[name]).numpy()
        no = 1 - np.average(self.model.response[:, 0].numpy(), weights=weights)
        return self._spread(name).quantile(no.clip(0.02, 0.98) if self.model.task.two_way else 0.5)

    def _by_trial(self, by_set_size: Array) -> Tensor:
        return torch.from_numpy(by_set_size)[self._size_of_trial]


class DensitySurrogate(Surrogate):
    """For estimates. Each density is taken as linear in the parameters, and its log as a parabola.

    The curvature is then the square of the slope, which on average is the true one (Berndt, Hall,
    Hall & Hausman 1974).
    """

    rough_draws = 512  # too few would make a lumpy density, and favour more motor noise

    def chunks(self, values: Mapping[str, Tensor]) -> Iterator[Tensor]:
        density = torch.lerp(self._at_anchor, self.guess, values["lapse"])
        change = (1 - values["lapse"]) * self._change(values) / density
        yield density.log() + change - change.square() / 2

    def linearize(self, names: Collection[str], carried: Collection[str], blurred: float) -> Values:
        """By central differences. Estimates say so much that one-sided ones would mislead."""
        at, self._slopes = self._anchor, {}
        for p in self.parameters:
            if p.name in names and p.name != "lapse":
                ends = [p.value(float(p.position(at[p.name])) + step) for step in (-STEP, STEP)]
                below, above = (self._density_at(at | {p.name: end}) for end in ends)
                distance = p.position(ends[1]) - p.position(ends[0])  # less at a bound
                self._slopes[p] = (above - below) / distance
        return {}

    def _hold(self, p: Tensor, rarest: float) -> None:
        self._at_anchor = p

    def _density_at(self, values: Values) -> Tensor:
        same = self.model.setting(values) == self._simulated
        simulation = self._simulation if same else self.simulation(values, self._draws)
        return torch.as_tensor(self.model.probability(simulation, values))
