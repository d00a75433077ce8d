"""Fresh trials for every step, drawn ahead of time on other threads."""

from concurrent.futures import Future, ThreadPoolExecutor

from ppcnet.experiment.schema import Experiment
from ppcnet.responses.base import Columns
from ppcnet.runtime.cores import ON_ONE_CORE
from ppcnet.runtime.seeds import stream

BLOCK_TRIALS = 8192
AHEAD = 2


class Batches:
    """A batch depends on the seed, the rank and the step alone, so resuming needs no state.

    Trials are drawn a block of steps at a time, which spreads the cost of each call into NumPy.
    """

    def __init__(self, experiment: Experiment, rank: int = 0) -> None:
        self.experiment, self.rank = experiment, rank
        self.size = experiment.train.trials_per_step
        self.steps_per_block = max(1, next(experiment.task.chunks(BLOCK_TRIALS)) // self.size)
        self._ahead = 0 if ON_ONE_CORE.get() else AHEAD
        self._pool = ThreadPoolExecutor(AHEAD)
        self._blocks: dict[int, Future[list[Columns]]] = {}

    def __getitem__(self, step: int) -> Columns:
        block, place = divmod(step, self.steps_per_block)
        if block + self._ahead not in self._blocks or block not in self._blocks:
            self._blocks = {
                b: self._blocks.get(b) or self._pool.submit(self._draw, b)
                for b in range(block, block + self._ahead + 1)
            }
        return self._blocks[block].result()[place]

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _draw(self, block: int) -> list[Columns]:
        experiment = self.experiment
        rng = stream(experiment.seed, "train", self.rank, block)
        return experiment.task.batches(
            self.steps_per_block, self.size, rng, experiment.train.targets
        )
