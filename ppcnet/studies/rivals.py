"""What makes a comparison of networks fair: one size, and the best learning rate for each."""

from collections.abc import Mapping
from typing import Any

import ppcnet
from ppcnet.experiment.reading import Overrides
from ppcnet.studies.running import Study

FIRST_RATE = 0.02
STEP = 2.5
FURTHEST = 5
"""Steps from the first rate. A network that learns nothing at any rate has no best one."""


def best_rates(
    study: Study, cells: Mapping[str, tuple[str, Mapping[str, Any]]]
) -> dict[str, float]:
    """For each config and its changes, a learning rate that beats the next lower and higher ones.

    The ladder of rates grows until no winner is at its edge. The seed is one that is not reported.
    """
    best = dict.fromkeys(cells, 0)
    losses: dict[tuple[str, int], float] = {}
    for _ in range(study.size(1, FURTHEST)):
        around = {name: (rung, rung - 1, rung + 1) for name, rung in best.items()}
        runs = {
            f"tuning/{name}/{_rate(rung)}": (name, rung)
            for name, rungs in around.items()
            for rung in rungs
            if (name, rung) not in losses
        }
        found = study.train(
            {
                run: (
                    cells[name][0],
                    {**cells[name][1], "train.learning_rate": _rate(rung), "seed": 99},
                )
                for run, (name, rung) in runs.items()
            }
        )
        for run, key in runs.items():  # a run that diverged has no result
            losses[key] = found.get(run, {}).get("information_loss", float("inf"))
        winners = {name: min(around[name], key=lambda rung: losses[name, rung]) for name in cells}
        if winners == best:
            break
        best = winners
    return {name: _rate(rung) for name, rung in best.items()}


def matched_units(config: str, kind: str, changes: Overrides = ()) -> int:
    """The width at which a kind has about as many parameters as the config's own network."""
    experiment = ppcnet.read_config(config, changes)

    def size(**shape: Any) -> int:
        network = experiment.task.network(experiment.network.model_copy(update=shape))
        return sum(parameter.numel() for parameter in network.parameters())

    target = size()
    return min(range(2, 72), key=lambda units: abs(size(kind=kind, units=units) - target))


def _rate(rung: int) -> float:
    return float(f"{FIRST_RATE * STEP**rung:.2g}")
