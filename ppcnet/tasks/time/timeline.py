"""When the epochs of each trial begin and end."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field
from torch import Tensor

from ppcnet.errors import InputError
from ppcnet.spec import Levels, unknown

Epochs = Mapping[str, int | Sequence[int]]
"""In their order, each with its length in steps, or with several of which a trial draws one."""
Lengths = Levels[Annotated[int, Field(ge=1)]]
Delays = Levels[Annotated[int, Field(ge=0)]]


@dataclass(frozen=True)
class Timeline:
    """All trials begin at step 0. Those that end sooner than the longest are padded.

    Attributes:
        lengths: Of each epoch, ``(trials,)``.
        steps: In the longest trial that there could be.

    Examples:
        >>> from ppcnet.tasks import Timeline
        >>> epochs = {"stimulus": 1, "delay": [1, 2]}
        >>> Timeline.draw(epochs, 2, np.random.default_rng(1)).during("delay").int().tolist()
        [[0, 1, 0], [0, 1, 1]]
    """

    lengths: dict[str, Tensor]
    steps: int

    @classmethod
    def draw(cls, epochs: Epochs, n: int, rng: Generator) -> Self:
        lengths = {
            name: torch.from_numpy(rng.choice(np.ravel(own), n)) for name, own in epochs.items()
        }
        return cls(lengths, sum(longest(epochs).values()))

    def __len__(self) -> int:
        return len(self.total)

    @property
    def total(self) -> Tensor:
        """The steps of each trial, ``(trials,)``."""
        return torch.stack(list(self.lengths.values())).sum(0)

    @property
    def running(self) -> Tensor:
        """False for padding, ``(trials, steps)``."""
        return torch.arange(self.steps) < self.total[:, None]

    def start(self, epoch: str) -> Tensor:
        """Its first step, ``(trials,)``."""
        if epoch not in self.lengths:
            raise InputError(unknown("epoch", epoch, self.lengths))
        before = list(self.lengths.values())[: list(self.lengths).index(epoch)]
        return sum(before, torch.zeros_like(self.lengths[epoch]))

    def last(self, epoch: str) -> Tensor:
        """Its last step, ``(trials,)``."""
        return self.start(epoch) + self.lengths[epoch] - 1

    def during(self, *epochs: str) -> Tensor:
        """Whether a step lies in one of these epochs, ``(trials, steps)``."""
        step = torch.arange(self.steps)
        within = [
            (self.start(e)[:, None] <= step) & (step <= self.last(e)[:, None]) for e in epochs
        ]
        return torch.stack(within).any(0)


def longest(epochs: Epochs) -> dict[str, int]:
    return {name: int(np.max(lengths)) for name, lengths in epochs.items()}
