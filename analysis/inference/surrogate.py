"""The likelihood of a decision rule, which can only be simulated.

Simulation is costly and has no gradient. So it is run at an anchor and one small step from it
along each parameter. Near the anchor, each trial's log odds are taken as linear in the parameters,
which gives a smooth likelihood for the usual machinery to climb, bootstrap and integrate.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ppcnet.analysis.data import displays
from ppcnet.analysis.models.base import Likelihood, Parameter, Values
from ppcnet.analysis.models.criteria import Spread, criterion_weights
from ppcnet.analysis.models.simulation import Decision, Noise, Simulation, Simulator
from ppcnet.numerics.statistics import Array
from ppcnet.tasks import DecisionTask

STEP = 0.1
LARGE = 0.15
"""A large step of a criterion passes over this share of the draws."""
MOST_REPLICATES = 40
FARTHEST = 10_000
"""Units. A criterion's bounds only keep the search finite; its prior does not depend on them."""
RAREST = 0.003
"""A brief simulation cannot tell a smaller share of guesses from none."""


class Model(NamedTuple):
    """A rule, and what is fitted beside its noise and its lapses.

    Attributes:
        location_bias: A weight on the log prior of each location, where the answer is one.
        power_law: Precision falls with the set size.
        adapting_to: The set sizes with which the criterion may change.
    """

    rule: str
    variable_precision: bool
    free_criterion: bool
    decision_noise: bool
    location_bias: bool
    power_law: bool = False
    adapting_to: tuple[int, ...] = ()


