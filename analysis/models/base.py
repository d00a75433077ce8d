"""What simulation, fitting and prediction ask of any model of a subject."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple

import pandas as pd
from numpy.random import Generator
from torch import Tensor, nn

from ppcnet.analysis.data.cells import label
from ppcnet.analysis.data.trials import TrialTable
from ppcnet.experiment.schema import Fitting
from ppcnet.parameters import Parameter, Values
from ppcnet.responses.base import Columns
from ppcnet.runtime.fingerprint import fingerprint

REPEATS = 4000
"""Of each display, where a prediction has to be simulated."""
DECIMALS = 6
"""Of the numbers in a simulated table."""


class Predicted(NamedTuple):
    table: pd.DataFrame


class SubjectModel(ABC):
    """An encoder, an observer and the habits of a subject, with named and bounded parameters.

    Args:
        responder: The name of a model, or a network that takes the observer's place.
        options: Say which parameters a fit has. If None, the model has all that it can have.
        trials: The parsed trials to be explained. If None, the conditions are the task's.
        whole: All of the subject's trials, if those are only a part.
        seed: For a likelihood that has to be simulated.
    """

    table: ClassVar[type[TrialTable]]
    is_simulated: ClassVar[bool]
    """Whether its likelihood can only be simulated, and so has no gradient."""

    def __init__(
        self,
        task: Any,
        responder: str | nn.Module,
        options: Fitting | None = None,
        trials: pd.DataFrame | None = None,
        whole: pd.DataFrame | None = None,
        seed: int = 0,
    ) -> None:
        self.task, self.options, self.seed = task, options, seed
        self.trials: Any = trials
        self.whole: Any = trials if whole is None else whole
        self.name = responder if isinstance(responder, str) else "network"
        self.network = None if isinstance(responder, str) else responder
        self.parameters = {parameter.name: parameter for parameter in self.declare()}

    @property
    def code(self) -> str:
        """A digest of whatever the user wrote of it."""
        return fingerprint(type(self.task))

    @classmethod
    @abstractmethod
    def named(cls, task: Any, options: Fitting, names: list[str]) -> list[str]:
        """The models that some names stand for, or the usual ones if there is no name."""

    @abstractmethod
    def declare(self) -> Iterable[Parameter]:
        """Its parameters."""

    @abstractmethod
    def sample(self, values: Values, displays: Any, rng: Generator) -> Columns:
        """The table of some displays, with a response to each.

        A parameter that has no value here is as the task's own settings have it.
        """

    @abstractmethod
    def log_prob(self, values: Values) -> Tensor:
        """Of the response on each of its trials. The same values always give the same result."""

    @abstractmethod
    def simulate(self, values: Values, rng: Generator) -> pd.DataFrame:
        """Its own trials with new responses, as a table that ``fit`` reads."""

    @abstractmethod
    def predicted(self, values: Values, trials: pd.DataFrame) -> Any:
        """What it predicts for its trials and those left out, in the form that its figures want."""

    @abstractmethod
    def goodness_of_fit(self, values: Values, rng: Generator) -> float:
        """The p value of a test of whether its trials could have come from it."""

    @abstractmethod
    def predict(self, values: Values, stimuli: Any, rng: Generator) -> Any:
        """What it predicts at some stimuli, in an object that has a ``table``."""

    def typical(self) -> Values:
        """The values of a subject whom a fit of this model could have in front of it."""
        return {}

    def derived(self, shared: dict[Parameter, float]) -> Values:
        """Quantities to report beside the parameters, from those that no part has of its own."""
        return {}


def as_frame(columns: Columns) -> pd.DataFrame:
    return pd.DataFrame({name: values.numpy().round(DECIMALS) for name, values in columns.items()})


def level_names(levels: Iterable[float]) -> list[str]:
    """The task's levels, as they read in a simulated table."""
    return [label(str(round(level, DECIMALS))) for level in levels]
