"""What all subjects share who are shown displays of items: their noise and their lapses."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, ClassVar

import pandas as pd
import torch
from numpy.random import Generator
from torch import Tensor

from ppcnet.analysis.data import displays
from ppcnet.analysis.data.cells import column_name
from ppcnet.analysis.models.base import REPEATS, Predicted, SubjectModel, as_frame, level_names
from ppcnet.analysis.models.simulation import Setting, Simulation, Simulator
from ppcnet.errors import InputError
from ppcnet.experiment.schema import Fitting
from ppcnet.noise import MeasurementNoise
from ppcnet.observers.own_rules import OWN_RULES
from ppcnet.observers.rules import Rule
from ppcnet.parameters import Parameter, Values
from ppcnet.responses.base import Columns
from ppcnet.runtime.fingerprint import fingerprint
from ppcnet.spec import unknown
from ppcnet.tasks.trials import Displays, Trials

PRECISIONS = ("equal", "variable")
TAKEN: tuple[str, ...] = (
    "subject",
    "model",
    "aic",
    "bic",
    "converged",
    "experiments",
    "simulated",
    "starts",
)
TAKEN += ("sigma", "alpha", "tau", "criterion", "prior", "decision_noise", "bias", "lapse")
TAKEN_STEMS = ("sigma_", "criterion_", "bias_", "location_bias", "log_", "n_")
"""Names of the columns of ``fits.csv``, which a rule's own parameters must leave alone."""
LAPSE = Parameter("lapse", 1e-4, 1, unit=0.2)


