"""What a GPU gains over the CPU: in sampling, in large batches, and from compiled steps.

It skips without CUDA. ``--device cpu`` runs the same code with the CPU on both sides.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial

import torch

import ppcnet
from benchmarks.measure import seconds
from ppcnet.runtime.seeds import stream
from ppcnet.trainers.loop import optimize
from ppcnet.trainers.module import Learner

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
parser.add_argument("--batches", type=int, nargs="+", default=[512, 8192, 65536])
options = parser.parse_args()
device = options.device
if device == "cuda" and not torch.cuda.is_available():
    print("Skipped: PyTorch finds no CUDA device.")
    sys.exit()


def milliseconds(work: Callable[[], object]) -> float:
    """After a warm-up, and including the wait for the device."""

    def finished() -> None:
        work()
        getattr(torch, device).synchronize()

    seconds(finished, repeats=5)
    return 1000 * seconds(finished, repeats=11)


def report(what: str, baseline: float, ours: float) -> None:
    print(f"  {what:34}{baseline:9.2f} ms{ours:9.2f} ms{baseline / ours:7.1f} times", flush=True)


def sampling(trials: int) -> None:
    """Spikes and the observer's targets: drawn on the CPU and copied, or drawn on the device."""
    task, rng = ppcnet.read_config("search").task, stream(0, "benchmark")
    shown = task.sample(trials, rng)

    def draw(where: str) -> tuple[torch.Tensor, torch.Tensor]:
        counts = task.population.sample(shown.stimuli.to(where), shown.reliability.to(where), rng)
        return counts.to(device), task.optimal(task.population.decode(counts)).to(device)

    rates = (shown.reliability[..., None] * task.population.tuning(shown.stimuli)).to(device)
    bias = float((draw(device)[0] - rates).sum() / rates.sum().sqrt())
    if abs(bias) > 5:
        raise SystemExit(f"spikes drawn on {device} are biased by {bias:.1f} standard errors")
    report("sampling on the device", *(milliseconds(partial(draw, d)) for d in ("cpu", device)))


def training(config: str, trials: int) -> None:
    """Whole steps as ppcnet takes them: sampling, the copy, the gradient and SOAP."""

    def step(where: str, steps: int = 60) -> float:
        changes = {"train.batch_size": trials, "train.steps": steps, "train.device": where}
        learner = Learner(ppcnet.read_config(config, changes))
        return 1000 * seconds(partial(optimize, learner, [])) / steps

    step(device, steps=3)
    report(f"{config} step", step("cpu"), step(device))


def compiled(trials: int) -> None:
    """The gradient alone, against eager mode on the same device. CUDA also captures a graph."""
    experiment = ppcnet.read_config("search")
    task, network = experiment.task, experiment.initial_network().to(device)
    examples = task.examples(trials, stream(0, "benchmark"), "observer")
    batch = {name: column.to(device) for name, column in examples.items()}

    def loss() -> torch.Tensor:
        return task.loss(network(*task.inputs(batch)), batch)

    def gradient(function: Callable[[], torch.Tensor]) -> None:
        torch.compiler.cudagraph_mark_step_begin()
        network.zero_grad()
        function().backward()

    eager = milliseconds(partial(gradient, loss))
    for name, mode in {"compiled": "default", "graph-captured": "reduce-overhead"}.items():
        torch.compiler.reset()
        work = partial(gradient, torch.compile(loss, mode=mode))
        once = seconds(work)
        report(f"{name} ({once:.0f} s to compile)", eager, milliseconds(work))


print(
    torch.cuda.get_device_name() if device == "cuda" else "CPU only", f"torch {torch.__version__}"
)
for size in options.batches:
    print(f"{size:,} trials: baseline, {device}, and the gain")
    sampling(size)
    training("search", size)
    training("self-consistent", size)
    compiled(size)
