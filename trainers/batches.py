"""Fresh trials for every step, drawn ahead of time on other threads."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext

import torch

from ppcnet.experiment.schema import Experiment
from ppcnet.networks.base import values_per_trial
from ppcnet.responses.base import Columns
from ppcnet.runtime.cores import ON_ONE_CORE
from ppcnet.runtime.placement import Following, moved
from ppcnet.runtime.seeds import stream
from ppcnet.tasks.base import CPU

BLOCK_TRIALS = 8192
AHEAD, AHEAD_OF_A_GPU = 2, 4
"""Blocks that are being drawn, each on a thread."""
GPU_BLOCK_VALUES = 2**25
GPU_STEP_VALUES = 2**24
"""A step of about so many rates takes a GPU little longer than the smallest one."""
MOST_ENLARGED = 8
"""The host draws the displays. Past this, that alone could take as long as a step on the CPU."""


class Batches:
    """A batch depends on the seed, the rank and the step alone, so resuming needs no state.

    Trials are drawn a block of steps at a time, which spreads the cost of each call.

    Attributes:
        drawn_on: The device, unless the task's code runs only on the CPU.
    """

    def __init__(self, experiment: Experiment, rank: int = 0, device: torch.device = CPU) -> None:
        self.experiment, self.rank, self.device = experiment, rank, device
        task, self.size = experiment.task, experiment.train.trials_per_step
        self.drawn_on = device if device == CPU or self._can_draw_on(device) else CPU
        block = next(task.chunks(BLOCK_TRIALS))
        if self.drawn_on != CPU:
            self.size *= _enlargement(experiment)
            block = min(GPU_BLOCK_VALUES // task.values_per_trial, 64 * self.size)
        self.steps_per_block = max(1, block // self.size)
        ahead_of_the_cpu = 0 if ON_ONE_CORE.get() else AHEAD
        self._ahead = ahead_of_the_cpu if device == CPU else AHEAD_OF_A_GPU
        self._pool = ThreadPoolExecutor(max(1, self._ahead))
        self._blocks: dict[int, Future[list[Columns]]] = {}

    def __getitem__(self, step: int) -> Columns:
        block, place = divmod(step, self.steps_per_block)
        if block + self._ahead not in self._blocks or block not in self._blocks:
            self._blocks = {
                b: self._blocks.get(b) or self._pool.submit(self._block, b)
                for b in range(block, block + self._ahead + 1)
            }
        return self._blocks[block].result()[place]

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _block(self, block: int) -> list[Columns]:
        return self._draw(block, self.steps_per_block, self.size, self.drawn_on)

    def _draw(self, block: int, steps: int, size: int, device: torch.device) -> list[Columns]:
        experiment = self.experiment
        rng = stream(experiment.seed, "train", self.rank, block)
        with nullcontext() if device == CPU else Following(device):
            batches = experiment.task.batches(steps, size, rng, experiment.train.targets, device)
        return batches if self.device == CPU else moved(batches, self.device)

    def _can_draw_on(self, device: torch.device) -> bool:
        try:
            self._draw(0, 2, 32, device)
        except (RuntimeError, TypeError):  # as when a user's observer calls NumPy
            return False
        return True


def _enlargement(experiment: Experiment) -> int:
    """Of a batch on a GPU, where the config leaves its size open."""
    if experiment.train.batch_size or experiment.network.kind == "own":
        return 1
    task = experiment.task
    values = max(
        values_per_trial(experiment.initial_network(), task.counts_per_trial), task.values_per_trial
    )
    return max(
        1, min(MOST_ENLARGED, GPU_STEP_VALUES // (experiment.train.trials_per_step * values))
    )
