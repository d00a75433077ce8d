"""How often the 95% bootstrap intervals hold the truth, over simulated subjects."""

import argparse

import pandas as pd

import ppcnet

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--subjects", type=int, default=40)
parser.add_argument("--bootstrap", type=int, default=60)
parser.add_argument("--trials", type=int, default=900)
parser.add_argument("--sigma-boundary", type=float, default=0)
options = parser.parse_args()

truth = {
    "sigma_memory": 5.35,
    "sigma_motor": 3,
    "sigma_boundary": options.sigma_boundary,
    "alpha": 15,
    "beta": 12,
}
design = {f"task.{name}": value for name, value in truth.items()}
design |= {"task.sigma_sensory": [4, 8], "task.stimuli": list(range(-21, 22, 3))}
truth |= {"sigma_sensory_4": 4, "sigma_sensory_8": 8, "prior_width": 21}

# A group for each subject, so that no combined subject is fitted.
numbers = range(options.subjects)
tables = [
    ppcnet.simulate("self-consistent", design | {"seed": i}, trials=options.trials).assign(
        experiment=i
    )
    for i in numbers
]
settings = {
    "fit.bootstrap": options.bootstrap,
    "fit.groups": list(numbers),
    "fit.as_published": True,
}
fits = ppcnet.fit("self-consistent", pd.concat(tables), settings, models="self-consistent").table
for name, value in truth.items():
    if name in fits:
        covered = (fits[f"{name}_low"] <= value) & (value <= fits[f"{name}_high"])
        print(
            f"{name}: truth {value}, median {fits[name].median():.2f}, covered {covered.mean():.0%}"
        )
