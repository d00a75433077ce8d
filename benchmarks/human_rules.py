"""The model comparisons of Ma et al. 2015 on human trials, timed through the command line.

PPCNET_DATA must hold mazyar2013/trials.csv and yoo2021/trials.csv; see docs/results.md.
"""

import argparse
import os
from pathlib import Path

import pandas as pd

from benchmarks.measure import command

data = Path(os.environ["PPCNET_DATA"])
mazyar, yoo = data / "mazyar2013/trials.csv", data / "yoo2021/trials.csv"
COMPARISONS = {
    "shen": ["categorization-homogeneous", "shen2016", "fit.where.in_paper=1"],
    "homogeneous": [
        "search-homogeneous",
        mazyar,
        "fit.where.condition=homogeneous",
        "fit.where.in_paper=1",
    ],
    "uniform": ["search", mazyar, "fit.where.condition=uniform"],
    "ellipse": ["change-detection", yoo, "fit.where.condition=ellipse", "fit.decision_noise=true"],
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", default=list(COMPARISONS))
parser.add_argument("--out", type=Path, required=True)
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()

for name in options.names:
    time, _ = command(
        "fit", *COMPARISONS[name], f"seed={options.seed}", "--out", options.out / name
    )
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