class DisplayModel(SubjectModel):
    """A model is an observer, such as ``max_d``, and perhaps a precision: ``max_d:variable``."""

    is_simulated = True
    draws: ClassVar[int] = 1024
    """For each trial, in ``log_prob`` and at the end of a search."""

    @classmethod
    def named(cls, task: Any, options: Fitting, names: list[str]) -> list[str]:
        models: list[str] = []
        for name in names or task.observer_names:
            observer, _, precision = name.partition(":")
            task.require_observer(observer, "model")
            if precision and precision not in PRECISIONS:
                raise InputError(unknown("precision", precision, PRECISIONS))
            both = options.precision == "both" and not precision
            models += [f"{observer}:{kind}" for kind in PRECISIONS] if both else [name]
        return models

    @property
    def observer(self) -> str:
        return self.name.partition(":")[0] if self.options else self.name

    @cached_property
    def rule(self) -> Rule:
        """A network's output is on the scale of the optimal observer's."""
        rule: Rule = self.task.rule(self.observer if self.network is None else "optimal")
        return rule

    @property
    def code(self) -> str:
        own = OWN_RULES.get(self.observer)
        return super().code + (f"{fingerprint(own.variable)} {own[1:]}" if own else "")

    @cached_property
    def sigmas(self) -> list[Parameter]:
        """One for each level of reliability."""
        if self.trials is None:
            levels = level_names(self.task.reliabilities)
        else:
            levels = displays.levels(self.trials)[0]
        return [Parameter("sigma", 0.1, 300, level=level) for level in levels]

    @cached_property
    def set_sizes(self) -> list[int]:
        return self._set_sizes(self.trials)

    def declare(self) -> Iterator[Parameter]:
        """Those of the rule and of the encoder. A network reads spikes, and has none."""
        if self.network is not None:
            return
        if self.options:
            self._measuring(MeasurementNoise())
        for parameter in self.rule.parameters:
            if parameter.kind in TAKEN or parameter.kind.startswith(TAKEN_STEMS):
                raise InputError(
                    f"a fit has its own {parameter.kind}; rename that of {self.observer}"
                )
            yield parameter
        yield from self.sigmas
        varies = len(self._set_sizes(self.whole)) > 1 and not self._is_by_set_size("sigma")
        if varies or not self.options:
            yield Parameter("alpha", -1, 4, unit=1)
        if (
            not self.options
            or (self.name.partition(":")[2] or self.options.precision) == "variable"
        ):
            yield Parameter("tau", 1e-6, 10)

    def typical(self) -> Values:
        """Without ``task.noise``, a gain stands for measurements of the same Fisher information."""
        task = self.task
        sigmas = tuple((gain * task.population.information_per_gain) ** -0.5 for gain in task.gains)
        noise = task.noise or MeasurementNoise(sigmas=sigmas)
        # Unless the design says otherwise, the least reliable level gets a gamma of shape 2.
        tau = (noise.tau or max(noise.sigmas) ** -2 / 2) if "tau" in self.parameters else 0.0
        return {p.name: s for p, s in zip(self.sigmas, noise.sigmas, strict=True)} | {"tau": tau}

    def task_at(self, values: Values) -> Any:
        """The task with this subject's encoder."""
        noise, missing = self.task.noise, [p.name for p in self.sigmas if p.name not in values]
        changes: dict[str, Any] = {key: values[key] for key in ("alpha", "tau") if key in values}
        if not changes and len(missing) == len(self.sigmas):
            return self.task
        if missing and (noise is None or self.trials is not None):
            raise InputError(f"measurements need a noise at each level; give subject.{missing[0]}")
        changes["sigmas"] = tuple(
            values[p.name] if p.name in values else noise.sigmas[i]
            for i, p in enumerate(self.sigmas)
        )
        noise = (noise or MeasurementNoise()).model_copy(update=changes)
        return self._measuring(noise)

    def setting(self, values: Values) -> Setting:
        """Of a fitted subject, who owes nothing to ``task.noise``."""
        noise = MeasurementNoise.model_construct(
            sigmas=tuple(values[p.name] for p in self.sigmas),
            alpha=values.get("alpha", 0.0),
            tau=values.get("tau", 0.0),
        )
        return Setting(noise, self.rule.own(values))

    def variable(self, values: Values, trials: Trials, rng: Generator) -> Tensor:
        if self.network is not None:
            output: Tensor = self.task.respond(self.network, trials, rng)
            return output.double()
        return self.rule.variable(trials.evidence, **self.rule.own(values))

    def simulate(self, values: Values, rng: Generator) -> pd.DataFrame:
        shown = displays.as_displays(self.task, self.trials)
        table = as_frame(self.sample({"alpha": 0.0, "tau": 0.0} | values, shown, rng))
        labels = displays.per_item(self.trials, "reliability")
        table = table.set_index(labels.index).assign(**labels)
        if self.sigmas[0].level == displays.ANY_LEVEL:
            table = table.drop(columns=labels.columns)
        return displays.without_unknown(self.task, self.trials, table)

    def predict(
        self, values: Values, stimuli: Callable[[Tensor], Displays], rng: Generator
    ) -> Predicted:
        """From a function that gives the displays of some of the ``whole`` table's rows."""
        size = max(1, next(self.task.chunks(10**9)) // REPEATS)
        tables = (
            as_frame(self.expected(values, stimuli(rows.repeat_interleave(REPEATS)), REPEATS, rng))
            for rows in torch.arange(len(self.whole)).split(size)
        )
        return Predicted(pd.concat(tables, ignore_index=True))

    @abstractmethod
    def as_variable(self, output: Tensor) -> Tensor:
        """A network's output, in the form in which the simulator gives the observer's variable."""

    @abstractmethod
    def expected(self, values: Values, displays: Displays, repeats: int, rng: Generator) -> Columns:
        """A summary of the responses to each display, which is given so many times in a row."""

    @property
    @abstractmethod
    def simulator(self) -> Simulator:
        """Of the observer's variable, on the displays of the trials."""

    @property
    @abstractmethod
    def guess(self) -> Tensor:
        """The probability of each trial's response, if it was a guess."""

    @abstractmethod
    def probability(self, simulation: Simulation, values: Values) -> Tensor:
        """The same if it was not."""

    def variance(self, p: Tensor, values: Values) -> Tensor:
        """Of what a single draw gives for such a probability."""
        return p * (1 - p)

    def risk(self, values: Values, rarest: float) -> Tensor:
        """About what a single draw on each trial would add to the log likelihood's variance."""
        p = self.probability(self.simulator.run(self.setting(values), 256), values)
        p = torch.lerp(p, self.guess, max(values["lapse"], 2 * rarest))
        return self.variance(p, values) / p.square()

    def log_prob(self, values: Values) -> Tensor:
        p = self.probability(self.simulator.run(self.setting(values), self.draws), values)
        return torch.lerp(p, self.guess, values["lapse"]).log()

    def _measuring(self, noise: MeasurementNoise) -> Any:
        task = self.task.model_copy(update={"noise": noise, "set_sizes": tuple(self.set_sizes)})
        task.check()  # some observers need spikes
        return task

    def _set_sizes(self, trials: Any) -> list[int]:
        return sorted(set(self.task.set_sizes if trials is None else trials["set_size"].tolist()))

    def _is_by_set_size(self, kind: str) -> bool:
        column = self.options.separate.get(kind, "") if self.options else ""
        return column_name(column) == "set_size"
