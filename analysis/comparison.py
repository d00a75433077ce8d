"""A network beside its observers on the same fresh trials: what every kind of task shares."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from numpy.random import Generator

from ppcnet.analysis.metrics import Estimate
from ppcnet.networks import Network
from ppcnet.tasks.base import Columns, Task

Scores = dict[str, dict[str, Estimate]]
"""By observer, then by metric."""


class Comparison(ABC):
    """Runs the trials once, and keeps one row for each.

    Attributes:
        trials: Columns that belong to one responder are named like ``network/accuracy``.
    """

    splits: ClassVar[tuple[str, ...]]
    """Columns of ``trials`` by which the scores are broken down."""

    def __init__(self, task: Task, network: Network, trials: int, rng: Generator) -> None:
        self.task, self.network = task, network
        columns: dict[str, np.ndarray] = {}
        start = 0
        with torch.no_grad():
            for n in task.chunks(trials):
                for name, values in self.run(n, rng).items():
                    if name not in columns:
                        columns[name] = np.empty(trials, dtype=int if name == "set_size" else float)
                    columns[name][start : start + n] = values.numpy()
                start += n
        self.trials = pd.DataFrame(columns, copy=False)

    @abstractmethod
    def run(self, n: int, rng: Generator) -> Columns:
        """Draw some trials, and record what each responder makes of them."""

    @abstractmethod
    def score(self, trials: pd.DataFrame) -> Scores: ...

    @property
    def responders(self) -> tuple[str, ...]:
        return ("network", *self.task.observer_names)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row for each responder. A column ``x_se`` is the standard error of ``x``."""
        return _frame(self.score(self.trials))

    @cached_property
    def breakdown(self) -> pd.DataFrame:
        """The same within each level of each split, indexed by split, level and responder."""
        tables = {(split, level): table.assign(trials=n) for split, level, n, table in self._groups}
        return pd.concat(tables, names=["split", "level"])

    @property
    def headline(self) -> dict[str, float]:
        """The network's own scores, and for an estimate its distance from its teacher's."""
        teacher = self.summary.loc[self.task.observer_names[0]].filter(like="rms_from_network")
        distance = teacher.rename(lambda key: key.replace("rms_from_network", "estimate_rmse"))
        return dict(distance.to_dict() | self.summary.loc["network"].dropna().to_dict())

    @property
    def metrics(self) -> dict[str, Any]:
        """Everything above, as the primitives that go into ``metrics.json``."""
        metrics: dict[str, Any] = {"trials": len(self.trials), **self.headline}
        metrics["observers"] = _primitives(self.summary)
        for split, level, n, table in self._groups:
            group = {split: level, "trials": n, "observers": _primitives(table)}
            metrics.setdefault(f"by_{split}", []).append(group)
        return metrics

    @cached_property
    def _groups(self) -> list[tuple[str, float, int, pd.DataFrame]]:
        return [
            (split, level, len(rows), _frame(self.score(rows)))
            for split in self.splits
            for level, rows in self.levels(split)
        ]

    def levels(self, split: str) -> Iterator[tuple[float, pd.DataFrame]]:
        for level in np.unique(self.trials[split]).tolist():
            yield level, self.trials[self.trials[split] == level]


def _frame(scores: Scores) -> pd.DataFrame:
    rows = {
        responder: {
            name + suffix: number
            for name, estimate in metrics.items()
            for suffix, number in zip(("", "_se"), estimate, strict=True)
        }
        for responder, metrics in scores.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index").loc[list(rows)].rename_axis("observer")


def _primitives(table: pd.DataFrame) -> dict[str, dict[str, float]]:
    return {name: row.dropna().to_dict() for name, row in table.iterrows()}
