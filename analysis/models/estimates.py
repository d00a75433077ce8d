"""A subject who reports a number of degrees."""

from numpy.random import Generator

from ppcnet.analysis.models.displays import DisplayModel
from ppcnet.errors import InputError
from ppcnet.parameters import Values
from ppcnet.responses.base import Columns
from ppcnet.tasks.display import Displays


class EstimateModel(DisplayModel):
    @classmethod
    def named(cls, task, *_):
        raise InputError(f"task {task.kind} has no observer that can be fitted")

    simulator = guess = probability = predicted = None

    def sample(self, values: Values, displays: Displays, rng: Generator) -> Columns:
        task = self.task_at(values)
        trials = task.show(displays, rng)
        if self.network is None:
            estimate = task.optimal(trials.evidence)
        else:
            estimate = task.response.degrees(self.network.respond(*trials.inputs).double())
        return task.columns(trials) | {"value": trials.label, "estimate": estimate}
