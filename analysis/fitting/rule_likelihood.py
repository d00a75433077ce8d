"""The likelihood of a decision rule, which can only be simulated.

Simulation is costly and has no gradient. So it is run at an anchor and one small step from it
along each parameter. Near the anchor, each trial's log odds are taken as linear in the parameters,
which gives a smooth likelihood for the usual machinery to climb, bootstrap and integrate.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import pandas as pd
import torch
from torch import Tensor

from ppcnet.analysis.data import displays
from ppcnet.analysis.fitting.parameters import Likelihood, Parameter, Values
from ppcnet.analysis.fitting.responses import Noise, Simulation, Simulator
from ppcnet.tasks import DecisionTask

STEP = 0.1
NEAR = 0.1
"""Slopes are measured with the criterion blurred over this share of the draws."""
MOST_REPLICATES = 40


class Model(NamedTuple):
    rule: str
    variable_precision: bool
    free_criterion: bool
    decision_noise: bool
    power_law: bool = False


class RuleLikelihood(Likelihood):
    """One rule and one kind of precision, on a subject's trials."""

    def __init__(self, task: DecisionTask, model: Model, trials: pd.DataFrame, seed: int) -> None:
        stimuli, mask = displays.stimuli_and_mask(task, trials)
        self.task = task
        self.levels, level = displays.levels(trials)
        self.simulator = Simulator(task, model.rule, stimuli, level, mask, seed)
        self.response = torch.tensor(trials["response"].to_numpy(int))[:, None]
        self.guesses = task.guesses(mask)
        self.guess = self._of_response(self.guesses)
        self.unit = 1.0 if model.rule == "optimal" else task.rules[model.rule].unit
        self.parameters = self._parameters(model)
        self._anchor: Values = {}
        self._simulation = Simulation([])
        self._draws = 0
        self._log_odds = torch.zeros_like(self.guess)
        self._slopes: dict[Parameter, Tensor] = {}

    def per_trial(self, values: Mapping[str, Tensor]) -> Iterator[Tensor]:
        log_odds = self._log_odds
        for p, slope in self._slopes.items():
            moved = p.position(values[p.name]) - p.position(self._anchor[p.name])
            log_odds = log_odds + slope * moved
        yield torch.lerp(log_odds.sigmoid(), self.guess, values["lapse"]).log()

    def anchor(self, values: Values, draws: int) -> None:
        """Simulate at these values. The slopes stay as they were last measured."""
        if (draws, self._noise(values)) != (
            self._draws,
            self._anchor and self._noise(self._anchor),
        ):
            self._simulation = self.simulator.run(self._noise(values), draws).kept()
        self._anchor, self._draws = values, draws
        self._log_odds = self._probability(self._simulation, values).logit(0.2 / draws)

    def linearize(self, names: Collection[str]) -> None:
        """Measure the slopes along some parameters, with the same draws and a blurred criterion."""
        at, criterion = self._anchor, self._criterion(self._anchor)

        def margin(v: Tensor) -> Tensor:
            if criterion is not None:
                return (v - criterion).abs()
            gaps = v.amax(-1, keepdim=True) - v
            return gaps.where(gaps > 0, 1e9).amin(-1)

        blur = min(max(self._simulation.quantile(NEAR, margin), 0.01 * self.unit), self.unit)

        def log_odds(values: Values) -> Tensor:
            noise, simulation = self._noise(values), self._simulation
            if noise != self._noise(at):
                simulation = self.simulator.run(noise, self._draws)
            return self._probability(simulation, values, blur).logit(0.2 / self._draws)

        base = log_odds(at)
        for p in self.parameters:
            if p.name in names and p.name != "lapse":
                step = STEP * blur / self.unit if p.name == "criterion" else STEP
                moved = at | {p.name: p.value(float(p.position(at[p.name])) + step)}
                self._slopes[p] = (log_odds(moved) - base) / step

    def guess_at(self, sigma: float, shape: float, fixed: Values, draws: int) -> Values:
        """Anchor at one noise for all levels, saying yes as often as the subject does."""
        usual = {"alpha": 0.3, "tau": sigma**-2 / shape, "criterion": 0.0, "lapse": 0.05}
        usual["decision_noise"] = 0.2 * self.unit
        values = {p.name: usual.get(p.name, sigma) for p in self.parameters} | fixed
        self.anchor(values, draws)
        if "criterion" in values.keys() - fixed:
            no = 0.7 if self.task.asks_location else 1 - float(self.response.double().mean())
            criterion = self._simulation.quantile(min(max(no, 0.02), 0.98))
            values = values | {"criterion": min(max(criterion, -20 * self.unit), 20 * self.unit)}
            self.anchor(values, draws)
        return values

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
        return se

    def probabilities(self, values: Values, draws: int = 128) -> Tensor:
        """Of each alternative on each trial, with lapses: ``(trials, alternatives)``."""
        simulation = self.simulator.run(self._noise(values), draws)
        p = simulation.probabilities(self._criterion(values), values.get("decision_noise", 0.0))
        return torch.lerp(p, self.guesses, values["lapse"])

    def _parameters(self, model: Model) -> list[Parameter]:
        unit = self.unit
        names = [f"sigma_{level}" if level else "sigma" for level in self.levels]
        optional = {
            Parameter("alpha", -1, 4, unit=1): model.power_law,
            Parameter("tau", 1e-6, 10): model.variable_precision,
            Parameter("criterion", -20 * unit, 20 * unit, unit=unit): model.free_criterion,
            Parameter("decision_noise", 0.001, 20 * unit, knee=0.3 * unit): model.decision_noise,
            Parameter("lapse", 1e-4, 1, unit=0.2): True,
        }
        sigmas = [Parameter(name, 0.1, 300, family="sigma") for name in names]
        return sigmas + [parameter for parameter, needed in optional.items() if needed]

    def _noise(self, values: Values) -> Noise:
        sigmas = tuple(values[p.name] for p in self.parameters[: len(self.levels)])
        return Noise(sigmas, values.get("alpha", 0.0), values.get("tau", 0.0))

    def _criterion(self, values: Values) -> float | None:
        return values.get("criterion", None if self.task.asks_location else 0.0)

    def _probability(self, simulation: Simulation, values: Values, blur: float = 0.0) -> Tensor:
        noise = math.hypot(values.get("decision_noise", 0.0), blur)
        return self._of_response(simulation.probabilities(self._criterion(values), noise))

    def _of_response(self, by_alternative: Tensor) -> Tensor:
        return by_alternative.gather(1, self.response)[:, 0]
