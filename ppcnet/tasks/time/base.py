"""What all tasks share whose trials unfold in steps."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.random import Generator
from pydantic import model_validator
from torch import Tensor, nn

from ppcnet.errors import InputError
from ppcnet.networks import NETWORKS
from ppcnet.networks.calling import testing
from ppcnet.responses.base import Columns
from ppcnet.runtime import limits
from ppcnet.runtime.seeds import stream
from ppcnet.tasks.base import CPU, Targets, Task, Use
from ppcnet.tasks.time.timeline import Epochs, Timeline, longest

LONG_CHUNK_VALUES = 2**23
"""Each step has a fixed cost, so long trials are taken in larger chunks than others."""


class TaskInTime(Task):
    """A network gets ``(trials, steps, inputs)``, and gives an output at every step.

    Its trials have the attributes ``timeline``, ``gain``, and ``stimuli`` at every step.
    """

    subject_models: ClassVar[str] = "in time"
    unfolds_in_time: ClassVar[bool] = True
    by_step: ClassVar[tuple[str, ...]] = ("counts",)
    """The columns of its examples that have an axis of steps."""

    @property
    @abstractmethod
    def epochs(self) -> Epochs:
        """In their order, each with its length in steps, or with several to draw from."""

    @property
    @abstractmethod
    def inputs_per_step(self) -> int: ...

    @abstractmethod
    def displays_in(self, timeline: Timeline, rng: Generator) -> Any:
        """What is shown on trials of that timing."""

    @abstractmethod
    def displays_of(self, stimulus: Tensor, n: int, rng: Generator) -> Any:
        """The same for n trials that all show one given stimulus, or one sequence of them."""

    @abstractmethod
    def table(self, trials: Any, responder: str | Tensor, rng: Generator) -> Columns:
        """The trials with the responses of a named observer, or those in a network's output."""

    @property
    def longest(self) -> int:
        return sum(longest(self.epochs).values())

    @property
    def counts_per_trial(self) -> int:
        return self.longest * self.inputs_per_step

    @property
    def fewest_at_once(self) -> int:
        return int(np.clip(LONG_CHUNK_VALUES // self.values_per_trial, 1, 64))

    @property
    def own_figures(self) -> tuple[str, ...]:
        return "activity_over_time", "trajectories"

    @model_validator(mode="after")
    def _has_steps(self) -> Self:
        for name, given in self.epochs.items():
            lengths = np.ravel(given)
            if lengths.dtype.kind not in "iu" or not len(lengths) or lengths.min() < 0:
                raise InputError(f"the epoch {name} needs whole numbers of steps, not {given}")
        if sum(np.min(lengths) for lengths in self.epochs.values()) < 1:
            raise InputError("a trial needs at least one step")
        limits.require_at_most(limits.TRIAL_STEPS, self.longest, "steps in a trial")
        return self

    def unused_by(self, use: Use) -> list[str]:
        return ["subject", "fit"]

    def require_trainable(self) -> None:
        advice = "train on shorter trials, and evaluate on long ones"
        limits.require_at_most(limits.TRAINED_STEPS, self.longest, "steps to train on", advice)

    def draw_displays(self, n: int, rng: Generator) -> Any:
        return self.displays_in(Timeline.draw(self.epochs, n, rng), rng)

    def sample_alike(self, n: int, rng: Generator) -> Any:
        return self.show(self.displays_in(Timeline.draw(longest(self.epochs), n, rng), rng), rng)

    def batches(
        self, count: int, size: int, rng: Generator, targets: Targets, device: torch.device = CPU
    ) -> list[Columns]:
        """Trials of like length go together, so that little time is spent on padding."""
        examples = self.examples(count * size, rng, targets, device)
        groups = (
            examples["steps"]
            .argsort(stable=True)
            .view(count, size)[rng.permutation(count).tolist()]
        )
        return [
            {
                name: column[rows, :steps] if name in self.by_step else column[rows]
                for name, column in examples.items()
            }
            for rows, steps in zip(groups, examples["steps"][groups[:, -1]].tolist(), strict=True)
        ]

    def first_trial(self, trials: Any) -> dict[str, tuple[Tensor, Tensor]]:
        steps = zip(trials.counts[0, :, : self.population.neurons], trials.stimuli[0], strict=True)
        return {f"step {i}": step for i, step in enumerate(steps, 1)}

    def inputs(self, examples: Columns) -> tuple[Tensor, ...]:
        return (examples["counts"],)

    def require_suitable(self, network: nn.Module) -> None:
        """An answer that draws on later steps or other trials would be scored as a fair one."""
        super().require_suitable(network)
        if type(network) in NETWORKS.values():
            return
        (counts,) = self.sample_alike(next(self.chunks(8)), stream(0, "future")).inputs

        def answers(counts: Tensor) -> Tensor:
            with testing(network, seed=0):
                output: Tensor = self.call(network, counts)
            return output

        if not torch.equal(usual := answers(counts), answers(counts)):
            return  # it has noise that no seed of ours decides
        trials, steps = len(counts) // 2, self.longest // 2
        faults: dict[str, tuple[Any, Any]] = {
            "other trials; does its recurrent layer lack batch_first=True?": (
                np.s_[:trials],
                np.s_[trials:],
            ),
            "later steps; it may use only what it has seen so far": (
                np.s_[:, steps:],
                np.s_[:, :steps],
            ),
        }
        for fault, (changed, kept) in faults.items():
            other = counts.clone()
            other[changed] += 1
            if not torch.allclose(answers(other)[kept], usual[kept], 1e-4, 1e-5):
                raise InputError(f"the answers of {type(network).__name__} depend on {fault}")
