"""A subject who reports a number of degrees about a display."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import pandas as pd
import torch
from numpy.random import Generator
from torch import Tensor

from ppcnet.analysis.data import displays
from ppcnet.analysis.data.designs import true_values
from ppcnet.analysis.data.display_tables import EstimateTable
from ppcnet.analysis.models import misfit
from ppcnet.analysis.models.displays import LAPSE, DisplayModel
from ppcnet.analysis.models.simulation import Simulation, Simulator
from ppcnet.evidence import Evidence
from ppcnet.observers.reports import LEAST_MOTOR_NOISE
from ppcnet.parameters import Parameter, Values
from ppcnet.responses.base import Columns
from ppcnet.runtime.seeds import stream
from ppcnet.tasks import EstimationTask
from ppcnet.tasks.trials import Displays

PICTURED_REPORTS = 20_000


class EstimateModel(DisplayModel):
    """A report is the observer's estimate with a bias and motor noise, or on a lapse a guess."""

    task: EstimationTask
    table = EstimateTable
    draws = 2**14  # enough must fall within the motor noise of a report far out in the tail

    def declare(self) -> Iterator[Parameter]:
        yield from super().declare()
        yield Parameter("sigma_motor", LEAST_MOTOR_NOISE, 90, knee=4)
        if not (self.options and self.options.as_published):
            yield Parameter("bias_report", -45, 45, unit=5)
        yield LAPSE

    def sample(self, values: Values, displays: Displays, rng: Generator) -> Columns:
        task = self.task_at(values)
        trials = task.show(displays, rng)
        report = task.response.degrees(self.variable(values, trials, rng)) + values.get(
            "bias_report", 0
        )
        if "sigma_motor" in values:
            report = task.space.scatter(report, self._motor_precision(values), rng)
        if "lapse" in values:
            luck, place = torch.from_numpy(rng.random((2, len(report))))
            report = report.where(luck >= values["lapse"], task.guess_reach * (2 * place - 1))
        answers = {task.answer[0]: trials.label, "estimate": task.space.wrap(report)}
        return task.columns(trials) | answers

    @cached_property
    def simulator(self) -> Simulator:
        shown = displays.as_displays(self.task, self.trials)
        return Simulator(self.task, self._estimate, shown, self.seed, shared=False)

    @cached_property
    def response(self) -> Tensor:
        return torch.tensor(self.trials["response"].to_numpy(float))

    @cached_property
    def guess(self) -> Tensor:
        return torch.full_like(self.response, 1 / (2 * self.task.guess_reach))

    def probability(self, simulation: Simulation, values: Values) -> Tensor:
        """A density per degree: that of the motor noise, averaged over simulated estimates."""
        meant = (self.response - values.get("bias_report", 0)).float()
        reports = [meant[group.trials] for group in self.simulator.groups]
        precision = self._motor_precision(values).float()

        def density(part: int, rows: Tensor, estimates: Tensor) -> Tensor:
            error = reports[part][rows, None] - estimates
            return self.task.space.density(error, precision).mean(1, keepdim=True)

        return simulation.mean(density)[:, 0]

    def variance(self, p: Tensor, values: Values) -> Tensor:
        return p * self.task.space.density(torch.zeros(()), self._motor_precision(values))

    def predicted(self, values: Values, trials: pd.DataFrame) -> pd.DataFrame:
        """The error of each report, and of reports simulated on the same displays."""
        value, rng = true_values(self.task, self.trials), stream(self.seed, "pictured")
        rows = torch.arange(len(value)).repeat(-(-PICTURED_REPORTS // len(value)))
        shown = Displays(*(part[rows] for part in self.simulator.displays))
        simulated = self.sample({"alpha": 0.0, "tau": 0.0} | values, shown, rng)["estimate"]
        rows, reports = torch.cat([torch.arange(len(value)), rows]), [self.response, simulated]
        table = {
            "set size": self.simulator.displays.mask.sum(-1)[rows],
            "error": self.task.space.wrap(torch.cat(reports) - value[rows]),
            "observed": torch.arange(len(rows)) < len(value),
        }
        return pd.DataFrame({name: column.numpy() for name, column in table.items()})

    def as_variable(self, output: Tensor) -> Tensor:
        return self.task.response.degrees(output)

    def expected(self, values: Values, displays: Displays, repeats: int, rng: Generator) -> Columns:
        space, reports = (
            self.task.space,
            self.sample(values, displays, rng)["estimate"].view(-1, repeats),
        )
        mean = space.measurement(space.natural(reports, torch.ones_like(reports)).sum(-1))
        return {"mean": mean, "sd": space.wrap(reports - mean[:, None]).square().mean(1).sqrt()}

    def goodness_of_fit(self, values: Values, rng: Generator) -> float:
        return misfit.of_errors(self.predicted(values, self.trials), ["set size"])

    def _estimate(self, evidence: Evidence, **own: float) -> Tensor:
        """A task's own code may index by the mask, so that has a row for each draw."""
        whole = replace(evidence, mask=evidence.mask.expand(evidence.natural.shape[1:3]))
        return self.rule.variable(whole, **own)

    def _motor_precision(self, values: Values) -> Tensor:
        information = torch.tensor([values["sigma_motor"] ** -2], dtype=torch.float64)
        return self.task.space.precision_of(information)
