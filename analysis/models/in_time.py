"""The responses of an observer or a network in a task that unfolds in time."""

from typing import Any, ClassVar, NoReturn

from numpy.random import Generator

from ppcnet.analysis.models.base import SubjectModel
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
    named = log_prob = simulate = predicted = staticmethod(_refuse)

    def declare(self) -> list[Parameter]:
        return []

    def sample(self, values: Values, displays: Any, rng: Generator) -> Columns:
        trials = self.task.show(displays, rng)
        output = self.name if self.network is None else self.task.respond(self.network, trials, rng)
        table: Columns = self.task.table(trials, output, rng)
        return table
