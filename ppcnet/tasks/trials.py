"""What a task of displays shows, and what is drawn from it."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from numpy.random import Generator
from torch import Tensor

from ppcnet.errors import InputError
from ppcnet.evidence import Evidence


class Displays(NamedTuple):
    """What is shown on some trials. ``stimuli`` and ``label`` are as in ``Trials``.

    Attributes:
        level: Each item's index into the task's reliabilities.
        mask, probed: The items that are shown, and those that the question is about.
    """

    stimuli: Tensor
    label: Tensor
    level: Tensor
    mask: Tensor
    probed: Tensor


class Layout(NamedTuple):
    """What every display of a task has in common, so that a table can be checked against it.

    Attributes:
        of_changes: An item's value is its change between two displays.
        centre: The value about which items are spread; None for the first item's own.
        values: By their key in the config, the values of targets and then of distractors. A list
            is empty for a continuum.
        homogeneous: Whether distractors that are free to differ are equal.
        targets: How many items are targets when any is.
        detects: The answer is whether there is a target.
    """

    of_changes: bool = False
    centre: float | None = 0.0
    values: dict[str, list[float]] | None = None
    homogeneous: bool | None = None
    targets: int | str | None = None
    detects: bool = False


@dataclass(frozen=True)
class Trials:
    """A batch of trials, padded to the largest set size.

    Attributes:
        stimuli: Degrees, ``(trials, items)``, with a last axis of 2 for two displays.
        label: The true alternative counted from 0, or the true value, ``(trials,)``.
        reliability: The gain of each item, or ``1/σ²`` for measurements, ``(trials, items)``.
        counts: ``(trials, items, neurons)``, two populations in a row for two displays, and then
            two cues if the task has probes; or None if it has measurement noise in place of spikes.
    """

    stimuli: Tensor
    label: Tensor
    reliability: Tensor
    counts: Tensor | None
    evidence: Evidence

    @property
    def inputs(self) -> tuple[Tensor, Tensor]:
        """The arguments of the network."""
        if self.counts is None:
            raise InputError("a network reads spike counts, not measurements; set task.noise=null")
        return self.counts, self.evidence.shown

    @property
    def gain(self) -> Tensor:
        """The mean over each trial's items."""
        return self.reliability.sum(-1) / self.evidence.set_size


def pick(mask: Tensor, count: int, rng: Generator) -> Tensor:
    """Some of each trial's items, at random."""
    lots = torch.from_numpy(rng.random(mask.shape)) + mask
    return torch.zeros_like(mask).scatter_(1, lots.topk(count).indices, True)
