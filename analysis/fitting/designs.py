"""What the displays in a table say about the experiment, read as if there were no noise."""

from typing import TypeVar

import pandas as pd
import torch
from torch import Tensor

from ppcnet.analysis.data import displays
from ppcnet.distributions import Fixed, PointMasses
from ppcnet.evidence import Evidence
from ppcnet.experiment.reading import read_config
from ppcnet.noise import MeasurementNoise
from ppcnet.observers.choices import log_posterior
from ppcnet.seeds import stream
from ppcnet.tasks import Change, DecisionTask, Search
from ppcnet.tasks.targets import TargetTask

T = TypeVar("T", bound=DecisionTask)
SHARP = 1e7
"""A precision that stands for no noise."""
SAME = 0.01
"""Degrees within which two stimuli are taken to be equal."""


def as_shown(task: T, trials: pd.DataFrame) -> T:
    """The task at the set sizes of a table, checked as a config would be."""
    shown = read_config(task, {"task.set_sizes": trials["set_size"].unique().tolist()}).task
    assert isinstance(shown, type(task))
    return shown


def features(task: DecisionTask, trials: pd.DataFrame) -> pd.DataFrame:
    """The right ``answer`` of each trial, and the variables against which the paper plots it."""
    stimuli, mask = displays.stimuli_and_mask(task, trials)
    evidence = Evidence.from_measurements(task.space, stimuli, SHARP, mask)
    names, level = displays.levels(trials)
    table = {"answer": log_posterior(task.optimal(evidence)).argmax(-1), "set size": mask.sum(-1)}
    if "answer" in trials and trials["answer"].notna().all():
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


def design_fault(task: DecisionTask, trials: pd.DataFrame) -> str | None:
    """An observer built for other stimuli than were shown would fit badly, and not say why."""
    if mismatch := _mismatch(task, trials):
        return (
            f"{mismatch}; match the task, select rows with fit.where, or set fit.check_design=false"
        )
    return None


def _mismatch(task: DecisionTask, trials: pd.DataFrame) -> str | None:
    stimuli, mask = displays.stimuli_and_mask(task, trials)
    unspiking = task.model_copy(update={"noise": MeasurementNoise()})
    own = unspiking.sample(next(task.chunks(2000)), stream(0, "design"))
    if isinstance(task, Search) and not task.external_noise and task.displays == 1:
        kinds = pd.DataFrame(stimuli.where(mask, torch.nan).numpy()).round(2).nunique(axis=1)
        if task.homogeneous and (kinds > 2).any():
            return "some displays have unequal distractors, but task.homogeneous is true"
        several = (mask.sum(-1) > 2).numpy()
        varied = task.distractor.kind not in ("fixed", "discrete") and task.targets == 1
        if varied and not task.homogeneous and (kinds[several] <= 2).sum() > 5 + several.sum() / 5:
            return "many displays have equal distractors, but task.homogeneous is false"
        for role, points in (("target", task.target), ("distractor", task.distractor)):
            if isinstance(points, PointMasses):
                usual = _share_at(points, task, own.stimuli, own.evidence.mask)
                if _share_at(points, task, stimuli, mask) < usual / 10:
                    return f"hardly any display holds a value that task.{role} allows"
    found, meant = _spread(task, stimuli, mask), _spread(task, own.stimuli, own.evidence.mask)
    if not meant / 2 <= found <= 2 * meant:
        return f"the stimuli have an RMS of {found:.3g}°, but those of the task {meant:.3g}°"
    return None


def _share_at(points: PointMasses, task: DecisionTask, stimuli: Tensor, mask: Tensor) -> float:
    values = torch.tensor([value for value, _ in points.masses])
    return float(
        (task.space.wrap(stimuli[mask, None] - values).abs().amin(-1) < SAME).double().mean()
    )


def _spread(task: DecisionTask, stimuli: Tensor, mask: Tensor) -> float:
    if isinstance(task, Change):
        stimuli = task.space.wrap(stimuli.diff())
    return float(stimuli[mask].square().mean().sqrt())
