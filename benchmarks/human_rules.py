"""The model comparisons of Ma et al. 2015 on human trials, timed through the command line.

PPCNET_DATA must hold mazyar2013/trials.csv and yoo2021/trials.csv; see docs/results.md.
"""

import argparse
from itertools import product
from pathlib import Path

import pandas as pd

from benchmarks.measure import command
from ppcnet.studies.ma2015 import HUMANS, VERSIONS, trials_of

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", default=list(HUMANS))
parser.add_argument("--out", type=Path, required=True)
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()

for key, (suffix, _, version) in product(options.names, VERSIONS):
    name, (_, config, data, changes) = key + suffix, HUMANS[key]
    changes = [*changes, *version, f"seed={options.seed}"]
    time, _ = command("fit", config, trials_of(data), *changes, "--out", options.out / name)
    fits = pd.read_csv(options.out / name / "fits.csv")
    error, settled = fits["log_likelihood_se"].max(), fits["converged"].sum()
    print(f"{name}: {len(fits)} fits in {time:.0f} s, {settled} converged, error ≤ {error:.2f}")
    for criterion in ("log_likelihood", "log_marginal_likelihood"):
        scores = fits.pivot(index="subject", columns="model", values=criterion)
        for rule, d in scores.rsub(scores["optimal"], axis=0).drop(columns="optimal").items():
            print(
                f"  {criterion}, over {rule}: {d.mean():.1f} ± {d.sem():.1f}",
                flush=True,
            )
