"""What fitting asks of a table of trials, whatever the task."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd

from ppcnet.analysis.data.cells import Cells
from ppcnet.analysis.data.sources import Data
from ppcnet.errors import InputError
from ppcnet.experiment.schema import Fitting
from ppcnet.parameters import Values
from ppcnet.runtime import limits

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
        own: The same rows as text, with the user's own columns.
    """

    name: str
    group: str
    trials: pd.DataFrame
    pooled: bool = False
    notes: tuple[str, ...] = ()
    own: pd.DataFrame | None = None

    @property
    def used(self) -> pd.DataFrame:
        return self.trials[self.trials["left_out"] == ""]

    @property
    def title(self) -> str:
        return f"{self.name} (exp. {self.group})" if self.group else self.name


class TrialTable(ABC):
    """How the trials of one family of tasks are read."""

    columns: ClassVar[tuple[str, ...]]
    """Names by which the header of a table is known."""
    answers: ClassVar[tuple[str, ...]]
    """The columns of parsed trials that hold what the subject did."""
    pools_subjects: ClassVar[bool] = False
    """Whether all subjects' trials are also fitted as one combined subject."""

    def __init__(self, task: Any, options: Fitting) -> None:
        self.task, self.options = task, options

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

    def read_displays(self, data: Data) -> pd.DataFrame:
        """The parsed displays of a table, to be shown again."""
        raise InputError("this task takes its stimuli from task.stimuli, not from a table")

    def measured(self, subject: Subject) -> Values:
        """Parameters that the experiment measured, and that are not fitted unless asked."""
        return {}
