"""What the displays in a table say about the experiment, read as if there were no noise."""

from typing import TypeVar

import pandas as pd
import torch
from torch import Tensor

from ppcnet.analysis.data import displays
from ppcnet.distributions import Fixed
from ppcnet.evidence import Evidence
from ppcnet.experiment.reading import read_config
from ppcnet.observers.choices import log_posterior
from ppcnet.tasks import Change, DecisionTask, Search
from ppcnet.tasks.targets import TargetTask

T = TypeVar("T", bound=DecisionTask)
SHARP = 1e7
"""A precision that stands for no noise."""
SAME = 0.01
"""Degrees within which two stimuli are taken to be equal."""


def as_shown(task: T, trials: pd.DataFrame) -> T:
    """The task at the set sizes of a table, checked as a config would be."""
    shown = read_config(task, {"task.set_sizes": sorted(set(trials["set_size"].tolist()))}).task
    assert isinstance(shown, type(task))
    return shown


def noiseless(task: DecisionTask, stimuli: Tensor, mask: Tensor) -> Evidence:
    return Evidence.from_measurements(task.space, stimuli, SHARP, mask)


def features(task: DecisionTask, trials: pd.DataFrame) -> pd.DataFrame:
    """The right ``answer`` of each trial, and the variables against which the paper plots it."""
    stimuli, mask = displays.stimuli_and_mask(task, trials)
    evidence = noiseless(task, stimuli, mask)
    names, level = displays.levels(trials)
    table = {"answer": log_posterior(task.optimal(evidence)).argmax(-1), "set size": mask.sum(-1)}
    if displays.has_answers(trials):
        table["answer"] = torch.tensor(trials["answer"].to_numpy(int))
    if len(names) > 1:
        table["number of items at top reliability"] = ((level == len(names) - 1) & mask).sum(-1)
    if isinstance(task, TargetTask) and task.question != "2afc":
        x, d = task.measurements(evidence)[0], task.local_llr(evidence).where(mask, -torch.inf)
        place = d.argmax(-1, keepdim=True)
        target, others = x.gather(1, place)[:, 0], mask.scatter(1, place, False)
        if isinstance(task, Change):
            table["change (°)"] = target if task.question == "categorize" else target.abs()
        elif isinstance(task, Search) and task.question == "categorize":
            table["target (°)"] = target
            if task.homogeneous:
                table["distractor (°)"] = (x * others).sum(-1) / others.sum(-1)
        elif isinstance(task, Search) and isinstance(task.target, Fixed):
            gap = task.space.wrap(x - task.target.value).abs()
            table["nearest distractor (°)"] = gap.where(mask & (gap > SAME), torch.inf).amin(-1)
    if not any("°" in name for name in table) and task.displays == 1:
        gaps = task.space.wrap(stimuli - stimuli[:, :1]).abs()
        table["spread of the items (°)"] = (gaps * mask).amax(-1)
    frame = pd.DataFrame({name: column.numpy() for name, column in table.items()}, trials.index)
    return frame.replace(float("inf"), float("nan"))
