"""Time to 10% information loss from labels: ppcnet's defaults against Orhan & Ma 2017.

Both draw trials with the same sampler, and are scored on the same test trials against the exact
posterior. Start-up and scoring are off the clock. The baseline runs bare, without Lightning.
"""

from copy import deepcopy
from time import perf_counter
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from torch import nn

import ppcnet
from benchmarks.measure import require_ratio
from ppcnet.numerics.statistics import kl_divergence
from ppcnet.observers.choices import log_posterior
from ppcnet.runtime.seeds import stream
from ppcnet.trainers.batches import Batches
from ppcnet.trainers.loop import optimize
from ppcnet.trainers.module import Learner

GOAL = 0.1
experiment = ppcnet.read_config("search", ["train.targets=labels", "train.device=cpu"])
test = experiment.task.sample(100_000, stream(0, "test"))
optimal = log_posterior(experiment.task.optimal(test.evidence))


@torch.no_grad()
def information_loss(network: nn.Module) -> float:
    output = network(test.counts).flatten().double()
    lost, whole = (kl_divergence(optimal, log_posterior(d)).mean() for d in (output, 0 * output))
    return float(lost / whole)


class Snapshots(Callback):
    """Copies are scored afterwards, so that the sampler gains no time from a pause."""

    def on_train_start(self, *_: Any) -> None:
        self.start, self.taken = perf_counter(), []

    def on_train_batch_end(self, trainer: Trainer, learner: Learner, *_: Any) -> None:
        if trainer.global_step % 5 == 0:
            self.taken.append((perf_counter() - self.start, deepcopy(learner.network)))
        trainer.should_stop = trainer.global_step == 400


def ours(seed: int) -> float:
    snapshots = Snapshots()
    optimize(
        Learner(experiment.model_copy(update={"seed": seed})), torch.device("cpu"), [snapshots]
    )
    return next(time for time, network in snapshots.taken if information_loss(network) <= GOAL)


def recipe() -> float:
    """200 ReLUs, Adam at 1e-4, an L2 penalty of 1e-6, and up to 300,000 batches of 500."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    network = nn.Sequential(nn.Flatten(), nn.Linear(80, 200), nn.ReLU(), nn.Linear(200, 1))
    adam = torch.optim.Adam(network.parameters(), 1e-4, weight_decay=1e-6, fused=True)
    batches = Batches(ppcnet.read_config(experiment, ["train.batch_size=500"]))
    elapsed = 0.0
    for first in range(0, 300_000, 5000):
        start = perf_counter()
        for step in range(first, first + 5000):
            batch = batches[step]
            adam.zero_grad()
            experiment.task.loss(network(batch["counts"]).flatten(), batch).backward()
            adam.step()
        elapsed += perf_counter() - start
        if (loss := information_loss(network)) <= GOAL:
            break
    print(f"Orhan & Ma: {loss:.1%} after {step + 1:,} steps")
    return elapsed


times = [ours(seed) for seed in range(5)]
print("ppcnet, five seeds:", ", ".join(f"{time:.2f} s" for time in times))
require_ratio(recipe(), max(times), 100)
