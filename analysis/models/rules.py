"""A subject who follows a decision rule of Ma et al. 2015."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.random import Generator
from scipy.special import expit, logit
from torch import Tensor

from ppcnet.analysis.data import displays
from ppcnet.analysis.data.designs import features
from ppcnet.analysis.data.display_tables import DecisionTable
from ppcnet.analysis.models import misfit
from ppcnet.analysis.models.criteria import criterion_weights
from ppcnet.analysis.models.displays import LAPSE, DisplayModel
from ppcnet.analysis.models.simulation import Decision, Simulation, Simulator
from ppcnet.errors import InputError
from ppcnet.evidence import Evidence
from ppcnet.experiment.schema import Fitting
from ppcnet.numerics.statistics import Array
from ppcnet.observers import choices
from ppcnet.observers.choices import by_set_size
from ppcnet.parameters import Parameter, Values
from ppcnet.responses.base import Columns
from ppcnet.tasks import DecisionTask
from ppcnet.tasks.trials import Displays, Trials

FARTHEST = 10_000
"""Units. A criterion's bounds only keep the search finite; its prior does not depend on them."""


class RuleModel(DisplayModel):
    """Unless the papers' models are asked for, every rule has the same ways to be biased."""

    task: DecisionTask
    table = DecisionTable

    @classmethod
    def named(cls, task: Any, options: Fitting, names: list[str]) -> list[str]:
        if not task.two_way and (options.decision_noise or options.free_criterion):
            raise InputError("fit.decision_noise and fit.free_criterion need a two-way answer")
        return super().named(task, options, names)

    @cached_property
    def criteria(self) -> dict[Parameter, Array]:
        """Each such parameter, with its share in the criterion of each set size."""
        if not self._has_criterion:
            return {}
        unit, weights = self.rule.unit, criterion_weights(self.set_sizes, self._adapting_to)
        bounds = -FARTHEST * unit, FARTHEST * unit
        return {
            Parameter("criterion", *bounds, unit=unit, of_rule=True, level=size): share
            for size, share in weights.items()
        }

    def declare(self) -> Iterator[Parameter]:
        yield from super().declare()
        yield from self.criteria
        unit, options = self.rule.unit, self.options
        bias = Parameter("bias", -5 * unit, 5 * unit, unit=unit, of_rule=True)
        if self.task.two_way:
            if not options or options.decision_noise:
                yield Parameter("decision_noise", 0.001, 20 * unit, knee=0.3 * unit, of_rule=True)
        elif options and options.as_published:
            pass
        elif not self.task.asks_location:
            yield from (replace(bias, level=str(code)) for code in self.task.answer[1][1:])
        elif self._log_prior(self.set_sizes[-1]).any():
            yield replace(bias, kind="location_bias")
        yield LAPSE

    def decision(self, values: Values, blur: float = 0.0) -> list[Decision]:
        """How a response follows from the variable, at each set size.

        Args:
            blur: Further noise, to smooth a response that would change in a step.
        """
        noise = math.hypot(values.get("decision_noise", 0), blur)
        return [
            Decision(criterion, noise, self._bias(values, size))
            for size, criterion in zip(self.set_sizes, self._criteria(values), strict=True)
        ]

    def sample(self, values: Values, displays: Displays, rng: Generator) -> Columns:
        task = self.task_at(values)
        trials, response = task.show(displays, rng), task.response
        chosen = choices.draw(self._chances(values, trials, displays, rng), rng)
        truth = response.columns(task.answer[0], trials.label)
        return task.columns(trials) | truth | response.columns("response", chosen)

    def as_variable(self, output: Tensor) -> Tensor:
        return self.task.response.by_alternative(output)

    def expected(self, values: Values, displays: Displays, repeats: int, rng: Generator) -> Columns:
        response = self.task.response
        p = self._chances(values, self.task_at(values).show(displays, rng), displays, rng)
        codes = zip(*response.columns("", torch.arange(p.shape[1])).values(), strict=True)
        names = ["_".join(["p", *(str(int(code)) for code in own)]) for own in codes]
        return dict(zip(names, p.unflatten(0, (-1, repeats)).mean(1).T, strict=True))

    def goodness_of_fit(self, values: Values, rng: Generator) -> float:
        return misfit.of_choices(self.predicted(values, self.trials))

    def _chances(
        self, values: Values, trials: Trials, displays: Displays, rng: Generator
    ) -> Tensor:
        """Of each response, given what was observed."""
        task, response = self.task, self.task.response
        variable = task.by_alternative(self.variable(values, trials, rng), displays.mask)
        if self.rule.step and any(p.name in values for p in self.criteria):
            variable = variable + self.rule.step * torch.from_numpy(rng.random(len(variable)) - 0.5)
        decisions = dict(zip(self.set_sizes, self.decision(values), strict=True))
        p = by_set_size(trials.evidence.set_size, lambda n, rows: decisions[n].on(variable[rows]))
        return torch.lerp(p, response.guesses(displays.mask), values.get("lapse", task.lapse))

    @cached_property
    def simulator(self) -> Simulator:
        dither = self.rule.step if self.criteria else 0.0
        shown = displays.as_displays(self.task, self.trials)
        return Simulator(self.task, self._by_alternative, shown, self.seed, dither)

    @cached_property
    def response(self) -> Tensor:
        return torch.tensor(self.trials["response"].to_numpy(int))[:, None]

    @cached_property
    def guess(self) -> Tensor:
        return self._guesses.gather(1, self.response)[:, 0]

    def probability(self, simulation: Simulation, values: Values, blur: float = 0.0) -> Tensor:
        return simulation.probabilities(self.decision(values, blur)).gather(1, self.response)[:, 0]

    def predicted(self, values: Values, trials: pd.DataFrame) -> pd.DataFrame:
        """Each trial's features, and the chance of the second answer or else of the right one."""
        table = features(self.task, self.trials)
        event = 0 * table["answer"] + 1 if self.task.two_way else table["answer"]
        p = self.simulator.run(self.setting(values), 128).probabilities(self.decision(values))
        p = torch.lerp(p, self._guesses, values["lapse"])
        return table.assign(
            observed=(self.trials["response"] == event).astype(float),
            predicted=p.gather(1, torch.tensor(event.to_numpy())[:, None])[:, 0].numpy(),
        )

    def derived(self, shared: dict[Parameter, float]) -> Values:
        """The mean criterion over set sizes; for the optimal rule, a belief about the prior."""
        criteria = [value for p, value in shared.items() if p.kind == "criterion"]
        if not criteria:
            return {}
        mean = {"criterion": float(np.mean(criteria))}
        if self.observer != "optimal":
            return mean
        return mean | {"prior": float(expit(logit(self.task.prior) - mean["criterion"]))}

    @property
    def _guesses(self) -> Tensor:
        return self.task.response.guesses(self.simulator.displays.mask)

    @property
    def _has_criterion(self) -> bool:
        options = self.options
        if self.rule.free_criterion:
            return True  # such a rule has no neutral criterion to fall back on
        if options and options.free_criterion is not None:
            return options.free_criterion
        if options and options.as_published:
            return self.task.answer[1] == (0, 1)
        return self.task.two_way

    @property
    def _adapting_to(self) -> list[int]:
        """The set sizes at which every rule gets a criterion of its own."""
        published = self.options and self.options.as_published
        if published or self._is_by_set_size("criterion") or not self.task.two_way:
            return []  # no rival of a location rule adapts either
        sizes = self._set_sizes(self.whole)
        # Between two answers that mirror each other a criterion is only a bias, and a line will do.
        return sizes if self.task.answer[1] == (0, 1) else [sizes[0], sizes[-1]]

    def _criteria(self, values: Values) -> list[float | None]:
        """At each set size. A rule that needs one and is given none takes the most accurate."""
        if given := [p for p in self.criteria if p.name in values]:
            for lacking in self.criteria.keys() - given:
                raise InputError(f"give a criterion for every set size, subject.{lacking.name} too")
            return list(np.sum([values[p.name] * self.criteria[p] for p in given], 0).tolist())
        if not self.rule.free_criterion:
            return [None] * len(self.set_sizes)
        task, own = self.task_at(values), self.rule.own(values)
        return [task.calibration(self.observer, size, **own).criterion for size in self.set_sizes]

    def _bias(self, values: Values, set_size: int) -> Tensor | None:
        if "location_bias" in values:
            return values["location_bias"] * self._log_prior(set_size)
        biases = [values.get(p.name, 0.0) for p in self.parameters.values() if p.kind == "bias"]
        return torch.tensor([0.0, *biases]) if biases else None

    def _by_alternative(self, evidence: Evidence, **own: float) -> Tensor:
        return self.as_variable(self.rule.variable(evidence, **own))

    def _log_prior(self, set_size: int) -> Tensor:
        """Of each location, against their mean."""
        prior = self.task.log_prior(torch.ones(1, set_size, dtype=torch.bool))[0]
        return (prior - prior[0] - (prior - prior[0]).mean()).float()
