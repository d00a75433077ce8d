"""Time every command and its Python twin, small and ten times as large, on untuned configs.

Targets, each against a baseline of the same run:

- Ten times the job takes at most 12 times the time and the memory.
- The command line takes at most a fifth longer than its twin, plus twice an ``import lightning``.
- Figures and the report take no longer than the training that they show.
"""

import sys
from collections.abc import Iterator
from contextlib import chdir
from functools import partial
from inspect import signature
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ppcnet
from benchmarks.measure import command, python, seconds
from ppcnet.cli.task_files import DEFINED, import_task_file

SEARCH = [
    "task.set_sizes=3,6",
    "task.prior=0.3",
    "task.gains=1,2,6",
    "task.population.neurons=32",
    "task.distractor={kind: von-mises, kappa: 2}",
]
ESTIMATE = ["task.sigma_sensory=2.5,7", "task.sigma_memory=3", "task.alpha=18", "task.beta=20"]
REAL = ["task.population.baseline=0.3", "task.population.scatter=0.5", "task.gains=1,4"]
PEOPLE = ["task.set_sizes=2,5", "task.noise.sigmas=4,9", "task.lapse=0.03"]
EQUAL = "fit.precision=equal"
OWN_CODE = Path(__file__).with_name("own_code.py")
GROWTH = 12


class Call:
    """A command, which means the same on the command line and in Python."""

    def __init__(self, name: str, *arguments: Any, **options: Any) -> None:
        self.name, self.arguments, self.options = name, arguments, options

    def on_command_line(self, out: str) -> tuple[float, float]:
        words = [w for a in self.arguments for w in (a if isinstance(a, list) else [a])]
        for key, value in self.options.items():
            if key == "models":
                words += [f"--model={name}" for name in value]
            else:
                words.append(f"--{key}" if value is True else f"--{key}={value}")
        if "network" in self.options or "pooling" in self.options.get("models", ()):
            words.append(f"--task-file={OWN_CODE}")
        if self.name not in ("list", "config"):
            words.append(f"--out={out}")
        return command(self.name, *words)

    def in_python(self, out: str) -> float:
        function = getattr(
            ppcnet, {"list": "catalog", "stand-in": "stand_in"}.get(self.name, self.name)
        )
        usual = {"out": out, "progress": False}
        taken = {key: usual[key] for key in usual.keys() & signature(function).parameters}
        if "network" in self.options:
            taken["network"] = DEFINED[self.options["network"]]
        return seconds(partial(function, *self.arguments, **self.options | taken))


def calls(k: int) -> dict[str, Call]:
    """Each job at k times its small size. Later ones read what earlier ones wrote."""
    length = [f"train.steps={200 * k}", f"evaluate.trials={10_000 * k}"]
    bare = [*length, "evaluate.figures=false"]
    brief = ["train.steps=100", "evaluate.trials=5000", "evaluate.figures=false"]
    briefer = ["train.steps=30", "evaluate.trials=1000", "evaluate.figures=false"]
    sizes = "task.set_sizes=" + ",".join(map(str, range(2, 2 + k)))
    seeds = "seed=" + ",".join(map(str, range(k)))
    decisions, estimates = f"simulate decisions {k}", f"simulate estimates {k}"
    optimal = {"models": ["optimal"]}
    jobs = {
        "train search": Call("train", "search", [*SEARCH, *length]),
        "train self-consistent": Call("train", "self-consistent", [*ESTIMATE, *length]),
        "train, items": Call("train", "change-detection", [f"task.set_sizes={3 * k}", *brief]),
        "train, neurons": Call(
            "train", "localization", [f"task.population.neurons={24 * k}", *brief]
        ),
        "train, real neurons": Call("train", "localization", [*REAL, *bare]),
        "train, spikes": Call(
            "train", "search", ["network.spikes=300", "network.dale=true", *bare]
        ),
        "train, own network": Call("train", "search", [*SEARCH, *bare], network="Pooled"),
        "train, tracking": Call("train", "tracking", [f"task.steps={12 * k}", *briefer]),
        "train, glimpses": Call("train", "glimpses", [f"task.steps={3 * k}", *briefer]),
        "train, circuit": Call(
            "train", "self-consistent-circuit", [f"task.second_delay={8 * k}", *briefer]
        ),
        "evaluate, trials": Call("evaluate", "train search 1", [f"evaluate.trials={100_000 * k}"]),
        "evaluate, set sizes": Call("evaluate", "train search 1", [sizes]),
        "simulate search": Call("simulate", "search", SEARCH, trials=100_000 * k, observer="max_d"),
        "simulate self-consistent": Call("simulate", "train self-consistent 1", trials=100_000 * k),
        "simulate estimates": Call(
            "simulate", "self-consistent", [*ESTIMATE, "task.sigma_motor=4"], trials=300 * k
        ),
        "simulate decisions": Call("simulate", "search", PEOPLE, trials=300 * k),
        "fit estimates": Call("fit", "self-consistent", estimates),
        "fit decisions": Call("fit", "search", decisions),
        "fit, own rule": Call("fit", "search", decisions, [EQUAL], models=["pooling"]),
        "fit, posterior": Call(
            "fit", "search", decisions, [EQUAL, "fit.posterior=true"], **optimal
        ),
        "fit, folds": Call(
            "fit", "search", "simulate decisions 1", [EQUAL, f"fit.folds={2 * k}"], **optimal
        ),
        "stand-in": Call("stand-in", "fit decisions 1", [f"train.steps={100 * k}"]),
        "recover": Call(
            "recover", "search-fixed", PEOPLE, subjects=k, trials=100, models=["optimal", "max_x"]
        ),
        "sweep": Call("sweep", "sameness", [seeds, "task.set_sizes=5", *brief]),
    }
    once = {
        "list": Call("list"),
        "config": Call("config", "search", SEARCH),
        "study": Call("study", "classics", quick=True),
    }
    return jobs | (once if k == 1 else {})


