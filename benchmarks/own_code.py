"""A network and a rule such as a user would write, for the benchmark of speed."""

from typing import Any

from torch import Tensor, nn

import ppcnet
from ppcnet.evidence import Evidence


class Pooled(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.item = nn.Sequential(nn.Linear(32, 32), nn.ReLU())
        self.answer = nn.Sequential(nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 1))

    def forward(self, counts: Tensor) -> Tensor:
        return self.answer(self.item(counts).mean(1))


@ppcnet.rule(ppcnet.Parameter("exponent", 0.1, 10))
def pooling(task: Any, evidence: Evidence, exponent: float) -> Tensor:
    return (exponent * task.local_llr(evidence)).logsumexp(-1) / exponent
