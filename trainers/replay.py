"""A step of training as a CUDA graph. Launching its many small kernels would take most of it."""

from collections import Counter
from collections.abc import Callable

import torch
from torch import Tensor

from ppcnet.responses.base import Columns

WARM_UP = 3
"""Plain steps at each shape, by which the optimizer and the libraries have all their memory."""


class Replayed:
    """Does some work on batches, from a recording once it has one for their shape.

    Args:
        work: Gives the loss. Whatever else it does must be done on the device, and in place.
    """

    def __init__(self, work: Callable[[Columns], Tensor]) -> None:
        self.work = work
        self._seen: Counter[object] = Counter()
        self._recorded: dict[object, tuple[torch.cuda.CUDAGraph, Columns, Tensor]] = {}
        self._memory = torch.cuda.graph_pool_handle()  # shared, since one runs at a time

    def __call__(self, batch: Columns) -> Tensor:
        shapes = tuple(column.shape for column in batch.values())
        self._seen[shapes] += 1
        if self._seen[shapes] <= WARM_UP:
            return self.work(batch)
        if shapes not in self._recorded:
            graph, held = torch.cuda.CUDAGraph(), {name: x.clone() for name, x in batch.items()}
            # Other threads go on drawing trials meanwhile.
            with torch.cuda.graph(graph, self._memory, capture_error_mode="thread_local"):
                self._recorded[shapes] = graph, held, self.work(held)
        graph, held, loss = self._recorded[shapes]
        for name, column in batch.items():
            held[name].copy_(column)
        graph.replay()
        return loss
