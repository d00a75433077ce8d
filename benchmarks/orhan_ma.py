"""Time to learn search from labels: from Orhan & Ma's recipe to ppcnet's, in three stages.

All draw trials with the same sampler, and are scored on the same test trials against the exact
posterior. Each but the first gets its best learning rate. Start-up and scoring are not timed.
"""

from collections.abc import Callable
from itertools import count
from time import perf_counter

import torch
from torch import nn

import ppcnet
from benchmarks.measure import require_ratio
from ppcnet.numerics.statistics import kl_divergence
from ppcnet.observers.choices import log_posterior
from ppcnet.runtime.seeds import stream
from ppcnet.studies.rivals import matched_units
from ppcnet.trainers.batches import Batches
from ppcnet.trainers.soap import Soap

GOALS = (0.1, 0.01)
RATES = (0.01, 0.03, 0.1, 0.3)
SEEDS = (1, 2, 3)
torch.set_num_threads(1)
torch.set_flush_denormal(True)
experiment = ppcnet.read_config("search", ["train.targets=labels"])
test = experiment.task.sample(20_000, stream(0, "test"))
optimal = log_posterior(experiment.task.optimal(test.evidence))
Step = Callable[[int], object]


@torch.no_grad()
def information_loss(network: nn.Module) -> float:
    output = network(test.counts).flatten().double()
    lost, whole = (kl_divergence(optimal, log_posterior(d)).mean() for d in (output, 0 * output))
    return float(lost / whole)


def race(
    network: nn.Module,
    update: Step,
    batch_size: int,
    seed: int,
    limit: float,
    goals: tuple[float, ...] = GOALS,
) -> list[float]:
    """The seconds to each goal; infinite for one that is not reached within the limit."""
    batches = Batches(
        ppcnet.read_config(experiment, {"train.batch_size": batch_size, "seed": seed})
    )
    elapsed, reached, look_at = 0.0, {}, 10.0
    for step in count():
        start, batch = perf_counter(), batches[step]
        network.zero_grad()
        experiment.task.loss(network(batch["counts"]).flatten(), batch).backward()
        update(step)
        elapsed += perf_counter() - start
        if step >= look_at:
            look_at, loss = 1.1 * step, information_loss(network)
            reached = {goal: elapsed for goal in goals if loss <= goal} | reached
        if len(reached) == len(goals) or elapsed > limit:
            break
    batches.close()
    return [reached.get(goal, torch.inf) for goal in goals]


def recipe() -> float:
    """200 ReLUs over all the counts, Adam at 1e-4, an L2 penalty of 1e-6, and batches of 500."""
    torch.manual_seed(0)
    network = nn.Sequential(nn.Flatten(), nn.Linear(80, 200), nn.ReLU(), nn.Linear(200, 1))
    adam = torch.optim.Adam(network.parameters(), 1e-4, weight_decay=1e-6, fused=True)
    return race(network, lambda _: adam.step(), 500, 0, limit=1200, goals=GOALS[:1])[0]


def shared(kind: str, optimizer: str, rate: float, seed: int) -> list[float]:
    """Items share their weights. The rate warms up as ppcnet's does, and then stays."""
    shape = {"network.kind": kind, "network.units": matched_units("search", kind), "seed": seed}
    network = ppcnet.read_config(experiment, shape).initial_network()
    soap, adam = Soap(network.parameters()), torch.optim.Adam(network.parameters(), fused=True)

    def update(step: int) -> None:
        now = rate * min(1, (step + 1) / 50)
        if optimizer == "Adam":
            adam.param_groups[0]["lr"] = now
            adam.step()
        else:
            soap.schedule(now)
            soap.update()
            soap.step()

    return race(network, update, 2048, seed, limit=30)


print("Seconds to", " and ".join(f"{goal:.0%}" for goal in GOALS), "(median of three seeds)")
for kind, optimizer in (("relu", "Adam"), ("relu", "SOAP"), ("qdn", "SOAP")):
    tuning = torch.tensor([shared(kind, optimizer, rate, 0) for rate in RATES])
    times = []
    for goal, best in enumerate(tuning.argmin(0).tolist()):
        seconds = [shared(kind, optimizer, RATES[best], seed)[goal] for seed in SEEDS]
        times.append(sorted(seconds)[1])
        print(
            f"  {kind}, {optimizer}, {GOALS[goal]:.0%}: {times[-1]:.2f} s at {RATES[best]}",
            flush=True,
        )
require_ratio(recipe(), times[0], 100)
