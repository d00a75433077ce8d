"""Speed of the optimal observers, and how time and memory grow with trials and items."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

import ppcnet
from benchmarks.configs import DECISION_TASKS
from benchmarks.measure import command, seconds
from ppcnet.runtime.seeds import stream
from ppcnet.studies.realism import TOGETHER


def trials_per_second(config: str, items: int, *overrides: str) -> float:
    task = ppcnet.read_config(config, [f"task.set_sizes={items}", *overrides]).task
    n = next(task.chunks(10**6))
    evidence = task.sample(n, stream(0, "benchmark")).evidence
    return n / seconds(partial(task.optimal, evidence), repeats=15)


print("Million items a second, at 4, 32 and 256 items (target: 8 at 4 items)")
for name in DECISION_TASKS:
    rates = [items * trials_per_second(name, items) / 1e6 for items in (4, 32, 256)]
    print(f"  {name:28}", *(f"{rate:6.0f}" for rate in rates))
print(
    f"32 of 64: {trials_per_second('multiple-targets', 64, 'task.targets=32'):,.0f} trials a second"
)

print("Trials a second from counts, on a grid and on one core (target: 200,000 in search)")
torch.set_num_threads(1)
for name in ("search", "localization", "change-detection"):
    task = ppcnet.read_config(name, TOGETHER).task
    counts = task.sample(next(task.chunks(10**6)), stream(0, "benchmark")).counts
    time = seconds(lambda task=task, counts=counts: task.optimal(task.decode(counts)), repeats=15)
    print(f"  {name:28} {len(counts) / time:,.0f}")

for trials in (1, 10**5, 10**6, 10**7):
    with TemporaryDirectory() as out:
        time, memory = command(
            "simulate", "search", "--trials", trials, "--out", Path(out, "t.csv")
        )
    print(f"simulate search, {trials:,} trials: {time:.1f} s, {memory:.0f} MB")