class RuleLikelihood(Likelihood):
    """One rule and one kind of precision, on a subject's trials.

    Attributes:
        criteria: By the name of each such parameter, its share in the criterion of each set size.
        neutral: Whether the rule makes sense with its criterion at 0.
    """

    fine_step = 1e-8  # a criterion can matter on a tiny scale, and the linear form is exact

    def __init__(self, task: DecisionTask, model: Model, trials: pd.DataFrame, seed: int) -> None:
        stimuli, mask = displays.stimuli_and_mask(task, trials)
        rule = task.rule(model.rule)
        self.task, self.unit, self.neutral = task, rule.unit, not rule.free_criterion
        self.levels, level = displays.levels(trials)
        dither = rule.step if model.free_criterion else 0.0
        self.simulator = Simulator(task, rule.variable, dither, stimuli, level, mask, seed)
        self.response = torch.tensor(trials["response"].to_numpy(int))[:, None]
        self.guesses = task.guesses(mask)
        self.guess = self._of_response(self.guesses)
        sizes, self._size_of_trial = mask.sum(-1).unique(return_inverse=True)
        weights = criterion_weights(sizes.tolist(), model.adapting_to)
        self.criteria = weights if model.free_criterion else {}
        self.parameters = self._parameters(model)
        self._anchor: Values = {}
        self._simulation = Simulation([])
        self._draws, self._simulated = 0, Noise((), 0, 0)
        self._log_odds = torch.zeros_like(self.guess)
        self._slopes: dict[Parameter, Tensor] = {}
        self._carried: dict[str, Spread] = {}
        self._drifts: dict[Parameter, Values] = {}

    def per_trial(self, values: Mapping[str, Tensor]) -> Iterator[Tensor]:
        log_odds = self._log_odds
        if self._slopes:
            moved = [
                p.position(values[p.name]) - p.position(self._anchor[p.name]) for p in self._slopes
            ]
            log_odds = log_odds + torch.stack(moved) @ torch.stack(list(self._slopes.values()))
        yield torch.lerp(log_odds.sigmoid(), self.guess, values["lapse"]).log()

    def simulation(self, values: Values, draws: int) -> Simulation:
        """The decision variable at the noise of these values."""
        return self.simulator.run(self._noise(values), draws).kept()

    def simulated_total(self, simulation: Simulation, values: Values) -> float:
        """The log likelihood by one simulation, with no anchor."""
        p = self._probability(simulation, values)
        return float(torch.lerp(p, self.guess, max(values["lapse"], RAREST)).log().sum())

    def anchor(self, values: Values, draws: int) -> None:
        """Simulate at these values. The slopes stay as they were last measured."""
        self._simulate(values, draws)
        self._anchor = values
        self._log_odds = self._probability(self._simulation, values).logit(0.2 / draws)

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
        margin = self._simulation.margin(self._decision(at), blurred)
        blur = min(max(margin, 1e-6 * self.unit), self.unit)
        spreads = {name: self._spread(name) for name in self.criteria if name in names}
        self._carried = {name: spreads[name] for name in carried}

        def log_odds(simulation: Simulation, values: Values) -> Tensor:
            return self._probability(simulation, values, blur).logit(0.2 / self._draws)

        base, self._slopes, self._drifts = log_odds(self._simulation, at), {}, {}
        if spreads:  # one step serves them all
            raised = at | {name: at[name] + STEP * blur for name in self.criteria}
            by_criterion = (log_odds(self._simulation, raised) - base) / (STEP * blur / self.unit)
        for p in self.parameters:
            if p.name in spreads:
                self._slopes[p] = by_criterion * self._by_trial(self.criteria[p.name])
            elif p.name in names and p.name != "lapse":
                moved = at | {p.name: p.value(float(p.position(at[p.name])) + STEP)}
                simulation = self._simulation
                if self._noise(moved) != self._noise(at):
                    simulation = self.simulation(moved, self._draws)
                    moved = self._carry(moved, simulation)
                    self._drifts[p] = {c: (moved[c] - at[c]) / self.unit / STEP for c in carried}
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
        usual["decision_noise"] = 0.2 * self.unit
        values = {p.name: usual.get(p.kind, 0.0) for p in self.parameters} | fixed
        self.anchor(values, draws)
        matched = {name: self._matching(name) for name in self.criteria if name not in fixed}
        if matched:
            self.anchor(values | matched, draws)
        return values | matched

    def settle(self, values: Values, error: float) -> float:
        """Move the anchor and simulate it precisely, keeping the slopes; give the standard error.

        The draws are fresh, so the search cannot have exploited them. Replicates are added until
        their scatter, carried through to the log likelihood, is small enough.
        """
        lapse = values["lapse"]

        def sensitivity(q: Tensor) -> Tensor:
            return (1 - lapse) / torch.lerp(q, self.guess, lapse)

        q = self._log_odds.sigmoid()
        risk, seen = q * (1 - q) * sensitivity(q).square(), []
        for simulation in self.simulator.replicates(self._noise(values), risk, 24 * error**2):
            seen.append(self._probability(simulation, values))
            n, q = len(seen), torch.stack(seen).mean(0)
            squares = sum(
                float(group.sum(sensitivity(q) * (one - q)).square().sum())
                for group in self.simulator.groups
                for one in seen
            )
            se: float = (squares / max(n * (n - 1), 1)) ** 0.5
            if n == MOST_REPLICATES or (n >= 3 and se <= error):
                break
        self._anchor, self._log_odds = values, q.logit(1e-9)
        self._simulation, self._draws = Simulation([]), 0
        # From here on the slopes are at fixed criteria, which is how the results are stated.
        by_name = {p.name: slope for p, slope in self._slopes.items()}
        for p, drifts in self._drifts.items():
            self._slopes[p] = by_name[p.name] - sum(by_name[c] * d for c, d in drifts.items())
        self._carried, self._drifts = {}, {}
        return se

    def probabilities(self, values: Values, draws: int = 128) -> Tensor:
        """Of each alternative on each trial, with lapses: ``(trials, alternatives)``."""
        p = self.simulator.run(self._noise(values), draws).probabilities(self._decision(values))
        return torch.lerp(p, self.guesses, values["lapse"])

    def _parameters(self, model: Model) -> list[Parameter]:
        unit, far = self.unit, FARTHEST * self.unit
        names = [f"sigma_{level}" if level else "sigma" for level in self.levels]
        found = [Parameter(name, 0.1, 300, family="sigma") for name in names]
        if model.power_law:
            found.append(Parameter("alpha", -1, 4, unit=1))
        if model.variable_precision:
            found.append(Parameter("tau", 1e-6, 10))
        for name in self.criteria:
            found.append(Parameter(name, -far, far, unit=unit, family="criterion", of_rule=True))
        if model.location_bias:
            found.append(Parameter("location_bias", -5 * unit, 5 * unit, unit=unit, of_rule=True))
        if model.decision_noise:
            knee = 0.3 * unit
            found.append(Parameter("decision_noise", 0.001, 20 * unit, knee=knee, of_rule=True))
        return [*found, Parameter("lapse", 1e-4, 1, unit=0.2)]

    def _simulate(self, values: Values, draws: int) -> None:
        if (draws, self._noise(values)) != (self._draws, self._simulated):
            self._simulation = self.simulation(values, draws)
            self._draws, self._simulated = draws, self._noise(values)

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
        no = 1 - np.average(self.response[:, 0].numpy(), weights=weights)
        return self._spread(name).quantile(0.5 if self.task.asks_location else no.clip(0.02, 0.98))

    def _by_trial(self, by_set_size: Array) -> Tensor:
        return torch.from_numpy(by_set_size)[self._size_of_trial]

    def _noise(self, values: Values) -> Noise:
        sigmas = tuple(values[p.name] for p in self.parameters[: len(self.levels)])
        return Noise(sigmas, values.get("alpha", 0.0), values.get("tau", 0.0))

    def _decision(self, values: Values, blur: float = 0.0) -> Decision:
        criteria = np.zeros(len(self.simulator.groups))
        for name, weights in self.criteria.items():
            criteria += values[name] * weights
        takes_largest = self.task.asks_location and not self.criteria
        return Decision(
            None if takes_largest else criteria,
            math.hypot(values.get("decision_noise", 0.0), blur),
            values.get("location_bias", 0.0),
        )

    def _probability(self, simulation: Simulation, values: Values, blur: float = 0.0) -> Tensor:
        return self._of_response(simulation.probabilities(self._decision(values, blur)))

    def _of_response(self, by_alternative: Tensor) -> Tensor:
        return by_alternative.gather(1, self.response)[:, 0]
