"""What fitting asks of a kind of task, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd
from numpy.random import Generator

from ppcnet.analysis.data.cells import Cells
from ppcnet.analysis.inference.optimize import Peak, Surface
from ppcnet.analysis.models.base import Likelihood, Values
from ppcnet.experiment.schema import Fitting
from ppcnet.runtime import limits
from ppcnet.runtime.fingerprint import fingerprint

FEWEST_TRIALS = 10


def level_fault(column: str, levels: int, trials: int, trials_a_level: int) -> str | None:
    """Each level has a noise of its own to fit, so a continuous column cannot serve."""
    most = min(max(trials // trials_a_level, 4), limits.FITTED_LEVELS)
    if levels > most:
        return f"{column} has {levels} levels, too many for {trials} trials: the limit is {most}"
    return None


@dataclass(frozen=True)
class Subject:
    """The trials of one fit.

    Attributes:
        group: The experiments that are fitted together, where there are several such groups.
        trials: Column ``left_out`` gives the reason for leaving a trial out, and is otherwise "".
        pooled: These are the trials of all the other subjects together.
        notes: What was filled in or passed over as the tables were read.
    """

    name: str
    group: str
    trials: pd.DataFrame
    pooled: bool = False
    notes: tuple[str, ...] = ()

    @property
    def used(self) -> pd.DataFrame:
        return self.trials[self.trials["left_out"] == ""]

    @property
    def title(self) -> str:
        return f"{self.name} (exp. {self.group})" if self.group else self.name


@dataclass(frozen=True)
class Fit:
    """One model of one subject.

    Attributes:
        row: Its line in ``fits.csv``.
        predicted: What the model predicts, in the form that the family's figures want.
        notes: Which parameters were fixed or left free without being asked for.
    """

    subject: Subject
    model: str
    values: Values
    row: dict[str, Any]
    predicted: Any = field(repr=False)
    notes: tuple[str, ...] = ()


class Family(ABC):
    """The models of one kind of task."""

    columns: ClassVar[tuple[str, ...]]
    """Names by which the header of a table is known."""
    answers: ClassVar[tuple[str, ...]]
    """The columns of parsed trials that hold what the subject did."""
    pools_subjects: ClassVar[bool] = False
    """Whether all subjects' trials are also fitted as one combined subject."""
    brief_fits: ClassVar[int] = 6
    """So many fits are done sooner in this process than with others to start."""

    def __init__(self, task: Any, options: Fitting) -> None:
        self.task, self.options, self.task_code = task, options, fingerprint(type(task))

    def models(self, names: str | Sequence[str]) -> list[str]:
        """The models that were asked for, each once; or the usual ones if none was."""
        return list(dict.fromkeys(self.checked([names] if isinstance(names, str) else list(names))))

    @abstractmethod
    def checked(self, names: list[str]) -> list[str]:
        """The models that some names stand for."""

    @property
    @abstractmethod
    def optional(self) -> tuple[str, ...]:
        """The columns that are read beside ``columns``."""

    @abstractmethod
    def complete(self, cells: Cells) -> Cells:
        """The table with any missing column that can mean only one thing filled in."""

    @abstractmethod
    def parse(self, cells: Cells) -> pd.DataFrame:
        """Numbers from text, with a ``left_out`` column."""

    @abstractmethod
    def fault(self, trials: pd.DataFrame) -> str | None:
        """Why a subject's trials cannot mean what their columns say, if they cannot."""

    @abstractmethod
    def likelihood(self, model: str, trials: pd.DataFrame, whole: Subject, seed: int) -> Likelihood:
        """A model of some of a subject's trials."""

    @abstractmethod
    def predict(self, model: str, part: Likelihood, trials: pd.DataFrame, values: Values) -> Any:
        """What a fitted model predicts for one part of a subject's trials."""

    def measured(self, subject: Subject) -> Values:
        """Parameters that the experiment measured, and that are not fitted unless asked."""
        return {}

    def rivals(self, values: Values) -> list[Values]:
        """Given one peak, other places where a higher one is known to hide."""
        return []

    def occam_factors(self, surface: Surface, values: Values) -> Values:
        """Of parameters whose prior is not uniform: the log mean likelihood less the maximum."""
        return {}

    def derived(self, model: str, values: Values) -> Values:
        """Quantities that follow from the parameters, to report beside them."""
        return {}

    @abstractmethod
    def maximize(self, surface: Surface, rng: Generator) -> tuple[Peak, dict[str, Any]]:
        """The peak, and columns that say how it was found."""
