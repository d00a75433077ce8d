"""What the displays in a table say about the experiment, read as if there were no noise."""

import pandas as pd
from torch import Tensor

from ppcnet.analysis.data import displays
from ppcnet.evidence import Evidence
from ppcnet.experiment.reading import read_config
from ppcnet.tasks import DecisionTask, EstimationTask
from ppcnet.tasks.display import DisplayTask
from ppcnet.tasks.trials import Displays

SHARP = 1e7
"""A precision that stands for no noise."""


def as_shown[T: DisplayTask](task: T, trials: pd.DataFrame) -> T:
    """The task at the set sizes of a table, checked as a config would be."""
    shown = read_config(task, {"task.set_sizes": sorted(set(trials["set_size"].tolist()))}).task
    assert isinstance(shown, type(task))
    return shown


def noiseless(task: DisplayTask, shown: Displays) -> Evidence:
    evidence = Evidence.from_measurements(task.space, shown.stimuli, SHARP, shown.mask)
    return task.probing(evidence, shown.probed)


def true_values(task: EstimationTask, trials: pd.DataFrame) -> Tensor:
    """As the stimuli and the probe give them."""
    return task.optimal(noiseless(task, displays.as_displays(task, trials)))


def features(task: DecisionTask, trials: pd.DataFrame) -> pd.DataFrame:
    """The right ``answer`` of each trial, and the variables against which the paper plots it."""
    shown = displays.as_displays(task, trials)
    evidence, answer = noiseless(task, shown), shown.label
    if not displays.has_answers(trials):
        answer = task.response.log_posterior(task.optimal(evidence)).argmax(-1)
    table = {"answer": answer, "set size": evidence.set_size}
    if top := shown.level.max():
        table["number of items at top reliability"] = (shown.level == top).sum(-1)
    table |= task.plotted_against(evidence)
    frame = pd.DataFrame({name: column.numpy() for name, column in table.items()}, trials.index)
    return frame.replace(float("inf"), float("nan"))
