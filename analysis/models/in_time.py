"""The responses of an observer or a network in a task that unfolds in time."""

from typing import Any, ClassVar, NoReturn

import pandas as pd
import torch
from numpy.random import Generator

from ppcnet.analysis.models.base import REPEATS, Predicted, SubjectModel, as_frame
from ppcnet.errors import InputError
from ppcnet.parameters import Parameter, Values
from ppcnet.responses.base import Columns


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise InputError(
        "a task in time can be simulated, but has no model to fit; fit self-consistent to the "
        "reports of a circuit, or search to the last answers about glimpses"
    )


class ModelInTime(SubjectModel):
    """It has no parameters."""

    is_simulated = True
    table: ClassVar[Any] = staticmethod(_refuse)
    named = log_prob = simulate = predicted = goodness_of_fit = staticmethod(_refuse)

    def declare(self) -> list[Parameter]:
        return []

    def sample(self, values: Values, displays: Any, rng: Generator) -> Columns:
        trials = self.task.show(displays, rng)
        output = self.name if self.network is None else self.task.respond(self.network, trials, rng)
        table: Columns = self.task.table(trials, output, rng)
        return table

    def predict(self, values: Values, stimuli: Any, rng: Generator) -> Predicted:
        """The mean and SD of the responses over many trials with each stimulus, or sequence."""
        tables = []
        for number, stimulus in enumerate(torch.as_tensor(stimuli, dtype=torch.float64), 1):
            drawn = (
                self.sample(values, self.task.displays_of(stimulus, n, rng), rng)
                for n in self.task.chunks(REPEATS)
            )
            table = pd.concat(map(as_frame, drawn))
            answers = table.columns.intersection(["response", "choice", "estimate"])
            summary = table.groupby("step" if "step" in table else "noise")[answers].agg(
                ["mean", "std"]
            )
            summary.columns = [f"{name}_{'sd' if how == 'std' else how}" for name, how in summary]
            tables.append(summary.reset_index().assign(display=number))
        table = pd.concat(tables, ignore_index=True)
        return Predicted(table[["display", *table.columns.drop("display")]])