def figures_against_training(job: Call, out: str) -> tuple[float, float]:
    """What figures add to a run, and its bare steps, with no scoring, logging or saving."""
    from ppcnet.tasks.base import CPU
    from ppcnet.trainers.loop import optimize
    from ppcnet.trainers.module import Learner

    config, changes = job.arguments
    pictured, plain = (
        Call("train", config, [*changes, f"evaluate.figures={on}"]).in_python(f"{out} {on}")
        for on in (True, False)
    )
    learner = Learner(ppcnet.read_config(config, changes))
    return pictured - plain, seconds(partial(optimize, learner, CPU, []))


def missed() -> Iterator[str]:
    """Print the tables, and name each target that is missed."""
    jobs = {(name, k): job for k in (1, 10) for name, job in calls(k).items()}
    # Commands go first: the peak memory of a child would count what this process has loaded.
    start_up = min(python("-c", "import lightning")[0] for _ in range(3))
    asked = seconds(partial(command, "--help"), repeats=5)
    print(f"import lightning: {start_up:.2f} s; --help: {asked:.2f} s (target 0.5)", flush=True)
    shell, twin = {}, {}
    for (name, k), job in jobs.items():
        shell[name, k] = job.on_command_line(f"{name} {k}")
        print(f"{name}, size {k}: {shell[name, k][0]:.1f} s", file=sys.stderr)
    import_task_file(OWN_CODE)
    ppcnet.train("oddity", ["train.steps=10"], out="warm-up", progress=False)
    for (name, k), job in jobs.items():
        twin[name, k] = job.in_python(f"{name} {k} twin")
        print(f"{name}, size {k}, in Python: {twin[name, k]:.1f} s", file=sys.stderr)

    print(f"{'small, then large':26}" + 2 * f"{'command':>10}{'Python':>9}{'memory':>10}")
    for name in calls(1):
        keys = [key for key in jobs if key[0] == name]
        cells = (f"{shell[k][0]:8.1f} s{twin[k]:7.1f} s{shell[k][1]:7.0f} MB" for k in keys)
        print(f"{name:26}", *cells, sep="")
        small, large = keys[0], keys[-1]
        if twin[large] > GROWTH * twin[small] or shell[large][1] > GROWTH * shell[small][1]:
            yield f"{name} grows faster than the job"
        if any(shell[key][0] > 1.2 * twin[key] + 2 * start_up for key in keys):
            yield f"{name} is slow on the command line"

    for (name, k), job in jobs.items():
        if name in ("train search", "train self-consistent"):
            figures, training = figures_against_training(job, f"{name} {k}")
            print(f"{name}, size {k}: figures {figures:.1f} s, training {training:.1f} s")
            if figures > training:
                yield f"the figures of {name}, size {k}, take longer than its training"


if __name__ == "__main__":
    with TemporaryDirectory() as folder, chdir(folder):
        if failures := list(missed()):
            raise SystemExit("\n".join(["Targets missed:", *failures]))
