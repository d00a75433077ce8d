"""What a GPU gains over the CPU, in trials a second and in whole commands. Needs CUDA."""

import argparse
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer

import ppcnet
from benchmarks.measure import command
from ppcnet.trainers.loop import optimize
from ppcnet.trainers.module import Learner

TARGET = 20
WARM_UP = 130
"""Steps that are not timed. By then the trials that were drawn ahead have been used."""


class Clock(Callback):
    """Times the steps of some seconds, after the warm-up."""

    start = rate = 0.0

    def on_train_batch_end(self, trainer: Trainer, learner: Any, *_: Any, **__: Any) -> None:
        timed = trainer.global_step - WARM_UP
        if timed < 0 or timed % 20:
            return
        assert learner.last_loss is not None  # which waits for the device
        if not timed:
            self.start = perf_counter()
        elif (elapsed := perf_counter() - self.start) > 2:
            self.size, self.step = learner.batches.size, elapsed / timed
            self.rate, trainer.should_stop = self.size / self.step, True


def speed(line: str, device: str) -> float:
    config, *changes = line.split()
    learner = Learner(ppcnet.read_config(config, [*changes, "train.steps=100000"]))
    optimize(learner, torch.device(device), [clock := Clock()])
    print(
        f"  {device}: {clock.size:,} trials in {1000 * clock.step:.2f} ms, {clock.rate:,.0f} "
        "a second"
    )
    return clock.rate


def whole_command(line: str, device: str) -> None:
    with TemporaryDirectory() as out:
        seconds, _ = command("train", *line.split(), f"train.device={device}", "--out", out)
        metrics = json.loads(Path(out, "metrics.json").read_text())
    loss = metrics.get("information_loss", metrics.get("excess_error"))
    print(f"  train on {device}: {seconds:.1f} s, {100 * loss:.2g}%", flush=True)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "configs",
    nargs="*",
    default=["search", "self-consistent", "tracking", "self-consistent-circuit"],
    help="each may have overrides after its name",
)
parser.add_argument(
    "--commands", nargs="*", default=["cpu", "cuda"], help="devices to train whole runs on"
)
options = parser.parse_args()
if not torch.cuda.is_available():
    print("Skipped: PyTorch finds no CUDA device.")
    sys.exit()

print(torch.cuda.get_device_name(), f"torch {torch.__version__}")
gains = []
for line in options.configs:
    print(line)
    gains.append(speed(line, "cuda") / speed(line, "cpu"))
    print(f"  {gains[-1]:.1f} times the trials a second (target {TARGET})", flush=True)
    for device in options.commands:
        whole_command(line, device)
if min(gains) < TARGET:
    raise SystemExit("target missed")
