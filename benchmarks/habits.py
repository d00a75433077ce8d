"""Do the prior's width and the winner survive guesses and offsets?

The subjects are those of tests/subjects.py: 900 trials, and a prior that is 35° wide. The exit
status is 1 if a mean width is over 15% off, or if any subject gets the wrong winner.
"""

import argparse
import sys

import pandas as pd

import ppcnet
from tests.subjects import estimator

WIDTH, OBSERVERS = 35, ["self-consistent", "independent"]
HABITS = [{"guesses": 0.05}, {"offset": 10}, {"guesses": 0.05, "offset": -10, "choice_bias": 3}]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--subjects", type=int, default=10)
seeds, missed = range(parser.parse_args().subjects), False

for observer in OBSERVERS:
    for habit in HABITS:
        # A group for each subject, so that no combined subject is fitted.
        data = pd.concat(estimator(observer, seed=i, **habit).assign(experiment=i) for i in seeds)
        options = {"fit.groups": list(seeds)}
        fits = ppcnet.fit("self-consistent", data, options, models=OBSERVERS, progress=False).table
        own, rival = (fits[(fits["model"] == observer) == same] for same in (True, False))
        lead = own["log_marginal_likelihood"] - rival["log_marginal_likelihood"].to_numpy()
        widths = own["prior_width"]
        print(
            f"{observer}, {habit}: width {widths.mean():.1f} ({widths.min():.1f} to "
            f"{widths.max():.1f}), least lead {lead.min():.0f}",
            flush=True,
        )
        missed |= abs(widths.mean() / WIDTH - 1) > 0.15 or lead.min() < 0
sys.exit(int(missed))
