"""Is the true rule ever far behind a rival? Over every built-in task, rule and habit.

The subjects are those of tests/subjects.py. The exit status is 1 if a true rule is behind by more
than 3 log units on average, in likelihood or in marginal likelihood.
"""

import argparse
import sys

import pandas as pd

import ppcnet
from benchmarks.configs import DECISION_TASKS
from tests.subjects import HABITS, decider

TARGET = 3.0
CRITERIA = ["log_likelihood", "log_marginal_likelihood"]
NEED_THREE = ("oddity", "multiple-targets", "multiple-changes")


def design(config: str, habit: str) -> dict[str, object]:
    """Three set sizes, and an uneven prior for the subjects who are biased."""
    task = ppcnet.read_config(config).task
    changes = {"task.set_sizes": [3, 5, 8] if config in NEED_THREE else [2, 4, 8]}
    if habit == "biased" and task.asks_location:
        return changes | {"task.location_prior": [1 / i for i in range(1, 9)]}
    return changes | ({"task.prior": 0.35} if habit == "biased" else {})


def leads(config: str, habit: str, options: argparse.Namespace) -> pd.DataFrame:
    """The mean lead of each true rule over each rival."""
    noise = {"sigmas": options.sigmas, "tau": 0.01 if options.precision == "variable" else 0}
    task = ppcnet.read_config(config, design(config, habit) | {"task.noise": noise}).task
    people = {
        f"{rule} {i}": rule
        for rule in options.rule or task.observer_names
        for i in range(options.subjects)
    }
    data = pd.concat(
        decider(task, rule, habit, options.trials, seed).assign(subject=name)
        for seed, (name, rule) in enumerate(people.items(), options.seed)
    )
    # A max_x subject among distractors on both sides of the target can do worse than chance.
    settings = {"fit.precision": options.precision, "fit.check_design": False}
    fits = ppcnet.fit(
        config, data, design(config, habit) | settings, jobs=options.jobs, progress=False
    ).table
    fits["truth"] = fits["subject"].map(people)
    own = fits[fits["model"] == fits["truth"]].set_index("subject")[CRITERIA]
    fits[CRITERIA] = own.loc[fits["subject"]].to_numpy() - fits[CRITERIA]
    rivals = fits[fits["model"] != fits["truth"]]
    return rivals.groupby(["truth", "model"])[CRITERIA].mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configs", nargs="*", default=DECISION_TASKS)
    parser.add_argument("--subjects", type=int, default=3)
    parser.add_argument("--trials", type=int, default=900)
    parser.add_argument("--sigmas", default="5", help="Noise in degrees, such as 5 or 3,8.")
    parser.add_argument("--precision", choices=["equal", "variable"], default="equal")
    parser.add_argument("--rule", action="append", help="Simulate only this rule.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    worst = 0.0
    for config in options.configs:
        table = pd.concat({habit: leads(config, habit, options) for habit in HABITS})
        least = [f"{table[key].min():.1f} {table[key].idxmin()}" for key in CRITERIA]
        print(f"{config}: least lead in likelihood {least[0]}, marginal {least[1]}", flush=True)
        if options.rule:
            print(table.round(1).to_string())
        worst = min(worst, table.min(axis=None))
    print(f"The true rule is behind by at most {-worst:.1f} (target {TARGET:g})")
    sys.exit(int(-worst > TARGET))
