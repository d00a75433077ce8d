"""Train the tasks in time on several seeds, and score them on longer trials too."""

import argparse
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import ppcnet
from benchmarks.measure import command


class Case(NamedTuple):
    """The targets of each test are by score, in per cent or in degrees."""

    config: str
    tests: list[tuple[dict[str, Any], dict[str, float]]]
    training: tuple[str, ...] = ()


LONG_DELAYS = {"task.first_delay": 30, "task.second_delay": 30, "evaluate.trials": 10_000}
CASES = {
    "tracking": Case(
        "tracking",
        [
            ({}, {"excess_error": 0.1}),
            ({"task.steps": 1000, "evaluate.trials": 500}, {"excess_error": 0.1}),
        ],
    ),
    "restricted": Case(
        "tracking",
        [({"task.gain_distribution": "uniform"}, {"excess_error": 0.3})],
        ("task.gain_distribution=levels",),
    ),
    "glimpses": Case(
        "glimpses",
        [
            ({}, {"information_loss": 0.01}),
            ({"task.steps": 32, "evaluate.trials": 10_000}, {"information_loss": 0.5}),
        ],
        ("task.observers=optimal",),
    ),
    "circuit": Case(
        "self-consistent-circuit",
        [
            ({}, {"estimate_rmse": 0.05, "choice_information_loss": 0.01}),
            (LONG_DELAYS, {"estimate_rmse": 0.2}),
        ],
    ),
}


def meets_its_targets(name: str, seed: int) -> bool:
    config, tests, training = CASES[name]
    with TemporaryDirectory() as out:
        seconds, _ = command("train", config, *training, f"seed={seed}", "--out", out)
        print(f"{name}, seed {seed}: {seconds:.0f} s")
        met = True
        for changes, targets in tests:
            metrics = ppcnet.evaluate(out, changes).metrics
            for key, target in targets.items():
                score = metrics[key] * (1 if key == "estimate_rmse" else 100)
                print(f"  {key} {score:.2g} (target {target}) {changes or ''}", flush=True)
                met &= score <= target
    return met


def growth() -> None:
    """Time and memory of training and of scoring, as trials grow longer."""
    for steps in (25, 100, 400):
        with TemporaryDirectory() as out:
            brief = ["train.steps=40", "evaluate.figures=false", "evaluate.trials=100"]
            seconds, memory = command(
                "train", "tracking", f"task.steps={steps}", *brief, "--out", out
            )
            print(f"40 batches of {steps} steps: {seconds:.1f} s, {memory:.0f} MB")
            for scored in (100, 1000, 10_000) if steps == 25 else ():
                seconds, memory = command(
                    "evaluate", out, f"task.steps={scored}", "evaluate.trials=200"
                )
                print(f"  scoring 200 trials of {scored} steps: {seconds:.1f} s, {memory:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(CASES)} and growth; default: all")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    options = parser.parse_args()
    names = options.cases or [*CASES, "growth"]
    if "growth" in names:
        growth()
    met = [
        meets_its_targets(name, seed)
        for name in names
        if name != "growth"
        for seed in options.seeds
    ]
    if not all(met):
        raise SystemExit("target missed")
