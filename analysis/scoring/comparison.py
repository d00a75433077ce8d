"""A network beside its observers on the same fresh trials."""

from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from torch import nn

from ppcnet.responses.base import Column, Columns
from ppcnet.runtime.cores import in_order
from ppcnet.tasks.base import Task

PICTURED_TRIALS = 200_000
PICTURED_LEVELS = 6


class Comparison:
    """Runs the trials once, and keeps one row for each.

    Attributes:
        trials: Columns that belong to one responder are named like ``network/accuracy``.
    """

    def __init__(self, task: Task, network: nn.Module, trials: int, rng: Generator) -> None:
        self.task, self.responders = task, ("network", *task.compared_with)

        def run(n: int, rng: Generator) -> Columns:
            fresh = task.sample(n, rng)
            return task.compare(fresh, task.respond(network, fresh, rng), rng)

        task.prepare_observers()
        columns: dict[str, np.ndarray] = {}
        start = 0
        for chunk in task.in_chunks(run, trials, rng):
            for name, values in chunk.items():
                if name not in columns:
                    columns[name] = np.empty(trials, dtype=int if name == "set_size" else float)
                columns[name][start : start + len(values)] = values.numpy()
            start += len(values)
        self._columns, self.trials = columns, pd.DataFrame(columns, copy=False)
        self.observer_is_beaten = task.response.observer_is_beaten(columns.__getitem__)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row for each responder. A column ``x_se`` is the standard error of ``x``."""
        return self._scores(self._columns.__getitem__)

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
        if self.observer_is_beaten:
            metrics["observer_is_optimal"] = False
        metrics["observers"] = _primitives(self.summary)
        for split, level, n, table in self._groups:
            group = {split: level, "trials": n, "observers": _primitives(table)}
            metrics.setdefault(f"by_{split}", []).append(group)
        return metrics

    def pictured(self, split: str) -> list[tuple[float, pd.DataFrame]]:
        """As many levels, evenly chosen, and as many of their trials as a figure can show."""
        trials = self.trials.head(PICTURED_TRIALS)
        levels = np.unique(trials[split])
        chosen = np.unique(np.linspace(0, len(levels) - 1, PICTURED_LEVELS).round().astype(int))
        return [(level, trials[trials[split] == level]) for level in levels[chosen].tolist()]

    @cached_property
    def _groups(self) -> list[tuple[str, float, int, pd.DataFrame]]:
        def scored(split: str, level: float) -> tuple[str, float, int, pd.DataFrame]:
            own = self._columns[split] == level
            if own.all():
                return split, level, len(own), summary
            rows = np.flatnonzero(own)
            return split, level, len(rows), self._scores(lambda key: self._columns[key][rows])

        summary = self.summary
        splits = self.task.scored_by
        levels = [(s, level) for s in splits for level in np.unique(self.trials[s]).tolist()]
        return list(in_order(partial(scored, *level) for level in levels))

    def _scores(self, column: Column) -> pd.DataFrame:
        measured = self.task.response.measure(column, self.responders, self.observer_is_beaten)
        rows = {
            responder: {
                name + suffix: number
                for name, estimate in scores.items()
                for suffix, number in zip(("", "_se"), estimate, strict=True)
            }
            for responder, scores in measured.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index").loc[list(rows)].rename_axis("observer")


def _primitives(table: pd.DataFrame) -> dict[str, dict[str, float]]:
    return {name: row.dropna().to_dict() for name, row in table.iterrows()}
