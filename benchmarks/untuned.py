"""Train valid configs that were drawn at random, with default settings."""

import argparse
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import ppcnet
from benchmarks.configs import DECISION_TASKS
from ppcnet.runtime.seeds import stream


def drawn(seed: int, number: int) -> tuple[str, dict[str, Any]]:
    """A third of the populations are realistic ones."""
    rng = stream(seed, "untuned", number)
    while True:
        config = str(rng.choice(DECISION_TASKS))
        gains = np.exp(rng.uniform(np.log(0.1), np.log(30), rng.integers(1, 4)))
        changes: dict[str, Any] = {
            "task.gains": np.sort(gains).round(2).tolist(),
            "task.set_sizes": np.unique(rng.integers(2, 9, rng.integers(1, 4))).tolist(),
            "task.population.neurons": int(rng.integers(20, 49)),
            "task.observers": "optimal",
        }
        if rng.random() < 1 / 3:
            for name in ("scatter", "width_sd", "height_sd", "baseline", "gain_sd"):
                changes[f"task.population.{name}"] = round(rng.uniform(0, 0.4), 2)
        if not ppcnet.read_config(config).task.asks_location:
            changes["task.prior"] = round(rng.uniform(0.2, 0.8), 2)
        try:
            ppcnet.read_config(config, changes).task.require_sound()
        except ppcnet.InputError:  # such as more targets than items
            continue
        return config, changes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--numbers", type=int, nargs="+", default=range(40))
    options = parser.parse_args()
    losses = []
    for number in options.numbers:
        config, changes = drawn(options.seed, number)
        scoring = {"evaluate.figures": False, "evaluate.trials": 20_000}
        with TemporaryDirectory() as out:
            result = ppcnet.train(config, changes | scoring, out=out, progress=False)
        losses.append(100 * result.metrics["information_loss"])
        print(f"{number}: {losses[-1]:.2g}% for {config} {changes}", flush=True)
    close = sum(loss <= 0.05 for loss in losses)
    print(f"{close} of {len(losses)} within 0.05% (target: nine in ten)")
    print(f"the worst loses {max(losses):.2g}% (target: 0.5%)")
    if close < 0.9 * len(losses) or max(losses) > 0.5:
        raise SystemExit("target missed")
