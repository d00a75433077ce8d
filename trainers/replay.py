"""A step of training as a CUDA graph. Launching its many small kernels would take most of it."""

import sys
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
        self._stream = torch.cuda.Stream()

    def __call__(self, batch: Columns) -> Tensor:
        shapes = tuple(column.shape for column in batch.values())
        self._seen[shapes] += 1
        if self._seen[shapes] == WARM_UP + 1:
            self._record(shapes, batch)
        if shapes not in self._recorded:
            return self.work(batch)
        graph, held, loss = self._recorded[shapes]
        for name, column in batch.items():
            held[name].copy_(column)
        graph.replay()
        return loss

    def _record(self, shapes: object, batch: Columns) -> None:
        """Nothing is run meanwhile, so if the recording fails, plain steps can go on as before."""
        graph, held = torch.cuda.CUDAGraph(), {name: x.clone() for name, x in batch.items()}
        # Other threads go on drawing trials, and must be allowed to.
        recording = torch.cuda.graph(graph, self._memory, self._stream, "thread_local")
        try:
            # A recording that fails would leave its own stream in force.
            with torch.cuda.stream(torch.cuda.current_stream()), recording:
                loss = self.work(held)
        except RuntimeError as error:
            cause = str(error).partition("\n")[0]
            print(f"ppcnet: steps are not replayed, which is slower: {cause}", file=sys.stderr)
            return
        self._recorded[shapes] = graph, held, loss
